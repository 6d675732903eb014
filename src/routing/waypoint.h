/*
 * Tables on the way from one order to another, where the entries cannot go straight to their goal.
 *
 * Tables that obey the same order can always replace each other in stages. So the order changes a
 * little at a time, and each waypoint's routes obey it as it is before and after: they keep off the
 * cables that turn round. First the goal's top switch moves up along one path. Then each waypoint
 * settles the switches that have a neighbour above them in both orders.
 */
#ifndef QSM_ROUTING_WAYPOINT_H
#define QSM_ROUTING_WAYPOINT_H

#include "routing/routing.h"

struct waypoint {
    uint8_t **tables; /* By switch. */
    uint32_t *ranks;  /* By switch: the order after it. */
    size_t n_switches;
};

/*
 * The input's old tables and memos are the goal, and 'ranks' give the present order. Returns false
 * if there is no waypoint, as can be if an order has several tops. It must be closed either way.
 */
bool waypoint_init(struct waypoint *waypoint, const struct routing_input *input,
                   const uint32_t *ranks);
void waypoint_close(struct waypoint *waypoint);

#endif
