#include "routing/view.h"

#include <stdlib.h>

#include "routing/ledger.h"
#include "routing/wiring.h"

uint32_t routing_view_find(const struct routing_view *view, uint64_t guid)
{
    return routing_wiring_find(view->input.wiring, guid);
}

static void describe_tables(struct routing_switch *sw, const struct fabric *fabric)
{
    const struct fabric_routes *routes = fabric_routes(fabric, sw->guid);
    const struct fabric_loaded_table *loaded = table_get(fabric->loaded_routes, sw->guid);
    sw->is_root = table_get(fabric->roots, sw->guid) != NULL;
    if (routes != NULL) {
        sw->old_row = routes;
        sw->old_table = routes->ports;
        sw->old_size = fabric_routes_size(routes);
        sw->old_memo.rank = routes->rank;
        memcpy(sw->old_memo.lost, routes->lost, sizeof(routes->lost));
        memcpy(sw->old_memo.spare, routes->spare, sizeof(routes->spare));
    }
    if (loaded != NULL) {
        sw->loaded_table = loaded->ports;
        sw->loaded_size = row_size(loaded) - offsetof(struct fabric_loaded_table, ports);
    }
}

void routing_view_init_from(struct routing_view *view, const struct fabric *fabric,
                            const struct routing_ledger *ledger)
{
    struct routing_wiring *wiring =
        routing_wiring_new(fabric, ledger != NULL ? routing_ledger_wiring(ledger) : NULL);
    size_t n = wiring->n_switches;
    *view = (struct routing_view){
        .switches = xcalloc(n, sizeof(*view->switches)),
        .targets = wiring->targets,
        .nodes = xcalloc(n, sizeof(*view->nodes)),
        .links = xcalloc(n, sizeof(*view->links)),
        .all_links = xmemdup(wiring->links, wiring->first[n] * sizeof(*wiring->links)),
    };
    view->input = (struct routing_input){.switches = view->switches,
                                         .n_switches = n,
                                         .targets = wiring->targets,
                                         .n_targets = wiring->n_targets,
                                         .table_size = wiring->table_size,
                                         .engine = fabric_engine(fabric),
                                         .has_loaded = fabric->loaded_routes != NULL,
                                         .ledger = ledger,
                                         .wiring = wiring};
    for (size_t s = 0; s < n; s++) {
        struct routing_switch *sw = &view->switches[s];
        view->nodes[s] = fabric_node(fabric, wiring->guids[s]);
        sw->guid = wiring->guids[s];
        sw->n_ports = view->nodes[s]->n_ports;
        sw->links = view->links[s] = view->all_links + wiring->first[s];
        describe_tables(sw, fabric);
    }
}

void routing_view_init(struct routing_view *view, const struct fabric *fabric)
{
    routing_view_init_from(view, fabric, NULL);
}

void routing_view_close(struct routing_view *view)
{
    free(view->all_links);
    free(view->links);
    free(view->nodes);
    free(view->switches);
    free(view->steps);
    free(view->guesses);
    routing_wiring_free(view->input.wiring);
}

static void fill_part(const struct routing_view *view, uint32_t first, uint32_t *parts,
                      uint32_t *queue)
{
    size_t count = 1;
    queue[0] = parts[first] = first;
    for (size_t i = 0; i < count; i++) {
        for (unsigned port = 1; port <= view->switches[queue[i]].n_ports; port++) {
            const struct routing_link *link = &view->links[queue[i]][port];
            if (link->peer != ROUTING_NO_SWITCH && (!link->drained || link->lifeline) &&
                parts[link->peer] == ROUTING_NO_SWITCH) {
                parts[link->peer] = first;
                queue[count++] = link->peer;
            }
        }
    }
}

uint32_t routing_view_parts(const struct routing_view *view, uint32_t *parts)
{
    size_t n = view->input.n_switches;
    uint32_t *queue = xcalloc(n, sizeof(*queue));
    uint32_t *hosts = xcalloc(n, sizeof(*hosts));
    uint32_t largest = 0;
    memset(parts, 0xFF, n * sizeof(*parts));
    for (uint32_t s = 0; s < n; s++) {
        if (parts[s] == ROUTING_NO_SWITCH) {
            fill_part(view, s, parts, queue);
        }
    }
    for (size_t i = 0; i < view->input.n_targets; i++) {
        uint32_t part = parts[view->targets[i].owner];
        hosts[part] += routing_is_host(&view->targets[i]);
        largest = hosts[part] > hosts[largest] ? part : largest;
    }
    free(queue);
    free(hosts);
    return largest;
}
