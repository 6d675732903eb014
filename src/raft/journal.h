/*
 * The entries of the Raft log that no snapshot has replaced, in memory. libraft keeps only their
 * terms. An entry is shared with the writes and messages that carry it, and outlives its place in
 * the log for as long as they do.
 */
#ifndef QSM_RAFT_JOURNAL_H
#define QSM_RAFT_JOURNAL_H

#include <raft.h>

struct journal_entry {
    struct raft_entry entry; /* Its buffer is 'bytes', and its batch is this struct. */
    uint64_t submitted_us;   /* Zero unless this process submitted it. */
    unsigned references;
    uint8_t bytes[];
};

/* Starts zeroed. */
struct journal {
    uint64_t offset; /* The index before the first entry. */
    struct journal_entry **entries;
    size_t count, capacity;
    size_t largest; /* No entry has more bytes. */
};

/* Empties the journal and frees its memory. The next entry has the index 'offset' + 1. */
void journal_reset(struct journal *journal, uint64_t offset);

uint64_t journal_last(const struct journal *journal);

/* Returns NULL if there is no such entry. */
struct journal_entry *journal_get(const struct journal *journal, uint64_t index);

/* Puts a copy of 'entry' at 'index', in place of everything from there on. */
struct journal_entry *journal_put(struct journal *journal, uint64_t index,
                                  const struct raft_entry *entry);

/* Drops the entries from 'index' on. */
void journal_truncate(struct journal *journal, uint64_t index);

/* Drops the entries up to and including 'index'. */
void journal_compact(struct journal *journal, uint64_t index);

/* Returns 'count' entries from 'index' on, valid until journal_release. NULL if 'count' is zero. */
struct raft_entry *journal_hold(const struct journal *journal, uint64_t index, unsigned count);
void journal_release(struct raft_entry *entries, unsigned count);

#endif
