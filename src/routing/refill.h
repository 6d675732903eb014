/* Moves routes onto cables that have returned, and changes no entry for any other purpose. */
#ifndef QSM_ROUTING_REFILL_H
#define QSM_ROUTING_REFILL_H

#include "routing/order.h"
#include "routing/route_set.h"

/*
 * 'routes' must be checked and obey 'order', and must be checked again afterwards. Routes on
 * channels whose load over speed is above 'goal' are the first to move.
 */
void route_set_refill(struct route_set *routes, const struct switch_order *order,
                      const struct routing_exit *idle, size_t n_idle, double goal);

#endif
