/* With floating_lid, the master's LID moves to its successor. */
#include "cluster/hosts.h"
#include "cluster/look.h"
#include "cluster/storm_part.h"

static const struct fabric *state_of(struct world *world)
{
    return member_state(world_master(world)->member);
}

/* A digest of the LID of every end port but the members'. */
static uint64_t others(const struct world *world)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        const struct sim_port *port = sim_end_port_at(world->sim, i);
        digest = storm_is_member_port(world, port) ? digest : rng_mix(digest + port->info.lid);
    }
    return digest;
}

static struct world *boot(const char *fabric, int lmc)
{
    struct world *world =
        world_new(&(struct world_options){.seed = 1, .fabric = fabric, .uniform = true});
    for (int i = 0; i < world->n_machines; i++) {
        world->machines[i].config.lmc = lmc;
    }
    hosts_clear_members(world);
    world_start_all(world);
    assert_settles(world, 5);
    uint64_t lids = others(world);
    look_order(world_master(world), hosts_floating_request("TRUE"));
    world_run(world, 2 * US_PER_S);
    assert_settles(world, 5);
    assert_int_equal(others(world), lids);
    for (int i = 1; i < world->n_machines; i++) {
        assert_int_equal(world->machines[i].port->info.lid / MAD_LFT_BLOCK_SIZE,
                         world->machines[0].port->info.lid / MAD_LFT_BLOCK_SIZE);
    }
    world->counts = (struct world_counts){0};
    return world;
}

static void ask_often(struct world *world)
{
    sim_hosts_start(world->sim, 20 * US_PER_MS);
    hosts_clear_members(world);
    world_run(world, 100 * US_PER_MS);
}

static void no_host_notices_however_the_master_ends(void **state)
{
    (void)state;
    enum { SWITCHES = 18 };
    for (enum ending ending = 0; ending < ENDINGS; ending++) {
        struct world *world = boot("tree2:12", (int)ending);
        uint16_t lid = world_master(world)->port->info.lid;
        ask_often(world);
        struct machine *old = hosts_end_master(world, ending);
        const struct fabric_master *row = fabric_master(member_state(look_other(old)->member));
        assert_true(row->floated);
        if (ending != ENDING_POWER) {
            assert_in_range(row->gets + row->sets, SWITCHES, 2 * SWITCHES + 6);
            assert_int_equal(world->counts.sets[UMAD_SM_ATTR_PORT_INFO], 2);
        }
        world_run(world, 2500 * US_PER_MS);
        sim_restore(old->port);
        world_start_all(world);
        assert_settles(world, 5);
        assert_int_equal(world_master(world)->port->info.lid, lid);
        assert_int_equal(hosts_failures(world) + hosts_report(world).flushes, 0);
        assert_int_equal(world->counts.reregistrations, 0);
        assert_in_range(hosts_report(world).paths.longest_us, 1, 601 * US_PER_MS);
        world_free(world);
    }
}

/* In its survey, and while it reads the tables. */
static void a_handover_cuts_the_periodic_read_back_short(void **state)
{
    (void)state;
    static const unsigned attributes[] = {UMAD_SM_ATTR_SWITCH_INFO, UMAD_SM_ATTR_LINEAR_FT};
    enum { SWITCHES = 180 };
    struct world *world = boot("tree3:12", 0);
    for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
        struct machine *old = world_master(world);
        struct error error;
        world_run(world, US_PER_S);
        world->counts = (struct world_counts){0};
        for (int n = 0; world->counts.gets[attributes[i]] == 0; n++) {
            assert_true(n < 2000000);
            world_run(world, 10);
        }
        world_hand_over(old, look_other(old), &error);
        assert_ptr_equal(world_master(world), look_other(old));
        assert_in_range(world->counts.gets[UMAD_SM_ATTR_LINEAR_FT], 0, i * (SWITCHES - 1));
        assert_settles(world, 5);
    }
    world_free(world);
}

static void a_silent_switch_does_not_hold_the_others_up(void **state)
{
    (void)state;
    struct world *world = boot("tree2:8", 0);
    ask_often(world);
    struct machine *old = world_master(world);
    sim_mute(look_node(world, "leaf7"), true);
    world_pause(old, 5 * US_PER_S);
    world_run(world, 700 * US_PER_MS);
    struct sim_host_report report;
    sim_host_report(look_host(world, "host00005"), &report);
    assert_false(fabric_master(member_state(look_other(old)->member))->finished);
    assert_in_range(report.paths.unserved_us, 0, 10 * US_PER_MS);
    sim_heal(world->sim);
    assert_settles(world, 15);
    world_free(world);
}

static void a_successor_may_die_at_any_step_and_hosts_still_flush_nothing(void **state)
{
    (void)state;
    /* Its first packet comes before it is on record, and then nobody can vouch for the gap. */
    for (unsigned step = 2; step < 20; step++) {
        struct world *world = boot("tree2:4", 0);
        struct machine *old = world_master(world);
        struct machine *heir = look_other(old);
        uint64_t flushes = hosts_report(world).flushes;
        struct error error;
        world_set_fuse(heir, step, 0);
        world_hand_over(old, heir, &error);
        world_run(world, US_PER_S);
        world_set_fuse(heir, 0, 0);
        world_start_all(world);
        assert_settles(world, 5);
        assert_int_equal(hosts_report(world).flushes, flushes);
        world_free(world);
    }
}

static void each_side_of_a_split_has_a_master_and_no_host_changes_its_lid(void **state)
{
    (void)state;
    struct world *world = boot("tree2:8", 0);
    uint64_t lids = others(world);
    struct machine *old = world_master(world);
    sim_split(old->port->peer->node, 1);
    world_isolate(old, true);
    world_run(world, 8 * US_PER_S);
    assert_settles(world, 5);
    assert_int_equal(look_count_masters(world), 2);
    sim_heal(world->sim);
    world_run(world, 5 * US_PER_S);
    world_isolate(old, false);
    assert_settles(world, 15);
    assert_int_equal(others(world), lids);
    hosts_end_master(world, ENDING_HANDOVER);
    assert_true(fabric_master(state_of(world))->floated);
    world_free(world);
}

static void a_join_on_a_members_port_keeps_the_lids_still(void **state)
{
    (void)state;
    struct world *world = boot("tree2:4", 0);
    struct sim_port *port = look_other(world_master(world))->port;
    struct error error;
    sim_host_start(port, US_PER_S);
    assert_settles(world, 1);
    assert_true(look_has_alarm(world_master(world), "floating_lid", "has joined"));
    uint64_t lids = look_lids(world);
    hosts_end_master(world, ENDING_HANDOVER);
    assert_settles(world, 1);
    assert_int_equal(look_lids(world), lids);

    look_order(world_master(world), hosts_floating_request("FALSE"));
    assert_settles(world, 1);
    assert_false(look_has_alarm(world_master(world), "floating_lid", ""));
    assert_null(world_call(world_master(world), hosts_floating_request("TRUE"), &error));
    assert_non_null(strstr(error.text, "has joined"));
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_host_notices_however_the_master_ends),
        cmocka_unit_test(a_handover_cuts_the_periodic_read_back_short),
        cmocka_unit_test(a_silent_switch_does_not_hold_the_others_up),
        cmocka_unit_test(a_successor_may_die_at_any_step_and_hosts_still_flush_nothing),
        cmocka_unit_test(each_side_of_a_split_has_a_master_and_no_host_changes_its_lid),
        cmocka_unit_test(a_join_on_a_members_port_keeps_the_lids_still),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
