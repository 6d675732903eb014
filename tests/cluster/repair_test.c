/* The fabric changes or misbehaves under a settled master. */
#include <stdio.h>

#include "base/log.h"
#include "cluster/look.h"

static json_t *port_command(const char *action, const struct sim_port *port)
{
    return json_pack("{s:s, s:s, s:o, s:i}", "command", "port_rule", "action", action, "switch",
                     json_sprintf(GUID_FMT, port->node->info.node_guid), "port", port->number);
}

static void
a_cut_cable_costs_the_reading_of_two_switches_and_its_return_restores_the_routes(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    struct sim_port *trunk = look_trunk(world, "leaf5", 1);
    uint64_t routes = look_routes(world);
    sim_cut(trunk);
    assert_settles(world, 1);
    assert_in_range(world->counts.gets[UMAD_SM_ATTR_PORT_INFO], 2 * 9, 2 * 9 + 6);
    assert_int_equal(world->counts.sets[UMAD_SM_ATTR_PORT_INFO], 0);
    sim_restore(trunk);
    assert_settles(world, 1);
    assert_int_equal(look_routes(world), routes);
    world_free(world);
}

static void a_trap_is_repressed(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    sim_cut(look_host(world, "host00007"));
    world_run(world, US_PER_S);
    uint64_t traps = sim_counters(world->sim)->traps;
    world_run(world, 20 * US_PER_S);
    assert_int_equal(sim_counters(world->sim)->traps, traps);
    world_free(world);
}

static bool lose_traps(void *ctx, const struct sim_port *from, const struct mad_packet *packet)
{
    (void)ctx, (void)from;
    return packet->bytes[3] != UMAD_METHOD_TRAP;
}

static void the_periodic_check_finds_a_switch_that_has_rebooted_unheard(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    uint64_t lids = look_lids(world);
    sim_observe(world->sim, &(struct sim_observer){.wire = lose_traps});
    sim_reboot(look_node(world, "leaf3"), 100 * US_PER_MS);
    world_run(world, US_PER_S);
    assert_int_equal(look_node(world, "leaf3")->switch_info.linear_top, 0);
    assert_settles(world, 15);
    assert_int_equal(look_lids(world), lids);
    world_free(world);
}

static void tables_altered_behind_the_masters_back_are_repaired(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_port *host = look_host(world, "host00003");
    uint64_t routes = look_routes(world);
    world->promises->routes_may_loop = true;
    sim_lft_set(look_node(world, "spine1"), host->info.lid, 1);
    sim_mft_set(look_node(world, "leaf1"), 0xC000, host->peer->number, false);
    host->pkeys[5] = 0x8042;
    world_run(world, 70 * US_PER_S);
    assert_settles(world, 1);
    assert_int_equal(look_routes(world), routes);
    assert_int_equal(host->pkeys[5], 0);
    world_free(world);
}

static void a_rescan_repairs_them_at_once(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_port *host = look_host(world, "host00003");
    host->pkeys[5] = 0x8042;
    look_order(look_other(world_master(world)), json_pack("{s:s}", "command", "rescan"));
    assert_settles(world, 1);
    assert_int_equal(host->pkeys[5], 0);
    world_free(world);
}

static void a_silent_switch_is_routed_around_and_named_until_it_answers(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    struct sim_node *spine = look_node(world, "spine0");
    sim_mute(spine, true);
    world_run(world, 20 * US_PER_S);
    assert_null(fabric_node(node_state(world_master(world)->node), spine->info.node_guid));
    assert_true(look_has_alarm(world_master(world), "silent_device", "does not answer"));
    sim_reboot(look_node(world, "host00030"), 0);
    assert_settles(world, 10);
    sim_mute(spine, false);
    world_run(world, 20 * US_PER_S);
    assert_settles(world, 1);
    assert_false(look_has_alarm(world_master(world), "silent_device", ""));
    world_free(world);
}

static void a_silent_host_keeps_its_routes_and_delays_no_takeover(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    struct sim_port *other = look_host(world, "host00002");
    uint64_t routes = look_routes(world);
    sim_mute(look_node(world, "host00001"), true);
    world_crash(world_master(world), true);
    world_run(world, 300 * US_PER_MS);
    assert_int_equal(other->info.sm_lid, world_master(world)->port->info.lid);
    world_run(world, 60 * US_PER_S);
    assert_int_equal(look_routes(world), routes);
    world_free(world);
}

static void of_two_ports_with_one_guid_the_first_keeps_working_and_both_are_named(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_port *first = look_host(world, "host00007");
    struct sim_port *second = look_host(world, "host00001");
    char place[64];
    sim_duplicate_guid(second->node, first->node);
    world_run(world, 30 * US_PER_S);
    assert_settles(world, 1);
    assert_int_equal(second->info.state, MAD_PORT_INIT);
    const struct sim_port *places[] = {first->peer, second->peer};
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        snprintf(place, sizeof(place), GUID_FMT " port %u", places[i]->node->info.node_guid,
                 places[i]->number);
        assert_true(look_has_alarm(world_master(world), "duplicate_guid", place));
    }
    world->counts.smps = 0;
    world_run(world, 60 * US_PER_S);
    assert_in_range(world->counts.smps, 1, 1000);
    world_free(world);
}

static void a_switch_with_anothers_guid_does_not_displace_it(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    struct sim_node *first = look_node(world, "leaf6");
    sim_duplicate_guid(look_node(world, "leaf1"), first);
    world_run(world, 30 * US_PER_S);
    assert_settles(world, 1);
    assert_int_not_equal(sim_can_talk(first->ports[1].peer, world_master(world)->port), 0);
    assert_true(look_has_alarm(world_master(world), "duplicate_guid", ""));
    world_free(world);
}

static void moved_cables_are_not_taken_for_duplicates(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_port *hosts[] = {look_host(world, "host00001"), look_host(world, "host00007")};
    struct sim_port *places[] = {hosts[0]->peer, hosts[1]->peer};
    struct sim_port *trunks[] = {look_trunk(world, "leaf1", 0), look_trunk(world, "leaf1", 1)};
    struct sim_port *ends[] = {trunks[0]->peer, trunks[1]->peer};
    uint64_t lids = look_lids(world);
    for (int i = 0; i < 2; i++) {
        sim_connect(hosts[i], places[1 - i]);
        sim_connect(trunks[i], ends[1 - i]);
    }
    assert_settles(world, 5);
    assert_int_equal(look_lids(world), lids);
    assert_null(node_state(world_master(world)->node)->alarms);
    world_free(world);
}

static struct sim_port *flap_into_quarantine(struct world *world)
{
    struct sim_port *trunk = look_trunk(world, "leaf1", 0);
    sim_flap(trunk, 3 * US_PER_S, 6);
    world_run(world, 20 * US_PER_S);
    assert_int_equal(trunk->info.state, MAD_PORT_INIT);
    assert_true(look_has_alarm(world_master(world), "flapping_link", "quarantine"));
    return trunk;
}

static void a_flapping_link_is_quarantined_across_a_failover_until_its_time_is_up(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_port *trunk = flap_into_quarantine(world);
    world_crash(world_master(world), true);
    world->counts = (struct world_counts){0};
    sim_flap(trunk, US_PER_S, 20);
    world_run(world, 30 * US_PER_S);
    assert_int_equal(world->counts.sets[UMAD_SM_ATTR_LINEAR_FT], 0);
    assert_int_equal(trunk->info.state, MAD_PORT_INIT);
    assert_settles(world, 60);
    assert_false(look_has_alarm(world_master(world), "flapping_link", ""));
    world_free(world);
}

static void an_operator_can_end_a_quarantine(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    look_order(&world->members[1], port_command("release", flap_into_quarantine(world)));
    assert_settles(world, 1);
    assert_null(node_state(world_master(world)->node)->port_rules);
    world_free(world);
}

static void quarantine_never_keeps_the_only_way_to_a_switch(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_port *trunk = flap_into_quarantine(world);
    sim_cut(look_trunk(world, "leaf1", 1));
    assert_settles(world, 2);
    assert_int_equal(trunk->info.state, MAD_PORT_ACTIVE);
    world_free(world);
}

static void a_storm_of_traps_is_damped_and_the_rest_is_served(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    struct sim_port *other = look_host(world, "host00030");
    sim_flap(look_host(world, "host00005"), 2 * US_PER_MS, 7000);
    world_run(world, 5 * US_PER_S);
    world->counts.smps = 0;
    sim_reboot(other->node, 0);
    world_run(world, 100 * US_PER_MS);
    assert_int_equal(other->info.state, MAD_PORT_ACTIVE);
    world_run(world, 8 * US_PER_S);
    assert_in_range(world->counts.smps, 1, 1500);
    assert_settles(world, 200);
    world_free(world);
}

static void a_disabled_port_stays_off_through_a_failover_and_a_reboot(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_port *trunk = look_trunk(world, "leaf3", 0);
    struct error error;
    look_order(&world->members[2], port_command("disable", trunk));
    world_crash(world_master(world), true);
    assert_settles(world, 2);
    assert_int_equal(trunk->info.physical_state, MAD_PHYSICAL_DISABLED);
    assert_null(world_call(world_master(world),
                           port_command("disable", look_trunk(world, "leaf3", 1)), &error));
    assert_non_null(strstr(error.text, "only way"));

    sim_reboot(trunk->node, US_PER_S);
    world_run(world, 2 * US_PER_S);
    assert_settles(world, 2);
    assert_int_equal(trunk->info.physical_state, MAD_PHYSICAL_DISABLED);
    look_order(world_master(world), port_command("enable", trunk));
    assert_settles(world, 2);
    assert_int_equal(trunk->info.state, MAD_PORT_ACTIVE);
    world_free(world);
}

static void a_jump_of_the_wall_clock_changes_nothing(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct member *master = world_master(world);
    unsigned writes = memory_net_host(world->net, 0)->n_writes;
    for (int sign = -1; sign <= 1; sign += 2) {
        world->wall_offset_s = sign * INT64_C(100000000);
        world_run(world, 30 * US_PER_S);
    }
    assert_ptr_equal(world_master(world), master);
    assert_int_equal(memory_net_host(world->net, 0)->n_writes, writes);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_cut_cable_costs_the_reading_of_two_switches_and_its_return_restores_the_routes),
        cmocka_unit_test(a_trap_is_repressed),
        cmocka_unit_test(the_periodic_check_finds_a_switch_that_has_rebooted_unheard),
        cmocka_unit_test(tables_altered_behind_the_masters_back_are_repaired),
        cmocka_unit_test(a_rescan_repairs_them_at_once),
        cmocka_unit_test(a_silent_switch_is_routed_around_and_named_until_it_answers),
        cmocka_unit_test(a_silent_host_keeps_its_routes_and_delays_no_takeover),
        cmocka_unit_test(of_two_ports_with_one_guid_the_first_keeps_working_and_both_are_named),
        cmocka_unit_test(a_switch_with_anothers_guid_does_not_displace_it),
        cmocka_unit_test(moved_cables_are_not_taken_for_duplicates),
        cmocka_unit_test(a_flapping_link_is_quarantined_across_a_failover_until_its_time_is_up),
        cmocka_unit_test(an_operator_can_end_a_quarantine),
        cmocka_unit_test(quarantine_never_keeps_the_only_way_to_a_switch),
        cmocka_unit_test(a_storm_of_traps_is_damped_and_the_rest_is_served),
        cmocka_unit_test(a_disabled_port_stays_off_through_a_failover_and_a_reboot),
        cmocka_unit_test(a_jump_of_the_wall_clock_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
