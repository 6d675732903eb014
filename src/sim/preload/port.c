/*
 * Open umad ports. A port's ID is the descriptor of its packet connection, which the program may
 * poll. Sending and receiving share nothing, so each may have its own thread.
 */
#include "sim/preload/preload.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    RECENT_TIDS = 1 << 14,
    SHORTEST_SEND = sizeof(struct umad_hdr) + sizeof(struct umad_rmpp_hdr),
};

static struct port {
    atomic_int id; /* The descriptor plus one, or zero while the slot is free. */
    int calls_fd;
    pthread_mutex_t calling, receiving;
    uint32_t agents;
    uint32_t *recent_tids;
    struct inbox inbox;
} ports[UMAD_MAX_PORTS];

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

/* As in libibumad, the header gains its P_Key index when the first port opens. */
static atomic_bool has_pkey_index;

size_t umad_size(void)
{
    return has_pkey_index ? sizeof(struct ib_user_mad)
                          : offsetof(struct ib_user_mad, addr.pkey_index);
}

void *umad_get_mad(void *umad)
{
    return (char *)umad + umad_size();
}

int umad_set_pkey(void *umad, int pkey_index)
{
    if (has_pkey_index) {
        umad_get_mad_addr(umad)->pkey_index = pkey_index;
    }
    return 0;
}

int umad_get_pkey(void *umad)
{
    return has_pkey_index ? umad_get_mad_addr(umad)->pkey_index : 0;
}

static struct port *find_slot(int id)
{
    for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
        if (ports[i].id == id) {
            return &ports[i];
        }
    }
    return NULL;
}

static struct port *find_port(int fd)
{
    return fd >= 0 ? find_slot(fd + 1) : NULL;
}

/* A thread that is cancelled must not leave half a frame behind, or keep the lock. */
static int lock(pthread_mutex_t *mutex)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(mutex);
    return cancel_state;
}

static void unlock(pthread_mutex_t *mutex, int cancel_state)
{
    pthread_mutex_unlock(mutex);
    pthread_setcancelstate(cancel_state, NULL);
}

static int keep_port(int calls_fd, int packets_fd)
{
    int state = lock(&opening);
    struct port *port = find_slot(0);
    uint32_t *recent_tids = port != NULL ? calloc(RECENT_TIDS, sizeof(*recent_tids)) : NULL;
    if (recent_tids != NULL) {
        port->calls_fd = calls_fd;
        port->agents = 0;
        port->recent_tids = recent_tids;
        port->inbox.size = port->inbox.used = 0;
        pthread_mutex_init(&port->calling, NULL);
        pthread_mutex_init(&port->receiving, NULL);
        port->id = packets_fd + 1;
        has_pkey_index = true;
    }
    unlock(&opening, state);
    return recent_tids != NULL ? 0 : -ENOMEM;
}

int umad_open_port(const char *ca_name, int portnum)
{
    int32_t handle, number = preload_resolve_port(ca_name, portnum);
    if (number < 0) {
        return with_errno(number);
    }
    int calls_fd = preload_connect(FRAME_OPEN, number, false, &handle);
    if (calls_fd < 0) {
        return with_errno(-EIO);
    }
    const char *socket = getenv(SOCKET_VARIABLE);
    int fd = socket != NULL ? channel_connect(socket) : -ENODEV;
    if (fd >= 0 && channel_call(fd, FRAME_LISTEN, &handle, sizeof(handle)) == 0 &&
        keep_port(calls_fd, fd) == 0) {
        return fd;
    }
    close(calls_fd);
    if (fd >= 0) {
        close(fd);
    }
    return with_errno(-EIO);
}

int umad_close_port(int portid)
{
    struct port *port = find_port(portid);
    if (port == NULL) {
        return with_errno(-EINVAL);
    }
    close(port->calls_fd);
    free(port->recent_tids);
    port->id = 0;
    close(portid);
    return 0;
}

/* Returns the agent's ID, or a negative errno. */
static int add_agent(int fd, const struct registration *wanted)
{
    struct port *port = find_port(fd);
    if (port == NULL) {
        return -EBADF;
    }
    int state = lock(&port->calling);
    int id = channel_call(port->calls_fd, FRAME_REGISTER, wanted, sizeof(*wanted));
    port->agents |= id >= 0 ? UINT32_C(1) << id : 0;
    unlock(&port->calling, state);
    return id;
}

int umad_register(int portid, int mgmt_class, int mgmt_version, uint8_t rmpp_version,
                  long method_mask[16 / sizeof(long)])
{
    struct registration wanted = {
        .mgmt_class = mgmt_class, .class_version = mgmt_version, .kernel_rmpp = rmpp_version != 0};
    if (method_mask != NULL) {
        memcpy(wanted.methods, method_mask, sizeof(wanted.methods));
    }
    int id = with_errno(add_agent(portid, &wanted));
    return id < 0 ? -EPERM : id;
}

int umad_register_oui(int portid, int mgmt_class, uint8_t rmpp_version, uint8_t oui[3],
                      long method_mask[16 / sizeof(long)])
{
    (void)oui;
    if (mgmt_class < UMAD_CLASS_VENDOR_RANGE2_START || mgmt_class > UMAD_CLASS_VENDOR_RANGE2_END) {
        return -EINVAL;
    }
    return umad_register(portid, mgmt_class, 1, rmpp_version, method_mask);
}

int umad_register2(int port_fd, struct umad_reg_attr *attr, uint32_t *agent_id)
{
    const struct registration wanted = {
        .methods = {attr->method_mask[0], attr->method_mask[1]},
        .mgmt_class = attr->mgmt_class,
        .class_version = attr->mgmt_class_version,
        .kernel_rmpp = attr->rmpp_version != 0 && !(attr->flags & UMAD_USER_RMPP),
    };
    int id = with_errno(add_agent(port_fd, &wanted));
    if (id < 0) {
        return -id; /* This one call returns a positive errno. */
    }
    *agent_id = id;
    return 0;
}

int umad_unregister(int portid, int agentid)
{
    struct port *port = find_port(portid);
    int result = -EBADF;
    if (port != NULL) {
        int state = lock(&port->calling);
        result = channel_call(port->calls_fd, FRAME_UNREGISTER, &agentid, sizeof(agentid));
        port->agents &= result == 0 ? ~(UINT32_C(1) << agentid) : UINT32_MAX;
        unlock(&port->calling, state);
    }
    return with_errno(result) < 0 ? -1 : 0;
}

/*
 * Waiting for the simulator's verdict on every send would be slow. So a send waits only if it could
 * be refused: for its agent, its size, or a TID that a recent send may still have in flight.
 */
static bool may_be_refused(struct port *port, const struct ib_user_mad *umad, int length)
{
    if (umad->agent_id >= UMAD_CA_MAX_AGENTS || !(port->agents >> umad->agent_id & 1) ||
        length < SHORTEST_SEND) {
        return true;
    }
    struct umad_rmpp_packet mad;
    memcpy(&mad, umad->data, SHORTEST_SEND);
    bool is_rmpp = mad.mad_hdr.mgmt_class == UMAD_CLASS_SUBN_ADM &&
                   mad.rmpp_hdr.rmpp_rtime_flags & UMAD_RMPP_FLAG_ACTIVE;
    if (!is_rmpp && umad->timeout_ms == 0) {
        return length > MAD_SIZE;
    }
    uint32_t tid = be64toh(mad.mad_hdr.tid), *recent = &port->recent_tids[tid % RECENT_TIDS];
    bool is_recent = *recent == tid;
    *recent = tid;
    return is_recent || length > MAD_SIZE;
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    struct ib_user_mad *header = umad;
    header->agent_id = agentid;
    header->timeout_ms = timeout_ms;
    header->retries = retries;
    struct port *port = find_port(portid);
    int result = port == NULL ? -EBADF : -EINVAL;
    if (port != NULL && length >= 0) {
        size_t size = sizeof(*header) + length;
        int state = lock(&port->calling);
        result = may_be_refused(port, header, length)
                     ? channel_call(port->calls_fd, FRAME_SEND, umad, size)
                     : channel_send(port->calls_fd, FRAME_POST, umad, size);
        unlock(&port->calling, state);
    }
    return with_errno(result) < 0 ? -EIO : 0;
}

int umad_poll(int portid, int timeout_ms)
{
    int ready = poll(&(struct pollfd){.fd = portid, .events = POLLIN}, 1, timeout_ms);
    return ready == 1 ? 0 : ready == 0 ? -ETIMEDOUT : -EIO;
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
    struct port *port = find_port(portid);
    if (port == NULL || umad == NULL || length == NULL || *length < 0) {
        return with_errno(-EINVAL);
    }
    int result;
    do {
        int state = lock(&port->receiving);
        result = inbox_take(&port->inbox, portid, umad, length);
        unlock(&port->receiving, state);
    } while (result == -EAGAIN && timeout_ms != 0 && (result = umad_poll(portid, timeout_ms)) == 0);
    errno = 0;
    return with_errno(result);
}
