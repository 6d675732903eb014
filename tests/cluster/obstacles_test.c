/* Taking over a fabric on which NVIDIA's manager has left adaptive routing or virtual ports. */
#include "cluster/look.h"
#include "fabric/registry.h"

static const char *const switches[] = {"leaf0", "leaf1", "leaf2", "leaf3", "spine0", "spine1"};

/* A running fabric, with two blocks in each table, whose manager has gone. Our members are new. */
static struct world *inherit(int n_machines)
{
    struct world *world = world_new(&(struct world_options){
        .seed = 5, .fabric = "tree2:4", .n_machines = n_machines, .uniform = true});
    look_host(world, "host00006")->info.lid = 100;
    sim_cut(look_host(world, "host00007"));
    world_start_all(world);
    assert_settles(world, 20);
    for (int i = 0; i < n_machines; i++) {
        world_crash(&world->machines[i], true);
        world_wipe(&world->machines[i]);
    }
    world->promises->newest_term = 0;
    /* Which routes a switch has between the first and the last block is not in our hands. */
    world->promises->routes_may_loop = true;
    return world;
}

static void make_adaptive(struct world *world, enum sim_adaptive how)
{
    for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
        sim_route_adaptively(look_node(world, switches[i]), how);
    }
}

static void assert_all_off(const struct world *world)
{
    for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
        assert_int_equal(look_node(world, switches[i])->adaptive, SIM_ADAPTIVE_OFF);
    }
}

/* Starts the members, which must write nothing, and refuse a takeover. */
static void assert_stands_back(struct world *world, const char *kind, const char *words)
{
    uint64_t sets = sim_counters(world->sim)->sets;
    world->counts = (struct world_counts){0};
    world_start_all(world);
    world_run(world, 3 * US_PER_S);
    assert_true(look_has_alarm(&world->machines[0], kind, words));
    struct error error;
    assert_null(world_call(&world->machines[0], json_pack("{s:s}", "command", "takeover"), &error));
    assert_non_null(strstr(error.text, kind));
    assert_int_equal(sim_counters(world->sim)->sets, sets);
}

static void insist(struct world *world)
{
    look_order(&world->machines[0], json_pack("{s:s, s:b}", "command", "takeover", "force", true));
}

static void rescan(struct world *world)
{
    look_order(&world->machines[0], json_pack("{s:s}", "command", "rescan"));
    world_run(world, 2 * US_PER_S);
}

static void a_forced_takeover_writes_whole_tables_and_ends_adaptive_routing(void **state)
{
    (void)state;
    for (unsigned writes = 1; writes <= 2; writes++) {
        struct world *world = inherit(1);
        uint64_t lids = look_lids(world);
        make_adaptive(world, writes == 1 ? SIM_ADAPTIVE_UNTIL_WRITTEN : SIM_ADAPTIVE_UNTIL_TOLD);
        world->machines[0].config.priority = 15;
        assert_stands_back(world, "adaptive_routing", "6 switches route adaptively");
        insist(world);
        assert_settles(world, 5);
        assert_all_off(world);
        assert_int_equal(world->counts.gets[UMAD_SM_ATTR_LINEAR_FT], 0);
        assert_int_equal(world->counts.sets[UMAD_SM_ATTR_LINEAR_FT], 6 * 2 * writes);
        assert_int_equal(look_lids(world), lids);
        assert_null(member_state(world->machines[0].member)->alarms);
        world_free(world);
    }
}

static void a_successor_finishes_ending_it(void **state)
{
    (void)state;
    for (unsigned blocks = 1; blocks <= 23; blocks += 2) {
        struct world *world = inherit(3);
        make_adaptive(world, SIM_ADAPTIVE_UNTIL_TOLD);
        sim_route_adaptively(look_node(world, "leaf1"), SIM_ADAPTIVE_UNTIL_WRITTEN);
        assert_stands_back(world, "adaptive_routing", "6 switches");
        insist(world);
        for (int i = 0; i < 100000 && world->counts.sets[UMAD_SM_ATTR_LINEAR_FT] < MIN(blocks, 22);
             i++) {
            world_run(world, 10);
        }
        world_crash(world_master(world), true);
        assert_settles(world, 20);
        assert_all_off(world);
        world_free(world);
    }
}

static void a_switch_that_stays_adaptive_is_named_and_left_in_peace(void **state)
{
    (void)state;
    for (enum sim_adaptive how = SIM_ADAPTIVE_UNTIL_REBOOT; how <= SIM_PRIVATE_TABLES; how++) {
        struct world *world = inherit(1);
        struct sim_node *spine = look_node(world, "spine1");
        sim_route_adaptively(spine, how);
        assert_stands_back(world, "adaptive_routing", "1 switch routes");
        insist(world);
        assert_settles(world, 5);
        assert_true(look_has_alarm(&world->machines[0], "adaptive_routing_on", "spine1"));
        uint64_t sets = sim_counters(world->sim)->sets;
        world_run(world, 60 * US_PER_S);
        assert_int_equal(sim_counters(world->sim)->sets, sets);
        sim_reboot(spine, US_PER_S);
        world_run(world, 15 * US_PER_S);
        assert_settles(world, 5);
        assert_false(look_has_alarm(&world->machines[0], "adaptive_routing_on", ""));
        world_free(world);
    }
}

static void once_the_incumbent_has_switched_it_off_no_force_is_needed(void **state)
{
    (void)state;
    struct world *world = inherit(1);
    make_adaptive(world, SIM_ADAPTIVE_UNTIL_TOLD);
    assert_stands_back(world, "adaptive_routing", "6 switches");
    make_adaptive(world, SIM_ADAPTIVE_OFF);
    rescan(world);
    look_order(&world->machines[0], json_pack("{s:s}", "command", "takeover"));
    assert_settles(world, 5);
    assert_int_equal(world->counts.sets[UMAD_SM_ATTR_LINEAR_FT], 0);
    world_free(world);
}

static bool can_pin(struct world *world, int lid, struct error *error)
{
    json_t *result = world_call(&world->machines[0],
                                json_pack("{s:s, s:s, s:i}", "command", "lid pin", "port",
                                          "0x000000000000abcd", "lid", lid),
                                error);
    json_decref(result);
    return result != NULL;
}

static void no_lid_that_a_virtual_port_may_hold_is_given_out(void **state)
{
    (void)state;
    struct world *world = inherit(3);
    struct sim_port *server = look_host(world, "host00004"), *late = look_host(world, "host00007");
    unsigned top = look_node(world, "leaf0")->switch_info.linear_top;
    sim_raise_virtual_ports(server, 3);
    sim_raise_virtual_ports(look_host(world, "host00001"), 0);
    assert_stands_back(world, "virtual_ports",
                       "3 virtual ports are up on 1 adapter, such as host00004");
    insist(world);
    assert_settles(world, 5);
    struct machine *first = world_master(world);
    world_crash(first, true);
    assert_settles(world, 5);
    world_start(first);
    late->info.lid = 50; /* From another fabric. */
    sim_restore(late);
    assert_settles(world, 5);
    assert_int_equal(late->info.lid, top + 1);
    struct error error;
    assert_false(can_pin(world, 60, &error));
    assert_non_null(strstr(error.text, "virtual port"));

    rescan(world);
    assert_true(look_has_alarm(&world->machines[0], "virtual_ports", "held back"));
    sim_raise_virtual_ports(server, 0);
    rescan(world);
    assert_false(look_has_alarm(&world->machines[0], "virtual_ports", ""));
    assert_true(can_pin(world, 60, &error));
    world_free(world);
}

static void a_port_that_was_off_loses_a_lid_that_a_virtual_port_may_have_got(void **state)
{
    (void)state;
    struct world *world = inherit(1);
    struct sim_port *sleeper = look_host(world, "host00005");
    unsigned top = look_node(world, "leaf0")->switch_info.linear_top;
    sim_raise_virtual_ports(look_host(world, "host00004"), 3);
    assert_stands_back(world, "virtual_ports", "3 virtual ports");
    sim_cut(sleeper);
    sleeper->info.lid = 0;
    rescan(world);
    world->promises->lids_may_move = true;
    insist(world);
    assert_settles(world, 5);
    sim_restore(sleeper);
    assert_settles(world, 5);
    assert_int_equal(sleeper->info.lid, top + 1);

    sim_reboot(sleeper->node, US_PER_S);
    world_run(world, 2 * US_PER_S);
    assert_settles(world, 5);
    assert_int_equal(sleeper->info.lid, top + 1);
    world_free(world);
}

static struct world *with_planes(void)
{
    struct world *world = world_new(&(struct world_options){
        .fabric = "Switch 4 \"s\"\n[1] \"a\"[1]\n[2] \"b\"[1]\n[3] \"b\"[2]\n\n"
                  "Ca 1 \"a\"\n\nCa 2 \"b\"\n",
        .n_machines = 1});
    struct sim_node *planes = look_node(world, "b");
    planes->ports[2].guid = planes->ports[1].guid;
    return world;
}

static void a_fabric_of_several_planes_is_not_taken_over(void **state)
{
    (void)state;
    struct world *world = with_planes();
    world->machines[0].port->info.sm_lid = 9;
    assert_stands_back(world, "several_planes", "b has several ports with one GUID");
    world_free(world);
}

static void a_cold_fabric_of_several_planes_comes_up_only_by_force(void **state)
{
    (void)state;
    struct world *world = with_planes();
    struct machine *machine = &world->machines[0];
    struct error error;
    world_start_all(world);
    world_run(world, 3 * US_PER_S);
    assert_true(look_has_alarm(machine, "several_planes", "b has several ports with one GUID"));
    assert_null(world_call(machine, json_pack("{s:s}", "command", "takeover"), &error));
    assert_int_equal(world->counts.sets[UMAD_SM_ATTR_PORT_INFO], 0);
    insist(world);
    world_run(world, 3 * US_PER_S);
    assert_int_equal(machine->port->info.state, MAD_PORT_ACTIVE);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_forced_takeover_writes_whole_tables_and_ends_adaptive_routing),
        cmocka_unit_test(a_successor_finishes_ending_it),
        cmocka_unit_test(a_switch_that_stays_adaptive_is_named_and_left_in_peace),
        cmocka_unit_test(once_the_incumbent_has_switched_it_off_no_force_is_needed),
        cmocka_unit_test(no_lid_that_a_virtual_port_may_hold_is_given_out),
        cmocka_unit_test(a_port_that_was_off_loses_a_lid_that_a_virtual_port_may_have_got),
        cmocka_unit_test(a_fabric_of_several_planes_is_not_taken_over),
        cmocka_unit_test(a_cold_fabric_of_several_planes_comes_up_only_by_force),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
