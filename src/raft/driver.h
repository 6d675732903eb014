/*
 * The inside of a cluster member, shared by the files that make it up:
 *
 *   driver.c    gives libraft an event, and does the writes and sends that it asks for
 *   cluster.c   start and stop, applying entries, transfers
 *   election.c  when to campaign and when to vote, and who was last heard
 *   lease.c     what members promise their leader, and what it makes of that
 *   timers.c    how slow the site is, and the timers that follow
 *   votes.c     storing the term and the vote
 *   snapshot.c  taking, sending and installing snapshots
 *   join.c      a member that starts with an empty directory
 *   membership.c  who is a member, and changes to that
 *
 * libraft is driven through raft_step. Its older raft_start interface ticks on a fixed period,
 * completes requests only on a libuv loop, and is where two snapshots at once crash.
 */
#ifndef QSM_RAFT_DRIVER_H
#define QSM_RAFT_DRIVER_H

#include <raft.h>

#include "base/log.h"
#include "base/rng.h"
#include "raft/cluster.h"
#include "raft/internals.h"
#include "raft/io.h"
#include "raft/journal.h"
#include "raft/log_files.h"
#include "raft/timers.h"

enum {
    HEARTBEAT_MS = 20,
    /* The election timeout and the promise on healthy machines, and those of release 0.1.0. */
    BASE_TIMEOUT_US = 150000,
    /* Entries on their way to one member add up to no more than this. */
    WINDOW_BYTES = 4 << 20,
    /* Each member writes the first entry for itself. It is the only one of its term. */
    FIRST_INDEX = 1,
    FIRST_TERM = 1,
    SNAPSHOT_DIGEST_SIZE = 32,
};

struct election {
    struct rng rng;
    uint64_t forget_us;   /* When a follower gives up on its leader. */
    uint64_t campaign_us; /* When to ask for votes, unless we lead. */
    uint64_t elected_us;
    uint64_t replied_us[PEERS_MAX]; /* While we lead. */
    uint64_t heard_term, heard_us;
    unsigned n_pre_votes, n_votes; /* Our tries since there last was a leader. */
    bool has_yielded;              /* To another candidate, since our last try. */
    uint64_t excused_us;           /* The last campaign that was put off because we woke late. */
};

struct lease {
    uint64_t wanted_promise_us; /* What the timers call for. */
    /* What we have promised. */
    uint64_t quiet_us; /* Until then we neither vote nor campaign. */
    uint64_t granted_term, granted_to, granted_us;
    bool is_parting;
    /* What we have been promised, while we lead. */
    uint64_t promised_us[PEERS_MAX];
    uint64_t committed_us; /* The end of the lease that our last commit gave us. */
    uint64_t void_index;   /* There is no lease until a later entry has committed. */
    uint64_t asked_us;
    bool is_asking;
};

struct votes {
    struct vote stored, written; /* On disk, and last sent there. */
    unsigned n_writes;
    struct raft_message held[PEERS_MAX]; /* For that member, unless 'server_id' is zero. */
};

struct snapshots {
    bool saving; /* From snapshot_begin until it is on disk. */
    uint64_t index, term;
    size_t size;
    size_t bytes_since;
    unsigned n_stored; /* Since we started. */
    bool is_damaged;   /* The one on disk. */
    bool is_remedy;    /* It was saved in place of a damaged one, and has not been read back. */
    uint64_t busy_until_us[PEERS_MAX]; /* One is on its way to that member. */
};

struct join {
    enum { JOIN_DONE, JOIN_ASKING, JOIN_CATCHING_UP } phase;
    unsigned answered, voters; /* A bit for each member. */
    bool history;
    int n_voters, n_learners; /* The most that a member with a log has counted. */
    uint64_t highest_term;
    uint64_t goal_term, goal_index; /* The end of that term's leader's log. */
    uint64_t ask_us, complain_us;
    uint64_t asked_us[PEERS_MAX]; /* When that member last asked us. */
};

struct membership {
    struct raft_configuration applied;
    uint64_t index; /* Of the list in force, unless that is 'applied'. */
};

struct cluster {
    struct raft raft;
    struct raft_io *io;
    const struct runtime *runtime;
    struct cluster_hooks hooks;
    struct cluster_config config;
    struct peers *peers;
    struct membership membership;
    struct journal journal;
    struct election election;
    struct timers timers;
    struct lease lease;
    struct votes votes;
    struct snapshots snapshots;
    struct join join;

    uint64_t applied_index, applied_term;

    struct {
        int heir; /* Or CLUSTER_NOBODY. */
        bool started;
        uint64_t term, end_us;
    } transfer;

    bool failed, damaged, closing;
    struct error failure;
    unsigned holds; /* One for the raft_io, and one for each job off the loop. */
    runtime_fn *closed;
    void *closed_arg;
};

static inline uint64_t driver_now_us(const struct cluster *cluster)
{
    return runtime_now_us(cluster->runtime);
}

static inline bool driver_running(const struct cluster *cluster)
{
    return !cluster->failed && !cluster->closing;
}

static inline raft_id raft_id_of(const struct cluster *cluster, int member)
{
    return cluster->peers->all[member].id;
}

static inline int member_of_id(const struct cluster *cluster, raft_id id)
{
    return peers_find_id(cluster->peers, id);
}

static inline bool driver_votes(const struct cluster *cluster, int member)
{
    return cluster->peers->all[member].role == PEER_VOTER;
}

/* Whether no vote counts but our own. */
static inline bool driver_is_sole(const struct cluster *cluster)
{
    return driver_votes(cluster, cluster->peers->self) &&
           peers_count(cluster->peers, PEER_VOTER) == 1;
}

/* A leader gives up on a member that is silent for this long. */
static inline uint64_t driver_contact_us(const struct cluster *cluster)
{
    return 2 * cluster->timers.in_force.election_us;
}

/* driver.c */

/* Set in the stored term while we may not vote. One write changes both, so no crash parts them. */
#define STORED_TERM_JOINING (UINT64_C(1) << 62)

void driver_fail(struct cluster *cluster, const char *what, const char *why);
/* For a raft_io's status, which may say that a file is damaged. */
void driver_fail_io(struct cluster *cluster, const char *what, int status);
void driver_step(struct cluster *cluster, struct raft_event *event);
/* Sends 'message', with its entries taken from the journal. Losing it is no error. */
void driver_send(struct cluster *cluster, const struct raft_message *message);
void driver_receive(struct raft_io *io, struct raft_message *message);
int driver_leader(const struct cluster *cluster);
/* How much of our log that member has acknowledged; zero unless we lead. */
uint64_t driver_match(const struct cluster *cluster, int member);
/* Of a time for each member, the latest that a majority reach. We count as reaching any. */
uint64_t driver_quorum_us(const struct cluster *cluster, const uint64_t times_us[PEERS_MAX]);

/* cluster.c */

/* Does what an event from the raft_io has made possible. */
void cluster_settle(struct cluster *cluster);
void cluster_release(struct cluster *cluster);
bool cluster_is_leading(const struct cluster *cluster);
/* Whether we lead a term in which an entry has committed, and have not stalled since. */
bool cluster_can_commit(const struct cluster *cluster);
void cluster_submit_barrier(struct cluster *cluster);

/* election.c. Each _tick does what is due, and returns when to call it again. */

void election_init(struct cluster *cluster);
uint64_t election_tick(struct cluster *cluster);
/* Campaigns without delay, in a cluster that has never had a leader. */
void election_found(struct cluster *cluster);
/* Notes a message, and returns whether libraft may see it. */
bool election_admit(struct cluster *cluster, const struct raft_message *message);
/* Follows every step, with the role, term and vote from before it. */
void election_observe(struct cluster *cluster, int state, uint64_t term, uint64_t vote);
/* Our term and vote have reached the disk. */
void election_note_stored(struct cluster *cluster);
/* We have granted that pre-vote. */
void election_note_rival(struct cluster *cluster, const struct raft_request_vote *request);
/* A leader sends to every member at once. */
void election_beat_now(struct cluster *cluster);

/* lease.c */

void lease_init(struct cluster *cluster);
uint64_t lease_length_us(uint64_t promise_us);
unsigned lease_promise_to_store_ms(const struct cluster *cluster);
/* For a message that we send, and one that libraft is about to see. */
void lease_stamp(struct cluster *cluster, struct message *message);
void lease_hear(struct cluster *cluster, int member, const struct message *message);
/* The member has lost its log, and its promises with it. */
void lease_forget(struct cluster *cluster, int member);
/* An entry of our own has committed. */
void lease_note_commit(struct cluster *cluster, uint64_t submitted_us);
/* As far as promises go, whether or not we may use it. */
uint64_t lease_end_us(const struct cluster *cluster);
void lease_step_down(struct cluster *cluster);
/* Comes before a transfer. */
void lease_give_up(struct cluster *cluster);

/* votes.c */

/* Begins a write, if anything has changed. */
void votes_store(struct cluster *cluster);
bool votes_are_stored(const struct cluster *cluster);
/* Returns whether the message may leave now. It may be amended, or kept for later. */
bool votes_let_out(struct cluster *cluster, int member, struct raft_message *message);

/* snapshot.c */

void snapshot_take_if_due(struct cluster *cluster);
void snapshot_send(struct cluster *cluster, int member);
bool snapshot_is_under_way(const struct cluster *cluster, int member);
void snapshot_install(struct cluster *cluster, const struct raft_update *update);
bool snapshot_is_intact(const struct raft_buffer *data);
/* Gives 'data' to the state machine. */
void snapshot_restore(struct cluster *cluster, const struct raft_snapshot *snapshot,
                      struct raft_buffer data);

/* membership.c */

void membership_describe(const struct peers *peers, uint64_t cluster_id,
                         struct raft_configuration *list);
void membership_copy(const struct raft_configuration *from, struct raft_configuration *to);
/* Puts the newest list of the log in force. */
void membership_refresh(struct cluster *cluster);
void membership_apply(struct cluster *cluster, const struct raft_configuration *list);
void membership_apply_entry(struct cluster *cluster, const struct raft_entry *entry);
/* Whether the log is that of another cluster than ours. */
bool membership_is_foreign(const struct peers *peers, const struct log_contents *stored);
bool membership_is_settled(const struct cluster *cluster);
/* Makes the changes that a leader makes unasked. */
void membership_lead(struct cluster *cluster);

/* join.c */

void join_init(struct cluster *cluster, uint64_t stored_term);
uint64_t join_tick(struct cluster *cluster);
/* Whether we may not vote yet, or could not after a restart. */
bool join_is_under_way(const struct cluster *cluster);
bool join_is_report(const struct raft_message *message);
/* A report that asks nothing, and that a member with a log ignores. */
void join_tell(struct cluster *cluster, int member);
/* Notes a message, and returns whether libraft may see it. */
bool join_admit(struct cluster *cluster, const struct raft_message *message);

#endif
