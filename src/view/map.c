/* What the web page draws. Pure. */
#include "view/reports.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "fabric/links.h"
#include "view/listing.h"

struct drawing {
    const struct fabric *fabric;
    json_t *nodes;
    struct table *indexes; /* size_t, by GUID. */
};

/* Adds the node if it is new. */
static json_int_t index_of(struct drawing *drawing, uint64_t guid)
{
    const size_t *known = table_get(drawing->indexes, guid);
    if (known != NULL) {
        return (json_int_t)*known;
    }
    const struct fabric_node *node = fabric_node(drawing->fabric, guid);
    json_t *addresses = json_array();
    for (unsigned i = 0; node != NULL && i <= node->n_ports; i++) {
        const struct fabric_address *address = fabric_address(drawing->fabric, node->ports[i].guid);
        if (address != NULL) {
            json_array_append_new(addresses,
                                  json_pack("[i, o]", address->lid, json_of_guid(address->guid)));
        }
    }
    size_t *index = table_put(&drawing->indexes, guid, row_new(sizeof(*index)));
    *index = json_array_size(drawing->nodes);
    json_array_append_new(drawing->nodes,
                          json_pack("[o, s, s, o]", json_of_guid(guid),
                                    links_node_name(drawing->fabric, guid).text,
                                    node != NULL ? listing_type_name(node) : "absent", addresses));
    return (json_int_t)*index;
}

json_t *map_topology(const struct fabric *fabric)
{
    struct drawing drawing = {fabric, json_array(), NULL};
    TABLE_FOREACH (struct fabric_node, node, fabric->nodes) {
        index_of(&drawing, node->guid);
    }
    size_t count;
    struct link *links = links_list(fabric, &count);
    json_t *lines = json_array();
    for (const struct link *link = links; link < links + count; link++) {
        json_int_t a = index_of(&drawing, link->guids[0]), b = index_of(&drawing, link->guids[1]);
        json_array_append_new(lines,
                              json_pack("[I, i, I, i, s, f]", a, link->ports[0], b, link->ports[1],
                                        links_health_name(link->health), link->mbps / 1000.0));
    }
    free(links);
    table_free(drawing.indexes);
    return json_pack("{s:o, s:o}", "nodes", drawing.nodes, "links", lines);
}

json_t *map_partitions(const struct fabric *fabric)
{
    unsigned *holders = xcalloc(UINT16_MAX + 1, sizeof(*holders));
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        struct fabric_keys keys = fabric_keys(table_get(fabric->pkeys, address->guid));
        for (size_t i = 0; address->absent_since_s == 0 && i < keys.count; i++) {
            holders[keys.keys[i]]++;
        }
    }
    json_t *partitions = json_array();
    for (unsigned key = 1; key <= MAD_PKEY_DEFAULT; key++) {
        const struct fabric_partition *known = fabric_partition(fabric, (uint16_t)key);
        /* The page needs no token, so it says nothing of tenants. */
        if (table_get(fabric->tenants, key) == NULL &&
            (known != NULL || holders[key] + holders[key | MAD_PKEY_FULL] > 0)) {
            const char *name = known != NULL             ? known->name
                               : key == MAD_PKEY_DEFAULT ? "Default"
                                                         : "";
            json_array_append_new(partitions,
                                  json_pack("{s:o, s:o, s:i, s:i}", "name", json_of_plain(name),
                                            "pkey", json_sprintf("0x%04x", key), "full",
                                            holders[key | MAD_PKEY_FULL], "limited", holders[key]));
        }
    }
    free(holders);
    return partitions;
}
