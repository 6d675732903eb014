/* First routings. net_route() verifies reachability and freedom from loops in every one. */
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "net.h"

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

static void no_switch_gives_no_table(void **state)
{
    (void)state;
    const struct routing_target back_to_back[] = {{ROUTING_NO_SWITCH, 1, 0, 1},
                                                  {ROUTING_NO_SWITCH, 2, 0, 1}};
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

static void edges_under_two_directors_are_perfectly_balanced(void **state)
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
    assert_int_equal(load_of(net), HOSTS * HOSTS * (EDGES - 1) / (2 * UP));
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

static void the_same_fabric_gives_the_same_tables(void **state)
{
    (void)state;
    struct net *a = net_ring_with_chords(&(struct rng){3}, 30, 30);
    struct net *b = net_ring_with_chords(&(struct rng){3}, 30, 30);
    net_route(a);
    net_route(b);
    assert_int_equal(net_digest(a), net_digest(b));
    net_free(a);
    net_free(b);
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
        cmocka_unit_test(a_torus_is_balanced_whatever_its_numbering),
        cmocka_unit_test(a_hypercube_gets_an_order_that_spreads_its_load),
        cmocka_unit_test(edges_under_two_directors_are_perfectly_balanced),
        cmocka_unit_test(a_slow_cable_carries_less),
        cmocka_unit_test(the_lids_of_a_port_take_different_routes),
        cmocka_unit_test(the_same_fabric_gives_the_same_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
