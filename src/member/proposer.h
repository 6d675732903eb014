/*
 * The leader's way into the log: encodes each proposed change off the loop, and submits its entries
 * a few at a time, so that a large change neither holds the loop nor delays heartbeats.
 */
#ifndef QSM_MEMBER_PROPOSER_H
#define QSM_MEMBER_PROPOSER_H

#include "raft/cluster.h"
#include "store/change.h"

struct proposal;

/* Starts zeroed but for 'runtime'. */
struct proposer {
    const struct runtime *runtime;
    struct proposal *queue;
    uint64_t last_id;
    uint64_t awaited_id; /* The same, or zero once proposals have been dropped. */
    unsigned in_flight;  /* Entries that were submitted, and have not come back committed. */
};

/* Queues a change, and returns its ID, which is above 'applied_id'. */
uint64_t proposer_add(struct proposer *proposer, const struct fabric *base,
                      const struct fabric *next, uint64_t applied_id);

/* Forgets what has not been submitted. Work that is still off the loop frees itself. */
void proposer_drop(struct proposer *proposer);

/* Returns when to call again at the latest, or NEVER. */
uint64_t proposer_step(struct proposer *proposer, struct cluster *cluster);

#endif
