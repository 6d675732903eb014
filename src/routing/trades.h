/*
 * Helps the rings that tenants are guessed to send round, at no cost to anybody.
 *
 * Two ports of one tenant on one switch trade their whole columns. So every cable carries as many
 * routes from each switch to each tenant as before, and no other LID's entry changes: whatever
 * traffic treats a tenant's hosts alike, as random pairs and all-to-all do, fares exactly as it
 * did. A trade is made only if one of the two steps shared a cable, and both then share none with
 * any other step. So no step of a job or of a tenant meets more than before, and trading comes to
 * an end.
 */
#ifndef QSM_ROUTING_TRADES_H
#define QSM_ROUTING_TRADES_H

#include "routing/plan.h"

/* 'plan' is checked, before and after, and has an order. 'steps' are the jobs', as they are now. */
int trades_make(struct route_plan *plan, const struct routing_step *steps, struct error *error);

#endif
