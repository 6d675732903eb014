/* Mastership moves, and the fabric hardly notices. */
#include "cluster/look.h"
#include "cluster/registrar.h"

enum { SWITCHES = 12, END_PORTS = 44 }; /* Of tree2:8. */

/* Runs until a member other than 'old' has finished a takeover. */
static const struct fabric_master *await_successor(struct world *world, const struct machine *old)
{
    for (int ms = 0; ms < 2000; ms++) {
        const struct machine *master = world_master(world);
        const struct fabric_master *row =
            master != NULL ? fabric_master(member_state(master->member)) : NULL;
        if (row != NULL && master != old && row->guid == master->port->guid && row->finished) {
            return row;
        }
        world_run(world, US_PER_MS);
    }
    fail_msg("nobody has taken over");
    return NULL;
}

static void check_cheap_takeover(struct world *world, const struct machine *old,
                                 unsigned succession)
{
    const struct fabric_master *row = await_successor(world, old);
    assert_int_equal(row->succession, succession);
    assert_false(row->read_everything);
    assert_int_equal(world->counts.gets[UMAD_SM_ATTR_SWITCH_INFO], SWITCHES);
    assert_int_equal(world->counts.sets[UMAD_SM_ATTR_PORT_INFO], END_PORTS);
    assert_int_equal(world->counts.reregistrations, END_PORTS - SWITCHES);
    assert_in_range(world->counts.smps, SWITCHES + END_PORTS, (SWITCHES + END_PORTS) * 11 / 10);
    assert_settles(world, 5);
    assert_int_equal(world->counts.sets[UMAD_SM_ATTR_LINEAR_FT], 0);
    assert_int_equal(world->counts.sets[UMAD_SM_ATTR_PKEY_TABLE], 0);
    assert_int_equal(world->counts.sets[UMAD_SM_ATTR_MCAST_FT], 0);
}

static void a_failover_costs_one_get_a_switch_and_one_set_an_end_port(void **state)
{
    (void)state;
    for (int hang_up = 0; hang_up < 2; hang_up++) {
        struct world *world = look_boot("tree2:8");
        uint64_t routes = look_routes(world);
        struct machine *old = world_master(world);
        world_crash(old, hang_up);
        check_cheap_takeover(world, old, FABRIC_FAILOVER);
        assert_int_equal(look_routes(world), routes);
        world_free(world);
    }
}

static void a_handover_through_any_member_costs_the_same(void **state)
{
    (void)state;
    for (int asked = 0; asked < 3; asked++) {
        struct world *world = look_boot("tree2:8");
        struct machine *old = world_master(world);
        struct machine *heir = look_other(look_other(old));
        struct error error;
        assert_true(world_hand_over(&world->machines[asked], heir, &error));
        assert_ptr_equal(world_master(world), heir);
        check_cheap_takeover(world, old, FABRIC_HANDOVER);
        assert_int_equal(world->counts.sets[UMAD_SM_ATTR_SM_INFO], 2); /* And ACKNOWLEDGE. */
        world_free(world);
    }
}

static void a_handover_to_a_dead_or_unlinked_member_is_refused(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct machine *master = world_master(world);
    struct machine *heir = look_other(master);
    struct error error;
    sim_cut(heir->port);
    world_run(world, US_PER_S);
    assert_false(world_hand_over(master, heir, &error));
    assert_non_null(strstr(error.text, "is its port linked"));
    world_crash(heir, true);
    world_run(world, 2 * US_PER_S);
    assert_false(world_hand_over(look_other(master), heir, &error));
    assert_non_null(strstr(error.text, "not running"));
    assert_ptr_equal(world_master(world), master);
    world_free(world);
}

static void a_cable_that_fails_while_there_is_no_master_is_found(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    struct machine *old = world_master(world);
    world_crash(old, false);
    sim_cut(look_trunk(world, "leaf5", 1));
    assert_false(await_successor(world, old)->read_everything);
    assert_in_range(world->counts.gets[UMAD_SM_ATTR_PORT_INFO], 2 * 9, 3 * 9);
    assert_settles(world, 1);
    world_free(world);
}

/* The moment between clearing PortStateChange and committing what was read is the delicate one. */
static void the_master_may_die_at_any_step_of_a_repair(void **state)
{
    (void)state;
    for (unsigned step = 1; step < 100; step++) {
        struct world *world = look_boot("tree2:4");
        struct machine *old = world_master(world);
        world_set_fuse(old, step, 0);
        sim_cut(look_trunk(world, "leaf1", 0));
        sim_reboot(look_node(world, "host00006"), 0);
        world_run(world, US_PER_S);
        /* Less than a periodic check, which would cover up for work that was forgotten. */
        assert_settles(world, 5);
        world_free(world);
    }
}

static void the_master_may_die_at_any_step_of_a_bringup(void **state)
{
    (void)state;
    for (unsigned step = 1; step < 260; step += 3) {
        struct world *world = world_new(&(struct world_options){.seed = step, .fabric = "tree2:4"});
        world_set_fuse(&world->machines[0], step, 0);
        world_start_all(world);
        world_run(world, US_PER_S);
        world_start_all(world);
        assert_settles(world, 8);
        world_free(world);
    }
}

static void a_master_that_wakes_from_a_pause_writes_nothing_more(void **state)
{
    (void)state;
    for (unsigned step = 1; step < 60; step++) {
        struct world *world = look_boot("tree2:4");
        struct machine *old = world_master(world);
        world_set_fuse(old, step, US_PER_S);
        sim_cut(look_trunk(world, "leaf1", 0));
        sim_reboot(look_node(world, "leaf3"), 0);
        world_run(world, 2 * US_PER_S);
        /* The one packet that got out is read back. */
        assert_settles(world, 5);
        assert_ptr_not_equal(world_master(world), old);
        world_free(world);
    }
}

/* It goes on believing that it leads for twice as long as the others take to replace it. */
static void a_master_that_is_cut_off_stops_writing_when_its_lease_ends(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    struct machine *old = world_master(world);
    struct sim_node *slow = look_node(world, "spine1");
    slow->service_us = 20 * US_PER_MS;
    sim_reboot(slow, 0);
    while (world->counts.sets[UMAD_SM_ATTR_LINEAR_FT] == 0) {
        assert_true(sim_now_us(world->sim) < 10 * US_PER_S);
        world_run(world, US_PER_MS);
    }
    world_isolate(old, true);
    world_run(world, 100 * US_PER_MS);
    uint64_t sets = member_sm_status(old->member).smps.sets;
    world_run(world, US_PER_S);
    assert_int_equal(member_sm_status(old->member).smps.sets, sets);
    world_isolate(old, false);
    assert_settles(world, 15);
    assert_ptr_not_equal(world_master(world), old);
    world_free(world);
}

static void a_host_that_is_away_across_a_failover_keeps_its_lid(void **state)
{
    (void)state;
    struct world *world = world_new(&(struct world_options){.seed = 1, .fabric = "tree2:4"});
    struct sim_port *old = look_host(world, "host00001");
    struct sim_port *new = look_host(world, "host00003");
    sim_cut(new);
    world_start_all(world);
    assert_settles(world, 5);
    uint16_t lid = old->info.lid;
    sim_reboot(old->node, 20 * US_PER_S);
    assert_settles(world, 5);
    world_crash(world_master(world), true);
    new->info.lid = lid;
    sim_restore(new);
    world_run(world, 21 * US_PER_S);
    assert_settles(world, 5);
    assert_int_equal(old->info.lid, lid);
    world_free(world);
}

static void a_cluster_restarted_whole_reads_everything_and_writes_no_table(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    uint64_t routes = look_routes(world);
    for (int i = 0; i < world->n_machines; i++) {
        world_crash(&world->machines[i], false);
    }
    sim_reboot(look_node(world, "host00009"), 0);
    world_start_all(world);
    assert_settles(world, 5);
    assert_true(fabric_master(member_state(world_master(world)->member))->read_everything);
    assert_int_equal(world->counts.gets[UMAD_SM_ATTR_LINEAR_FT], SWITCHES);
    assert_int_equal(world->counts.sets[UMAD_SM_ATTR_LINEAR_FT], 0);
    assert_int_equal(look_routes(world), routes);
    world_free(world);
}

static void a_member_that_returns_does_not_take_mastership_back(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct machine *old = world_master(world);
    world_crash(old, true);
    assert_settles(world, 5);
    struct machine *successor = world_master(world);
    world_start(old);
    world_run(world, 30 * US_PER_S);
    assert_settles(world, 1);
    assert_ptr_equal(world_master(world), successor);
    world_free(world);
}

static void registrations_of_every_kind_survive_a_failover_and_aliases_a_reboot_too(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct registrar registrar;
    registrar_init(&registrar, world, look_host(world, "host00001"));
    for (int kind = 0; kind < REGISTER_KINDS; kind++) {
        registrar_add(&registrar, kind);
    }
    while (registrar_count_confirmed(&registrar) < REGISTER_KINDS) {
        assert_true(sim_now_us(world->sim) < 10 * US_PER_S);
        world_run(world, 10);
    }
    world_crash(world_master(world), false);
    assert_settles(world, 5);
    assert_int_equal(registrar_count_lost(&registrar, member_state(world_master(world)->member)),
                     0);
    uint64_t writes = world->counts.sets[UMAD_SM_ATTR_GUID_INFO];
    assert_in_range(writes, 1, 2);

    sim_reboot(registrar.port->node, 0);
    assert_settles(world, 5);
    assert_int_equal(world->counts.sets[UMAD_SM_ATTR_GUID_INFO], writes + 1);
    world_free(world);
}

static void take_parting(void *arg, json_t *status, const char *error)
{
    json_decref(status);
    assert_null(error);
    *(bool *)arg = true;
}

/* Each master does what the daemon does on SIGTERM: it hands over to whoever is fit, and ends. */
static void a_rolling_restart_leaves_no_gap(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct sim_host_report hosts;
    sim_hosts_start(world->sim, US_PER_MS);
    for (int i = 0; i < world->n_machines; i++) {
        struct machine *old = world_master(world);
        bool parted = false;
        world_send_handover(old, member_fittest_heir(old->member), take_parting, &parted);
        old->due_us = 0;
        while (!parted) {
            world_run(world, 100);
        }
        world_crash(old, true);
        world_run(world, 20 * US_PER_MS);
        world_start(old);
        assert_settles(world, 5);
    }
    sim_hosts_report(world->sim, &hosts);
    assert_true(hosts.paths.answered > 1000);
    assert_int_equal(hosts.paths.refused + hosts.paths.timed_out + hosts.joins.timed_out, 0);
    /* A query that was lost would have waited 100 ms for the kernel to repeat it. */
    assert_in_range(hosts.paths.longest_us, 1, 50 * US_PER_MS);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failover_costs_one_get_a_switch_and_one_set_an_end_port),
        cmocka_unit_test(a_handover_through_any_member_costs_the_same),
        cmocka_unit_test(a_handover_to_a_dead_or_unlinked_member_is_refused),
        cmocka_unit_test(a_cable_that_fails_while_there_is_no_master_is_found),
        cmocka_unit_test(the_master_may_die_at_any_step_of_a_repair),
        cmocka_unit_test(the_master_may_die_at_any_step_of_a_bringup),
        cmocka_unit_test(a_master_that_wakes_from_a_pause_writes_nothing_more),
        cmocka_unit_test(a_master_that_is_cut_off_stops_writing_when_its_lease_ends),
        cmocka_unit_test(a_host_that_is_away_across_a_failover_keeps_its_lid),
        cmocka_unit_test(a_cluster_restarted_whole_reads_everything_and_writes_no_table),
        cmocka_unit_test(a_member_that_returns_does_not_take_mastership_back),
        cmocka_unit_test(registrations_of_every_kind_survive_a_failover_and_aliases_a_reboot_too),
        cmocka_unit_test(a_rolling_restart_leaves_no_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
