/* Routes that follow jobs, and rebalancing in stages. model_route() verifies every mixture. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "check.h"
#include "fabric/jobs.h"
#include "fabric/tenants.h"
#include "model.h"

enum { SEEDS = 60, STEPS = 24, MAX_LIDS = 512, MAX_HOPS = 32, TENANTS = 4 };

static uint64_t last_seed; /* Printed if a test fails. */

/* Lists the hosts' LIDs in a random sequence. */
static size_t draw_hosts(const struct fabric *fabric, struct rng *rng, uint16_t *lids)
{
    size_t count = 0;
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        if (address->port != 0 && fabric_node(fabric, address->node_guid)->device_id != 0xcf09) {
            size_t other = rng_below(rng, count + 1);
            lids[count] = other < count ? lids[other] : 0;
            lids[other] = address->lid;
            count++;
        }
    }
    return count;
}

/* The cables of the step to 'port', each as a switch's GUID times 256 plus its port. Ends with 0.
 */
struct way {
    uint64_t exits[MAX_HOPS];
};

static struct way way_to(const struct fabric *fabric, const struct fabric_job_port *port)
{
    struct way way = {0};
    unsigned lid = fabric_address(fabric, port->guid)->lid;
    uint64_t at = fabric_port_at(fabric, fabric_address(fabric, port->sender))->peer_guid;
    for (size_t i = 0; fabric_is_switch(fabric_node(fabric, at)); i++) {
        assert_true(i + 1 < MAX_HOPS);
        unsigned exit = fabric_exit_port(fabric_routes(fabric, at), lid);
        way.exits[i] = at << 8 | exit;
        at = fabric_port(fabric, at, exit)->peer_guid;
    }
    return way;
}

static unsigned most_steps_on_a_cable(const struct fabric *fabric)
{
    uint8_t *flows = xcalloc(NET_SWITCHES + 1, 256);
    unsigned most = 0;
    TABLE_FOREACH (struct fabric_job_port, port, fabric->job_ports) {
        struct way way = fabric_job_of(fabric, port->guid) ? way_to(fabric, port) : (struct way){0};
        for (const uint64_t *exit = way.exits; *exit != 0; exit++) {
            flows[*exit]++;
            most = MAX(most, flows[*exit]);
        }
    }
    free(flows);
    return most;
}

static void expect_same_ways(const struct fabric *before, const struct fabric *after)
{
    TABLE_FOREACH (struct fabric_job_port, port, before->job_ports) {
        if (port->is_routed && fabric_job_of(after, port->guid) != NULL) {
            struct way old = way_to(before, port);
            struct way new = way_to(after, port);
            assert_memory_equal(&old, &new, sizeof(old));
        }
    }
}

static void expect_only_its_own_lids_to_move(const struct fabric *before,
                                             const struct fabric *after, uint64_t job)
{
    TABLE_FOREACH (struct fabric_routes, old, before->routes) {
        for (size_t lid = 0; lid < fabric_routes_size(old); lid++) {
            if (old->ports[lid] != fabric_routes(after, old->guid)->ports[lid]) {
                assert_int_equal(fabric_job_of(after, fabric_address_of_lid(after, lid)->guid)->id,
                                 job);
            }
        }
    }
}

static void start(struct fabric *fabric, const uint16_t *lids, size_t count)
{
    struct fabric before = {0};
    fabric_assign(&before, fabric);
    uint64_t job = model_start_job(fabric, lids, count);
    assert_int_equal(model_route(fabric, NULL).cleared, 0);
    expect_only_its_own_lids_to_move(&before, fabric, job);
    expect_same_ways(&before, fabric);
    fabric_close(&before);
}

static void end_all(struct fabric *fabric)
{
    table_free(fabric->jobs);
    fabric->jobs = NULL;
}

static struct fabric tree_with_jobs(struct rng *rng)
{
    uint16_t lids[MAX_LIDS];
    struct fabric fabric = model_new(net_two_levels(12, 6, 4, 2));
    model_route(&fabric, NULL);
    draw_hosts(&fabric, rng, lids);
    for (size_t i = 0; i < 4; i++) {
        start(&fabric, lids + 12 * i, 12);
    }
    return fabric;
}

static void scattered_rings_share_no_cable_and_keep_their_ways(void **state)
{
    (void)state;
    struct fabric fabric = tree_with_jobs(&(struct rng){1});
    struct fabric before = {0};
    assert_int_equal(most_steps_on_a_cable(&fabric), 1);
    fabric_assign(&before, &fabric);
    model_route(&fabric, "asked");
    expect_same_ways(&before, &fabric);
    for (unsigned port = 7; port <= 14; port++) {
        struct fabric_port cable = model_cut(&fabric, MODEL_GUID(port - 7), port);
        model_route(&fabric, NULL);
        assert_int_equal(most_steps_on_a_cable(&fabric), 1);
        model_restore(&fabric, cable);
        model_route(&fabric, NULL);
    }
    fabric_close(&before);
    fabric_close(&fabric);
}

static void an_end_costs_no_packet_and_many_jobs_leave_the_tables_balanced(void **state)
{
    (void)state;
    struct rng rng = {2};
    uint16_t lids[MAX_LIDS];
    struct fabric fabric = model_new(net_two_levels(24, 8, 8, 1));
    uint32_t balanced = model_route(&fabric, NULL).max_load;
    unsigned moved = 0;
    for (unsigned i = 0; i < 30; i++) {
        draw_hosts(&fabric, &rng, lids);
        start(&fabric, lids, 96);
        end_all(&fabric);
        struct installed installed = model_route(&fabric, NULL);
        assert_in_range(installed.max_load, balanced, balanced * 13 / 10);
        moved += installed.blocks > 0;
    }
    assert_in_range(moved, 0, 3);
    assert_int_not_equal(table_count(fabric.job_ports), 0);
    fabric_close(&fabric);
}

static void a_job_ends_with_its_lifetime(void **state)
{
    (void)state;
    struct fabric fabric = {0};
    fabric_add_job(&fabric, "long", 10);
    fabric_add_job(&fabric, "short", 10)->until_s = 20;
    assert_false(fabric_expire_jobs(&fabric, 19));
    assert_true(fabric_expire_jobs(&fabric, 20));
    assert_null(fabric_job_named(&fabric, "short"));
    assert_non_null(fabric_job_named(&fabric, "long"));
    fabric_close(&fabric);
}

/* Deals the hosts out at random. Tenant 0 stands for none. */
static void deal_hosts(struct fabric *fabric, struct rng *rng)
{
    uint16_t lids[MAX_LIDS];
    size_t count = draw_hosts(fabric, rng, lids);
    for (size_t i = 0; i < count; i++) {
        uint64_t guid = fabric_address_of_lid(fabric, lids[i])->guid;
        if (i % TENANTS != 0) {
            struct fabric_tenant_port *row = table_add(&fabric->tenant_ports, guid, sizeof(*row));
            row->pkey = i % TENANTS;
        }
    }
}

/* Adds the steps of each tenant's ring to a copy of the model, as if they were announced. */
static struct fabric as_announced(const struct fabric *fabric)
{
    struct fabric copy = {0};
    uint64_t *guids = table_sorted_keys(fabric->tenant_ports); /* Their names are their GUIDs. */
    fabric_assign(&copy, fabric);
    for (unsigned tenant = 1; tenant < TENANTS; tenant++) {
        uint64_t ring[MAX_LIDS];
        size_t count = 0;
        for (size_t i = 0; i < table_count(fabric->tenant_ports); i++) {
            ring[count] = guids[i];
            count += tenants_key_of(fabric, guids[i]) == tenant;
        }
        fabric_add_ring(&copy, fabric_add_job(&copy, "tenant", 0)->id, ring, count);
    }
    free(guids);
    return copy;
}

/* By a port's LID: the most steps on any cable of the step to it. */
struct crowds {
    uint8_t of[MAX_LIDS];
};

static struct crowds find_crowds(const struct fabric *fabric)
{
    struct fabric all = as_announced(fabric);
    struct crowds crowds = {0};
    uint8_t *flows = xcalloc(NET_SWITCHES + 1, 256);
    for (int pass = 0; pass < 2; pass++) {
        TABLE_FOREACH (struct fabric_job_port, port, all.job_ports) {
            struct way way = way_to(&all, port);
            uint8_t *crowd = &crowds.of[fabric_address(&all, port->guid)->lid];
            for (const uint64_t *exit = way.exits; *exit != 0; exit++) {
                flows[*exit] += pass == 0;
                *crowd = MAX(*crowd, flows[*exit]);
            }
        }
    }
    free(flows);
    fabric_close(&all);
    return crowds;
}

/* Sums, in any sequence, the columns of each tenant's ports on each switch. */
static uint64_t digest_by_tenant(const struct fabric *fabric)
{
    uint64_t sum = 0;
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        uint64_t owner = fabric_port_at(fabric, address)->peer_guid;
        uint16_t tenant = tenants_key_of(fabric, address->guid);
        for (unsigned offset = 0; offset < 1U << address->lmc; offset++) {
            uint64_t column = tenant != 0 ? owner << 32 | tenant << 8 | offset : address->guid;
            TABLE_FOREACH (struct fabric_routes, routes, fabric->routes) {
                column = rng_mix(
                    column + (routes->guid != owner ? routes->ports[address->lid + offset] : 0));
            }
            sum += column;
        }
    }
    return sum;
}

static struct fabric random_fabric(struct rng *rng)
{
    struct net *net = last_seed % 4 == 0   ? net_three_levels(4)
                      : last_seed % 4 == 1 ? net_two_levels(5, 3, 3, 1 + rng_below(rng, 2))
                      : last_seed % 4 == 2 ? net_torus(3 + rng_below(rng, 2))
                                           : net_ring_with_chords(rng, 10, 8);
    for (unsigned s = rng_chance(rng, 0.3) ? 0 : net->n_switches; s < net->n_switches; s++) {
        unsigned added = net_add_host(net, s);
        net->hosts[added].is_inner = true;
    }
    net_scramble(net, rng);
    return model_new(net);
}

static void tenants_rings_get_emptier_ways_at_no_cost_to_anybody(void **state)
{
    (void)state;
    unsigned eased = 0;
    for (last_seed = 1; last_seed <= SEEDS; last_seed++) {
        struct rng rng = {last_seed};
        struct fabric fabric =
            last_seed % 5 == 0 ? model_new(net_two_levels(16, 6, 6, 1)) : random_fabric(&rng);
        struct fabric before = {0};
        uint16_t lids[MAX_LIDS];
        size_t count = 0;
        model_route(&fabric, NULL);
        deal_hosts(&fabric, &rng);
        for (size_t i = 0, n_hosts = draw_hosts(&fabric, &rng, lids); i < n_hosts; i++) {
            lids[count] = lids[i];
            count += tenants_key_of(&fabric, fabric_address_of_lid(&fabric, lids[i])->guid) == 0;
        }
        start(&fabric, lids, count);
        fabric_assign(&before, &fabric);
        unsigned turns = 0;
        for (struct installed installed = {.blocks = 1}; installed.blocks > 0; turns++) {
            assert_in_range(turns, 0, 8);
            installed = model_follow_tenants(&fabric, fabric.tenant_ports);
            assert_int_equal(installed.cleared, 0);
        }
        assert_int_equal(digest_by_tenant(&fabric), digest_by_tenant(&before));
        expect_same_ways(&before, &fabric);
        struct crowds old = find_crowds(&before);
        struct crowds new = find_crowds(&fabric);
        for (size_t lid = 0; lid < MAX_LIDS; lid++) {
            assert_in_range(new.of[lid], 0, old.of[lid]);
            eased += new.of[lid] < old.of[lid];
        }
        fabric_close(&before);
        fabric_close(&fabric);
    }
    assert_in_range(eased, SEEDS, UINT_MAX);
}

static void a_tenant_that_has_just_changed_or_has_a_job_keeps_its_routes(void **state)
{
    (void)state;
    struct fabric fabric = model_new(net_two_levels(24, 6, 6, 1));
    struct table *earlier = NULL;
    uint16_t one_of_each[TENANTS] = {0};
    model_route(&fabric, NULL);
    deal_hosts(&fabric, &(struct rng){1});
    earlier = table_share(fabric.tenant_ports);
    TABLE_FOREACH (struct fabric_tenant_port, port, fabric.tenant_ports) {
        one_of_each[port->pkey] = fabric_address(&fabric, port->guid)->lid;
    }
    for (unsigned tenant = 1; tenant < TENANTS; tenant++) {
        table_remove(&earlier, fabric_address_of_lid(&fabric, one_of_each[tenant])->guid);
    }
    assert_int_equal(model_follow_tenants(&fabric, earlier).blocks, 0);
    start(&fabric, one_of_each + 1, TENANTS - 1);
    assert_int_equal(model_follow_tenants(&fabric, fabric.tenant_ports).blocks, 0);
    end_all(&fabric);
    model_route(&fabric, NULL);
    assert_int_not_equal(model_follow_tenants(&fabric, fabric.tenant_ports).blocks, 0);
    table_free(earlier);
    fabric_close(&fabric);
}

static void defer(struct fabric *fabric)
{
    struct fabric before = {0};
    struct error error;
    fabric_edit_upkeep(fabric)->format = 2;
    fabric_assign(&before, fabric);
    assert_int_equal(routing_update(fabric, &(struct routing_update){.anew = "asked"}, &error), 0);
    routing_defer(fabric, &before);
    if (fabric->next_routes == NULL) {
        fabric_assign(fabric, &before); /* Nothing had to be cleared. */
    }
    fabric_close(&before);
}

static void set_root(struct fabric *fabric, uint64_t guid)
{
    table_free(fabric->roots);
    fabric->roots = NULL;
    ((struct fabric_root *)table_put(&fabric->roots, guid, row_new(sizeof(guid))))->guid = guid;
}

static void a_tree_reaches_another_order_without_clearing_anything(void **state)
{
    (void)state;
    struct fabric fabric = model_new(net_three_levels(6));
    struct fabric goal = {0};
    model_route(&fabric, NULL);
    set_root(&fabric, MODEL_GUID(17));
    fabric_assign(&goal, &fabric);
    assert_true(model_route(&goal, "asked").cleared > 0);
    defer(&fabric);
    assert_int_equal(model_route(&fabric, NULL).cleared, 0);
    assert_true(model_same_tables(&fabric, &goal));
    assert_int_equal(model_route(&fabric, NULL).blocks, 0);
    fabric_close(&goal);
    fabric_close(&fabric);
}

static void change_something(struct fabric *fabric, struct rng *rng, struct fabric_port *cut)
{
    uint16_t lids[MAX_LIDS];
    const struct fabric_node *node =
        fabric_node(fabric, MODEL_GUID(rng_below(rng, table_count(fabric->routes))));
    const struct fabric_port *port = &node->ports[1 + rng_below(rng, node->n_ports)];
    size_t count = draw_hosts(fabric, rng, lids);
    switch (rng_below(rng, 8)) {
    case 0:
    case 1:
        /* Every shape here survives the loss of one cable. */
        if (cut->peer_guid != 0) {
            model_restore(fabric, *cut);
            cut->peer_guid = 0;
        } else if (fabric_routes(fabric, port->peer_guid) != NULL) {
            *cut = model_cut(fabric, node->guid, port->number);
        }
        break;
    case 2:
        model_drain(fabric, node->guid, port->number);
        break;
    case 3:
        model_route(fabric, NULL);
        set_root(fabric, node->guid);
        defer(fabric);
        break;
    case 4:
        for (uint64_t id = 1 + rng_below(rng, 2); id < STEPS; id += 2) {
            table_remove(&fabric->jobs, id);
        }
        break;
    default:
        model_route(fabric, NULL);
        start(fabric, lids, MIN(count, 2 + rng_below(rng, 6)));
    }
}

static void routes_stay_sound_through_any_jobs_failures_and_stages(void **state)
{
    (void)state;
    for (last_seed = 1; last_seed <= SEEDS; last_seed++) {
        struct rng rng = {last_seed};
        struct fabric fabric = random_fabric(&rng);
        struct fabric_port cut = {0};
        model_route(&fabric, NULL);
        for (unsigned step = 0; step < STEPS; step++) {
            change_something(&fabric, &rng, &cut);
            if (rng_chance(&rng, 0.7)) {
                model_route(&fabric, NULL);
                assert_null(fabric.next_routes);
            }
        }
        fabric_close(&fabric);
    }
}

/* Without the old order there are no waypoints. Returns how many of the fabrics pause a host. */
static unsigned rebalance_at_random(bool knows_order)
{
    unsigned paused = 0;
    for (last_seed = 1; last_seed <= SEEDS; last_seed++) {
        struct rng rng = {last_seed};
        struct fabric fabric = random_fabric(&rng);
        struct fabric goal = {0};
        model_route(&fabric, NULL);
        set_root(&fabric, MODEL_GUID(rng_below(&rng, table_count(fabric.routes))));
        if (!knows_order) {
            model_forget_memos(&fabric);
        }
        defer(&fabric);
        goal.routes = table_share(fabric.next_routes);
        struct installed installed = model_route(&fabric, NULL);
        assert_true(model_same_tables(&goal, &fabric) || goal.routes == NULL);
        assert_true(installed.interrupted >= installed.paused);
        paused += installed.paused > 0;
        fabric_close(&goal);
        fabric_close(&fabric);
    }
    return paused;
}

static void a_rebalancing_pauses_no_host(void **state)
{
    (void)state;
    assert_int_equal(rebalance_at_random(true), 0);
}

static void a_rebalancing_that_pauses_hosts_says_so(void **state)
{
    (void)state;
    assert_in_range(rebalance_at_random(false), 1, SEEDS / 2);
}

static void a_drain_and_its_end_pause_no_host(void **state)
{
    (void)state;
    for (last_seed = 1; last_seed <= SEEDS; last_seed++) {
        struct rng rng = {last_seed};
        struct fabric fabric = random_fabric(&rng);
        model_route(&fabric, NULL);
        const struct fabric_node *node =
            fabric_node(&fabric, MODEL_GUID(rng_below(&rng, table_count(fabric.routes))));
        unsigned port = last_seed % 3 == 0 ? 0 : 1 + rng_below(&rng, node->n_ports);
        model_drain(&fabric, node->guid, port);
        assert_int_equal(model_route_gently(&fabric).paused, 0);
        table_clear(&fabric.drains);
        assert_int_equal(model_route_gently(&fabric).paused, 0);
        fabric_close(&fabric);
    }
}

static void waypoints_keep_off_a_drained_cable(void **state)
{
    (void)state;
    struct fabric fabric = model_new(net_torus(4));
    struct routing_update update = {0};
    struct error error;
    const struct fabric_port *port = fabric_port(&fabric, MODEL_GUID(5), 1);
    while (!fabric_is_switch(fabric_node(&fabric, port->peer_guid))) {
        port++;
    }
    unsigned number = port->number;
    model_drain(&fabric, MODEL_GUID(5), number);
    model_route(&fabric, NULL);
    set_root(&fabric, MODEL_GUID(10));
    defer(&fabric);
    unsigned steps = 0;
    for (; fabric.next_routes != NULL; steps++) {
        table_clear(&fabric.work);
        assert_int_equal(routing_update(&fabric, &update, &error), 0);
        assert_int_equal(update.interrupted, 0);
        assert_int_equal(model_load(&fabric, MODEL_GUID(5), number), 0);
    }
    assert_in_range(steps, 7, 40); /* Straight for the goal, it halts after fewer. */
    fabric_close(&fabric);
}

static int name_the_seed(void **state)
{
    (void)state;
    if (last_seed <= SEEDS) {
        print_error("seed %" PRIu64 "\n", last_seed);
    }
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scattered_rings_share_no_cable_and_keep_their_ways),
        cmocka_unit_test(an_end_costs_no_packet_and_many_jobs_leave_the_tables_balanced),
        cmocka_unit_test(a_job_ends_with_its_lifetime),
        cmocka_unit_test(a_tree_reaches_another_order_without_clearing_anything),
        cmocka_unit_test_teardown(routes_stay_sound_through_any_jobs_failures_and_stages,
                                  name_the_seed),
        cmocka_unit_test_teardown(a_rebalancing_pauses_no_host, name_the_seed),
        cmocka_unit_test_teardown(a_drain_and_its_end_pause_no_host, name_the_seed),
        cmocka_unit_test(waypoints_keep_off_a_drained_cable),
        cmocka_unit_test_teardown(tenants_rings_get_emptier_ways_at_no_cost_to_anybody,
                                  name_the_seed),
        cmocka_unit_test(a_tenant_that_has_just_changed_or_has_a_job_keeps_its_routes),
        cmocka_unit_test_teardown(a_rebalancing_that_pauses_hosts_says_so, name_the_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
