/*
 * libraft's own raft_io is not used. raft/disk.h says why not for the disk. On the network it
 * queues without limit, allocates whatever size a peer names, and puts heartbeats behind snapshots.
 */
#include "raft/backend.h"

#include <errno.h>
#include <raft.h>
#include <signal.h>
#include <stdlib.h>

#include "base/log.h"
#include "raft/disk.h"
#include "raft/links.h"
#include "raft/message.h"

enum {
    /* A stream with this much waiting takes no more. Raft sends again what it loses. */
    MAX_RAFT_BACKLOG = 8 << 20,
    MAX_MESSAGE_BACKLOG = 1 << 20,
    MAX_LONG_BACKLOG = 256 << 20,
};

_Static_assert((int)BACKEND_MAX_MESSAGE_SIZE <= (int)CHANNEL_MAX_HEAD_SIZE, "a message is a head");

struct backend {
    struct cluster_io io;
    struct backend_config config;
    struct links *links; /* NULL once closed. */
    raft_io_recv_cb deliver;
    raft_io_close_cb io_closed;
    uv_loop_t *loop;
    struct log_limit oversized;
};

struct send {
    struct raft_io_send *request;
    struct buffer body;
};

static struct backend *backend_of(struct raft_io *io)
{
    return CONTAINER_OF(io, struct backend, io.raft);
}

static void deliver(struct backend *backend, int member, struct raft_message *message)
{
    message->server_id = backend->config.peers->all[member].id;
    message->server_address = backend->config.peers->all[member].name;
    if (backend->deliver != NULL) {
        backend->deliver(&backend->io.raft, message);
    } else {
        message_discard(message);
    }
}

static bool on_frame(void *ctx, int member, enum stream stream, const uint8_t *head, size_t size,
                     struct buffer *body)
{
    struct backend *backend = ctx;
    struct message message;
    /* One of Raft's begins with its type, a small number. */
    if (stream == STREAM_MESSAGE || (stream == STREAM_SNAPSHOT && size > 0 && head[0] == '{')) {
        backend->config.receive(backend->config.ctx, member, head, size, body);
        buffer_close(body);
    } else if (message_decode(head, size, body, &message) == 0) {
        deliver(backend, member, &message.raft);
    } else {
        return false;
    }
    return true;
}

static void on_hang_up(void *ctx, int member)
{
    deliver(ctx, member, &(struct message){.raft.type = MESSAGE_HANG_UP}.raft);
}

static int io_start(struct raft_io *io, unsigned tick_ms, raft_io_tick_cb tick,
                    raft_io_recv_cb receive)
{
    (void)tick_ms, (void)tick;
    backend_of(io)->deliver = receive;
    return 0;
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
    struct channel *channel =
        links_channel(backend->links, peers_find_id(backend->config.peers, message->server_id),
                      is_snapshot ? STREAM_SNAPSHOT : STREAM_RAFT);
    if (channel == NULL || channel_backlog(channel) >= MAX_RAFT_BACKLOG) {
        return RAFT_NOCONNECTION;
    }
    if (is_snapshot && message->install_snapshot.data.len > links_max_body_size(STREAM_SNAPSHOT)) {
        if (log_allow(&backend->oversized, uv_now(backend->loop) * US_PER_MS)) {
            log_error("raft", "cannot send %s a snapshot of over 2 GB", message->server_address);
        }
        return RAFT_TOOBIG;
    }
    struct send *send = xcalloc(1, sizeof *send);
    struct buffer head = {0};
    send->request = request;
    request->cb = sent;
    message_encode(message_of(message), &head, &send->body);
    struct raft_buffer body = is_snapshot ? message->install_snapshot.data
                                          : (struct raft_buffer){send->body.bytes, send->body.size};
    channel_send(channel, head.bytes, head.size, body.base, body.len, on_sent, send);
    buffer_close(&head);
    return 0;
}

static void on_disk_closed(void *arg)
{
    struct backend *backend = arg;
    backend->io_closed(&backend->io.raft);
}

static void io_close(struct raft_io *io, raft_io_close_cb closed)
{
    struct backend *backend = backend_of(io);
    struct links *links = backend->links;
    backend->links = NULL;
    links_close(links);
    backend->io_closed = closed;
    disk_close(io, on_disk_closed, backend);
}

static void free_backend(struct raft_io *io)
{
    free(backend_of(io));
}

void backend_close(struct backend *backend)
{
    if (backend != NULL && backend->links != NULL) {
        io_close(&backend->io.raft, free_backend);
    } else {
        free(backend);
    }
}

int backend_new(uv_loop_t *loop, const struct backend_config *config, struct backend **backend,
                struct error *error)
{
    struct backend *new = xmalloc(sizeof *new);
    *new = (struct backend){.config = *config, .loop = loop};
    signal(SIGPIPE, SIG_IGN);
    int status = disk_open(loop, config->directory, &new->io, error);
    if (status != 0) {
        free(new);
        return status;
    }
    new->io.raft.start = io_start;
    new->io.raft.send = io_send;
    new->io.raft.close = io_close;
    new->links = links_new(loop, config->peers, config->keys,
                           &(struct links_hooks){new, on_frame, on_hang_up});
    *backend = new;
    return 0;
}

int backend_listen(struct backend *backend, struct error *error)
{
    return links_listen(backend->links, error);
}

int backend_update(struct backend *backend, struct error *error)
{
    const struct peers *peers = backend->config.peers;
    links_update(backend->links);
    bool is_alone =
        peers_count(peers, PEER_LEARNER) == 1 && peers->all[peers->self].role == PEER_VOTER;
    return is_alone ? 0 : backend_listen(backend, error);
}

struct raft_io *backend_io(struct backend *backend)
{
    return &backend->io.raft;
}

int backend_send(struct backend *backend, int member, const void *bytes, size_t size)
{
    struct channel *channel = links_channel(backend->links, member, STREAM_MESSAGE);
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

int backend_send_long(struct backend *backend, int member, const void *bytes, size_t size,
                      struct buffer *body)
{
    struct channel *channel = links_channel(backend->links, member, STREAM_SNAPSHOT);
    if (channel == NULL || channel_backlog(channel) >= MAX_LONG_BACKLOG) {
        return channel == NULL ? -ENOTCONN : -ENOBUFS;
    }
    channel_send(channel, bytes, size, body->bytes, body->size, free, body->bytes);
    *body = (struct buffer){0};
    return 0;
}

bool backend_connected(const struct backend *backend, int member)
{
    return links_channel(backend->links, member, STREAM_MESSAGE) != NULL;
}
