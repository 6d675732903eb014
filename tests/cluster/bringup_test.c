/* A cold fabric becomes Active and routed, whatever its shape. */
#include "cluster/look.h"

static struct world *prepare(const char *fabric, int n_machines)
{
    return world_new(
        &(struct world_options){.seed = 7, .fabric = fabric, .n_machines = n_machines});
}

static void bring_up(struct world *world)
{
    world_start_all(world);
    assert_settles(world, 20);
}

static void generated_fabrics_come_up(void **state)
{
    static const char *const fabrics[] = {"tree2:8", "tree2:24", "tree3:4", "torus:4",
                                          "irregular:12:3"};
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(fabrics); i++) {
        struct world *world = prepare(fabrics[i], 3);
        bring_up(world);
        /* Probes can meet at a switch that is not known yet, but seldom. */
        assert_in_range(sim_counters(world->sim)->overflowed, 0, world->counts.smps / 100);
        world_free(world);
    }
}

static void two_hosts_back_to_back_come_up(void **state)
{
    (void)state;
    struct world *world = prepare("Ca 1 \"a\"\n[1] \"b\"[1]\n\nCa 1 \"b\"\n[1] \"a\"[1]\n", 1);
    bring_up(world);
    assert_int_not_equal(sim_can_talk(look_host(world, "a"), look_host(world, "b")), 0);
    sim_reboot(look_node(world, "b"), US_PER_S);
    world_run(world, 2 * US_PER_S);
    assert_settles(world, 20);
    world_free(world);
}

static const char odd_fabric[] = "Ca 2 \"twin\"\n[1] \"s\"[1]\n[2] \"t\"[1]\n\n"
                                 "Ca 2 \"half\"\n[2] \"t\"[2]\n\n"
                                 "Rt 2 \"router\"\n[1] \"s\"[2]\n[2] \"t\"[3]\n\n"
                                 "Switch 8 \"s\"\n[1] \"twin\"[1]\n[2] \"router\"[1]\n[4] "
                                 "\"t\"[4]\n[5] \"t\"[5]\n[7] \"s\"[8]\n[8] \"s\"[7]\n\n"
                                 "Switch 8 \"t\"\n[1] \"twin\"[2]\n[2] \"half\"[2]\n[3] "
                                 "\"router\"[2]\n[4] \"s\"[4]\n[5] \"s\"[5]\n";

static void twin_ports_routers_and_parallel_and_looped_cables_come_up(void **state)
{
    (void)state;
    struct world *world = prepare(odd_fabric, 1);
    bring_up(world);
    struct fabric_census census = fabric_census(member_state(world->machines[0].member));
    assert_int_equal(census.end_ports, 7);
    assert_int_equal(census.links, 8);
    assert_int_equal(census.routers, 1);
    world_free(world);
}

static void a_manager_can_run_on_a_switch(void **state)
{
    (void)state;
    struct world *world = prepare("tree2:4", 3);
    world->machines[0].port = sim_home_port(look_node(world, "spine0"));
    bring_up(world);
    assert_ptr_equal(world_master(world), &world->machines[0]);
    world_free(world);
}

static void a_unique_lid_is_kept_and_a_repeated_one_is_not(void **state)
{
    (void)state;
    struct world *world = prepare("tree2:4", 3);
    look_host(world, "host00001")->info.lid = 500;
    look_host(world, "host00003")->info.lid = look_host(world, "host00004")->info.lid = 77;
    bring_up(world);
    assert_int_equal(look_host(world, "host00001")->info.lid, 500);
    assert_int_equal((look_host(world, "host00003")->info.lid == 77) +
                         (look_host(world, "host00004")->info.lid == 77),
                     1);
    world_free(world);
}

static void adapters_get_aligned_ranges_with_lmc(void **state)
{
    (void)state;
    struct world *world = prepare("tree2:4", 1);
    world->machines[0].config.lmc = 2;
    bring_up(world);
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        const struct sim_port *port = sim_end_port_at(world->sim, i);
        assert_int_equal(port->info.lmc, port->number == 0 ? 0 : 2);
        assert_int_equal(port->info.lid % (1 << port->info.lmc), 0);
    }
    world_free(world);
}

static void it_comes_up_though_packets_are_lost_repeated_and_reordered(void **state)
{
    (void)state;
    struct world *world = prepare("tree2:8", 3);
    sim_set_noise(world->sim,
                  &(struct sim_noise){.loss = 0.05, .duplicate = 0.05, .reorder = 0.05});
    bring_up(world);
    assert_true(member_sm_status(world_master(world)->member).smps.retries > 0);
    world_free(world);
}

static void
when_lids_run_out_running_ports_keep_theirs_and_the_longest_absent_is_reused(void **state)
{
    (void)state;
    struct world *world = prepare("tree2:4", 1);
    struct sim_port *late = look_host(world, "host00007");
    struct sim_port *later = look_host(world, "host00006");
    struct sim_port *first = look_host(world, "host00003");
    struct sim_port *second = look_host(world, "host00002");
    /* With 8 LIDs for each adapter there is room for six, beside LID 0 and the switches. */
    look_node(world, "spine0")->switch_info.linear_cap = 56;
    world->machines[0].config.lmc = 3;
    sim_cut(late);
    sim_cut(later);
    bring_up(world);
    uint16_t first_lid = first->info.lid;

    sim_restore(late);
    world_run(world, US_PER_S);
    assert_true(look_has_alarm(&world->machines[0], "no_lids_left", "1 end ports"));
    assert_int_equal(late->info.state, MAD_PORT_INIT);
    sim_cut(late);
    sim_cut(first);
    world_run(world, 2 * US_PER_S);
    sim_cut(second);
    world_run(world, 2 * US_PER_S);
    sim_restore(late);
    assert_settles(world, 20);
    assert_int_equal(late->info.lid, first_lid);
    assert_false(look_has_alarm(&world->machines[0], "no_lids_left", ""));
    world_free(world);
}

static void a_settled_cluster_writes_nothing_and_sends_no_set(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    unsigned writes = memory_net_host(world->net, 0)->n_writes;
    world_run(world, 120 * US_PER_S);
    assert_int_equal(memory_net_host(world->net, 0)->n_writes, writes);
    for (size_t i = 0; i < WORLD_ATTRIBUTES; i++) {
        assert_int_equal(world->counts.sets[i], 0);
    }
    assert_true(world->counts.gets[UMAD_SM_ATTR_LINEAR_FT] > 0);
    world_free(world);
}

static void malformed_packets_are_counted_and_dropped(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct member *node = world_master(world)->member;
    uint8_t bytes[MAD_SIZE] = {1, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, UMAD_METHOD_GET, 0, 0, 0, 64};
    member_receive(node, &(struct mad_packet){.bytes = bytes, .size = 10});
    member_receive(node, &(struct mad_packet){.bytes = bytes, .size = 100});
    member_receive(node, &(struct mad_packet){.bytes = bytes, .size = MAD_SIZE});
    json_t *status = member_status(node);
    assert_int_equal(
        json_integer_value(json_object_get(json_object_get(status, "counters"), "malformed")), 3);
    json_decref(status);
    assert_settles(world, 1);
    world_free(world);
}

static void switches_that_take_their_time_are_not_taken_for_mute(void **state)
{
    static const struct {
        uint32_t service_ms, buffers;
    } speeds[] = {{20, 1}, {60, 64}, {150, 4}};
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(speeds); i++) {
        struct world *world = prepare("tree2:8", 1);
        struct sim_node *slow = look_node(world, "leaf6");
        slow->service_us = speeds[i].service_ms * US_PER_MS;
        slow->vl15_buffers = speeds[i].buffers;
        world_start_all(world);
        assert_settles(world, 60);
        assert_int_equal(member_sm_status(world->machines[0].member).smps.unanswered, 0);
        world_free(world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generated_fabrics_come_up),
        cmocka_unit_test(two_hosts_back_to_back_come_up),
        cmocka_unit_test(twin_ports_routers_and_parallel_and_looped_cables_come_up),
        cmocka_unit_test(a_manager_can_run_on_a_switch),
        cmocka_unit_test(a_unique_lid_is_kept_and_a_repeated_one_is_not),
        cmocka_unit_test(adapters_get_aligned_ranges_with_lmc),
        cmocka_unit_test(it_comes_up_though_packets_are_lost_repeated_and_reordered),
        cmocka_unit_test(
            when_lids_run_out_running_ports_keep_theirs_and_the_longest_absent_is_reused),
        cmocka_unit_test(a_settled_cluster_writes_nothing_and_sends_no_set),
        cmocka_unit_test(malformed_packets_are_counted_and_dropped),
        cmocka_unit_test(switches_that_take_their_time_are_not_taken_for_mute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
