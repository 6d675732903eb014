#include "fabric/upkeep.h"

#include <errno.h>

#include "fabric/fabric.h"

static const struct fabric_upkeep first_upkeep = {.format = 1};

const struct fabric_upkeep *fabric_upkeep(const struct fabric *fabric)
{
    const struct fabric_upkeep *row = table_get(fabric->upkeep, 0);
    return row != NULL ? row : &first_upkeep;
}

struct fabric_upkeep *fabric_edit_upkeep(struct fabric *fabric)
{
    struct fabric_upkeep *row = table_edit(&fabric->upkeep, 0);
    if (row == NULL) {
        row = table_put(&fabric->upkeep, 0, row_new(sizeof(*row)));
        row->format = first_upkeep.format;
    }
    return row;
}

unsigned fabric_format(const struct fabric *fabric)
{
    return MAX(fabric_upkeep(fabric)->format, first_upkeep.format);
}

int fabric_require_format(const struct fabric *fabric, unsigned format, const char *what,
                          struct error *error)
{
    if (fabric_format(fabric) >= format) {
        return 0;
    }
    return error_set(error, -ENOTSUP,
                     "%s needs stored format %u, and the cluster writes format %u: upgrade every "
                     "member, and run \"qsmctl upgrade --confirm\"",
                     what, format, fabric_format(fabric));
}

bool fabric_is_blank(const struct fabric *fabric)
{
    return bytes_equal(fabric, &(struct fabric){.upkeep = fabric->upkeep}, sizeof(*fabric));
}

static void note_node(void *ctx, uint64_t guid, const void *old_row, const void *new_row)
{
    struct fabric *fabric = ctx;
    const struct fabric_node *old = old_row;
    if (new_row == NULL) {
        struct fabric_lost_node *lost = table_add(&fabric->lost_nodes, guid, sizeof(*lost));
        fabric_describe(old, lost->description);
    } else if (old == NULL && table_get(fabric->lost_nodes, guid) != NULL) {
        table_remove(&fabric->lost_nodes, guid);
    }
    for (unsigned i = 1; old != NULL && i <= old->n_ports; i++) {
        const struct fabric_port *was = &old->ports[i];
        const struct fabric_port *is = fabric_port(fabric, guid, i);
        bool is_first_end = was->peer_guid > guid || (was->peer_guid == guid && was->peer_port > i);
        if (is_first_end && (is == NULL || is->peer_guid == 0)) {
            struct fabric_lost_link *link =
                table_add(&fabric->lost_links, fabric_port_key(guid, i), sizeof(*link));
            link->node_guid = guid;
            link->port = (uint8_t)i;
            link->peer_guid = was->peer_guid;
            link->peer_port = was->peer_port;
        }
    }
}

static bool has_cable(const struct fabric *fabric, uint64_t node_guid, unsigned number)
{
    const struct fabric_port *port = fabric_port(fabric, node_guid, number);
    return port != NULL && port->peer_guid != 0;
}

static void keep_name(const struct table *names, uint64_t guid, struct table **kept)
{
    const struct fabric_lost_node *name = table_get(names, guid);
    if (name != NULL) {
        *(struct fabric_lost_node *)table_put(kept, guid, row_new(sizeof(*name))) = *name;
    }
}

/* So that a device that keeps changing its GUID cannot make the state grow for ever. */
static void drop_unused_names(struct fabric *fabric)
{
    struct table *names = fabric->lost_nodes, *kept = NULL;
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        keep_name(names, address->node_guid, &kept);
    }
    TABLE_FOREACH (struct fabric_lost_link, link, fabric->lost_links) {
        keep_name(names, link->node_guid, &kept);
        keep_name(names, link->peer_guid, &kept);
    }
    bool is_smaller = table_count(kept) < table_count(names);
    fabric->lost_nodes = is_smaller ? kept : names;
    table_free(is_smaller ? names : kept);
}

void fabric_note_lost_links(struct fabric *fabric, const struct table *old_nodes)
{
    table_diff(old_nodes, fabric->nodes, note_node, fabric);
    struct table *candidates = table_share(fabric->lost_links);
    TABLE_FOREACH (struct fabric_lost_link, link, candidates) {
        if (has_cable(fabric, link->node_guid, link->port) ||
            has_cable(fabric, link->peer_guid, link->peer_port)) {
            table_remove(&fabric->lost_links, link->id);
        }
    }
    table_free(candidates);
    drop_unused_names(fabric);
}
