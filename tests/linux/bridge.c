/*
 * qsm-sim, with the kernel's software adapters on some of its ports. The simulator stays their
 * firmware: it answers SMPs and sends traps. `serve` also takes, from the environment:
 *
 *   QSM_KERNEL_HOSTS     the nodes whose host is the kernel, with spaces between. They become the
 *                        adapters sim0, sim1 and so on.
 *   QSM_KERNEL_LOG       a file for their events, SA packets and lost data packets, one to a line.
 *   QSM_KERNEL_FIRMWARE  names from quirk_names, with commas between.
 */
#include "bridge.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "sim/hosts.h"
#include "sim/program/server.h"

enum { MAX_ADAPTERS = 64, FRAMES_PER_TURN = 64 };

/* When real firmware raises its events is not known, so each can be played the other way. */
enum quirk { NO_PKEY_EVENT, VALID_PKEY_EVENT, SM_CHANGE_EVENT, ONE_EVENT, N_QUIRKS };

static const char *const quirk_names[N_QUIRKS] = {
    [NO_PKEY_EVENT] = "no-pkey-event",       /* No change of the table raises PKEY_CHANGE. */
    [VALID_PKEY_EVENT] = "valid-pkey-event", /* A slot that stays empty does not. */
    [SM_CHANGE_EVENT] = "sm-change-event",   /* Every adapter raises SM_CHANGE, as qib does. */
    [ONE_EVENT] = "one-event", /* ClientReregister hides a LID_CHANGE in the same Set. */
};

static struct kernel_adapter {
    struct sim_node *node;
    int fd; /* Negative while it is unplugged. */
    _Atomic int leaving_fd;
    struct kernel_port ports[SIMHCA_PORTS];
} adapters[MAX_ADAPTERS];
static size_t n_adapters;
static bool quirks[N_QUIRKS];
static int epoll_fd;
static FILE *log_file;

static void fail(const char *what)
{
    fprintf(stderr, "bridge: %s: %s\n", what, strerror(errno));
    exit(EXIT_FAILURE);
}

/* An adapter's first port is simN, and its second is simNb. */
void kernel_note(const struct kernel_port *own, const char *format, ...)
{
    if (log_file == NULL) {
        return;
    }
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    fprintf(log_file, "%ld.%06ld sim%td%s ", now.tv_sec, now.tv_nsec / 1000,
            own->adapter - adapters, own->port->number > 1 ? "b" : "");
    va_list arguments;
    va_start(arguments, format);
    vfprintf(log_file, format, arguments);
    va_end(arguments);
    fputc('\n', log_file);
}

struct kernel_port *kernel_port_of(const struct sim_port *port)
{
    const struct sim_driver *driver = port->endpoint->driver;
    return driver != NULL ? driver->ctx : NULL;
}

void kernel_put_frame(const struct kernel_port *own, struct simhca_frame *frame)
{
    size_t size =
        frame->type == SIMHCA_PORT ? sizeof(*frame) : SIMHCA_PACKET_FRAME(frame->packet.size);
    frame->port_number = own->port->number;
    if (own->adapter->fd >= 0 && write(own->adapter->fd, frame, size) < 0) {
        fail("cannot write to /dev/simhca");
    }
}

/* The port's state, and its events. */

static void describe(const struct kernel_port *own, struct simhca_port *out)
{
    const struct sim_port *port = own->port;
    const struct mad_port_info *info = &port->info;
    memset(out, 0, sizeof(*out));
    snprintf(out->name, sizeof(out->name), "sim%td", own->adapter - adapters);
    out->node_guid = port->node->info.node_guid;
    out->n_ports = port->node->info.n_ports;
    out->prefix = info->gid_prefix;
    out->n_guids = MIN(info->guid_cap, SIMHCA_GUIDS);
    if (port->endpoint->alias_guids != NULL) {
        memcpy(out->guids, port->endpoint->alias_guids, out->n_guids * sizeof(uint64_t));
    }
    out->guids[0] = port->guid;
    out->n_pkeys = MIN(port->n_pkeys, SIMHCA_PKEYS);
    memcpy(out->pkeys, port->pkeys, out->n_pkeys * sizeof(uint16_t));
    out->capabilities = info->capabilities;
    out->capabilities2 = info->capabilities2;
    out->lid = info->lid;
    out->lmc = info->lmc;
    out->sm_lid = info->sm_lid;
    out->sm_sl = info->sm_sl;
    out->state = info->state;
    out->physical_state = info->physical_state;
    out->mtu = info->neighbor_mtu;
    out->mtu_cap = info->mtu_cap;
    out->vl_cap = info->vl_cap;
    out->subnet_timeout = info->subnet_timeout;
    out->width = info->width_active;
    /* The verbs' codes for FDR and faster are PortInfo's extended ones, four bits up. */
    out->speed =
        info->extended_speed_active != 0 ? info->extended_speed_active << 4 : info->speed_active;
}

static bool has_pkey_event(const struct simhca_port *old, const struct simhca_port *new)
{
    for (unsigned i = 0; i < SIMHCA_PKEYS && !quirks[NO_PKEY_EVENT]; i++) {
        bool stays_empty = ((old->pkeys[i] | new->pkeys[i]) & ~MAD_PKEY_FULL) == 0;
        if (old->pkeys[i] != new->pkeys[i] && !(stays_empty && quirks[VALID_PKEY_EVENT])) {
            return true;
        }
    }
    return false;
}

/* As mlx5, which has no event for a new MasterSMLID. An adapter without ClientReregister has one.
 */
static uint32_t events_between(const struct simhca_port *old, const struct simhca_port *new,
                               bool reregister)
{
    bool moved = old->state != new->state;
    bool new_lid = old->lid != new->lid || old->lmc != new->lmc;
    bool new_master = old->sm_lid != new->sm_lid || old->sm_sl != new->sm_sl;
    bool tells_of_master =
        quirks[SM_CHANGE_EVENT] || !(new->capabilities &MAD_CAP_CLIENT_REREGISTER);
    bool new_gids =
        old->prefix != new->prefix || memcmp(old->guids, new->guids, sizeof(old->guids)) != 0;
    return new_gids << SIMHCA_GID_CHANGE | has_pkey_event(old, new) << SIMHCA_PKEY_CHANGE |
           (new_lid && !(reregister && quirks[ONE_EVENT])) << SIMHCA_LID_CHANGE |
           (new_master && tells_of_master) << SIMHCA_SM_CHANGE |
           reregister << SIMHCA_CLIENT_REREGISTER |
           (moved && new->state <= MAD_PORT_INIT) << SIMHCA_PORT_ERR |
           (moved && new->state == MAD_PORT_ACTIVE) << SIMHCA_PORT_ACTIVE;
}

void kernel_show_port(struct kernel_port *own)
{
    static const char *const names[SIMHCA_EVENTS] = {
        "GID_CHANGE",        "PKEY_CHANGE", "LID_CHANGE", "SM_CHANGE",
        "CLIENT_REREGISTER", "PORT_ERR",    "PORT_ACTIVE"};
    static struct simhca_frame frame = {.type = SIMHCA_PORT};
    describe(own, &frame.port);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): describe() clears the padding. */
    if (!own->must_reregister && memcmp(&frame.port, &own->shown, sizeof(frame.port)) == 0) {
        return;
    }
    uint32_t events = events_between(&own->shown, &frame.port, own->must_reregister);
    bool is_first = own->shown.node_guid == 0;
    memcpy(&own->shown, &frame.port, sizeof(frame.port));
    own->must_reregister = false;
    frame.port.events = is_first ? 0 : events;
    for (unsigned i = 0; i < SIMHCA_EVENTS; i++) {
        if (frame.port.events >> i & 1) {
            kernel_note(own, "event %s lid %u sm_lid %u", names[i], frame.port.lid,
                        frame.port.sm_lid);
        }
    }
    kernel_put_frame(own, &frame);
}

static void ignore(void *ctx, const struct mad_packet *packet)
{
    (void)ctx, (void)packet;
}

static void change_capabilities(struct kernel_port *own, uint32_t set, uint32_t clear)
{
    struct sim_port *port = own->port;
    if (set & MAD_CAP_IS_SM && own->issm == NULL) {
        own->issm = client_attach_own(port, ignore, NULL);
        sim_client_hold_issm(own->issm);
    } else if (clear & MAD_CAP_IS_SM) {
        sim_client_detach(own->issm);
        own->issm = NULL;
    }
    uint32_t wanted = (port->info.capabilities | set) & ~clear;
    if (wanted != port->info.capabilities) {
        port->info.capabilities = wanted;
        trap_capabilities_changed(port);
    }
    kernel_note(own, "capabilities %08x", wanted);
}

/* The simulator's loop. */

static void read_frames(struct kernel_adapter *adapter)
{
    static struct simhca_frame frame;
    for (int i = 0; i < FRAMES_PER_TURN && read(adapter->fd, &frame, sizeof(frame)) > 0; i++) {
        struct kernel_port *own = &adapter->ports[frame.port_number - 1];
        if (frame.type == SIMHCA_CAPABILITIES) {
            change_capabilities(own, frame.capabilities.set, frame.capabilities.clear);
        } else {
            packets_send(own, &frame);
        }
    }
}

static void *close_adapter(void *arg)
{
    struct kernel_adapter *adapter = arg;
    close(adapter->leaving_fd);
    adapter->leaving_fd = 0;
    return NULL;
}

/* The kernel's clients may take seconds to let go of an adapter, and the fabric must not wait. */
static void unplug(struct kernel_adapter *adapter)
{
    for (unsigned i = 0; i < adapter->node->info.n_ports; i++) {
        change_capabilities(&adapter->ports[i], 0, MAD_CAP_IS_SM);
        kernel_show_port(&adapter->ports[i]);
    }
    epoll_ctl(epoll_fd, EPOLL_CTL_DEL, adapter->fd, NULL);
    adapter->leaving_fd = adapter->fd;
    adapter->fd = -1;
    pthread_t thread;
    pthread_create(&thread, NULL, close_adapter, adapter);
    pthread_detach(thread);
}

static void plug_in(struct kernel_adapter *adapter)
{
    struct epoll_event wait = {.events = EPOLLIN, .data.ptr = adapter};
    adapter->fd = open("/dev/simhca", O_RDWR | O_CLOEXEC);
    if (adapter->fd < 0 || epoll_ctl(epoll_fd, EPOLL_CTL_ADD, adapter->fd, &wait) < 0) {
        fail("cannot open /dev/simhca");
    }
    for (unsigned i = 0; i < SIMHCA_PORTS; i++) {
        memset(&adapter->ports[i].shown, 0, sizeof(adapter->ports[i].shown));
    }
}

/* The fault "reboot" takes the adapter from the kernel for a while, as a firmware reset does. */
static void follow_fabric(struct kernel_adapter *adapter)
{
    if (adapter->node->off && adapter->fd >= 0) {
        unplug(adapter);
    } else if (!adapter->node->off && adapter->fd < 0 && adapter->leaving_fd == 0) {
        plug_in(adapter);
    }
    for (unsigned i = 0; i < adapter->node->info.n_ports; i++) {
        sim_host_stop(adapter->ports[i].port);
        kernel_show_port(&adapter->ports[i]);
    }
}

static void turn(void)
{
    for (size_t i = 0; i < n_adapters; i++) {
        follow_fabric(&adapters[i]);
    }
    struct epoll_event ready[MAX_ADAPTERS];
    for (int i = 0, count = epoll_wait(epoll_fd, ready, MAX_ADAPTERS, 0); i < count; i++) {
        read_frames(ready[i].data.ptr);
    }
    if (log_file != NULL) {
        fflush(log_file);
    }
}

static int add_adapter(struct sim *sim, const char *name, struct error *error)
{
    struct sim_node *node = sim_find(sim, name);
    if (node == NULL || sim_is_switch(node) || node->info.n_ports > SIMHCA_PORTS) {
        return error_set(error, -ENODEV, "%s is no adapter with 1 or 2 ports", name);
    }
    if (n_adapters == MAX_ADAPTERS) {
        return error_set(error, -E2BIG, "the kernel can have %d adapters", MAX_ADAPTERS);
    }
    struct kernel_adapter *adapter = &adapters[n_adapters++];
    adapter->node = node;
    adapter->fd = -1;
    PORT_FOREACH(port, node)
    {
        adapter->ports[port->number - 1] = (struct kernel_port){.adapter = adapter, .port = port};
        packets_attach(&adapter->ports[port->number - 1]);
    }
    follow_fabric(adapter);
    return 0;
}

static int add_quirk(const char *name, struct error *error)
{
    for (unsigned i = 0; i < N_QUIRKS; i++) {
        if (strcmp(name, quirk_names[i]) == 0) {
            quirks[i] = true;
            return 0;
        }
    }
    return error_set(error, -EINVAL, "there is no firmware called %s", name);
}

static int start(struct sim *sim, struct error *error)
{
    const char *log_path = getenv("QSM_KERNEL_LOG");
    if (log_path != NULL && (log_file = fopen(log_path, "ae")) == NULL) {
        fail(log_path);
    }
    epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    sim->clients_attached = FIRST_SIM_TID;
    int result = 0;
    char *rest = strdupa(getenv("QSM_KERNEL_FIRMWARE") ?: "");
    for (const char *name; result == 0 && (name = strtok_r(rest, ",", &rest)) != NULL;) {
        result = add_quirk(name, error);
    }
    rest = strdupa(getenv("QSM_KERNEL_HOSTS") ?: "");
    for (const char *name; result == 0 && (name = strtok_r(rest, " ", &rest)) != NULL;) {
        result = add_adapter(sim, name, error);
    }
    return result < 0 ? result : epoll_fd;
}

int main(int argc, char **argv)
{
    return command_line_run(argc, argv, &(struct serve_hooks){start, turn});
}
