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

/* Whether data may meet an entry that is cleared for that. */
bool transition_pauses_data(const struct route_set *routes, const bool *clear_first);

/*
 * Lets traffic leave drained cables without a pause. Puts the old entry back wherever no host's
 * route passes, since those entries, which go round the cable, are the ones that conflict with old
 * routes. 'whole' is the graph with the drained cables, and becomes that of 'routes'. Returns
 * false, and changes nothing, if no traffic moves or the result fails the check.
 */
bool transition_hold_back(struct route_set *routes, const struct switch_graph *whole);

#endif
