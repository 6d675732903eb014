#include "routing/wiring.h"

#include <stdlib.h>

#include "fabric/sharp.h"
#include "mad/rate.h"

static int by_value(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

uint32_t routing_wiring_find(const struct routing_wiring *wiring, uint64_t guid)
{
    const uint64_t *found =
        bsearch(&guid, wiring->guids, wiring->n_switches, sizeof(guid), by_value);
    return found != NULL ? (uint32_t)(found - wiring->guids) : ROUTING_NO_SWITCH;
}

static void list_switches(struct routing_wiring *wiring, const struct fabric *fabric)
{
    size_t count = 0;
    wiring->guids = xcalloc(table_count(fabric->nodes), sizeof(*wiring->guids));
    TABLE_FOREACH (struct fabric_node, node, fabric->nodes) {
        if (fabric_is_switch(node)) {
            wiring->guids[count++] = node->guid;
        }
    }
    qsort(wiring->guids, count, sizeof(*wiring->guids), by_value);
    wiring->n_switches = count;
    wiring->first = xcalloc(count + 1, sizeof(*wiring->first));
    for (size_t s = 0; s < count; s++) {
        wiring->first[s + 1] =
            wiring->first[s] + fabric_node(fabric, wiring->guids[s])->n_ports + 1;
    }
    wiring->links = xcalloc(wiring->first[count], sizeof(*wiring->links));
}

static void describe_links(struct routing_wiring *wiring, const struct fabric_node *node)
{
    struct routing_link *links =
        &wiring->links[wiring->first[routing_wiring_find(wiring, node->guid)]];
    /* Stands for a speed that we do not know. */
    uint32_t slowest = mad_rate_mbps(mad_rate_code(0));
    for (unsigned i = 0; i <= node->n_ports; i++) {
        const struct fabric_port *port = &node->ports[i];
        links[i].peer =
            port->peer_guid != 0 ? routing_wiring_find(wiring, port->peer_guid) : ROUTING_NO_SWITCH;
        links[i].peer_port = port->peer_port;
        uint32_t mbps = mad_link_mbps(&port->info, fabric_capabilities(port));
        links[i].mbps = MAX(mbps, slowest);
    }
}

static int by_lid(const void *a, const void *b)
{
    return ((const struct routing_target *)a)->lid - ((const struct routing_target *)b)->lid;
}

static void list_targets(struct routing_wiring *wiring, const struct fabric *fabric)
{
    wiring->table_size = MAD_LFT_BLOCK_SIZE;
    wiring->targets = xcalloc(table_count(fabric->addresses), sizeof(*wiring->targets));
    /* Ports that are away count too, so that tables do not shrink and grow as they come and go. */
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        size_t last = address->lid + (1U << address->lmc) - 1;
        wiring->table_size = MAX(wiring->table_size, (last | (MAD_LFT_BLOCK_SIZE - 1)) + 1);
        const struct fabric_port *port = fabric_port_at(fabric, address);
        uint32_t owner = port == NULL
                             ? ROUTING_NO_SWITCH
                             : routing_wiring_find(wiring, port->number == 0 ? port->node_guid
                                                                             : port->peer_guid);
        if (owner != ROUTING_NO_SWITCH) {
            wiring->targets[wiring->n_targets++] =
                (struct routing_target){owner, address->lid, address->lmc, port->peer_port,
                                        fabric_is_aggregation_node(fabric_node_of(port))};
        }
    }
    qsort(wiring->targets, wiring->n_targets, sizeof(*wiring->targets), by_lid);
}

static void note_more_than_links(void *ctx, uint64_t guid, const void *old_row, const void *new_row)
{
    const struct fabric_node *old = old_row;
    const struct fabric_node *new = new_row;
    (void)guid;
    *(bool *)ctx |= old == NULL || new == NULL || !fabric_is_switch(old) ||
                    !fabric_is_switch(new) || old->n_ports != new->n_ports ||
                    old->ports[0].guid != new->ports[0].guid;
}

static bool differs_only_in_links(const struct routing_wiring *earlier, const struct fabric *fabric)
{
    bool more = !table_equal(earlier->model_addresses, fabric->addresses);
    if (!more) {
        table_diff(earlier->model_nodes, fabric->nodes, note_more_than_links, &more);
    }
    return !more;
}

static void describe_again(void *wiring, uint64_t guid, const void *old_row, const void *new_row)
{
    (void)guid;
    (void)old_row;
    describe_links(wiring, new_row);
}

static void copy(struct routing_wiring *to, const struct routing_wiring *from)
{
    size_t n = to->n_switches = from->n_switches;
    to->n_targets = from->n_targets;
    to->table_size = from->table_size;
    to->guids = xmemdup(from->guids, n * sizeof(*to->guids));
    to->first = xmemdup(from->first, (n + 1) * sizeof(*to->first));
    to->links = xmemdup(from->links, from->first[n] * sizeof(*to->links));
    to->targets = xmemdup(from->targets, from->n_targets * sizeof(*to->targets));
}

struct routing_wiring *routing_wiring_new(const struct fabric *fabric,
                                          const struct routing_wiring *earlier)
{
    struct routing_wiring *wiring = xcalloc(1, sizeof(*wiring));
    wiring->model_nodes = table_share(fabric->nodes);
    wiring->model_addresses = table_share(fabric->addresses);
    if (earlier != NULL && differs_only_in_links(earlier, fabric)) {
        copy(wiring, earlier);
        table_diff(earlier->model_nodes, fabric->nodes, describe_again, wiring);
        return wiring;
    }
    list_switches(wiring, fabric);
    for (size_t s = 0; s < wiring->n_switches; s++) {
        describe_links(wiring, fabric_node(fabric, wiring->guids[s]));
    }
    list_targets(wiring, fabric);
    return wiring;
}

struct routing_wiring *routing_wiring_share(struct routing_wiring *wiring)
{
    if (wiring != NULL) {
        atomic_fetch_add(&wiring->shares, 1);
    }
    return wiring;
}

void routing_wiring_free(struct routing_wiring *wiring)
{
    if (wiring != NULL && atomic_fetch_sub(&wiring->shares, 1) == 0) {
        table_free(wiring->model_nodes);
        table_free(wiring->model_addresses);
        free(wiring->guids);
        free(wiring->first);
        free(wiring->links);
        free(wiring->targets);
        free(wiring);
    }
}
