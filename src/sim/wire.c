/*
 * Carries packets from port to port. The whole route is settled when a packet leaves, since a trip
 * takes microseconds, and one timer then delivers it. Owns each packet until it arrives.
 */
#include "sim/core.h"

#include <stdlib.h>

#include "sim/audit.h"

enum { LOOPBACK_US = 1, LID_HOP_US = 1, DIRECTED_HOP_US = 3, REORDER_US = 300 };

static bool is_for_device(const struct mad_header *header)
{
    return !(header->method & UMAD_METHOD_RESP_MASK) && header->method != UMAD_METHOD_TRAP &&
           header->attribute != UMAD_SM_ATTR_SM_INFO;
}

static void pass_to_host(struct sim_port *port, struct packet *packet)
{
    const struct sim_driver *driver = port->endpoint->driver;
    if (driver == NULL || !driver->receive(driver->ctx, packet)) {
        clients_receive(port, packet);
    }
}

static void receive_data(struct sim_port *port, struct packet *packet,
                         const struct mad_header *header)
{
    if (port->info.state < MAD_PORT_ARMED) {
        port->node->sim->counters.unroutable++;
        return;
    }
    if (port->info.state == MAD_PORT_ARMED) {
        link_activate(port); /* Data is the other way out of Armed (IBA 7.2.7). */
    }
    int index = pkey_match(port, packet->pkey);
    if (index < 0) {
        port->node->sim->counters.bad_p_key++;
        count_violation(&port->info.p_key_violations);
        trap_bad_p_key(port, packet);
        return;
    }
    packet->source.pkey_index = index;
    if (header->mgmt_class == UMAD_CLASS_PERF_MGMT && !(header->method & UMAD_METHOD_RESP_MASK)) {
        pma_receive(port, packet);
    } else {
        pass_to_host(port, packet);
    }
}

static void arrive(struct timer *timer)
{
    struct packet *packet = CONTAINER_OF(timer, struct packet, timer);
    struct sim_port *port = end_port_of(packet->entry);
    struct sim_node *node = port->node;
    struct mad_header header;
    mad_header_decode(packet->bytes, &header);
    if (node->mute || node->device->boots != packet->boots) {
        node->sim->counters.unroutable++;
    } else if (!is_smp_class(header.mgmt_class)) {
        receive_data(port, packet, &header);
    } else if (is_for_device(&header)) {
        sma_receive(packet);
        return;
    } else {
        pass_to_host(port, packet);
    }
    free(packet);
}

static void launch(const struct packet *model, struct sim_port *entry, uint64_t delay_us)
{
    struct packet *packet = xmemdup(model, sizeof(*model));
    const struct sim_port *port = end_port_of(entry);
    packet->entry = entry;
    packet->boots = entry->node->device->boots;
    if (has_lid(port, packet->dlid)) {
        packet->source.path_bits = packet->dlid & ((1 << port->info.lmc) - 1);
    }
    timer_start(entry->node->sim, &packet->timer, delay_us, arrive);
}

static bool happens(struct sim *sim, double chance)
{
    return chance > 0 && rng_chance(&sim->rng, chance);
}

static void launch_with_noise(const struct packet *packet, struct sim_port *entry, uint64_t trip_us)
{
    struct sim *sim = entry->node->sim;
    if (happens(sim, sim->noise.loss)) {
        sim->counters.lost++;
        return;
    }
    for (int copies = 1 + happens(sim, sim->noise.duplicate); copies > 0; copies--) {
        uint64_t held_us = happens(sim, sim->noise.reorder) ? rng_below(&sim->rng, REORDER_US) : 0;
        if (sim->noise.delay_us > 0 && happens(sim, sim->noise.delay)) {
            held_us += rng_below(&sim->rng, sim->noise.delay_us);
        }
        launch(packet, entry, trip_us + held_us);
    }
}

static void launch_multicast(void *ctx, struct sim_port *port)
{
    launch_with_noise(ctx, port, LID_HOP_US);
}

static bool find_route(struct trip *trip, struct packet *packet, uint8_t mgmt_class)
{
    if (mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE) {
        return route_by_lid(trip, packet->dlid);
    }
    struct mad_smp smp;
    mad_smp_decode(packet->bytes, &smp);
    bool arrived = route_directed(trip, packet->dlid, &smp);
    mad_smp_encode(&smp, packet->bytes);
    packet->source.lid = trip->slid;
    return arrived;
}

static void send_unicast(struct packet *packet, uint8_t mgmt_class)
{
    struct sim *sim = packet->from->node->sim;
    struct trip trip = {.at = packet->from,
                        .is_data = !is_smp_class(mgmt_class),
                        .sl = packet->source.sl,
                        .pkey = packet->pkey};
    if (find_route(&trip, packet, mgmt_class)) {
        unsigned hop_us =
            mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ? DIRECTED_HOP_US : LID_HOP_US;
        if (trip.hops == 0) {
            launch(packet, trip.at, LOOPBACK_US);
        } else {
            launch_with_noise(packet, trip.at, trip.hops * hop_us);
        }
    } else if (trip.enforcer != NULL) {
        sim->counters.bad_p_key++;
        count_violation(&trip.enforcer->info.p_key_violations);
    } else {
        sim->counters.unroutable++;
    }
}

/* The sender, as the receiver will see it. */
static struct mad_address source_address(const struct sim_port *from, const struct mad_address *to)
{
    struct mad_address source = {
        .lid = from->info.lid | (to->path_bits & ((1 << from->info.lmc) - 1)),
        .qp = to->qp,
        .sl = to->sl,
    };
    if (to->has_grh) {
        const uint64_t *aliases = from->endpoint->alias_guids;
        bool is_alias = aliases != NULL && to->gid_index > 0 && to->gid_index < from->info.guid_cap;
        mad_gid_make(from->info.gid_prefix, is_alias ? aliases[to->gid_index] : from->guid,
                     source.gid);
        source.has_grh = true;
        source.hop_limit = to->hop_limit;
        source.traffic_class = to->traffic_class;
        source.flow_label = to->flow_label;
    }
    return source;
}

static bool can_leave(const struct sim_port *from, const struct mad_address *to, bool is_smp)
{
    if (from->node->off || from->node->mute) {
        return false;
    }
    return is_smp ? to->qp == 0
                  : to->qp == 1 && from->info.state == MAD_PORT_ACTIVE &&
                        to->pkey_index < from->n_pkeys;
}

void wire_send(struct sim_port *from, const struct mad_address *to, const uint8_t bytes[MAD_SIZE])
{
    struct sim *sim = from->node->sim;
    struct mad_header header;
    mad_header_decode(bytes, &header);
    bool is_smp = is_smp_class(header.mgmt_class);
    sim->counters.packets++;
    const struct mad_packet seen = {.peer = *to, .bytes = bytes, .size = MAD_SIZE};
    if (sim->observer.wire != NULL && !sim->observer.wire(sim->observer.ctx, from, &seen)) {
        sim->counters.lost++;
        return;
    }
    if (!can_leave(from, to, is_smp)) {
        sim->counters.unroutable++;
        return;
    }
    struct packet packet = {
        .timer.heads_block = true,
        .from = from,
        .source = source_address(from, to),
        .dlid = to->lid,
        .pkey = is_smp ? 0 : from->pkeys[to->pkey_index],
    };
    memcpy(packet.bytes, bytes, MAD_SIZE);
    if (!is_smp && is_multicast_lid(to->lid)) {
        sim_multicast(from, to->lid, launch_multicast, &packet);
    } else {
        send_unicast(&packet, header.mgmt_class);
    }
}
