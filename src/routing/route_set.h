/* Every switch's table during a run. A table stays borrowed until an entry of it changes. */
#ifndef QSM_ROUTING_ROUTE_SET_H
#define QSM_ROUTING_ROUTE_SET_H

#include "routing/graph.h"

struct route_set {
    const struct switch_graph *graph;
    const uint8_t **tables;        /* table_size entries each. */
    uint8_t **owned;               /* The same table if it is ours, else NULL. */
    struct routing_ledger *ledger; /* Owned. NULL unless the tables are as they were checked. */
    bool is_installed;             /* It began as the old tables, so each change costs a packet. */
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

/* The switch behind 'port' of 's', if its route to 'lid' comes in by that port; or "no switch". */
static inline uint32_t column_feeder(const struct switch_graph *graph, const uint8_t *const *tables,
                                     uint16_t lid, uint32_t s, unsigned port)
{
    uint32_t peer = graph->peer[graph->first[s] + port];
    bool feeds =
        peer != graph->n && tables[peer][lid] == graph->input->switches[s].links[port].peer_port;
    return feeds ? peer : graph->n;
}

/* The senders whose data for 'destination' passes 's', which must not lie on a loop. */
uint32_t column_flow(const struct switch_graph *graph, const uint8_t *const *tables,
                     const struct destination *destination, uint32_t s);

#endif
