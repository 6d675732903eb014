#include "exchange/tables.h"

#include <errno.h>
#include <stdlib.h>

#include "base/json.h"
#include "routing/view.h"

enum { N_LIDS = MAD_LID_UNICAST_MAX + 1 };

static const char digits[16] = "0123456789abcdef";

int tables_port_at(const json_t *hex, size_t lid)
{
    if (lid >= json_string_length(hex) / 2) {
        return -1;
    }
    const char *high = memchr(digits, json_string_value(hex)[2 * lid], sizeof(digits));
    const char *low = memchr(digits, json_string_value(hex)[2 * lid + 1], sizeof(digits));
    return high != NULL && low != NULL ? (int)((high - digits) << 4 | (low - digits)) : -1;
}

static json_t *export_ports(const struct fabric *fabric)
{
    json_t *ports = json_array();
    for (unsigned lid = 1; lid < N_LIDS; lid++) {
        const struct fabric_port *port = fabric_port_at(fabric, fabric_address_of_lid(fabric, lid));
        if (port != NULL) {
            const struct fabric_node *node = fabric_node_of(port);
            char description[MAD_SMP_DATA_SIZE + 1];
            json_array_append_new(ports,
                                  json_pack("{s:i, s:o, s:s, s:s}", "lid", lid, "guid",
                                            json_of_guid(port->guid), "type",
                                            fabric_is_switch(node)          ? "Switch"
                                            : node->type == MAD_NODE_ROUTER ? "Router"
                                                                            : "Channel Adapter",
                                            "description", fabric_describe(node, description)));
        }
    }
    return ports;
}

json_t *tables_export(const struct fabric *fabric)
{
    struct routing_view view;
    json_t *switches = json_array();
    routing_view_init(&view, fabric);
    for (size_t s = 0; s < view.input.n_switches; s++) {
        const struct routing_switch *sw = &view.switches[s];
        const struct fabric_address *address = fabric_address(fabric, view.nodes[s]->ports[0].guid);
        char description[MAD_SMP_DATA_SIZE + 1];
        json_array_append_new(switches,
                              json_pack("{s:o, s:s, s:i, s:o}", "guid", json_of_guid(sw->guid),
                                        "description", fabric_describe(view.nodes[s], description),
                                        "lid", address != NULL ? address->lid : 0, "ports",
                                        json_of_hex(sw->old_table, sw->old_size)));
    }
    routing_view_close(&view);
    return json_pack("{s:o, s:o}", "switches", switches, "ports", export_ports(fabric));
}

/* Gives each of our LIDs the file's LID to take its routes from, or 0. */
static void map_lids(const struct fabric *fabric, const json_t *ports, uint16_t *sources)
{
    bool *named = xcalloc(N_LIDS, sizeof(*named));
    size_t index;
    const json_t *port;
    json_array_foreach (ports, index, port) {
        json_int_t lid = json_integer_at(port, "lid");
        const struct fabric_address *address = fabric_address(fabric, json_guid_at(port, "guid"));
        if (lid > 0 && lid < N_LIDS) {
            named[lid] = true;
            if (address != NULL) {
                sources[address->lid + lid % (1 << address->lmc)] = (uint16_t)lid;
            }
        }
    }
    for (unsigned lid = 1; lid < N_LIDS; lid++) {
        if (sources[lid] == 0 && !named[lid] && fabric_address_of_lid(fabric, lid) != NULL) {
            sources[lid] = (uint16_t)lid;
        }
    }
    free(named);
}

static void import_table(struct fabric *fabric, uint64_t guid, const json_t *hex,
                         const uint16_t *sources, size_t size)
{
    struct fabric_loaded_table *table = row_new(offsetof(struct fabric_loaded_table, ports) + size);
    table->guid = guid;
    for (size_t lid = 0; lid < size; lid++) {
        int port = sources[lid] != 0 ? tables_port_at(hex, sources[lid]) : -1;
        table->ports[lid] = port >= 0 ? port : MAD_LFT_NO_ROUTE;
    }
    table_put(&fabric->loaded_routes, guid, table);
}

int tables_import(struct fabric *fabric, const json_t *tables, struct error *error)
{
    uint16_t *sources = xcalloc(N_LIDS, sizeof(*sources));
    size_t size = N_LIDS;
    map_lids(fabric, json_object_get(tables, "ports"), sources);
    while (size > 0 && sources[size - 1] == 0) {
        size--;
    }
    table_clear(&fabric->loaded_routes);
    JSON_FOREACH (entry, tables, "switches") {
        /* A switch that is away keeps its table, for when it is back. */
        uint64_t guid = json_guid_at(entry, "guid");
        if (fabric_node(fabric, guid) != NULL || fabric_address(fabric, guid) != NULL) {
            import_table(fabric, guid, json_object_get(entry, "ports"), sources,
                         roundup(size, MAD_LFT_BLOCK_SIZE));
        }
    }
    free(sources);
    TABLE_FOREACH (struct fabric_node, node, fabric->nodes) {
        char name[MAD_SMP_DATA_SIZE + 1];
        if (fabric_is_switch(node) && table_get(fabric->loaded_routes, node->guid) == NULL) {
            return error_set(error, -EINVAL, "the file has no table for switch " GUID_FMT " (%s)",
                             node->guid, fabric_describe(node, name));
        }
    }
    return 0;
}
