#include "routing/foreign.h"

#include <stdlib.h>

#include "routing/audit.h"
#include "routing/levels.h"
#include "routing/mend.h"

/* Whether a route between hosts passes through 's' between two switches that have no key yet. */
static bool is_transit(const struct route_audit *audit, const uint64_t *keys, uint32_t s)
{
    const struct switch_graph *graph = audit->graph;
    const struct routing_switch *sw = &graph->input->switches[s];
    for (unsigned in = 1; in <= sw->n_ports; in++) {
        uint32_t from = switch_graph_peer(graph, s, in);
        for (unsigned out = 1; keys[from] == 0 && out <= sw->n_ports; out++) {
            if (keys[switch_graph_peer(graph, s, out)] == 0 &&
                route_audit_turns(audit, graph->first[from] + sw->links[in].peer_port, out)) {
                return true;
            }
        }
    }
    return false;
}

/* The order to keep to where the routes leave a choice: the last one, or else that of a tree. */
static void prefer_order(const struct switch_graph *graph, uint32_t *preferred)
{
    uint64_t *keys = xcalloc(graph->n, sizeof(*keys));
    bool ranked = true;
    for (uint32_t s = 0; s < graph->n; s++) {
        keys[s] = graph->input->switches[s].old_memo.rank;
        ranked &= keys[s] != 0;
    }
    if (!ranked) {
        levels_find(graph, graph->most_hosts / 4 + 1, preferred);
        levels_order_from_leaf(graph, preferred, keys);
    }
    sort_by_key(keys, graph->n, preferred);
    free(keys);
}

/*
 * No route descends to the lowest switch and climbs again, so none passes through it. Taking such a
 * switch away never hinders the rest, so this finds an order whenever there is one.
 */
static bool find_order(const struct route_audit *audit, struct switch_order *order)
{
    const struct switch_graph *graph = audit->graph;
    uint32_t *preferred = xcalloc(graph->n, sizeof(*preferred));
    uint64_t *keys = xcalloc(graph->n + 1, sizeof(*keys));
    uint32_t left = graph->n;
    keys[graph->n] = UINT64_MAX;
    prefer_order(graph, preferred);
    for (uint32_t before = 0; left > 0 && left != before;) {
        before = left;
        for (uint32_t i = graph->n; i-- > 0;) {
            uint32_t s = preferred[i];
            if (keys[s] == 0 && !is_transit(audit, keys, s)) {
                keys[s] = left--;
            }
        }
    }
    if (left == 0) {
        switch_order_init(order, graph, keys);
    }
    free(preferred);
    free(keys);
    return left == 0;
}

/* Gives the switches without hosts that have no entry the first port toward one that has. */
static bool extend_column(const struct switch_graph *graph, const uint8_t *column, uint8_t *next)
{
    bool grew = false;
    for (uint32_t s = 0; s < graph->n; s++) {
        next[s] = column[s];
        for (unsigned port = 1;
             next[s] == NO_ROUTE && graph->senders[s] == 0 && port <= graph->max_ports; port++) {
            uint32_t peer = switch_graph_peer(graph, s, port);
            if (peer != graph->n && column[peer] != NO_ROUTE) {
                next[s] = port;
                grew = true;
            }
        }
    }
    return grew;
}

/* OpenSM's ftree and updn give spines no route to each other's LIDs. No data takes those. */
static void join_spines(struct route_set *routes)
{
    const struct switch_graph *graph = routes->graph;
    uint8_t *column = xmalloc(graph->n);
    uint8_t *next = xmalloc(graph->n);
    for (size_t i = 0; i < graph->n_destinations; i++) {
        const struct destination *destination = &graph->destinations[i];
        for (bool grew = destination->port == 0; grew;) {
            column_read(routes->tables, graph->n, destination->lid, column);
            grew = extend_column(graph, column, next);
            route_set_write(routes, destination->lid, next);
        }
    }
    free(column);
    free(next);
}

int foreign_load(struct route_plan *plan, const struct switch_graph *graph, struct error *error)
{
    struct route_audit audit;
    *plan = (struct route_plan){.method = "loaded from a file"};
    route_set_init_loaded(&plan->routes, graph);
    join_spines(&plan->routes);
    route_audit_init(&audit, graph);
    int status = route_audit_all(&audit, plan->routes.tables, error);
    if (status == 0) {
        find_order(&audit, &plan->order);
    } else {
        route_plan_close(plan);
    }
    route_audit_close(&audit);
    return status;
}

/* A new host is routed like another on its switch, which adds no turn. Returns whether all were. */
static bool copy_neighbours(struct route_set *routes, const bool *broken)
{
    const struct switch_graph *graph = routes->graph;
    uint16_t *models = xcalloc(graph->n, sizeof(*models));
    uint8_t *column = xmalloc(graph->n);
    bool copied = true;
    for (size_t i = 0; i < graph->n_destinations; i++) {
        if (!broken[i] && graph->destinations[i].port != 0) {
            models[graph->destinations[i].owner] = graph->destinations[i].lid;
        }
    }
    for (size_t i = 0; i < graph->n_destinations && copied; i++) {
        const struct destination *destination = &graph->destinations[i];
        if (broken[i]) {
            column_read(routes->tables, graph->n, destination->lid, column);
            copied = column[0] == NO_ROUTE && memcmp(column, column + 1, graph->n - 1) == 0 &&
                     models[destination->owner] != 0;
            column_read(routes->tables, graph->n, models[destination->owner], column);
            column[destination->owner] = destination->port;
            route_set_write(routes, destination->lid, column);
        }
    }
    free(models);
    free(column);
    return copied;
}

static const char *keep(struct route_plan *plan, struct route_audit *audit, const bool *broken)
{
    const struct switch_graph *graph = audit->graph;
    struct error ignored;
    size_t n_broken = 0;
    for (size_t i = 0; i < graph->n_destinations; i++) {
        n_broken += broken[i] && graph->destinations[i].port != 0;
    }
    if (route_audit_has_credit_loop(audit)) {
        return "found a credit loop";
    }
    if (n_broken > graph->n_host_lids / 2) {
        return "found most routes broken";
    }
    if (memchr(broken, true, graph->n_destinations) != NULL) {
        plan->method = "kept as they were found, with the missing ones added";
    }
    bool sound = find_order(audit, &plan->order)
                     ? route_set_mend(&plan->routes, &plan->order, &plan->peak, &ignored) == 0
                     : copy_neighbours(&plan->routes, broken) &&
                           route_audit_finish(audit, plan->routes.tables, broken, &ignored) == 0;
    return sound ? NULL : "foreign routes beyond repair";
}

const char *foreign_adopt(struct route_plan *plan, const struct switch_graph *graph)
{
    struct route_audit audit;
    bool *broken = xcalloc(graph->n_destinations, sizeof(*broken));
    *plan = (struct route_plan){.method = "kept as they were found, since they pass the check"};
    route_set_init_old(&plan->routes, graph);
    route_audit_init(&audit, graph);
    route_audit_survey(&audit, plan->routes.tables, broken);
    const char *objection = keep(plan, &audit, broken);
    if (objection != NULL) {
        route_plan_close(plan);
    }
    route_audit_close(&audit);
    free(broken);
    return objection;
}
