/*
 * The closed form for fat trees: hosts are numbered leaf by leaf, and the digits of a host's number
 * choose its way up at each level. On a full tree no shift of that numbering meets contention.
 */
#ifndef QSM_ROUTING_FAT_TREE_H
#define QSM_ROUTING_FAT_TREE_H

#include "routing/route_set.h"

/*
 * Returns false if the fabric with these 'levels' is no fat tree. Else it inits 'routes' with the
 * routes to the hosts on leaves, unchecked. Those that need a missing or slow cable, and those to a
 * leaf's few surplus hosts, are left to be mended.
 */
bool fat_tree_route(const struct switch_graph *graph, const uint32_t *levels,
                    struct route_set *routes);

#endif
