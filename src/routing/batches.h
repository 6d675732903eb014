/*
 * Works on the columns of a large fabric in one order, on all cores. 'count' shares, up to
 * PARALLEL_MAX, take a few hosts each and then pool their loads. The result depends on their
 * number, but not on that of the cores.
 */
#ifndef QSM_ROUTING_BATCHES_H
#define QSM_ROUTING_BATCHES_H

#include "routing/balance.h"

/* 'routes' are empty. Returns the highest load over speed, or INFINITY if hosts are cut apart. */
double batches_route(struct route_set *routes, const struct switch_order *order, size_t count);

/* As balancer_refine() of all columns. It brings 'loads', which are those of 'routes', up to date.
 */
void batches_refine(struct route_set *routes, const struct switch_order *order, size_t count,
                    uint32_t *loads, struct refinement how);

/* Routes to the switches' own LIDs, which no entry names yet. They add no load to 'loads'. */
void batches_route_switches(struct route_set *routes, const struct switch_order *order,
                            size_t count, const uint32_t *loads);

#endif
