/*
 * Ports whose joins of an IPoIB broadcast group keep being refused. Linux repeats such a join for
 * ever, at most 16 seconds apart, and has no IPoIB meanwhile. Only the master knows of them.
 */
#ifndef QSM_SA_REFUSALS_H
#define QSM_SA_REFUSALS_H

#include "fabric/table.h"

enum { SA_MAX_REFUSED_GROUPS = 10 };

/* The ports that one partition's group refuses. */
struct sa_refused_group {
    uint16_t pkey;
    size_t n_ports;
    uint64_t port_guid, since_us; /* Of the one that has tried for longest. */
    char reason[200];
};

struct sa_query;

/* Starts zeroed. */
struct sa_refusals {
    struct table *ports;
    uint64_t n_joins; /* Ever refused, of any group. */
};

/* Takes any write that has been served, with its outcome. */
void sa_refusals_note(struct sa_refusals *refusals, const struct sa_query *query, bool is_refused,
                      uint64_t now_us);

/* Forgets the ports that have stopped asking, and returns how many groups it has written. */
size_t sa_refusals_sum(struct sa_refusals *refusals, uint64_t now_us,
                       struct sa_refused_group groups[SA_MAX_REFUSED_GROUPS]);

#endif
