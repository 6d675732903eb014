/*
 * The daemon's raft_io: the log on disk, and TLS links to the other members. The links also
 * carry small messages that have nothing to do with Raft. Everything runs on the caller's loop.
 *
 * The order of calls is backend_new, cluster_new on backend_io, and later cluster_close, then
 * backend_close from its callback (or at once, if cluster_new failed or was never called).
 */
#ifndef QSM_RAFT_BACKEND_H
#define QSM_RAFT_BACKEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <uv.h>

#include "base/buffer.h"
#include "base/error.h"
#include "raft/peers.h"

enum { BACKEND_MAX_MESSAGE_SIZE = 65536 };

struct backend;
struct raft_io;

/* 'bytes' last for the call. It may take those of 'body', and call backend_send. */
typedef void backend_receive_fn(void *ctx, int member, const uint8_t *bytes, size_t size,
                                struct buffer *body);

struct backend_config {
    const char *directory;         /* For the log alone. Made if missing; the caller locks it. */
    struct peers *peers;           /* Borrowed for the backend's life. */
    const struct peers_keys *keys; /* Copied. A single member needs none. */
    backend_receive_fn *receive;
    void *ctx;
};

/* Makes the process ignore SIGPIPE. */
int backend_new(uv_loop_t *loop, const struct backend_config *config, struct backend **backend,
                struct error *error);

/* Listens on our own address and starts dialling, unless it does already. Blocks only to look up
 * our own address. */
int backend_listen(struct backend *backend, struct error *error);

/* Call after every turn of the loop. Follows changes of the members, and listens once there is
 * another one. */
int backend_update(struct backend *backend, struct error *error);

/* Stops every callback at once. The memory goes as the loop runs out. Accepts NULL. */
void backend_close(struct backend *backend);

struct raft_io *backend_io(struct backend *backend);

/* Sends a copy of 'bytes' to another member, in order, at most once, and never behind Raft's
 * traffic. Returns 0, or drops it with -ENOTCONN, -EMSGSIZE or -ENOBUFS (the member is slow). */
int backend_send(struct backend *backend, int member, const void *bytes, size_t size);

/* Likewise for a JSON object with a body, whose bytes it takes. These keep their own order, and
 * share the connection of snapshots, so that no small message waits behind them. */
int backend_send_long(struct backend *backend, int member, const void *bytes, size_t size,
                      struct buffer *body);

/* Whether there is a link for backend_send. A dead machine loses it within two seconds. */
bool backend_connected(const struct backend *backend, int member);

#endif
