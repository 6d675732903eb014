/*
 * Slowness makes the cluster slower, and never stops it. With the argument "table", prints the
 * manual's table instead of testing.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "cluster/look.h"
#include "cluster/slowness.h"
#include "fabric/port_rules.h"

enum { LIMIT_S = 120, IDLE_S = 120 };

struct cell {
    uint64_t bringup_us, repair_us, kill_us, silence_us;
    uint64_t elections; /* Between the bring-up and the failover. */
};

static uint64_t term_of(struct world *world)
{
    return member_cluster_state(world_master(world)->member).term;
}

static uint64_t time_failover(struct world *world, bool hang_up)
{
    world_crash(world_master(world), hang_up);
    uint64_t taken_us = slowness_await_repair(world, NULL, LIMIT_S * US_PER_S);
    world_start_all(world);
    world_run(world, 30 * US_PER_S);
    return taken_us;
}

static struct cell measure(const char *fabric, uint64_t flush_ms, uint64_t link_ms)
{
    struct world *world = world_new(&(struct world_options){.seed = 1, .fabric = fabric});
    struct cell cell;
    slowness_set_all(world, flush_ms, link_ms);
    world_start_all(world);
    cell.bringup_us = slowness_await_repair(world, NULL, LIMIT_S * US_PER_S);
    assert_settles(world, LIMIT_S);
    uint64_t term = term_of(world);
    world_run(world, IDLE_S * US_PER_S);
    sim_cut(look_trunk(world, "leaf1", 0));
    cell.repair_us = slowness_await_repair(world, NULL, LIMIT_S * US_PER_S);
    world_run(world, 30 * US_PER_S);
    cell.elections = term_of(world) - term;
    cell.kill_us = time_failover(world, true);
    cell.silence_us = time_failover(world, false);
    assert_settles(world, LIMIT_S);
    world_free(world);
    return cell;
}

static void print_table(void)
{
    static const uint64_t flushes_ms[] = {0, 100, 500, 2000}, links_ms[] = {0, 50, 200};
    puts("| Flush, ms | One way, ms | Bring-up, s | A cut cable, s | The master is killed, s | "
         "It falls silent, s | Needless elections |\n|--:|--:|--:|--:|--:|--:|--:|");
    for (size_t i = 0; i < ARRAY_SIZE(flushes_ms); i++) {
        for (size_t j = 0; j < ARRAY_SIZE(links_ms); j++) {
            struct cell cell = measure("tree2:8", flushes_ms[i], links_ms[j]);
            printf("| %" PRIu64 " | %" PRIu64 " | %.2f | %.2f | %.2f | %.2f | %" PRIu64 " |\n",
                   flushes_ms[i], links_ms[j], (double)cell.bringup_us / 1e6,
                   (double)cell.repair_us / 1e6, (double)cell.kill_us / 1e6,
                   (double)cell.silence_us / 1e6, cell.elections);
        }
    }
}

static void a_repair_takes_a_few_commits_and_slowness_causes_no_election(void **state)
{
    static const uint64_t speeds_ms[][2] = {{0, 0}, {110, 0}, {0, 200}, {2000, 200}};
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(speeds_ms); i++) {
        struct cell cell = measure("tree2:4", speeds_ms[i][0], speeds_ms[i][1]);
        uint64_t commit_us = (speeds_ms[i][0] + 2 * speeds_ms[i][1] + 10) * US_PER_MS;
        assert_in_range(cell.repair_us, 0, 5 * commit_us);
        assert_in_range(cell.kill_us, 0, 12 * commit_us);
        assert_in_range(cell.silence_us, 0, 12 * commit_us + 130 * US_PER_MS);
        assert_int_equal(cell.elections, 0);
    }
}

static void one_slow_standby_is_enough_for_a_repair(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct machine *master = world_master(world);
    world_crash(look_other(master), true);
    slowness_set(look_other(master), 800, 0);
    sim_cut(look_trunk(world, "leaf1", 0));
    assert_in_range(slowness_await_repair(world, NULL, LIMIT_S * US_PER_S), 0, 4 * US_PER_S);
    assert_ptr_equal(world_master(world), master);
    world_free(world);
}

static struct world *slow_devices(void)
{
    struct world *world =
        world_new(&(struct world_options){.seed = 1, .fabric = "tree3:6", .quiet_hosts = true});
    sim_set_noise(world->sim, &(struct sim_noise){.delay = 1, .delay_us = 19000});
    world_start_all(world);
    return world;
}

static bool has_surveyed(struct world *world)
{
    return world_master(world) != NULL && member_state(world_master(world)->member)->nodes != NULL;
}

/* Returns whether the survey has ended. */
static bool change_masters(struct world *world, unsigned times, uint64_t spell_us)
{
    for (; times > 0; times--) {
        world_run(world, spell_us);
        if (has_surveyed(world)) {
            return true;
        }
        world_crash(world_master(world), true);
        world_start_all(world);
    }
    return false;
}

static void a_first_discovery_outlives_its_masters(void **state)
{
    (void)state;
    struct world *world = slow_devices();
    while (!has_surveyed(world)) {
        world_run(world, 10 * US_PER_MS);
    }
    uint64_t whole_us = sim_now_us(world->sim), smps = world->counts.smps;
    world_free(world);

    world = slow_devices();
    assert_true(change_masters(world, 20, whole_us / 2));
    assert_in_range(world->counts.smps, smps, 3 * smps);
    assert_settles(world, 60);
    assert_null(member_state(world_master(world)->member)->survey_answers);
    world_free(world);
}

static void a_cable_that_moves_behind_a_saved_answer_is_found(void **state)
{
    (void)state;
    struct world *world = slow_devices();
    assert_false(change_masters(world, 2, US_PER_S));
    world_run(world, 500 * US_PER_MS);
    assert_non_null(member_state(world_master(world)->member)->survey_answers);
    struct sim_port *host = look_host(world, "host00001"), *other = look_host(world, "host00002");
    struct sim_port *place = host->peer, *other_place = other->peer;
    sim_connect(host, other_place);
    sim_connect(other, place);
    assert_true(change_masters(world, 20, US_PER_S));
    const struct fabric *found = member_state(world_master(world)->member);
    assert_int_equal(fabric_node(found, host->node->info.node_guid)->ports[1].peer_port,
                     other_place->number);
    assert_settles(world, 60);
    world_free(world);
}

static void a_large_edit_outlives_its_masters(void **state)
{
    static const char text[] = "Default=0x7fff, ipoib : ALL=full ; Blue=5 : ALL=full ;";
    (void)state;
    struct world *world = slow_devices();
    assert_settles(world, 60);
    struct buffer bytes = {.bytes = (uint8_t *)text, .size = strlen(text)};
    look_order(world_master(world),
               json_pack("{s:s, s:{s:s, s:o}}", "command", "partition apply", "file", "name",
                         "test.conf", "bytes", json_of_bytes(&bytes)));
    unsigned spells = 0;
    for (world_run(world, 50 * US_PER_MS); member_state(world_master(world)->member)->work != NULL;
         world_run(world, 800 * US_PER_MS)) {
        assert_true(++spells < 30);
        world_crash(world_master(world), true);
        world_start_all(world);
    }
    assert_true(spells > 1);
    assert_settles(world, 60);
    assert_int_equal(look_host(world, "host00050")->pkeys[1], 0x8005);
    world_free(world);
}

static void a_stall_is_an_alarm_on_every_member_that_names_the_disk(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct machine *master = world_master(world);
    world_crash(&world->machines[2], true);
    slowness_set(&world->machines[1], 6000, 0);
    sim_cut(look_trunk(world, "leaf1", 0));
    world_run(world, 2 * US_PER_S);
    assert_null(member_lack(master->member));
    world_run(world, 2 * US_PER_S);
    for (int i = 0; i < 2; i++) {
        assert_true(
            look_has_alarm(&world->machines[i], "stalled", "the disk of b is slow; c is down"));
        assert_non_null(member_lack(world->machines[i].member));
    }
    slowness_set(&world->machines[1], 0, 0);
    world_run(world, 10 * US_PER_S);
    assert_false(look_has_alarm(master, "stalled", ""));
    assert_null(member_lack(master->member));
    assert_settles(world, 1);
    world_free(world);
}

static void an_edit_that_cannot_commit_ends_with_an_unknown_outcome(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct error error;
    uint64_t start_us = world_now_us(world);
    slowness_set_all(world, 100000, 0);
    assert_null(world_call(world_master(world), json_pack("{s:s}", "command", "rescan"), &error));
    assert_non_null(strstr(error.text, "may or may not have been made"));
    assert_in_range(world_now_us(world) - start_us, 0, 11 * US_PER_S);
    world_run(world, 5 * US_PER_S);
    assert_true(member_sm_status(world_master(world)->member).degraded);
    world_free(world);
}

static void a_slow_device_that_holds_a_round_is_named(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:8");
    sim_set_noise(world->sim, &(struct sim_noise){.delay = 1, .delay_us = 700000});
    sim_reboot(look_node(world, "leaf5"), US_PER_MS);
    for (int i = 0; !look_has_alarm(&world->machines[1], "stalled", "(leaf5)"); i++) {
        assert_true(i < 300);
        world_run(world, 100 * US_PER_MS);
    }
    world_free(world);
}

static void a_leader_that_is_much_slower_than_a_standby_gives_way(void **state)
{
    (void)state;
    for (int kind = 0; kind < 3; kind++) {
        struct world *world = look_boot("tree2:4");
        struct machine *slow = world_master(world);
        uint64_t term = term_of(world);
        slowness_set(slow, kind == 0 ? 400 : 0, kind == 1 ? 120 : 0);
        sim_cut(look_trunk(world, "leaf1", 0));
        for (int s = 0; s < 60; s++) {
            world_pause(slow, kind == 2 ? MIN(100 + 30 * s, 300) * US_PER_MS : 0);
            world_run(world, US_PER_S);
            assert_true(s > 5 || world_master(world) == slow);
        }
        assert_ptr_not_equal(world_master(world), slow);
        assert_int_equal(term_of(world), term + 1);
        world_free(world);
    }
}

static void a_handover_on_slow_disks_ends_well(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct error error;
    slowness_set_all(world, 2000, 100);
    sim_cut(look_trunk(world, "leaf1", 0));
    world_run(world, 5 * US_PER_S);
    assert_true(world_hand_over(&world->machines[2], &world->machines[1], &error));
    const struct fabric_master *master = fabric_master(member_state(world->machines[1].member));
    assert_int_equal(master->succession, FABRIC_HANDOVER);
    assert_settles(world, 30);
    world_free(world);
}

static void a_quarantine_ends_on_time_although_the_master_keeps_changing(void **state)
{
    (void)state;
    struct world *world = look_boot("tree2:4");
    struct error error;
    sim_flap(look_trunk(world, "leaf1", 0), US_PER_S, 6);
    world_run(world, 7 * US_PER_S);
    for (int i = 0; i < 13; i++) {
        assert_true(i > 10 || member_state(world_master(world)->member)->port_rules != NULL);
        world_run(world, 5 * US_PER_S);
        assert_true(world_hand_over(world_master(world), look_other(world_master(world)), &error));
    }
    assert_null(member_state(world_master(world)->member)->port_rules);
    assert_settles(world, 1);
    world_free(world);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repair_takes_a_few_commits_and_slowness_causes_no_election),
        cmocka_unit_test(one_slow_standby_is_enough_for_a_repair),
        cmocka_unit_test(a_first_discovery_outlives_its_masters),
        cmocka_unit_test(a_cable_that_moves_behind_a_saved_answer_is_found),
        cmocka_unit_test(a_large_edit_outlives_its_masters),
        cmocka_unit_test(a_stall_is_an_alarm_on_every_member_that_names_the_disk),
        cmocka_unit_test(an_edit_that_cannot_commit_ends_with_an_unknown_outcome),
        cmocka_unit_test(a_slow_device_that_holds_a_round_is_named),
        cmocka_unit_test(a_leader_that_is_much_slower_than_a_standby_gives_way),
        cmocka_unit_test(a_handover_on_slow_disks_ends_well),
        cmocka_unit_test(a_quarantine_ends_on_time_although_the_master_keeps_changing),
    };
    if (argc == 2 && strcmp(argv[1], "table") == 0) {
        print_table();
        return 0;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
