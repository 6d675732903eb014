/* What a round should read: where traps came from, what is left over, and a slice of the rest. */
#ifndef QSM_SM_DOUBTS_H
#define QSM_SM_DOUBTS_H

#include "sm/round.h"

/* Traps are lost while their way to us is broken, so every switch is asked this long after that. */
#define DOUBTS_FOLLOW_UP_US (200 * US_PER_MS)

/* Tells the survey of a round that is beginning. */
void doubts_gather(struct master *master, uint64_t now_us);

/* The time between periodic checks. */
uint64_t doubts_period_us(const struct fabric *fabric);

void doubts_take_trap(struct master *master, const struct mad_notice *notice);

/* Everything about a node, its tables too. */
void doubts_read_back(struct master *master, uint64_t node_guid);

#endif
