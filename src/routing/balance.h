/*
 * Chooses routes within an order, one column at a time, by the load that is already placed.
 *
 * A channel's price rises steeply with its load over its speed, and each hop has a price too. So a
 * route is a shortest one, unless a longer one spares a channel that is among the busiest.
 */
#ifndef QSM_ROUTING_BALANCE_H
#define QSM_ROUTING_BALANCE_H

#include "routing/order.h"
#include "routing/route_set.h"

struct balancer;

/* Borrows 'routes' and 'order'. 'loads' are those of the columns that will stay, or NULL. */
struct balancer *balancer_new(struct route_set *routes, const struct switch_order *order,
                              const uint32_t *loads);
void balancer_free(struct balancer *balancer);

/* Adds the load of those routes to 'destination' that work and obey the order. */
void balancer_count(struct balancer *balancer, const struct destination *destination);

/*
 * Routes to 'destination' from every switch that has no such route, and adds the load. Returns
 * false if the order has no way from some host.
 */
bool balancer_complete(struct balancer *balancer, const struct destination *destination);

/* Routes a complete column anew, and keeps that if it evens the loads. Returns whether it did. */
bool balancer_improve(struct balancer *balancer, const struct destination *destination);

/* Finds the highest load over speed, which also sets the price of a hop from now on. */
double balancer_measure(struct balancer *balancer);

#endif
