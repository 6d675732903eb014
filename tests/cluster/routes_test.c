/* Routes and LIDs as the switches of a running fabric hold them. */
#include "cluster/look.h"

enum { LIDS = 64, RADIX = 8 };

/* Eight hosts, with eight LIDs each. Beside LID 0 and the switches there is room for six. */
static struct world *boot_short_of_lids(void)
{
    struct world *world =
        world_new(&(struct world_options){.seed = 7, .fabric = "tree2:4", .n_machines = 1});
    look_node(world, "spine0")->switch_info.linear_cap = 56;
    world->machines[0].config.lmc = 3;
    sim_cut(look_host(world, "host00006"));
    sim_cut(look_host(world, "host00007"));
    world_start_all(world);
    assert_settles(world, 20);
    return world;
}

static void set_trunks(struct sim_node *node, void (*change)(struct sim_port *))
{
    for (unsigned i = node->info.n_ports / 2 + 1; i <= node->info.n_ports; i++) {
        change(&node->ports[i]);
    }
}

static void no_lid_lies_beyond_the_smallest_table_and_running_out_moves_none(void **state)
{
    (void)state;
    struct world *world = boot_short_of_lids();
    uint64_t lids = look_lids(world);
    uint64_t routes = look_routes(world);
    sim_restore(look_host(world, "host00007"));
    world_run(world, 2 * US_PER_S);
    assert_true(look_has_alarm(&world->machines[0], "no_lids_left", "1 end ports"));
    assert_int_equal(look_lids(world), lids);
    assert_int_equal(look_routes(world), routes);
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        const struct sim_port *port = sim_end_port_at(world->sim, i);
        assert_in_range(port->info.lid + (1U << port->info.lmc), 1, 56);
    }
    world_free(world);
}

static void a_port_that_is_only_out_of_reach_keeps_its_lids_for_ten_minutes(void **state)
{
    (void)state;
    struct world *world = boot_short_of_lids();
    struct sim_port *late = look_host(world, "host00007");
    set_trunks(look_node(world, "leaf2"), sim_cut);
    world_run(world, 2 * US_PER_S);
    sim_restore(late);
    world_run(world, 2 * US_PER_S);
    assert_int_equal(late->info.lid, 0);
    assert_true(look_has_alarm(&world->machines[0], "no_lids_left", "1 end ports"));

    world_run(world, 630 * US_PER_S);
    assert_int_equal(late->info.state, MAD_PORT_ACTIVE);
    assert_false(look_has_alarm(&world->machines[0], "no_lids_left", ""));
    world_free(world);
}

static void an_absent_switch_keeps_a_lid_that_would_help_no_host(void **state)
{
    (void)state;
    struct world *world = boot_short_of_lids();
    struct sim_node *empty = look_node(world, "leaf3");
    sim_reboot(empty, NEVER);
    world_run(world, 610 * US_PER_S);
    sim_connect(look_host(world, "host00007"), look_trunk(world, "leaf2", 1));
    world_run(world, 2 * US_PER_S);
    assert_true(look_has_alarm(&world->machines[0], "no_lids_left", "1 end ports"));
    assert_non_null(fabric_address(member_state(world->machines[0].member), empty->ports[0].guid));
    world_free(world);
}

static void the_lids_of_a_port_leave_a_leaf_by_different_cables(void **state)
{
    (void)state;
    struct world *world =
        world_new(&(struct world_options){.seed = 7, .fabric = "tree2:8", .n_machines = 1});
    world->machines[0].config.lmc = 2;
    world_start_all(world);
    assert_settles(world, 20);
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        const struct sim_port *port = sim_end_port_at(world->sim, i);
        const struct sim_node *leaf = look_node(world, "leaf1");
        if (port->number != 0 && port->peer->node != leaf) {
            unsigned exits = 0;
            for (unsigned offset = 0; offset < 4; offset++) {
                exits |= 1U << sim_lft_get(leaf, port->info.lid + offset);
            }
            assert_int_equal(__builtin_popcount(exits), 4);
        }
    }
    world_free(world);
}

static void a_change_of_the_lmc_leaves_nothing_to_rebalance(void **state)
{
    (void)state;
    struct world *world = look_boot("tree3:4");
    world->promises->lids_may_move = true;
    look_order(world_master(world), json_pack("{s:s, s:[s, s], s:b}", "command", "settings set",
                                              "settings", "lmc", "2", "disruptive", true));
    assert_settles(world, 20);
    assert_int_equal(look_host(world, "host00009")->info.lmc, 2);
    uint64_t routes = look_routes(world);
    look_order(world_master(world), json_pack("{s:s}", "command", "routes rebalance"));
    assert_settles(world, 20);
    assert_int_equal(look_routes(world), routes);
    world_free(world);
}

/* Plugs in the cables of a leaf one by one. No entry that any switch had may move. */
static void cable_rack(struct world *world, const char *name)
{
    uint8_t before[RADIX * 3 / 2][LIDS];
    struct sim_node *switches[RADIX * 3 / 2];
    size_t count = 0;
    for (size_t i = 0; i < sim_node_count(world->sim); i++) {
        struct sim_node *node = sim_node_at(world->sim, i);
        if (sim_is_switch(node) && node->ports[0].info.lid != 0) {
            for (unsigned lid = 1; lid < LIDS; lid++) {
                before[count][lid] = sim_lft_get(node, lid);
            }
            switches[count++] = node;
        }
    }
    unsigned old_lids = table_count(member_state(world_master(world)->member)->addresses);
    for (unsigned port = RADIX / 2 + 1; port <= RADIX; port++) {
        sim_restore(&look_node(world, name)->ports[port]);
        world_run(world, US_PER_S);
        for (size_t s = 0; s < count; s++) {
            for (unsigned lid = 1; lid <= old_lids; lid++) {
                assert_int_equal(sim_lft_get(switches[s], lid), before[s][lid]);
            }
        }
    }
}

static void racks_that_are_cabled_link_by_link_move_nobody_elses_route(void **state)
{
    (void)state;
    struct world *world =
        world_new(&(struct world_options){.seed = 7, .fabric = "tree2:8", .n_machines = 1});
    set_trunks(look_node(world, "leaf5"), sim_cut);
    set_trunks(look_node(world, "leaf6"), sim_cut);
    world_start_all(world);
    world_run(world, 5 * US_PER_S);
    cable_rack(world, "leaf5");
    cable_rack(world, "leaf6");
    assert_settles(world, 20);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_lid_lies_beyond_the_smallest_table_and_running_out_moves_none),
        cmocka_unit_test(a_port_that_is_only_out_of_reach_keeps_its_lids_for_ten_minutes),
        cmocka_unit_test(an_absent_switch_keeps_a_lid_that_would_help_no_host),
        cmocka_unit_test(the_lids_of_a_port_leave_a_leaf_by_different_cables),
        cmocka_unit_test(a_change_of_the_lmc_leaves_nothing_to_rebalance),
        cmocka_unit_test(racks_that_are_cabled_link_by_link_move_nobody_elses_route),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
