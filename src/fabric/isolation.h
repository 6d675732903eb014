/* Which hosts their P_Key tables keep apart. */
#ifndef QSM_FABRIC_ISOLATION_H
#define QSM_FABRIC_ISOLATION_H

#include "fabric/fabric.h"

/* Whether the wanted tables of some two hosts share no partition in which either is full. */
bool isolation_exists(const struct fabric *fabric);

struct isolation_change {
    uint64_t n_opened; /* Pairs of hosts that come to reach each other. */
    bool is_large;     /* They are a hundred, or much of what a small fabric kept apart. */
    bool is_partial;   /* They were too many to count, and there may be more. */
};

/* Compares two tables of struct fabric_pkeys for the hosts of 'fabric'. */
struct isolation_change isolation_compare(const struct fabric *fabric, const struct table *old,
                                          const struct table *new);

#endif
