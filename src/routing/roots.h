/* Orders that start from one switch. Each other switch has a cable upward, so all pairs connect. */
#ifndef QSM_ROUTING_ROOTS_H
#define QSM_ROUTING_ROOTS_H

#include "routing/graph.h"

/* Lists all switches, those nearest to the hosts first. */
void roots_sort(const struct switch_graph *graph, uint32_t *roots);

void roots_order_by_distance(const struct switch_graph *graph, uint32_t root, uint64_t *keys);

/*
 * Adds, one by one, the switch with the most cables to those above. Few switches then have many
 * cables upward, between which no route may turn, and routes need not crowd around the root.
 */
void roots_order_by_growth(const struct switch_graph *graph, uint32_t root, uint64_t *keys);

/* By hops from the nearest root that the operator has named. Returns false if there is none. */
bool roots_order_by_name(const struct switch_graph *graph, uint64_t *keys);

#endif
