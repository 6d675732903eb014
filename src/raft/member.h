/*
 * The inside of a cluster member, shared by the files that make it up:
 *
 *   member.c    gives libraft an event, and does the writes and sends that it asks for
 *   cluster.c   start and stop, applying entries, the lease, transfers
 *   election.c  when to campaign and when to vote, and who was last heard
 *   snapshot.c  taking, sending and installing snapshots
 *   join.c      a member that starts with an empty directory
 *
 * libraft is driven through raft_step. Its older raft_start interface ticks on a fixed period,
 * completes requests only on a libuv loop, and is where two snapshots at once crash.
 */
#ifndef QSM_RAFT_MEMBER_H
#define QSM_RAFT_MEMBER_H

#include <raft.h>

#include "base/log.h"
#include "base/rng.h"
#include "raft/cluster.h"
#include "raft/journal.h"

enum {
    HEARTBEAT_MS = 20,
    /* A leader gives up on a silent member, and on a transfer, after this long. */
    CONTACT_MS = 300,
    /* Entries on their way to one member add up to no more than this. */
    WINDOW_BYTES = 4 << 20,
    /* The entry that lists the members is the same in every log, and the only one of its term. */
    FIRST_INDEX = 1,
    FIRST_TERM = 1,
};

struct election {
    struct rng rng;
    uint64_t quiet_us;    /* Until then our acknowledgement may be holding up a lease. */
    uint64_t forget_us;   /* When a follower gives up on its leader. */
    uint64_t campaign_us; /* When to ask for votes, unless we lead. */
    uint64_t elected_us;
    uint64_t replied_us[CLUSTER_MAX_MEMBERS]; /* While we lead. */
    uint64_t heard_term, heard_us;
    uint64_t awake_us, stale_until_us;
};

struct snapshots {
    bool saving; /* From snapshot_begin until it is on disk. */
    uint64_t index, term;
    size_t size;
    size_t bytes_since;
    uint64_t busy_until_us[CLUSTER_MAX_MEMBERS]; /* One is on its way to that member. */
    struct log_limit unreadable;
};

struct join {
    enum { JOIN_DONE, JOIN_ASKING, JOIN_CATCHING_UP } phase;
    unsigned answered, voters; /* A bit for each member. */
    bool history;
    uint64_t highest_term;
    uint64_t goal_term, goal_index; /* The end of that term's leader's log. */
    uint64_t ask_us, complain_us;
};

struct cluster {
    struct raft raft;
    struct raft_io *io;
    const struct runtime *runtime;
    struct cluster_hooks hooks;
    struct cluster_config config;
    struct journal journal;
    struct election election;
    struct snapshots snapshots;
    struct join join;

    uint64_t stored_term, stored_vote;
    uint64_t applied_index, applied_term;
    uint64_t written_us; /* When the disk was last idle, or finished a write. */

    uint64_t lease_end_us;
    struct {
        int heir; /* Or CLUSTER_NOBODY. */
        bool started;
        uint64_t term, end_us;
    } transfer;

    bool failed, closing;
    struct error failure;
    unsigned holds; /* One for the raft_io, and one for each job off the loop. */
    runtime_fn *closed;
    void *closed_arg;
};

static inline uint64_t member_now_us(const struct cluster *cluster)
{
    return runtime_now_us(cluster->runtime);
}

static inline bool member_running(const struct cluster *cluster)
{
    return !cluster->failed && !cluster->closing;
}

static inline raft_id member_id(int member)
{
    return (raft_id)member + 1;
}

static inline int member_number(raft_id id)
{
    return (int)id - 1;
}

/* member.c */

/* Set in the stored term while we may not vote. One write changes both, so no crash parts them. */
#define STORED_TERM_JOINING (UINT64_C(1) << 62)

void member_fail(struct cluster *cluster, const char *what, const char *why);
void member_step(struct cluster *cluster, struct raft_event *event);
void member_store_vote(struct cluster *cluster);
/* Sends 'message', with its entries taken from the journal. Losing it is no error. */
void member_send(struct cluster *cluster, const struct raft_message *message);
void member_receive(struct raft_io *io, struct raft_message *message);
void member_list(const struct cluster *cluster, struct raft_configuration *configuration);
int member_leader(const struct cluster *cluster);
/* How many entries fit in WINDOW_BYTES. */
unsigned member_window(const struct cluster *cluster);
/* How much of our log that member has acknowledged; zero unless we lead. */
uint64_t member_match(const struct cluster *cluster, int member);

/* cluster.c */

/* Does what an event from the raft_io has made possible. */
void cluster_settle(struct cluster *cluster);
void cluster_release(struct cluster *cluster);

/* election.c. Each _tick does what is due, and returns when to call it again. */

void election_init(struct cluster *cluster);
uint64_t election_tick(struct cluster *cluster);
/* Campaigns without delay, in a cluster that has never had a leader. */
void election_found(struct cluster *cluster);
/* Notes a message, and returns whether libraft may see it. */
bool election_admit(struct cluster *cluster, const struct raft_message *message);
/* Follows every step, with the role, term and vote from before it. */
void election_observe(struct cluster *cluster, int state, uint64_t term, uint64_t vote);

/* snapshot.c */

void snapshot_take_if_due(struct cluster *cluster);
void snapshot_send(struct cluster *cluster, int member);
bool snapshot_is_under_way(const struct cluster *cluster, int member);
void snapshot_install(struct cluster *cluster, const struct raft_update *update);
bool snapshot_is_intact(const struct raft_buffer *data);
/* Gives 'data' to the state machine. */
void snapshot_restore(struct cluster *cluster, uint64_t index, uint64_t term,
                      struct raft_buffer data);
void snapshot_free(struct raft_snapshot *snapshot);

/* join.c */

void join_init(struct cluster *cluster, uint64_t stored_term);
uint64_t join_tick(struct cluster *cluster);
/* Notes a message, and returns whether libraft may see it. */
bool join_admit(struct cluster *cluster, const struct raft_message *message);

#endif
