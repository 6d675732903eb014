/* Every switch's table during a run. A table stays borrowed until an entry of it changes. */
#ifndef QSM_ROUTING_ROUTE_SET_H
#define QSM_ROUTING_ROUTE_SET_H

#include "routing/graph.h"

struct route_set {
    const struct switch_graph *graph;
    const uint8_t **tables; /* table_size entries each. */
    uint8_t **owned;        /* The same table if it is ours, else NULL. */
};

void route_set_init_empty(struct route_set *routes, const struct switch_graph *graph);

/* Starts from the old tables, less the entries of LIDs that are no target. */
void route_set_init_old(struct route_set *routes, const struct switch_graph *graph);

/* Likewise from the loaded ones, which it copies. */
void route_set_init_loaded(struct route_set *routes, const struct switch_graph *graph);

/* A draft that borrows the tables of 'other'. */
void route_set_init_like(struct route_set *routes, const struct route_set *other);

/* Takes the tables that were changed in 'draft', which was made like 'routes'. */
void route_set_absorb(struct route_set *routes, struct route_set *draft);

void route_set_close(struct route_set *routes);

/* The table of switch 's', ready to be written. */
uint8_t *route_set_edit(struct route_set *routes, uint32_t s);

void route_set_write(struct route_set *routes, uint16_t lid, const uint8_t *column);

static inline void column_read(const uint8_t *const *tables, uint32_t n, uint16_t lid,
                               uint8_t *column)
{
    for (uint32_t s = 0; s < n; s++) {
        column[s] = tables[s][lid];
    }
}

#endif
