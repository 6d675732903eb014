#include "cluster/world.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "cluster/promises.h"
#include "store/database.h"

enum {
    EPOCH_S = 1000, /* The members' clock starts here, because zero means "never" to them. */
    HOST_QUERY_MS = 2000,
    MAX_WORK_US = 2000,
    /* A member that asks to be stepped at once this often is spinning. */
    MAX_STEPS_AT_ONCE = 100000,
};

/* One run of a member's process. Work can come back to it after the member has started again. */
struct life {
    struct machine *machine;
    struct runtime runtime;
    bool dead;
    unsigned holds; /* The node, and each event that names this life. */
    unsigned steps_at_once;
};

struct event {
    uint64_t at_us, order;
    struct machine *machine;
    runtime_fn *fn;
    void *arg;
};

/* Something on its way to a life: work, a message or a packet. */
struct parcel {
    struct life *life;
    runtime_fn *work, *done;
    void *arg;
    int from;
    struct mad_packet packet;
    uint8_t bytes[];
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

static void schedule(void *ctx, int machine, uint64_t delay_us, runtime_fn *fn, void *arg)
{
    struct world *world = ctx;
    push_event(world, (struct event){world_now_us(world) + delay_us, 0, &world->machines[machine],
                                     fn, arg});
}

static uint64_t net_now_us(void *ctx)
{
    return world_now_us(ctx);
}

static void release(void *arg)
{
    struct life *life = arg;
    if (--life->holds == 0) {
        free(life);
    }
}

static struct parcel *post(struct life *life, uint64_t delay_us, runtime_fn *deliver,
                           const void *bytes, size_t size)
{
    struct parcel *parcel = xcalloc(1, sizeof(*parcel) + size);
    parcel->life = life;
    parcel->packet.bytes = size > 0 ? memcpy(parcel->bytes, bytes, size) : parcel->bytes;
    parcel->packet.size = size;
    life->holds++;
    schedule(life->machine->world, life->machine->number, delay_us, deliver, parcel);
    return parcel;
}

static void free_parcel(struct parcel *parcel)
{
    release(parcel->life);
    free(parcel);
}

static uint64_t life_now_us(void *ctx)
{
    const struct machine *machine = ((struct life *)ctx)->machine;
    /* A member that was paused in the middle of a step finishes it in the future. */
    uint64_t now_us = world_now_us(machine->world);
    return MAX(now_us, machine->paused_until_us);
}

static uint64_t life_wall_s(void *ctx)
{
    struct world *world = ((struct life *)ctx)->machine->world;
    return (uint64_t)((int64_t)(1800000000 + world_now_us(world) / US_PER_S) +
                      world->wall_offset_s);
}

static void deliver_work(void *arg)
{
    struct parcel *parcel = arg;
    parcel->work(parcel->arg);
    parcel->done(parcel->arg);
    free_parcel(parcel);
}

static void offload(void *ctx, runtime_fn *work, runtime_fn *done, void *arg)
{
    struct life *life = ctx;
    struct parcel *parcel =
        post(life, 1 + rng_below(&life->machine->world->rng, MAX_WORK_US), deliver_work, NULL, 0);
    parcel->work = work;
    parcel->done = done;
    parcel->arg = arg;
}

static void deliver_message(void *arg)
{
    struct parcel *parcel = arg;
    if (!parcel->life->dead) {
        member_hear(parcel->life->machine->member, parcel->from, parcel->bytes,
                    parcel->packet.size);
    }
    free_parcel(parcel);
}

static void tell(void *ctx, int to, const void *bytes, size_t size)
{
    const struct life *life = ctx;
    struct world *world = life->machine->world;
    struct life *other = world->machines[to].life;
    bool is_paused = life->machine->paused_until_us > world_now_us(world);
    if (!life->dead && other != NULL &&
        (is_paused || !memory_net_host(world->net, life->machine->number)->cut[to])) {
        uint64_t delay_us = life_now_us(ctx) - world_now_us(world) + 100;
        post(other, delay_us, deliver_message, bytes, size)->from = life->machine->number;
    }
}

static void post_packet(struct life *life, uint64_t delay_us, runtime_fn *deliver,
                        const struct mad_packet *packet)
{
    struct parcel *parcel = post(life, delay_us, deliver, packet->bytes, packet->size);
    parcel->packet = *packet;
    parcel->packet.bytes = parcel->bytes;
}

static void deliver_packet(void *arg)
{
    struct parcel *parcel = arg;
    if (!parcel->life->dead) {
        member_receive(parcel->life->machine->member, &parcel->packet);
    }
    free_parcel(parcel);
}

static void receive_packet(void *ctx, const struct mad_packet *packet)
{
    post_packet(ctx, 0, deliver_packet, packet);
}

static void put_on_wire(struct machine *machine, const struct mad_packet *packet)
{
    struct mad_packet copy = *packet;
    if (copy.peer.pkey_index == UINT16_MAX) {
        /* As the transport does: wherever the default key is now. */
        copy.peer.pkey_index = 0;
        for (uint16_t i = 0; i < machine->port->n_pkeys; i++) {
            copy.peer.pkey_index = machine->port->pkeys[i] == 0xFFFF ? i : copy.peer.pkey_index;
        }
    }
    sim_client_send(machine->client, &copy, 0);
}

static void send_late(void *arg)
{
    struct parcel *parcel = arg;
    if (!parcel->life->dead) {
        put_on_wire(parcel->life->machine, &parcel->packet);
    }
    free_parcel(parcel);
}

static void keep_disk(struct machine *machine, sqlite3 *from)
{
    snprintf(machine->database, sizeof(machine->database), "file:/%p-%" PRIu64 "?vfs=memdb",
             (void *)machine->world, machine->world->n_lives++);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    sqlite3_open_v2(machine->database, &machine->disk, flags, NULL);
    if (from != NULL) {
        sqlite3_backup *backup = sqlite3_backup_init(machine->disk, "main", from, "main");
        sqlite3_backup_step(backup, -1);
        sqlite3_backup_finish(backup);
    }
}

/* The process dies. Its node is freed later, since this may happen in the middle of a step. */
static void die(struct machine *machine, bool hang_up)
{
    sqlite3 *old = machine->disk;
    log_info("world", "%s crashes", world_name(machine->number));
    machine->life->dead = true;
    machine->fuse = 0;
    machine->paused_until_us = 0;
    memory_net_crash(machine->world->net, machine->number, hang_up);
    sim_client_detach(machine->client);
    keep_disk(machine, old); /* What the dying node still writes goes to the old one. */
    sqlite3_close(old);
}

static void bury(struct machine *machine)
{
    struct member *member = machine->member;
    struct life *life = machine->life;
    machine->member = NULL;
    machine->life = NULL;
    machine->due_us = NEVER;
    member_close(member, release, life);
}

static void reconnect(void *arg)
{
    world_isolate(arg, false);
}

static void send_packet(void *ctx, const struct mad_packet *packet, uint64_t guid)
{
    struct life *life = ctx;
    struct machine *machine = life->machine;
    struct world *world = machine->world;
    if (life->dead) {
        return;
    }
    promises_check_send(machine, packet, guid);
    if (machine->fuse > 0 && packet->timeout_ms > 0 && --machine->fuse == 0) {
        if (machine->fuse_us == 0) {
            die(machine, rng_chance(&world->rng, 0.5));
            return;
        }
        world_pause(machine, machine->fuse_us);
        promises_excuse_late_packet(machine, packet);
        /* Raft's messages from the rest of this step must not arrive before their time. */
        world_isolate(machine, true);
        schedule(world, machine->number, machine->fuse_us, reconnect, machine);
    }
    if (machine->paused_until_us > world_now_us(world)) {
        post_packet(life, 0, send_late, packet);
    } else {
        put_on_wire(machine, packet);
    }
}

static void drop_database(struct machine *machine)
{
    sqlite3_close(machine->disk);
    keep_disk(machine, NULL);
}

static void rebuild(struct machine *machine, enum member_damage damage)
{
    log_info("world", "%s sets damaged files aside", world_name(machine->number));
    machine->n_rebuilds++;
    if (damage & MEMBER_DAMAGED_LOG) {
        world_lose_log(machine);
    }
    if (damage & MEMBER_DAMAGED_DATABASE) {
        drop_database(machine);
    }
    world_start(machine);
}

static void step(struct machine *machine)
{
    struct world *world = machine->world;
    struct life *life = machine->life;
    if (life == NULL) {
        return;
    }
    if (!life->dead) {
        uint64_t due_us = member_step(machine->member);
        life->steps_at_once = due_us <= world_now_us(world) ? life->steps_at_once + 1 : 0;
        machine->due_us = MAX(due_us, world_now_us(world) + 1);
    }
    if (!life->dead &&
        (member_damage(machine->member) != MEMBER_INTACT || member_is_removed(machine->member))) {
        enum member_damage damage = member_damage(machine->member);
        machine->removed = member_is_removed(machine->member);
        world_crash(machine, true);
        if (!machine->removed) {
            rebuild(machine, damage);
        }
        return;
    }
    if (!life->dead &&
        (member_failure(machine->member) != NULL || life->steps_at_once > MAX_STEPS_AT_ONCE)) {
        world_fail(world, "%s stops: %s", world_name(machine->number),
                   member_failure(machine->member) != NULL ? member_failure(machine->member)
                                                           : "it spins");
        die(machine, true);
    }
    if (life->dead) {
        bury(machine);
    }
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
            step(machine);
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

void world_start(struct machine *machine)
{
    struct world *world = machine->world;
    if (machine->removed) {
        return;
    }
    struct life *life = xcalloc(1, sizeof(*life));
    struct error error;
    uint64_t cluster_id = machine->peers.cluster_id;
    assert(machine->life == NULL);
    *life = (struct life){machine, {life, life_now_us, life_wall_s, offload}, false, 1, 0};
    log_info("world", "%s starts", world_name(machine->number));
    machine->life = life;
    machine->client = sim_manager_attach(machine->port, receive_packet, life);
    memory_net_peers(machine->number, machine->n_listed, world->n_machines, &machine->peers);
    machine->peers.cluster_id = cluster_id;
    machine->config.cluster.peers = &machine->peers;
    machine->config.cluster.has_history = cluster_id != 0;
    machine->config.database = machine->database;
    machine->config.port_guid = machine->port->guid;
    struct member_io io = {&life->runtime, memory_net_boot(world->net, machine->number), life,
                           send_packet, tell};
    int rc = member_new(&machine->config, &io, &machine->member, &error);
    if (member_damage_at_start(rc) != MEMBER_INTACT) {
        die(machine, true);
        machine->life = NULL;
        release(life);
        rebuild(machine, member_damage_at_start(rc));
        return;
    }
    if (rc < 0) {
        fprintf(stderr, "%s does not start: %s\n", world_name(machine->number), error.text);
        abort();
    }
    member_set_recovery(machine->member, "", true);
    machine->due_us = world_now_us(world);
}

void world_start_all(struct world *world)
{
    for (int i = 0; i < world->n_machines; i++) {
        if (world->machines[i].member == NULL) {
            world_start(&world->machines[i]);
        }
    }
}

void world_crash(struct machine *machine, bool hang_up)
{
    if (machine->life != NULL) {
        die(machine, hang_up);
        bury(machine);
    }
}

void world_pause(struct machine *machine, uint64_t duration_us)
{
    log_info("world", "%s pauses for %" PRIu64 " ms", world_name(machine->number),
             duration_us / US_PER_MS);
    machine->paused_until_us =
        MAX(machine->paused_until_us, world_now_us(machine->world) + duration_us);
}

void world_set_fuse(struct machine *machine, unsigned count, uint64_t pause_us)
{
    machine->fuse = count;
    machine->fuse_us = pause_us;
}

void world_wipe(struct machine *machine)
{
    world_lose_log(machine);
    drop_database(machine);
    machine->peers.cluster_id = 0;
    machine->removed = false;
}

void world_lose_log(struct machine *machine)
{
    memory_net_wipe(machine->world->net, machine->number);
}

void world_damage_database(struct machine *machine)
{
    sqlite3_exec(machine->disk, "UPDATE settings SET lmc = lmc + 1", NULL, NULL, NULL);
}

bool world_alter_replica(struct machine *machine)
{
    struct database *database;
    struct version old = {0}, new = {0};
    struct error error;
    if (database_open(machine->database, &database, &old, &error) < 0) {
        return false;
    }
    version_assign(&new, &old);
    /* A port that is switched off has an address too, which no later change overwrites. */
    fabric_put_address(&new.fabric, &(struct fabric_address){.guid = 0xBAD, .lid = 0xB000});
    bool altered = old.index > 0 && database_write(database, &old, &new, &error) == 0;
    database_free(database);
    fabric_close(&old.fabric);
    fabric_close(&new.fabric);
    return altered;
}

void world_fill_disk(struct machine *machine, bool full)
{
    memory_net_host(machine->world->net, machine->number)->disk_full = full;
}

static void make_room(void *arg)
{
    world_fill_disk(arg, false);
}

void world_hurt_disk(struct machine *machine, uint64_t duration_us)
{
    struct world *world = machine->world;
    bool all_vote = true;
    for (int i = 0; i < world->n_machines; i++) {
        const struct machine *other = &world->machines[i];
        all_vote &= other->member != NULL && !member_cluster_state(other->member).joining;
    }
    uint64_t kind = rng_below(&world->rng, all_vote && world->n_machines > 1 ? 5 : 2);
    log_info("world", "the disk of %s has trouble of kind %" PRIu64, world_name(machine->number),
             kind);
    if (kind == 0) {
        world_fill_disk(machine, true);
        schedule(world, machine->number, duration_us, make_room, machine);
        return;
    }
    world_crash(machine, true);
    if (kind == 1) {
        world_damage_database(machine);
    } else if (kind == 2) {
        memory_net_damage_snapshot(world->net, machine->number);
    } else {
        (kind == 3 ? world_lose_log : world_wipe)(machine);
    }
    world_start(machine);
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

static struct machine *make_member(struct world *world, int number, struct sim_port *port)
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
    keep_disk(machine, NULL);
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
    return make_member(world, number, port);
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
    world->rng.state = rng_mix(options->seed);
    world->n_machines = options->n_machines > 0 ? options->n_machines : 3;
    world->net =
        memory_net_new(&(struct memory_net_config){options->seed, world, net_now_us, schedule});
    for (int i = 0; i < world->n_machines; i++) {
        make_member(world, i, pick_port(world->sim, i, world->n_machines));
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
