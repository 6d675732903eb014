#include "cluster/world.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "cluster/machine.h"
#include "cluster/promises.h"

enum {
    EPOCH_S = 1000, /* The members' clock starts here, because zero means "never" to them. */
    HOST_QUERY_MS = 2000,
};

struct event {
    uint64_t at_us, order;
    struct machine *machine;
    runtime_fn *fn;
    void *arg;
};

const char *world_name(int number)
{
    return memory_net_name(number);
}

uint64_t world_now_us(const struct world *world)
{
    return EPOCH_S * US_PER_S + sim_now_us(world->sim);
}

void world_fail(struct world *world, const char *format, ...)
{
    char text[400];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    if (world->failure.text[0] == '\0') {
        error_format(&world->failure, "at %.6f s: %s", (double)sim_now_us(world->sim) / 1e6, text);
        log_error("world", "%s", text);
    }
}

static bool is_before(const struct event *a, const struct event *b)
{
    return a->at_us != b->at_us ? a->at_us < b->at_us : a->order < b->order;
}

static void push_event(struct world *world, struct event event)
{
    event.order = world->n_scheduled++;
    world->events = xgrow(world->events, world->n_events, &world->events_capacity, sizeof(event));
    size_t i = world->n_events++;
    for (; i > 0 && is_before(&event, &world->events[(i - 1) / 2]); i = (i - 1) / 2) {
        world->events[i] = world->events[(i - 1) / 2];
    }
    world->events[i] = event;
}

static struct event pop_event(struct world *world)
{
    struct event *heap = world->events;
    struct event first = heap[0];
    struct event last = heap[--world->n_events];
    size_t i = 0;
    for (size_t child; (child = 2 * i + 1) < world->n_events; i = child) {
        child += child + 1 < world->n_events && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &last)) {
            break;
        }
        heap[i] = heap[child];
    }
    heap[i] = last;
    return first;
}

void world_schedule(void *ctx, int machine, uint64_t delay_us, runtime_fn *fn, void *arg)
{
    struct world *world = ctx;
    push_event(world, (struct event){world_now_us(world) + delay_us, 0, &world->machines[machine],
                                     fn, arg});
}

static uint64_t net_now_us(void *ctx)
{
    return world_now_us(ctx);
}

static void run_events(struct world *world)
{
    uint64_t now_us = world_now_us(world);
    while (world->n_events > 0 && world->events[0].at_us <= now_us) {
        struct event event = pop_event(world);
        if (event.machine->paused_until_us > now_us) {
            event.at_us = event.machine->paused_until_us;
            push_event(world, event);
        } else {
            world->current = event.machine;
            event.fn(event.arg);
            event.machine->due_us = event.machine->member != NULL ? now_us : NEVER;
        }
    }
    for (int i = 0; i < world->n_machines; i++) {
        struct machine *machine = &world->machines[i];
        if (machine->life != NULL && MAX(machine->due_us, machine->paused_until_us) <= now_us) {
            world->current = machine;
            machine_step(machine);
        }
    }
    world->current = NULL;
}

void world_run(struct world *world, uint64_t duration_us)
{
    uint64_t end_us = world_now_us(world) + duration_us;
    for (;;) {
        uint64_t sim_us = sim_next_us(world->sim);
        uint64_t next_us = sim_us != NEVER ? sim_us + EPOCH_S * US_PER_S : NEVER;
        next_us = world->n_events > 0 ? MIN(next_us, world->events[0].at_us) : next_us;
        for (int i = 0; i < world->n_machines; i++) {
            const struct machine *machine = &world->machines[i];
            next_us = MIN(next_us, MAX(machine->due_us, machine->paused_until_us));
        }
        sim_advance(world->sim,
                    MAX(MIN(next_us, end_us), world_now_us(world)) - EPOCH_S * US_PER_S);
        if (next_us > end_us) {
            return;
        }
        run_events(world);
    }
}

void world_cut(struct world *world, int from, int to, bool cut)
{
    memory_net_host(world->net, from)->cut[to] = cut;
}

void world_isolate(struct machine *machine, bool cut)
{
    for (int i = 0; i < machine->world->n_machines; i++) {
        if (i != machine->number) {
            world_cut(machine->world, machine->number, i, cut);
            world_cut(machine->world, i, machine->number, cut);
        }
    }
}

static void print_log(void *ctx, enum log_level level, const char *module, const char *line)
{
    const struct world *world = ctx;
    (void)level;
    fprintf(stderr, "%11.6f %s %s: %s\n", (double)sim_now_us(world->sim) / 1e6,
            world->current != NULL ? world_name(world->current->number) : "-", module, line);
}

/* The port of the adapter that is 'fraction' of the way through the fabric's adapters. */
static struct sim_port *pick_port(const struct sim *sim, size_t numerator, size_t denominator)
{
    size_t n_adapters = 0;
    for (size_t i = 0; i < sim_node_count(sim); i++) {
        n_adapters += sim_node_at(sim, i)->info.type == MAD_NODE_ADAPTER;
    }
    size_t wanted = numerator * n_adapters / denominator;
    for (size_t i = 0;; i++) {
        struct sim_node *node = sim_node_at(sim, i);
        if (node->info.type == MAD_NODE_ADAPTER && wanted-- == 0) {
            return sim_home_port(node);
        }
    }
}

static struct machine *make_machine(struct world *world, int number, struct sim_port *port)
{
    struct machine *machine = &world->machines[number];
    *machine = (struct machine){
        .world = world,
        .number = number,
        .port = port,
        .config = {.priority = -1, .lmc = -1},
        .n_listed = world->n_machines,
        .due_us = NEVER,
    };
    disk_open(machine, NULL);
    return machine;
}

struct machine *world_add_machine(struct world *world)
{
    enum { PLACES = 64 };
    int number = world->n_machines++;
    struct sim_port *port = NULL;
    assert(number < WORLD_MAX_MEMBERS);
    for (size_t place = PLACES; port == NULL && place-- > 0;) {
        port = pick_port(world->sim, place, PLACES);
        for (int i = 0; i < number; i++) {
            port = world->machines[i].port != port ? port : NULL;
        }
    }
    for (int i = 0; i < number; i++) {
        peers_learn(&world->machines[i].peers, world_name(number));
    }
    return make_machine(world, number, port);
}

struct world *world_new(const struct world_options *options)
{
    struct world *world = xcalloc(1, sizeof(*world));
    struct sim_options sim_options = {options->seed, options->uniform};
    struct error error;
    const char *fabric = options->fabric;
    if ((strchr(fabric, '\n') != NULL
             ? sim_parse(fabric, strlen(fabric), &sim_options, &world->sim, &error)
             : sim_generate(fabric, &sim_options, &world->sim, &error)) < 0) {
        fprintf(stderr, "bad fabric: %s\n", error.text);
        abort();
    }
    log_set_level(getenv("QSM_LOG") != NULL ? LOG_LEVEL_DEBUG : LOG_LEVEL_OFF);
    log_set_sink(print_log, world);
    world->starts_from_nothing = options->seed % 32 == 3;
    world->rng.state = rng_mix(options->seed);
    world->n_machines = options->n_machines > 0 ? options->n_machines : 3;
    world->net = memory_net_new(
        &(struct memory_net_config){options->seed, world, net_now_us, world_schedule});
    for (int i = 0; i < world->n_machines; i++) {
        make_machine(world, i, pick_port(world->sim, i, world->n_machines));
    }
    world->has_hosts = !options->quiet_hosts;
    if (world->has_hosts) {
        sim_hosts_start(world->sim, HOST_QUERY_MS * US_PER_MS);
    }
    promises_watch(world);
    return world;
}

void world_free(struct world *world)
{
    for (int i = 0; i < world->n_machines; i++) {
        world_crash(&world->machines[i], false);
        sqlite3_close(world->machines[i].disk);
    }
    while (world->n_events > 0) {
        struct event event = pop_event(world);
        event.fn(event.arg);
    }
    log_set_sink(NULL, NULL);
    promises_free(world->promises);
    memory_net_free(world->net);
    sim_free(world->sim);
    free(world->events);
    free(world);
}
