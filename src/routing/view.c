#include "routing/view.h"

#include <stdlib.h>

#include "fabric/sharp.h"
#include "mad/rate.h"

static int by_guid(const void *a, const void *b)
{
    uint64_t x = (*(const struct fabric_node *const *)a)->guid;
    uint64_t y = (*(const struct fabric_node *const *)b)->guid;
    return (x > y) - (x < y);
}

uint32_t routing_view_find(const struct routing_view *view, uint64_t guid)
{
    size_t low = 0;
    for (size_t high = view->input.n_switches; low < high;) {
        size_t middle = (low + high) / 2;
        if (view->switches[middle].guid < guid) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    bool found = low < view->input.n_switches && view->switches[low].guid == guid;
    return found ? (uint32_t)low : ROUTING_NO_SWITCH;
}

static void list_switches(struct routing_view *view, const struct fabric *fabric)
{
    size_t count = 0;
    view->nodes = xcalloc(table_count(fabric->nodes), sizeof(*view->nodes));
    TABLE_FOREACH (struct fabric_node, node, fabric->nodes) {
        if (fabric_is_switch(node)) {
            view->nodes[count++] = node;
        }
    }
    qsort(view->nodes, count, sizeof(*view->nodes), by_guid);
    view->input.switches = view->switches = xcalloc(count, sizeof(*view->switches));
    view->input.n_switches = count;
    view->links = xcalloc(count, sizeof(*view->links));
    for (size_t s = 0; s < count; s++) {
        view->switches[s].guid = view->nodes[s]->guid;
        view->switches[s].n_ports = view->nodes[s]->n_ports;
    }
}

static struct routing_link *describe_links(const struct routing_view *view,
                                           const struct fabric_node *node)
{
    struct routing_link *links = xcalloc(node->n_ports + 1, sizeof(*links));
    uint32_t slowest =
        mad_rate_mbps(mad_rate_code(0)); /* Stands for a speed that we do not know. */
    for (unsigned i = 0; i <= node->n_ports; i++) {
        const struct fabric_port *port = &node->ports[i];
        links[i].peer =
            port->peer_guid != 0 ? routing_view_find(view, port->peer_guid) : ROUTING_NO_SWITCH;
        links[i].peer_port = port->peer_port;
        uint32_t mbps = mad_link_mbps(&port->info, fabric_capabilities(port));
        links[i].mbps = MAX(mbps, slowest);
    }
    return links;
}

static void describe_tables(struct routing_switch *sw, const struct fabric *fabric)
{
    const struct fabric_routes *routes = fabric_routes(fabric, sw->guid);
    const struct fabric_loaded_table *loaded = table_get(fabric->loaded_routes, sw->guid);
    sw->is_root = table_get(fabric->roots, sw->guid) != NULL;
    if (routes != NULL) {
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

static int by_lid(const void *a, const void *b)
{
    return ((const struct routing_target *)a)->lid - ((const struct routing_target *)b)->lid;
}

static void list_targets(struct routing_view *view, const struct fabric *fabric)
{
    struct routing_input *input = &view->input;
    input->targets = view->targets =
        xcalloc(table_count(fabric->addresses), sizeof(*view->targets));
    /* Ports that are away count too, so that tables do not shrink and grow as they come and go. */
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        size_t last = address->lid + (1U << address->lmc) - 1;
        input->table_size = MAX(input->table_size, (last | (MAD_LFT_BLOCK_SIZE - 1)) + 1);
        const struct fabric_port *port = fabric_port_at(fabric, address);
        uint32_t owner =
            port == NULL
                ? ROUTING_NO_SWITCH
                : routing_view_find(view, port->number == 0 ? port->node_guid : port->peer_guid);
        if (owner != ROUTING_NO_SWITCH) {
            view->targets[input->n_targets++] =
                (struct routing_target){owner, address->lid, address->lmc, port->peer_port,
                                        fabric_is_aggregation_node(fabric_node_of(port))};
        }
    }
    qsort(view->targets, input->n_targets, sizeof(*view->targets), by_lid);
}

void routing_view_init(struct routing_view *view, const struct fabric *fabric)
{
    *view = (struct routing_view){.input = {.table_size = MAD_LFT_BLOCK_SIZE,
                                            .engine = fabric_engine(fabric),
                                            .has_loaded = fabric->loaded_routes != NULL}};
    list_switches(view, fabric);
    for (size_t s = 0; s < view->input.n_switches; s++) {
        view->switches[s].links = view->links[s] = describe_links(view, view->nodes[s]);
        describe_tables(&view->switches[s], fabric);
    }
    list_targets(view, fabric);
}

void routing_view_close(struct routing_view *view)
{
    for (size_t s = 0; s < view->input.n_switches; s++) {
        free(view->links[s]);
    }
    free(view->links);
    free(view->nodes);
    free(view->switches);
    free(view->targets);
    free(view->steps);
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
