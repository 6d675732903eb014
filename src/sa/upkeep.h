/* The edits that nobody asks for: groups that must exist, leases that end, and registrations whose
 * port has left the fabric or the partition. */
#ifndef QSM_SA_UPKEEP_H
#define QSM_SA_UPKEEP_H

#include "sa/ledger.h"

/* A look at all registrations, while it lasts. */
struct sa_sweep {
    unsigned stage, end; /* Equal between sweeps. */
    struct sa_scan scan;
    struct table *wanted; /* The groups that must exist. */
    struct table *due;    /* Those of them that may not be as they should. */
    uint64_t edits;       /* The ledger's, as the last change to the groups began. */
    bool lacks_mlids;
};

/* Starts zeroed. */
struct sa_upkeep {
    struct table *deadlines; /* The end of each lease on our clock, by the service's ID. */
    uint64_t expiry_us;      /* No lease ends before this. */
    bool needs_sweep;
    /* Where the policy alone says which groups exist, these spare a sweep most of its work. */
    bool has_lost_keys;           /* A port has, or the policy has lost a group. */
    struct table *changed_groups; /* The policy's. */
    bool lacked_mlids;            /* Since the last whole sweep began. */
    bool has_lost_alias;          /* Only services and subscriptions can still name it. */
    uint64_t next_sweep_us;
    struct sa_sweep sweep;
};

void sa_upkeep_close(struct sa_upkeep *upkeep);

/* Every member calls this for each change of the committed state. */
void sa_upkeep_notice(struct sa_upkeep *upkeep, const struct fabric *old, const struct fabric *new,
                      uint64_t now_us);

/* Only the master calls this. Returns false if it has run out of budget. */
bool sa_upkeep_step(struct sa_upkeep *upkeep, struct sa_ledger *ledger, uint64_t now_us,
                    size_t *budget);
/* When to call it again, or NEVER. */
uint64_t sa_upkeep_due_us(const struct sa_upkeep *upkeep);

bool sa_upkeep_is_sweeping(const struct sa_upkeep *upkeep);
void sa_upkeep_end_sweep(struct sa_upkeep *upkeep);

#endif
