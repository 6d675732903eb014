/* Subnet management packets and their attributes (IBA 14.2). */
#ifndef QSM_MAD_SMP_H
#define QSM_MAD_SMP_H

#include <infiniband/umad_sm.h>

#include "mad/mad.h"

enum {
    MAD_SMP_DATA_SIZE = 64,
    MAD_SMP_MAX_HOPS = 63,
    MAD_MAX_PORTS = 254,
    MAD_LFT_BLOCK_SIZE = 64,
    MAD_LFT_NO_ROUTE = 0xFF,
    MAD_PKEY_BLOCK_SIZE = 32,
};

enum mad_node_type { MAD_NODE_ADAPTER = 1, MAD_NODE_SWITCH, MAD_NODE_ROUTER };

enum mad_port_state {
    MAD_PORT_NO_CHANGE,
    MAD_PORT_DOWN,
    MAD_PORT_INIT,
    MAD_PORT_ARMED,
    MAD_PORT_ACTIVE,
};

enum mad_physical_state {
    MAD_PHYSICAL_SLEEP = 1,
    MAD_PHYSICAL_POLLING,
    MAD_PHYSICAL_DISABLED,
    MAD_PHYSICAL_UP = 5
};

enum mad_sm_state { MAD_SM_NOT_ACTIVE, MAD_SM_DISCOVERING, MAD_SM_STANDBY, MAD_SM_MASTER };

/* The attribute modifier of an SMInfo Set. */
enum mad_sm_command {
    MAD_SM_HANDOVER = 1,
    MAD_SM_ACKNOWLEDGE,
    MAD_SM_DISABLE,
    MAD_SM_GO_STANDBY,
    MAD_SM_DISCOVER,
};

/* PortInfo's CapabilityMask. Port 0 holds a switch's. */
enum {
    MAD_CAP_IS_SM = 1 << 1,
    MAD_CAP_SM_DISABLED = 1 << 10,
    MAD_CAP_EXTENDED_SPEEDS = 1 << 14,
    MAD_CAP_MASK2 = 1 << 15,
    MAD_CAP_CLIENT_REREGISTER = 1 << 25,
    MAD_CAP_MULTICAST_TOP = 1 << 30,
};

/* Its CapabilityMask2, as mad_capabilities() places it. */
#define MAD_CAP2_VIRTUAL_PORTS (UINT64_C(1) << (32 + 2))
#define MAD_CAP2_EXTENDED_SPEEDS2 (UINT64_C(1) << (32 + 11))

/* In 'extended_speeds2'. Its three fields stay one, as a PortInfoRecord's component mask counts
 * them. */
enum { MAD_XDR_ACTIVE = 0x20, MAD_XDR_SUPPORTED = 0x08, MAD_XDR_ENABLED = 0x01 };

/* In PortInfo's attribute modifier: the manager understands FDR and faster speeds. */
#define MAD_PORT_INFO_EXTENDED_SPEEDS UINT32_C(0x80000000)

/* A whole SMP. With a directed route, the top bit of 'status' is UMAD_SMP_DIRECTION. */
#define MAD_SMP(N, B)                                \
    MAD_HEADER(N, B)                                 \
    N(uint64_t, m_key, 192, 64, "M_Key", MAD_KEY)    \
    N(uint16_t, dr_slid, 256, 16, "DrSLID", MAD_HEX) \
    N(uint16_t, dr_dlid, 272, 16, "DrDLID", MAD_HEX) \
    B(data, 64, 64, "Data", MAD_HEX)                 \
    B(initial_path, 128, 64, "InitialPath", MAD_HEX) \
    B(return_path, 192, 64, "ReturnPath", MAD_HEX)
MAD_DECLARE(smp, MAD_SMP);

#define MAD_NODE_DESCRIPTION(N, B) B(text, 0, 64, "NodeString", MAD_TEXT)
MAD_DECLARE(node_description, MAD_NODE_DESCRIPTION);

#define MAD_NODE_INFO(N, B)                                      \
    N(uint8_t, base_version, 0, 8, "BaseVersion", MAD_DEC)       \
    N(uint8_t, class_version, 8, 8, "ClassVersion", MAD_DEC)     \
    N(uint8_t, type, 16, 8, "NodeType", MAD_DEC)                 \
    N(uint8_t, n_ports, 24, 8, "NumPorts", MAD_DEC)              \
    N(uint64_t, system_guid, 32, 64, "SystemImageGUID", MAD_HEX) \
    N(uint64_t, node_guid, 96, 64, "NodeGUID", MAD_HEX)          \
    N(uint64_t, port_guid, 160, 64, "PortGUID", MAD_HEX)         \
    N(uint16_t, partition_cap, 224, 16, "PartitionCap", MAD_DEC) \
    N(uint16_t, device_id, 240, 16, "DeviceID", MAD_HEX)         \
    N(uint32_t, revision, 256, 32, "Revision", MAD_HEX)          \
    N(uint8_t, local_port, 288, 8, "LocalPortNum", MAD_DEC)      \
    N(uint32_t, vendor_id, 296, 24, "VendorID", MAD_HEX)
MAD_DECLARE(node_info, MAD_NODE_INFO);

#define MAD_SWITCH_INFO(N, B)                                                             \
    N(uint16_t, linear_cap, 0, 16, "LinearFDBCap", MAD_DEC)                               \
    N(uint16_t, random_cap, 16, 16, "RandomFDBCap", MAD_DEC)                              \
    N(uint16_t, multicast_cap, 32, 16, "MulticastFDBCap", MAD_DEC)                        \
    N(uint16_t, linear_top, 48, 16, "LinearFDBTop", MAD_DEC)                              \
    N(uint8_t, default_port, 64, 8, "DefaultPort", MAD_DEC)                               \
    N(uint8_t, default_multicast_primary, 72, 8, "DefaultMulticastPrimaryPort", MAD_DEC)  \
    N(uint8_t, default_multicast_other, 80, 8, "DefaultMulticastNotPrimaryPort", MAD_DEC) \
    N(uint8_t, life_time, 88, 5, "LifeTimeValue", MAD_DEC)                                \
    N(uint8_t, port_state_change, 93, 1, "PortStateChange", MAD_DEC)                      \
    N(uint8_t, optimized_sl_to_vl, 94, 2, "OptimizedSLtoVLMappingProgramming", MAD_DEC)   \
    N(uint16_t, lids_per_port, 96, 16, "LIDsPerPort", MAD_DEC)                            \
    N(uint16_t, enforcement_cap, 112, 16, "PartitionEnforcementCap", MAD_DEC)             \
    N(uint8_t, can_enforce_inbound, 128, 1, "InboundEnforcementCap", MAD_DEC)             \
    N(uint8_t, can_enforce_outbound, 129, 1, "OutboundEnforcementCap", MAD_DEC)           \
    N(uint8_t, can_filter_raw_inbound, 130, 1, "FilterRawInboundCap", MAD_DEC)            \
    N(uint8_t, can_filter_raw_outbound, 131, 1, "FilterRawOutboundCap", MAD_DEC)          \
    N(uint8_t, enhanced_port0, 132, 1, "EnhancedPort0", MAD_DEC)                          \
    N(uint16_t, multicast_top, 144, 16, "MulticastFDBTop", MAD_HEX)
MAD_DECLARE(switch_info, MAD_SWITCH_INFO);

#define MAD_PORT_INFO(N, B)                                                               \
    N(uint64_t, m_key, 0, 64, "M_Key", MAD_KEY)                                           \
    N(uint64_t, gid_prefix, 64, 64, "GIDPrefix", MAD_HEX)                                 \
    N(uint16_t, lid, 128, 16, "LID", MAD_DEC)                                             \
    N(uint16_t, sm_lid, 144, 16, "MasterSMLID", MAD_DEC)                                  \
    N(uint32_t, capabilities, 160, 32, "CapabilityMask", MAD_HEX)                         \
    N(uint16_t, diag_code, 192, 16, "DiagCode", MAD_HEX)                                  \
    N(uint16_t, m_key_lease_s, 208, 16, "M_KeyLeasePeriod", MAD_DEC)                      \
    N(uint8_t, local_port, 224, 8, "LocalPortNum", MAD_DEC)                               \
    N(uint8_t, width_enabled, 232, 8, "LinkWidthEnabled", MAD_HEX)                        \
    N(uint8_t, width_supported, 240, 8, "LinkWidthSupported", MAD_HEX)                    \
    N(uint8_t, width_active, 248, 8, "LinkWidthActive", MAD_HEX)                          \
    N(uint8_t, speed_supported, 256, 4, "LinkSpeedSupported", MAD_HEX)                    \
    N(uint8_t, state, 260, 4, "PortState", MAD_DEC)                                       \
    N(uint8_t, physical_state, 264, 4, "PortPhysicalState", MAD_DEC)                      \
    N(uint8_t, link_down_default, 268, 4, "LinkDownDefaultState", MAD_DEC)                \
    N(uint8_t, m_key_protection, 272, 2, "M_KeyProtectBits", MAD_DEC)                     \
    N(uint8_t, reserved1, 274, 3, "Reserved", MAD_RESERVED)                               \
    N(uint8_t, lmc, 277, 3, "LMC", MAD_DEC)                                               \
    N(uint8_t, speed_active, 280, 4, "LinkSpeedActive", MAD_HEX)                          \
    N(uint8_t, speed_enabled, 284, 4, "LinkSpeedEnabled", MAD_HEX)                        \
    N(uint8_t, neighbor_mtu, 288, 4, "NeighborMTU", MAD_DEC)                              \
    N(uint8_t, sm_sl, 292, 4, "MasterSMSL", MAD_DEC)                                      \
    N(uint8_t, vl_cap, 296, 4, "VLCap", MAD_DEC)                                          \
    N(uint8_t, init_type, 300, 4, "InitType", MAD_HEX)                                    \
    N(uint8_t, vl_high_limit, 304, 8, "VLHighLimit", MAD_DEC)                             \
    N(uint8_t, vl_arbitration_high_cap, 312, 8, "VLArbitrationHighCap", MAD_DEC)          \
    N(uint8_t, vl_arbitration_low_cap, 320, 8, "VLArbitrationLowCap", MAD_DEC)            \
    N(uint8_t, init_type_reply, 328, 4, "InitTypeReply", MAD_HEX)                         \
    N(uint8_t, mtu_cap, 332, 4, "MTUCap", MAD_DEC)                                        \
    N(uint8_t, vl_stall_count, 336, 3, "VLStallCount", MAD_DEC)                           \
    N(uint8_t, hoq_life, 339, 5, "HOQLife", MAD_DEC)                                      \
    N(uint8_t, operational_vls, 344, 4, "OperationalVLs", MAD_DEC)                        \
    N(uint8_t, enforce_inbound, 348, 1, "PartitionEnforcementInbound", MAD_DEC)           \
    N(uint8_t, enforce_outbound, 349, 1, "PartitionEnforcementOutbound", MAD_DEC)         \
    N(uint8_t, filter_raw_inbound, 350, 1, "FilterRawInbound", MAD_DEC)                   \
    N(uint8_t, filter_raw_outbound, 351, 1, "FilterRawOutbound", MAD_DEC)                 \
    N(uint16_t, m_key_violations, 352, 16, "M_KeyViolations", MAD_DEC)                    \
    N(uint16_t, p_key_violations, 368, 16, "P_KeyViolations", MAD_DEC)                    \
    N(uint16_t, q_key_violations, 384, 16, "Q_KeyViolations", MAD_DEC)                    \
    N(uint8_t, guid_cap, 400, 8, "GUIDCap", MAD_DEC)                                      \
    N(uint8_t, client_reregister, 408, 1, "ClientReregister", MAD_DEC)                    \
    N(uint8_t, suppress_multicast_traps, 409, 2, "MulticastPKeyTrapSuppression", MAD_DEC) \
    N(uint8_t, subnet_timeout, 411, 5, "SubnetTimeOut", MAD_DEC)                          \
    N(uint8_t, reserved2, 416, 3, "Reserved", MAD_RESERVED)                               \
    N(uint8_t, response_time, 419, 5, "RespTimeValue", MAD_DEC)                           \
    N(uint8_t, local_phy_errors, 424, 4, "LocalPhyErrors", MAD_DEC)                       \
    N(uint8_t, overrun_errors, 428, 4, "OverrunErrors", MAD_DEC)                          \
    N(uint16_t, max_credit_hint, 432, 16, "MaxCreditHint", MAD_DEC)                       \
    N(uint8_t, extended_speeds2, 448, 8, "LinkSpeedExt2", MAD_HEX)                        \
    N(uint32_t, round_trip_latency, 456, 24, "LinkRoundTripLatency", MAD_DEC)             \
    N(uint16_t, capabilities2, 480, 16, "CapabilityMask2", MAD_HEX)                       \
    N(uint8_t, extended_speed_active, 496, 4, "LinkSpeedExtActive", MAD_HEX)              \
    N(uint8_t, extended_speed_supported, 500, 4, "LinkSpeedExtSupported", MAD_HEX)        \
    N(uint8_t, reserved4, 504, 3, "Reserved", MAD_RESERVED)                               \
    N(uint8_t, extended_speed_enabled, 507, 5, "LinkSpeedExtEnabled", MAD_HEX)
MAD_DECLARE(port_info, MAD_PORT_INFO);

/* CapabilityMask, and above it CapabilityMask2 if the port has one. */
static inline uint64_t mad_capabilities(const struct mad_port_info *info)
{
    return info->capabilities |
           (info->capabilities & MAD_CAP_MASK2 ? (uint64_t)info->capabilities2 << 32 : 0);
}

#define MAD_SM_INFO(N, B)                               \
    N(uint64_t, guid, 0, 64, "GUID", MAD_HEX)           \
    N(uint64_t, sm_key, 64, 64, "SM_Key", MAD_KEY)      \
    N(uint32_t, activity, 128, 32, "ActCount", MAD_DEC) \
    N(uint8_t, priority, 160, 4, "Priority", MAD_DEC)   \
    N(uint8_t, state, 164, 4, "SMState", MAD_DEC)
MAD_DECLARE(sm_info, MAD_SM_INFO);

/* What an SMP holds of a Notice. The SA's form adds the issuer's GID after it. */
#define MAD_NOTICE(N, B)                                  \
    N(uint8_t, is_generic, 0, 1, "IsGeneric", MAD_DEC)    \
    N(uint8_t, type, 1, 7, "Type", MAD_DEC)               \
    N(uint32_t, producer, 8, 24, "ProducerType", MAD_DEC) \
    N(uint16_t, trap, 32, 16, "TrapNumber", MAD_DEC)      \
    N(uint16_t, issuer_lid, 48, 16, "IssuerLID", MAD_DEC) \
    N(uint8_t, toggle, 64, 1, "NoticeToggle", MAD_DEC)    \
    N(uint16_t, count, 65, 15, "NoticeCount", MAD_DEC)    \
    B(details, 10, 54, "DataDetails", MAD_HEX)
MAD_DECLARE(notice, MAD_NOTICE);

/* Decodes a whole SMP. Returns -EBADMSG if its length, versions, class or hop count are wrong. */
int mad_parse_smp(const struct mad_packet *packet, struct mad_smp *smp);

/* The status without the direction bit. */
uint16_t mad_smp_status(const struct mad_smp *smp);

/* Turns a request into its answer, or a Trap into its TrapRepress. The route stays as it came. */
void mad_smp_make_reply(struct mad_smp *smp, uint16_t status);

/* Fills in the details of trap 144 for the issuer's port. */
void mad_notice_set_capabilities(struct mad_notice *notice, uint32_t capabilities);

void mad_pkey_block_decode(const uint8_t *wire, uint16_t keys[MAD_PKEY_BLOCK_SIZE]);
void mad_pkey_block_encode(const uint16_t keys[MAD_PKEY_BLOCK_SIZE], uint8_t *wire);

const char *mad_sm_state_name(unsigned state);

#endif
