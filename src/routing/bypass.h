/*
 * Mends a column that has one dead end by changing that one entry. Most columns that cross a failed
 * cable can be mended so, and it takes a look at a few switches where the balancer looks at all.
 */
#ifndef QSM_ROUTING_BYPASS_H
#define QSM_ROUTING_BYPASS_H

#include "routing/audit.h"
#include "routing/order.h"
#include "routing/prices.h"
#include "routing/route_set.h"

/* Takes the columns that need more than one new entry out of 'ends', and out of the audit. */
void bypass_select(struct route_audit *audit, const struct route_set *routes,
                   const struct switch_order *order, uint32_t *ends);

/* Gives 's', which bypass_select() has left in 'ends', its cheapest way, and adds the load. */
void bypass_take(struct route_set *routes, const struct switch_order *order,
                 struct channel_prices *prices, const struct destination *destination, uint32_t s);

#endif
