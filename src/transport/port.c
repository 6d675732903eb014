#include "transport/port.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "mad/smp.h"
#include "transport/device.h"
#include "transport/queue.h"

enum {
    WAIT_MS = 50,    /* How soon a reader notices that it is to stop. */
    READ_BATCH = 32, /* Packets that a reader takes before it wakes the loop. */
    GATHER_US = 100,
    FAILURE_PAUSE_MS = 5,
    MAX_FAILURES = 40, /* In a row. A single one means nothing: ibsim's poll fails at random. */
    QUIET_MS = 5,
    MAX_LEFTOVERS = 1024,
    SMP_BATCH = 256,
    SA_SLICE_NS = 1000000,
    /* A backlog belongs in the SA's own queues, where repeats merge and ports take turns. */
    SA_BACKLOG = 1024,
    SA_BACKLOG_SLICE_NS = 6000000,
    PKEY_INDEX_AGE_MS = 1000,
    LONG_BYTES = 256 * 1024, /* The kernel takes milliseconds to cut this into segments. */
    /* How long one turn of the loop waits for the adapter's firmware, before it goes on without. */
    FIRMWARE_PATIENCE_MS = 20,
    MAX_HELD_BYTES = 96 * 1024 * 1024,
};

/* A device and the thread that waits on it. Each queue is fed by one reader only. */
struct reader_thread {
    struct port *port;
    struct device device;
    struct packet_queue *smps, *others;
    uv_thread_t thread;
    size_t n_in_a_row; /* Since it last found the device empty. */
};

struct port {
    uv_async_t wakeup;
    struct port_hooks hooks;
    struct reader_thread readers[2]; /* The first has QP 0, and the last QP 1. */
    size_t n_readers;
    struct packet_queue smps, sa;
    /* The first is a slow message that 'sender' is writing. The device is locked meanwhile, so the
     * others wait behind it. */
    struct packet_queue held;
    uv_thread_t sender;
    int issm_fd;
    bool started;
    uv_thread_t pkey_reader;
    bool is_reading_pkeys;
    uint64_t pkey_index_due_ms;
    uint64_t patient_turn_ms;     /* The turn of the loop that last waited for firmware, */
    struct timespec patience_end; /* and until when it may. */
    uint64_t received;

    /* Shared with the threads. */
    atomic_bool closing, sender_is_done;
    atomic_int failure;
    _Atomic uint16_t default_pkey_index;
    atomic_uint_fast64_t sent, send_failures, too_long;
};

/* The kernel passes one on only if we have a request with its TID outstanding. */
static bool is_answer(const struct mad_packet *packet)
{
    struct mad_header header;
    return mad_parse_header(packet, &header) == 0 && header.method & UMAD_METHOD_RESP_MASK;
}

/* Queues what has arrived, after waiting for the first packet. */
static int read_batch(struct reader_thread *reader)
{
    struct port *port = reader->port;
    int rc = 0, count = 0, n_smps = 0;
    while (count < READ_BATCH && rc == 0) {
        struct mad_packet packet;
        rc = device_receive(&reader->device, count == 0 ? WAIT_MS : 0, PORT_MAX_ANSWER, &packet);
        reader->n_in_a_row = rc == -ETIMEDOUT ? 0 : reader->n_in_a_row + 1;
        if (rc == 0 && packet.size > PORT_MAX_MESSAGE && !is_answer(&packet)) {
            rc = -EMSGSIZE;
        } else if (rc == 0) {
            bool is_smp = device_agent_for(&packet) < DEVICE_SA;
            packet.is_backlog = !is_smp && reader->n_in_a_row > SA_BACKLOG;
            packet_queue_push(is_smp ? reader->smps : reader->others, &packet);
            count++;
            n_smps += is_smp;
        }
    }
    if (rc == -EMSGSIZE) {
        port->too_long++;
    }
    if (count > 0) {
        uv_async_send(&port->wakeup);
    }
    /* Waking two threads costs more than answering a host, so a stream of requests is left to
     * gather. A single request, a backlog and the manager's own work never wait. */
    if (count > 1 && count < READ_BATCH && n_smps == 0) {
        usleep(GATHER_US);
    }
    return rc == -ETIMEDOUT || rc == -EMSGSIZE ? 0 : rc;
}

/* Lets the replies in flight land: ibsim's exit handler can hang if one arrives while it runs. */
static void discard_leftovers(struct device *device)
{
    struct mad_packet packet;
    for (int i = 0; i < MAX_LEFTOVERS; i++) {
        if (device_receive(device, QUIET_MS, PORT_MAX_MESSAGE, &packet) < 0) {
            return;
        }
    }
}

static void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static void run_reader(void *arg)
{
    struct reader_thread *reader = arg;
    struct port *port = reader->port;
    block_signals();

    for (int failures = 0; !port->closing;) {
        int rc = read_batch(reader);
        if (rc == 0) {
            failures = 0;
        } else if (++failures < MAX_FAILURES) {
            uv_sleep(FAILURE_PAUSE_MS);
        } else {
            port->failure = rc;
            uv_async_send(&port->wakeup);
            return;
        }
    }
    discard_leftovers(&reader->device);
}

static bool deliver_one(struct port *port, struct packet_queue *queue)
{
    const struct mad_packet *packet = packet_queue_peek(queue);
    if (packet == NULL || port->closing) {
        return false;
    }
    port->received++;
    port->hooks.receive(port->hooks.ctx, packet);
    packet_queue_pop(queue);
    return true;
}

static void deliver_smps(struct port *port)
{
    size_t count = 0;
    while (count < SMP_BATCH && deliver_one(port, &port->smps)) {
        count++;
    }
}

/* Gives way as soon as an SMP waits, but serves at least one, so that neither side starves. */
static void deliver_sa(struct port *port)
{
    bool is_behind = packet_queue_length(&port->sa) >= SA_BACKLOG;
    uint64_t end_ns = uv_hrtime() + (is_behind ? SA_BACKLOG_SLICE_NS : SA_SLICE_NS);
    while (deliver_one(port, &port->sa)) {
        if (packet_queue_length(&port->smps) > 0 || uv_hrtime() >= end_ns) {
            break;
        }
    }
}

static struct device *device_for(struct port *port, const struct mad_packet *packet)
{
    return &port->readers[device_agent_for(packet) < DEVICE_SA ? 0 : port->n_readers - 1].device;
}

static void write_packet(struct port *port, const struct mad_packet *packet)
{
    if (device_send(device_for(port, packet), packet, packet->peer.pkey_index) < 0) {
        port->send_failures++;
    } else {
        port->sent++;
    }
}

static void run_sender(void *arg)
{
    struct port *port = arg;
    block_signals();
    write_packet(port, packet_queue_peek(&port->held));
    port->sender_is_done = true;
    uv_async_send(&port->wakeup);
}

/* Linux has the firmware execute such an SMP before the write returns. */
static bool is_for_own_port(const struct mad_packet *packet)
{
    struct mad_smp smp;
    if (device_agent_for(packet) != DEVICE_DIRECTED || packet->size < MAD_SIZE) {
        return false;
    }
    mad_smp_decode(packet->bytes, &smp);
    return smp.hop_count == 0 && !(smp.method & UMAD_METHOD_RESP_MASK);
}

static bool is_slow(const struct mad_packet *packet)
{
    return packet->size >= LONG_BYTES || is_for_own_port(packet);
}

/* Joins the thread, unless that would take more than is left of this turn's patience. */
static bool join_soon(struct port *port, uv_thread_t thread)
{
    struct timespec *end = &port->patience_end;
    if (port->patient_turn_ms != uv_now(port->wakeup.loop)) {
        port->patient_turn_ms = uv_now(port->wakeup.loop);
        clock_gettime(CLOCK_REALTIME, end);
        uint64_t end_us = end->tv_nsec / 1000 + FIRMWARE_PATIENCE_MS * US_PER_MS;
        end->tv_sec += (time_t)(end_us / US_PER_S);
        end->tv_nsec = (long)(end_us % US_PER_S * 1000);
    }
    return pthread_timedjoin_np(thread, NULL, end) == 0;
}

/* Up to the next slow message, which gets a thread. */
static void send_held(struct port *port)
{
    const struct mad_packet *packet;
    while ((packet = packet_queue_peek(&port->held)) != NULL && !is_slow(packet)) {
        write_packet(port, packet);
        packet_queue_pop(&port->held);
    }
    if (packet != NULL && uv_thread_create(&port->sender, run_sender, port) < 0) {
        abort(); /* As for memory. */
    }
}

static void on_wakeup(uv_async_t *wakeup)
{
    struct port *port = CONTAINER_OF(wakeup, struct port, wakeup);
    if (atomic_exchange(&port->sender_is_done, false)) {
        uv_thread_join(&port->sender);
        packet_queue_pop(&port->held);
        send_held(port);
    }
    deliver_smps(port);
    deliver_sa(port);
    if (port->closing) {
        return;
    }
    int failure = atomic_exchange(&port->failure, 0);
    if (packet_queue_length(&port->smps) + packet_queue_length(&port->sa) > 0) {
        uv_async_send(wakeup); /* The rest waits until timers and sockets have had a turn. */
    }
    if (failure != 0) {
        struct error error;
        error_format(&error, "cannot receive on %s: %s", port_name(port), strerror(-failure));
        port->hooks.failed(port->hooks.ctx, error.text);
    }
}

static int open_devices(struct port *port, const struct port_options *options, struct error *error)
{
    struct adapter_port smi, gsi;
    int rc = adapter_find_smi(options->adapter, options->number, &smi, error);
    if (rc < 0) {
        return rc;
    }
    port->readers[0] = (struct reader_thread){port, .smps = &port->smps, .others = &port->sa};
    rc = adapter_find_gsi(options->gsi_adapter, &smi, &gsi, error);
    if (rc < 0) {
        return rc;
    }
    if (strcmp(gsi.adapter, smi.adapter) == 0) {
        port->n_readers = 1;
        return device_open(&port->readers[0].device, &smi, DEVICE_LID_ROUTED, DEVICE_PERFORMANCE,
                           error);
    }
    port->n_readers = 2;
    port->readers[0].others = &port->smps;
    port->readers[1] = (struct reader_thread){port, .smps = &port->sa, .others = &port->sa};
    rc = device_open(&port->readers[0].device, &smi, DEVICE_LID_ROUTED, DEVICE_DIRECTED, error);
    return rc < 0
               ? rc
               : device_open(&port->readers[1].device, &gsi, DEVICE_SA, DEVICE_PERFORMANCE, error);
}

/* Queries that came for a predecessor are ours to answer. Its SMPs and answers are not. */
static void take_inheritance(struct port *port)
{
    struct device *device = &port->readers[port->n_readers - 1].device;
    struct mad_packet packet;
    for (int i = 0; device->is_inherited && i < PORT_QUEUE_BYTES / MAD_SIZE &&
                    device_receive(device, 0, PORT_MAX_MESSAGE, &packet) == 0;
         i++) {
        if (device_agent_for(&packet) == DEVICE_SA && !packet.timed_out && !is_answer(&packet)) {
            packet_queue_push(&port->sa, &packet);
        }
    }
}

int port_open(uv_loop_t *loop, const struct port_options *options, struct port **result,
              struct error *error)
{
    struct port *port = xcalloc(1, sizeof(*port));
    int rc = open_devices(port, options, error);
    if (rc == 0 && (rc = uv_async_init(loop, &port->wakeup, on_wakeup)) < 0) {
        error_format(error, "cannot wait on %s: %s", port_name(port), uv_strerror(rc));
    }
    if (rc < 0) {
        free(port);
        return rc;
    }
    port->issm_fd = -1;
    packet_queue_init(&port->smps, PORT_QUEUE_BYTES);
    packet_queue_init(&port->sa, PORT_QUEUE_BYTES);
    packet_queue_init(&port->held, MAX_HELD_BYTES);
    port->default_pkey_index =
        adapter_default_pkey_index(&port->readers[port->n_readers - 1].device.where);
    take_inheritance(port);
    *result = port;
    return 0;
}

int port_claim_sm(struct port *port, struct error *error)
{
    const char *path = port->readers[0].device.issm_path;
    if (port->issm_fd < 0) {
        port->issm_fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    }
    if (port->issm_fd >= 0) {
        return 0;
    }
    if (errno == EAGAIN) {
        return error_set(error, -EBUSY, "another subnet manager is running on %s", port_name(port));
    }
    return error_set(error, -errno, "cannot open %s: %s", path, strerror(errno));
}

void port_start(struct port *port, const struct port_hooks *hooks)
{
    port->hooks = *hooks;
    port->started = true;
    for (size_t i = 0; i < port->n_readers; i++) {
        if (uv_thread_create(&port->readers[i].thread, run_reader, &port->readers[i]) < 0) {
            abort(); /* As for memory. */
        }
    }
    if (packet_queue_length(&port->sa) > 0) {
        uv_async_send(&port->wakeup);
    }
}

static void on_closed(uv_handle_t *wakeup)
{
    struct port *port = CONTAINER_OF(wakeup, struct port, wakeup);
    for (size_t i = 0; i < port->n_readers; i++) {
        device_close(&port->readers[i].device);
    }
    packet_queue_close(&port->smps);
    packet_queue_close(&port->sa);
    packet_queue_close(&port->held);
    free(port);
}

void port_give_up(struct port *port)
{
    if (port != NULL) {
        device_dismiss_keeper(&port->readers[port->n_readers - 1].device);
    }
}

void port_close(struct port *port)
{
    if (port == NULL) {
        return;
    }
    if (port->issm_fd >= 0) {
        close(port->issm_fd);
    }
    port->closing = true;
    for (size_t i = 0; i < port->n_readers && port->started; i++) {
        uv_thread_join(&port->readers[i].thread);
    }
    if (packet_queue_length(&port->held) > 0) {
        uv_thread_join(&port->sender);
    }
    if (port->is_reading_pkeys) {
        uv_thread_join(&port->pkey_reader);
    }
    uv_close((uv_handle_t *)&port->wakeup, on_closed);
}

static void read_pkeys(void *arg)
{
    struct port *port = arg;
    block_signals();
    port->default_pkey_index =
        adapter_default_pkey_index(&port->readers[port->n_readers - 1].device.where);
}

/* A manager may move the key at any time, and looking asks the firmware for each key of the table.
 * If that takes long, the last index serves meanwhile. */
static uint16_t default_pkey_index(struct port *port)
{
    uint64_t now_ms = uv_now(port->wakeup.loop);
    if (port->is_reading_pkeys) {
        port->is_reading_pkeys = pthread_tryjoin_np(port->pkey_reader, NULL) != 0;
    }
    if (!port->is_reading_pkeys && now_ms >= port->pkey_index_due_ms) {
        if (uv_thread_create(&port->pkey_reader, read_pkeys, port) < 0) {
            abort(); /* As for memory. */
        }
        port->is_reading_pkeys = !join_soon(port, port->pkey_reader);
        port->pkey_index_due_ms = now_ms + PKEY_INDEX_AGE_MS;
    }
    return port->default_pkey_index;
}

static bool is_smp_set(const struct mad_packet *packet)
{
    struct mad_header header;
    return device_agent_for(packet) < DEVICE_SA && mad_parse_header(packet, &header) == 0 &&
           header.method == UMAD_METHOD_SET;
}

void port_send(struct port *port, const struct mad_packet *packet)
{
    struct mad_packet out = *packet;
    if (out.peer.pkey_index == MAD_DEFAULT_PKEY_INDEX) {
        bool is_smp = device_agent_for(packet) < DEVICE_SA;
        out.peer.pkey_index = is_smp ? 0 : default_pkey_index(port);
    }
    bool is_locked = packet_queue_length(&port->held) > 0;
    if (is_locked && is_smp_set(&out)) {
        port->send_failures++; /* If it waited, it might leave after its sender's lease. */
    } else if (is_locked) {
        packet_queue_push(&port->held, &out);
    } else if (!is_slow(&out)) {
        write_packet(port, &out);
    } else {
        packet_queue_push(&port->held, &out);
        send_held(port);
        /* Firmware is mostly quick, and then no Set need fail. */
        if (is_for_own_port(&out) && join_soon(port, port->sender)) {
            port->sender_is_done = false;
            packet_queue_pop(&port->held);
        }
    }
}

uint64_t port_guid(const struct port *port)
{
    return port->readers[0].device.where.guid;
}

const char *port_name(const struct port *port)
{
    return port->readers[0].device.name;
}

struct port_stats port_stats(struct port *port)
{
    return (struct port_stats){.sent = port->sent,
                               .send_failures = port->send_failures + port->held.dropped,
                               .received = port->received,
                               .smps_dropped = port->smps.dropped,
                               .sa_dropped = port->sa.dropped,
                               .too_long = port->too_long,
                               .sa_waiting = packet_queue_length(&port->sa)};
}
