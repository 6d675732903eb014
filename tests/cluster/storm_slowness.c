/*
 * Slow disks, long links and stuttering masters. They last through the other faults, and end with
 * them. Once the world has settled they come back alone, and then every repair must still end.
 */
#include <stdlib.h>

#include "cluster/slowness.h"
#include "cluster/storm_part.h"

enum { REPAIR_S = 90 };

static bool prepare(struct storm *storm, void *own)
{
    (void)own;
    /* Without the timing in their messages, members have only 0.1.0's lease. */
    for (int i = 0; i < storm->world->n_machines && getenv("QSM_FIXED_TIMERS") != NULL; i++) {
        memory_net_host(storm->world->net, i)->is_old = true;
    }
    return storm_below(storm, 4) == 0;
}

static void slow_down(struct storm *storm)
{
    static const uint64_t flushes_ms[] = {0, 30, 110, 500, 2000}, links_ms[] = {0, 0, 20, 55, 200};
    uint64_t flush_ms = flushes_ms[storm_below(storm, ARRAY_SIZE(flushes_ms))];
    uint64_t link_ms = links_ms[storm_below(storm, ARRAY_SIZE(links_ms))];
    bool all = storm_below(storm, 3) > 0;
    log_info("storm", "flushes take %" PRIu64 " ms and links %" PRIu64 " ms, on %s", flush_ms,
             link_ms, all ? "all machines" : "one machine");
    if (all) {
        slowness_set_all(storm->world, flush_ms, link_ms);
    } else {
        slowness_set(storm_pick_machine(storm), flush_ms, link_ms);
    }
}

static void strike(struct storm *storm, void *own)
{
    (void)own;
    if (storm_below(storm, 3) > 0) {
        slow_down(storm);
        return;
    }
    for (uint64_t n = 2 + storm_below(storm, 3); n > 0; n--) {
        uint64_t pause_us = (100 + storm_below(storm, 500)) * US_PER_MS;
        world_pause(storm_pick_machine(storm), pause_us);
        storm_pass_time(storm, 2 * pause_us);
    }
}

static void calm(struct storm *storm, void *own)
{
    (void)own;
    slowness_set_all(storm->world, 0, 0);
    storm_pass_time(storm, 15 * US_PER_S); /* Writes are still on their way, and timers are long. */
}

static struct sim_port *pick_trunk(struct storm *storm)
{
    struct sim_port *trunk = NULL;
    uint64_t n_seen = 0;
    for (size_t i = 0; i < sim_node_count(storm->world->sim); i++) {
        struct sim_node *node = sim_node_at(storm->world->sim, i);
        for (unsigned j = 1; sim_is_switch(node) && j <= node->info.n_ports; j++) {
            struct sim_port *port = &node->ports[j];
            if (port->peer != NULL && sim_is_switch(port->peer->node) &&
                storm_below(storm, ++n_seen) == 0) {
                trunk = port;
            }
        }
    }
    return trunk;
}

static void check(struct storm *storm, void *own)
{
    (void)own;
    struct world *world = storm->world;
    struct sim_port *trunk = pick_trunk(storm);
    struct stutter stutter = {storm_below(storm, 2) * (200 + storm_below(storm, 600)), 2000, 0};
    bool has_spare = peers_count(&world_master(world)->peers, PEER_VOTER) > 2;
    slow_down(storm);
    if (has_spare && storm_below(storm, 3) == 0) {
        world_crash(storm_pick_machine(storm), storm_below(storm, 2));
    }
    /* It comes back, since it may be the only way to a switch. Its ports then wait in Init. */
    sim_cut(trunk);
    world_run(world, 10 * US_PER_MS);
    sim_restore(trunk);
    if (slowness_await_repair(world, &stutter, REPAIR_S * US_PER_S) == NEVER &&
        (world_master(world) == NULL ||
         member_state(world_master(world)->member)->port_rules == NULL)) {
        world_fail(world, "progress: a majority lives and is only slow, but a repair does not end");
    }
}

const struct storm_part storm_slowness = {.name = "slowness",
                                          .prepare = prepare,
                                          .weight = 10,
                                          .strike = strike,
                                          .calm = calm,
                                          .check = check};
