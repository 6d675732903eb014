#include "cluster/storm.h"

#include <stdio.h>

#include "base/log.h"
#include "cluster/editor.h"
#include "cluster/registrar.h"
#include "fabric/events.h"

enum {
    MAX_FAULTS = 12,
    SECRET_KEY = 0x8123,
    /* Drift is found by periodic checks, which take up to ten minutes to cover a fabric. */
    CALM_S = 700,
    ALTERING = SIM_FAULT_ALTER_ROUTE | SIM_FAULT_ALTER_PKEY,
};

struct storm {
    struct world *world;
    struct rng rng;
    struct registrar registrar;
    struct editor editor;
    unsigned fabric_faults;
    bool partitioned, edited;
    bool was_degraded, may_drift;
};

static uint64_t below(struct storm *storm, uint64_t bound)
{
    return rng_below(&storm->rng, bound);
}

/* From 100 microseconds to several seconds, with short times as likely as long ones. */
static uint64_t some_time_us(struct storm *storm)
{
    return (100 + below(storm, 100)) << below(storm, 16);
}

static bool is_member_port(const struct world *world, const struct sim_port *port)
{
    for (int i = 0; i < world->n_machines; i++) {
        if (world->machines[i].port == port) {
            return true;
        }
    }
    return false;
}

static bool is_insider(const struct sim_port *port)
{
    return port->node->index % 2 == 0;
}

static bool may_hold(void *ctx, const struct sim_port *port, uint16_t key)
{
    return key == MAD_PKEY_DEFAULT || (key == SECRET_KEY && is_insider(port)) ||
           (key == 0xFFFF && is_member_port(ctx, port));
}

/* As another manager might have left it: all are limited, and half the hosts share a partition. */
static void partition(struct world *world)
{
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        struct sim_port *port = sim_end_port_at(world->sim, i);
        port->pkeys[0] = MAD_PKEY_DEFAULT;
        if (port->number != 0 && is_insider(port)) {
            port->pkeys[3] = SECRET_KEY;
        }
    }
    world->promises->may_hold = may_hold;
    world->promises->ctx = world;
}

static struct machine *pick_member(struct storm *storm)
{
    struct machine *master = world_master(storm->world);
    return master != NULL && below(storm, 3) > 0
               ? master
               : &storm->world->machines[below(storm, storm->world->n_machines)];
}

static void forget_outcome(void *arg, const char *error)
{
    (void)arg, (void)error;
}

static void hurt_cluster(struct storm *storm)
{
    struct world *world = storm->world;
    struct machine *machine = pick_member(storm);
    int other = (int)below(storm, world->n_machines);
    switch (below(storm, 12)) {
    case 0:
        world_crash(machine, below(storm, 2));
        break;
    case 1:
        world_set_fuse(machine, 1 + below(storm, 60), 0);
        break;
    case 2:
        world_set_fuse(machine, 1 + below(storm, 60), some_time_us(storm));
        break;
    case 3:
        world_pause(machine, some_time_us(storm));
        break;
    case 4:
        log_info("storm", "the link from member %d to %d is cut", machine->number, other);
        world_cut(world, machine->number, other, other != machine->number);
        break;
    case 5:
        log_info("storm", "member %d is cut off", machine->number);
        world_isolate(machine, true);
        break;
    case 6:
        log_info("storm", "member %d is connected", machine->number);
        world_isolate(machine, false);
        break;
    case 7:
        if (machine->member != NULL && machine->paused_until_us <= world_now_us(world)) {
            member_hand_over(machine->member, world_name(other), forget_outcome, NULL);
            machine->due_us = 0;
        }
        break;
    case 8:
        log_info("storm", "the wall clock jumps");
        world->wall_offset_s = (int64_t)below(storm, 2000000) - 1000000;
        break;
    case 9:
    case 10:
        world_hurt_disk(machine, some_time_us(storm));
        break;
    default:
        world_start_all(world);
    }
}

static void hurt_fabric(struct storm *storm)
{
    struct world *world = storm->world;
    struct error what;
    unsigned kind = sim_random_fault(world->sim, storm->fabric_faults, &what);
    if (kind != 0) {
        log_info("storm", "%s", what.text);
    }
    /* A Set can come after its repetition and the next Set, or go to a port's twin. */
    storm->may_drift |= kind == SIM_FAULT_NOISE || kind == SIM_FAULT_DUPLICATE_GUID;
    /* Nobody can keep a table in step that was altered, or whose switch takes no Set. */
    world->promises->routes_may_loop |= kind == SIM_FAULT_ALTER_ROUTE;
    for (size_t i = 0; i < sim_node_count(world->sim); i++) {
        const struct sim_node *node = sim_node_at(world->sim, i);
        world->promises->routes_may_loop |= sim_is_switch(node) && node->mute;
    }
}

/* Lets time pass. Registrations go with a port that leaves, and a degraded master's may be lost. */
static void pass_time(struct storm *storm, uint64_t duration_us)
{
    struct world *world = storm->world;
    do {
        uint64_t step_us = MIN(duration_us, 50 * US_PER_MS);
        world_run(world, step_us);
        duration_us -= step_us;
        for (int i = 0; i < world->n_machines; i++) {
            const struct member *node = world->machines[i].member;
            storm->was_degraded |= node != NULL && member_sm_status(node).degraded;
        }
    } while (duration_us > 0);
}

static bool has_ever_left(const struct fabric *state, const struct sim_port *port)
{
    bool left = false;
    TABLE_FOREACH (struct fabric_event, event, state->events) {
        left |= event->guid == port->guid && strstr(event->text, "has left") != NULL;
        left |= strcmp(event->kind, "fabric") == 0 && strstr(event->text, " 0 left") == NULL;
    }
    return left;
}

/* A new cluster cannot tell a mute switch from one with a foreign M_Key, so it waits for orders. */
static void end_shadow_mode(struct world *world)
{
    struct machine *machine = &world->machines[0];
    const struct fabric *state = machine->member != NULL ? member_state(machine->member) : NULL;
    if (state != NULL && fabric_master(state) == NULL &&
        fabric_orders(state)->mode == FABRIC_SHADOW) {
        struct error error;
        json_decref(world_call(
            machine, json_pack("{s:s, s:b}", "command", "takeover", "force", true), &error));
    }
}

static void calm(struct storm *storm)
{
    struct world *world = storm->world;
    log_info("storm", "calm");
    sim_heal(world->sim);
    for (int i = 0; i < world->n_machines; i++) {
        world_set_fuse(&world->machines[i], 0, 0);
        world_isolate(&world->machines[i], false);
    }
    world_start_all(world);
    pass_time(storm, storm->was_degraded ? 6 * US_PER_S : US_PER_S);
    end_shadow_mode(world);
    if (world_settle(world, CALM_S * US_PER_S) != NULL) {
        return;
    }
    const struct fabric *state = member_state(world_master(world)->member);
    size_t lost = registrar_count_lost(&storm->registrar, state);
    if (lost > 0 && !storm->was_degraded && !has_ever_left(state, storm->registrar.port)) {
        world_fail(world, "%zu confirmed registrations are lost", lost);
    }
    if (storm->edited) {
        editor_check(&storm->editor, storm->may_drift ? CALM_S * US_PER_S : 0);
    }
}

static struct world *make_world(struct storm *storm, uint64_t seed)
{
    static const char *const shapes[] = {"tree2:4", "tree2:4", "tree2:6", "tree3:4", "torus:3"};
    char fabric[64];
    size_t shape = below(storm, ARRAY_SIZE(shapes) + 2);
    if (shape < ARRAY_SIZE(shapes)) {
        snprintf(fabric, sizeof(fabric), "%s", shapes[shape]);
    } else {
        snprintf(fabric, sizeof(fabric), "irregular:%d:%" PRIu64, 4 + (int)below(storm, 4),
                 seed % 1000);
    }
    struct world *world = world_new(&(struct world_options){.seed = seed, .fabric = fabric});
    log_info("storm", "seed %" PRIu64 " is on %s", seed, fabric);
    unsigned snapshot_entries = below(storm, 2) * (8 + below(storm, 30));
    int lmc = below(storm, 8) == 0 ? 1 : -1;
    for (int i = 0; i < world->n_machines; i++) {
        world->machines[i].config.cluster.snapshot_entries = snapshot_entries;
        world->machines[i].config.lmc = lmc;
    }
    return world;
}

static struct sim_port *pick_plain_host(const struct world *world)
{
    for (size_t i = 0;; i++) {
        struct sim_port *port = sim_end_port_at(world->sim, i);
        if (port->number != 0 && port->peer != NULL && !is_member_port(world, port)) {
            return port;
        }
    }
}

struct storm_result storm_run(uint64_t seed)
{
    struct storm storm = {.rng = {seed}};
    struct world *world = storm.world = make_world(&storm, seed);
    storm.edited = seed % 4 == 1;
    storm.partitioned = below(&storm, 4) == 0 && !storm.edited;
    storm.fabric_faults = SIM_FAULT_ANY & ~ALTERING;
    if (storm.edited) {
        editor_init(&storm.editor, world, seed);
    } else if (storm.partitioned) {
        partition(world);
    } else if (below(&storm, 16) == 0) {
        storm.fabric_faults |= SIM_FAULT_ALTER_ROUTE;
    }
    registrar_init(&storm.registrar, world, pick_plain_host(world));
    world_start_all(world);
    if (storm.partitioned || below(&storm, 4) > 0) {
        world_settle(world, 10 * US_PER_S);
    }
    for (uint64_t i = 1 + below(&storm, MAX_FAULTS); i > 0 && world->failure.text[0] == '\0'; i--) {
        if (below(&storm, 2) == 0) {
            registrar_add(&storm.registrar, below(&storm, REGISTER_KINDS));
        }
        /* The fault comes while the edit is being committed, or installed, or soon after. */
        if (storm.edited && below(&storm, 3) > 0) {
            editor_apply(&storm.editor, pick_member(&storm));
            pass_time(&storm, (100 + below(&storm, 100)) << below(&storm, 8));
        }
        (below(&storm, 2) == 0 ? hurt_cluster : hurt_fabric)(&storm);
        pass_time(&storm, some_time_us(&storm));
    }
    calm(&storm);
    struct storm_result result = {world->failure, sim_counters(world->sim)->packets,
                                  sim_now_us(world->sim)};
    world_free(world);
    return result;
}
