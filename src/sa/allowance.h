/* What each port has taken of something that all share. */
#ifndef QSM_SA_ALLOWANCE_H
#define QSM_SA_ALLOWANCE_H

#include "fabric/table.h"

/* A port may spend 'at_once', and gets it back at 'per_s' a second. */
struct sa_allowance {
    uint64_t at_once, per_s;
    struct table *restored_us; /* By port: when it will have all of it again. */
};

void sa_allowance_close(struct sa_allowance *allowance);
bool sa_allowance_remains(const struct sa_allowance *allowance, uint64_t port_guid,
                          uint64_t now_us);
/* The amount may be more than remains, and the port then waits that much longer. */
void sa_allowance_spend(struct sa_allowance *allowance, uint64_t port_guid, uint64_t amount,
                        uint64_t now_us);

/* Whether a port that holds 'own' of something may take more, while all hold 'all' of 'limit'. It
 * may hold as much as is still free, so one alone gets half, and many leave room for a newcomer. */
static inline bool sa_has_room(size_t own, size_t all, size_t limit)
{
    return own == 0 || own + all < limit;
}

/* Counts by key, in a table that has no row for zero. */
size_t sa_count(const struct table *counts, uint64_t key);
void sa_count_add(struct table **counts, uint64_t key, int amount);

#endif
