/*
 * One TLS 1.3 connection that carries frames.
 * Both prove that they hold the shared key, and an ephemeral key exchange keeps past traffic
 * secret. A frame is two 32-bit big-endian sizes, a head, and a body. The socket is read and
 * written only as fast as the other end keeps up, and a bounded amount in each turn of the loop.
 */
#ifndef QSM_RAFT_CHANNEL_H
#define QSM_RAFT_CHANNEL_H

#include <uv.h>

#include "base/buffer.h"
#include "base/runtime.h"
#include "raft/peers.h"

enum { CHANNEL_MAX_HEAD_SIZE = 65536 };

struct channel;

struct channel_hooks {
    /* The handshake is done. May be NULL. */
    void (*opened)(void *ctx);
    /* Takes 'body'. Returns false if the frame makes no sense. */
    bool (*received)(void *ctx, const uint8_t *head, size_t size, struct buffer *body);
    /* The channel is gone. 'refusal' is NULL if the connection merely broke or was closed. */
    void (*lost)(void *ctx, const char *refusal);
};

enum { CHANNEL_ACCEPTING = -1 };

/* Takes 'fd', a non-blocking socket that is connected or connecting. 'key' is the number of the key
 * to dial with, or CHANNEL_ACCEPTING. 'keys' and 'hooks' are borrowed. No hook runs before this
 * returns. */
struct channel *channel_new(uv_loop_t *loop, int fd, const struct peers_keys *keys, int key,
                            const struct channel_hooks *hooks, void *ctx);

/* Lets the channel live past its first seconds, and frames have bodies. */
void channel_admit(struct channel *channel, size_t max_body_size);

/* Ends the channel without calling 'lost'. Accepts NULL. */
void channel_close(struct channel *channel);

/* Bytes that were sent and have not reached the kernel. */
size_t channel_backlog(const struct channel *channel);

/* Sends a frame on an open channel. 'head' is copied. 'body' is borrowed until 'done', which may be
 * NULL, and runs when the frame is written or dropped, perhaps at once. No hook runs meanwhile. */
void channel_send(struct channel *channel, const void *head, size_t head_size, const void *body,
                  size_t body_size, runtime_fn *done, void *arg);

#endif
