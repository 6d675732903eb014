#include "view/map.h"

#include <stdlib.h>

#include "base/rng.h"
#include "fabric/links.h"
#include "fabric/tenants.h"
#include "policy/scan.h"

struct drawing {
    const struct fabric *fabric;
    struct buffer *out;
    struct table *indexes; /* size_t, by GUID. */
};

/* Writes the node if it is new. */
static size_t index_of(struct drawing *drawing, uint64_t guid)
{
    const size_t *known = table_get(drawing->indexes, guid);
    if (known != NULL) {
        return *known;
    }
    size_t index = table_count(drawing->indexes);
    *(size_t *)table_put(&drawing->indexes, guid, row_new(sizeof(index))) = index;
    const struct fabric_node *node = fabric_node(drawing->fabric, guid);
    json_t *name = json_string(links_node_name(drawing->fabric, guid).text);
    policy_print(drawing->out, "%s[\"" GUID_FMT "\",", index > 0 ? "," : "", guid);
    json_put(drawing->out, name);
    json_decref(name);
    policy_print(drawing->out, ",\"%s\"", node != NULL ? listing_type_name(node) : "absent");
    for (unsigned i = 0; node != NULL && i <= node->n_ports; i++) {
        if (node->ports[i].guid != 0 && node->ports[i].guid != guid) {
            policy_print(drawing->out, ",\"" GUID_FMT "\"", node->ports[i].guid);
        }
    }
    buffer_put(drawing->out, "]", 1);
    return index;
}

void map_write(const struct fabric *fabric, struct buffer *out)
{
    struct drawing drawing = {fabric, out, NULL};
    struct buffer lines = {0};
    size_t count;
    struct link *links = links_list(fabric, &count);
    policy_print(out, "{\"nodes\":[");
    TABLE_FOREACH (struct fabric_node, node, fabric->nodes) {
        index_of(&drawing, node->guid);
    }
    for (const struct link *link = links; link < links + count; link++) {
        size_t a = index_of(&drawing, link->guids[0]), b = index_of(&drawing, link->guids[1]);
        policy_print(&lines, "%s%zu,%u,%zu,%u,%d", link > links ? "," : "", a, link->ports[0], b,
                     link->ports[1], link->health);
    }
    policy_print(out, "],\"states\":[");
    for (unsigned health = 0; health < LINK_HEALTHS; health++) {
        policy_print(out, "%s\"%s\"", health > 0 ? "," : "", links_health_name(health));
    }
    policy_print(out, "],\"links\":[");
    if (count > 0) {
        buffer_put(out, lines.bytes, lines.size);
    }
    policy_print(out, "]}");
    buffer_close(&lines);
    free(links);
    table_free(drawing.indexes);
}

uint64_t map_version(const struct fabric *fabric)
{
    uint64_t sum = 0;
    size_t count;
    struct link *links = links_list(fabric, &count);
    for (const struct link *link = links; link < links + count; link++) {
        uint64_t rest = link->ports[0] << 16 | link->ports[1] << 8 | link->health;
        sum += rng_mix(rng_mix(rng_mix(link->guids[0]) + link->guids[1]) + rest);
    }
    TABLE_FOREACH (struct fabric_node, node, fabric->nodes) {
        const char *text = (const char *)node->description;
        sum += rng_mix(rng_hash(text, strnlen(text, sizeof(node->description))) + node->guid);
    }
    free(links);
    return sum;
}

json_t *map_tenants(const struct fabric *fabric)
{
    json_t *tenants = json_object();
    TABLE_FOREACH (struct fabric_tenant_port, port, fabric->tenant_ports) {
        const struct fabric_tenant *tenant = table_get(fabric->tenants, port->pkey);
        if (tenant != NULL && json_object_get(tenants, tenant->name) == NULL) {
            json_object_set_new(tenants, tenant->name, json_array());
        }
        if (tenant != NULL) {
            json_array_append_new(json_object_get(tenants, tenant->name), json_of_guid(port->guid));
        }
    }
    return tenants;
}

static void add_partitions(struct listing_run *run)
{
    const struct fabric *fabric = run->fabric;
    unsigned *holders = xcalloc(UINT16_MAX + 1, sizeof(*holders));
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        struct fabric_keys keys = fabric_keys(table_get(fabric->pkeys, address->guid));
        for (size_t i = 0; address->absent_since_s == 0 && i < keys.count; i++) {
            holders[keys.keys[i]]++;
        }
    }
    for (unsigned key = 1; key <= MAD_PKEY_DEFAULT; key++) {
        const struct fabric_partition *known = fabric_partition(fabric, (uint16_t)key);
        /* This needs no token, so it says nothing of tenants. */
        if (table_get(fabric->tenants, key) == NULL &&
            (known != NULL || holders[key] + holders[key | MAD_PKEY_FULL] > 0)) {
            const char *name = known != NULL             ? known->name
                               : key == MAD_PKEY_DEFAULT ? "Default"
                                                         : "";
            LISTING_ADD(run, json_of_plain(name), json_sprintf("0x%04x", key),
                        json_integer(holders[key | MAD_PKEY_FULL]), json_integer(holders[key]));
        }
    }
    free(holders);
}

const struct listing map_partitions = {.fields = FIELDS({"name"}, {"pkey"}, {"full"}, {"limited"}),
                                       .add_rows = add_partitions};
