/* Floods packets through the multicast tables (IBA 18.2.4.3), and judges the trees that they form.
 */
#include "sim/survey.h"

#include <stdlib.h>

#include "base/bits.h"

enum { MLIDS = MAD_LID_PERMISSIVE - MAD_LID_MULTICAST_MIN };

/* Reusable: each flood is a new round. */
struct flood {
    uint32_t round, *rounds; /* By node: when a switch was last passed. */
    const struct sim_port **queue;
    size_t queued;
    uint16_t mlid;
    bool looped;
    bool one_way;            /* A switch would not send the packet back the way that it came. */
    sim_reached_fn *reached; /* May be NULL. */
    void *ctx;
};

static void flood_init(struct flood *flood, const struct sim *sim)
{
    *flood = (struct flood){.rounds = xcalloc(sim->n_nodes, sizeof(*flood->rounds)),
                            .queue = xcalloc(sim->n_nodes, sizeof(*flood->queue))};
}

static void flood_close(struct flood *flood)
{
    free(flood->rounds);
    free(flood->queue);
}

static bool forwards(const struct sim_port *port, uint16_t mlid)
{
    uint16_t top = port->node->switch_info.multicast_top;
    return (top == 0 || mlid <= top) && sim_mft_get(port->node, mlid, port->number);
}

static void enter_switch(struct flood *flood, const struct sim_port *in)
{
    flood->one_way |= in->info.state != MAD_PORT_ACTIVE || !forwards(in, flood->mlid);
    if (flood->rounds[in->node->index] == flood->round) {
        flood->looped = true;
    } else {
        flood->rounds[in->node->index] = flood->round;
        flood->queue[flood->queued++] = in;
    }
}

static void leave(struct flood *flood, const struct sim_port *out)
{
    if (out->number != 0 && (!sim_link_up(out) || out->info.state != MAD_PORT_ACTIVE)) {
        return;
    }
    struct sim_port *next = out->number == 0 ? end_port_of(out) : out->peer;
    if (next->endpoint == NULL) {
        enter_switch(flood, next);
    } else if (flood->reached != NULL) {
        flood->reached(flood->ctx, next);
    }
}

static bool flood_from(struct flood *flood, const struct sim_port *from, uint16_t mlid)
{
    flood->round++;
    flood->queued = 0;
    flood->mlid = mlid;
    flood->looped = flood->one_way = false;
    if (from->number == 0) {
        enter_switch(flood, from);
    } else {
        leave(flood, from);
    }
    for (size_t i = 0; i < flood->queued; i++) {
        PORT_FOREACH (out, flood->queue[i]->node) {
            if (out != flood->queue[i] && forwards(out, mlid)) {
                leave(flood, out);
            }
        }
    }
    return !flood->looped;
}

bool sim_multicast(const struct sim_port *from, uint16_t mlid, sim_reached_fn *reached, void *ctx)
{
    struct flood flood;
    flood_init(&flood, from->node->sim);
    flood.reached = reached;
    flood.ctx = ctx;
    bool is_tree = flood_from(&flood, from, mlid);
    flood_close(&flood);
    return is_tree;
}

/* Without ClientReregister, no manager can have a host repeat a join that another one confirmed. */
static bool is_member(const struct sim_port *port, uint16_t mlid)
{
    bool can_be_asked = port->info.capabilities & MAD_CAP_CLIENT_REREGISTER;
    for (unsigned group = 0; can_be_asked && group < SIM_HOST_GROUPS; group++) {
        if (sim_host_mlid(port, group) == mlid) {
            return true;
        }
    }
    return false;
}

static void check_loops(struct flood *flood, const struct island *island, uint16_t mlid,
                        struct sim_audit *audit)
{
    uint32_t before = flood->round;
    flood->reached = NULL;
    for (size_t i = 0; i < island->size; i++) {
        const struct sim_port *port = island->ports[i];
        if (port->number == 0 && flood->rounds[port->node->index] <= before &&
            !flood_from(flood, port, mlid)) {
            audit_fault(audit, &audit->multicast_loops,
                        "multicast LID 0x%04x loops when it is sent from %s", mlid,
                        port->node->name);
            return;
        }
    }
}

struct tally {
    uint16_t mlid;
    size_t members;
};

static void count_member(void *ctx, struct sim_port *port)
{
    struct tally *tally = ctx;
    tally->members += is_member(port, tally->mlid) && is_manageable(port->node);
}

/*
 * Members on one switch send along the same tree, so one flood from each switch is enough. And if a
 * flood reaches every member by links that also lead back, so does one from any member that can
 * send.
 */
static void check_members(struct flood *flood, const struct island *island, uint16_t mlid,
                          struct sim_audit *audit)
{
    struct tally all = {mlid, 0};
    for (size_t i = 0; i < island->size; i++) {
        count_member(&all, island->ports[i]);
    }
    const struct sim_node *last_leaf = NULL;
    bool is_two_way = false;
    flood->reached = count_member;
    for (size_t i = 0; i < island->size && all.members > 1; i++) {
        const struct sim_port *port = island->ports[i];
        if (!is_member(port, mlid) || port->peer->node == last_leaf ||
            (is_two_way && port->info.state == MAD_PORT_ACTIVE)) {
            continue;
        }
        last_leaf = port->peer->node;
        struct tally reached = {mlid, !sim_is_switch(last_leaf) || forwards(port->peer, mlid)};
        flood->ctx = &reached;
        flood_from(flood, port, mlid);
        flood->ctx = NULL;
        is_two_way = !flood->one_way;
        if (reached.members < all.members) {
            audit_fault(audit, &audit->broken_groups,
                        "multicast LID 0x%04x connects " PORT_FMT " to %zu of its %zu members",
                        mlid, PORT_ARGS(port), reached.members, all.members);
            return;
        }
    }
}

/* Marks the MLIDs that an end port's switch or host holds. */
static void mark_groups(const struct sim_port *port, uint8_t *used)
{
    const struct sim_device *device = port->node->device;
    for (size_t i = 0; i < device->mft_size; i++) {
        size_t group = i / mft_positions(port->node);
        if (device->mft[i] != 0 && group < MLIDS) {
            bits_set(used, group);
        }
    }
    for (unsigned group = 0; group < SIM_HOST_GROUPS; group++) {
        if (sim_host_mlid(port, group) != 0) {
            bits_set(used, sim_host_mlid(port, group) - MAD_LID_MULTICAST_MIN);
        }
    }
}

void audit_multicast(const struct sim *sim, const struct island *island, struct sim_audit *audit)
{
    uint8_t used[BITS_SIZE(MLIDS)] = {0};
    for (size_t i = 0; i < island->size; i++) {
        mark_groups(island->ports[i], used);
    }
    struct flood flood;
    flood_init(&flood, sim);
    for (size_t group = 0, end = bits_used(used, sizeof(used)) * 8; group < end; group++) {
        if (bits_get(used, group)) {
            audit->multicast_groups++;
            check_loops(&flood, island, MAD_LID_MULTICAST_MIN + group, audit);
            check_members(&flood, island, MAD_LID_MULTICAST_MIN + group, audit);
        }
    }
    flood_close(&flood);
}
