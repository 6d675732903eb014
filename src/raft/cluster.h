/*
 * One member of a Raft cluster: a replicated log, a leader, and the leader's lease.
 *
 * This is libraft with guards around its hazards. It does no I/O of its own: the disk and the
 * network are a raft_io from the caller (raft/backend.h in the daemon), and time and threads come
 * from the runtime. Everything here runs on the loop. Members go by their numbers in raft/peers.h.
 */
#ifndef QSM_RAFT_CLUSTER_H
#define QSM_RAFT_CLUSTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/runtime.h"
#include "raft/peers.h"

enum { CLUSTER_MAX_ENTRY_SIZE = 1000000, CLUSTER_MAX_FLOOR_MS = 60000 };

/* What a raft_io says of its disk, in 'capacity'. */
enum cluster_capacity { CLUSTER_NO_ROOM, CLUSTER_NO_ROOM_FOR_SNAPSHOT, CLUSTER_ROOM };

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
    /* Borrowed for the cluster's life, and kept as the log has it. An empty log begins with it. */
    struct peers *peers;
    bool has_history;           /* We have held a log before, so an empty one is no new cluster. */
    unsigned snapshot_entries;  /* Entries between snapshots; 0 for the default. */
    unsigned election_floor_ms; /* The highest of any member counts. */
};

struct cluster_state {
    int leader; /* Or CLUSTER_NOBODY. */
    uint64_t term;
    /* We lead, every entry of earlier terms has been given to 'apply', and no transfer is on. */
    bool leading;
    bool transferring;
    bool established; /* There is a leader, and its entries commit. */
    uint64_t commit_index;
    /* The latest sign of life from a leader of a term before this one, or from this term's while
     * another member leads it. We count as alive for as long as we led with a quorum. */
    uint64_t heard_term, heard_us;
    bool joining;   /* We started with no log, and may not vote yet. */
    bool rejoining; /* And the cluster is known to have one. */
    bool disk_full;
    bool stalled;         /* We lead, but nothing commits: the disks are full, or have hung. */
    bool members_settled; /* No change of members is on its way. */
};

/* What the members have seen at worst lately, and the timers that follow from it. */
struct cluster_timers {
    uint64_t round_trip_us, flush_us, pause_us;
    uint64_t commit_us;   /* What a commit may take. */
    uint64_t election_us; /* A leader that is silent for this long is replaced. */
    uint64_t lease_us;
};

/* How one member is doing. */
struct cluster_pace {
    bool is_known;      /* Whether it has told us. Release 0.1.0 does not. */
    uint64_t silent_us; /* Since its last message, or NEVER. */
    uint64_t round_trip_us;
    uint64_t flush_us;       /* Its usual one, of late. */
    uint64_t writing_us;     /* How long its disk has been at one write. */
    uint64_t pause_us;       /* Its longest, of late. */
    uint64_t n_pauses;       /* Those of the last minute that would have cost an election. */
    uint64_t quorum_trip_us; /* Its round trip to a majority. */
};

/* Takes over 'io', which must outlive the cluster. 'runtime' is borrowed, the rest is copied.
 * The hook 'restore' may run before this returns. After a failure, 'io' is still the caller's.
 * Returns -EBADMSG if the log or the snapshot is damaged, and -EINVAL if the log is another
 * cluster's, or is gone with nobody to copy it from. */
int cluster_new(const struct cluster_config *config, struct raft_io *io,
                const struct runtime *runtime, const struct cluster_hooks *hooks,
                struct cluster **cluster, struct error *error);

/* Stops and frees the cluster, then calls 'closed'. No hook but snapshot_* runs after this. */
void cluster_close(struct cluster *cluster, runtime_fn *closed, void *arg);

/* Call after every turn of the loop. Returns when to call at the latest, or NEVER. */
uint64_t cluster_step(struct cluster *cluster);

/* Why this member cannot go on (a damaged log, say), or NULL. */
const char *cluster_failure(const struct cluster *cluster);
/* Whether that is damage on its disk. */
bool cluster_is_damaged(const struct cluster *cluster);

struct cluster_state cluster_state(const struct cluster *cluster);

struct cluster_timers cluster_timers(const struct cluster *cluster);
struct cluster_pace cluster_pace(const struct cluster *cluster, int member);
/* How long the oldest entry that has not committed has waited. Zero unless we are the leader. */
uint64_t cluster_commit_wait_us(const struct cluster *cluster);

/* Says that the loop has just stood still on purpose, which the timers must not learn from. */
void cluster_excuse_pause(struct cluster *cluster);

/* Says that we are about to stop. Returns from when even release 0.1.0, if it were started in our
 * place, would keep what we have promised. */
uint64_t cluster_part(struct cluster *cluster);

/* Appends a copy of 'bytes' to the log. It has committed when 'apply' sees it; if 'leading' ends
 * first, the outcome is unknown. Returns -EPERM unless leading, -EMSGSIZE or -ENOSPC. */
int cluster_submit(struct cluster *cluster, const uint8_t *bytes, size_t size);

/* Until when no other member can lead; in the past if that is not known. */
uint64_t cluster_lease_end_us(const struct cluster *cluster);

/* Says that there is something to send: asks for the lease, unless we just have. */
void cluster_want_lease(struct cluster *cluster);

/* Drops the lease and moves leadership. Watch cluster_state() for the outcome. Returns -EPERM
 * unless leading, or -EINVAL unless 'member' is another voter. */
int cluster_transfer(struct cluster *cluster, int member);

/* Changes of members. Each is repeated on the leader for as long as it returns -EAGAIN, and returns
 * 0 once the change has committed. Only another failure is described in 'error'. */

/* The member votes once it has caught up. */
int cluster_add(struct cluster *cluster, const struct peer *new, struct error *error);
/* Gives a member that is not running another address. */
int cluster_move(struct cluster *cluster, const struct peer *new, struct error *error);
/* Returns -EINPROGRESS if it is the leader, which may go but must pass on its leadership first. */
int cluster_remove(struct cluster *cluster, const char *name, struct error *error);

#endif
