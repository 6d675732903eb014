/*
 * What a table set gives to traffic, as the mean share of its link that a host gets. A cable is
 * shared evenly among the flows that cross it, and a flow goes at the pace of its worst cable.
 * The patterns are drawn from a fixed seed, so the same tables give the same figures.
 */
#ifndef QSM_ROUTING_BANDWIDTH_H
#define QSM_ROUTING_BANDWIDTH_H

#include "routing/graph.h"

/* All hosts talk in random pairs, again and again until about 'flows' have been counted. */
double bandwidth_of_pairs(const struct switch_graph *graph, const uint8_t *const *tables,
                          size_t flows);

/* Likewise for scattered jobs of 32 ports that each send round a ring, at its slowest step's pace.
 */
double bandwidth_of_rings(const struct switch_graph *graph, const uint8_t *const *tables,
                          size_t flows);

#endif
