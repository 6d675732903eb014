/* Routes the hosts of a large fabric in one order, on all cores. */
#ifndef QSM_ROUTING_BATCHES_H
#define QSM_ROUTING_BATCHES_H

#include "routing/order.h"
#include "routing/route_set.h"

/*
 * 'routes' are empty. Returns the highest load over speed, or INFINITY if the order cuts hosts
 * apart. 'count' shares, up to PARALLEL_MAX, route one switch's hosts each and then pool their
 * loads. The result depends on their number, but not on that of the cores.
 */
double batches_route(struct route_set *routes, const struct switch_order *order, size_t count);

#endif
