/*
 * Leads from one sound table set to another in stages. Within a stage the switches may take their
 * blocks in any sequence: each mixture delivers from everywhere, and has no credit loop.
 */
#ifndef QSM_ROUTING_STAGES_H
#define QSM_ROUTING_STAGES_H

#include "routing/routing.h"

struct routing_stage {
    uint8_t **tables; /* By switch, owned; NULL where 'now' stands. */
    uint32_t *ranks;  /* By switch, owned: an order that the stage obeys. NULL for the goal's. */
    size_t n_switches;
    bool is_last;    /* Then the goal's tables are the ones to take. */
    bool must_clear; /* No safe stage is left, so this last one needs its changes cleared first. */
    uint64_t interrupted; /* Then, the routes between hosts that pause for it. */
};

/*
 * The input's old tables and ranks are the goal, and are checked. 'now' has as many entries, and
 * 'ranks' are those that came with it.
 */
void routing_stage_init(struct routing_stage *stage, const struct routing_input *input,
                        const uint8_t *const *now, const uint32_t *ranks);
void routing_stage_close(struct routing_stage *stage);

#endif
