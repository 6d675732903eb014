/*
 * The manager's InfiniBand port, through libibumad: SMPs on QP 0 and SA packets on QP 1.
 *
 * A thread waits on the device and queues what arrives; everything here is called, and calls back,
 * on the loop. SMPs and SA packets have separate bounded queues, and SMPs always go first, so a
 * flood of queries neither drops nor delays them.
 */
#ifndef QSM_TRANSPORT_PORT_H
#define QSM_TRANSPORT_PORT_H

#include <uv.h>

#include "base/error.h"
#include "mad/mad.h"

enum {
    /* Of the packets in each queue. What arrives at a full one is dropped. */
    PORT_QUEUE_BYTES = 16 * 1024 * 1024,
    PORT_MAX_MESSAGE = 16 * 1024, /* Twice the longest SA request. A longer one is dropped. */
    /* A table that we have asked for: every multicast group that a subnet can have, four times. */
    PORT_MAX_ANSWER = 4 * 1024 * 1024,
};

/* All zero takes the first InfiniBand port with a link, or else the first one without. */
struct port_options {
    const char *adapter;     /* As in /sys/class/infiniband, or NULL for any. */
    unsigned number;         /* Zero for any, which on a switch is its port 0. */
    const char *gsi_adapter; /* The device with QP 1, or NULL to find it. */
};

struct port_hooks {
    void *ctx;
    /* One packet, which may be malformed. This may send, and may close the port. */
    void (*receive)(void *ctx, const struct mad_packet *packet);
    /* The device is gone, and nothing more will arrive. */
    void (*failed)(void *ctx, const char *reason);
};

struct port_stats {
    uint64_t sent, send_failures, received;
    uint64_t smps_dropped, sa_dropped, too_long;
    size_t sa_waiting; /* The length of the SA's queue now. */
};

struct port;

/* Opens the device, and changes nothing on the fabric or the disk. A process does this once.
 * Returns -EBUSY if another manager has the port, and -EOPNOTSUPP if qsm cannot use its kind. */
int port_open(uv_loop_t *loop, const struct port_options *options, struct port **result,
              struct error *error);

/* Sets IsSM on the port until it is closed. Returns -EBUSY if another manager has done so. */
int port_claim_sm(struct port *port, struct error *error);

/* Begins to deliver packets; until then they wait in the device. Every hook is needed. */
void port_start(struct port *port, const struct port_hooks *hooks);

/* If this process ends, queries to the port wait a few seconds for the next one. After this call
 * they do not, and the port is free for any manager at once. Accepts NULL. */
void port_give_up(struct port *port);

/* Clears IsSM and stops the thread, which takes some tens of milliseconds. No hook is called after
 * this; the loop's next turn frees the memory. Accepts NULL. */
void port_close(struct port *port);

/* The packet's class chooses the QP. The kernel does not repeat a request. A failure is counted,
 * and acts as a loss. A long message is written by a thread, and so is an SMP to our own port, for
 * which this waits 20 ms at most. Meanwhile Sets to devices fail, and other packets wait. */
void port_send(struct port *port, const struct mad_packet *packet);

uint64_t port_guid(const struct port *port);
const char *port_name(const struct port *port); /* Such as "mlx5_0 port 1". */
struct port_stats port_stats(struct port *port);

#endif
