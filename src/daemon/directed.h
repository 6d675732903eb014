/* A lone directed-route Get, for the few that are sent outside the manager's queue. */
#ifndef QSM_DAEMON_DIRECTED_H
#define QSM_DAEMON_DIRECTED_H

#include "mad/smp.h"
#include "transport/port.h"

/* 'smp' needs only its TID, attribute, modifier, M_Key, hop count and path. */
static inline void directed_get(struct port *port, struct mad_smp smp, uint32_t timeout_ms)
{
    uint8_t bytes[MAD_SIZE] = {0};
    smp.base_version = UMAD_BASE_VERSION;
    smp.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE;
    smp.class_version = 1;
    smp.method = UMAD_METHOD_GET;
    smp.dr_slid = smp.dr_dlid = MAD_LID_PERMISSIVE;
    mad_smp_encode(&smp, bytes);
    port_send(port, &(struct mad_packet){.peer.lid = MAD_LID_PERMISSIVE,
                                         .bytes = bytes,
                                         .size = sizeof(bytes),
                                         .timeout_ms = timeout_ms});
}

/* Whether the packet is the good answer to some Get, which is then in 'smp'. */
static inline bool directed_answer(const struct mad_packet *packet, struct mad_smp *smp)
{
    return !packet->timed_out && mad_parse_smp(packet, smp) == 0 &&
           smp->method == UMAD_METHOD_GET_RESP && mad_smp_status(smp) == 0;
}

#endif
