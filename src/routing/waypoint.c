#include "routing/waypoint.h"

#include <stdlib.h>

#include "routing/mend.h"

#define UNSETTLED (UINT64_C(1) << 32) /* Added to a rank, as a key in the next order. */

/* The goal's input, whose links are marked as drained where the waypoint may not use them. */
struct passage {
    struct routing_input input;
    struct routing_switch *switches;
    struct routing_link *links; /* By channel. */
    const struct switch_graph *whole;
    const uint32_t *ranks;
    uint64_t *keys;    /* Of the next order. */
    uint32_t *partner; /* By switch: a neighbour whose cable may turn and stay in use, or none. */
};

/* The switch behind a channel, unless the goal keeps off that cable. */
static uint32_t neighbour(const struct passage *p, uint32_t channel)
{
    return p->links[channel].drained ? p->whole->n : p->whole->peer[channel];
}

static bool is_used(const struct routing_switch *sw, unsigned port)
{
    return !bits_get(sw->old_memo.spare, port) ||
           memchr(sw->old_table, (int)port, sw->old_size) != NULL;
}

static void copy_input(struct passage *p)
{
    const struct switch_graph *graph = p->whole;
    p->input = *graph->input;
    p->input.switches = p->switches = xmemdup(p->input.switches, graph->n * sizeof(*p->switches));
    p->input.ledger = NULL;
    p->links = xcalloc(graph->n_channels, sizeof(*p->links));
    for (uint32_t s = 0; s < graph->n; s++) {
        const struct routing_switch *sw = &graph->input->switches[s];
        p->switches[s].links = p->links + graph->first[s];
        for (unsigned port = 0; port <= sw->n_ports; port++) {
            struct routing_link *link = &p->links[graph->first[s] + port];
            *link = sw->links[port];
            link->drained = switch_graph_peer(graph, s, port) != graph->n && !is_used(sw, port) &&
                            !is_used(&graph->input->switches[link->peer], link->peer_port);
        }
    }
}

/* Turns round one path from 'top' upward. Returns false if it has no way up. */
static bool lift(struct passage *p, uint32_t top)
{
    const struct switch_graph *graph = p->whole;
    for (uint32_t s = top, place = 0; s != graph->n; s = p->partner[s]) {
        uint32_t highest = p->ranks[s];
        p->keys[s] = place++;
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            uint32_t peer = neighbour(p, channel);
            if (peer != graph->n && p->ranks[peer] < highest) {
                highest = p->ranks[peer];
                p->partner[s] = peer;
            }
        }
    }
    return p->partner[top] != graph->n;
}

/* 'goal' lists the switches from its top. */
static void settle(struct passage *p, const uint32_t *goal)
{
    const struct switch_graph *graph = p->whole;
    for (uint32_t i = 1; i < graph->n; i++) {
        uint32_t s = goal[i];
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            uint32_t peer = neighbour(p, channel);
            if (peer != graph->n && p->keys[peer] < i && p->ranks[peer] < p->ranks[s]) {
                p->keys[s] = i;
            }
        }
    }
}

static void find_next_order(struct passage *p, uint32_t *next)
{
    const uint32_t n = p->whole->n;
    uint32_t *sorted = xcalloc(n, sizeof(*sorted));
    for (uint32_t s = 0; s < n; s++) {
        p->keys[s] = p->switches[s].old_memo.rank;
    }
    sort_by_key(p->keys, n, sorted);
    for (uint32_t s = 0; s < n; s++) {
        p->keys[s] = UNSETTLED + p->ranks[s];
        p->partner[s] = n;
    }
    if (!lift(p, sorted[0])) {
        settle(p, sorted);
    }
    sort_by_key(p->keys, n, sorted);
    for (uint32_t i = 0; i < n; i++) {
        next[sorted[i]] = i + 1;
    }
    free(sorted);
}

/* A second top that sinks keeps one of its cables that turn. */
static void hang_tops(struct passage *p, const uint32_t *next)
{
    const struct switch_graph *graph = p->whole;
    for (uint32_t s = 0; s < graph->n; s++) {
        uint32_t parent = graph->n;
        bool is_top = true;
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            uint32_t peer = neighbour(p, channel);
            is_top &= peer == graph->n || p->ranks[peer] > p->ranks[s];
            parent = peer != graph->n && next[peer] < next[s] ? peer : parent;
        }
        p->partner[s] = is_top && p->keys[s] >= UNSETTLED ? parent : p->partner[s];
    }
}

/* Partners' cables stay, since they leave no switch with two ways up. Returns if any cable turns.
 */
static bool close_turning_cables(struct passage *p, const uint32_t *next)
{
    const struct switch_graph *graph = p->whole;
    bool any = false;
    for (uint32_t s = 0; s < graph->n; s++) {
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            uint32_t peer = neighbour(p, channel);
            if (peer != graph->n && (p->ranks[peer] < p->ranks[s]) != (next[peer] < next[s])) {
                p->links[channel].drained = p->partner[s] != peer && p->partner[peer] != s;
                any = true;
            }
        }
    }
    return any;
}

static bool is_connected(const struct passage *p)
{
    const struct switch_graph *graph = p->whole;
    uint32_t *queue = xcalloc(graph->n, sizeof(*queue));
    bool *seen = xcalloc(graph->n + 1, sizeof(*seen));
    uint32_t count = 1;
    seen[0] = seen[graph->n] = true;
    for (const uint32_t *s = queue; s < queue + count; s++) {
        for (uint32_t channel = graph->first[*s]; channel < graph->first[*s + 1]; channel++) {
            if (!seen[neighbour(p, channel)]) {
                seen[queue[count++] = neighbour(p, channel)] = true;
            }
        }
    }
    free(queue);
    free(seen);
    return count == graph->n;
}

/* Keeps those of the goal's routes that fit, and mends the others. */
static bool route(struct passage *p, struct waypoint *waypoint)
{
    struct switch_graph graph;
    struct switch_order order;
    struct route_set routes;
    struct error ignored; /* The entries are cleared instead. */
    double peak;
    switch_graph_init(&graph, &p->input, false);
    for (uint32_t s = 0; s < graph.n; s++) {
        p->keys[s] = p->ranks[s];
    }
    switch_order_init(&order, &graph, p->keys);
    route_set_init_old(&routes, &graph);
    bool found = route_set_mend(&routes, &order, &peak, &ignored) == 0;
    for (uint32_t s = 0; found && s < graph.n; s++) {
        waypoint->tables[s] = xmemdup(routes.tables[s], p->input.table_size);
    }
    route_set_close(&routes);
    switch_order_close(&order);
    switch_graph_close(&graph);
    return found;
}

bool waypoint_init(struct waypoint *waypoint, const struct routing_input *input,
                   const uint32_t *ranks)
{
    struct switch_graph whole;
    switch_graph_init(&whole, input, true);
    *waypoint = (struct waypoint){
        .tables = xcalloc(whole.n, sizeof(*waypoint->tables)),
        .ranks = xcalloc(whole.n, sizeof(*waypoint->ranks)),
        .n_switches = whole.n,
    };
    struct passage p = {
        .whole = &whole,
        .ranks = ranks,
        .keys = xcalloc(whole.n, sizeof(*p.keys)),
        .partner = xcalloc(whole.n, sizeof(*p.partner)),
    };
    copy_input(&p);
    find_next_order(&p, waypoint->ranks);
    hang_tops(&p, waypoint->ranks);
    bool found =
        close_turning_cables(&p, waypoint->ranks) && is_connected(&p) && route(&p, waypoint);
    free(p.switches);
    free(p.links);
    free(p.keys);
    free(p.partner);
    switch_graph_close(&whole);
    return found;
}

void waypoint_close(struct waypoint *waypoint)
{
    for (size_t s = 0; s < waypoint->n_switches; s++) {
        free(waypoint->tables[s]);
    }
    free(waypoint->tables);
    free(waypoint->ranks);
}
