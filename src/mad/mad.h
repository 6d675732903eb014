/*
 * A management datagram as it enters or leaves a port, and the header that every class shares
 * (IBA 13.4). Classes, methods, attribute IDs and statuses keep rdma-core's UMAD_ names.
 */
#ifndef QSM_MAD_MAD_H
#define QSM_MAD_MAD_H

#include <infiniband/umad_types.h>

#include "mad/layout.h"

enum {
    MAD_SIZE = 256,
    MAD_HEADER_SIZE = 24,
    MAD_GID_SIZE = 16,
    MAD_LID_UNICAST_MAX = 0xBFFF,
    MAD_LID_PERMISSIVE = 0xFFFF,
    MAD_PKEY_FULL = 0x8000,    /* The membership bit. */
    MAD_PKEY_DEFAULT = 0x7FFF, /* The default partition, and the mask of a key's other bits. */
};

#define MAD_DEFAULT_PREFIX UINT64_C(0xfe80000000000000)

/* As the 'pkey_index' of a packet that we originate: wherever the default P_Key is now. */
#define MAD_DEFAULT_PKEY_INDEX UINT16_MAX

/* The far end of a packet. An answer goes to the address that its request came from. */
struct mad_address {
    uint16_t lid;
    uint32_t qp;
    uint8_t sl, path_bits;
    uint16_t pkey_index;
    bool has_grh; /* The fields below count only with this. */
    uint8_t gid_index, hop_limit, traffic_class;
    uint32_t flow_label;
    uint8_t gid[MAD_GID_SIZE];
};

/* A whole message. With RMPP it may be longer than MAD_SIZE: the kernel splits and joins it. */
struct mad_packet {
    struct mad_address peer;
    const uint8_t *bytes; /* Borrowed for the length of the call. */
    size_t size;
    /* Sending: how long the kernel waits for the answer. Zero if none is expected. */
    uint32_t timeout_ms;
    /* Receiving: this is our own request, returned unanswered. Only its header can be trusted. */
    bool timed_out;
    /* Receiving: packets come faster than they are read, so this one may have waited long. */
    bool is_backlog;
};

/* Sends one packet. A failure to send acts as a loss. */
typedef void mad_send_fn(void *ctx, const struct mad_packet *packet);

#define MAD_HEADER(N, B)                                      \
    N(uint8_t, base_version, 0, 8, "BaseVersion", MAD_DEC)    \
    N(uint8_t, mgmt_class, 8, 8, "MgmtClass", MAD_HEX)        \
    N(uint8_t, class_version, 16, 8, "ClassVersion", MAD_DEC) \
    N(uint8_t, method, 24, 8, "Method", MAD_HEX)              \
    N(uint16_t, status, 32, 16, "Status", MAD_HEX)            \
    N(uint8_t, hop_pointer, 48, 8, "HopPointer", MAD_DEC)     \
    N(uint8_t, hop_count, 56, 8, "HopCount", MAD_DEC)         \
    N(uint64_t, tid, 64, 64, "TransactionID", MAD_HEX)        \
    N(uint16_t, attribute, 128, 16, "AttributeID", MAD_HEX)   \
    N(uint32_t, modifier, 160, 32, "AttributeModifier", MAD_HEX)
MAD_DECLARE(header, MAD_HEADER);

#define MAD_CLASS_PORT_INFO(N, B)                                  \
    N(uint8_t, base_version, 0, 8, "BaseVersion", MAD_DEC)         \
    N(uint8_t, class_version, 8, 8, "ClassVersion", MAD_DEC)       \
    N(uint16_t, capabilities, 16, 16, "CapabilityMask", MAD_HEX)   \
    N(uint32_t, capabilities2, 32, 27, "CapabilityMask2", MAD_HEX) \
    N(uint8_t, response_time, 59, 5, "RespTimeValue", MAD_DEC)     \
    B(redirect_gid, 8, 16, "RedirectGID", MAD_GID)                 \
    N(uint16_t, redirect_lid, 224, 16, "RedirectLID", MAD_DEC)     \
    N(uint16_t, redirect_pkey, 240, 16, "RedirectP_Key", MAD_HEX)  \
    N(uint32_t, redirect_qp, 264, 24, "RedirectQP", MAD_DEC)       \
    N(uint32_t, redirect_qkey, 288, 32, "RedirectQ_Key", MAD_HEX)  \
    B(trap_gid, 40, 16, "TrapGID", MAD_GID)                        \
    N(uint16_t, trap_lid, 480, 16, "TrapLID", MAD_DEC)             \
    N(uint16_t, trap_pkey, 496, 16, "TrapP_Key", MAD_HEX)          \
    N(uint32_t, trap_qp, 520, 24, "TrapQP", MAD_DEC)               \
    N(uint32_t, trap_qkey, 544, 32, "TrapQ_Key", MAD_HEX)
MAD_DECLARE(class_port_info, MAD_CLASS_PORT_INFO);

/* Decodes the header. Returns -EBADMSG if the packet is too short for one, or not version 1. */
int mad_parse_header(const struct mad_packet *packet, struct mad_header *header);

void mad_gid_make(uint64_t prefix, uint64_t guid, uint8_t gid[MAD_GID_SIZE]);
uint64_t mad_gid_prefix(const uint8_t gid[MAD_GID_SIZE]);
uint64_t mad_gid_guid(const uint8_t gid[MAD_GID_SIZE]);

#endif
