/* Devices and hosts that do what Linux, or other managers' source, shows real ones to do. */
#include "cluster/look.h"
#include "fabric/links.h"
#include "fabric/path.h"
#include "sim/hosts.h"

static struct world *cold(const char *fabric, int n_machines)
{
    return world_new(&(struct world_options){
        .seed = 3, .fabric = fabric, .n_machines = n_machines, .uniform = true});
}

static const struct fabric *state_of(struct world *world)
{
    return member_state(world_master(world)->member);
}

static const struct fabric_port *recorded(struct world *world, const struct sim_port *port)
{
    return fabric_port(state_of(world), port->node->info.node_guid, port->number);
}

static struct sim_host_report hosts_of(const struct world *world)
{
    struct sim_host_report report;
    sim_hosts_report(world->sim, &report);
    return report;
}

static void pin(struct machine *machine, const char *host, int lid)
{
    look_order(machine, json_pack("{s:s, s:s, s:i, s:b}", "command", "lid pin", "port", host, "lid",
                                  lid, "disruptive", true));
}

static struct world *boot_talking_hosts(int n_machines)
{
    struct world *world = cold("tree2:4", n_machines);
    world->promises->lids_may_move = true;
    world_start_all(world);
    sim_hosts_start(world->sim, 20 * US_PER_MS);
    assert_settles(world, 20);
    world_run(world, 2 * US_PER_S);
    return world;
}

static void the_peers_of_a_port_that_gets_another_lid_ask_again_once(void **state)
{
    (void)state;
    struct world *world = boot_talking_hosts(1);
    struct sim_host_report before = hosts_of(world);
    pin(&world->machines[0], "host00005", 100);
    world_run(world, 30 * US_PER_S);
    assert_int_equal(look_host(world, "host00005")->info.lid, 100);
    assert_int_equal(hosts_of(world).misdirected, 0);
    assert_int_equal(hosts_of(world).reregistrations, before.reregistrations + before.active);
    assert_settles(world, 5);
    world_free(world);
}

static void they_do_so_also_if_the_master_dies_on_the_way(void **state)
{
    (void)state;
    for (unsigned sends = 1; sends <= 22; sends += 3) {
        struct world *world = boot_talking_hosts(3);
        struct machine *master = world_master(world);
        world_set_fuse(master, sends, 0);
        pin(look_other(master), "host00007", 100);
        world_run(world, 2 * US_PER_S);
        assert_settles(world, 20);
        assert_int_equal(hosts_of(world).misdirected, 0);
        world_free(world);
    }
}

static void a_host_that_changes_its_own_lid_disturbs_nobody(void **state)
{
    (void)state;
    struct world *world = boot_talking_hosts(1);
    struct sim_port *host = look_host(world, "host00005");
    uint64_t reregistrations = hosts_of(world).reregistrations;
    uint16_t lid = host->info.lid;
    host->info.lid = 99;
    world_run(world, 70 * US_PER_S);
    assert_int_equal(host->info.lid, lid);
    assert_int_equal(hosts_of(world).reregistrations, reregistrations);
    world_free(world);
}

static void a_host_that_cannot_be_told_to_join_again_is_named_until_it_has(void **state)
{
    (void)state;
    struct world *world = cold("tree2:4", 1);
    struct machine *machine = &world->machines[0];
    struct sim_port *old = look_host(world, "host00005");
    struct sim_port *without_ipoib = look_host(world, "host00004");
    old->info.capabilities &= ~MAD_CAP_CLIENT_REREGISTER;
    without_ipoib->info.capabilities &= ~MAD_CAP_CLIENT_REREGISTER;
    sim_host_stop(without_ipoib);
    world_start(machine);
    assert_settles(world, 20);
    for (int wiped = 0; wiped <= 1; wiped++) {
        world_crash(machine, true);
        if (wiped) {
            world_wipe(machine);
            world->promises->newest_term = 0;
        }
        world_start(machine);
        world_run(world, 2 * US_PER_S);
        assert_int_equal(look_has_alarm(machine, "cannot_reregister", "host00005 port 1"), wiped);
        assert_false(look_has_alarm(machine, "cannot_reregister", "host00004"));
    }
    sim_host_start(old, NEVER);
    assert_settles(world, 5);
    assert_false(look_has_alarm(machine, "cannot_reregister", ""));
    world_free(world);
}

static void a_switch_that_refuses_its_multicast_top_gets_its_routes(void **state)
{
    (void)state;
    struct world *world = cold("tree2:4", 1);
    look_node(world, "leaf1")->refuses_multicast_top = true;
    world_start_all(world);
    assert_settles(world, 20);
    world_run(world, 30 * US_PER_S);
    assert_int_equal(sim_counters(world->sim)->refused, 1);
    world_free(world);
}

static void a_switch_that_is_slow_over_sets_gets_each_only_once(void **state)
{
    (void)state;
    uint64_t sets[2];
    for (int slow = 0; slow <= 1; slow++) {
        struct world *world = world_new(&(struct world_options){
            .seed = 3, .fabric = "tree2:4", .n_machines = 1, .uniform = true, .quiet_hosts = true});
        look_node(world, "spine1")->set_us = slow * 400 * US_PER_MS;
        world_start_all(world);
        assert_settles(world, 60);
        assert_false(look_has_alarm(&world->machines[0], "silent_device", ""));
        sets[slow] = sim_counters(world->sim)->sets;
        world_free(world);
    }
    assert_int_equal(sets[1], sets[0]);
}

static void the_window_keeps_to_its_cap(void **state)
{
    (void)state;
    struct world *world = cold("tree2:4", 1);
    world->machines[0].config.max_smps = 2;
    world_start_all(world);
    assert_settles(world, 20);
    assert_int_equal(member_sm_status(world->machines[0].member).window, 2);
    world_free(world);
}

static const char fast_fabric[] = "Switch 4 \"s\"\n"
                                  "[1] \"a\"[1] # 4xXDR\n"
                                  "[2] \"b\"[1] # 4xXDR\n"
                                  "[3] \"c\"[1] # 4xEDR\n\n"
                                  "Ca 1 \"a\"\n\nCa 1 \"b\"\n\nCa 1 \"c\"\n";

static void speeds_are_read_up_to_xdr_and_on_links_that_trained_down(void **state)
{
    (void)state;
    struct world *world = cold(fast_fabric, 1);
    struct sim_port *xdr = look_host(world, "b"), *slowed = look_host(world, "c");
    xdr->node->hides_speeds = slowed->node->hides_speeds = true;
    slowed->info.extended_speed_active = slowed->peer->info.extended_speed_active = 0;
    world_start_all(world);
    assert_settles(world, 20);
    look_order(&world->machines[0], json_pack("{s:s}", "command", "rescan"));
    assert_settles(world, 20);
    assert_int_equal(fabric_port_mbps(recorded(world, xdr)), 800000);
    assert_int_equal(fabric_port_mbps(recorded(world, xdr->peer)), 800000);
    assert_string_equal(links_speed_name(recorded(world, xdr)), "XDR");
    assert_int_equal(recorded(world, slowed)->info.extended_speed_supported, 3);
    world_free(world);
}

static void ports_that_show_lid_ffff_are_unset_and_nobodys(void **state)
{
    (void)state;
    struct world *world = cold("tree2:4", 1);
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        struct sim_port *port = sim_end_port_at(world->sim, i);
        port->info.lid = port->info.sm_lid = MAD_LID_PERMISSIVE;
    }
    world_start_all(world);
    assert_settles(world, 20);
    assert_false(fabric_master(state_of(world))->after_rival);
    world_free(world);
}

static void a_link_whose_ends_would_sleep_comes_back(void **state)
{
    (void)state;
    struct world *world = cold("tree2:4", 1);
    struct sim_port *trunk = look_trunk(world, "leaf1", 0);
    trunk->info.link_down_default = trunk->peer->info.link_down_default = MAD_PHYSICAL_SLEEP;
    world_start_all(world);
    assert_settles(world, 20);
    sim_cut(trunk);
    sim_restore(trunk);
    assert_settles(world, 20);
    assert_int_equal(trunk->info.state, MAD_PORT_ACTIVE);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_peers_of_a_port_that_gets_another_lid_ask_again_once),
        cmocka_unit_test(they_do_so_also_if_the_master_dies_on_the_way),
        cmocka_unit_test(a_host_that_changes_its_own_lid_disturbs_nobody),
        cmocka_unit_test(a_host_that_cannot_be_told_to_join_again_is_named_until_it_has),
        cmocka_unit_test(a_switch_that_refuses_its_multicast_top_gets_its_routes),
        cmocka_unit_test(a_switch_that_is_slow_over_sets_gets_each_only_once),
        cmocka_unit_test(the_window_keeps_to_its_cap),
        cmocka_unit_test(speeds_are_read_up_to_xdr_and_on_links_that_trained_down),
        cmocka_unit_test(ports_that_show_lid_ffff_are_unset_and_nobodys),
        cmocka_unit_test(a_link_whose_ends_would_sleep_comes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
