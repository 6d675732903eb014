/*
 * The Raft log as files in one directory. Every call blocks, and what it wrote is on disk when it
 * returns 0. Failures are negative errnos, and -EBADMSG means damage.
 *
 *   term      the term, the vote and the longest promise (raft/io.h)
 *   snapshot  the latest snapshot
 *   N.log     entries, from index N on
 *   end       the last index that is known to have reached the disk
 *
 * 'end' tells damage from a write that a power loss cut short: a bad entry after it was never
 * acknowledged, and is dropped. The term, the snapshot and the entries may each be used by a thread
 * of their own. A sector is taken to be written whole or not at all.
 */
#ifndef QSM_RAFT_LOG_FILES_H
#define QSM_RAFT_LOG_FILES_H

#include <raft.h>

#include "base/error.h"
#include "raft/io.h"

struct log_files;

/* What a raft_io loads. Starts zeroed. */
struct log_contents {
    raft_term term;
    raft_id vote;
    unsigned promise_ms;
    struct raft_snapshot *snapshot;
    raft_index start_index;
    struct raft_entry *entries;
    size_t count;
};

void log_contents_close(struct log_contents *contents);
void snapshot_free(struct raft_snapshot *snapshot);

/* Makes the directory if it is missing. */
int log_files_open(const char *directory, struct log_files **files);
void log_files_free(struct log_files *files);

/* Comes before any write. What it returns is on disk. Damaged files are left as they are. */
int log_files_load(struct log_files *files, struct log_contents *contents, struct error *error);

int log_files_put_term(struct log_files *files, const struct vote *vote);

/* After a failure none of the entries is there, and the call may be repeated. */
int log_files_append(struct log_files *files, const struct raft_entry *entries, size_t count);
/* Drops the entries from 'index' on. */
int log_files_truncate(struct log_files *files, uint64_t index);
/* Drops the files that hold no entry after 'index'. */
int log_files_compact(struct log_files *files, uint64_t index);

int log_files_put_snapshot(const struct log_files *files, const struct raft_snapshot *snapshot);
/* The same, in place of every entry. */
int log_files_install_snapshot(struct log_files *files, const struct raft_snapshot *snapshot);
/* Returns -ENOENT if there is none. Its data carries a checksum of its own, not checked here. */
int log_files_get_snapshot(const struct log_files *files, struct raft_snapshot **snapshot);

#endif
