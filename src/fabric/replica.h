/* How the manager and the administrator reach the replicated state. Used on the loop only. */
#ifndef QSM_FABRIC_REPLICA_H
#define QSM_FABRIC_REPLICA_H

#include "fabric/fabric.h"

struct replica {
    void *ctx;
    /* What has been committed. It changes only between turns of the loop, a whole change at once.
     */
    const struct fabric *state;
    /*
     * Replicates the rows in which 'next' differs from 'base', as one change, and returns a ticket.
     * Both are copied. Other rows are left alone, so writers of different tables never collide.
     * Changes commit in the order of their proposal. If mastership ends first, the outcome is
     * unknown, and the caller is told to stop.
     */
    uint64_t (*propose)(void *ctx, const struct fabric *base, const struct fabric *next);
    /* Whether the change with that ticket is in 'state'. */
    bool (*committed)(void *ctx, uint64_t ticket);
};

#endif
