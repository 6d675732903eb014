#include "model.h"

#include <stdlib.h>

#include "check.h"
#include "fabric/alarms.h"
#include "fabric/jobs.h"
#include "fabric/upkeep.h"
#include "routing/check.h"
#include "routing/view.h"
#include "witness.h"

enum { FIRST_HOST_GUID = 0x100000, SPARE_PORTS = 2 };

static void put_end_port(struct fabric *fabric, struct fabric_node *node, uint16_t lid, uint8_t lmc)
{
    uint8_t number = !fabric_is_switch(node);
    node->ports[number].guid = node->guid;
    fabric_put_address(
        fabric,
        &(struct fabric_address){
            .guid = node->guid, .node_guid = node->guid, .lid = lid, .lmc = lmc, .port = number});
}

void model_restore(struct fabric *fabric, struct fabric_port near)
{
    *fabric_edit_port(fabric, near.node_guid, near.number) = near;
    struct fabric_port *far = fabric_edit_port(fabric, near.peer_guid, near.peer_port);
    far->peer_guid = near.node_guid;
    far->peer_port = near.number;
}

struct fabric_port model_cut(struct fabric *fabric, uint64_t guid, unsigned port)
{
    struct fabric_port near = *fabric_port(fabric, guid, port);
    fabric_edit_port(fabric, guid, port)->peer_guid = 0;
    fabric_edit_port(fabric, near.peer_guid, near.peer_port)->peer_guid = 0;
    return near;
}

static void put_host(struct fabric *fabric, uint64_t guid, uint8_t port, uint16_t lid, uint8_t lmc)
{
    struct fabric_node *node = fabric_put_node(fabric, FIRST_HOST_GUID + lid, 1);
    node->type = MAD_NODE_ADAPTER;
    put_end_port(fabric, node, lid, lmc);
    model_restore(fabric, (struct fabric_port){.node_guid = guid,
                                               .number = port,
                                               .peer_guid = FIRST_HOST_GUID + lid,
                                               .peer_port = 1});
}

void model_add_host(struct fabric *fabric, uint64_t guid, unsigned port)
{
    uint16_t lid = 1;
    while (fabric_address_of_lid(fabric, lid) != NULL) {
        lid++;
    }
    put_host(fabric, guid, port, lid, 0);
}

struct fabric model_new(struct net *net)
{
    struct fabric fabric = {0};
    table_put(&fabric.subnet, 0, row_new(sizeof(struct fabric_subnet)));
    for (unsigned s = 0; s < net->n_switches; s++) {
        struct fabric_node *node =
            fabric_put_node(&fabric, MODEL_GUID(s), net->switches[s].n_ports + SPARE_PORTS);
        node->type = MAD_NODE_SWITCH;
        put_end_port(&fabric, node, net->switches[s].lid, 0);
    }
    for (const struct net_cable *it = net->cables; it < net->cables + net->n_cables; it++) {
        model_restore(&fabric, (struct fabric_port){.node_guid = MODEL_GUID(it->ends[0]),
                                                    .number = it->ports[0],
                                                    .peer_guid = MODEL_GUID(it->ends[1]),
                                                    .peer_port = it->ports[1]});
    }
    for (const struct net_host *host = net->hosts; host < net->hosts + net->n_hosts; host++) {
        put_host(&fabric, MODEL_GUID(host->sw), host->port, host->lid, host->lmc);
        struct fabric_node *node = table_edit(&fabric.nodes, FIRST_HOST_GUID + host->lid);
        node->vendor_id = 0x2c9;
        node->device_id = host->is_inner ? 0xcf09 : 0x1021;
    }
    net_free(net);
    return fabric;
}

uint64_t model_drain(struct fabric *fabric, uint64_t guid, unsigned port)
{
    struct fabric_drain *drain = row_new(sizeof(*drain));
    drain->id = fabric_port_key(guid, port);
    drain->guid = guid;
    drain->port = port;
    TABLE_FOREACH (struct fabric_drain, other, fabric->drains) {
        drain->turn = MAX(drain->turn, other->turn + 1);
    }
    table_put(&fabric->drains, drain->id, drain);
    return fabric_port_key(guid, port);
}

uint64_t model_start_job(struct fabric *fabric, const uint16_t *lids, size_t count)
{
    uint64_t *ports = xcalloc(count, sizeof(*ports));
    uint64_t id = fabric_add_job(fabric, "job", 0)->id;
    for (size_t i = 0; i < count; i++) {
        ports[i] = fabric_address_of_lid(fabric, lids[i])->guid;
    }
    fabric_add_ring(fabric, id, ports, count);
    free(ports);
    return id;
}

void model_forget_memos(struct fabric *fabric)
{
    struct table *old = table_share(fabric->routes);
    TABLE_FOREACH (struct fabric_routes, row, old) {
        struct fabric_routes *routes = table_edit(&fabric->routes, row->guid);
        routes->rank = 0;
        memset(routes->lost, 0, sizeof(routes->lost));
        memset(routes->spare, 0, sizeof(routes->spare));
    }
    table_free(old);
}

/* The caller frees the array. */
static const uint8_t **tables_of(const struct fabric *fabric, const struct routing_view *view)
{
    const uint8_t **tables = xcalloc(view->input.n_switches, sizeof(*tables));
    for (size_t s = 0; s < view->input.n_switches; s++) {
        tables[s] = fabric_routes(fabric, view->switches[s].guid)->ports;
    }
    return tables;
}

static unsigned count_paused(const struct fabric *before, const struct routing_input *input,
                             const uint8_t *const *tables, const bool *cleared)
{
    unsigned count = 0;
    for (size_t i = 0; i < input->n_targets * input->n_targets; i++) {
        const struct routing_target *from = &input->targets[i / input->n_targets];
        const struct routing_target *to = &input->targets[i % input->n_targets];
        unsigned old =
            fabric_exit_port(fabric_routes(before, input->switches[from->owner].guid), to->lid);
        count += routing_is_host(from) && routing_is_host(to) && cleared[from->owner] &&
                 old != MAD_LFT_NO_ROUTE && old != tables[from->owner][to->lid];
    }
    return count;
}

static void install(const struct fabric *before, struct fabric *after, struct installed *installed)
{
    struct routing_view view;
    routing_view_init(&view, before);
    const uint8_t **tables = tables_of(after, &view);
    bool *cleared = xcalloc(view.input.n_switches, sizeof(*cleared));
    TABLE_FOREACH (struct fabric_work, work, after->work) {
        cleared[routing_view_find(&view, work->guid)] = work->clear_first;
        installed->cleared += work->clear_first;
        for (unsigned block = 0; block < FABRIC_LFT_BLOCKS; block++) {
            installed->blocks += bits_get(work->unconfirmed_blocks, block);
        }
    }
    installed->max_load = witness_verify(&view.input, tables);
    witness_verify_mixtures(&view.input, tables, cleared);
    installed->paused += count_paused(before, &view.input, tables, cleared);
    table_free(after->work);
    after->work = NULL;
    free(cleared);
    free(tables);
    routing_view_close(&view);
}

/* One ledger is handed down through all tests, since any may be offered to any run. */
static void expect_same_with_ledger(const struct fabric *before, const struct fabric *after,
                                    struct routing_update update)
{
    static struct routing_ledger *ledger;
    update.ledger = &ledger;
    struct fabric twin = {0};
    struct error error;
    fabric_assign(&twin, before);
    assert_int_equal(routing_update(&twin, &update, &error), 0);
    assert_true(table_equal(twin.routes, after->routes));
    assert_true(table_equal(twin.work, after->work));
    fabric_close(&twin);
}

static struct installed route(struct fabric *fabric, struct routing_update update)
{
    struct installed installed = {0};
    struct fabric before = {0};
    struct error error;
    unsigned most_steps = fabric->next_routes != NULL || update.is_unhurt ? 64 : 2;
    do {
        assert_in_range(++installed.steps, 1, most_steps);
        fabric_assign(&before, fabric);
        if (routing_update(fabric, &update, &error) < 0) {
            fail_msg("%s", error.text);
        }
        expect_same_with_ledger(&before, fabric, update);
        install(&before, fabric, &installed);
        installed.interrupted += update.interrupted;
    } while (update.unfinished);
    fabric_close(&before);
    return installed;
}

struct installed model_route(struct fabric *fabric, const char *anew)
{
    return route(fabric, (struct routing_update){.anew = anew});
}

struct installed model_route_gently(struct fabric *fabric)
{
    fabric_edit_upkeep(fabric)->format = 2;
    return route(fabric, (struct routing_update){.is_unhurt = true});
}

struct installed model_follow_tenants(struct fabric *fabric, const struct table *earlier)
{
    return route(fabric, (struct routing_update){.earlier_tenants = earlier});
}

uint32_t model_load(const struct fabric *fabric, uint64_t guid, unsigned port)
{
    struct routing_view view;
    struct routing_loads loads;
    struct error error;
    uint32_t sum = 0;
    routing_view_init(&view, fabric);
    const uint8_t **tables = tables_of(fabric, &view);
    assert_int_equal(routing_check(&view.input, tables, &loads, &error), 0);
    uint32_t s = routing_view_find(&view, guid);
    for (unsigned i = 1; i <= view.switches[s].n_ports; i++) {
        const struct routing_link *link = &view.links[s][i];
        if ((port == 0 || port == i) && link->peer != ROUTING_NO_SWITCH) {
            sum += loads.by_port[s][i] + loads.by_port[link->peer][link->peer_port];
        }
    }
    routing_loads_close(&loads);
    free(tables);
    routing_view_close(&view);
    return sum;
}

bool model_same_tables(const struct fabric *a, const struct fabric *b)
{
    bool same = table_count(a->routes) == table_count(b->routes);
    TABLE_FOREACH (struct fabric_routes, row, a->routes) {
        const struct fabric_routes *other = fabric_routes(b, row->guid);
        size_t size = fabric_routes_size(row);
        same = same && size == fabric_routes_size(other) &&
               memcmp(row->ports, other->ports, size) == 0;
    }
    return same;
}

bool model_has_alarm(const struct fabric *fabric, const char *kind)
{
    TABLE_FOREACH (struct fabric_alarm, alarm, fabric->alarms) {
        if (strcmp(alarm->kind, kind) == 0) {
            return true;
        }
    }
    return false;
}

bool model_method_has(const struct fabric *fabric, const char *words)
{
    return strstr(fabric_subnet(fabric)->routing, words) != NULL;
}
