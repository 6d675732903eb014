/* A state machine for tests: it counts entries and hashes them in order. */
#ifndef QSM_TESTS_TALLY_H
#define QSM_TESTS_TALLY_H

#include "raft/cluster.h"

struct tally {
    struct tally_state {
        uint64_t hash, count;
    } state;
    size_t ballast; /* Bytes added to each image. */
    bool busy;      /* Refuses to begin a snapshot. */
    unsigned n_restores, n_views;
    /* Optional: called after each change of the state. */
    void (*changed)(struct tally *tally);
};

struct cluster_hooks tally_hooks(struct tally *tally);

/* The state that follows 'state' once an entry is applied. */
struct tally_state tally_add(struct tally_state state, const uint8_t *bytes, size_t size);

#endif
