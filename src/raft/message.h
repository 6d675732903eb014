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

/* Appends to 'head' and 'body'. A snapshot's body is its data, and is left to the caller. */
void message_encode(const struct raft_message *message, struct buffer *head, struct buffer *body);

/* Fills in all but the sender, and takes 'body' whatever happens. Returns 0 or -EBADMSG. */
int message_decode(const uint8_t *head, size_t size, struct buffer *body,
                   struct raft_message *message);

/* Frees what a received message owns, for one that libraft is not given. */
void message_discard(struct raft_message *message);

#endif
