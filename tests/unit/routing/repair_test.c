/* Runs after a change. net_route() also verifies that no loop can form on the way. */
#include <string.h>

#include "check.h"
#include "net.h"

static struct net *routed(struct net *net)
{
    net_route(net);
    return net;
}

/* Routes, and expects that only what was broken or missing has changed. */
static struct outcome mend(struct net *net)
{
    struct outcome outcome = net_route(net);
    assert_string_equal(outcome.method, "");
    assert_int_equal(outcome.bystanders, 0);
    return outcome;
}

static void unchanged_input_gives_no_table(void **state)
{
    (void)state;
    struct net *net = routed(net_torus(4));
    assert_int_equal(mend(net).tables, 0);
    net_free(net);
}

static void a_failed_cable_spreads_its_routes_over_the_rest(void **state)
{
    (void)state;
    struct net *net = routed(net_two_levels(16, 8, 8, 1));
    net->cables[37].off = true;
    struct outcome outcome = mend(net);
    assert_in_range(outcome.max_load, 120 * 8 / 7, 144);
    assert_in_range(outcome.blocks, 15, 24);
    assert_int_equal(outcome.cleared, 1); /* The leaf through which the spine now sends. */
    net_free(net);
}

static void cables_that_fail_together_leave_idle_entries_alone(void **state)
{
    (void)state;
    struct net *net = routed(net_three_levels(12));
    struct rng rng = {1};
    for (unsigned i = 0; i < net->n_cables * 3 / 100; i++) {
        net->cables[rng_below(&rng, net->n_cables)].off = true;
    }
    struct outcome outcome = mend(net);
    assert_in_range(outcome.blocks, 1, 780); /* With new entries for those, it is 815 and 53. */
    assert_in_range(outcome.cleared, 0, 42);
    net_free(net);
}

static void a_failed_parallel_cable_needs_no_clearing(void **state)
{
    (void)state;
    struct net *net = routed(net_two_levels(6, 6, 3, 2));
    net->cables[5].off = true;
    struct outcome outcome = mend(net);
    assert_int_equal(outcome.tables, 2);
    assert_false(outcome.reordered);
    net_free(net);
}

static void any_cable_of_a_tree_fails_and_returns_without_a_trace(void **state)
{
    (void)state;
    struct net *net = routed(net_three_levels(4));
    uint64_t digest = net_digest(net);
    for (unsigned i = 0; i < net->n_cables; i++) {
        net->cables[i].off = true;
        assert_int_not_equal(mend(net).tables, 0);
        net->cables[i].off = false;
        assert_non_null(strstr(net_route(net).method, "a cable returned"));
        assert_int_equal(net_digest(net), digest);
    }
    net_free(net);
}

static void any_switch_of_a_tree_fails_and_returns_without_a_trace(void **state)
{
    (void)state;
    struct net *net = routed(net_three_levels(4));
    uint64_t digest = net_digest(net);
    for (unsigned s = 0; s < net->n_switches; s++) {
        net->switches[s].off = true;
        mend(net);
        net->switches[s].off = false;
        net_route(net);
        assert_int_equal(net_digest(net), digest);
    }
    net_free(net);
}

static void a_cable_that_returns_to_a_changed_fabric_moves_few_routes(void **state)
{
    (void)state;
    struct net *net = net_two_levels(24, 16, 12, 1);
    net->engine = FABRIC_ENGINE_WEIGHTED; /* In which one host changes most routes. */
    uint32_t balanced = net_route(net).max_load;
    net->cables[30].off = true;
    struct outcome failed = mend(net);
    net->hosts[3].off = true;
    mend(net);
    net->cables[30].off = false;
    struct outcome returned = net_route(net);
    const struct net_switch *leaf = &net->switches[net->cables[30].ends[0]];
    assert_non_null(memchr(leaf->table, net->cables[30].ports[0], leaf->size));
    assert_string_equal(returned.method, "");
    assert_in_range(returned.max_load, 1, balanced + 16);
    assert_in_range(returned.blocks, 1, 2 * failed.blocks);
    assert_int_equal(mend(net).tables, 0);
    net_free(net);
}

static void a_cable_that_returns_to_a_vast_fabric_takes_its_share_without_a_search(void **state)
{
    (void)state;
    struct net *net = net_two_levels(25, 0, 0, 0);
    net->lmc = 7;
    for (unsigned i = 0; i < 25 * 120; i++) {
        net_add_cable(net, i % 25, (i + 1) % 25);
    }
    for (unsigned i = 0; i < 56; i++) {
        net_add_host(net, i % 25);
    }
    for (unsigned i = 0; i < 8; i++) {
        net->cables[25 * i].off = net->cables[25 * i + 12].off = true;
    }
    uint32_t narrow = net_route(net).max_load;
    for (unsigned i = 0; i < net->n_cables; i++) {
        net->cables[i].off = false;
    }
    struct outcome outcome = net_route(net);
    assert_string_equal(outcome.method, "");
    assert_in_range(outcome.max_load, 1, narrow * 49 / 50);
    unsigned used = 0;
    for (unsigned i = 0; i < 8; i++) {
        const struct net_switch *sw = &net->switches[net->cables[25 * i + 12].ends[0]];
        used += memchr(sw->table, net->cables[25 * i + 12].ports[0], sw->size) != NULL;
    }
    assert_in_range(used, 4, 8);
    net_free(net);
}

static void a_cable_that_was_down_at_first_takes_its_share(void **state)
{
    (void)state;
    struct net *net = net_two_levels(8, 4, 4, 1);
    net->cables[13].off = true;
    assert_true(net_route(net).max_load > 28);
    net->cables[13].off = false;
    assert_int_equal(net_route(net).max_load, 28);
    net_free(net);
}

static void a_host_that_comes_or_goes_moves_no_other_route(void **state)
{
    (void)state;
    struct net *net = routed(net_two_levels(8, 4, 4, 1));
    net->hosts[9].off = true;
    assert_false(mend(net).reordered);
    net->hosts[9].off = false;
    assert_int_equal(mend(net).max_load, 28);
    net_add_host(net, 10); /* On a spine. */
    assert_false(mend(net).reordered);
    net_free(net);
}

static void hosts_that_start_one_by_one_end_up_balanced(void **state)
{
    (void)state;
    struct net *net = routed(net_two_levels(8, 0, 4, 1));
    struct outcome outcome = {0};
    for (unsigned i = 0; i < 32; i++) {
        net_add_host(net, i * 3 % 8);
        outcome = mend(net);
    }
    assert_in_range(outcome.max_load, 28, 40);
    net_free(net);
}

static void tables_grow_and_shrink_with_the_highest_lid(void **state)
{
    (void)state;
    struct net *net = routed(net_torus(3));
    net->next_lid = 1000;
    unsigned host = net_add_host(net, 4);
    assert_int_equal(mend(net).tables, 9);
    assert_int_equal(net->switches[0].size, 1024);
    net->hosts[host].off = true;
    assert_int_equal(mend(net).blocks, 0);
    assert_int_equal(net->switches[0].size, 64);
    net_free(net);
}

static void a_new_rack_spreads_over_its_cables_and_moves_no_other_route(void **state)
{
    (void)state;
    struct net *net = routed(net_two_levels(7, 4, 4, 1));
    size_t old_lids = net->next_lid;
    uint8_t before[11][64];
    for (unsigned s = 0; s < 11; s++) {
        memcpy(before[s], net->switches[s].table, old_lids);
    }
    unsigned rack = net_add_switch(net, 4);
    for (unsigned spine = 7; spine < 11; spine++) {
        net->cables[net_add_cable(net, rack, spine)].off = true;
    }
    for (unsigned cables = 1; cables <= 4; cables++) {
        net->cables[27 + cables].off = false;
        struct outcome outcome = net_route(net);
        assert_string_equal(outcome.method, "");
        assert_in_range(outcome.max_load, 4 * 28 / cables, 4 * 28 / cables + 8);
        for (unsigned s = 0; s < 11; s++) {
            assert_memory_equal(before[s], net->switches[s].table, old_lids);
        }
    }
    net_free(net);
}

static void a_fabric_that_mostly_appears_later_is_routed_anew(void **state)
{
    (void)state;
    struct net *net = net_two_levels(8, 4, 4, 1);
    for (unsigned i = 0; i < net->n_cables; i++) {
        net->cables[i].off = true;
    }
    net_route(net);
    for (unsigned i = 0; i < net->n_cables; i++) {
        net->cables[i].off = false;
    }
    struct outcome outcome = net_route(net);
    assert_non_null(strstr(outcome.method, "most switches are new"));
    assert_int_equal(outcome.max_load, 28);
    net_free(net);
}

static void a_switch_that_loses_its_only_way_up_moves_few_routes(void **state)
{
    (void)state;
    unsigned reorders = 0;
    struct net *net = routed(net_torus(4));
    uint64_t digest = net_digest(net);
    for (unsigned cut = 0; cut < net->n_cables; cut++) {
        net->cables[cut].off = true;
        struct outcome outcome = net_route(net);
        assert_string_equal(outcome.method, "");
        if (outcome.cleared == outcome.tables) {
            assert_in_range(outcome.bystanders, 0, 16 * 48 / 20);
            reorders++;
        }
        net->cables[cut].off = false;
        net_route(net);
        assert_int_equal(net_digest(net), digest);
    }
    assert_int_not_equal(reorders, 0);
    net_free(net);
}

/* Cables a new leaf to each spine in turn. No entry of an older switch and an older LID may move.
 */
static void add_rack_cable_by_cable(struct net *net, unsigned first_spine, unsigned spines)
{
    struct net *before = xmemdup(net, sizeof(*net));
    for (unsigned s = 0; s < net->n_switches; s++) {
        before->switches[s].table = xmemdup(net->switches[s].table, net->next_lid);
    }
    before->ledger = NULL;
    unsigned first_cable = net->n_cables;
    unsigned rack = net_add_switch(net, 4);
    for (unsigned i = 0; i < spines; i++) {
        net->cables[net_add_cable(net, rack, first_spine + i)].off = true;
    }
    for (unsigned i = 0; i < spines; i++) {
        net->cables[first_cable + i].off = false;
        assert_string_equal(net_route(net).method, "");
        for (unsigned s = 0; s < before->n_switches; s++) {
            assert_memory_equal(before->switches[s].table, net->switches[s].table,
                                before->next_lid);
        }
    }
    net_free(before);
}

static void a_new_rack_moves_no_route_of_the_racks_that_came_before_it(void **state)
{
    (void)state;
    struct net *net = routed(net_two_levels(7, 4, 4, 1));
    for (unsigned racks = 0; racks < 3; racks++) {
        add_rack_cable_by_cable(net, 7, 4);
    }
    assert_in_range(mend(net).max_load, 36, 48);
    net_free(net);
}

static void a_rack_whose_hosts_start_after_its_cabling_uses_all_its_cables(void **state)
{
    (void)state;
    struct net *net = net_three_levels(8);
    for (unsigned s = 0; s < net->n_switches; s++) {
        net->switches[s].off = s >= 76 || (s >= 28 && s < 32); /* The last pod. */
    }
    for (unsigned i = 112; i < 128; i++) {
        net->hosts[i].off = true;
    }
    net_route(net);
    for (unsigned s = 0; s < net->n_switches; s++) {
        net->switches[s].off = false;
    }
    struct outcome outcome = mend(net);
    for (unsigned i = 112; i < 128; i++) {
        net->hosts[i].off = false;
        outcome = mend(net);
    }
    assert_in_range(outcome.max_load, 124, 124 * 3 / 2);
    net_free(net);
}

static void a_cable_that_returns_after_a_new_rack_moves_few_routes(void **state)
{
    (void)state;
    struct net *net = net_two_levels(24, 16, 12, 1);
    net->engine = FABRIC_ENGINE_WEIGHTED; /* In which one host changes most routes. */
    net_scramble(net, &(struct rng){4});
    net_route(net);
    unsigned rack = net_add_switch(net, 13);
    for (unsigned spine = 0; spine < 12; spine++) {
        net_add_cable(net, rack, net->cables[24 * spine].ends[1]);
    }
    net->hosts[3].off = true;
    mend(net);
    net->cables[30].off = true;
    struct outcome failed = mend(net);
    net->cables[30].off = false;
    struct outcome returned = net_route(net);
    assert_string_equal(returned.method, "");
    assert_in_range(returned.blocks, 1, 2 * failed.blocks);
    net_free(net);
}

static void a_leaf_that_returns_before_its_hosts_moves_no_other_route(void **state)
{
    (void)state;
    struct net *net = net_two_levels(24, 16, 12, 1);
    uint32_t balanced = net_route(net).max_load;
    net->switches[5].off = true;
    mend(net);
    net->switches[5].off = false;
    for (int off = 1; off >= 0; off--) {
        for (unsigned i = 0; i < 16; i++) {
            net->hosts[5 * 16 + i].off = off;
        }
        assert_in_range(mend(net).max_load, 1, balanced * 9 / 8);
    }
    net_free(net);
}

static void a_spine_that_returns_to_a_changed_fabric_takes_its_share(void **state)
{
    (void)state;
    for (int is_inner = 0; is_inner < 2; is_inner++) {
        struct net *net = net_two_levels(24, 16, 8, 2);
        unsigned added = net_add_host(net, 27);
        net->hosts[added].is_inner = is_inner;
        uint32_t balanced = net_route(net).max_load;
        for (int off = 1; off >= 0; off--) {
            net->switches[27].off = off;
            net_route(net);
            net->hosts[3].off = off;
            net_route(net);
        }
        assert_true(net->switches[27].memo.rank <= net->n_switches);
        assert_in_range(mend(net).max_load, 1, balanced * 103 / 100);
        net_free(net);
    }
}

static void tables_of_unknown_origin_are_cleared_and_replaced(void **state)
{
    (void)state;
    struct net *net = routed(net_torus(3));
    uint64_t digest = net_digest(net);
    for (unsigned s = 0; s < net->n_switches; s++) {
        net->switches[s].memo = (struct routing_memo){0};
        memset(net->switches[s].table, 3, net->switches[s].size);
    }
    assert_int_equal(net_route(net).cleared, 9);
    assert_int_equal(net_digest(net), digest);
    net_free(net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unchanged_input_gives_no_table),
        cmocka_unit_test(a_failed_cable_spreads_its_routes_over_the_rest),
        cmocka_unit_test(cables_that_fail_together_leave_idle_entries_alone),
        cmocka_unit_test(a_failed_parallel_cable_needs_no_clearing),
        cmocka_unit_test(any_cable_of_a_tree_fails_and_returns_without_a_trace),
        cmocka_unit_test(any_switch_of_a_tree_fails_and_returns_without_a_trace),
        cmocka_unit_test(a_cable_that_returns_to_a_changed_fabric_moves_few_routes),
        cmocka_unit_test(a_cable_that_returns_to_a_vast_fabric_takes_its_share_without_a_search),
        cmocka_unit_test(a_cable_that_was_down_at_first_takes_its_share),
        cmocka_unit_test(a_host_that_comes_or_goes_moves_no_other_route),
        cmocka_unit_test(hosts_that_start_one_by_one_end_up_balanced),
        cmocka_unit_test(tables_grow_and_shrink_with_the_highest_lid),
        cmocka_unit_test(a_new_rack_spreads_over_its_cables_and_moves_no_other_route),
        cmocka_unit_test(a_fabric_that_mostly_appears_later_is_routed_anew),
        cmocka_unit_test(a_switch_that_loses_its_only_way_up_moves_few_routes),
        cmocka_unit_test(a_new_rack_moves_no_route_of_the_racks_that_came_before_it),
        cmocka_unit_test(a_rack_whose_hosts_start_after_its_cabling_uses_all_its_cables),
        cmocka_unit_test(a_cable_that_returns_after_a_new_rack_moves_few_routes),
        cmocka_unit_test(a_leaf_that_returns_before_its_hosts_moves_no_other_route),
        cmocka_unit_test(a_spine_that_returns_to_a_changed_fabric_takes_its_share),
        cmocka_unit_test(tables_of_unknown_origin_are_cleared_and_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
