/*
 * One TLS 1.3 connection that carries frames from the side that dialled to the side that accepted.
 * Both prove that they hold the shared key, and an ephemeral key exchange keeps past traffic
 * secret. A frame is two 32-bit big-endian sizes, a head, and a body. The socket is read and
 * written only as fast as the other end keeps up, and a bounded amount in each turn of the loop.
 */
#ifndef QSM_RAFT_CHANNEL_H
#define QSM_RAFT_CHANNEL_H

#include <uv.h>

#include "base/buffer.h"
#include "base/runtime.h"

enum { CHANNEL_KEY_SIZE = 32, CHANNEL_MAX_HEAD_SIZE = 65536 };

struct channel;

struct channel_hooks {
    /* Accepting side: judges the name that the dialler gives, which is proved only by 'opened'.
     * Returns why not, or NULL after setting the largest body to accept. */
    const char *(*identify)(void *ctx, const char *identity, size_t *max_body_size);
    void (*opened)(void *ctx);
    /* Accepting side. Takes 'body'. Returns false if the frame makes no sense. */
    bool (*received)(void *ctx, const uint8_t *head, size_t size, struct buffer *body);
    /* The channel is gone. 'refusal' is NULL if the connection merely broke or was closed. */
    void (*lost)(void *ctx, const char *refusal);
};

/* Takes 'fd', a non-blocking socket that is connected or connecting. 'identity' is NULL on the
 * accepting side. 'key' and 'hooks' are borrowed. No hook runs before this returns. */
struct channel *channel_new(uv_loop_t *loop, int fd, const uint8_t *key, const char *identity,
                            const struct channel_hooks *hooks, void *ctx);

/* Ends the channel without calling 'lost'. Accepts NULL. */
void channel_close(struct channel *channel);

/* Bytes that were sent and have not reached the kernel. */
size_t channel_backlog(const struct channel *channel);

/* Sends a frame on an open channel. 'head' is copied. 'body' is borrowed until 'done', which may be
 * NULL, and runs when the frame is written or dropped, perhaps at once. No hook runs meanwhile. */
void channel_send(struct channel *channel, const void *head, size_t head_size, const void *body,
                  size_t body_size, runtime_fn *done, void *arg);

#endif
