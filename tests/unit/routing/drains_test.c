/* Drains, operators' choices and foreign tables. model_route() verifies every step. */
#include <errno.h>
#include <inttypes.h>

#include "check.h"
#include "exchange/tables.h"
#include "model.h"

enum { LEAVES = 6, HOSTS = 4, SPINES = 4, SEEDS = 120, STEPS = 14 };

#define LEAF(i) MODEL_GUID(i)
#define SPINE(i) MODEL_GUID(LEAVES + (i))
#define UP(spine) (HOSTS + 1 + (spine)) /* A leaf's port. */

/* A routed tree, and a copy of it as it was at first. */
struct trees {
    struct fabric now, first;
};

static int set_up(void **state)
{
    struct trees *trees = *state = test_calloc(1, sizeof(*trees));
    trees->now = model_new(net_two_levels(LEAVES, HOSTS, SPINES, 1));
    model_route(&trees->now, NULL);
    fabric_assign(&trees->first, &trees->now);
    return 0;
}

static int tear_down(void **state)
{
    struct trees *trees = *state;
    fabric_close(&trees->now);
    fabric_close(&trees->first);
    test_free(trees);
    return 0;
}

static void expect_refusal(const struct fabric *fabric, struct routing_update update,
                           const char *words)
{
    struct fabric trial = {0};
    struct error error;
    fabric_assign(&trial, fabric);
    assert_int_equal(routing_update(&trial, &update, &error), -EINVAL);
    assert_non_null(strstr(error.text, words));
    fabric_close(&trial);
}

static void choose_engine(struct fabric *fabric, enum fabric_engine engine)
{
    struct fabric_engine_choice *choice = row_new(sizeof(*choice));
    choice->engine = engine;
    table_put(&fabric->engine, 0, choice);
}

static void add_root(struct fabric *fabric, uint64_t guid)
{
    struct fabric_root *root = row_new(sizeof(*root));
    root->guid = guid;
    table_put(&fabric->roots, guid, root);
}

static void load(struct fabric *fabric, const struct fabric *source)
{
    struct error error;
    json_t *tables = tables_export(source);
    assert_int_equal(tables_import(fabric, tables, &error), 0);
    json_decref(tables);
}

static void set_entry(struct fabric *fabric, uint64_t guid, unsigned lid, uint8_t port)
{
    ((struct fabric_routes *)table_edit(&fabric->routes, guid))->ports[lid] = port;
}

static unsigned lid_behind(const struct fabric *fabric, uint64_t guid, unsigned port)
{
    return fabric_address(fabric, fabric_peer(fabric, fabric_port(fabric, guid, port))->guid)->lid;
}

static void a_drain_pauses_no_host_and_undraining_restores_the_tables(void **state)
{
    struct trees *trees = *state;
    for (unsigned i = 0; i < (LEAVES + 1) * SPINES; i++) {
        uint64_t guid = SPINE(i % SPINES);
        unsigned port = i / SPINES;
        assert_true(model_load(&trees->now, guid, port) > 0);
        uint64_t id = model_drain(&trees->now, guid, port);
        assert_int_equal(model_route(&trees->now, NULL).paused, 0);
        assert_int_equal(model_load(&trees->now, guid, port), 0);
        assert_int_equal(model_route(&trees->now, NULL).blocks, 0);
        table_remove(&trees->now.drains, id);
        model_route(&trees->now, NULL);
        assert_true(model_same_tables(&trees->now, &trees->first));
    }
}

static void a_spine_is_drained_although_it_holds_an_aggregation_node(void **state)
{
    (void)state;
    struct net *net = net_two_levels(LEAVES, HOSTS, SPINES, 2);
    for (unsigned s = 0; s < net->n_switches; s++) {
        unsigned added = net_add_host(net, s);
        net->hosts[added].is_inner = true;
    }
    net_scramble(net, &(struct rng){3});
    struct fabric fabric = model_new(net);
    unsigned drained = 0;
    model_route(&fabric, NULL);
    for (unsigned s = 0; s < LEAVES + SPINES; s++) {
        if (fabric_routes(&fabric, MODEL_GUID(s))->rank - 2 < SPINES) {
            uint64_t id = model_drain(&fabric, MODEL_GUID(s), 0);
            assert_int_equal(model_route(&fabric, NULL).paused, 0);
            assert_int_equal(model_load(&fabric, MODEL_GUID(s), 0), 0);
            table_remove(&fabric.drains, id);
            model_route(&fabric, NULL);
            drained++;
        }
    }
    assert_int_equal(drained, SPINES);
    fabric_close(&fabric);
}

static void pulling_a_drained_cable_moves_nothing(void **state)
{
    struct fabric *fabric = &((struct trees *)*state)->now;
    model_drain(fabric, LEAF(2), UP(1));
    model_route(fabric, NULL);
    struct fabric_port cable = model_cut(fabric, LEAF(2), UP(1));
    assert_int_equal(model_route(fabric, NULL).blocks, 0);
    model_restore(fabric, cable);
    assert_int_equal(model_route(fabric, NULL).blocks, 0);
}

static void a_drain_that_would_cut_off_a_host_is_refused(void **state)
{
    struct fabric *fabric = &((struct trees *)*state)->now;
    const unsigned ports[] = {0, 1, UP(SPINES - 1)};
    for (unsigned spine = 0; spine + 1 < SPINES; spine++) {
        model_drain(fabric, SPINE(spine), 0);
    }
    for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
        uint64_t id = model_drain(fabric, LEAF(3), ports[i]);
        expect_refusal(fabric, (struct routing_update){.strict_drain = id}, "would cut off hosts");
        table_remove(&fabric->drains, id);
    }
}

static void the_latest_drain_gives_way_to_a_failure_until_that_ends(void **state)
{
    struct fabric *fabric = &((struct trees *)*state)->now;
    for (unsigned spine = 0; spine + 1 < SPINES; spine++) {
        model_drain(fabric, LEAF(1), UP(spine));
    }
    model_route(fabric, NULL);
    struct fabric_port cable = model_cut(fabric, LEAF(1), UP(SPINES - 1));
    model_route(fabric, NULL);
    assert_true(model_has_alarm(fabric, "drain_in_use"));
    assert_int_equal(model_load(fabric, LEAF(1), UP(SPINES - 2)), model_load(fabric, LEAF(1), 0));
    model_restore(fabric, cable);
    model_route(fabric, NULL);
    assert_false(model_has_alarm(fabric, "drain_in_use"));
    assert_int_equal(model_load(fabric, LEAF(1), UP(SPINES - 2)), 0);
}

static void routes_go_round_a_switch_that_is_too_small_for_the_lids(void **state)
{
    struct fabric *fabric = &((struct trees *)*state)->now;
    ((struct fabric_node *)table_edit(&fabric->nodes, SPINE(2)))->switch_info.linear_cap = 16;
    model_route(fabric, NULL);
    assert_int_equal(model_load(fabric, SPINE(2), 0), 0);
    assert_true(model_has_alarm(fabric, "small_switch"));
}

static void blocks_that_an_earlier_plan_left_unconfirmed_are_cleared_first(void **state)
{
    struct fabric *fabric = &((struct trees *)*state)->now;
    struct error error;
    bits_set(fabric_edit_work(fabric, LEAF(4))->unconfirmed_blocks, 0);
    assert_int_equal(routing_update(fabric, &(struct routing_update){0}, &error), 0);
    assert_false(fabric_edit_work(fabric, LEAF(4))->clear_first);
    model_add_host(fabric, LEAF(0), UP(SPINES));
    assert_int_equal(routing_update(fabric, &(struct routing_update){0}, &error), 0);
    assert_true(fabric_edit_work(fabric, LEAF(4))->clear_first);
    assert_false(fabric_edit_work(fabric, LEAF(5))->clear_first);
}

static void the_chosen_engine_runs_or_raises_an_alarm(void **state)
{
    struct fabric *fabric = &((struct trees *)*state)->now;
    choose_engine(fabric, FABRIC_ENGINE_WEIGHTED);
    model_route(fabric, "asked");
    assert_true(model_method_has(fabric, "asked: weighted") &&
                model_method_has(fabric, "as chosen"));

    struct fabric torus = model_new(net_torus(3));
    choose_engine(&torus, FABRIC_ENGINE_FAT_TREE);
    expect_refusal(&torus, (struct routing_update){.strict_engine = true}, "no fat tree");
    model_route(&torus, NULL);
    assert_true(model_has_alarm(&torus, "routing_choice"));
    choose_engine(&torus, FABRIC_ENGINE_AUTO);
    model_route(&torus, "asked");
    assert_false(model_has_alarm(&torus, "routing_choice"));
    fabric_close(&torus);
}

static void named_roots_top_the_order_unless_they_cut_hosts_apart(void **state)
{
    struct fabric *fabric = &((struct trees *)*state)->now;
    uint32_t best = model_route(fabric, NULL).max_load;
    for (unsigned spine = 0; spine < SPINES; spine++) {
        add_root(fabric, SPINE(spine));
    }
    assert_int_equal(model_route(fabric, "asked").max_load, best);
    assert_true(model_method_has(fabric, "closed form for a fat tree, under the named roots"));
    assert_int_equal(fabric_routes(fabric, SPINE(SPINES - 1))->rank, SPINES);

    model_add_host(fabric, SPINE(0), LEAVES + 1);
    model_add_host(fabric, SPINE(1), LEAVES + 1);
    expect_refusal(fabric, (struct routing_update){.strict_engine = true},
                   "do not connect all hosts");
    model_route(fabric, NULL);
    assert_true(model_has_alarm(fabric, "routing_choice"));
}

static void loaded_tables_are_mended_after_a_failure_and_return_with_the_cable(void **state)
{
    struct trees *trees = *state;
    for (unsigned leaf = 1; leaf < LEAVES; leaf++) {
        set_entry(&trees->first, LEAF(leaf), lid_behind(&trees->now, LEAF(0), 1), UP(leaf % 2));
    }
    load(&trees->now, &trees->first);
    model_route(&trees->now, NULL);
    assert_true(model_same_tables(&trees->now, &trees->first));
    struct fabric_port cable = model_cut(&trees->now, LEAF(3), UP(1));
    model_route(&trees->now, NULL);
    assert_true(model_has_alarm(&trees->now, "loaded_routes"));
    assert_true(model_method_has(&trees->now, "loaded from a file"));
    model_restore(&trees->now, cable);
    model_route(&trees->now, NULL);
    assert_true(model_same_tables(&trees->now, &trees->first));
    assert_false(model_has_alarm(&trees->now, "loaded_routes"));
}

static void loaded_tables_that_fail_the_check_are_refused(void **state)
{
    struct trees *trees = *state;
    set_entry(&trees->first, SPINE(0), lid_behind(&trees->now, LEAF(0), 1), 200);
    load(&trees->now, &trees->first);
    expect_refusal(&trees->now, (struct routing_update){.strict_tables = true}, "dead end");
}

static void loaded_tables_gain_the_missing_routes_between_spines(void **state)
{
    struct trees *trees = *state;
    unsigned lid = fabric_address(&trees->now, SPINE(1))->lid;
    set_entry(&trees->first, SPINE(0), lid, MAD_LFT_NO_ROUTE);
    load(&trees->now, &trees->first);
    model_route(&trees->now, NULL);
    assert_false(model_has_alarm(&trees->now, "loaded_routes"));
    set_entry(&trees->first, LEAF(0), lid, MAD_LFT_NO_ROUTE);
    load(&trees->now, &trees->first);
    expect_refusal(&trees->now, (struct routing_update){.strict_tables = true}, "dead end");
}

static void sound_foreign_tables_are_kept_and_later_mended_in_proportion(void **state)
{
    struct trees *trees = *state;
    model_forget_memos(&trees->now);
    assert_int_equal(model_route(&trees->now, NULL).blocks, 0);
    model_cut(&trees->now, LEAF(3), UP(1));
    model_cut(&trees->first, LEAF(3), UP(1));
    model_route(&trees->now, NULL);
    model_route(&trees->first, NULL);
    assert_true(model_method_has(&trees->now, "kept"));
    assert_true(model_same_tables(&trees->now, &trees->first));
}

static void one_broken_foreign_route_costs_one_block(void **state)
{
    struct fabric *fabric = &((struct trees *)*state)->now;
    model_forget_memos(fabric);
    set_entry(fabric, LEAF(2), lid_behind(fabric, LEAF(0), 1), MAD_LFT_NO_ROUTE);
    assert_int_equal(model_route(fabric, NULL).blocks, 1);
}

static void foreign_tables_gain_routes_between_spines_and_nothing_moves(void **state)
{
    struct trees *trees = *state;
    model_forget_memos(&trees->now);
    for (unsigned i = 0; i < SPINES * SPINES; i++) {
        if (i / SPINES != i % SPINES) {
            set_entry(&trees->now, SPINE(i / SPINES),
                      fabric_address(&trees->now, SPINE(i % SPINES))->lid, MAD_LFT_NO_ROUTE);
        }
    }
    fabric_assign(&trees->first, &trees->now);
    assert_int_equal(model_route(&trees->now, NULL).paused, 0);
    unsigned added = 0;
    TABLE_FOREACH (struct fabric_routes, found, trees->first.routes) {
        const struct fabric_routes *kept = fabric_routes(&trees->now, found->guid);
        for (size_t lid = 0; lid < fabric_routes_size(found); lid++) {
            if (found->ports[lid] != kept->ports[lid]) {
                assert_int_equal(found->ports[lid], MAD_LFT_NO_ROUTE);
                added++;
            }
        }
    }
    assert_int_equal(added, SPINES * (SPINES - 1));
}

/* A ring whose routes take the shortest way. Opposite switches go clockwise only from 0 and 1. */
static struct fabric foreign_ring(unsigned size)
{
    struct net *net = net_new();
    for (unsigned s = 0; s < size; s++) {
        net_add_switch(net, 1);
    }
    uint8_t clockwise[8];
    uint8_t back[8];
    for (unsigned s = 0; s < size; s++) {
        const struct net_cable *cable = &net->cables[net_add_cable(net, s, (s + 1) % size)];
        clockwise[s] = cable->ports[0];
        back[(s + 1) % size] = cable->ports[1];
    }
    struct fabric fabric = model_new(net);
    model_route(&fabric, NULL);
    model_forget_memos(&fabric);
    for (unsigned s = 0; s < size; s++) {
        for (unsigned hops = 1; hops < size; hops++) {
            bool forward = 2 * hops < size || (2 * hops == size && s < 2);
            set_entry(&fabric, MODEL_GUID(s), lid_behind(&fabric, MODEL_GUID((s + hops) % size), 1),
                      forward ? clockwise[s] : back[s]);
        }
    }
    return fabric;
}

static void foreign_tables_with_a_credit_loop_are_replaced(void **state)
{
    (void)state;
    struct fabric ring = foreign_ring(5);
    assert_true(model_route(&ring, NULL).paused > 0);
    assert_true(model_method_has(&ring, "found a credit loop"));
    fabric_close(&ring);
}

static void sound_tables_without_an_order_last_until_a_cable_fails(void **state)
{
    (void)state;
    struct fabric ring = foreign_ring(4);
    /* Now a route passes through every switch, and none can be the lowest. */
    set_entry(&ring, MODEL_GUID(2), lid_behind(&ring, MODEL_GUID(0), 1), 3);
    set_entry(&ring, MODEL_GUID(3), lid_behind(&ring, MODEL_GUID(1), 1), 2);
    set_entry(&ring, MODEL_GUID(1), lid_behind(&ring, MODEL_GUID(3), 1), 2);
    assert_int_equal(model_route(&ring, NULL).blocks, 0);
    assert_int_equal(fabric_routes(&ring, MODEL_GUID(0))->rank, 0);
    model_add_host(&ring, MODEL_GUID(2), 4);
    assert_int_equal(model_route(&ring, NULL).paused, 0);
    assert_true(model_method_has(&ring, "kept"));
    model_cut(&ring, MODEL_GUID(0), 2);
    model_route(&ring, NULL);
    assert_int_not_equal(fabric_routes(&ring, MODEL_GUID(0))->rank, 0);
    fabric_close(&ring);
}

static uint64_t last_seed; /* Printed if the test fails. */

static void steer_at_random(struct fabric *fabric, struct rng *rng, struct fabric_port *cut)
{
    const struct fabric_node *node =
        fabric_node(fabric, MODEL_GUID(rng_below(rng, table_count(fabric->routes))));
    const struct fabric_port *port = &node->ports[1 + rng_below(rng, node->n_ports)];
    const struct fabric_node *peer = fabric_node(fabric, port->peer_guid);
    switch (rng_below(rng, 10)) {
    case 0:
        model_forget_memos(fabric);
        break;
    case 1:
        model_drain(fabric, node->guid, 0);
        break;
    case 2:
        table_free(fabric->drains);
        fabric->drains = NULL;
        break;
    case 3:
        add_root(fabric, node->guid);
        choose_engine(fabric, rng_below(rng, 3));
        model_route(fabric, "asked");
        break;
    case 4:
        load(fabric, fabric);
        break;
    case 5:
    case 6:
        /* Every shape here survives the loss of one cable. */
        if (cut->peer_guid != 0) {
            model_restore(fabric, *cut);
            cut->peer_guid = 0;
        } else if (peer != NULL && fabric_is_switch(peer)) {
            *cut = model_cut(fabric, node->guid, port->number);
        }
        break;
    default:
        model_drain(fabric, node->guid, port->number);
    }
}

static void routes_stay_sound_and_off_drains_through_any_steering(void **state)
{
    (void)state;
    for (last_seed = 1; last_seed <= SEEDS; last_seed++) {
        struct rng rng = {last_seed};
        struct net *net = last_seed % 4 == 0   ? net_three_levels(4)
                          : last_seed % 4 == 1 ? net_two_levels(4, 2, 3, 1 + last_seed % 3 / 2)
                          : last_seed % 4 == 2 ? net_torus(3)
                                               : net_ring_with_chords(&rng, 9, 6);
        net_scramble(net, &rng);
        struct fabric fabric = model_new(net);
        struct fabric_port cut = {0};
        for (unsigned step = 0; step < STEPS; step++) {
            model_route(&fabric, NULL);
            TABLE_FOREACH (struct fabric_drain, drain, fabric.drains) {
                assert_true(drain->in_use || model_load(&fabric, drain->guid, drain->port) == 0);
            }
            steer_at_random(&fabric, &rng, &cut);
        }
        fabric_close(&fabric);
    }
}

static int name_the_seed(void **state)
{
    (void)state;
    if (last_seed <= SEEDS) {
        print_error("seed %" PRIu64 "\n", last_seed);
    }
    return 0;
}

#define TREE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TREE_TEST(a_drain_pauses_no_host_and_undraining_restores_the_tables),
        cmocka_unit_test(a_spine_is_drained_although_it_holds_an_aggregation_node),
        TREE_TEST(pulling_a_drained_cable_moves_nothing),
        TREE_TEST(a_drain_that_would_cut_off_a_host_is_refused),
        TREE_TEST(the_latest_drain_gives_way_to_a_failure_until_that_ends),
        TREE_TEST(routes_go_round_a_switch_that_is_too_small_for_the_lids),
        TREE_TEST(blocks_that_an_earlier_plan_left_unconfirmed_are_cleared_first),
        TREE_TEST(the_chosen_engine_runs_or_raises_an_alarm),
        TREE_TEST(named_roots_top_the_order_unless_they_cut_hosts_apart),
        TREE_TEST(loaded_tables_are_mended_after_a_failure_and_return_with_the_cable),
        TREE_TEST(loaded_tables_that_fail_the_check_are_refused),
        TREE_TEST(loaded_tables_gain_the_missing_routes_between_spines),
        TREE_TEST(sound_foreign_tables_are_kept_and_later_mended_in_proportion),
        TREE_TEST(one_broken_foreign_route_costs_one_block),
        TREE_TEST(foreign_tables_gain_routes_between_spines_and_nothing_moves),
        cmocka_unit_test(foreign_tables_with_a_credit_loop_are_replaced),
        cmocka_unit_test(sound_tables_without_an_order_last_until_a_cable_fails),
        cmocka_unit_test_teardown(routes_stay_sound_and_off_drains_through_any_steering,
                                  name_the_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
