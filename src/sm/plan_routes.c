/* Shows the draft to the routing engine as a graph, and records the blocks that it changed. */
#include <stdio.h>
#include <stdlib.h>

#include "mad/rate.h"
#include "routing/routing.h"
#include "sm/plan.h"

static struct routing_link *describe_links(const struct plan *plan, const struct fabric_node *node)
{
    struct routing_link *links = xcalloc(node->n_ports + 1, sizeof(*links));
    for (unsigned i = 0; i <= node->n_ports; i++) {
        const struct fabric_port *port = &node->ports[i];
        size_t peer = port->peer_guid != 0 ? plan_switch_index(plan, port->peer_guid) : SIZE_MAX;
        links[i].peer = peer != SIZE_MAX ? (uint32_t)peer : ROUTING_NO_SWITCH;
        links[i].peer_port = port->peer_port;
        /* A speed that we do not know is taken for the slowest. */
        links[i].mbps = MAX(mad_link_mbps(&port->info, fabric_capabilities(port)),
                            mad_rate_mbps(mad_rate_code(0)));
    }
    return links;
}

static struct routing_switch *describe_switches(const struct plan *plan)
{
    struct routing_switch *switches = xcalloc(plan->n_switches, sizeof(*switches));
    for (size_t i = 0; i < plan->n_switches; i++) {
        const struct fabric_node *node = fabric_node(&plan->draft, plan->switches[i]);
        const struct fabric_routes *routes = fabric_routes(&plan->draft, node->guid);
        switches[i].guid = node->guid;
        switches[i].n_ports = node->n_ports;
        switches[i].links = describe_links(plan, node);
        if (routes != NULL) {
            switches[i].old_table = routes->ports;
            switches[i].old_size = fabric_routes_size(routes);
            switches[i].old_memo.rank = routes->rank;
            memcpy(switches[i].old_memo.lost, routes->lost, sizeof(routes->lost));
            memcpy(switches[i].old_memo.spare, routes->spare, sizeof(routes->spare));
        }
    }
    return switches;
}

static int by_lid(const void *a, const void *b)
{
    return ((const struct routing_target *)a)->lid - ((const struct routing_target *)b)->lid;
}

static struct routing_target *describe_targets(const struct plan *plan, struct routing_input *input)
{
    struct routing_target *targets = xcalloc(table_count(plan->draft.addresses), sizeof(*targets));
    /* Ports that are away count too, so that tables do not shrink and grow as they come and go. */
    TABLE_FOREACH (struct fabric_address, address, plan->draft.addresses) {
        size_t last = address->lid + (1U << address->lmc) - 1;
        input->table_size = MAX(input->table_size, (last | (MAD_LFT_BLOCK_SIZE - 1)) + 1);
        const struct fabric_port *port = fabric_port_at(&plan->draft, address);
        size_t owner = port == NULL ? SIZE_MAX
                                    : plan_switch_index(plan, port->number == 0 ? port->node_guid
                                                                                : port->peer_guid);
        if (owner != SIZE_MAX) {
            targets[input->n_targets++] = (struct routing_target){(uint32_t)owner, address->lid,
                                                                  address->lmc, port->peer_port};
        }
    }
    qsort(targets, input->n_targets, sizeof(*targets), by_lid);
    return targets;
}

static void put_table(struct fabric *draft, uint64_t guid, const uint8_t *ports, size_t size,
                      bool reordered)
{
    const struct fabric_routes *old = fabric_routes(draft, guid);
    struct fabric_work *work = NULL;
    for (size_t lid = 0; lid < size; lid += MAD_LFT_BLOCK_SIZE) {
        if (lid >= fabric_routes_size(old) ||
            memcmp(old->ports + lid, ports + lid, MAD_LFT_BLOCK_SIZE) != 0) {
            work = work != NULL ? work : fabric_edit_work(draft, guid);
            work->clear_first |= reordered && old != NULL;
            bits_set(work->unconfirmed_blocks, lid / MAD_LFT_BLOCK_SIZE);
        }
    }
    struct fabric_routes *routes = row_new(offsetof(struct fabric_routes, ports) + size);
    routes->guid = guid;
    memcpy(routes->ports, ports, size);
    table_put(&draft->routes, guid, routes);
}

static void take_output(struct plan *plan, struct routing_output *output, size_t table_size)
{
    struct fabric *draft = &plan->draft;
    for (size_t i = 0; i < plan->n_switches; i++) {
        const struct routing_memo *memo = &output->memos[i];
        if (output->tables[i] != NULL) {
            put_table(draft, plan->switches[i], output->tables[i], table_size,
                      output->clear_first[i]);
            free(output->tables[i]);
            output->tables[i] = NULL;
        }
        const struct fabric_routes *old = fabric_routes(draft, plan->switches[i]);
        if (old->rank != memo->rank || memcmp(old->lost, memo->lost, sizeof(old->lost)) != 0 ||
            memcmp(old->spare, memo->spare, sizeof(old->spare)) != 0) {
            struct fabric_routes *routes = table_edit(&draft->routes, plan->switches[i]);
            routes->rank = memo->rank;
            memcpy(routes->lost, memo->lost, sizeof(routes->lost));
            memcpy(routes->spare, memo->spare, sizeof(routes->spare));
        }
    }
    if (output->method[0] != '\0') {
        struct fabric_settings *settings = table_edit(&draft->settings, 0);
        memset(settings->routing, 0, sizeof(settings->routing));
        snprintf(settings->routing, sizeof(settings->routing), "%s", output->method);
    }
}

int plan_routes(struct plan *plan)
{
    struct routing_input input = {.n_switches = plan->n_switches, .table_size = MAD_LFT_BLOCK_SIZE};
    struct routing_switch *switches = describe_switches(plan);
    struct routing_target *targets = describe_targets(plan, &input);
    struct routing_output output = {0};
    input.switches = switches;
    input.targets = targets;
    int rc = routing_compute(&input, &output, &plan->error);
    if (rc == 0) {
        take_output(plan, &output, input.table_size);
        routing_output_close(&output);
    }
    for (size_t i = 0; i < plan->n_switches; i++) {
        free((void *)switches[i].links);
    }
    free(switches);
    free(targets);
    return rc;
}
