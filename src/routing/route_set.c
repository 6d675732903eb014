#include "routing/route_set.h"

#include <stdlib.h>
#include <string.h>

static void init_arrays(struct route_set *routes, const struct switch_graph *graph)
{
    *routes = (struct route_set){.graph = graph};
    routes->tables = xcalloc(graph->n, sizeof(*routes->tables));
    routes->owned = xcalloc(graph->n, sizeof(*routes->owned));
}

static uint8_t *add_empty_table(struct route_set *routes, uint32_t s)
{
    size_t size = routes->graph->input->table_size;
    routes->tables[s] = routes->owned[s] = memset(xmalloc(size), NO_ROUTE, size);
    return routes->owned[s];
}

void route_set_init_empty(struct route_set *routes, const struct switch_graph *graph)
{
    init_arrays(routes, graph);
    for (uint32_t s = 0; s < graph->n; s++) {
        add_empty_table(routes, s);
    }
}

static void clear_lids(struct route_set *routes, size_t from, size_t end)
{
    for (uint32_t s = 0; from < end && s < routes->graph->n; s++) {
        const uint8_t *run = routes->tables[s] + from;
        if (run[0] != NO_ROUTE || memcmp(run, run + 1, end - from - 1) != 0) {
            memset(route_set_edit(routes, s) + from, NO_ROUTE, end - from);
        }
    }
}

static void clear_unused_lids(struct route_set *routes)
{
    const struct switch_graph *graph = routes->graph;
    size_t from = 0;
    for (size_t i = 0; i < graph->n_destinations; i++) {
        clear_lids(routes, from, graph->destinations[i].lid);
        from = graph->destinations[i].lid + 1;
    }
    clear_lids(routes, from, graph->input->table_size);
}

void route_set_init_old(struct route_set *routes, const struct switch_graph *graph)
{
    size_t size = graph->input->table_size;
    init_arrays(routes, graph);
    routes->is_installed = true;
    for (uint32_t s = 0; s < graph->n; s++) {
        const struct routing_switch *sw = &graph->input->switches[s];
        if (sw->old_table == NULL) {
            add_empty_table(routes, s);
        } else if (sw->old_size != size) {
            memcpy(add_empty_table(routes, s), sw->old_table, MIN(size, sw->old_size));
        } else {
            routes->tables[s] = sw->old_table;
        }
    }
    clear_unused_lids(routes);
}

void route_set_init_loaded(struct route_set *routes, const struct switch_graph *graph)
{
    route_set_init_empty(routes, graph);
    for (uint32_t s = 0; s < graph->n; s++) {
        const struct routing_switch *sw = &graph->input->switches[s];
        if (sw->loaded_table != NULL) {
            memcpy(routes->owned[s], sw->loaded_table,
                   MIN(graph->input->table_size, sw->loaded_size));
        }
    }
    clear_unused_lids(routes);
}

void route_set_init_like(struct route_set *routes, const struct route_set *other)
{
    init_arrays(routes, other->graph);
    memcpy(routes->tables, other->tables, other->graph->n * sizeof(*routes->tables));
}

static void drop_ledger(struct route_set *routes)
{
    routing_ledger_free(routes->ledger);
    routes->ledger = NULL;
}

void route_set_absorb(struct route_set *routes, struct route_set *draft)
{
    drop_ledger(routes);
    for (uint32_t s = 0; s < routes->graph->n; s++) {
        if (draft->owned[s] != NULL) {
            free(routes->owned[s]);
            routes->tables[s] = routes->owned[s] = draft->owned[s];
            draft->owned[s] = NULL;
        }
    }
}

void route_set_close(struct route_set *routes)
{
    for (uint32_t s = 0; routes->owned != NULL && s < routes->graph->n; s++) {
        free(routes->owned[s]);
    }
    drop_ledger(routes);
    free(routes->owned);
    free(routes->tables);
    *routes = (struct route_set){0};
}

uint8_t *route_set_edit(struct route_set *routes, uint32_t s)
{
    drop_ledger(routes);
    if (routes->owned[s] == NULL) {
        routes->owned[s] = xmemdup(routes->tables[s], routes->graph->input->table_size);
        routes->tables[s] = routes->owned[s];
    }
    return routes->owned[s];
}

void route_set_write(struct route_set *routes, uint16_t lid, const uint8_t *column)
{
    for (uint32_t s = 0; s < routes->graph->n; s++) {
        if (routes->tables[s][lid] != column[s]) {
            route_set_edit(routes, s)[lid] = column[s];
        }
    }
}

uint32_t column_flow(const struct switch_graph *graph, const uint8_t *const *tables,
                     const struct destination *destination, uint32_t s)
{
    uint32_t *stack = xmalloc(graph->n * sizeof(*stack));
    uint32_t flow = 0;
    stack[0] = s;
    for (uint32_t depth = destination->port != 0; depth > 0;) {
        s = stack[--depth];
        flow += graph->senders[s];
        for (unsigned port = 1; port <= graph->input->switches[s].n_ports; port++) {
            uint32_t from = column_feeder(graph, tables, destination->lid, s, port);
            if (from != graph->n) {
                stack[depth++] = from;
            }
        }
    }
    free(stack);
    return flow;
}
