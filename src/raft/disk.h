/*
 * The disk half of a raft_io. Once the log is loaded, nothing is written on the loop.
 * libraft's own half is not used: it checksums entries and closes segments on the loop, and
 * takes damage in its newest segment for an unfinished write.
 *
 * A write that finds the disk full is tried again until there is room. Meanwhile the raft_io's
 * 'capacity' is one of enum cluster_capacity. Damage is RAFT_CORRUPT.
 */
#ifndef QSM_RAFT_DISK_H
#define QSM_RAFT_DISK_H

#include <raft.h>
#include <uv.h>

#include "base/error.h"
#include "base/runtime.h"
#include "raft/io.h"

/* Fills in 'impl' and every method of 'io' but 'start', 'send' and 'close'. */
int disk_open(uv_loop_t *loop, const char *directory, struct cluster_io *io, struct error *error);

/* Cancels the writes that have not begun, and calls 'closed' from the loop after the others. */
void disk_close(struct raft_io *io, runtime_fn *closed, void *arg);

#endif
