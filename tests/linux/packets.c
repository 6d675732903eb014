/*
 * Packets between the kernel and the fabric. MADs go by the simulator's wire, so that they can be
 * traced and disturbed. Other datagrams follow its tables, and arrive at once.
 */
#include "bridge.h"

#include "mad/sa.h"
#include "sim/audit.h"

enum { AGENT_TIMEOUT_MS = 20 };

static void note_mad(const struct kernel_port *own, const char *way,
                     const struct simhca_packet *packet)
{
    struct mad_sa_header header;
    mad_sa_header_decode(packet->bytes, &header);
    if (header.mgmt_class == UMAD_CLASS_SUBN_ADM && header.rmpp_segment <= 1) {
        const uint8_t *record = packet->bytes + MAD_SA_HEADER_SIZE;
        kernel_note(own,
                    "%s lid %u method %02x attribute %04x status %04x tid %016lx mask %lx "
                    "rmpp %u record %016lx%016lx",
                    way, packet->lid, header.method, header.attribute, header.status, header.tid,
                    header.component_mask, header.rmpp_type, mad_get_bits(record, 0, 64),
                    mad_get_bits(record, 64, 64));
    }
}

/* SMPs that the kernel hands to its own adapter. The answer keeps the request's header. */

static void agent_answered(void *ctx, const struct mad_packet *packet)
{
    struct kernel_port *own = ctx;
    struct simhca_frame frame = {.type = SIMHCA_LOCAL_SMP, .packet.size = MAD_SIZE};
    struct mad_smp smp, answer;
    mad_smp_decode(own->local_smp, &smp);
    if (mad_parse_smp(packet, &answer) == 0) {
        smp.method = answer.method;
        smp.status = answer.status;
        memcpy(smp.data, answer.data, sizeof(smp.data));
    }
    mad_smp_encode(&smp, frame.packet.bytes);
    kernel_show_port(own);
    kernel_put_frame(own, &frame);
}

static void ask_agent(struct kernel_port *own, uint8_t *bytes)
{
    struct mad_smp smp;
    memcpy(own->local_smp, bytes, MAD_SIZE);
    mad_smp_decode(bytes, &smp);
    smp.hop_pointer = smp.hop_count = 0;
    smp.dr_slid = smp.dr_dlid = MAD_LID_PERMISSIVE;
    mad_smp_encode(&smp, bytes);
    client_cancel_sends(own->agent);
    sim_client_send(own->agent,
                    &(struct mad_packet){.peer.lid = MAD_LID_PERMISSIVE,
                                         .bytes = bytes,
                                         .size = MAD_SIZE,
                                         .timeout_ms = AGENT_TIMEOUT_MS},
                    0);
}

/*
 * The simulator takes a directed route as a program gives it, and hands it over as a program gets
 * it. The kernel makes the first and the last step itself, so each is undone here. A route that
 * begins or ends by LID has no such step at that end.
 */
static void undo_step(uint8_t *bytes, bool is_arriving)
{
    struct mad_smp smp;
    mad_smp_decode(bytes, &smp);
    bool returning = smp.status & UMAD_SMP_DIRECTION;
    uint16_t lid_here = returning == is_arriving ? smp.dr_slid : smp.dr_dlid;
    if (smp.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE && smp.hop_count > 0 &&
        lid_here == MAD_LID_PERMISSIVE) {
        smp.hop_pointer += returning ? 1 : -1;
        mad_smp_encode(&smp, bytes);
    }
}

/* Management datagrams. */

/* The audit asks a manager by a directed route of no hops, whose answer would never leave the
 * kernel. So it crosses the bridge by LID. Returns whether this is an answer for the simulator. */
static bool reroute_own(const struct sim_port *port, struct packet *packet)
{
    struct mad_smp smp;
    mad_smp_decode(packet->bytes, &smp);
    bool is_answer = smp.method & UMAD_METHOD_RESP_MASK;
    if (!is_smp_class(smp.mgmt_class) || smp.tid >> 32 < FIRST_SIM_TID || packet->from != port) {
        return false;
    }
    if (smp.attribute == UMAD_SM_ATTR_SM_INFO) {
        smp.mgmt_class = is_answer ? UMAD_CLASS_SUBN_DIRECTED_ROUTE : UMAD_CLASS_SUBN_LID_ROUTED;
        smp.status |= is_answer ? UMAD_SMP_DIRECTION : 0;
        mad_smp_encode(&smp, packet->bytes);
        packet->source.lid = port->info.lid;
    }
    return is_answer;
}

static bool receive_mad(void *ctx, struct packet *packet)
{
    struct kernel_port *own = ctx;
    const struct sim_port *port = own->port;
    if (reroute_own(port, packet)) {
        return false;
    }
    struct mad_header header;
    mad_header_decode(packet->bytes, &header);
    const struct mad_address *from = &packet->source;
    static struct simhca_frame frame = {.type = SIMHCA_PACKET};
    struct simhca_packet *out = &frame.packet;
    out->source_qp = out->destination_qp = !is_smp_class(header.mgmt_class);
    out->qkey = UMAD_QKEY;
    out->lid = from->lid;
    out->sl = from->sl;
    out->path_bits = from->path_bits;
    out->pkey_index = from->pkey_index;
    out->has_grh = from->has_grh;
    out->hop_limit = from->hop_limit;
    out->traffic_class = from->traffic_class;
    out->flow_label = from->flow_label;
    memcpy(out->sgid, from->gid, MAD_GID_SIZE);
    mad_gid_make(port->info.gid_prefix, port->guid, out->dgid);
    out->size = MAD_SIZE;
    memcpy(out->bytes, packet->bytes, MAD_SIZE);
    undo_step(out->bytes, true);
    kernel_show_port(own);
    note_mad(own, "receive", out);
    kernel_put_frame(own, &frame);
    return true;
}

static void send_mad(struct kernel_port *own, struct simhca_packet *packet)
{
    if (packet->size != MAD_SIZE || (packet->source_qp == 1 && packet->qkey != UMAD_QKEY)) {
        kernel_note(own, "malformed size %u qkey %x", packet->size, packet->qkey);
        return;
    }
    struct mad_address to = {.lid = packet->lid,
                             .qp = packet->destination_qp,
                             .sl = packet->sl,
                             .path_bits = packet->path_bits,
                             .pkey_index = packet->pkey_index,
                             .has_grh = packet->has_grh,
                             .gid_index = packet->gid_index,
                             .hop_limit = packet->hop_limit,
                             .traffic_class = packet->traffic_class,
                             .flow_label = packet->flow_label};
    memcpy(to.gid, packet->dgid, MAD_GID_SIZE);
    undo_step(packet->bytes, false);
    note_mad(own, "send", packet);
    wire_send(own->port, &to, packet->bytes);
}

/* Other datagrams. Only kernels receive them, and only unicast meets the switches' P_Key checks. */

struct datagram {
    struct simhca_frame *frame;
    uint16_t dlid, pkey;
    unsigned n_delivered;
};

static void deliver_datagram(void *ctx, struct sim_port *port)
{
    struct datagram *datagram = ctx;
    struct kernel_port *own = kernel_port_of(port);
    int index = pkey_match(port, datagram->pkey);
    if (own != NULL && index >= 0 && port->info.state >= MAD_PORT_ARMED) {
        datagram->frame->packet.pkey_index = index;
        datagram->frame->packet.path_bits = datagram->dlid & ((1 << port->info.lmc) - 1);
        datagram->n_delivered++;
        kernel_put_frame(own, datagram->frame);
    }
}

static void send_datagram(struct kernel_port *own, struct simhca_frame *frame)
{
    struct sim_port *port = own->port;
    struct simhca_packet *packet = &frame->packet;
    struct datagram datagram = {frame, packet->lid, port->pkeys[packet->pkey_index], 0};
    struct trip trip = {.at = port, .is_data = true, .sl = packet->sl, .pkey = datagram.pkey};
    packet->lid = port->info.lid | (packet->path_bits & ((1 << port->info.lmc) - 1));
    bool can_leave = port->info.state == MAD_PORT_ACTIVE;
    if (can_leave && is_multicast_lid(datagram.dlid)) {
        sim_multicast(port, datagram.dlid, deliver_datagram, &datagram);
    } else if (can_leave && route_by_lid(&trip, datagram.dlid)) {
        deliver_datagram(&datagram, end_port_of(trip.at));
    }
    if (datagram.n_delivered == 0 || is_multicast_lid(datagram.dlid)) {
        kernel_note(own, "data lid %u pkey %04x reached %u", datagram.dlid, datagram.pkey,
                    datagram.n_delivered);
    }
}

void packets_send(struct kernel_port *own, struct simhca_frame *frame)
{
    if (frame->type == SIMHCA_LOCAL_SMP) {
        ask_agent(own, frame->packet.bytes);
    } else if (frame->packet.source_qp <= 1) {
        send_mad(own, &frame->packet);
    } else {
        send_datagram(own, frame);
    }
}

static void reregister(void *ctx)
{
    struct kernel_port *own = ctx;
    own->must_reregister = true;
}

void packets_attach(struct kernel_port *own)
{
    own->driver = (struct sim_driver){own, receive_mad, reregister};
    own->port->endpoint->driver = &own->driver;
    own->agent = client_attach_own(own->port, agent_answered, own);
}
