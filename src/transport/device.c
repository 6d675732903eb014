#include "transport/device.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "mad/sa.h"
#include "transport/keeper.h"

enum { SMI_QP, GSI_QP };

/* How often the kernel repeats a segment of a long reply that the host has not acknowledged. */
enum { RMPP_RETRIES = 3 };

/* No host waits this long for an answer. Until then, no other manager can use the port. */
enum { KEEP_MS = 10000 };

#define SMP_METHODS (1L << UMAD_METHOD_GET | 1L << UMAD_METHOD_SET | 1L << UMAD_METHOD_TRAP)
#define SA_METHODS                                                                    \
    (1L << UMAD_METHOD_GET | 1L << UMAD_METHOD_SET | 1L << UMAD_SA_METHOD_GET_TABLE | \
     1L << UMAD_SA_METHOD_GET_TRACE_TABLE | 1L << UMAD_SA_METHOD_GET_MULTI |          \
     1L << UMAD_SA_METHOD_DELETE)

/* One agent for each class: ibsim gives every request of a class to the last one registered. */
static const struct {
    uint8_t mgmt_class, version, rmpp_version;
    long methods;
} registrations[DEVICE_N_AGENTS] = {
    [DEVICE_LID_ROUTED] = {UMAD_CLASS_SUBN_LID_ROUTED, 1, 0, SMP_METHODS},
    [DEVICE_DIRECTED] = {UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, SMP_METHODS},
    [DEVICE_SA] = {UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, UMAD_RMPP_VERSION, SA_METHODS},
    [DEVICE_PERFORMANCE] = {UMAD_CLASS_PERF_MGMT, 1, 0, 0}, /* It only asks. */
};

static int register_agent(struct device *device, enum device_agent agent, struct error *error)
{
    long methods[16 / sizeof(long)] = {registrations[agent].methods};
    device->agents[agent] =
        umad_register(device->fd, registrations[agent].mgmt_class, registrations[agent].version,
                      registrations[agent].rmpp_version, methods);
    if (device->agents[agent] >= 0) {
        return 0;
    }
    /* The kernel's answer when another process has registered for the same requests. */
    if (errno == EINVAL) {
        return error_set(error, -EBUSY, "another subnet manager is running on %s", device->name);
    }
    return error_set(error, -EIO, "cannot receive management class 0x%02x on %s: %s",
                     registrations[agent].mgmt_class, device->name, strerror(errno));
}

/* Only the kernel's own device carries its agents from one process to another. */
static bool is_device_file(int fd)
{
    static const char folder[] = "/dev/infiniband/";
    char link[32], target[sizeof(folder)] = "";
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    return readlink(link, target, sizeof(target) - 1) > 0 && strcmp(target, folder) == 0;
}

/* Only the SA's is kept. Other managers must see at once that this one is dead. */
static void unregister_other_agents(const void *ctx, int fd)
{
    const struct device *device = ctx;
    for (enum device_agent agent = 0; agent < DEVICE_N_AGENTS; agent++) {
        if (agent != DEVICE_SA && device->agents[agent] >= 0) {
            umad_unregister(fd, device->agents[agent]);
        }
    }
}

static void start_keeper(struct device *device, const char *name)
{
    device->lifeline = keeper_start(&(struct keeper_options){
        name, device->fd, device->agents[DEVICE_SA], KEEP_MS, unregister_other_agents, device});
    if (device->lifeline < 0) {
        log_warn("transport", "if qsmd dies, %s will refuse queries: cannot start qsm-keeper: %s",
                 device->name, strerror(-device->lifeline));
    }
}

int device_open(struct device *device, const struct adapter_port *where, enum device_agent first,
                enum device_agent last, struct error *error)
{
    device->where = *where;
    device->lifeline = -1;
    memset(device->agents, -1, sizeof(device->agents));
    snprintf(device->name, sizeof(device->name), "%s port %d", where->adapter, where->number);
    /* This comes first because it fails quietly, where opening would write to stderr. */
    if (umad_get_issm_path(where->adapter, where->number, device->issm_path,
                           sizeof(device->issm_path)) < 0) {
        return error_set(error, -ENODEV, "%s has no umad device: load the ib_umad kernel module",
                         device->name);
    }
    errno = ENODEV; /* libibumad returns -EIO for any cause, and leaves the real one here. */
    device->fd = umad_open_port(where->adapter, where->number);
    if (device->fd < 0) {
        return error_set(error, -errno, "cannot open %s in /dev/infiniband: %s", device->name,
                         strerror(errno));
    }
    char name[32];
    snprintf(name, sizeof(name), "qsm-keeper/" GUID_FMT, where->guid);
    bool is_kept = last >= DEVICE_SA && is_device_file(device->fd);
    if (is_kept) {
        device->agents[DEVICE_SA] = keeper_inherit(name, device->fd);
        device->is_inherited = device->agents[DEVICE_SA] >= 0;
    }
    for (enum device_agent agent = first; agent <= last; agent++) {
        int rc = device->agents[agent] < 0 ? register_agent(device, agent, error) : 0;
        if (rc < 0) {
            umad_close_port(device->fd);
            return rc;
        }
    }
    if (is_kept) {
        start_keeper(device, name);
    }
    return 0;
}

void device_dismiss_keeper(struct device *device)
{
    if (device->lifeline >= 0) {
        keeper_dismiss(device->lifeline);
        device->lifeline = -1;
    }
}

void device_close(struct device *device)
{
    buffer_close(&device->outgoing);
    buffer_close(&device->incoming);
}

enum device_agent device_agent_for(const struct mad_packet *packet)
{
    switch (packet->size > 1 ? packet->bytes[1] : 0) {
    case UMAD_CLASS_SUBN_LID_ROUTED:
        return DEVICE_LID_ROUTED;
    case UMAD_CLASS_SUBN_DIRECTED_ROUTE:
        return DEVICE_DIRECTED;
    case UMAD_CLASS_PERF_MGMT:
        return DEVICE_PERFORMANCE;
    default:
        return DEVICE_SA;
    }
}

/* Makes 'buffer' hold libibumad's header and 'size' bytes of message. */
static ib_user_mad_t *make_room(struct buffer *buffer, size_t size)
{
    buffer->size = 0;
    return memset(buffer_extend(buffer, sizeof(ib_user_mad_t) + size), 0, sizeof(ib_user_mad_t));
}

static void write_address(const struct mad_address *peer, enum device_agent agent,
                          ib_mad_addr_t *address)
{
    bool has_lid = peer->lid != 0 || agent != DEVICE_DIRECTED;
    address->lid = htobe16(has_lid ? peer->lid : MAD_LID_PERMISSIVE);
    address->sl = peer->sl;
    address->path_bits = peer->path_bits;
    if (agent >= DEVICE_SA) {
        address->qpn = htobe32(peer->qp != SMI_QP ? peer->qp : GSI_QP);
        address->qkey = htobe32(UMAD_QKEY);
    }
    if (peer->has_grh) {
        address->grh_present = 1;
        address->gid_index = peer->gid_index;
        address->hop_limit = peer->hop_limit;
        address->traffic_class = peer->traffic_class;
        address->flow_label = htobe32(peer->flow_label);
        memcpy(address->gid, peer->gid, MAD_GID_SIZE);
    }
}

static void read_address(const ib_mad_addr_t *address, struct mad_address *peer)
{
    peer->lid = be16toh(address->lid);
    peer->qp = be32toh(address->qpn);
    peer->sl = address->sl;
    peer->path_bits = address->path_bits;
    if (address->grh_present) {
        peer->has_grh = true;
        peer->gid_index = address->gid_index;
        peer->hop_limit = address->hop_limit;
        peer->traffic_class = address->traffic_class;
        peer->flow_label = be32toh(address->flow_label);
        memcpy(peer->gid, address->gid, MAD_GID_SIZE);
    }
}

int device_send(struct device *device, const struct mad_packet *packet, uint16_t pkey_index)
{
    if (packet->size < MAD_HEADER_SIZE || packet->size > INT_MAX) {
        return -EMSGSIZE;
    }
    enum device_agent agent = device_agent_for(packet);
    ib_user_mad_t *umad = make_room(&device->outgoing, packet->size);
    write_address(&packet->peer, agent, &umad->addr);
    umad_set_pkey(umad, pkey_index);
    memcpy(umad_get_mad(umad), packet->bytes, packet->size);
    int rc = umad_send(device->fd, device->agents[agent], umad, (int)packet->size,
                       (int)packet->timeout_ms, packet->timeout_ms == 0 ? RMPP_RETRIES : 0);
    if (packet->size > MAD_SIZE) {
        buffer_close(&device->outgoing); /* A table can be many megabytes. */
    }
    return rc;
}

int device_receive(struct device *device, int timeout_ms, size_t max_size,
                   struct mad_packet *packet)
{
    int size = MAD_SIZE;
    ib_user_mad_t *umad = make_room(&device->incoming, MAD_SIZE);
    int rc = umad_recv(device->fd, umad, &size, timeout_ms);
    if (rc == -ENOSPC && size > MAD_SIZE) {
        /* It stays at the head of the kernel's queue, so even one that is too long must be read. */
        umad = make_room(&device->incoming, (size_t)size);
        rc = umad_recv(device->fd, umad, &size, 0);
    }
    if (rc < 0) {
        return rc == -EWOULDBLOCK ? -ETIMEDOUT : rc;
    }
    if ((size_t)size > max_size) {
        buffer_close(&device->incoming);
        return -EMSGSIZE;
    }
    *packet = (struct mad_packet){.peer.pkey_index = (uint16_t)umad_get_pkey(umad),
                                  .bytes = umad_get_mad(umad),
                                  .size = (size_t)size,
                                  .timed_out = umad_status(umad) != 0};
    read_address(&umad->addr, &packet->peer);
    return 0;
}
