/* What the two halves of the bridge share. */
#ifndef QSM_TESTS_LINUX_BRIDGE_H
#define QSM_TESTS_LINUX_BRIDGE_H

#include "module/simhca.h"
#include "sim/core.h"

/* The kernel's agents have high TIDs below 2^24. The simulator's own clients start here. */
enum { FIRST_SIM_TID = 1 << 30 };

/* A port of the fabric whose host is the kernel. */
struct kernel_port {
    struct kernel_adapter *adapter;
    struct sim_port *port;
    struct sim_driver driver;
    struct simhca_port shown; /* What the kernel was last told. */
    bool must_reregister;
    struct sim_client *issm, *agent;
    uint8_t local_smp[MAD_SIZE];
};

/* bridge.c */

/* NULL if the port's host is not the kernel. */
struct kernel_port *kernel_port_of(const struct sim_port *port);
/* Tells the kernel what has changed on the port, and raises the events for that. */
void kernel_show_port(struct kernel_port *own);
void kernel_put_frame(const struct kernel_port *own, struct simhca_frame *frame);
PRINTF_LIKE(2, 3) void kernel_note(const struct kernel_port *own, const char *format, ...);

/* packets.c */

/* Makes the bridge the driver of own->port. */
void packets_attach(struct kernel_port *own);
/* Takes a packet or a local SMP from the kernel. */
void packets_send(struct kernel_port *own, struct simhca_frame *frame);

#endif
