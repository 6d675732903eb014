/* Slow disks, long links and members that stutter, and how long the world then takes. */
#ifndef QSM_TESTS_SLOWNESS_H
#define QSM_TESTS_SLOWNESS_H

#include "cluster/world.h"

/* 'link_ms' is for all that the machine sends. Zeros make it healthy. */
void slowness_set(struct machine *machine, uint64_t flush_ms, uint64_t link_ms);
void slowness_set_all(struct world *world, uint64_t flush_ms, uint64_t link_ms);

/* Whoever is master stands still for 'pause_ms' in every 'period_ms'. Zeros mean never. */
struct stutter {
    uint64_t pause_ms, period_ms, next_us;
};

/* Runs until every port is Active and every route right, under one master with a quorum.
 * 'stutter' may be NULL. Returns how long that took, or NEVER after 'limit_us'. */
uint64_t slowness_await_repair(struct world *world, struct stutter *stutter, uint64_t limit_us);

#endif
