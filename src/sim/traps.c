/*
 * Traps (IBA 14.3). An end port holds one of each kind, and sends it to its master every
 * SubnetTimeOut until a TrapRepress names its TID. A newer event takes the place of an older one.
 */
#include "sim/core.h"

#include <stdlib.h>

enum { FIRST_SEND_US = 100, SHORTEST_REPEAT_US = 10000, TIMEOUT_UNIT_NS = 4096 };

struct trap {
    struct timer timer;
    struct sim_port *port;
    uint64_t tid;
    bool sent;
    struct mad_notice notice;
};

static void send_trap(struct timer *timer)
{
    struct trap *trap = CONTAINER_OF(timer, struct trap, timer);
    const struct mad_port_info *info = &trap->port->info;
    struct sim *sim = trap->port->node->sim;
    struct mad_smp smp = {
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
        .class_version = 1,
        .method = UMAD_METHOD_TRAP,
        .tid = trap->tid,
        .attribute = UMAD_ATTR_NOTICE,
        .m_key = info->m_key,
    };
    uint8_t bytes[MAD_SIZE];
    mad_notice_encode(&trap->notice, smp.data);
    mad_smp_encode(&smp, bytes);
    trap->sent = true;
    sim->counters.traps++;
    wire_send(trap->port, &(struct mad_address){.lid = info->sm_lid, .sl = info->sm_sl}, bytes);
    uint64_t repeat_us = ((uint64_t)TIMEOUT_UNIT_NS << info->subnet_timeout) / 1000;
    timer_start(sim, timer, MAX(repeat_us, SHORTEST_REPEAT_US), send_trap);
}

/* 'notice' needs only its type, number and details. */
static void raise_trap(struct sim_port *port, enum trap_kind kind, const struct mad_notice *notice)
{
    struct sim *sim = port->node->sim;
    if (port->info.sm_lid == 0 || port->info.lid == 0) {
        return;
    }
    struct trap *trap = port->endpoint->traps[kind];
    if (trap == NULL) {
        trap = port->endpoint->traps[kind] = xcalloc(1, sizeof(*trap));
        trap->port = port;
    }
    trap->notice = *notice;
    trap->notice.is_generic = 1;
    trap->notice.producer = port->node->info.type;
    trap->notice.issuer_lid = port->info.lid;
    /* Events that come close together share one trap. */
    if (trap->timer.slot == 0 || trap->sent) {
        trap->tid = ++sim->traps_raised;
        trap->sent = false;
        timer_start(sim, &trap->timer, FIRST_SEND_US, send_trap);
    }
}

void trap_link_changed(struct sim_node *node)
{
    struct mad_notice notice = {.type = MAD_NOTICE_URGENT, .trap = UMAD_SM_LINK_STATE_CHANGED_TRAP};
    mad_link_trap_encode(&(struct mad_link_trap){node->ports[0].info.lid}, notice.details);
    raise_trap(&node->ports[0], TRAP_LINK, &notice);
}

void trap_capabilities_changed(struct sim_port *port)
{
    struct mad_notice notice = {.type = MAD_NOTICE_INFO, .trap = UMAD_SM_LOCAL_CHANGES_TRAP};
    const struct mad_capability_trap details = {port->info.lid, port->info.capabilities};
    mad_capability_trap_encode(&details, notice.details);
    raise_trap(port, TRAP_CAPABILITY, &notice);
}

void trap_bad_m_key(struct sim_port *port, uint16_t slid, const struct mad_smp *smp)
{
    struct mad_notice notice = {.type = MAD_NOTICE_SECURITY, .trap = UMAD_SM_BAD_MKEY_TRAP};
    struct mad_m_key_trap details = {.lid = slid,
                                     .method = smp->method,
                                     .attribute = smp->attribute,
                                     .modifier = smp->modifier,
                                     .m_key = smp->m_key};
    if (smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) {
        details.is_directed = 1;
        details.dr_slid = smp->dr_slid;
        details.hop_count = smp->hop_count;
        details.truncated = smp->hop_count >= sizeof(details.return_path);
        memcpy(details.return_path, smp->return_path, sizeof(details.return_path));
    }
    mad_m_key_trap_encode(&details, notice.details);
    raise_trap(port, TRAP_M_KEY, &notice);
}

void trap_bad_p_key(struct sim_port *port, const struct packet *packet)
{
    struct mad_notice notice = {.type = MAD_NOTICE_SECURITY, .trap = UMAD_SM_BAD_PKEY_TRAP};
    const struct mad_p_key_trap details = {.source_lid = packet->source.lid,
                                           .destination_lid = packet->dlid,
                                           .pkey = packet->pkey,
                                           .sl = packet->source.sl,
                                           .source_qp = 1,
                                           .destination_qp = 1};
    mad_p_key_trap_encode(&details, notice.details);
    raise_trap(port, TRAP_P_KEY, &notice);
}

static void forget(struct sim_port *port, enum trap_kind kind)
{
    struct trap *trap = port->endpoint->traps[kind];
    if (trap != NULL) {
        timer_stop(port->node->sim, &trap->timer);
        free(trap);
        port->endpoint->traps[kind] = NULL;
    }
}

void traps_repress(struct sim_port *port, uint64_t tid)
{
    for (int kind = 0; kind < TRAP_KINDS; kind++) {
        if (port->endpoint->traps[kind] != NULL && port->endpoint->traps[kind]->tid == tid) {
            forget(port, kind);
        }
    }
}

void traps_forget(struct sim_port *port)
{
    for (int kind = 0; kind < TRAP_KINDS; kind++) {
        forget(port, kind);
    }
}
