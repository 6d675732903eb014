/* SHARP's aggregation nodes. Each lies inside a switch, and only looks like an adapter. */
#ifndef QSM_FABRIC_SHARP_H
#define QSM_FABRIC_SHARP_H

#include "fabric/fabric.h"

/* It goes by NodeInfo, since a description is whatever a host's root has written there. */
static inline bool fabric_is_aggregation_node(const struct fabric_node *node)
{
    enum { MELLANOX = 0x0002c9, AGGREGATION_NODE = 0xcf09 };
    return node->type == MAD_NODE_ADAPTER && node->vendor_id == MELLANOX &&
           node->device_id == AGGREGATION_NODE;
}

#endif
