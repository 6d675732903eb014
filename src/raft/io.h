/*
 * What qsm adds to libraft's raft_io, whose own way to store a vote blocks. Every raft_io that a
 * cluster is given is part of a struct cluster_io, and every message that passes through it is part
 * of a struct message (raft/message.h).
 */
#ifndef QSM_RAFT_IO_H
#define QSM_RAFT_IO_H

#include <raft.h>

#include "base/util.h"

/* What a member must remember of its own word. */
struct vote {
    uint64_t term, candidate;
    unsigned promise_ms; /* It has promised no leader longer than this. See lease.c. */
};

struct vote_write {
    struct vote vote;
    void (*done)(struct vote_write *write, int status);
};

struct cluster_io {
    struct raft_io raft;
    unsigned promise_ms; /* As 'load' found it. */
    /* Calls 'done' later, and in order. It waits for no entry, but later entries wait for it. */
    void (*put_vote)(struct raft_io *io, struct vote_write *write);
};

static inline struct cluster_io *cluster_io_of(struct raft_io *io)
{
    return CONTAINER_OF(io, struct cluster_io, raft);
}

#endif
