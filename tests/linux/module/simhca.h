/*
 * What passes through /dev/simhca. One open file is one adapter, and each read or write is one
 * frame. The first SIMHCA_PORT frame of its last port plugs the adapter in, and closing unplugs it.
 */
#ifndef SIMHCA_H
#define SIMHCA_H

#include <linux/types.h>

enum {
    SIMHCA_PORTS = 2,
    SIMHCA_MTU = 4096,
    SIMHCA_PKEYS = 128,
    SIMHCA_GUIDS = 128,
    SIMHCA_MAD_SIZE = 256
};

enum simhca_type {
    SIMHCA_PACKET = 1,   /* Both ways. */
    SIMHCA_LOCAL_SMP,    /* An SMP for the adapter's own agent, and its answer. Also 'packet'. */
    SIMHCA_PORT,         /* To the kernel: the port as it is now, and the events that led there. */
    SIMHCA_CAPABILITIES, /* From the kernel: a change of CapabilityMask, such as IsSM. */
};

/* In the order in which they are raised. */
enum simhca_event {
    SIMHCA_GID_CHANGE,
    SIMHCA_PKEY_CHANGE,
    SIMHCA_LID_CHANGE,
    SIMHCA_SM_CHANGE,
    SIMHCA_CLIENT_REREGISTER,
    SIMHCA_PORT_ERR,
    SIMHCA_PORT_ACTIVE,
    SIMHCA_EVENTS,
};

/* One unreliable datagram. 'lid' is the far end's. */
struct simhca_packet {
    __u32 source_qp, destination_qp, qkey, flow_label;
    __u16 lid, pkey_index, size;
    __u8 sl, path_bits;
    __u8 has_grh, gid_index, hop_limit, traffic_class;
    __u8 sgid[16], dgid[16];
    __u8 bytes[SIMHCA_MTU]; /* A frame ends after 'size' of them. */
};

struct simhca_port {
    __u64 node_guid, prefix, guids[SIMHCA_GUIDS];
    __u32 events; /* A bit for each simhca_event. */
    __u32 capabilities;
    __u16 capabilities2, lid, sm_lid, n_pkeys, n_guids, pkeys[SIMHCA_PKEYS];
    __u8 state, physical_state, lmc, sm_sl, mtu, mtu_cap, vl_cap, width, speed, subnet_timeout;
    __u8 n_ports;
    char name[32];
};

struct simhca_frame {
    __u32 type, port_number;
    union {
        struct simhca_packet packet;
        struct simhca_port port;
        struct {
            __u32 set, clear;
        } capabilities;
    };
};

#define SIMHCA_PACKET_FRAME(size) (offsetof(struct simhca_frame, packet.bytes) + (size))

#endif
