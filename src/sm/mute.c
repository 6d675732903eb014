#include "sm/mute.h"

#include "fabric/alarms.h"
#include "fabric/outages.h"
#include "fabric/registry.h"

#define ALARM_MUTE "mute_switch"

bool mute_is_known(const struct round *round, uint64_t guid)
{
    return fabric_has_alarm(&round->before, ALARM_MUTE, guid);
}

uint64_t mute_switch_behind(const struct round *round, const struct fabric_port *port)
{
    const struct fabric_port *was = fabric_port(&round->before, port->node_guid, port->number);
    const struct fabric_node *node =
        was != NULL ? fabric_node(&round->before, was->peer_guid) : NULL;
    if (node != NULL) {
        return fabric_is_switch(node) ? node->guid : 0;
    }
    return outages_switch_behind(&round->before, port);
}

/* A switch that answers by another way is not mute, so the link is at fault. */
static void blame_links(struct master *master, const struct device *device)
{
    const struct fabric_node *node = device_node(device);
    for (unsigned i = 1; node != NULL && i <= node->n_ports; i++) {
        uint64_t far = bits_get(device->visit.blocked, i)
                           ? mute_switch_behind(&master->round, &node->ports[i])
                           : 0;
        if (far != 0 && device_is_reached(device_find(master, far))) {
            round_alarm(master, ALARM_SILENT, node->guid,
                        "the device behind " GUID_FMT " port %u does not answer by that link",
                        node->guid, i);
        }
    }
}

/* The far end of a link that is Active, and that both ends agree on; or NULL. */
static const struct fabric_port *running_peer(const struct fabric *fabric,
                                              const struct fabric_port *port)
{
    const struct fabric_port *peer = fabric_peer(fabric, port);
    return peer != NULL && peer->peer_guid == port->node_guid && peer->peer_port == port->number &&
                   peer->info.state == MAD_PORT_ACTIVE
               ? peer
               : NULL;
}

static bool is_worth_keeping(const struct master *master, const struct fabric_node *node)
{
    const struct round *round = &master->round;
    const struct fabric_work *work = table_get(round->before.work, node->guid);
    bool has_hosts = false;
    bool has_trunk = false;
    for (unsigned i = 1; i <= node->n_ports; i++) {
        const struct fabric_port *peer = running_peer(&round->draft, &node->ports[i]);
        has_hosts |= peer != NULL && fabric_is_end_port(peer);
        has_trunk |= peer != NULL && !fabric_is_end_port(peer) &&
                     device_is_reached(device_find(master, peer->node_guid));
    }
    /* Nobody knows the multicast table of one that fell silent while it was being changed. */
    bool is_known = !master->after_rival &&
                    (mute_is_known(round, node->guid) || work == NULL || !work->tree_unconfirmed);
    return has_hosts && has_trunk && is_known;
}

static void keep(struct master *master, const struct fabric_node *node)
{
    struct round *round = &master->round;
    if (round->mutes == NULL) {
        fabric_assign(&round->surveyed, &round->draft);
    }
    table_mark(&round->mutes, node->guid);
    round_leave(round, node->guid);
    for (unsigned i = 1; i <= node->n_ports; i++) {
        const struct fabric_port *peer = running_peer(&round->draft, &node->ports[i]);
        if (peer != NULL && fabric_is_end_port(peer)) {
            round_leave(round, peer->node_guid);
        }
    }
    round_alarm(master, ALARM_MUTE, node->guid,
                "switch " GUID_FMT " does not answer: its hosts keep their routes, but its tables "
                "cannot be changed",
                node->guid);
}

void mute_keep(struct master *master)
{
    struct round *round = &master->round;
    table_clear(&round->mutes);
    for (size_t i = 0; round->n_locked > 0 && i < round->n_reached; i++) {
        blame_links(master, round->reached[i]);
    }
    size_t n_switches = round->n_reached - (master->own.type != MAD_NODE_SWITCH);
    bool has_all = master->walked.nodes != NULL && n_switches == table_count(round->before.routes);
    TABLE_FOREACH (struct fabric_routes, routes, has_all ? NULL : round->before.routes) {
        const struct device *device = device_obtain(master, routes->guid);
        const struct fabric_node *node = device_is_reached(device) ? NULL : device_node(device);
        if (node != NULL && fabric_is_switch(node) && !device->visit.is_in_the_way &&
            is_worth_keeping(master, node)) {
            keep(master, node);
        }
    }
    TABLE_FOREACH (struct fabric_alarm, alarm, round->before.alarms) {
        if (strcmp(alarm->kind, ALARM_MUTE) == 0 && table_get(round->mutes, alarm->guid) == NULL) {
            table_remove(&round->draft.alarms, alarm->id);
        }
    }
}

/* Whether a neighbour sends it packets for the hosts of other switches. If none does, its links
 * only begin or end routes, and whatever its table holds can be part of no loop. */
static bool carries_transit(const struct fabric *planned, const struct fabric_node *node)
{
    for (unsigned i = 1; i <= node->n_ports; i++) {
        const struct fabric_routes *routes = fabric_routes(planned, node->ports[i].peer_guid);
        for (size_t lid = 1, size = fabric_routes_size(routes); lid < size; lid++) {
            const struct fabric_port *target =
                routes->ports[lid] == node->ports[i].peer_port
                    ? fabric_port_at(planned, fabric_address_of_lid(planned, lid))
                    : NULL;
            if (target != NULL && target->number != 0 && target->peer_guid != node->guid) {
                return true;
            }
        }
    }
    return false;
}

static bool has_branch(const struct fabric_tree *tree, size_t index, unsigned number)
{
    return index < fabric_tree_size(tree) && tree->masks[index] >> number % FABRIC_MASK_PORTS & 1;
}

/* Whether it should stop sending a multicast group to another switch. The old branch and the new
 * tree together could be a loop. */
static bool loses_branch(const struct fabric *old, const struct fabric *planned,
                         const struct fabric_node *node)
{
    const struct fabric_tree *was = table_get(old->trees, node->guid);
    const struct fabric_tree *is = table_get(planned->trees, node->guid);
    for (unsigned i = 1; was != is && i <= node->n_ports; i++) {
        const struct fabric_port *peer = fabric_peer(planned, &node->ports[i]);
        size_t size = peer != NULL && !fabric_is_end_port(peer) ? fabric_tree_size(was) : 0;
        for (size_t at = i / FABRIC_MASK_PORTS; at < size; at += fabric_tree_positions(node)) {
            if (has_branch(was, at, i) && !has_branch(is, at, i)) {
                return true;
            }
        }
    }
    return false;
}

bool mute_review(struct master *master, const struct fabric *planned)
{
    bool all_stay = true;
    for (struct table_cursor at = {0}; table_next(master->round.mutes, &at) != NULL;) {
        const struct fabric_node *node = fabric_node(planned, at.key);
        const struct fabric_work *work = table_get(planned->work, at.key);
        bool is_stale = work != NULL &&
                        bits_used(work->unconfirmed_blocks, sizeof(work->unconfirmed_blocks)) > 0;
        if (node != NULL && ((is_stale && carries_transit(planned, node)) ||
                             loses_branch(&master->round.before, planned, node))) {
            device_obtain(master, at.key)->visit.is_in_the_way = true;
            all_stay = false;
        }
    }
    if (!all_stay) {
        fabric_assign(&master->round.draft, &master->round.surveyed);
    }
    return all_stay;
}
