/*
 * One open umad device: its agents, and the translation between its buffers and our packets. One
 * thread may send while one other receives.
 */
#ifndef QSM_TRANSPORT_DEVICE_H
#define QSM_TRANSPORT_DEVICE_H

#include "base/buffer.h"
#include "mad/mad.h"
#include "transport/adapter.h"

/* Those of QP 0 come first. */
enum device_agent {
    DEVICE_LID_ROUTED,
    DEVICE_DIRECTED,
    DEVICE_SA,
    DEVICE_PERFORMANCE,
    DEVICE_N_AGENTS
};

struct device {
    struct adapter_port where;
    char name[48];
    char issm_path[64];
    int fd;
    bool is_inherited; /* From a process that died, with what has arrived since. */
    int lifeline;      /* To its keeper, or negative. */
    int agents[DEVICE_N_AGENTS];
    struct buffer outgoing, incoming;
};

/* Opens 'where' into a zeroed device, with the agents from 'first' to 'last'. One with the
 * SA's agent gets a keeper (transport/keeper.h), and is taken from a predecessor's if there is one.
 */
int device_open(struct device *device, const struct adapter_port *where, enum device_agent first,
                enum device_agent last, struct error *error);

/* Lets the SA's registration end with this process. */
void device_dismiss_keeper(struct device *device);

/* Frees the buffers. The descriptor stays until the process ends: ibsim's library crashes if a late
 * reply finds it closed. */
void device_close(struct device *device);

enum device_agent device_agent_for(const struct mad_packet *packet);

int device_send(struct device *device, const struct mad_packet *packet, uint16_t pkey_index);

/* Waits for one message, whose bytes last until the next call. Returns -ETIMEDOUT if none came, and
 * -EMSGSIZE after discarding one that is longer than 'max_size'. */
int device_receive(struct device *device, int timeout_ms, size_t max_size,
                   struct mad_packet *packet);

#endif
