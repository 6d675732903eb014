#include "cluster/storm.h"

#include <stdio.h>
#include <stdlib.h>

#include "cluster/storm_part.h"

enum { MAX_FAULTS = 12, MAX_TAKEOVERS = 60, ANSWER_S = 60, PROMPT_S = 60 };

extern const struct storm_part storm_cluster;
extern const struct storm_part storm_registrations;
extern const struct storm_part storm_stale;
extern const struct storm_part storm_policies;
extern const struct storm_part storm_found_keys;
extern const struct storm_part storm_commands;
extern const struct storm_part storm_members;
extern const struct storm_part storm_fabric;
extern const struct storm_part storm_rogue;
extern const struct storm_part storm_takeovers;
extern const struct storm_part storm_slowness;
extern const struct storm_part storm_cost;
extern const struct storm_part storm_last_member;

static const struct storm_part *const parts[] = {
    &storm_cluster, &storm_members, &storm_registrations, &storm_stale, &storm_policies,
    &storm_found_keys, &storm_commands, &storm_fabric, &storm_rogue, &storm_takeovers,
    /* These disturb the world again, so they come last. */
    &storm_cost, &storm_last_member,
    &storm_slowness, /* Last, since its check leaves the world slow. */
};

struct run {
    struct storm storm;           /* First, so that storm_calm() finds the rest. */
    void *own[ARRAY_SIZE(parts)]; /* NULL for a part without a share. */
    unsigned weights;
};

uint64_t storm_some_time_us(struct storm *storm)
{
    return (100 + storm_below(storm, 100)) << storm_below(storm, 16);
}

bool storm_is_member_port(const struct world *world, const struct sim_port *port)
{
    for (int i = 0; i < world->n_machines; i++) {
        if (world->machines[i].port == port) {
            return true;
        }
    }
    return false;
}

bool storm_is_awake(const struct machine *machine)
{
    return machine->member != NULL && machine->paused_until_us <= world_now_us(machine->world);
}

struct machine *storm_pick_machine(struct storm *storm)
{
    struct machine *master = world_master(storm->world);
    return master != NULL && storm_below(storm, 3) > 0
               ? master
               : &storm->world->machines[storm_below(storm, storm->world->n_machines)];
}

void storm_pass_time(struct storm *storm, uint64_t duration_us)
{
    struct world *world = storm->world;
    do {
        uint64_t step_us = MIN(duration_us, 50 * US_PER_MS);
        world_run(world, step_us);
        duration_us -= step_us;
        for (int i = 0; i < world->n_machines; i++) {
            const struct member *member = world->machines[i].member;
            storm->was_degraded |= member != NULL && member_sm_status(member).degraded;
        }
    } while (duration_us > 0);
}

/* An operator may have released the fabric. And a new cluster cannot tell a mute switch from one
 * with a foreign M_Key, so it waits for orders. */
static void end_shadow_mode(struct storm *storm)
{
    struct world *world = storm->world;
    for (int i = 0; i < MAX_TAKEOVERS; i++) {
        bool is_sure =
            world_master(world) != NULL && !member_sm_status(world_master(world)->member).degraded;
        for (struct machine *machine = world->machines;
             machine < world->machines + world->n_machines; machine++) {
            const struct fabric *state =
                storm_is_awake(machine) ? member_state(machine->member) : NULL;
            struct error error;
            is_sure &= machine->member == NULL || state != NULL; /* It may yet pass on a release. */
            if (state != NULL && fabric_orders(state)->mode == FABRIC_SHADOW &&
                (storm->has_operator || fabric_master(state) == NULL)) {
                json_decref(world_call(
                    machine, json_pack("{s:s, s:b}", "command", "takeover", "force", true),
                    &error));
                is_sure = false;
            }
        }
        if (is_sure) {
            return;
        }
        storm_pass_time(storm, US_PER_S / 2);
    }
}

static struct world *make_world(struct storm *storm, uint64_t seed)
{
    static const char *const shapes[] = {"tree2:4", "tree2:4", "tree2:6", "tree3:4", "torus:3"};
    char fabric[64];
    size_t shape = storm_below(storm, ARRAY_SIZE(shapes) + 2);
    if (shape < ARRAY_SIZE(shapes)) {
        snprintf(fabric, sizeof(fabric), "%s", shapes[shape]);
    } else {
        snprintf(fabric, sizeof(fabric), "irregular:%d:%" PRIu64, 4 + (int)storm_below(storm, 4),
                 seed % 1000);
    }
    struct world *world = world_new(&(struct world_options){.seed = seed, .fabric = fabric});
    log_info("storm", "seed %" PRIu64 " is on %s", seed, fabric);
    unsigned snapshot_entries = storm_below(storm, 2) * (8 + storm_below(storm, 30));
    int lmc = storm_below(storm, 8) == 0 ? 1 : -1;
    for (int i = 0; i < world->n_machines; i++) {
        world->machines[i].config.cluster.snapshot_entries = snapshot_entries;
        world->machines[i].config.lmc = lmc;
    }
    return world;
}

static void prepare(struct run *run)
{
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        run->storm.rng.state = run->storm.seed;
        for (const char *c = parts[i]->name; *c != '\0'; c++) {
            run->storm.rng.state = rng_mix(run->storm.rng.state + (uint8_t)*c);
        }
        run->own[i] = xcalloc(1, parts[i]->size + 1);
        if (parts[i]->prepare == NULL || parts[i]->prepare(&run->storm, run->own[i])) {
            log_info("storm", "with %s", parts[i]->name);
            run->weights += parts[i]->weight;
        } else {
            free(run->own[i]);
            run->own[i] = NULL;
        }
    }
    run->storm.rng.state = rng_mix(~run->storm.seed);
}

static bool is_well(const struct run *run)
{
    return run->storm.world->failure.text[0] == '\0';
}

#define CALL_PARTS(run, hook)                                           \
    for (size_t i_ = 0; i_ < ARRAY_SIZE(parts) && is_well(run); i_++) { \
        if ((run)->own[i_] != NULL && parts[i_]->hook != NULL) {        \
            parts[i_]->hook(&(run)->storm, (run)->own[i_]);             \
        }                                                               \
    }

static void strike(struct run *run)
{
    CALL_PARTS(run, work);
    uint64_t draw = storm_below(&run->storm, run->weights);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        unsigned weight = run->own[i] != NULL ? parts[i]->weight : 0;
        if (draw < weight) {
            parts[i]->strike(&run->storm, run->own[i]);
            break;
        }
        draw -= weight;
    }
    storm_pass_time(&run->storm, storm_some_time_us(&run->storm));
}

void storm_calm(struct storm *storm)
{
    struct run *run = (struct run *)storm;
    log_info("storm", "calm");
    CALL_PARTS(run, calm);
}

static void calm(struct run *run)
{
    struct storm *storm = &run->storm;
    storm_calm(storm);
    storm_pass_time(storm, storm->was_degraded ? 6 * US_PER_S : US_PER_S);
    for (int s = 0; storm->n_unanswered > 0 && is_well(run); s++) {
        storm_pass_time(storm, US_PER_S);
        if (s == ANSWER_S) {
            world_fail(storm->world, "a command is never answered");
        }
    }
    end_shadow_mode(storm);
    /* Only drift and quarantines may wait for minutes. */
    const struct machine *master = world_master(storm->world);
    bool may_wait = storm->may_drift || storm->world->promises->routes_may_loop || master == NULL ||
                    member_state(master->member)->port_rules != NULL;
    world_settle(storm->world, (may_wait ? STORM_CALM_S : PROMPT_S) * US_PER_S);
    CALL_PARTS(run, check);
}

struct storm_result storm_run(uint64_t seed)
{
    struct run run = {.storm = {.seed = seed, .rng = {seed}}};
    struct storm *storm = &run.storm;
    struct world *world = storm->world = make_world(storm, seed);
    storm->starts_settled = storm_below(storm, 4) > 0;
    prepare(&run);
    world_start_all(world);
    if (storm->starts_settled) {
        world_settle(world, 10 * US_PER_S);
    }
    for (uint64_t i = 1 + storm_below(storm, MAX_FAULTS); i > 0 && is_well(&run); i--) {
        strike(&run);
    }
    calm(&run);
    struct storm_result result = {world->failure, sim_counters(world->sim)->packets,
                                  sim_now_us(world->sim)};
    world_free(world);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (run.own[i] != NULL && parts[i]->close != NULL) {
            parts[i]->close(run.own[i]);
        }
        free(run.own[i]);
    }
    return result;
}
