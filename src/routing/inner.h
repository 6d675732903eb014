/*
 * Routes to and from aggregation nodes count as no load, but in a large tree thousands of them turn
 * at one leaf. Where that would make a cable much the busiest, the routes beside them make way.
 */
#ifndef QSM_ROUTING_INNER_H
#define QSM_ROUTING_INNER_H

#include "routing/plan.h"

/* 'plan' is checked, before and after. It routes at most so many 'columns' anew. */
int inner_routes_spare(struct route_plan *plan, size_t columns, struct error *error);

#endif
