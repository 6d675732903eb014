/*
 * libraft's own raft_io keeps the disk. Its network half is replaced by our links, because it
 * queues without limit, allocates whatever size a peer names, and puts heartbeats behind snapshots.
 */
#include "raft/backend.h"

#include <errno.h>
#include <raft.h>
#include <raft/uv.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "raft/links.h"
#include "raft/message.h"

enum {
    /* A lane with this much waiting takes no more. Raft sends again what it loses. */
    MAX_RAFT_BACKLOG = 8 << 20,
    MAX_MESSAGE_BACKLOG = 1 << 20,
    DISK_RETRY_MS = 500,
};

_Static_assert((int)BACKEND_MAX_MESSAGE_SIZE <= (int)CHANNEL_MAX_HEAD_SIZE, "a message is a head");

struct backend {
    struct raft_io io;
    struct raft_io disk; /* The methods of 'io' before we replaced some. */
    struct raft_uv_transport no_transport;
    struct backend_config config;
    struct links *links; /* NULL with one member, and once closed. */
    raft_io_recv_cb deliver;
    raft_io_close_cb io_closed;
    /* Closing it defers what must not happen inside a callback of libraft's. */
    uv_timer_t deferral;
    enum { DISK_UNUSED, DISK_OPEN, DISK_CLOSING } disk_state;
    uv_loop_t *loop;
    struct log_limit oversized;
};

struct send {
    struct raft_io_send *request;
    struct buffer body;
};

static struct backend *backend_of(struct raft_io *io)
{
    return CONTAINER_OF(io, struct backend, io);
}

static int transport_init(struct raft_uv_transport *transport, raft_id id, const char *address)
{
    (void)id, (void)address;
    CONTAINER_OF(transport, struct backend, no_transport)->disk_state = DISK_OPEN;
    return 0;
}

static int transport_listen(struct raft_uv_transport *transport, raft_uv_accept_cb accept)
{
    (void)transport, (void)accept;
    return 0;
}

static void transport_close(struct raft_uv_transport *transport, raft_uv_transport_close_cb closed)
{
    closed(transport);
}

static void deliver(struct backend *backend, int member, struct raft_message *message)
{
    message->server_id = (raft_id)member + 1;
    message->server_address = backend->config.peers->names[member];
    if (backend->deliver != NULL) {
        backend->deliver(&backend->io, message);
    } else {
        message_discard(message);
    }
}

static bool on_frame(void *ctx, int member, enum lane lane, const uint8_t *head, size_t size,
                     struct buffer *body)
{
    struct backend *backend = ctx;
    struct raft_message message;
    if (lane == LANE_MESSAGE) {
        backend->config.receive(backend->config.ctx, member, head, size);
    } else if (message_decode(head, size, body, &message) == 0) {
        deliver(backend, member, &message);
    } else {
        return false;
    }
    return true;
}

static void on_hang_up(void *ctx, int member)
{
    deliver(ctx, member, &(struct raft_message){.type = MESSAGE_HANG_UP});
}

static int io_start(struct raft_io *io, unsigned tick_ms, raft_io_tick_cb tick,
                    raft_io_recv_cb receive)
{
    struct backend *backend = backend_of(io);
    int status = backend->disk.start(io, tick_ms, tick, receive);
    backend->deliver = status == 0 ? receive : NULL;
    return status;
}

static void on_sent(void *arg)
{
    struct send *send = arg;
    send->request->cb(send->request, 0);
    buffer_close(&send->body);
    free(send);
}

/* 'sent' may run before this returns. */
static int io_send(struct raft_io *io, struct raft_io_send *request,
                   const struct raft_message *message, raft_io_send_cb sent)
{
    struct backend *backend = backend_of(io);
    bool is_snapshot = message->type == RAFT_INSTALL_SNAPSHOT;
    struct channel *channel = links_channel(backend->links, (int)message->server_id - 1,
                                            is_snapshot ? LANE_SNAPSHOT : LANE_RAFT);
    if (channel == NULL || channel_backlog(channel) >= MAX_RAFT_BACKLOG) {
        return RAFT_NOCONNECTION;
    }
    if (is_snapshot && message->install_snapshot.data.len > links_max_body_size(LANE_SNAPSHOT)) {
        if (log_allow(&backend->oversized, uv_now(backend->loop) * US_PER_MS)) {
            log_error("raft", "cannot send %s a snapshot of over 2 GB", message->server_address);
        }
        return RAFT_TOOBIG;
    }
    struct send *send = xcalloc(1, sizeof *send);
    struct buffer head = {0};
    send->request = request;
    request->cb = sent;
    message_encode(message, &head, &send->body);
    struct raft_buffer body = is_snapshot ? message->install_snapshot.data
                                          : (struct raft_buffer){send->body.bytes, send->body.size};
    channel_send(channel, head.bytes, head.size, body.base, body.len, on_sent, send);
    buffer_close(&head);
    return 0;
}

static void close_links(struct backend *backend)
{
    links_close(backend->links);
    backend->links = NULL;
}

static void defer(struct backend *backend, uv_close_cb next)
{
    uv_timer_init(backend->loop, &backend->deferral);
    backend->deferral.data = backend;
    uv_close((uv_handle_t *)&backend->deferral, next);
}

static void after_disk_closed(uv_handle_t *deferral)
{
    struct backend *backend = deferral->data;
    backend->io_closed(&backend->io);
}

/* libraft may say so more than once, and goes on using its memory afterwards. */
static void on_disk_closed(struct raft_io *io)
{
    struct backend *backend = backend_of(io);
    if (backend->disk_state == DISK_CLOSING) {
        backend->disk_state = DISK_UNUSED;
        defer(backend, after_disk_closed);
    }
}

static void io_close(struct raft_io *io, raft_io_close_cb closed)
{
    struct backend *backend = backend_of(io);
    close_links(backend);
    backend->io_closed = closed;
    backend->disk_state = DISK_CLOSING;
    backend->disk.close(io, on_disk_closed);
}

static void on_last_handle_closed(uv_handle_t *deferral)
{
    struct backend *backend = deferral->data;
    raft_uv_close(&backend->io);
    free(backend);
}

static void free_later(struct raft_io *io)
{
    defer(backend_of(io), on_last_handle_closed);
}

void backend_close(struct backend *backend)
{
    if (backend == NULL) {
        return;
    }
    if (backend->disk_state == DISK_OPEN) {
        io_close(&backend->io, free_later);
    } else {
        close_links(backend);
        free_later(&backend->io);
    }
}

static int open_disk(struct backend *backend, struct error *error)
{
    const char *directory = backend->config.directory;
    struct raft_io *io = &backend->io;
    if (mkdir(directory, S_IRWXU) != 0 && errno != EEXIST) {
        int status = -errno;
        return error_set(error, status, "cannot create %s: %s", directory, strerror(-status));
    }
    backend->no_transport = (struct raft_uv_transport){
        .version = 1, .init = transport_init, .listen = transport_listen, .close = transport_close};
    if (raft_uv_init(io, backend->loop, directory, &backend->no_transport) != 0) {
        return error_set(error, -EINVAL, "cannot keep the Raft log in %.300s: %.100s", directory,
                         io->errmsg);
    }
    /* Recovery would discard a damaged segment, and with it entries that we have acknowledged. */
    raft_uv_set_auto_recovery(io, false);
    raft_uv_set_disk_retry(io, DISK_RETRY_MS);
    backend->disk = *io;
    io->start = io_start;
    io->send = io_send;
    io->close = io_close;
    return 0;
}

int backend_new(uv_loop_t *loop, const struct backend_config *config, struct backend **backend,
                struct error *error)
{
    struct backend *new = xmalloc(sizeof *new);
    *new = (struct backend){.config = *config, .loop = loop};
    signal(SIGPIPE, SIG_IGN);
    int status = 0;
    if (config->peers->n_members > 1) {
        const struct links_hooks hooks = {new, on_frame, on_hang_up};
        status = links_new(loop, config->peers, config->key, &hooks, &new->links, error);
    }
    if (status == 0) {
        status = open_disk(new, error);
    }
    if (status != 0) {
        close_links(new);
        free(new);
        return status;
    }
    *backend = new;
    return 0;
}

struct raft_io *backend_io(struct backend *backend)
{
    return &backend->io;
}

int backend_send(struct backend *backend, int member, const void *bytes, size_t size)
{
    struct channel *channel = links_channel(backend->links, member, LANE_MESSAGE);
    if (size > BACKEND_MAX_MESSAGE_SIZE) {
        return -EMSGSIZE;
    }
    if (channel == NULL) {
        return -ENOTCONN;
    }
    if (channel_backlog(channel) >= MAX_MESSAGE_BACKLOG) {
        return -ENOBUFS;
    }
    channel_send(channel, bytes, size, NULL, 0, NULL, NULL);
    return 0;
}

bool backend_connected(const struct backend *backend, int member)
{
    return links_channel(backend->links, member, LANE_MESSAGE) != NULL;
}
