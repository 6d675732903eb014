/* The edits that nobody asks for: groups that must exist, leases that end, and registrations whose
 * port has left the fabric or the partition. */
#ifndef QSM_SA_UPKEEP_H
#define QSM_SA_UPKEEP_H

#include "sa/ledger.h"

/* Starts zeroed. */
struct sa_upkeep {
    struct table *deadlines; /* The end of each lease on our clock, by the service's ID. */
    uint64_t expiry_us;      /* No lease ends before this. */
    bool needs_sweep;
    bool has_lost_alias; /* Only services and subscriptions can still name it. */
    uint64_t next_sweep_us;
};

void sa_upkeep_close(struct sa_upkeep *upkeep);

/* Every member calls this for each change of the committed state. */
void sa_upkeep_notice(struct sa_upkeep *upkeep, const struct fabric *old, const struct fabric *new,
                      uint64_t now_us);

/* Only the master calls this. Returns when to call again, or NEVER. */
uint64_t sa_upkeep_step(struct sa_upkeep *upkeep, struct sa_ledger *ledger, uint64_t now_us);

#endif
