/*
 * A cluster of tallies on a simulated clock. After every event it checks that no two members hold a
 * lease, that a term has one leader, that all apply the same entries, and that none has failed.
 */
#ifndef QSM_TESTS_RIG_H
#define QSM_TESTS_RIG_H

#include "base/rng.h"
#include "unit/raft/memory_io.h"
#include "unit/raft/tally.h"

struct rig_member {
    struct rig *rig;
    struct cluster *cluster; /* NULL while it is down. */
    struct peers peers;
    int n_listed; /* On its command line. */
    unsigned floor_ms;
    struct tally tally;
    struct memory_host *host;
    struct runtime runtime;
    uint64_t step_us, paused_until_us;
    uint64_t promised_us; /* The end of the last lease that it reported and did not give up. */
};

struct rig {
    uint64_t seed, now_us;
    struct rng rng;
    int n_members;
    unsigned snapshot_entries;
    uint64_t offload_us;
    bool greedy;   /* Every member wants the lease all the time. */
    bool may_fail; /* A failed member is not a failed test. */
    struct memory_net *net;
    struct rig_member members[CLUSTER_MAX_MEMBERS];

    struct rig_event *events;
    uint64_t *history; /* The hash after each entry that anyone has applied. */
    size_t n_applied, capacity;
    uint64_t leader_term;
    int leader;
};

/* Every member is down. */
struct rig *rig_new(uint64_t seed, int n_members, unsigned snapshot_entries);
/* Every member is up and votes, and one leads. */
struct rig *rig_new_formed(uint64_t seed, int n_members, unsigned snapshot_entries);
void rig_free(struct rig *rig);

int rig_try_start(struct rig *rig, int member, struct error *error);
void rig_start(struct rig *rig, int member);
/* Provides one more machine, which is down and lists all so far. Returns its number. */
int rig_add_machine(struct rig *rig);
/* Loses the log of a member that is down. */
void rig_wipe(struct rig *rig, int member);
/* One try, as cluster_add() or cluster_remove(). Fails with -EAGAIN while nobody leads. */
int rig_try_change(struct rig *rig, int member, bool add, struct error *error);
/* The power fails. */
void rig_crash(struct rig *rig, int member);
/* The process dies, and its connections close. */
void rig_kill(struct rig *rig, int member);
void rig_pause(struct rig *rig, int member, uint64_t ms);
/* These act on both directions. */
void rig_cut(struct rig *rig, int a, int b, bool cut);
void rig_isolate(struct rig *rig, int member, bool cut);

void rig_run(struct rig *rig, uint64_t ms);
struct cluster_state rig_state(const struct rig *rig, int member);
/* The running member that leads in the highest term, or CLUSTER_NOBODY. */
int rig_leader(const struct rig *rig);
int rig_await_leader(struct rig *rig);
int rig_transfer(struct rig *rig, int from, int to);
/* Submits that many random bytes. */
int rig_submit(struct rig *rig, int member, size_t size);
/* Has the leader commit that many small entries, one after another. */
void rig_commit(struct rig *rig, unsigned count);
/* Waits until every running member votes, and has applied all that anyone ever has. */
void rig_await_agreement(struct rig *rig);

#endif
