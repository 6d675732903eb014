#include "fabric/cable_plan.h"

#include <stdlib.h>

#include "fabric/blob.h"

/* The blob is part of the stored format: the two counts, each device, and then each cable. */
void cable_plan_store(const struct cable_plan *plan, struct fabric *fabric)
{
    struct buffer bytes = {0};
    buffer_put_number(&bytes, plan->n_devices);
    buffer_put_number(&bytes, plan->n_cables);
    for (size_t i = 0; i < plan->n_devices; i++) {
        buffer_put_number(&bytes, plan->devices[i].guid);
        buffer_put_text(&bytes, plan->devices[i].name);
    }
    for (size_t i = 0; i < plan->n_cables; i++) {
        for (size_t end = 0; end < 2; end++) {
            buffer_put_number(&bytes, plan->cables[i].devices[end]);
            buffer_put_number(&bytes, plan->cables[i].ports[end]);
        }
        buffer_put_number(&bytes, plan->cables[i].mbps);
    }
    table_clear(&fabric->cable_plan);
    if (plan->n_cables > 0) {
        blob_put(&fabric->cable_plan, 0, bytes.bytes, bytes.size);
    }
    buffer_close(&bytes);
}

struct cable_plan cable_plan_load(const struct fabric *fabric)
{
    struct buffer bytes = {0};
    blob_get(fabric->cable_plan, 0, &bytes);
    struct reader reader = {.next = bytes.bytes, .left = bytes.size};
    uint64_t n_devices = reader_number(&reader), n_cables = reader_number(&reader);
    struct cable_plan plan = {.n_devices = MIN(n_devices, bytes.size),
                              .n_cables = MIN(n_cables, bytes.size)};
    plan.devices = xcalloc(plan.n_devices + 1, sizeof(*plan.devices));
    plan.cables = xcalloc(plan.n_cables + 1, sizeof(*plan.cables));
    for (size_t i = 0; i < plan.n_devices; i++) {
        plan.devices[i].guid = reader_number(&reader);
        reader_text(&reader, plan.devices[i].name, sizeof(plan.devices[i].name));
    }
    for (struct planned_cable *it = plan.cables; it < plan.cables + plan.n_cables; it++) {
        for (size_t end = 0; end < 2; end++) {
            it->devices[end] = (uint32_t)reader_number(&reader);
            it->ports[end] = (uint8_t)reader_number(&reader);
            reader.failed |= it->devices[end] >= plan.n_devices || it->ports[end] == 0;
        }
        it->mbps = (uint32_t)reader_number(&reader);
    }
    plan.n_cables = reader.failed ? 0 : plan.n_cables;
    buffer_close(&bytes);
    return plan;
}

void cable_plan_close(struct cable_plan *plan)
{
    free(plan->devices);
    free(plan->cables);
    *plan = (struct cable_plan){0};
}

bool cable_plan_holds(const struct fabric *fabric, uint64_t node_guid, unsigned number)
{
    return table_get(fabric->held_cables, fabric_port_key(node_guid, number)) != NULL;
}

static bool is_free(const struct fabric *fabric, uint64_t node_guid, unsigned number)
{
    const struct fabric_port *port = fabric_port(fabric, node_guid, number);
    return port != NULL && port->peer_guid == 0;
}

void cable_plan_show_held(struct fabric *fabric)
{
    TABLE_FOREACH (struct fabric_held_cable, held, fabric->held_cables) {
        if (!is_free(fabric, held->node_guid, held->port)) {
            continue;
        }
        if (fabric_node(fabric, held->peer_guid) == NULL) {
            struct fabric_node *node = fabric_put_node(fabric, held->peer_guid, held->peer_n_ports);
            node->type = held->peer_type;
            memcpy(node->description, held->peer_description, sizeof(node->description));
        }
        if (is_free(fabric, held->peer_guid, held->peer_port)) {
            struct fabric_port *far = fabric_edit_port(fabric, held->peer_guid, held->peer_port);
            far->guid = held->peer_port_guid;
            far->peer_guid = held->node_guid;
            far->peer_port = held->port;
            struct fabric_port *near = fabric_edit_port(fabric, held->node_guid, held->port);
            near->peer_guid = held->peer_guid;
            near->peer_port = held->peer_port;
        }
    }
}
