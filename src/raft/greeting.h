/*
 * What a member says on a new connection, once TLS has proved that it holds the key, and what the
 * other end makes of it. Nothing else is read from a connection until its greeting is accepted.
 */
#ifndef QSM_RAFT_GREETING_H
#define QSM_RAFT_GREETING_H

#include "base/buffer.h"
#include "raft/peers.h"

struct greeting {
    uint64_t cluster_id; /* Zero from a member that has never held a log. */
    uint64_t founders;   /* A digest of the members' names. */
    unsigned stream;
    struct peer from;
    char to[CLUSTER_NAME_SIZE];
};

void greeting_write(const struct peers *peers, int to, unsigned stream, struct buffer *out);

/* Returns NULL, or why the sender is refused. 'cluster_id' is the one that we go by. */
const char *greeting_read(const struct peers *peers, uint64_t cluster_id, const uint8_t *bytes,
                          size_t size, struct greeting *greeting);

#endif
