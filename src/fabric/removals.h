/*
 * Rows of the replicated state (fabric/fabric.h): changes of P_Keys that are under way.
 *
 * A wanted table forgets a key as soon as it is planned away. A removal remembers it until the port
 * can no longer use it, whoever is master by then.
 */
#ifndef QSM_FABRIC_REMOVALS_H
#define QSM_FABRIC_REMOVALS_H

#include "fabric/fabric.h"

enum { REMOVALS_FORMAT = 2 };

/* As fabric_orders.needs_plan: nothing is out of date but the keys of the unplanned ports. */
enum { FABRIC_NEEDS_KEYS = 3 };

/* A port whose keys an edit has changed since the last plan. Keyed by its GUID. */
struct fabric_unplanned_port {
    uint64_t guid;
};

/* Keys that a running port is not to have, and may still be using. Keyed by its GUID. */
struct fabric_removal {
    uint64_t guid;
    uint16_t keys[];
};

/* 'row' may be NULL. */
static inline struct fabric_keys removals_keys(const struct fabric_removal *row)
{
    return row == NULL
               ? (struct fabric_keys){0}
               : (struct fabric_keys){row->keys, (row_size(row) - sizeof(*row)) / sizeof(uint16_t)};
}

#endif
