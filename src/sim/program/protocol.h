/*
 * What passes over the simulator's socket: frames of a header and a body, in this machine's byte
 * order. A connection's first frame decides what it is for.
 *
 * An open umad port is two connections. One carries calls and their answers, in order. The other
 * carries only received packets, so that a program can poll it, and read it in another thread.
 */
#ifndef QSM_SIM_PROGRAM_PROTOCOL_H
#define QSM_SIM_PROGRAM_PROTOCOL_H

#include <infiniband/umad.h>
#include <stdbool.h>
#include <sys/un.h>

#include "sim/sim.h"

/* How `qsm-sim exec` tells the preloaded library where it is. */
#define SOCKET_VARIABLE "QSM_SIM_SOCKET"
#define HOST_VARIABLE "QSM_SIM_HOST"

#define ADAPTER_NAME "sim0"

/* The longest frame holds the paths between all pairs of 4,000 ports. */
enum { MAX_FRAME = 1 << 30, MAX_SHOWN_PKEYS = 128 };

enum frame_type {
    /* To the simulator. A FRAME_RESULT answers each, unless this says otherwise. */
    FRAME_DESCRIBE = 1, /* struct place. A struct adapter follows a result of 0. */
    FRAME_OPEN,         /* struct place. The result is the port's handle. */
    FRAME_LISTEN,       /* That handle, an int32_t. FRAME_PACKETs follow. */
    FRAME_HOLD_ISSM,    /* struct place. Held until the connection closes. */
    FRAME_REGISTER,     /* struct registration. The result is the agent's ID. */
    FRAME_UNREGISTER,   /* That ID, an int32_t. */
    FRAME_SEND,         /* struct ib_user_mad and a MAD. */
    FRAME_POST,         /* The same, and nothing answers it. */
    FRAME_COMMAND, /* Words that end in NUL. Text comes first, and the result is an exit code. */
    /* From the simulator. */
    FRAME_RESULT, /* An int32_t, which is a negative errno on failure. */
    FRAME_PACKET, /* struct ib_user_mad and a MAD. */
    FRAME_OUTPUT, /* Text for standard output. */
    FRAME_ERROR,  /* One line for standard error. */
};

struct frame {
    uint32_t type, size;
};

struct place {
    char node[CABLING_MAX_NAME + 1];
    int32_t port;
    int32_t wait; /* For issm, while another holds it. */
};

struct registration {
    uint64_t methods[2];
    uint32_t mgmt_class, class_version, kernel_rmpp, unused;
};

/* libibumad's own structs, with NULL for their pointers. */
struct adapter {
    char node[CABLING_MAX_NAME + 1];
    umad_ca_t ca;
    umad_port_t ports[UMAD_CA_MAX_PORTS];
    uint16_t pkeys[UMAD_CA_MAX_PORTS][MAX_SHOWN_PKEYS];
};

/* The blocking side of a connection. Each returns a negative errno on failure. These are also part
 * of the preloaded library, and must not meet a name of the program that it is loaded into. */
#pragma GCC visibility push(hidden)

int channel_address(const char *path, struct sockaddr_un *address);
/* Returns a descriptor that closes on exec. */
int channel_connect(const char *path);
int channel_send(int fd, enum frame_type type, const void *body, size_t size);
int channel_read(int fd, void *bytes, size_t size);
/* Sends a frame, and returns the result that answers it. */
int channel_call(int fd, enum frame_type type, const void *body, size_t size);
/* Connects and makes a first call about a node's port. Returns the descriptor, and sets 'result'.
 */
int channel_open(const char *path, enum frame_type type, const char *node, int port, bool wait,
                 int *result);

#pragma GCC visibility pop

#endif
