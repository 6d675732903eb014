/* Takeovers that tell hosts of the new master without ClientReregister. */
#include "cluster/hosts.h"
#include "cluster/look.h"
#include "cluster/registrar.h"
#include "fabric/hosts.h"
#include "sa/limits.h"

enum { HOSTS = 8 }; /* Of tree2:4. */

static const struct fabric *state_of(struct world *world)
{
    return member_state(world_master(world)->member);
}

static struct world *boot(const char *fabric)
{
    struct world *world =
        world_new(&(struct world_options){.seed = 1, .fabric = fabric, .uniform = true});
    world_start_all(world);
    assert_settles(world, 5);
    world_run(world, 700 * US_PER_MS); /* The hosts' first ClassPortInfo is still to come. */
    return world;
}

/* The master's own host is probed by its successor. */
static void drill(struct world *world)
{
    hosts_probe(world);
    hosts_end_master(world, ENDING_HANDOVER);
    hosts_probe(world);
    world_run(world, 2 * US_PER_S);
    world->counts = (struct world_counts){0};
}

static void hosts_that_were_probed_flush_nothing_however_the_master_ends(void **state)
{
    (void)state;
    for (enum ending ending = 0; ending < ENDINGS; ending++) {
        struct world *world = boot("tree2:4");
        uint64_t failures = hosts_failures(world);
        drill(world);
        assert_int_equal(fabric_count_following_hosts(state_of(world)), HOSTS);
        uint64_t flushes = hosts_report(world).flushes;
        bool is_cut = ending == ENDING_POWER;
        hosts_end_master(world, ending);
        assert_int_equal(hosts_report(world).stale, 0);
        world_run(world, 12 * US_PER_S);
        assert_settles(world, 1);
        assert_int_equal(hosts_report(world).flushes, flushes + is_cut);
        assert_int_equal(world->counts.reregistrations, 0);
        assert_int_equal(world->counts.sets[UMAD_SM_ATTR_PKEY_TABLE], HOSTS - is_cut);
        assert_int_equal(fabric_master(state_of(world))->told_by_pkey, HOSTS - is_cut);
        assert_int_equal(fabric_master(state_of(world))->told_by_reregister, 0);
        assert_true(is_cut || hosts_failures(world) == failures);
        world_free(world);
    }
}

/* The registrar's join is never repeated, and the takeover brings no other ClientReregister. */
static void a_successor_ends_the_joins_that_a_host_forgot_in_the_probe(void **state)
{
    (void)state;
    struct world *world = boot("tree2:4");
    struct registrar registrar;
    registrar_init(&registrar, world, look_host(world, "host00001"));
    registrar_add(&registrar, REGISTER_GROUP);
    world_run(world, US_PER_S);
    assert_int_equal(registrar_count_confirmed(&registrar), 1);
    hosts_probe(world);
    hosts_end_master(world, ENDING_HANDOVER);
    world_run(world, (SA_RENEWAL_S - 5) * US_PER_S);
    assert_int_equal(registrar_count_lost(&registrar, state_of(world)), 0);
    world_run(world, 10 * US_PER_S);
    assert_int_equal(registrar_count_lost(&registrar, state_of(world)), 1);
    assert_int_equal(table_count(state_of(world)->memberships), HOSTS * SIM_HOST_GROUPS);
    world_free(world);
}

static void the_mark_differs_each_time_and_is_never_a_key(void **state)
{
    (void)state;
    struct world *world = boot("tree2:4");
    const struct sim_port *host = look_host(world, "host00001");
    drill(world);
    for (int i = 0; i < 2 * MAD_PKEY_BLOCK_SIZE; i++) {
        hosts_end_master(world, ENDING_HANDOVER);
        assert_int_equal(hosts_report(world).stale, 0);
        for (unsigned slot = 1; slot < host->n_pkeys; slot++) {
            assert_int_equal(host->pkeys[slot] & MAD_PKEY_DEFAULT, 0);
        }
    }
    hosts_end_master(world, ENDING_HANG);
    world_run(world, 2 * US_PER_S);
    assert_int_equal(fabric_master(state_of(world))->succession, FABRIC_FAILOVER);
    /* Periodic checks read every table back, and find nothing to repair or to report. */
    uint64_t n_events = fabric_orders(state_of(world))->n_events;
    world->counts = (struct world_counts){0};
    world_run(world, 70 * US_PER_S);
    assert_true(world->counts.gets[UMAD_SM_ATTR_PKEY_TABLE] >= 4 * HOSTS);
    assert_int_equal(world->counts.sets[UMAD_SM_ATTR_PKEY_TABLE], 0);
    assert_int_equal(fabric_orders(state_of(world))->n_events, n_events);
    world_free(world);
}

static void a_host_that_has_not_shown_it_gets_client_reregister(void **state)
{
    (void)state;
    struct world *world = boot("tree2:4");
    uint64_t failures = hosts_failures(world);
    look_node(world, "host00001")->hides_pkey_change = true;
    drill(world);
    assert_int_equal(hosts_failures(world), failures);
    /* Nor does what a host has shown outlast a restart. */
    sim_reboot(look_node(world, "host00003"), 0);
    assert_settles(world, 5);
    hosts_end_master(world, ENDING_POWER);
    assert_int_equal(fabric_master(state_of(world))->told_by_reregister, 2);
    assert_int_equal(fabric_master(state_of(world))->told_by_pkey, HOSTS - 3);
    assert_settles(world, 5);
    world_free(world);
}

static void a_host_that_fails_to_follow_is_served_and_then_told_the_hard_way(void **state)
{
    (void)state;
    struct world *world = boot("tree2:4");
    struct sim_port *host = look_host(world, "host00001");
    drill(world);
    uint64_t failures = hosts_failures(world);
    host->node->hides_pkey_change = true;
    hosts_end_master(world, ENDING_HANDOVER);
    assert_int_equal(hosts_report(world).stale, 1);
    world_run(world, 6 * US_PER_S);
    assert_settles(world, 0);
    assert_int_equal(world->counts.reregistrations, 1);
    assert_int_equal(hosts_failures(world), failures);
    host->node->hides_pkey_change = false;
    drill(world);
    assert_false(fabric_host_follows(state_of(world), host->guid));
    world_free(world);
}

static void all_register_again_after_a_degraded_master(void **state)
{
    (void)state;
    struct world *world = boot("tree2:4");
    drill(world);
    struct machine *old = world_master(world);
    world_crash(look_other(old), false);
    world_crash(old, false);
    world_run(world, 6 * US_PER_S);
    assert_int_equal(fabric_master(state_of(world))->told_by_reregister, HOSTS);
    world_start_all(world);
    world_run(world, 2 * US_PER_S);
    assert_settles(world, 10);
    assert_int_equal(fabric_master(state_of(world))->told_by_reregister, HOSTS);
    world_free(world);
}

static void a_standby_answers_reads_and_passes_joins_on(void **state)
{
    (void)state;
    struct world *world = boot("tree2:4");
    struct sim_port *host = look_host(world, "host00001");
    struct machine *standby = look_other(world_master(world));
    struct sim_host_report report;
    size_t memberships = table_count(state_of(world)->memberships);
    sim_host_stop(host);
    sim_reboot(host->node, US_PER_S);
    world_run(world, 2 * US_PER_S);
    assert_int_equal(table_count(state_of(world)->memberships), memberships - SIM_HOST_GROUPS);

    uint16_t sm_lid = host->info.sm_lid;
    host->info.sm_lid = standby->port->info.lid;
    sim_host_start(host, 100 * US_PER_MS);
    host->info.sm_lid = sm_lid;
    world_run(world, 100 * US_PER_MS);
    sim_host_report(host, &report);
    assert_true(report.stale == 1 && report.served == 1 && report.joined == 1);
    assert_int_equal(table_count(state_of(world)->memberships), memberships);

    /* One that hears nothing from the master cannot know what has changed. */
    world_isolate(standby, true);
    world_run(world, 1100 * US_PER_MS);
    sim_host_report(host, &report);
    uint64_t answered = report.paths.answered;
    world_run(world, US_PER_S);
    sim_host_report(host, &report);
    assert_int_equal(report.paths.answered, answered);
    world_free(world);
}

static void the_master_may_die_at_any_step_of_a_probe_or_of_telling_hosts(void **state)
{
    (void)state;
    for (unsigned step = 1; step < 44; step += 2) {
        struct world *world = boot("tree2:4");
        struct machine *old = world_master(world);
        look_order(old, hosts_probe_request(old, true));
        world_set_fuse(old, step, 0);
        world_run(world, 3 * US_PER_S);
        world_set_fuse(old, 0, 0);
        world_start_all(world);
        world_run(world, US_PER_S);
        assert_settles(world, 5);

        drill(world);
        old = world_master(world);
        for (int i = 0; i < world->n_machines; i++) {
            world_set_fuse(&world->machines[i], step, 0);
        }
        world_crash(old, true);
        world_start(old);
        for (int ms = 0; ms < 1000; ms += 50) {
            world_run(world, 50 * US_PER_MS);
            world_start_all(world);
        }
        for (int i = 0; i < world->n_machines; i++) {
            world_set_fuse(&world->machines[i], 0, 0);
        }
        world_run(world, US_PER_S);
        assert_int_equal(hosts_report(world).stale, 0);
        assert_settles(world, 5);
        world_free(world);
    }
}

static void a_large_fabric_is_probed_in_several_rounds(void **state)
{
    (void)state;
    struct world *world = boot("tree2:30");
    hosts_probe(world);
    assert_int_equal(fabric_count_following_hosts(state_of(world)), 449);
    assert_settles(world, 1);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_that_were_probed_flush_nothing_however_the_master_ends),
        cmocka_unit_test(a_successor_ends_the_joins_that_a_host_forgot_in_the_probe),
        cmocka_unit_test(the_mark_differs_each_time_and_is_never_a_key),
        cmocka_unit_test(a_host_that_has_not_shown_it_gets_client_reregister),
        cmocka_unit_test(a_host_that_fails_to_follow_is_served_and_then_told_the_hard_way),
        cmocka_unit_test(all_register_again_after_a_degraded_master),
        cmocka_unit_test(a_standby_answers_reads_and_passes_joins_on),
        cmocka_unit_test(the_master_may_die_at_any_step_of_a_probe_or_of_telling_hosts),
        cmocka_unit_test(a_large_fabric_is_probed_in_several_rounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
