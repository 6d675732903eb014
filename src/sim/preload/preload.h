/*
 * The library that `qsm-sim exec` preloads. It replaces each libibumad function that would touch
 * sysfs or a device, and returns the same errors; the others stay libibumad's own. Its symbols have
 * no version, so they satisfy a reference to any.
 */
#ifndef QSM_SIM_PRELOAD_PRELOAD_H
#define QSM_SIM_PRELOAD_PRELOAD_H

#include <errno.h>

#include "sim/program/protocol.h"

#pragma GCC visibility push(hidden)

/* channel_open() for this program's simulator and node. */
int preload_connect(enum frame_type type, int port, bool wait, int *result);
/* The number of the port that a program means, where NULL and 0 mean "any", or a negative errno. */
int preload_resolve_port(const char *ca_name, int port);

/* A copy of what waits at the front of a port's packet connection. Starts zeroed. */
struct inbox {
    size_t size, used;
    uint8_t bytes[16 << 10];
};

/* As umad_recv() with no timeout. Returns the agent's ID, or a negative errno. */
int inbox_take(struct inbox *inbox, int fd, struct ib_user_mad *umad, int *length);

#pragma GCC visibility pop

/* libibumad's way to fail: errno is set, and its negative returned. */
static inline int with_errno(int result)
{
    if (result < 0) {
        errno = -result;
    }
    return result;
}

#endif
