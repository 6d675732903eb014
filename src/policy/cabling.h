/* How a fabric differs from a cabling plan, as the steps that would mend it. Pure. */
#ifndef QSM_POLICY_CABLING_H
#define QSM_POLICY_CABLING_H

#include "fabric/cable_plan.h"

/* In the order in which they are listed. */
enum miscabling {
    CABLING_SWAPPED,
    CABLING_MOVED,
    CABLING_EXTRA,
    CABLING_ABSENT, /* A device with all its cables. */
    CABLING_MISSING,
    CABLING_SLOW,
    CABLING_REPLACED, /* No fault. */
};

struct cable_end {
    uint64_t guid; /* Of the node. Zero if it is absent, and the plan gives none. */
    uint8_t port;
    const char *name; /* The plan's, or empty. */
};

/*
 * 'cable' is as it is plugged in, or as it is planned if it is missing. If it is moved or swapped,
 * its first end stays and its second belongs at 'wanted'. In a swap, 'other' is the far end of the
 * cable that is there now. An absent or replaced device is the first end.
 */
struct cabling_problem {
    enum miscabling kind;
    struct cable_end cable[2], wanted, other;
    uint32_t mbps, wanted_mbps; /* If it is slow. */
    uint32_t n_cables;          /* Of an absent device. */
};

/* Borrows names from the plan. */
struct cabling_report {
    struct cabling_problem *problems;
    size_t count, capacity;
    size_t n_right;      /* Planned cables that are in place. */
    bool has_hosts;      /* Otherwise the plan is of switches alone, and no host is extra. */
    bool knows_adapters; /* It tells a host's adapters apart. */
};

/* The caller frees the problems. */
struct cabling_report cabling_compare(const struct cable_plan *plan, const struct fabric *fabric);

#endif
