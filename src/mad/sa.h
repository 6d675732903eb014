/*
 * Subnet administration packets and records (IBA 15.2). A record lists its fields in the order of
 * its component mask, reserved ones too, so that field N of its layout is bit N of the mask.
 */
#ifndef QSM_MAD_SA_H
#define QSM_MAD_SA_H

#include <infiniband/umad_sa.h>

#include "mad/smp.h"

enum { MAD_SA_HEADER_SIZE = 56, MAD_SA_DATA_SIZE = MAD_SIZE - MAD_SA_HEADER_SIZE };

/* Everything before the records: the common, RMPP and SA headers. */
#define MAD_SA_HEADER(N, B)                                        \
    MAD_HEADER(N, B)                                               \
    N(uint8_t, rmpp_version, 192, 8, "RMPPVersion", MAD_DEC)       \
    N(uint8_t, rmpp_type, 200, 8, "RMPPType", MAD_DEC)             \
    N(uint8_t, rmpp_response_time, 208, 5, "RRespTime", MAD_DEC)   \
    N(uint8_t, rmpp_flags, 213, 3, "RMPPFlags", MAD_HEX)           \
    N(uint8_t, rmpp_status, 216, 8, "RMPPStatus", MAD_DEC)         \
    N(uint32_t, rmpp_segment, 224, 32, "SegmentNumber", MAD_DEC)   \
    N(uint32_t, rmpp_length, 256, 32, "PayloadLength", MAD_DEC)    \
    N(uint64_t, sm_key, 288, 64, "SM_Key", MAD_KEY)                \
    N(uint16_t, record_words, 352, 16, "AttributeOffset", MAD_DEC) \
    N(uint64_t, component_mask, 384, 64, "ComponentMask", MAD_HEX)
MAD_DECLARE(sa_header, MAD_SA_HEADER);

#define MAD_NODE_RECORD(N, B)                                    \
    N(uint16_t, lid, 0, 16, "LID", MAD_DEC)                      \
    N(uint16_t, reserved, 16, 16, "Reserved", MAD_RESERVED)      \
    N(uint8_t, base_version, 32, 8, "BaseVersion", MAD_DEC)      \
    N(uint8_t, class_version, 40, 8, "ClassVersion", MAD_DEC)    \
    N(uint8_t, type, 48, 8, "NodeType", MAD_DEC)                 \
    N(uint8_t, n_ports, 56, 8, "NumPorts", MAD_DEC)              \
    N(uint64_t, system_guid, 64, 64, "SystemImageGUID", MAD_HEX) \
    N(uint64_t, node_guid, 128, 64, "NodeGUID", MAD_HEX)         \
    N(uint64_t, port_guid, 192, 64, "PortGUID", MAD_HEX)         \
    N(uint16_t, partition_cap, 256, 16, "PartitionCap", MAD_DEC) \
    N(uint16_t, device_id, 272, 16, "DeviceID", MAD_HEX)         \
    N(uint32_t, revision, 288, 32, "Revision", MAD_HEX)          \
    N(uint8_t, local_port, 320, 8, "LocalPortNum", MAD_DEC)      \
    N(uint32_t, vendor_id, 328, 24, "VendorID", MAD_HEX)         \
    B(description, 44, 64, "NodeDescription", MAD_TEXT)
MAD_DECLARE(node_record, MAD_NODE_RECORD);

#define MAD_PATH_RECORD(N, B)                                                \
    N(uint32_t, service_id_high, 0, 32, "ServiceIDHigh", MAD_HEX)            \
    N(uint32_t, service_id_low, 32, 32, "ServiceIDLow", MAD_HEX)             \
    B(dgid, 8, 16, "DGID", MAD_GID)                                          \
    B(sgid, 24, 16, "SGID", MAD_GID)                                         \
    N(uint16_t, dlid, 320, 16, "DLID", MAD_DEC)                              \
    N(uint16_t, slid, 336, 16, "SLID", MAD_DEC)                              \
    N(uint8_t, raw_traffic, 352, 1, "RawTraffic", MAD_DEC)                   \
    N(uint8_t, reserved, 353, 3, "Reserved", MAD_RESERVED)                   \
    N(uint32_t, flow_label, 356, 20, "FlowLabel", MAD_HEX)                   \
    N(uint8_t, hop_limit, 376, 8, "HopLimit", MAD_DEC)                       \
    N(uint8_t, traffic_class, 384, 8, "TClass", MAD_DEC)                     \
    N(uint8_t, reversible, 392, 1, "Reversible", MAD_DEC)                    \
    N(uint8_t, n_paths, 393, 7, "NumbPath", MAD_DEC)                         \
    N(uint16_t, pkey, 400, 16, "P_Key", MAD_HEX)                             \
    N(uint16_t, qos_class, 416, 12, "QoSClass", MAD_DEC)                     \
    N(uint8_t, sl, 428, 4, "SL", MAD_DEC)                                    \
    N(uint8_t, mtu_selector, 432, 2, "MTUSelector", MAD_DEC)                 \
    N(uint8_t, mtu, 434, 6, "MTU", MAD_DEC)                                  \
    N(uint8_t, rate_selector, 440, 2, "RateSelector", MAD_DEC)               \
    N(uint8_t, rate, 442, 6, "Rate", MAD_DEC)                                \
    N(uint8_t, lifetime_selector, 448, 2, "PacketLifeTimeSelector", MAD_DEC) \
    N(uint8_t, lifetime, 450, 6, "PacketLifeTime", MAD_DEC)                  \
    N(uint8_t, preference, 456, 8, "Preference", MAD_DEC)
MAD_DECLARE(path_record, MAD_PATH_RECORD);

#define MAD_MEMBER_RECORD(N, B)                                              \
    B(mgid, 0, 16, "MGID", MAD_GID)                                          \
    B(port_gid, 16, 16, "PortGID", MAD_GID)                                  \
    N(uint32_t, qkey, 256, 32, "Q_Key", MAD_HEX)                             \
    N(uint16_t, mlid, 288, 16, "MLID", MAD_HEX)                              \
    N(uint8_t, mtu_selector, 304, 2, "MTUSelector", MAD_DEC)                 \
    N(uint8_t, mtu, 306, 6, "MTU", MAD_DEC)                                  \
    N(uint8_t, traffic_class, 312, 8, "TClass", MAD_DEC)                     \
    N(uint16_t, pkey, 320, 16, "P_Key", MAD_HEX)                             \
    N(uint8_t, rate_selector, 336, 2, "RateSelector", MAD_DEC)               \
    N(uint8_t, rate, 338, 6, "Rate", MAD_DEC)                                \
    N(uint8_t, lifetime_selector, 344, 2, "PacketLifeTimeSelector", MAD_DEC) \
    N(uint8_t, lifetime, 346, 6, "PacketLifeTime", MAD_DEC)                  \
    N(uint8_t, sl, 352, 4, "SL", MAD_DEC)                                    \
    N(uint32_t, flow_label, 356, 20, "FlowLabel", MAD_HEX)                   \
    N(uint8_t, hop_limit, 376, 8, "HopLimit", MAD_DEC)                       \
    N(uint8_t, scope, 384, 4, "Scope", MAD_DEC)                              \
    N(uint8_t, join_state, 388, 4, "JoinState", MAD_HEX)                     \
    N(uint8_t, proxy_join, 392, 1, "ProxyJoin", MAD_DEC)
MAD_DECLARE(member_record, MAD_MEMBER_RECORD);

#endif
