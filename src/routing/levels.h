/* Finds a fabric's leaves from its cabling and its hosts, and the orders that follow from them. */
#ifndef QSM_ROUTING_LEVELS_H
#define QSM_ROUTING_LEVELS_H

#include "routing/graph.h"

/*
 * Gives each switch its hops from the nearest leaf. Leaves are switches with at least 'min_hosts'
 * that are not cabled to a fuller leaf, and any that are cabled as one of those is.
 */
void levels_find(const struct switch_graph *graph, uint32_t min_hosts, uint32_t *levels);

/* The order by height: the highest level is the top. */
void levels_order_by_height(const struct switch_graph *graph, const uint32_t *levels,
                            uint64_t *keys);

/*
 * The same, but one leaf and everything above it are turned over, so that the leaf is the top. In a
 * fat tree this allows the same routes between leaves, and also connects the spines to each other.
 */
void levels_order_from_leaf(const struct switch_graph *graph, const uint32_t *levels,
                            uint64_t *keys);

/*
 * The same, but the leaves and spines of the top leaf's pod take turns in the order. Routes between
 * hosts on spines can then turn at all those leaves, and not only at one. In exchange, the pod's
 * first leaves have fewer ways to each other.
 */
void levels_order_from_pod(const struct switch_graph *graph, const uint32_t *levels,
                           uint64_t *keys);

#endif
