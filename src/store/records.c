#include "store/records.h"

#include <errno.h>

#include "base/util.h"

enum { MAX_LMC = 7, LID_SPACE = MAD_LID_UNICAST_MAX + 1 };

struct diff {
    const struct record_sink *sink;
    const struct record_kind *kind;
};

static void diff_row(void *ctx, uint64_t key, const void *old, const void *new)
{
    const struct diff *diff = ctx;
    (void)old;
    if (new != NULL) {
        diff->sink->put(diff->sink->ctx, diff->kind, new, row_size(new));
    } else if (diff->sink->remove != NULL) {
        diff->sink->remove(diff->sink->ctx, diff->kind, key);
    }
}

/* A port that was never read, or was forgotten, equals the one that a new node starts with. */
static bool is_blank(const struct fabric_port *port)
{
    return port->info.state == 0 && port->guid == 0 && port->peer_guid == 0;
}

static void diff_node(void *ctx, uint64_t key, const void *old_row, const void *new_row)
{
    const struct record_sink *sink = ((const struct diff *)ctx)->sink;
    const struct fabric_node *old = old_row;
    const struct fabric_node *new = new_row;
    if (old != NULL && (new == NULL || old->n_ports != new->n_ports)) {
        if (sink->remove != NULL) {
            sink->remove(sink->ctx, schema_kind(RECORD_PORT), key);
            sink->remove(sink->ctx, schema_kind(RECORD_NODE), key);
        }
        old = NULL;
    }
    if (new == NULL) {
        return;
    }
    if (old == NULL || !bytes_equal(old, new, sizeof(*new))) {
        sink->put(sink->ctx, schema_kind(RECORD_NODE), new, sizeof(*new));
    }
    for (unsigned i = 0; i <= new->n_ports; i++) {
        const struct fabric_port *port = &new->ports[i];
        if (old != NULL ? !bytes_equal(&old->ports[i], port, sizeof(*port)) : !is_blank(port)) {
            sink->put(sink->ctx, schema_kind(RECORD_PORT), port, sizeof(*port));
        }
    }
}

static void put_patch(const struct record_sink *sink, const struct fabric_routes *routes,
                      size_t first, size_t end)
{
    struct routes_patch *patch = row_new(offsetof(struct routes_patch, ports) + end - first);
    patch->guid = routes->guid;
    patch->rank = routes->rank;
    memcpy(patch->lost, routes->lost, sizeof(patch->lost));
    memcpy(patch->spare, routes->spare, sizeof(patch->spare));
    patch->size = (uint32_t)fabric_routes_size(routes);
    patch->first_lid = (uint32_t)first;
    memcpy(patch->ports, routes->ports + first, end - first);
    sink->put(sink->ctx, schema_kind(RECORD_ROUTES_PATCH), patch, row_size(patch));
    row_free(patch);
}

static void diff_routes(void *ctx, uint64_t key, const void *old_row, const void *new_row)
{
    const struct record_sink *sink = ((const struct diff *)ctx)->sink;
    const struct fabric_routes *old = old_row;
    const struct fabric_routes *new = new_row;
    if (old == NULL || new == NULL || !sink->takes_patches) {
        diff_row(ctx, key, old, new);
        return;
    }
    size_t size = fabric_routes_size(new);
    size_t first = 0;
    bool sent = false;
    for (size_t lid = 0; lid <= size; lid += MAD_LFT_BLOCK_SIZE) {
        if (lid < size && (lid >= fabric_routes_size(old) ||
                           memcmp(old->ports + lid, new->ports + lid, MAD_LFT_BLOCK_SIZE) != 0)) {
            continue;
        }
        /* If no block differs, an empty patch carries the memo and the size. */
        if (first < lid || (lid == size && !sent)) {
            put_patch(sink, new, MIN(first, lid), lid);
            sent = true;
        }
        first = lid + MAD_LFT_BLOCK_SIZE;
    }
}

static void diff_kind(const struct fabric *old, const struct fabric *new,
                      const struct record_kind *kind, const struct record_sink *sink)
{
    table_diff_fn *visit = kind->id == RECORD_NODE || kind->id == RECORD_PORT ? diff_node
                           : kind->id == RECORD_ROUTES                        ? diff_routes
                                                                              : diff_row;
    table_diff(*schema_table(old, kind), *schema_table(new, kind), visit,
               &(struct diff){sink, kind});
}

void records_diff(const struct fabric *old, const struct fabric *new,
                  const struct record_sink *sink)
{
    SCHEMA_FOREACH (kind) {
        if (kind->id != RECORD_PORT && kind->id != RECORD_ROUTES_PATCH &&
            kind->since <= sink->format) {
            diff_kind(old, new, kind, sink);
        }
    }
}

static bool put_node(struct fabric *fabric, const struct fabric_node *record)
{
    struct fabric_node *node = table_edit(&fabric->nodes, record->guid);
    if (node == NULL || node->n_ports != record->n_ports) {
        node = fabric_put_node(fabric, record->guid, record->n_ports);
    }
    memcpy(node, record, sizeof(*node));
    return true;
}

static bool put_port(struct fabric *fabric, const struct fabric_port *record)
{
    struct fabric_port *port = fabric_edit_port(fabric, record->node_guid, record->number);
    if (port != NULL) {
        memcpy(port, record, sizeof(*port));
    }
    return port != NULL;
}

static bool put_address(struct fabric *fabric, const struct fabric_address *address)
{
    if (address->lid == 0 || address->lmc > MAX_LMC ||
        address->lid + (1U << address->lmc) > LID_SPACE) {
        return false;
    }
    fabric_put_address(fabric, address);
    return true;
}

static bool is_table_size(size_t size)
{
    return size <= LID_SPACE && size % MAD_LFT_BLOCK_SIZE == 0;
}

static bool put_patched_routes(struct fabric *fabric, const struct routes_patch *patch)
{
    size_t length = row_size(patch) - offsetof(struct routes_patch, ports);
    struct fabric_routes *routes = table_edit(&fabric->routes, patch->guid);
    if (routes == NULL || !is_table_size(patch->size) || patch->first_lid + length > patch->size) {
        return false;
    }
    if (fabric_routes_size(routes) != patch->size) {
        struct fabric_routes *resized =
            row_new(offsetof(struct fabric_routes, ports) + patch->size);
        memset(resized->ports, MAD_LFT_NO_ROUTE, patch->size);
        memcpy(resized, routes, MIN(row_size(routes), row_size(resized)));
        routes = table_put(&fabric->routes, patch->guid, resized);
    }
    routes->rank = patch->rank;
    memcpy(routes->lost, patch->lost, sizeof(routes->lost));
    memcpy(routes->spare, patch->spare, sizeof(routes->spare));
    memcpy(routes->ports + patch->first_lid, patch->ports, length);
    return true;
}

static bool put_record(struct fabric *fabric, const struct record_kind *kind, uint64_t key,
                       const void *row)
{
    switch (kind->id) {
    case RECORD_NODE:
        return put_node(fabric, row);
    case RECORD_PORT:
        return put_port(fabric, row);
    case RECORD_ADDRESS:
        return put_address(fabric, row);
    case RECORD_ROUTES_PATCH:
        return put_patched_routes(fabric, row);
    default:
        table_put(schema_table(fabric, kind), key, row_share(row));
        return kind->id != RECORD_ROUTES || is_table_size(fabric_routes_size(row));
    }
}

int records_put(struct fabric *fabric, const struct record_kind *kind, const struct value *values)
{
    void *row = record_build(kind, values);
    bool done = row != NULL && put_record(fabric, kind, values[0].number, row);
    row_free(row);
    return done ? 0 : -EBADMSG;
}

void records_remove(struct fabric *fabric, const struct record_kind *kind, uint64_t key)
{
    if (kind->id == RECORD_ADDRESS) {
        fabric_remove_address(fabric, key);
    } else {
        table_remove(schema_table(fabric, kind), key);
    }
}

struct trimming {
    struct fabric *fabric;
    unsigned format;
    bool trimmed;
};

static void trim_record(void *ctx, const struct record_kind *kind, const void *record, size_t size)
{
    struct trimming *trimming = ctx;
    char *row = memcpy(row_new(size), record, size);
    for (size_t i = schema_n_columns(kind, trimming->format); i < kind->n_columns; i++) {
        if (kind->columns[i].type != COLUMN_SHOWN) {
            memset(row + kind->columns[i].offset, 0, kind->columns[i].size);
        }
    }
    if (!bytes_equal(row, record, size)) {
        struct value key = column_get(&kind->columns[0], row, size, &(struct buffer){0});
        put_record(trimming->fabric, kind, key.number, row);
        trimming->trimmed = true;
    }
    row_free(row);
}

bool records_trim(struct fabric *draft, const struct fabric *base)
{
    struct trimming trimming = {draft, schema_format(draft), false};
    struct fabric whole = {0};
    if (trimming.format == STORE_FORMAT) {
        return false;
    }
    fabric_assign(&whole, draft);
    SCHEMA_FOREACH (kind) {
        struct table **table = schema_table(draft, kind);
        if (kind->since > trimming.format) {
            trimming.trimmed |= *table != NULL;
            table_clear(table);
        } else if (schema_n_columns(kind, trimming.format) < kind->n_columns) {
            diff_kind(base, &whole, kind,
                      &(struct record_sink){&trimming, trimming.format, false, trim_record, NULL});
        }
    }
    fabric_close(&whole);
    return trimming.trimmed;
}
