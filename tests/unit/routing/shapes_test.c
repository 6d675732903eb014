/* First routings. net_route() verifies reachability and freedom from loops in every one. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "net.h"
#include "routing/audit.h"
#include "routing/bandwidth.h"
#include "routing/batches.h"
#include "routing/parallel.h"
#include "routing/roots.h"
#include "witness.h"

static uint32_t load_of(struct net *net)
{
    uint32_t load = net_route(net).max_load;
    net_free(net);
    return load;
}

static void expect_closed_form(struct net *net, uint32_t load)
{
    struct outcome outcome = net_route(net);
    assert_non_null(strstr(outcome.method, "closed form"));
    assert_int_equal(outcome.max_load, load);
    assert_false(outcome.reordered);
}

/* Host i sends to host i + shift, and no channel may carry two of those routes. */
static void expect_free_shifts(const struct net *net)
{
    for (unsigned shift = 1; shift < net->n_hosts; shift++) {
        bool(*busy)[NET_PORTS] = xcalloc(net->n_switches, sizeof(*busy));
        for (unsigned i = 0; i < net->n_hosts; i++) {
            const struct net_host *to = &net->hosts[(i + shift) % net->n_hosts];
            for (unsigned s = net->hosts[i].sw; s != to->sw;) {
                uint8_t port = net->tables[s][to->lid];
                assert_false(busy[s][port]);
                busy[s][port] = true;
                s = net->links[s][port].peer;
            }
        }
        free(busy);
    }
}

static unsigned count_entries(const struct net *net, const struct net_cable *cable)
{
    unsigned count = 0;
    for (unsigned i = 0; i < net->n_hosts; i++) {
        count += net->tables[cable->ends[0]][net->hosts[i].lid] == cable->ports[0];
    }
    return count;
}

/* The pairs of hosts whose route leaves switch 'from' by 'port'. */
static unsigned count_pairs(const struct net *net, unsigned from, uint8_t port)
{
    unsigned count = 0;
    for (unsigned i = 0; i < net->n_hosts * net->n_hosts; i++) {
        const struct net_host *to = &net->hosts[i % net->n_hosts];
        for (unsigned s = net->hosts[i / net->n_hosts].sw; s != to->sw;) {
            count += s == from && net->tables[s][to->lid] == port;
            s = net->links[s][net->tables[s][to->lid]].peer;
        }
    }
    return count;
}

static void no_switch_gives_no_table(void **state)
{
    (void)state;
    const struct routing_target back_to_back[] = {{ROUTING_NO_SWITCH, 1, 0, 1, false},
                                                  {ROUTING_NO_SWITCH, 2, 0, 1, false}};
    const struct routing_input input = {.targets = back_to_back, .n_targets = 2, .table_size = 64};
    struct routing_output output;
    struct error error;
    assert_int_equal(routing_compute(&input, &output, &error), 0);
    assert_int_equal(output.n_switches, 0);
    routing_output_close(&output);
}

static void one_switch_with_254_hosts_is_routed(void **state)
{
    (void)state;
    assert_int_equal(load_of(net_two_levels(1, 254, 0, 0)), 0);
}

static void switches_without_hosts_reach_each_other(void **state)
{
    (void)state;
    assert_int_equal(load_of(net_two_levels(5, 0, 3, 1)), 0);
}

static void parallel_cables_share_the_load_up_to_port_254(void **state)
{
    (void)state;
    struct net *net = net_new();
    net_add_switch(net, 127);
    net_add_switch(net, 127);
    for (unsigned i = 0; i < 127; i++) {
        net_add_cable(net, 0, 1);
    }
    assert_int_equal(load_of(net), 127);
}

static void a_cable_from_a_switch_to_itself_is_not_used(void **state)
{
    (void)state;
    struct net *net = net_two_levels(4, 2, 2, 1);
    net_add_cable(net, 0, 0);
    net_add_cable(net, 4, 4);
    expect_closed_form(net, 6);
    net_free(net);
}

static void no_shift_meets_contention_on_a_full_tree(void **state)
{
    (void)state;
    struct net *trees[] = {net_two_levels(8, 4, 4, 1), net_two_levels(6, 6, 3, 2),
                           net_three_levels(6)};
    const uint32_t loads[] = {32 - 4, 36 - 6, 54 - 3};
    for (size_t i = 0; i < ARRAY_SIZE(trees); i++) {
        expect_closed_form(trees[i], loads[i]);
        expect_free_shifts(trees[i]);
        net_free(trees[i]);
    }
}

static void a_tree_is_recognised_whatever_its_guids_lids_and_ports(void **state)
{
    (void)state;
    struct net *net = net_three_levels(8);
    net_scramble(net, &(struct rng){1});
    expect_closed_form(net, 128 - 4);
    net_free(net);
}

static void empty_ports_leaves_and_pods_cost_a_tree_nothing(void **state)
{
    (void)state;
    struct net *net = net_three_levels(8);
    for (unsigned i = 0; i < net->n_hosts; i++) {
        net->hosts[i].off = i < 16 || i / 4 == 9 || i == 70;
    }
    assert_in_range(load_of(net), 1, 128 - 16 - 4 - 4);
}

static void hosts_on_spines_leave_a_tree_balanced(void **state)
{
    (void)state;
    struct net *net = net_two_levels(8, 8, 4, 2);
    for (unsigned spine = 8; spine < 12; spine++) {
        net_add_host(net, spine);
    }
    assert_in_range(load_of(net), 60, 72);
}

static void a_tree_with_missing_cables_spreads_over_the_rest(void **state)
{
    (void)state;
    struct net *net = net_two_levels(16, 8, 8, 1);
    net->cables[0].off = net->cables[21].off = net->cables[77].off = true;
    assert_in_range(load_of(net), 120 * 8 / 7, 152);
}

/* On a large tree the weighted form is too slow to compete, so the closed one must do well alone.
 */
static uint32_t closed_load_of(struct net *net)
{
    net->engine = FABRIC_ENGINE_FAT_TREE;
    assert_non_null(strstr(net_route(net).method, "closed form"));
    return load_of(net);
}

static void the_closed_form_spares_a_slow_cable_at_either_level(void **state)
{
    (void)state;
    for (unsigned slow = 100; slow < 102; slow++) {
        struct net *net = net_three_levels(10);
        const struct net_cable *cable = &net->cables[slow];
        net->cables[slow].mbps = NET_MBPS / 4;
        net->engine = FABRIC_ENGINE_FAT_TREE;
        struct outcome outcome = net_route(net);
        assert_non_null(strstr(outcome.method, "closed form"));
        assert_in_range(outcome.max_load, 245, 245 * 5 / 4);
        for (unsigned end = 0; end < 2; end++) {
            assert_in_range(count_pairs(net, cable->ends[end], cable->ports[end]), 1, 245 / 3);
        }
        net_free(net);
    }
}

static void a_surplus_host_on_every_leaf_leaves_the_others_free_of_contention(void **state)
{
    (void)state;
    enum { LEAVES = 17, HOSTS = 8 };
    struct net *net = net_two_levels(LEAVES, HOSTS, HOSTS, 1);
    for (unsigned leaf = 0; leaf < LEAVES; leaf++) {
        net_add_host(net, leaf);
    }
    net->engine = FABRIC_ENGINE_FAT_TREE;
    uint32_t floor = (HOSTS + 1) * (HOSTS + 1) * (LEAVES - 1) / HOSTS;
    assert_in_range(net_route(net).max_load, floor, floor * 11 / 10);
    net->n_hosts = LEAVES * HOSTS;
    expect_free_shifts(net);
    net_free(net);
}

static void the_closed_form_bears_a_host_on_every_switch(void **state)
{
    (void)state;
    struct net *net = net_three_levels(10);
    for (unsigned s = 0; s < net->n_switches; s++) {
        net_add_host(net, s);
    }
    uint32_t floor = 6 * (net->n_hosts - 6) / 5;
    assert_in_range(closed_load_of(net), floor, floor * 7 / 4);
}

static void a_worn_tree_with_hosts_anywhere_keeps_the_closed_form(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 30; seed++) {
        struct rng rng = {seed};
        struct net *net = net_three_levels(8);
        for (unsigned s = 0; s < net->n_switches; s++) {
            if (rng_below(&rng, 30) < seed) {
                net_add_host(net, s);
            }
        }
        for (unsigned i = 0; i < 2; i++) {
            net->cables[rng_below(&rng, net->n_cables)].off = true;
            net->cables[rng_below(&rng, net->n_cables)].mbps = NET_MBPS / 4;
            net->hosts[rng_below(&rng, net->n_hosts)].off = true;
        }
        net_scramble(net, &rng);
        net->engine = FABRIC_ENGINE_FAT_TREE;
        if (strstr(net_route(net).method, "closed form") == NULL) {
            fail_msg("seed %u", (unsigned)seed);
        }
        net->cables[rng_below(&rng, net->n_cables)].off = true;
        load_of(net);
    }
}

static void a_torus_is_balanced_whatever_its_numbering(void **state)
{
    (void)state;
    struct net *net = net_torus(6);
    net_scramble(net, &(struct rng){2});
    assert_in_range(load_of(net), 108, 190);
}

static void a_hypercube_gets_an_order_that_spreads_its_load(void **state)
{
    (void)state;
    struct net *net = net_two_levels(16, 4, 0, 0);
    for (unsigned s = 0; s < 16; s++) {
        for (unsigned bit = 1; bit < 16; bit *= 2) {
            if ((s & bit) == 0) {
                net_add_cable(net, s, s | bit);
            }
        }
    }
    assert_in_range(load_of(net), 128, 192);
}

static void edges_under_two_directors_are_balanced(void **state)
{
    (void)state;
    enum { EDGES = 18, HOSTS = 18, LINES = 6, SPINES = 3, UP = 3 };
    struct net *net = net_two_levels(EDGES, HOSTS, 0, 0);
    for (unsigned director = 0; director < 2; director++) {
        unsigned line = net->n_switches;
        for (unsigned i = 0; i < LINES + SPINES; i++) {
            net_add_switch(net, 0);
        }
        for (unsigned i = 0; i < 2 * LINES * SPINES; i++) {
            net_add_cable(net, line + i % LINES, line + LINES + i / LINES % SPINES);
        }
        for (unsigned i = 0; i < EDGES * UP; i++) {
            net_add_cable(net, i / UP, line + i % LINES);
        }
    }
    uint32_t floor = HOSTS * HOSTS * (EDGES - 1) / (2 * UP);
    assert_in_range(load_of(net), floor, floor * 103 / 100);
}

static double pairs_of(struct net *net)
{
    struct switch_graph graph;
    net_route(net);
    switch_graph_init(&graph, &net->input, false);
    double share = bandwidth_of_pairs(&graph, net->tables, 100000);
    switch_graph_close(&graph);
    net_free(net);
    return share;
}

static void bandwidth_is_the_share_of_its_link_that_a_host_gets(void **state)
{
    (void)state;
    assert_float_equal(pairs_of(net_two_levels(1, 8, 0, 0)), 1, 0);
    /* Of three ways to pair four hosts, two put both pairs on the one spine. */
    assert_float_equal(pairs_of(net_two_levels(2, 2, 1, 1)), 2.0 / 3, 0.15);
    assert_float_equal(pairs_of(net_two_levels(2, 32, 1, 1)), 0.5 + 1.0 / 32, 0.02);
}

static void the_weighted_form_gives_a_tree_the_bandwidth_of_the_closed_one(void **state)
{
    (void)state;
    struct net *net = net_two_levels(16, 8, 4, 2);
    net->engine = FABRIC_ENGINE_WEIGHTED;
    assert_true(pairs_of(net) > 0.99 * pairs_of(net_two_levels(16, 8, 4, 2)));
}

static void aggregation_nodes_cost_a_tree_nothing(void **state)
{
    (void)state;
    struct net *net = net_three_levels(6);
    for (unsigned s = 0; s < net->n_switches; s++) {
        unsigned added = net_add_host(net, s);
        net->hosts[added].is_inner = true;
    }
    expect_closed_form(net, 54 - 3);
    net_free(net);
}

static void a_side_leaf_shares_its_parallel_cables_evenly(void **state)
{
    (void)state;
    struct net *net = net_three_levels(12);
    unsigned spine = net->n_switches - 1;
    unsigned leaf = net_add_switch(net, 4);
    net_add_cable(net, leaf, spine);
    net_add_cable(net, leaf, spine);
    assert_in_range(closed_load_of(net), 2 * 432, 2 * 432 * 11 / 10);
}

static void a_slow_cable_carries_less(void **state)
{
    (void)state;
    struct net *net = net_two_levels(6, 10, 2, 1);
    for (unsigned leaf = 0; leaf < 6; leaf++) {
        net->cables[leaf].mbps = NET_MBPS / 4;
    }
    net_route(net);
    for (unsigned leaf = 0; leaf < 6; leaf++) {
        assert_in_range(count_entries(net, &net->cables[leaf]), 50 / 5 - 2, 50 / 5 + 2);
    }
    net_free(net);
}

static void the_lids_of_a_port_take_different_routes(void **state)
{
    (void)state;
    for (int is_tree = 0; is_tree < 2; is_tree++) {
        struct net *net = net_two_levels(4, 0, 4, 1);
        net->lmc = 1;
        for (unsigned i = 0; i < 16; i++) {
            net_add_host(net, i / 4);
        }
        if (!is_tree) {
            net_add_cable(net, 4, 5);
        }
        assert_int_equal(strstr(net_route(net).method, "closed form") != NULL, is_tree);
        for (const struct net_host *host = net->hosts; host < net->hosts + net->n_hosts; host++) {
            const uint8_t *table = net->tables[(host->sw + 1) % 4];
            assert_int_not_equal(table[host->lid], table[host->lid + 1]);
        }
        net_free(net);
    }
}

static uint64_t digest_of_ring(uint64_t seed)
{
    struct net *net = net_ring_with_chords(&(struct rng){seed}, 4 + seed * 2, seed * 2);
    net_route(net);
    uint64_t digest = net_digest(net);
    net_free(net);
    return digest;
}

/* Only large fabrics are routed in shares, so this asks for them on a small one. */
static uint64_t digest_of_shares(uint64_t seed)
{
    struct net *net = net_ring_with_chords(&(struct rng){seed}, seed * 12, seed * 12);
    struct switch_graph graph;
    struct switch_order order;
    struct route_set routes;
    uint64_t keys[NET_SWITCHES];
    net_describe(net);
    switch_graph_init(&graph, &net->input, false);
    roots_order_by_growth(&graph, 0, keys);
    switch_order_init(&order, &graph, keys);
    route_set_init_empty(&routes, &graph);
    batches_route(&routes, &order, PARALLEL_MAX);
    uint32_t *loads = route_audit_loads(&graph, routes.tables);
    batches_refine(&routes, &order, PARALLEL_MAX, loads,
                   (struct refinement){.loyalty = 1, .passes = 2, .columns = SIZE_MAX});
    batches_route_switches(&routes, &order, PARALLEL_MAX, loads);
    uint64_t digest = witness_verify(&net->input, routes.tables);
    uint32_t *true_loads = route_audit_loads(&graph, routes.tables);
    assert_memory_equal(loads, true_loads, graph.n_channels * sizeof(*loads));
    for (size_t i = 0; i < graph.n * net->input.table_size; i++) {
        digest = rng_mix(digest + routes.tables[i % graph.n][i / graph.n]);
    }
    free(loads);
    free(true_loads);
    route_set_close(&routes);
    switch_order_close(&order);
    switch_graph_close(&graph);
    net_free(net);
    return digest;
}

static void the_same_fabric_gives_the_same_tables_on_any_number_of_cores(void **state)
{
    (void)state;
    cpu_set_t all;
    cpu_set_t one;
    assert_int_equal(sched_getaffinity(0, sizeof(all), &all), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    for (uint64_t seed = 1; seed <= 10; seed++) {
        assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
        uint64_t alone = digest_of_ring(seed) + digest_of_shares(seed);
        assert_int_equal(sched_setaffinity(0, sizeof(all), &all), 0);
        assert_int_equal(digest_of_ring(seed) + digest_of_shares(seed), alone);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_switch_gives_no_table),
        cmocka_unit_test(one_switch_with_254_hosts_is_routed),
        cmocka_unit_test(switches_without_hosts_reach_each_other),
        cmocka_unit_test(parallel_cables_share_the_load_up_to_port_254),
        cmocka_unit_test(a_cable_from_a_switch_to_itself_is_not_used),
        cmocka_unit_test(no_shift_meets_contention_on_a_full_tree),
        cmocka_unit_test(a_tree_is_recognised_whatever_its_guids_lids_and_ports),
        cmocka_unit_test(empty_ports_leaves_and_pods_cost_a_tree_nothing),
        cmocka_unit_test(hosts_on_spines_leave_a_tree_balanced),
        cmocka_unit_test(a_tree_with_missing_cables_spreads_over_the_rest),
        cmocka_unit_test(the_closed_form_spares_a_slow_cable_at_either_level),
        cmocka_unit_test(a_surplus_host_on_every_leaf_leaves_the_others_free_of_contention),
        cmocka_unit_test(the_closed_form_bears_a_host_on_every_switch),
        cmocka_unit_test(a_worn_tree_with_hosts_anywhere_keeps_the_closed_form),
        cmocka_unit_test(a_torus_is_balanced_whatever_its_numbering),
        cmocka_unit_test(a_hypercube_gets_an_order_that_spreads_its_load),
        cmocka_unit_test(edges_under_two_directors_are_balanced),
        cmocka_unit_test(bandwidth_is_the_share_of_its_link_that_a_host_gets),
        cmocka_unit_test(the_weighted_form_gives_a_tree_the_bandwidth_of_the_closed_one),
        cmocka_unit_test(aggregation_nodes_cost_a_tree_nothing),
        cmocka_unit_test(a_side_leaf_shares_its_parallel_cables_evenly),
        cmocka_unit_test(a_slow_cable_carries_less),
        cmocka_unit_test(the_lids_of_a_port_take_different_routes),
        cmocka_unit_test(the_same_fabric_gives_the_same_tables_on_any_number_of_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
