/*
 * One member of a Raft cluster: a replicated log, a leader, and the leader's lease.
 *
 * This is libraft with guards around its hazards. It does no I/O of its own: the disk and the
 * network are a raft_io from the caller (raft/backend.h in the daemon), and time and threads come
 * from the runtime. Everything here runs on the loop. Members are numbered from 0 in the order of
 * their names, and member N has the Raft ID N + 1.
 */
#ifndef QSM_RAFT_CLUSTER_H
#define QSM_RAFT_CLUSTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/runtime.h"

enum {
    CLUSTER_MAX_MEMBERS = 7,
    CLUSTER_NAME_SIZE = 64,
    CLUSTER_NOBODY = -1,
    CLUSTER_MAX_ENTRY_SIZE = 1000000,
    CLUSTER_LEASE_MS = 100,
};

struct cluster;
struct raft_io;

/* The state machine. No hook may call back into the cluster. */
struct cluster_hooks {
    void *ctx;
    /* A committed entry, exactly as submitted, in order. A restart delivers entries again. */
    void (*apply)(void *ctx, uint64_t index, const uint8_t *bytes, size_t size);
    /* Returns an immutable view of all that was applied, or NULL to be asked again later. */
    void *(*snapshot_begin)(void *ctx);
    /* Appends the view to 'image'. Runs off the loop. */
    void (*snapshot_write)(const void *view, struct buffer *image);
    void (*snapshot_end)(void *view);
    /* The state becomes an image from snapshot_write. The hook takes its bytes, and is quick. */
    void (*restore)(void *ctx, struct buffer *image);
};

struct cluster_config {
    const char *const *names; /* Sorted. Borrowed for the cluster's life. */
    int n_members;
    int self;
    unsigned snapshot_entries; /* Entries between snapshots; 0 for the default. */
};

struct cluster_state {
    int leader; /* Or CLUSTER_NOBODY. */
    uint64_t term;
    /* We lead, every entry of earlier terms has been given to 'apply', and no transfer is on. */
    bool leading;
    bool transferring;
    uint64_t commit_index;
    /* The latest sign of life from a leader of a term before this one, or from this term's while
     * another member leads it. We count as alive for as long as we led with a quorum. */
    uint64_t heard_term, heard_us;
    bool joining; /* We started with no log, and may not vote yet. */
};

/* Takes over 'io', which must outlive the cluster. 'runtime' is borrowed, the rest is copied.
 * The hook 'restore' may run before this returns. After a failure, 'io' is still the caller's. */
int cluster_new(const struct cluster_config *config, struct raft_io *io,
                const struct runtime *runtime, const struct cluster_hooks *hooks,
                struct cluster **cluster, struct error *error);

/* Stops and frees the cluster, then calls 'closed'. No hook but snapshot_* runs after this. */
void cluster_close(struct cluster *cluster, runtime_fn *closed, void *arg);

/* Call after every turn of the loop. Returns when to call at the latest, or NEVER. */
uint64_t cluster_step(struct cluster *cluster);

/* Why this member cannot go on (a damaged log, say), or NULL. */
const char *cluster_failure(const struct cluster *cluster);

struct cluster_state cluster_state(const struct cluster *cluster);

/* Appends a copy of 'bytes' to the log. It has committed when 'apply' sees it; if 'leading' ends
 * first, the outcome is unknown. Returns -EPERM unless leading, -EMSGSIZE or -ENOSPC. */
int cluster_submit(struct cluster *cluster, const uint8_t *bytes, size_t size);

/* Until when no other member can lead; in the past if that is not known. */
uint64_t cluster_lease_end_us(const struct cluster *cluster);

/* Says that there is something to send: renews the lease if it is over or half spent. */
void cluster_want_lease(struct cluster *cluster);

/* Drops the lease and moves leadership. Watch cluster_state() for the outcome. Returns -EPERM
 * unless leading, or -EINVAL unless 'member' is another member. */
int cluster_transfer(struct cluster *cluster, int member);

#endif
