/*
 * Notices work that has waited too long, and names the cause. Each member looks only at its own
 * work, and tells the others in its report.
 */
#ifndef QSM_MEMBER_STALLS_H
#define QSM_MEMBER_STALLS_H

#include "base/error.h"
#include "sm/holdup.h"

struct member;

/* Starts zeroed. */
struct stalls {
    struct error text; /* Empty while nothing is stalled. */
    uint64_t seen_us, look_us;
    uint64_t asked_us, refused_since_us; /* The lease, to a Set that waits. */
    struct holdup holdup;
    uint64_t holdup_since_us;
    uint64_t slower_since_us; /* Than the member that stalls_quicker_member() names. */
};

/* A Set has asked for the lease. */
void stalls_note_lease(struct member *self);
uint64_t stalls_step(struct member *self);

/* A member that has for a while been much quicker than we are, or CLUSTER_NOBODY. */
int stalls_quicker_member(struct member *self);

#endif
