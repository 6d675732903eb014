#include "fabric/fabric.h"

#include "base/rng.h"
#include "base/text.h"
#include "base/util.h"

enum { N_TABLES = sizeof(struct fabric) / sizeof(struct table *) };

/* struct fabric is nothing but tables, so that what treats them all alike need not list them. */
union tables {
    struct fabric fabric;
    struct table *all[N_TABLES];
};

void fabric_assign(struct fabric *fabric, const struct fabric *other)
{
    union tables old = {*fabric};
    union tables new = {*other};
    for (size_t i = 0; i < N_TABLES; i++) {
        table_share(new.all[i]);
        table_free(old.all[i]);
    }
    *fabric = new.fabric;
}

void fabric_close(struct fabric *fabric)
{
    fabric_assign(fabric, &(struct fabric){0});
}

uint64_t fabric_takeover_ms(const struct fabric_master *master)
{
    return (master->election_us + master->takeover_us + US_PER_MS / 2) / US_PER_MS;
}

const char *fabric_succession_name(unsigned succession)
{
    static const char *const names[] = {"start", "failover", "handover", "restart", "recovery"};
    return succession < ARRAY_SIZE(names) ? names[succession] : "takeover";
}

static void apply_row(void *ctx, uint64_t key, const void *old, const void *new)
{
    (void)old;
    if (new != NULL) {
        table_put(ctx, key, row_share(new));
    } else {
        table_remove(ctx, key);
    }
}

void fabric_apply(struct fabric *fabric, const struct fabric *old, const struct fabric *new)
{
    union tables target = {*fabric};
    union tables before = {*old};
    union tables after = {*new};
    for (size_t i = 0; i < N_TABLES; i++) {
        table_diff(before.all[i], after.all[i], apply_row, &target.all[i]);
    }
    *fabric = target.fabric;
}

bool fabric_equal(const struct fabric *a, const struct fabric *b)
{
    union tables first = {*a};
    union tables second = {*b};
    for (size_t i = 0; i < N_TABLES; i++) {
        if (!table_equal(first.all[i], second.all[i])) {
            return false;
        }
    }
    return true;
}

const struct fabric_node *fabric_node(const struct fabric *fabric, uint64_t guid)
{
    return table_get(fabric->nodes, guid);
}

const struct fabric_port *fabric_port(const struct fabric *fabric, uint64_t node_guid,
                                      unsigned number)
{
    const struct fabric_node *node = fabric_node(fabric, node_guid);
    return node != NULL && number <= node->n_ports ? &node->ports[number] : NULL;
}

const struct fabric_port *fabric_peer(const struct fabric *fabric, const struct fabric_port *port)
{
    return port->peer_guid != 0 ? fabric_port(fabric, port->peer_guid, port->peer_port) : NULL;
}

const struct fabric_address *fabric_address(const struct fabric *fabric, uint64_t port_guid)
{
    return table_get(fabric->addresses, port_guid);
}

const struct fabric_address *fabric_address_of_lid(const struct fabric *fabric, unsigned lid)
{
    return table_get(fabric->lids, lid);
}

const struct fabric_routes *fabric_routes(const struct fabric *fabric, uint64_t guid)
{
    return table_get(fabric->routes, guid);
}

const struct fabric_master *fabric_master(const struct fabric *fabric)
{
    return table_get(fabric->master, 0);
}

const struct fabric_subnet *fabric_subnet(const struct fabric *fabric)
{
    return table_get(fabric->subnet, 0);
}

const struct fabric_port *fabric_port_at(const struct fabric *fabric,
                                         const struct fabric_address *address)
{
    const struct fabric_port *port =
        address != NULL ? fabric_port(fabric, address->node_guid, address->port) : NULL;
    return port != NULL && port->guid == address->guid ? port : NULL;
}

const struct fabric_port *fabric_port_of(const struct fabric *fabric, uint64_t port_guid)
{
    return fabric_port_at(fabric, fabric_address(fabric, port_guid));
}

uint64_t fabric_port_key(uint64_t node_guid, unsigned number)
{
    return rng_mix(node_guid) + number;
}

const struct fabric_node *fabric_node_of(const struct fabric_port *port)
{
    return CONTAINER_OF(port - port->number, const struct fabric_node, ports);
}

const char *fabric_describe(const struct fabric_node *node, char text[MAD_SMP_DATA_SIZE + 1])
{
    memcpy(text, node->description, MAD_SMP_DATA_SIZE);
    text[MAD_SMP_DATA_SIZE] = '\0';
    text_make_plain(text);
    return text;
}

struct mad_node_info fabric_node_info(const struct fabric_port *port)
{
    const struct fabric_node *node = fabric_node_of(port);
    return (struct mad_node_info){
        .base_version = node->base_version,
        .class_version = node->class_version,
        .type = node->type,
        .n_ports = node->n_ports,
        .system_guid = node->system_guid,
        .node_guid = node->guid,
        .port_guid = port->guid,
        .partition_cap = node->partition_cap,
        .device_id = node->device_id,
        .revision = node->revision,
        .local_port = port->number,
        .vendor_id = node->vendor_id,
    };
}

const struct fabric_port *fabric_end_port(const struct fabric_port *port)
{
    const struct fabric_node *node = fabric_node_of(port);
    return fabric_is_switch(node) ? &node->ports[0] : port;
}

uint64_t fabric_capabilities(const struct fabric_port *port)
{
    return mad_capabilities(&fabric_end_port(port)->info);
}

size_t fabric_routes_size(const struct fabric_routes *routes)
{
    return routes != NULL ? row_size(routes) - offsetof(struct fabric_routes, ports) : 0;
}

uint8_t fabric_exit_port(const struct fabric_routes *routes, unsigned lid)
{
    return lid < fabric_routes_size(routes) ? routes->ports[lid] : MAD_LFT_NO_ROUTE;
}

struct fabric_keys fabric_keys(const struct fabric_pkeys *row)
{
    static const uint16_t full_default = MAD_PKEY_FULL | MAD_PKEY_DEFAULT;
    if (row == NULL) {
        return (struct fabric_keys){&full_default, 1};
    }
    size_t size = row_size(row) - offsetof(struct fabric_pkeys, keys);
    return (struct fabric_keys){row->keys, size / sizeof(row->keys[0])};
}

bool fabric_keys_have_partitions(struct fabric_keys keys)
{
    for (size_t i = 0; i < keys.count; i++) {
        if (keys.keys[i] != 0 && keys.keys[i] != (MAD_PKEY_FULL | MAD_PKEY_DEFAULT)) {
            return true;
        }
    }
    return false;
}

struct fabric_node *fabric_put_node(struct fabric *fabric, uint64_t guid, unsigned n_ports)
{
    struct fabric_node *node = row_new(sizeof(*node) + (n_ports + 1) * sizeof(node->ports[0]));
    node->guid = guid;
    node->n_ports = (uint8_t)n_ports;
    for (unsigned i = 0; i <= n_ports; i++) {
        node->ports[i].node_guid = guid;
        node->ports[i].number = (uint8_t)i;
    }
    return table_put(&fabric->nodes, guid, node);
}

struct fabric_port *fabric_edit_port(struct fabric *fabric, uint64_t node_guid, unsigned number)
{
    struct fabric_node *node = table_edit(&fabric->nodes, node_guid);
    return node != NULL && number <= node->n_ports ? &node->ports[number] : NULL;
}

struct fabric_work *fabric_edit_work(struct fabric *fabric, uint64_t guid)
{
    struct fabric_work *work = table_obtain(&fabric->work, guid, sizeof(*work));
    work->guid = guid;
    return work;
}

struct fabric_orders *fabric_edit_orders(struct fabric *fabric)
{
    return table_obtain(&fabric->orders, 0, sizeof(struct fabric_orders));
}

const struct fabric_orders *fabric_orders(const struct fabric *fabric)
{
    static const struct fabric_orders none;
    const struct fabric_orders *orders = table_get(fabric->orders, 0);
    return orders != NULL ? orders : &none;
}

bool fabric_needs_plan(const struct fabric *fabric)
{
    return fabric_orders(fabric)->needs_plan;
}

void fabric_remove_address(struct fabric *fabric, uint64_t port_guid)
{
    const struct fabric_address *old = fabric_address(fabric, port_guid);
    for (unsigned i = 0; old != NULL && i < 1U << old->lmc; i++) {
        /* Within one change, a LID's new owner may be written before its old one goes. */
        const struct fabric_address *owner = fabric_address_of_lid(fabric, old->lid + i);
        if (owner != NULL && owner->guid == port_guid) {
            table_remove(&fabric->lids, old->lid + i);
        }
    }
    table_remove(&fabric->addresses, port_guid);
}

void fabric_put_address(struct fabric *fabric, const struct fabric_address *address)
{
    struct fabric_address *row = row_new(sizeof(*row));
    /* Field by field, because rows compare whole and the caller's padding could be anything. */
    row->guid = address->guid;
    row->node_guid = address->node_guid;
    row->absent_since_s = address->absent_since_s;
    row->lid = address->lid;
    row->lmc = address->lmc;
    row->port = address->port;
    row->may_be_running = address->may_be_running;
    fabric_remove_address(fabric, row->guid);
    table_put(&fabric->addresses, row->guid, row);
    for (unsigned i = 0; i < 1U << row->lmc; i++) {
        table_put(&fabric->lids, row->lid + i, row_share(row));
    }
}

struct fabric_census fabric_census(const struct fabric *fabric)
{
    struct fabric_census census = {0};
    TABLE_FOREACH (struct fabric_node, node, fabric->nodes) {
        census.switches += node->type == MAD_NODE_SWITCH;
        census.adapters += node->type == MAD_NODE_ADAPTER;
        census.routers += node->type == MAD_NODE_ROUTER;
        for (unsigned i = 0; i <= node->n_ports; i++) {
            const struct fabric_port *port = &node->ports[i];
            census.end_ports += fabric_is_end_port(port);
            census.links += port->peer_guid != 0;
            census.inactive_ports += port->peer_guid != 0 && port->info.state < MAD_PORT_ACTIVE;
        }
    }
    census.links /= 2;
    return census;
}
