/* ClassPortInfo: what this administrator can do (IBA 15.2.5.1). */
#include "sa/types.h"

enum {
    RESPONSE_TIME = 16, /* 4.096 microseconds times two to this power: 268 ms. */
    /* CapabilityMask2 bits that rdma-core has no names for. */
    SEND_ONLY_FULL_MEMBER = 1 << 12,
    WIDTH_2X = 1 << 13,
    SPEED_HDR = 1 << 15,
    SPEED_NDR = 1 << 17,
};

static enum sa_status find(struct sa_query *query)
{
    struct mad_class_port_info info = {
        .base_version = UMAD_BASE_VERSION,
        .class_version = UMAD_SA_CLASS_VERSION,
        .capabilities = UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP | UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP |
                        UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP,
        .capabilities2 =
            UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP | UMAD_SA_CAP_MASK2_IS_ADDITIONAL_GUID_SUP |
            UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP | UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP |
            UMAD_SA_CAP_MASK2_IS_MCAST_SERVICE_REC_SUP |
            UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP | SEND_ONLY_FULL_MEMBER | WIDTH_2X |
            SPEED_HDR | SPEED_NDR,
        .response_time = RESPONSE_TIME,
        .redirect_qp = 1,
        .redirect_qkey = UMAD_QKEY,
        .trap_qkey = UMAD_QKEY,
    };
    if (fabric_settings(query->fabric)->qos == FABRIC_QOS_ON) {
        info.capabilities2 |= UMAD_SA_CAP_MASK2_IS_QOS_SUP;
    }
    SA_EMIT(sa_add, query, class_port_info, &info);
    return SA_OK;
}

const struct sa_record_type sa_class_port_info = {
    .attribute = UMAD_ATTR_CLASS_PORT_INFO,
    .layout = &mad_class_port_info_layout,
    .is_quick = sa_always,
    .find = find,
};
