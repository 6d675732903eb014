/*
 * The SA's other records (IBA 15.2.5), in the order of their component masks as in sa.h, and the
 * attributes that they carry. A record that wraps an attribute has that attribute's members.
 */
#ifndef QSM_MAD_RECORDS_H
#define QSM_MAD_RECORDS_H

#include "mad/sa.h"

/* The fields of LIST, 4 or 24 bytes further on. Each N and B of the list is followed by a macro
 * that rewrites its arguments, and is itself expanded on the second scan. */
#define MAD_RESCAN_(...) __VA_ARGS__
#define MAD_NUMBER_AT_4_(type, member, first_bit, ...) (type, member, 32 + (first_bit), __VA_ARGS__)
#define MAD_NUMBER_AT_24_(type, member, first_bit, ...) \
    (type, member, 192 + (first_bit), __VA_ARGS__)
#define MAD_BYTES_AT_4_(member, first_byte, ...) (member, 4 + (first_byte), __VA_ARGS__)
#define MAD_BYTES_AT_24_(member, first_byte, ...) (member, 24 + (first_byte), __VA_ARGS__)
#define MAD_AT_4(LIST, N, B) MAD_RESCAN_(LIST(N MAD_NUMBER_AT_4_, B MAD_BYTES_AT_4_))
#define MAD_AT_24(LIST, N, B) MAD_RESCAN_(LIST(N MAD_NUMBER_AT_24_, B MAD_BYTES_AT_24_))

#define MAD_PORT_INFO_RECORD(N, B)                          \
    N(uint16_t, end_port_lid, 0, 16, "EndportLID", MAD_DEC) \
    N(uint8_t, port, 16, 8, "PortNum", MAD_DEC)             \
    N(uint8_t, options, 24, 8, "Options", MAD_HEX)          \
    MAD_AT_4(MAD_PORT_INFO, N, B)
MAD_DECLARE(port_info_record, MAD_PORT_INFO_RECORD);

#define MAD_SWITCH_INFO_RECORD(N, B)                        \
    N(uint16_t, lid, 0, 16, "LID", MAD_DEC)                 \
    N(uint16_t, reserved, 16, 16, "Reserved", MAD_RESERVED) \
    MAD_AT_4(MAD_SWITCH_INFO, N, B)
MAD_DECLARE(switch_info_record, MAD_SWITCH_INFO_RECORD);

#define MAD_SM_INFO_RECORD(N, B)                            \
    N(uint16_t, lid, 0, 16, "LID", MAD_DEC)                 \
    N(uint16_t, reserved, 16, 16, "Reserved", MAD_RESERVED) \
    MAD_AT_4(MAD_SM_INFO, N, B)
MAD_DECLARE(sm_info_record, MAD_SM_INFO_RECORD);

#define MAD_LINK_RECORD(N, B)                         \
    N(uint16_t, from_lid, 0, 16, "FromLID", MAD_DEC)  \
    N(uint8_t, from_port, 16, 8, "FromPort", MAD_DEC) \
    N(uint8_t, to_port, 24, 8, "ToPort", MAD_DEC)     \
    N(uint16_t, to_lid, 32, 16, "ToLID", MAD_DEC)
MAD_DECLARE(link_record, MAD_LINK_RECORD);

#define MAD_LFT_RECORD(N, B)                                \
    N(uint16_t, lid, 0, 16, "LID", MAD_DEC)                 \
    N(uint16_t, block, 16, 16, "BlockNum", MAD_DEC)         \
    N(uint32_t, reserved, 32, 32, "Reserved", MAD_RESERVED) \
    B(ports, 8, 64, "LinearForwardingTable", MAD_HEX)
MAD_DECLARE(lft_record, MAD_LFT_RECORD);

#define MAD_MFT_RECORD(N, B)                                 \
    N(uint16_t, lid, 0, 16, "LID", MAD_DEC)                  \
    N(uint8_t, position, 16, 4, "Position", MAD_DEC)         \
    N(uint8_t, reserved1, 20, 3, "Reserved", MAD_RESERVED)   \
    N(uint16_t, block, 23, 9, "BlockNum", MAD_DEC)           \
    N(uint32_t, reserved2, 32, 32, "Reserved", MAD_RESERVED) \
    B(masks, 8, 64, "MulticastForwardingTable", MAD_HEX)
MAD_DECLARE(mft_record, MAD_MFT_RECORD);

#define MAD_SL_TO_VL_RECORD(N, B)                           \
    N(uint16_t, lid, 0, 16, "LID", MAD_DEC)                 \
    N(uint8_t, in_port, 16, 8, "InputPortNum", MAD_DEC)     \
    N(uint8_t, out_port, 24, 8, "OutputPortNum", MAD_DEC)   \
    N(uint32_t, reserved, 32, 32, "Reserved", MAD_RESERVED) \
    B(vls, 8, 8, "SLtoVLMappingTable", MAD_HEX)
MAD_DECLARE(sl_to_vl_record, MAD_SL_TO_VL_RECORD);

#define MAD_VL_ARBITRATION_RECORD(N, B)                     \
    N(uint16_t, lid, 0, 16, "LID", MAD_DEC)                 \
    N(uint8_t, out_port, 16, 8, "OutputPortNum", MAD_DEC)   \
    N(uint8_t, block, 24, 8, "BlockNum", MAD_DEC)           \
    N(uint32_t, reserved, 32, 32, "Reserved", MAD_RESERVED) \
    B(entries, 8, 64, "VLArbitrationTable", MAD_HEX)
MAD_DECLARE(vl_arbitration_record, MAD_VL_ARBITRATION_RECORD);

#define MAD_PKEY_RECORD(N, B)                               \
    N(uint16_t, lid, 0, 16, "LID", MAD_DEC)                 \
    N(uint16_t, block, 16, 16, "BlockNum", MAD_DEC)         \
    N(uint8_t, port, 32, 8, "PortNum", MAD_DEC)             \
    N(uint32_t, reserved, 40, 24, "Reserved", MAD_RESERVED) \
    B(keys, 8, 64, "P_KeyTable", MAD_HEX)
MAD_DECLARE(pkey_record, MAD_PKEY_RECORD);

#define MAD_GUID_INFO_RECORD(N, B)                           \
    N(uint16_t, lid, 0, 16, "LID", MAD_DEC)                  \
    N(uint8_t, block, 16, 8, "BlockNum", MAD_DEC)            \
    N(uint8_t, reserved1, 24, 8, "Reserved", MAD_RESERVED)   \
    N(uint32_t, reserved2, 32, 32, "Reserved", MAD_RESERVED) \
    N(uint64_t, guid0, 64, 64, "GUID0", MAD_HEX)             \
    N(uint64_t, guid1, 128, 64, "GUID1", MAD_HEX)            \
    N(uint64_t, guid2, 192, 64, "GUID2", MAD_HEX)            \
    N(uint64_t, guid3, 256, 64, "GUID3", MAD_HEX)            \
    N(uint64_t, guid4, 320, 64, "GUID4", MAD_HEX)            \
    N(uint64_t, guid5, 384, 64, "GUID5", MAD_HEX)            \
    N(uint64_t, guid6, 448, 64, "GUID6", MAD_HEX)            \
    N(uint64_t, guid7, 512, 64, "GUID7", MAD_HEX)
MAD_DECLARE(guid_info_record, MAD_GUID_INFO_RECORD);

#define MAD_SERVICE_RECORD(N, B)                                \
    N(uint64_t, id, 0, 64, "ServiceID", MAD_HEX)                \
    B(gid, 8, 16, "ServiceGID", MAD_GID)                        \
    N(uint16_t, pkey, 192, 16, "ServiceP_Key", MAD_HEX)         \
    N(uint16_t, reserved, 208, 16, "Reserved", MAD_RESERVED)    \
    N(uint32_t, lease_s, 224, 32, "ServiceLease", MAD_DEC)      \
    B(key, 32, 16, "ServiceKey", MAD_KEY)                       \
    B(name, 48, 64, "ServiceName", MAD_TEXT)                    \
    N(uint8_t, data8_0, 896, 8, "ServiceData8.1", MAD_HEX)      \
    N(uint8_t, data8_1, 904, 8, "ServiceData8.2", MAD_HEX)      \
    N(uint8_t, data8_2, 912, 8, "ServiceData8.3", MAD_HEX)      \
    N(uint8_t, data8_3, 920, 8, "ServiceData8.4", MAD_HEX)      \
    N(uint8_t, data8_4, 928, 8, "ServiceData8.5", MAD_HEX)      \
    N(uint8_t, data8_5, 936, 8, "ServiceData8.6", MAD_HEX)      \
    N(uint8_t, data8_6, 944, 8, "ServiceData8.7", MAD_HEX)      \
    N(uint8_t, data8_7, 952, 8, "ServiceData8.8", MAD_HEX)      \
    N(uint8_t, data8_8, 960, 8, "ServiceData8.9", MAD_HEX)      \
    N(uint8_t, data8_9, 968, 8, "ServiceData8.10", MAD_HEX)     \
    N(uint8_t, data8_10, 976, 8, "ServiceData8.11", MAD_HEX)    \
    N(uint8_t, data8_11, 984, 8, "ServiceData8.12", MAD_HEX)    \
    N(uint8_t, data8_12, 992, 8, "ServiceData8.13", MAD_HEX)    \
    N(uint8_t, data8_13, 1000, 8, "ServiceData8.14", MAD_HEX)   \
    N(uint8_t, data8_14, 1008, 8, "ServiceData8.15", MAD_HEX)   \
    N(uint8_t, data8_15, 1016, 8, "ServiceData8.16", MAD_HEX)   \
    N(uint16_t, data16_0, 1024, 16, "ServiceData16.1", MAD_HEX) \
    N(uint16_t, data16_1, 1040, 16, "ServiceData16.2", MAD_HEX) \
    N(uint16_t, data16_2, 1056, 16, "ServiceData16.3", MAD_HEX) \
    N(uint16_t, data16_3, 1072, 16, "ServiceData16.4", MAD_HEX) \
    N(uint16_t, data16_4, 1088, 16, "ServiceData16.5", MAD_HEX) \
    N(uint16_t, data16_5, 1104, 16, "ServiceData16.6", MAD_HEX) \
    N(uint16_t, data16_6, 1120, 16, "ServiceData16.7", MAD_HEX) \
    N(uint16_t, data16_7, 1136, 16, "ServiceData16.8", MAD_HEX) \
    N(uint32_t, data32_0, 1152, 32, "ServiceData32.1", MAD_HEX) \
    N(uint32_t, data32_1, 1184, 32, "ServiceData32.2", MAD_HEX) \
    N(uint32_t, data32_2, 1216, 32, "ServiceData32.3", MAD_HEX) \
    N(uint32_t, data32_3, 1248, 32, "ServiceData32.4", MAD_HEX) \
    N(uint64_t, data64_0, 1280, 64, "ServiceData64.1", MAD_HEX) \
    N(uint64_t, data64_1, 1344, 64, "ServiceData64.2", MAD_HEX)
MAD_DECLARE(service_record, MAD_SERVICE_RECORD);

/* Unless 'is_generic', 'trap' is a device ID and 'producer' a vendor ID. */
#define MAD_INFORM_INFO(N, B)                                   \
    B(gid, 0, 16, "GID", MAD_GID)                               \
    N(uint16_t, first_lid, 128, 16, "LIDRangeBegin", MAD_DEC)   \
    N(uint16_t, last_lid, 144, 16, "LIDRangeEnd", MAD_DEC)      \
    N(uint16_t, reserved1, 160, 16, "Reserved", MAD_RESERVED)   \
    N(uint8_t, is_generic, 176, 8, "IsGeneric", MAD_DEC)        \
    N(uint8_t, subscribe, 184, 8, "Subscribe", MAD_DEC)         \
    N(uint16_t, type, 192, 16, "Type", MAD_HEX)                 \
    N(uint16_t, trap, 208, 16, "TrapNumber", MAD_DEC)           \
    N(uint32_t, qp, 224, 24, "QPN", MAD_DEC)                    \
    N(uint8_t, reserved2, 248, 3, "Reserved", MAD_RESERVED)     \
    N(uint8_t, response_time, 251, 5, "RespTimeValue", MAD_DEC) \
    N(uint8_t, reserved3, 256, 8, "Reserved", MAD_RESERVED)     \
    N(uint32_t, producer, 264, 24, "ProducerType", MAD_HEX)
MAD_DECLARE(inform_info, MAD_INFORM_INFO);

#define MAD_INFORM_INFO_RECORD(N, B)                         \
    B(subscriber_gid, 0, 16, "SubscriberGID", MAD_GID)       \
    N(uint16_t, number, 128, 16, "Enum", MAD_DEC)            \
    N(uint64_t, reserved, 144, 48, "Reserved", MAD_RESERVED) \
    MAD_AT_24(MAD_INFORM_INFO, N, B)
MAD_DECLARE(inform_info_record, MAD_INFORM_INFO_RECORD);

/* The source GIDs follow it, and then the destination GIDs. */
#define MAD_MULTIPATH_RECORD(N, B)                                          \
    N(uint8_t, raw_traffic, 0, 1, "RawTraffic", MAD_DEC)                    \
    N(uint8_t, reserved1, 1, 3, "Reserved", MAD_RESERVED)                   \
    N(uint32_t, flow_label, 4, 20, "FlowLabel", MAD_HEX)                    \
    N(uint8_t, hop_limit, 24, 8, "HopLimit", MAD_DEC)                       \
    N(uint8_t, traffic_class, 32, 8, "TClass", MAD_DEC)                     \
    N(uint8_t, reversible, 40, 1, "Reversible", MAD_DEC)                    \
    N(uint8_t, n_paths, 41, 7, "NumbPath", MAD_DEC)                         \
    N(uint16_t, pkey, 48, 16, "P_Key", MAD_HEX)                             \
    N(uint16_t, qos_class, 64, 12, "QoSClass", MAD_DEC)                     \
    N(uint8_t, sl, 76, 4, "SL", MAD_DEC)                                    \
    N(uint8_t, mtu_selector, 80, 2, "MTUSelector", MAD_DEC)                 \
    N(uint8_t, mtu, 82, 6, "MTU", MAD_DEC)                                  \
    N(uint8_t, rate_selector, 88, 2, "RateSelector", MAD_DEC)               \
    N(uint8_t, rate, 90, 6, "Rate", MAD_DEC)                                \
    N(uint8_t, lifetime_selector, 96, 2, "PacketLifeTimeSelector", MAD_DEC) \
    N(uint8_t, lifetime, 98, 6, "PacketLifeTime", MAD_DEC)                  \
    N(uint8_t, service_id_high, 104, 8, "ServiceID8MSB", MAD_HEX)           \
    N(uint8_t, independence, 112, 2, "IndependenceSelector", MAD_DEC)       \
    N(uint8_t, reserved2, 114, 6, "Reserved", MAD_RESERVED)                 \
    N(uint8_t, n_sgids, 120, 8, "SGIDCount", MAD_DEC)                       \
    N(uint8_t, n_dgids, 128, 8, "DGIDCount", MAD_DEC)                       \
    N(uint64_t, service_id_low, 136, 56, "ServiceID56LSB", MAD_HEX)
MAD_DECLARE(multipath_record, MAD_MULTIPATH_RECORD);

/* A Notice as a Report carries it. */
#define MAD_SA_NOTICE(N, B) \
    MAD_NOTICE(N, B)        \
    B(issuer_gid, 64, 16, "IssuerGID", MAD_GID)
MAD_DECLARE(sa_notice, MAD_SA_NOTICE);

#endif
