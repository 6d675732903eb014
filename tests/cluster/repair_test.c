/* The fabric changes or misbehaves under a settled master. */
#include <stdio.h>

#include "base/log.h"
#include "cluster/look.h"
#include "command/table.h"
#include "fabric/port_rules.h"

static json_t *port_command(const char *action, const struct sim_port *port)
{
    return json_pack("{s:s+, s:o, s:i}", "command", "port ", action, "switch",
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
    assert_null(fabric_node(member_state(world_master(world)->member), spine->info.node_guid));
    assert_true(look_has_alarm(world_master(world), "mute_switch", "does not answer"));
    sim_reboot(look_node(world, "host00030"), 0);
    assert_settles(world, 10);
    sim_mute(spine, false);
    world_run(world, 20 * US_PER_S);
    assert_settles(world, 1);
    assert_false(look_has_alarm(world_master(world), "mute_switch", ""));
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
    assert_true(
        look_has_alarm(look_other(world_master(world)), "silent_device", "does not answer"));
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
        snprintf(place, sizeof(place), "(%s) port %u", places[i]->node->name, places[i]->number);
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
    assert_null(member_state(world_master(world)->member)->alarms);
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

static void two_ends_whose_quarantines_began_apart_return_together(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_port *first = flap_into_quarantine(world), *second = look_trunk(world, "leaf2", 0);
    struct sim_port *first_peer = first->peer, *second_peer = second->peer;
    sim_flap(second, 3 * US_PER_S, 6);
    world_run(world, 20 * US_PER_S);
    sim_connect(first, second_peer);
    sim_connect(second, first_peer);
    assert_settles(world, 70);
    world_free(world);
}

static void an_operator_can_end_a_quarantine(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    look_order(&world->machines[1], port_command("release", flap_into_quarantine(world)));
    assert_settles(world, 1);
    assert_null(member_state(world_master(world)->member)->port_rules);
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
    assert_true(look_has_alarm(look_other(world_master(world)), "trap_storm", "number 128"));
    assert_settles(world, 200);
    world_run(world, 20 * US_PER_S);
    assert_false(look_has_alarm(world_master(world), "trap_storm", ""));
    world_free(world);
}

static void a_disabled_port_stays_off_through_a_failover_and_a_reboot(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_port *trunk = look_trunk(world, "leaf3", 0);
    struct error error;
    look_order(&world->machines[2], port_command("disable", trunk));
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
    struct machine *master = world_master(world);
    unsigned writes = memory_net_host(world->net, 0)->n_writes;
    for (int sign = -1; sign <= 1; sign += 2) {
        world->wall_offset_s = sign * INT64_C(100000000);
        world_run(world, 30 * US_PER_S);
    }
    assert_ptr_equal(world_master(world), master);
    assert_int_equal(memory_net_host(world->net, 0)->n_writes, writes);
    world_free(world);
}

/* The master dies with the first packet that it sends for the order. */
static void order_and_die(struct world *world, json_t *request)
{
    struct machine *old = world_master(world);
    struct error error;
    world_set_fuse(old, 1, 0);
    json_decref(world_call(look_other(old), request, &error));
    world_run(world, 100 * US_PER_MS);
    assert_null(old->member);
    assert_settles(world, 2);
    world_start(old);
    assert_settles(world, 2);
}

static void a_successor_carries_out_a_release_an_enable_and_a_rescan(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_port *trunk = flap_into_quarantine(world);
    struct sim_port *host = look_host(world, "host00003");
    order_and_die(world, port_command("release", trunk));
    assert_int_equal(trunk->info.state, MAD_PORT_ACTIVE);

    order_and_die(world, port_command("disable", trunk));
    assert_int_equal(trunk->info.physical_state, MAD_PHYSICAL_DISABLED);
    order_and_die(world, port_command("enable", trunk));
    assert_int_equal(trunk->info.state, MAD_PORT_ACTIVE);

    uint64_t routes = look_routes(world);
    world->promises->routes_may_loop = true;
    sim_lft_set(look_node(world, "spine1"), host->info.lid, 1);
    order_and_die(world, json_pack("{s:s}", "command", "rescan"));
    assert_int_equal(look_routes(world), routes);
    world_free(world);
}

static void the_second_of_two_ways_cannot_be_disabled_before_the_first_is_off(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct command_run run = {.request = port_command("disable", look_trunk(world, "leaf3", 1))};
    const struct sim_port *first = look_trunk(world, "leaf3", 0)->peer;
    fabric_assign(&run.state, member_state(world_master(world)->member));
    fabric_set_rule(&run.state, first->node->info.node_guid, first->number, FABRIC_RULE_DISABLED);
    run.caller.right = RIGHT_OPERATE;
    assert_int_equal(command_admit(&run), 0);
    assert_true(command_execute(&run) < 0);
    assert_non_null(strstr(run.error.text, "only way"));
    command_run_close(&run);
    world_free(world);
}

static void the_hosts_of_a_mute_switch_keep_their_routes_and_it_catches_up(void **state)
{
    (void)state;
    struct world *world =
        world_new(&(struct world_options){.seed = 1, .fabric = "tree2:8", .uniform = true});
    struct sim_node *leaf = look_node(world, "leaf6");
    struct sim_port *behind = leaf->ports[1].peer;
    struct sim_port *other = look_host(world, "host00001");
    struct sim_port *new = look_host(world, "host00030");
    sim_cut(new);
    world_start_all(world);
    assert_settles(world, 5);
    world_run(world, US_PER_S);
    sim_mute(leaf, true);
    world_run(world, 30 * US_PER_S);
    assert_true(look_has_alarm(world_master(world), "mute_switch", "keep their routes"));
    assert_int_not_equal(sim_can_talk(behind, other), 0);

    sim_restore(new);
    world_crash(world_master(world), true);
    world_run(world, 1500 * US_PER_MS);
    assert_int_equal(other->info.sm_lid, world_master(world)->port->info.lid);
    assert_int_not_equal(sim_can_talk(new, other), 0);
    world_run(world, 30 * US_PER_S);
    assert_int_not_equal(sim_can_talk(behind, other), 0);

    sim_mute(leaf, false);
    assert_settles(world, 15);
    assert_int_not_equal(sim_can_talk(behind, new), 0);
    assert_null(member_state(world_master(world)->member)->alarms);
    world_free(world);
}

static void a_mute_switch_is_dropped_once_others_need_its_table_changed(void **state)
{
    (void)state;
    struct world *world = look_boot("torus:4");
    struct sim_node *mute = world_master(world)->port->peer->node;
    /* A neighbour of the master's switch, on which no member runs. */
    mute = look_trunk(world, mute->name, 0)->peer->node;
    for (int i = 0; i < world->n_machines; i++) {
        assert_ptr_not_equal(world->machines[i].port->peer->node, mute);
    }
    world->promises->routes_may_loop = true;
    sim_mute(mute, true);
    world_run(world, 30 * US_PER_S);
    assert_true(look_has_alarm(world_master(world), "mute_switch", ""));
    sim_cut(look_trunk(world, mute->name, 0));
    world_run(world, 30 * US_PER_S);
    assert_null(fabric_node(member_state(world_master(world)->member), mute->info.node_guid));
    assert_true(look_has_alarm(world_master(world), "mute_switch", "has taken"));
    assert_settles(world, 5);
    world_free(world);
}

static void two_nodes_whose_ports_have_one_guid_are_named(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_port *first = look_host(world, "host00007");
    struct sim_port *second = look_host(world, "host00001");
    char places[128];
    sim_duplicate_guid(second->node, first->node);
    second->node->info.node_guid = 0x1234;
    world_run(world, 30 * US_PER_S);
    snprintf(places, sizeof(places), "(%s) port %u and behind " GUID_FMT " (%s) port %u",
             first->peer->node->name, first->peer->number, second->peer->node->info.node_guid,
             second->peer->node->name, second->peer->number);
    assert_true(look_has_alarm(world_master(world), "duplicate_guid", places));
    assert_int_equal(second->info.state, MAD_PORT_INIT);
    assert_int_not_equal(sim_can_talk(first, world_master(world)->port), 0);
    sim_duplicate_guid(second->node, NULL);
    assert_settles(world, 15);
    assert_null(member_state(world_master(world)->member)->alarms);
    world_free(world);
}

static void note_repress(void *ctx, const struct sim_port *from, const struct mad_packet *packet)
{
    (void)from;
    if (packet->bytes[3] == UMAD_METHOD_TRAP_REPRESS) {
        *(uint16_t *)ctx = packet->peer.lid;
    }
}

static void a_trap_of_our_own_adapter_is_repressed_though_it_has_no_source(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    const struct machine *master = world_master(world);
    uint16_t repressed_lid = 0;
    uint8_t bytes[MAD_SIZE];
    struct mad_smp smp = {.base_version = 1,
                          .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
                          .class_version = 1,
                          .method = UMAD_METHOD_TRAP,
                          .attribute = UMAD_ATTR_NOTICE};
    mad_notice_encode(
        &(struct mad_notice){.is_generic = 1, .trap = 144, .issuer_lid = master->port->info.lid},
        smp.data);
    mad_smp_encode(&smp, bytes);
    sim_observe(world->sim, &(struct sim_observer){.ctx = &repressed_lid, .sent = note_repress});
    member_receive(master->member, &(struct mad_packet){.bytes = bytes, .size = MAD_SIZE});
    assert_int_equal(repressed_lid, master->port->info.lid);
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
        cmocka_unit_test(two_ends_whose_quarantines_began_apart_return_together),
        cmocka_unit_test(an_operator_can_end_a_quarantine),
        cmocka_unit_test(quarantine_never_keeps_the_only_way_to_a_switch),
        cmocka_unit_test(a_storm_of_traps_is_damped_and_the_rest_is_served),
        cmocka_unit_test(a_disabled_port_stays_off_through_a_failover_and_a_reboot),
        cmocka_unit_test(a_jump_of_the_wall_clock_changes_nothing),
        cmocka_unit_test(a_successor_carries_out_a_release_an_enable_and_a_rescan),
        cmocka_unit_test(the_second_of_two_ways_cannot_be_disabled_before_the_first_is_off),
        cmocka_unit_test(the_hosts_of_a_mute_switch_keep_their_routes_and_it_catches_up),
        cmocka_unit_test(a_mute_switch_is_dropped_once_others_need_its_table_changed),
        cmocka_unit_test(two_nodes_whose_ports_have_one_guid_are_named),
        cmocka_unit_test(a_trap_of_our_own_adapter_is_repressed_though_it_has_no_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
