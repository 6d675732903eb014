/*
 * An old entry is harmless if it could stand in the new column without raising its switch's course
 * (down, then up, then detour). Along any mixture of such entries the course then never rises, and
 * within a course the hops all go one way in the order, or follow new entries alone. Any
 * other old entry is harmless too if no mixture brings data to it, or leads from it back to it.
 */
#include "routing/transition.h"

#include <stdlib.h>
#include <string.h>

#include "routing/ledger.h"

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

enum { NOWHERE = INT32_MAX - 1, SEVERAL };

/*
 * Returns by LID the switch that gives up an entry which still leads to a switch. Where a cable
 * goes, most LIDs have just one, and following its route is far cheaper than reading the column.
 */
static uint32_t *find_moves(const struct route_set *routes)
{
    const struct switch_graph *graph = routes->graph;
    uint32_t *moves = xcalloc(graph->input->table_size, sizeof(*moves));
    for (size_t lid = 0; lid < graph->input->table_size; lid++) {
        moves[lid] = NOWHERE;
    }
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
                if (old[lid] != new[lid] &&
                    leads_to(&graph->input->switches[s], old[lid]) != ROUTING_NO_SWITCH) {
                    moves[lid] = moves[lid] == NOWHERE ? s : SEVERAL;
                }
            }
        }
    }
    return moves;
}

static enum course course_from(const struct route_set *routes, const struct switch_order *order,
                               const struct destination *destination, uint32_t s)
{
    enum course course = COURSE_DOWN;
    for (bool descended = false; s != destination->owner;) {
        uint32_t next = switch_graph_peer(routes->graph, s, routes->tables[s][destination->lid]);
        bool climbs = order->place[next] < order->place[s];
        course = !climbs ? course : descended ? COURSE_DETOUR : COURSE_UP;
        descended |= !climbs;
        s = next;
    }
    return course;
}

/* Searches the ways that packets for one LID can take while each entry is old or new. */
struct mixture {
    const struct route_set *routes;
    uint16_t lid;
    bool *is_seen;
    uint32_t *queue, count;
};

static void mixture_init(struct mixture *m, const struct route_set *routes)
{
    *m = (struct mixture){
        .routes = routes,
        .is_seen = xcalloc(routes->graph->n, sizeof(bool)),
        .queue = xcalloc(routes->graph->n, sizeof(uint32_t)),
    };
}

static void mixture_close(struct mixture *m)
{
    free(m->is_seen);
    free(m->queue);
}

static void visit(struct mixture *m, uint32_t s)
{
    if (s != ROUTING_NO_SWITCH && !m->is_seen[s]) {
        m->is_seen[s] = true;
        m->queue[m->count++] = s;
    }
}

static void begin_search(struct mixture *m, uint32_t s)
{
    while (m->count > 0) {
        m->is_seen[m->queue[--m->count]] = false;
    }
    visit(m, s);
}

static bool meets_data(struct mixture *m, const struct destination *destination, uint32_t s)
{
    const struct routing_switch *switches = m->routes->graph->input->switches;
    begin_search(m, s);
    for (uint32_t i = 0; i < m->count && destination->port != 0; i++) {
        const struct routing_switch *sw = &switches[m->queue[i]];
        if (m->routes->graph->senders[m->queue[i]] != 0) {
            return true;
        }
        for (const struct routing_link *link = sw->links + 1; link <= sw->links + sw->n_ports;
             link++) {
            if (link->peer != ROUTING_NO_SWITCH &&
                (old_entry(&switches[link->peer], m->lid) == link->peer_port ||
                 m->routes->tables[link->peer][m->lid] == link->peer_port)) {
                visit(m, link->peer);
            }
        }
    }
    return false;
}

static bool leads_back(struct mixture *m, uint32_t next, uint32_t s)
{
    begin_search(m, next);
    for (uint32_t i = 0; i < m->count; i++) {
        const struct routing_switch *sw = &m->routes->graph->input->switches[m->queue[i]];
        visit(m, leads_to(sw, old_entry(sw, m->lid)));
        visit(m, leads_to(sw, m->routes->tables[m->queue[i]][m->lid]));
    }
    return m->is_seen[s];
}

void transition_find_conflicts(const struct route_set *routes, const struct switch_order *order,
                               bool *clear_first)
{
    const struct switch_graph *graph = routes->graph;
    uint32_t *moves = find_moves(routes);
    uint8_t *column = xmalloc(graph->n);
    uint8_t *courses = xmalloc(graph->n + 1);
    struct column_trace trace;
    struct mixture m;
    mixture_init(&m, routes);
    column_trace_init(&trace, graph);
    for (size_t i = 0; i < graph->n_destinations; i++) {
        const struct destination *destination = &graph->destinations[i];
        uint32_t only = moves[destination->lid];
        if (only == NOWHERE) {
            continue;
        }
        m.lid = destination->lid;
        if (only == SEVERAL) {
            column_read(routes->tables, graph->n, destination->lid, column);
            switch_order_classify(order, graph, destination, column, &trace, courses);
        } else {
            const struct routing_switch *sw = &graph->input->switches[only];
            uint32_t next = leads_to(sw, old_entry(sw, destination->lid));
            column[only] = routes->tables[only][destination->lid];
            courses[only] = course_from(routes, order, destination, only);
            courses[next] = course_from(routes, order, destination, next);
        }
        for (uint32_t s = only == SEVERAL ? 0 : only; s <= only && s < graph->n; s++) {
            const struct routing_switch *sw = &graph->input->switches[s];
            unsigned old = old_entry(sw, destination->lid);
            uint32_t next = leads_to(sw, old);
            if (old == column[s] || next == ROUTING_NO_SWITCH || clear_first[s]) {
                continue;
            }
            bool rises = courses[next] == COURSE_DETOUR ||
                         switch_order_step(order, s, next, courses[next]) > courses[s];
            clear_first[s] = s == destination->owner || next == s ||
                             (rises && (meets_data(&m, destination, s) || leads_back(&m, next, s)));
        }
    }
    column_trace_close(&trace);
    mixture_close(&m);
    free(moves);
    free(column);
    free(courses);
}

bool transition_pauses_data(const struct route_set *routes, const bool *clear_first)
{
    const struct switch_graph *graph = routes->graph;
    struct mixture m;
    bool pauses = false;
    mixture_init(&m, routes);
    for (uint32_t s = 0; s < graph->n; s++) {
        for (size_t i = 0; clear_first[s] && i < graph->n_destinations && !pauses; i++) {
            m.lid = graph->destinations[i].lid;
            pauses = old_entry(&graph->input->switches[s], m.lid) != routes->tables[s][m.lid] &&
                     meets_data(&m, &graph->destinations[i], s);
        }
    }
    mixture_close(&m);
    return pauses;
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

/* The draft differs far less from the checked 'routes' than from the old tables. */
static struct routing_ledger *check_draft(const struct route_set *draft,
                                          const struct route_set *routes)
{
    struct switch_graph graph = *draft->graph;
    struct routing_input input = *graph.input;
    struct routing_switch *switches = xmemdup(input.switches, graph.n * sizeof(*switches));
    for (uint32_t s = 0; s < graph.n; s++) {
        if (switches[s].old_table != routes->tables[s]) {
            switches[s].old_row = NULL;
        }
        switches[s].old_table = routes->tables[s];
        switches[s].old_size = input.table_size;
    }
    input.switches = switches;
    input.ledger = routes->ledger;
    graph.input = &input;
    struct route_audit audit;
    struct error ignored; /* Something has failed as well, and its repair cannot wait. */
    route_audit_init(&audit, &graph);
    struct routing_ledger *ledger = routing_ledger_check(&audit, draft->tables, &ignored);
    route_audit_close(&audit);
    free(switches);
    return ledger;
}

bool transition_hold_back(struct route_set *routes, const struct switch_graph *whole)
{
    uint32_t *moves = find_moves(routes);
    uint8_t *column = xmalloc(whole->n);
    struct route_set draft;
    struct column_trace trace;
    bool any = false;
    route_set_init_like(&draft, routes);
    draft.graph = whole;
    column_trace_init(&trace, whole);
    for (size_t i = 0; i < whole->n_destinations; i++) {
        const struct destination *to = &whole->destinations[i];
        uint32_t only = moves[to->lid];
        if (only < whole->n && flow_load(to, column_flow(whole, draft.tables, to, only)) != 0) {
            any = true;
        } else if (only < whole->n) {
            route_set_edit(&draft, only)[to->lid] =
                old_entry(&whole->input->switches[only], to->lid);
        } else if (only == SEVERAL) {
            any |= hold_back_column(&draft, to, column, &trace);
        }
    }
    struct routing_ledger *ledger = any ? check_draft(&draft, routes) : NULL;
    if (ledger != NULL) {
        route_set_absorb(routes, &draft);
        routes->ledger = ledger;
        routes->graph = whole;
    }
    column_trace_close(&trace);
    route_set_close(&draft);
    free(column);
    free(moves);
    return ledger != NULL;
}
