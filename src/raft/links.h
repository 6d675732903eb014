/*
 * The connections between members. Each member dials every other once for each stream, sends on
 * what it dialled, and receives on what it accepted, so no stream ever waits behind another. A
 * connection begins with a greeting (raft/greeting.h), and the answer to it.
 */
#ifndef QSM_RAFT_LINKS_H
#define QSM_RAFT_LINKS_H

#include "raft/channel.h"
#include "raft/peers.h"

enum stream { STREAM_RAFT, STREAM_SNAPSHOT, STREAM_MESSAGE, N_STREAMS };

struct links;

struct links_hooks {
    void *ctx;
    /* Takes 'body'. Returns false if the frame makes no sense. */
    bool (*received)(void *ctx, int member, enum stream stream, const uint8_t *head, size_t size,
                     struct buffer *body);
    /* The member's connection to us for STREAM_RAFT has ended. */
    void (*hung_up)(void *ctx, int member);
};

/* Borrows 'peers', to which it adds the members that it has not heard of, and copies the rest. */
struct links *links_new(uv_loop_t *loop, struct peers *peers, const struct peers_keys *keys,
                        const struct links_hooks *hooks);

/* Listens on our own address, unless it does already. Blocks to look it up. */
int links_listen(struct links *links, struct error *error);

/* Follows a change of the peers. */
void links_update(struct links *links);

/* No hook runs after this. The memory goes as the loop runs out. Accepts NULL. */
void links_close(struct links *links);

/* The open channel on which to send to 'member', or NULL. Valid until the loop turns. */
struct channel *links_channel(const struct links *links, int member, enum stream stream);

/* The largest body that a stream accepts. */
size_t links_max_body_size(enum stream stream);

#endif
