/* Turns any tables, even empty ones, into checked ones. Only what does not work is changed. */
#ifndef QSM_ROUTING_MEND_H
#define QSM_ROUTING_MEND_H

#include "routing/order.h"
#include "routing/route_set.h"

/*
 * Returns 0, with the highest load over speed in 'peak'; -ENETUNREACH if the order does not connect
 * every pair of hosts; or -EINVAL if the result fails the check.
 */
int route_set_mend(struct route_set *routes, const struct switch_order *order, double *peak,
                   struct error *error);

#endif
