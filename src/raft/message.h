/*
 * Raft's messages as bytes: a small head, and a body that holds the entries or the snapshot. The
 * two are apart so that a snapshot is never copied. libraft's heap is the C library's, so what is
 * allocated here may be freed there.
 */
#ifndef QSM_RAFT_MESSAGE_H
#define QSM_RAFT_MESSAGE_H

#include <raft.h>

#include "base/buffer.h"

/* A type that no member sends. A raft_io may deliver it to say that the sender has closed its
 * connection, as the kernel does for a process that dies. It is a hint, and may be wrong. */
#define MESSAGE_HANG_UP ((enum raft_message_type)0)

/* The worst that has been seen lately. */
struct slowness {
    uint64_t round_trip_us, flush_us, pause_us;
    uint64_t floor_us; /* An operator's, for the election timeout. */
};

/* Ends the head. Release 0.1.0 does not read that far, and in its messages all of this is zero. */
struct timing {
    uint64_t sent_us; /* On the sender's clock. */
    /* The 'sent_us' of the last message that came the other way, and how long ago it came. */
    uint64_t echo_us, echo_delay_us;
    uint64_t promise_us;   /* What a leader asks for. */
    uint64_t lease_end_us; /* What a follower grants, on the leader's clock. */
    struct slowness worst;
    uint64_t flush_us, writing_us, pause_us, n_pauses,
        quorum_trip_us; /* See struct cluster_pace. */
    bool is_full;       /* The sender's disk. */
    bool has_committed; /* See cluster_can_commit(). */
};

struct message {
    struct raft_message raft;
    struct timing timing; /* Left out if 'sent_us' is zero. */
};

/* For one that has passed through a raft_io. */
static inline const struct message *message_of(const struct raft_message *raft)
{
    return (const struct message *)raft;
}

/* Appends to 'head' and 'body'. A snapshot's body is its data, and is left to the caller. */
void message_encode(const struct message *message, struct buffer *head, struct buffer *body);

/* Fills in all but the sender, and takes 'body' whatever happens. Returns 0 or -EBADMSG. */
int message_decode(const uint8_t *head, size_t size, struct buffer *body, struct message *message);

/* Frees what a received message owns, for one that libraft is not given. */
void message_discard(struct raft_message *message);

#endif
