/* Finds where a packet ends up, by LID (IBA 18.2.4) or by directed route (14.2.2). Changes nothing.
 */
#include "sim/core.h"

enum { MANAGEMENT_VL = 15 };

static bool same_partition(uint16_t a, uint16_t b)
{
    return ((a ^ b) & MAD_PKEY_DEFAULT) == 0 && (a & MAD_PKEY_DEFAULT) != 0;
}

int pkey_match(const struct sim_port *port, uint16_t pkey)
{
    int limited = -1;
    for (int i = 0; i < port->n_pkeys; i++) {
        if (same_partition(port->pkeys[i], pkey)) {
            if (port->pkeys[i] & MAD_PKEY_FULL) {
                return i;
            }
            limited = limited < 0 ? i : limited;
        }
    }
    return pkey & MAD_PKEY_FULL ? limited : -1;
}

/* On the way in, a sender may use what the table grants it, and may not claim more. */
static bool admits_sender(const struct sim_port *port, uint16_t pkey)
{
    int index = pkey_match(port, pkey | MAD_PKEY_FULL);
    return index >= 0 && (port->pkeys[index] & MAD_PKEY_FULL || !(pkey & MAD_PKEY_FULL));
}

static bool maps_to_dropping_lane(const struct trip *trip, const struct sim_port *out)
{
    if (out->tables == NULL || out->tables->sl_to_vl == NULL) {
        return false;
    }
    const uint8_t *map = out->tables->sl_to_vl[sim_is_switch(out->node) ? trip->at->number : 0];
    return mad_get_bits(map, trip->sl % 16 * 4, 4) == MANAGEMENT_VL;
}

static bool data_can_cross(struct trip *trip, struct sim_port *out)
{
    struct sim_port *in = out->peer;
    if (out->info.state != MAD_PORT_ACTIVE || in->info.state < MAD_PORT_ARMED ||
        maps_to_dropping_lane(trip, out)) {
        return false;
    }
    if (out->info.enforce_outbound && pkey_match(out, trip->pkey) < 0) {
        trip->enforcer = out;
    } else if (in->info.enforce_inbound && !admits_sender(in, trip->pkey)) {
        trip->enforcer = in;
    }
    return trip->enforcer == NULL;
}

static bool cross(struct trip *trip, struct sim_port *out)
{
    if (!sim_link_up(out) || (trip->is_data && !data_can_cross(trip, out))) {
        return false;
    }
    trip->at = out->peer;
    trip->hops++;
    return true;
}

struct sim_port *route_exit(const struct sim_node *node, uint16_t lid)
{
    uint8_t exit = lid <= node->switch_info.linear_top ? sim_lft_get(node, lid) : MAD_LFT_NO_ROUTE;
    return exit <= node->info.n_ports ? &node->ports[exit] : NULL;
}

bool route_by_lid(struct trip *trip, uint16_t dlid)
{
    if (trip->at->endpoint != NULL && has_lid(trip->at, dlid)) {
        return true;
    }
    if (!sim_is_switch(trip->at->node) && !cross(trip, trip->at)) {
        return false;
    }
    /* A packet that passes more switches than there are is going round in a circle. */
    for (size_t left = trip->at->node->sim->n_nodes; sim_is_switch(trip->at->node); left--) {
        struct sim_port *out = route_exit(trip->at->node, dlid);
        if (out != NULL && out->number == 0) {
            return has_lid(out, dlid);
        }
        if (left == 0 || out == NULL || out == trip->at || !cross(trip, out)) {
            return false;
        }
    }
    return has_lid(trip->at, dlid);
}

/* One directed hop. Only the first may leave a node that is no switch, and only by its own port. */
static bool hop(struct trip *trip, uint8_t exit, bool is_first)
{
    struct sim_node *node = trip->at->node;
    if (sim_is_switch(node) ? exit == 0 || exit > node->info.n_ports
                            : !is_first || exit != trip->at->number) {
        return false;
    }
    return !node->mute && cross(trip, &node->ports[exit]);
}

static bool follow_path(struct trip *trip, struct mad_smp *smp, bool returning)
{
    for (unsigned i = 1; i <= smp->hop_count; i++) {
        uint8_t exit = returning ? smp->return_path[smp->hop_count + 1 - i] : smp->initial_path[i];
        if (!hop(trip, exit, trip->hops == 0)) {
            return false;
        }
        if (!returning) {
            smp->return_path[i] = trip->at->number;
        }
    }
    smp->hop_pointer = returning ? 0 : smp->hop_count + 1;
    return true;
}

bool route_directed(struct trip *trip, uint16_t dlid, struct mad_smp *smp)
{
    bool returning = smp->status & UMAD_SMP_DIRECTION;
    uint16_t near_lid = returning ? smp->dr_dlid : smp->dr_slid;
    uint16_t far_lid = returning ? smp->dr_slid : smp->dr_dlid;
    if (smp->hop_count > MAD_SMP_MAX_HOPS ||
        smp->hop_pointer != (returning ? smp->hop_count + 1 : 0)) {
        return false;
    }
    bool started = near_lid != MAD_LID_PERMISSIVE
                       ? route_by_lid(trip, dlid)
                       : dlid == MAD_LID_PERMISSIVE || smp->hop_count == 0;
    if (!started || !follow_path(trip, smp, returning)) {
        return false;
    }
    if (far_lid == MAD_LID_PERMISSIVE) {
        trip->slid = MAD_LID_PERMISSIVE;
        return true;
    }
    /* The node at the end of the directed part sends the packet on as its own. */
    struct sim_port *relay = end_port_of(trip->at);
    trip->slid = relay->info.lid;
    if (has_lid(relay, far_lid)) {
        return true;
    }
    return (sim_is_switch(relay->node) || trip->hops == 0) && !relay->node->mute &&
           route_by_lid(trip, far_lid);
}
