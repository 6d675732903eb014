#include "mad/print_parts.h"

#include <infiniband/umad_str.h>

#include "base/util.h"
#include "mad/performance.h"

/* Layouts that only the printer needs, so they have no struct. */
#define NUMBER(name, first_bit, bits, style) \
    {                                        \
        name, first_bit, bits, false, style  \
    }
#define BYTES(name, first_byte, bytes, style)        \
    {                                                \
        name, (first_byte)*8, (bytes)*8, true, style \
    }
#define LAYOUT(id, name, size, ...)                              \
    static const struct mad_field id##_fields[] = {__VA_ARGS__}; \
    static const struct mad_layout id = {name, size, ARRAY_SIZE(id##_fields), id##_fields}
#define BLOCK(id, name, size) LAYOUT(id, name, size, BYTES(name, 0, size, MAD_HEX))
#define GUID(n) NUMBER("GUID" #n, (n)*64, 64, MAD_HEX)

BLOCK(pkey_table, "P_KeyTable", 64);
BLOCK(sl_to_vl, "SLtoVLMappingTable", 8);
BLOCK(vl_arbitration, "VLArbitrationTable", 64);
BLOCK(lft, "LinearForwardingTable", 64);
BLOCK(mft, "MulticastForwardingTable", 64);
LAYOUT(guid_info, "GUIDInfo", 64, GUID(0), GUID(1), GUID(2), GUID(3), GUID(4), GUID(5), GUID(6),
       GUID(7));
LAYOUT(service_association, "ServiceAssociationRecord", 80, BYTES("ServiceKey", 0, 16, MAD_KEY),
       BYTES("ServiceName", 16, 64, MAD_TEXT));

/* A Notice's DataDetails (IBA 14.2.5.1). */
LAYOUT(gid_details, "DataDetails", 22, BYTES("GID", 6, 16, MAD_GID));
LAYOUT(switch_details, "DataDetails", 2, NUMBER("LID", 0, 16, MAD_DEC));
LAYOUT(port_details, "DataDetails", 5, NUMBER("LID", 16, 16, MAD_DEC),
       NUMBER("PortNum", 32, 8, MAD_DEC));
LAYOUT(change_details, "DataDetails", 14, NUMBER("LID", 16, 16, MAD_DEC),
       NUMBER("OtherLocalChanges", 47, 1, MAD_DEC), NUMBER("CapabilityMask", 48, 32, MAD_HEX),
       NUMBER("ChangeFlags", 80, 16, MAD_HEX), NUMBER("CapabilityMask2", 96, 16, MAD_HEX));
LAYOUT(system_details, "DataDetails", 14, NUMBER("LID", 16, 16, MAD_DEC),
       NUMBER("SystemImageGUID", 48, 64, MAD_HEX));
LAYOUT(m_key_details, "DataDetails", 54, NUMBER("LID", 16, 16, MAD_DEC),
       NUMBER("DrSLID", 32, 16, MAD_HEX), NUMBER("Method", 48, 8, MAD_HEX),
       NUMBER("AttributeID", 64, 16, MAD_HEX), NUMBER("AttributeModifier", 80, 32, MAD_HEX),
       NUMBER("M_Key", 112, 64, MAD_KEY), NUMBER("DrNotice", 184, 1, MAD_DEC),
       NUMBER("DrPathTruncated", 185, 1, MAD_DEC), NUMBER("DrHopCount", 186, 6, MAD_DEC),
       BYTES("DrNoticeReturnPath", 24, 30, MAD_HEX));
LAYOUT(violation_details, "DataDetails", 50, NUMBER("SLID", 16, 16, MAD_DEC),
       NUMBER("DLID", 32, 16, MAD_DEC), NUMBER("Key", 48, 32, MAD_HEX),
       NUMBER("SL", 80, 4, MAD_DEC), NUMBER("SourceQP", 88, 24, MAD_DEC),
       NUMBER("DestinationQP", 120, 24, MAD_DEC), BYTES("SGID", 18, 16, MAD_GID),
       BYTES("DGID", 34, 16, MAD_GID));
LAYOUT(switch_violation_details, "DataDetails", 51, NUMBER("DataValid", 0, 16, MAD_HEX),
       NUMBER("SLID", 16, 16, MAD_DEC), NUMBER("DLID", 32, 16, MAD_DEC),
       NUMBER("P_Key", 48, 16, MAD_HEX), NUMBER("SL", 64, 4, MAD_DEC),
       NUMBER("SourceQP", 72, 24, MAD_DEC), NUMBER("DestinationQP", 104, 24, MAD_DEC),
       BYTES("SGID", 16, 16, MAD_GID), BYTES("DGID", 32, 16, MAD_GID),
       NUMBER("SwitchLID", 384, 16, MAD_DEC), NUMBER("PortNum", 400, 8, MAD_DEC));

static const struct trap {
    uint16_t number;
    const char *name;
    const struct mad_layout *details;
} traps[] = {
    {UMAD_SM_GID_IN_SERVICE_TRAP, "port in service", &gid_details},
    {UMAD_SM_GID_OUT_OF_SERVICE_TRAP, "port out of service", &gid_details},
    {UMAD_SM_MGID_CREATED_TRAP, "group created", &gid_details},
    {UMAD_SM_MGID_DESTROYED_TRAP, "group deleted", &gid_details},
    {UMAD_SM_LINK_STATE_CHANGED_TRAP, "link state changed", &switch_details},
    {UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP, "link integrity errors", &port_details},
    {UMAD_SM_BUFFER_OVERRUN_THRESHOLD_TRAP, "buffer overruns", &port_details},
    {UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP, "flow control watchdog", &port_details},
    {UMAD_SM_LOCAL_CHANGES_TRAP, "local change", &change_details},
    {UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP, "system image GUID changed", &system_details},
    {UMAD_SM_BAD_MKEY_TRAP, "bad M_Key", &m_key_details},
    {UMAD_SM_BAD_PKEY_TRAP, "bad P_Key", &violation_details},
    {UMAD_SM_BAD_QKEY_TRAP, "bad Q_Key", &violation_details},
    {UMAD_SM_BAD_SWITCH_PKEY_TRAP, "bad P_Key at a switch", &switch_violation_details},
};

static const struct mad_layout *const smp_layouts[] = {
    [UMAD_ATTR_NOTICE] = &mad_notice_layout,
    [UMAD_SM_ATTR_NODE_DESC] = &mad_node_description_layout,
    [UMAD_SM_ATTR_NODE_INFO] = &mad_node_info_layout,
    [UMAD_SM_ATTR_SWITCH_INFO] = &mad_switch_info_layout,
    [UMAD_SM_ATTR_GUID_INFO] = &guid_info,
    [UMAD_SM_ATTR_PORT_INFO] = &mad_port_info_layout,
    [UMAD_SM_ATTR_PKEY_TABLE] = &pkey_table,
    [UMAD_SM_ATTR_SLVL_TABLE] = &sl_to_vl,
    [UMAD_SM_ATTR_VL_ARB_TABLE] = &vl_arbitration,
    [UMAD_SM_ATTR_LINEAR_FT] = &lft,
    [UMAD_SM_ATTR_MCAST_FT] = &mft,
    [UMAD_SM_ATTR_SM_INFO] = &mad_sm_info_layout,
};

static const struct mad_layout *const sa_layouts[] = {
    [UMAD_ATTR_NOTICE] = &mad_sa_notice_layout,
    [UMAD_ATTR_INFORM_INFO] = &mad_inform_info_layout,
    [UMAD_SA_ATTR_NODE_REC] = &mad_node_record_layout,
    [UMAD_SA_ATTR_PORT_INFO_REC] = &mad_port_info_record_layout,
    [UMAD_SA_ATTR_SLVL_REC] = &mad_sl_to_vl_record_layout,
    [UMAD_SA_ATTR_SWITCH_INFO_REC] = &mad_switch_info_record_layout,
    [UMAD_SA_ATTR_LINEAR_FT_REC] = &mad_lft_record_layout,
    [UMAD_SA_ATTR_MCAST_FT_REC] = &mad_mft_record_layout,
    [UMAD_SA_ATTR_SM_INFO_REC] = &mad_sm_info_record_layout,
    [UMAD_SA_ATTR_LINK_REC] = &mad_link_record_layout,
    [UMAD_SA_ATTR_GUID_INFO_REC] = &mad_guid_info_record_layout,
    [UMAD_SA_ATTR_SERVICE_REC] = &mad_service_record_layout,
    [UMAD_SA_ATTR_PKEY_TABLE_REC] = &mad_pkey_record_layout,
    [UMAD_SA_ATTR_PATH_REC] = &mad_path_record_layout,
    [UMAD_SA_ATTR_VL_ARB_REC] = &mad_vl_arbitration_record_layout,
    [UMAD_SA_ATTR_MCMEMBER_REC] = &mad_member_record_layout,
    [UMAD_SA_ATTR_MULTI_PATH_REC] = &mad_multipath_record_layout,
    [UMAD_SA_ATTR_SERVICE_ASSOC_REC] = &service_association,
    [UMAD_SA_ATTR_INFORM_INFO_REC] = &mad_inform_info_record_layout,
};

static bool is_smp_class(uint8_t mgmt_class)
{
    return mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED || mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

const struct mad_layout *mad_attribute_layout(uint8_t mgmt_class, uint16_t attribute)
{
    if (is_smp_class(mgmt_class)) {
        return attribute < ARRAY_SIZE(smp_layouts) ? smp_layouts[attribute] : NULL;
    }
    if (attribute == UMAD_ATTR_CLASS_PORT_INFO) {
        return &mad_class_port_info_layout;
    }
    if (mgmt_class == UMAD_CLASS_SUBN_ADM && attribute < ARRAY_SIZE(sa_layouts)) {
        return sa_layouts[attribute];
    }
    if (mgmt_class == UMAD_CLASS_PERF_MGMT) {
        return attribute == MAD_PM_COUNTERS          ? &mad_counters_layout
               : attribute == MAD_PM_EXTENDED        ? &mad_extended_counters_layout
               : attribute == MAD_PM_EXTENDED_SPEEDS ? &mad_speeds_counters_layout
                                                     : NULL;
    }
    return NULL;
}

const char *mad_attribute_name(uint8_t mgmt_class, uint16_t attribute)
{
    const struct mad_layout *layout = mad_attribute_layout(mgmt_class, attribute);
    if (layout != NULL) {
        return layout->name;
    }
    if (is_smp_class(mgmt_class) && attribute == UMAD_SM_ATTR_MLNX_EXT_PORT_INFO) {
        return "MlnxExtPortInfo";
    }
    const char *name = umad_attribute_str(mgmt_class, htobe16(attribute));
    return name[0] != '<' ? name : NULL; /* libibumad says "<unknown>". */
}

static const struct trap *find_trap(uint64_t number)
{
    for (size_t i = 0; i < ARRAY_SIZE(traps); i++) {
        if (traps[i].number == number) {
            return &traps[i];
        }
    }
    return NULL;
}

const char *mad_trap_name(uint64_t number)
{
    const struct trap *trap = find_trap(number);
    return trap != NULL ? trap->name : NULL;
}

const struct mad_layout *mad_trap_layout(const struct mad_layout *layout, const uint8_t *record,
                                         size_t size)
{
    if ((layout != &mad_notice_layout && layout != &mad_sa_notice_layout) ||
        size < MAD_NOTICE_DETAILS_OFFSET || !mad_get_bits(record, 0, 1)) {
        return NULL;
    }
    const struct trap *trap = find_trap(mad_get_bits(record, 32, 16));
    return trap != NULL ? trap->details : NULL;
}

static const char *class_key_name(uint8_t mgmt_class)
{
    if (is_smp_class(mgmt_class)) {
        return "M_Key";
    }
    if (mgmt_class >= UMAD_CLASS_VENDOR_RANGE1_START &&
        mgmt_class <= UMAD_CLASS_VENDOR_RANGE1_END) {
        return "VendorKey"; /* Not in the specification, but where vendors put theirs. */
    }
    switch (mgmt_class) {
    case UMAD_CLASS_PERF_MGMT:
        return "PM_Key";
    case UMAD_CLASS_BM:
        return "B_Key";
    case UMAD_CLASS_CONG_MGMT:
        return "CC_Key";
    default:
        return NULL;
    }
}

static size_t payload_start(const struct mad_parts *parts)
{
    uint8_t mgmt_class = parts->header.mgmt_class;
    if (parts->is_sa) {
        return MAD_SA_HEADER_SIZE;
    }
    if (parts->class_key == NULL) {
        bool like_smp = mgmt_class == UMAD_CLASS_DEVICE_MGMT && !parts->is_opa;
        return like_smp ? MAD_SMP_DATA_OFFSET : MAD_HEADER_SIZE;
    }
    bool like_smp =
        parts->is_smp || mgmt_class == UMAD_CLASS_PERF_MGMT || mgmt_class == UMAD_CLASS_BM;
    return like_smp && !parts->is_opa ? MAD_SMP_DATA_OFFSET
                                      : MAD_CLASS_KEY_OFFSET + sizeof(uint64_t);
}

/* Applies what the RMPP header says of the payload. */
static void follow_rmpp(struct mad_parts *parts)
{
    const struct mad_sa_header *header = &parts->header;
    if (header->rmpp_type > MAD_RMPP_DATA || header->rmpp_segment > 1) {
        parts->layout = NULL; /* It has no records, or begins in the middle of one. */
        return;
    }
    size_t whole = MAD_RMPP_PAYLOAD_OFFSET + (size_t)header->rmpp_length;
    if (header->rmpp_flags & MAD_RMPP_LAST && whole >= MAD_SA_HEADER_SIZE) {
        parts->end = MIN(parts->end, whole);
    }
    parts->is_table = header->method & UMAD_METHOD_RESP_MASK && parts->layout != NULL;
}

void mad_find_parts(const uint8_t *bytes, size_t size, struct mad_parts *parts)
{
    uint8_t headers[MAD_SA_HEADER_SIZE] = {0};
    if (size > 0) {
        memcpy(headers, bytes, MIN(size, sizeof(headers)));
    }
    *parts = (struct mad_parts){0};
    const struct mad_sa_header *header = &parts->header;
    mad_sa_header_decode(headers, &parts->header);
    parts->is_opa = header->base_version == MAD_OPA_BASE_VERSION;
    parts->is_smp = is_smp_class(header->mgmt_class);
    parts->is_directed = header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
    parts->is_sa = header->mgmt_class == UMAD_CLASS_SUBN_ADM;
    parts->status = parts->is_directed ? header->status & ~UMAD_SMP_DIRECTION : header->status;
    parts->class_key = class_key_name(header->mgmt_class);

    parts->start = MIN(payload_start(parts), size);
    parts->end = size;
    if (parts->is_opa) {
        return;
    }
    if (parts->is_directed) {
        parts->end = MIN(size, MAD_SMP_DATA_OFFSET + MAD_SMP_DATA_SIZE);
    }
    if (parts->is_smp || parts->is_sa || header->mgmt_class == UMAD_CLASS_PERF_MGMT) {
        parts->layout = mad_attribute_layout(header->mgmt_class, header->attribute);
    }
    if (parts->is_sa && header->rmpp_flags & UMAD_RMPP_FLAG_ACTIVE) {
        follow_rmpp(parts);
    }
    if (parts->layout == NULL) {
        return;
    }
    parts->stride = parts->layout->wire_size;
    parts->n_records = parts->end > parts->start;
    if (parts->is_table) {
        parts->stride = header->record_words != 0 ? header->record_words * 8U
                                                  : roundup(parts->layout->wire_size, 8);
        parts->n_records = howmany(parts->end - parts->start, parts->stride);
    }
}

size_t mad_record_size(const struct mad_parts *parts, size_t index)
{
    return MIN(parts->stride, parts->end - parts->start - index * parts->stride);
}

const char *mad_find_flaw(const struct mad_packet *packet, const struct mad_parts *parts)
{
    size_t needed = parts->is_smp ? MAD_SIZE : parts->is_sa ? MAD_SA_HEADER_SIZE : MAD_HEADER_SIZE;
    if (packet->size < (packet->timed_out || parts->is_opa ? MAD_HEADER_SIZE : needed)) {
        return "truncated";
    }
    if (parts->header.base_version != UMAD_BASE_VERSION) {
        return parts->is_opa ? "not InfiniBand" : "unknown base version";
    }
    if (parts->is_directed && parts->header.hop_count > MAD_SMP_MAX_HOPS) {
        return "too many hops";
    }
    return NULL;
}
