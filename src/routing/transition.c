/*
 * An old entry is harmless if it could stand in the new column without raising its switch's course
 * (down, then up, then detour). Along any mixture of such entries the course then never rises, and
 * within a course the hops all go one way in the order, or follow new entries alone.
 */
#include "routing/transition.h"

#include <stdlib.h>
#include <string.h>

#include "routing/audit.h"

enum { CHUNK = 64 };

static unsigned old_entry(const struct routing_switch *sw, size_t lid)
{
    return sw->old_table != NULL && lid < sw->old_size ? sw->old_table[lid] : NO_ROUTE;
}

/* Unlike the graph, this counts a cable to the same switch: an old entry may name one. */
static uint32_t leads_to(const struct routing_switch *sw, unsigned port)
{
    return port != 0 && port <= sw->n_ports ? sw->links[port].peer : ROUTING_NO_SWITCH;
}

/* Marks the LIDs for which some switch gives up an entry that still leads to a switch. */
static void find_moved_lids(const struct route_set *routes, bool *moved)
{
    const struct switch_graph *graph = routes->graph;
    for (uint32_t s = 0; s < graph->n; s++) {
        const uint8_t *old = graph->input->switches[s].old_table;
        const uint8_t *new = routes->owned[s];
        size_t size = MIN(graph->input->switches[s].old_size, graph->input->table_size);
        for (size_t from = 0; old != NULL && new != NULL &&from < size; from += CHUNK) {
            size_t end = MIN(from + CHUNK, size);
            if (memcmp(old + from, new + from, end - from) == 0) {
                continue;
            }
            for (size_t lid = from; lid < end; lid++) {
                moved[lid] |= old[lid] != new[lid] &&
                              leads_to(&graph->input->switches[s], old[lid]) != ROUTING_NO_SWITCH;
            }
        }
    }
}

void transition_find_conflicts(const struct route_set *routes, const struct switch_order *order,
                               bool *clear_first)
{
    const struct switch_graph *graph = routes->graph;
    bool *moved = xcalloc(graph->input->table_size, sizeof(*moved));
    uint8_t *column = xmalloc(graph->n);
    uint8_t *courses = xmalloc(graph->n + 1);
    struct column_trace trace;
    column_trace_init(&trace, graph);
    find_moved_lids(routes, moved);
    for (size_t i = 0; i < graph->n_destinations; i++) {
        const struct destination *destination = &graph->destinations[i];
        if (!moved[destination->lid]) {
            continue;
        }
        column_read(routes->tables, graph->n, destination->lid, column);
        switch_order_classify(order, graph, destination, column, &trace, courses);
        for (uint32_t s = 0; s < graph->n; s++) {
            const struct routing_switch *sw = &graph->input->switches[s];
            unsigned old = old_entry(sw, destination->lid);
            uint32_t next = leads_to(sw, old);
            if (old != column[s] && next != ROUTING_NO_SWITCH) {
                clear_first[s] |= s == destination->owner || next == s ||
                                  courses[next] == COURSE_DETOUR ||
                                  switch_order_step(order, s, next, courses[next]) > courses[s];
            }
        }
    }
    column_trace_close(&trace);
    free(moved);
    free(column);
    free(courses);
}

/* Returns whether an entry that carries traffic differs from the old one. */
static bool hold_back_column(struct route_set *draft, const struct destination *destination,
                             uint8_t *column, struct column_trace *trace)
{
    const struct switch_graph *graph = draft->graph;
    bool moves = false;
    column_read(draft->tables, graph->n, destination->lid, column);
    column_trace_follow(trace, graph, destination, column);
    for (uint32_t s = 0; s < graph->n; s++) {
        unsigned old = old_entry(&graph->input->switches[s], destination->lid);
        if (flow_load(destination, trace->flow[s]) == 0) {
            column[s] = old;
        }
        moves |= column[s] != old;
    }
    route_set_write(draft, destination->lid, column);
    return moves;
}

bool transition_hold_back(struct route_set *routes, const struct switch_graph *whole)
{
    bool *moved = xcalloc(whole->input->table_size, sizeof(*moved));
    uint8_t *column = xmalloc(whole->n);
    struct route_set draft;
    struct route_audit audit;
    struct error ignored; /* Something has failed as well, and its repair cannot wait. */
    bool moves = false;
    find_moved_lids(routes, moved);
    route_set_init_like(&draft, routes);
    draft.graph = whole;
    route_audit_init(&audit, whole);
    for (size_t i = 0; i < whole->n_destinations; i++) {
        if (moved[whole->destinations[i].lid]) {
            moves |= hold_back_column(&draft, &whole->destinations[i], column, &audit.trace);
        }
    }
    bool held = moves && route_audit_all(&audit, draft.tables, &ignored) == 0;
    if (held) {
        route_set_absorb(routes, &draft);
        routes->graph = whole;
    }
    route_audit_close(&audit);
    route_set_close(&draft);
    free(column);
    free(moved);
    return held;
}
