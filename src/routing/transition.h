/* Finds the switches whose old entries could form a loop together with the new ones. */
#ifndef QSM_ROUTING_TRANSITION_H
#define QSM_ROUTING_TRANSITION_H

#include "routing/order.h"
#include "routing/route_set.h"

/*
 * 'routes' must be checked and obey 'order'. Sets clear_first[s] so that, once the changed entries
 * of those switches are cleared, no mixture of old and new entries has a forwarding or credit loop.
 */
void transition_find_conflicts(const struct route_set *routes, const struct switch_order *order,
                               bool *clear_first);

#endif
