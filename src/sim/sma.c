/*
 * A device's subnet management agent (IBA 14.2): it queues SMPs in its few buffers, works through
 * them one at a time, checks the M_Key, and hands each to its attribute.
 */
#include "sim/core.h"

#include <stdlib.h>

enum { PROTECT_HIDE_KEY = 1, PROTECT_REFUSE_GETS = 2, FIRST_VENDOR_ATTRIBUTE = 0xFF00 };
enum { PORT_INFO_EXTENDED = 0x33 };

static const struct attribute {
    attribute_fn *serve;
    bool read_only, switch_only;
} attributes[] = {
    [UMAD_SM_ATTR_NODE_DESC] = {serve_node_description, .read_only = true},
    [UMAD_SM_ATTR_NODE_INFO] = {serve_node_info, .read_only = true},
    [UMAD_SM_ATTR_SWITCH_INFO] = {serve_switch_info, .switch_only = true},
    [UMAD_SM_ATTR_GUID_INFO] = {.serve = serve_guid_info},
    [UMAD_SM_ATTR_PORT_INFO] = {.serve = serve_port_info},
    [UMAD_SM_ATTR_PKEY_TABLE] = {.serve = serve_pkeys},
    [UMAD_SM_ATTR_SLVL_TABLE] = {.serve = serve_sl_to_vl},
    [UMAD_SM_ATTR_VL_ARB_TABLE] = {.serve = serve_arbitration},
    [UMAD_SM_ATTR_LINEAR_FT] = {serve_lft, .switch_only = true},
    [UMAD_SM_ATTR_MCAST_FT] = {serve_mft, .switch_only = true},
    [PORT_INFO_EXTENDED] = {serve_port_info_extended, .read_only = true},
};

static void lease_expired(struct timer *timer)
{
    CONTAINER_OF(timer, struct sim_endpoint, m_key_lease)->port->info.m_key_protection = 0;
}

/* IBA 14.2.4. Returns whether the SMP may go on. */
static bool check_m_key(struct sim_port *port, uint16_t slid, const struct mad_smp *smp)
{
    struct sim *sim = port->node->sim;
    struct mad_port_info *info = &port->info;
    struct timer *lease = &port->endpoint->m_key_lease;
    if (info->m_key == 0 || info->m_key == smp->m_key) {
        timer_stop(sim, lease);
        return true;
    }
    if (smp->method == UMAD_METHOD_GET && info->m_key_protection < PROTECT_REFUSE_GETS) {
        return true;
    }
    sim->counters.bad_m_key++;
    count_violation(&info->m_key_violations);
    if (lease->slot == 0 && info->m_key_lease_s != 0) {
        timer_start(sim, lease, info->m_key_lease_s * US_PER_S, lease_expired);
    }
    trap_bad_m_key(port, slid, smp);
    return false;
}

static uint16_t carry_out(struct request *request, const struct mad_smp *smp)
{
    if (smp->base_version != UMAD_BASE_VERSION || smp->class_version != 1) {
        return UMAD_STATUS_BAD_VERSION;
    }
    if (smp->method != UMAD_METHOD_GET && smp->method != UMAD_METHOD_SET) {
        return UMAD_STATUS_METHOD_NOT_SUPPORTED;
    }
    if (smp->attribute >= FIRST_VENDOR_ATTRIBUTE) {
        return serve_mellanox(request, smp->attribute);
    }
    const struct attribute *attribute =
        &attributes[smp->attribute < ARRAY_SIZE(attributes) ? smp->attribute : 0];
    if (attribute->serve == NULL || (attribute->read_only && request->is_set) ||
        (attribute->switch_only && !sim_is_switch(request->node))) {
        return UMAD_STATUS_ATTR_NOT_SUPPORTED;
    }
    return attribute->serve(request);
}

static void record_set(struct sim_port *from, const struct sim_port *to, const struct mad_smp *smp)
{
    struct sim *sim = to->node->sim;
    sim->counters.sets++;
    from->sets_sent++;
    to->node->last_writer = from;
    if (sim->observer.applied != NULL) {
        sim->observer.applied(sim->observer.ctx, from, to, smp);
    }
}

static void answer(struct sim_port *port, struct packet *packet, struct mad_smp *smp)
{
    uint8_t out[MAD_SMP_DATA_SIZE] = {0};
    struct request request = {
        .node = port->node,
        .entry = packet->entry,
        .target = port,
        .is_set = smp->method == UMAD_METHOD_SET,
        .hide_m_key = smp->m_key != port->info.m_key && port->info.m_key != 0 &&
                      port->info.m_key_protection == PROTECT_HIDE_KEY,
        .modifier = smp->modifier,
        .in = smp->data,
        .out = out,
    };
    uint16_t status = carry_out(&request, smp);
    if (status != UMAD_STATUS_SUCCESS) {
        port->node->sim->counters.refused++;
    } else if (request.is_set) {
        record_set(packet->from, request.target, smp);
    } else {
        port->node->sim->counters.gets++;
    }
    memcpy(smp->data, out, sizeof(out));
    mad_smp_make_reply(smp, status);
    mad_smp_encode(smp, packet->bytes);
    wire_send(port, &packet->source, packet->bytes);
}

static void process(struct timer *timer)
{
    struct packet *packet = CONTAINER_OF(timer, struct packet, timer);
    struct sim_port *port = end_port_of(packet->entry);
    struct sim_device *device = port->node->device;
    if (device->boots == packet->boots) {
        device->smps_held--;
        struct mad_smp smp;
        mad_smp_decode(packet->bytes, &smp);
        if (!port->node->mute && check_m_key(port, packet->source.lid, &smp)) {
            if (smp.method == UMAD_METHOD_TRAP_REPRESS) {
                traps_repress(port, smp.tid);
            } else {
                answer(port, packet, &smp);
            }
        }
    }
    free(packet);
}

void sma_receive(struct packet *packet)
{
    struct sim_node *node = packet->entry->node;
    struct sim_device *device = node->device;
    struct sim *sim = node->sim;
    if (device->smps_held >= node->vl15_buffers) {
        sim->counters.overflowed++;
        free(packet);
        return;
    }
    struct mad_header header;
    mad_header_decode(packet->bytes, &header);
    device->smps_held++;
    device->busy_until_us = MAX(device->busy_until_us, sim->now_us) + node->service_us +
                            (header.method == UMAD_METHOD_SET ? node->set_us : 0);
    timer_start(sim, &packet->timer, device->busy_until_us - sim->now_us, process);
}
