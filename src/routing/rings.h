/*
 * Gives each step of a job's rings the emptiest way.
 *
 * An entry may only be exchanged for one that has the same course in the order. So
 * no mixture of old and new entries can loop or lose a packet, and nothing needs to be cleared. A
 * step changes entries for the LID at its end alone, so it moves no other step.
 */
#ifndef QSM_ROUTING_RINGS_H
#define QSM_ROUTING_RINGS_H

#include "routing/plan.h"

/*
 * 'plan' is checked, before and after, and has an order. 'steps' are a copy of the input's, whose
 * replaced entries this brings up to date. 'anew' says that the plan has none of the old changes.
 */
int rings_route(struct route_plan *plan, struct routing_step *steps, bool anew,
                struct error *error);

#endif
