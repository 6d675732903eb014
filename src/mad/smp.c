#include "mad/smp.h"

#include <errno.h>

#include "base/util.h"

MAD_DEFINE(smp, MAD_SMP, "SMP", MAD_SIZE);
MAD_DEFINE(node_description, MAD_NODE_DESCRIPTION, "NodeDescription", 64);
MAD_DEFINE(node_info, MAD_NODE_INFO, "NodeInfo", 40);
MAD_DEFINE(switch_info, MAD_SWITCH_INFO, "SwitchInfo", 20);
MAD_DEFINE(port_info, MAD_PORT_INFO, "PortInfo", 64);
MAD_DEFINE(sm_info, MAD_SM_INFO, "SMInfo", 21);
MAD_DEFINE(notice, MAD_NOTICE, "Notice", 64);

static bool is_directed(const struct mad_smp *smp)
{
    return smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

int mad_parse_smp(const struct mad_packet *packet, struct mad_smp *smp)
{
    if (packet->size != MAD_SIZE) {
        return -EBADMSG;
    }
    mad_smp_decode(packet->bytes, smp);
    bool routed = is_directed(smp) ? smp->hop_count <= MAD_SMP_MAX_HOPS
                                   : smp->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED;
    return routed && smp->base_version == UMAD_BASE_VERSION && smp->class_version == 1 ? 0
                                                                                       : -EBADMSG;
}

uint16_t mad_smp_status(const struct mad_smp *smp)
{
    return is_directed(smp) ? smp->status & ~UMAD_SMP_DIRECTION : smp->status;
}

void mad_smp_make_reply(struct mad_smp *smp, uint16_t status)
{
    smp->method = smp->method == UMAD_METHOD_TRAP ? UMAD_METHOD_TRAP_REPRESS : UMAD_METHOD_GET_RESP;
    smp->status = is_directed(smp) ? status | UMAD_SMP_DIRECTION : status;
}

void mad_notice_set_capabilities(struct mad_notice *notice, uint32_t capabilities)
{
    mad_set_bits(notice->details, 16, 16, notice->issuer_lid);
    mad_set_bits(notice->details, 48, 32, capabilities);
}

void mad_pkey_block_decode(const uint8_t *wire, uint16_t keys[MAD_PKEY_BLOCK_SIZE])
{
    for (unsigned i = 0; i < MAD_PKEY_BLOCK_SIZE; i++) {
        keys[i] = (uint16_t)mad_get_bits(wire, i * 16, 16);
    }
}

void mad_pkey_block_encode(const uint16_t keys[MAD_PKEY_BLOCK_SIZE], uint8_t *wire)
{
    memset(wire, 0, MAD_SMP_DATA_SIZE);
    for (unsigned i = 0; i < MAD_PKEY_BLOCK_SIZE; i++) {
        mad_set_bits(wire, i * 16, 16, keys[i]);
    }
}

const char *mad_sm_state_name(unsigned state)
{
    static const char *const names[] = {"NotActive", "Discovering", "Standby", "Master"};
    return state < ARRAY_SIZE(names) ? names[state] : "unknown";
}
