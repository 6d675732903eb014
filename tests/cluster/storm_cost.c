/* Promise 4: whatever the storm has left behind, a takeover or a failed cable costs little. */
#include <stdlib.h>

#include "cluster/storm_part.h"

enum { SETTLE_S = 30, CLEARED_AND_WRITTEN = 2 };

static bool prepare(struct storm *storm, void *own)
{
    (void)own;
    return storm_below(storm, 4) == 0;
}

/* Notes a digest of each block of routes in 'blocks', and returns how many differed. */
static size_t note_blocks(const struct sim *sim, struct table **blocks)
{
    size_t changed = 0;
    for (size_t i = 0; i < sim_node_count(sim); i++) {
        const struct sim_node *node = sim_node_at(sim, i);
        uint64_t digest = 0;
        for (unsigned lid = 0; lid <= (node->switch_info.linear_top | (MAD_LFT_BLOCK_SIZE - 1U)) &&
                               sim_is_switch(node);
             lid++) {
            digest = rng_mix(digest + sim_lft_get(node, lid));
            if ((lid + 1) % MAD_LFT_BLOCK_SIZE == 0) {
                const uint64_t *old = table_get(*blocks, i << 16 | lid);
                changed += old == NULL || *old != digest;
                *(uint64_t *)table_put(blocks, i << 16 | lid, row_new(sizeof(digest))) = digest;
                digest = 0;
            }
        }
    }
    return changed;
}

static struct sim_port *pick_trunk(struct storm *storm)
{
    for (;;) {
        struct sim *sim = storm->world->sim;
        struct sim_node *node = sim_node_at(sim, storm_below(storm, sim_node_count(sim)));
        struct sim_port *port = &node->ports[1 + storm_below(storm, node->info.n_ports)];
        if (sim_is_switch(node) && port->peer != NULL && sim_is_switch(port->peer->node)) {
            return port;
        }
    }
}

static void hold_to(struct world *world, const char *what, uint64_t count, uint64_t most)
{
    if (count > most) {
        world_fail(world, "work follows change: %" PRIu64 " %s, where %" PRIu64 " would do", count,
                   what, most);
    }
}

static bool is_whole(struct world *world)
{
    struct sim_audit audit;
    sim_audit(world->sim, &audit);
    return audit.islands == 1 && audit.unmanaged_ports == 0;
}

static void check(struct storm *storm, void *own)
{
    struct world *world = storm->world;
    struct machine *master = world_master(world);
    struct table *blocks = NULL;
    size_t n_end_ports = sim_end_port_count(world->sim);
    (void)own;
    if (storm->may_drift || member_state(master->member)->work != NULL || !is_whole(world)) {
        return; /* Work is due for other reasons. */
    }
    /* Until no member speaks of a degraded master any more, however slow they have been. */
    world_run(world, (storm->was_degraded ? SETTLE_S : 3) * US_PER_S);
    struct sim_port *trunk = storm_below(storm, 2) == 0 ? pick_trunk(storm) : NULL;
    note_blocks(world->sim, &blocks);
    world->counts = (struct world_counts){0};
    log_info("storm", "what does a %s cost?", trunk != NULL ? "cable" : "takeover");
    if (trunk != NULL) {
        sim_cut(trunk);
    } else {
        world_crash(world_master(world), true);
    }
    if (world_settle(world, SETTLE_S * US_PER_S) == NULL && is_whole(world)) {
        const struct world_counts *counts = &world->counts;
        hold_to(world, "Gets of NodeInfo", counts->gets[UMAD_SM_ATTR_NODE_INFO], n_end_ports - 1);
        hold_to(world, "Sets of PortInfo", counts->sets[UMAD_SM_ATTR_PORT_INFO],
                trunk != NULL ? 0 : 2 * n_end_ports);
        hold_to(world, "Sets of routes", counts->sets[UMAD_SM_ATTR_LINEAR_FT],
                CLEARED_AND_WRITTEN * note_blocks(world->sim, &blocks));
        hold_to(world, "Sets of multicast routes",
                trunk != NULL ? 0 : counts->sets[UMAD_SM_ATTR_MCAST_FT], 0);
    }
    table_free(blocks);
    sim_heal(world->sim);
    world_start_all(world);
    world_settle(world, STORM_CALM_S * US_PER_S);
}

const struct storm_part storm_cost = {
    .name = "a count of packets", .prepare = prepare, .check = check};
