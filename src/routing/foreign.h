/*
 * Tables that the engine did not make: another manager's, or an operator's.
 *
 * Most routing algorithms obey some order of the switches without saying so. If one can be found,
 * the tables are mended like our own from then on. If not, the plan's order stays zeroed, and the
 * tables last only as long as they pass the check.
 */
#ifndef QSM_ROUTING_FOREIGN_H
#define QSM_ROUTING_FOREIGN_H

#include "routing/plan.h"

/* Makes a plan of the loaded tables, as they are but for the routes between spines' own LIDs.
 * Returns 0, or -EINVAL and closes it. */
int foreign_load(struct route_plan *plan, const struct switch_graph *graph, struct error *error);

/* Makes a plan of the old tables, and mends them. Returns NULL, or closes it and says why. */
const char *foreign_adopt(struct route_plan *plan, const struct switch_graph *graph);

#endif
