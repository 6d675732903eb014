/* Slow disks, long links and pauses. The rig fails any test in which two leases overlap. */
#include "check.h"
#include "unit/raft/rig.h"

static void slow_down(struct rig *rig, uint64_t flush_ms, uint64_t link_ms)
{
    for (int i = 0; i < rig->n_members; i++) {
        struct memory_host *host = rig->members[i].host;
        host->disk = (struct memory_delay){flush_ms * US_PER_MS, flush_ms * US_PER_MS + 1000};
        host->network = (struct memory_delay){link_ms * US_PER_MS, link_ms * US_PER_MS + 300};
    }
}

static bool has_lease(const struct rig *rig, int member)
{
    return cluster_lease_end_us(rig->members[member].cluster) > rig->now_us;
}

static uint64_t election_ms(const struct rig *rig, int member)
{
    return cluster_timers(rig->members[member].cluster).election_us / US_PER_MS;
}

static void assert_keeps_lease(struct rig *rig, int leader, unsigned ms)
{
    for (unsigned i = 0; i < ms; i += 60) {
        rig_submit(rig, leader, 8);
        assert_true(has_lease(rig, leader));
        rig_run(rig, 60);
    }
}

static void a_slow_cluster_forms_keeps_its_lease_and_outlives_its_leader(void **state)
{
    static const uint64_t speeds_ms[][2] = {{110, 0}, {2000, 0}, {0, 55}, {0, 500}, {2000, 200}};
    (void)state;
    for (uint64_t seed = 0; seed < 4 * ARRAY_SIZE(speeds_ms); seed++) {
        const uint64_t *ms = speeds_ms[seed % ARRAY_SIZE(speeds_ms)];
        struct rig *rig = rig_new(seed, seed % 4 == 3 ? 5 : 3, 0);
        slow_down(rig, ms[0], ms[1]);
        for (int i = 0; i < rig->n_members; i++) {
            rig_start(rig, i);
        }
        rig->greedy = true;
        rig_run(rig, 15000);
        int leader = rig_await_leader(rig);
        uint64_t term = rig_state(rig, leader).term;
        assert_keeps_lease(rig, leader, 3000);
        rig->greedy = false;
        rig_run(rig, 5000);
        (seed % 2 == 0 ? rig_kill : rig_crash)(rig, leader);
        assert_int_equal(rig_state(rig, rig_await_leader(rig)).term, term + 1);
        rig_free(rig);
    }
}

static void disks_that_turn_slow_as_the_leader_dies_elect_another(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 10; seed++) {
        struct rig *rig = rig_new_formed(seed, 3, 0);
        int leader = rig_leader(rig);
        struct memory_host *spared = rig->members[(leader + 1 + seed % 2) % 3].host;
        struct memory_delay healthy = spared->disk;
        slow_down(rig, 1500, 0);
        spared->disk = seed % 3 == 0 ? spared->disk : healthy;
        rig_kill(rig, leader);
        assert_int_not_equal(rig_await_leader(rig), leader);
        rig_free(rig);
    }
}

static void a_transfer_on_slow_disks_takes_one_election(void **state)
{
    (void)state;
    struct rig *rig = rig_new_formed(1, 3, 0);
    slow_down(rig, 2000, 20);
    rig_commit(rig, 2);
    int leader = rig_leader(rig);
    uint64_t term = rig_state(rig, leader).term;
    assert_int_equal(rig_transfer(rig, leader, (leader + 2) % 3), 0);
    assert_int_equal(rig_await_leader(rig), (leader + 2) % 3);
    assert_int_equal(rig_state(rig, rig->leader).term, term + 1);
    rig_free(rig);
}

static void pauses_raise_the_timeout_at_once_and_it_falls_slowly(void **state)
{
    (void)state;
    struct rig *rig = rig_new_formed(1, 3, 0);
    rig_pause(rig, rig_leader(rig), 300);
    rig_run(rig, 2000);
    int leader = rig_leader(rig);
    uint64_t term = rig_state(rig, leader).term;
    for (int i = 0; i < 10; i++) {
        rig_pause(rig, leader, 300);
        rig_run(rig, 20000);
    }
    assert_int_equal(rig_state(rig, leader).term, term);
    assert_in_range(election_ms(rig, (leader + 1) % 3), 400, 500);
    rig_run(rig, 240000);
    assert_int_equal(election_ms(rig, (leader + 1) % 3), 150);
    rig_free(rig);
}

static void an_outage_counts_once_it_comes_back_and_a_drill_never(void **state)
{
    (void)state;
    for (int is_drill = 0; is_drill <= 1; is_drill++) {
        struct rig *rig = rig_new_formed(1, 3, 0);
        for (int round = 0; round < 2; round++) {
            assert_int_equal(election_ms(rig, 1), 150);
            rig_pause(rig, 0, 3000);
            rig_run(rig, 2999);
            rig->now_us += US_PER_MS;
            if (is_drill) {
                cluster_excuse_pause(rig->members[0].cluster);
            }
            rig_run(rig, 2000);
        }
        assert_int_equal(election_ms(rig, 1) > 3000, !is_drill);
        rig_free(rig);
    }
}

static void the_highest_floor_counts_for_all(void **state)
{
    (void)state;
    struct rig *rig = rig_new(1, 3, 0);
    rig->members[2].floor_ms = 900;
    for (int i = 0; i < 3; i++) {
        rig_start(rig, i);
    }
    rig_run(rig, 500);
    int leader = rig_leader(rig);
    rig_pause(rig, leader, 800);
    rig_run(rig, 790);
    assert_int_equal(rig_state(rig, 1).leader, leader);
    assert_int_equal(election_ms(rig, 1), 900);
    rig_free(rig);
}

/* The lease rests on B alone, which restarts beside a member that is eager to lead. */
static void a_long_promise_outlasts_a_restart(void **state)
{
    (void)state;
    struct rig *rig = rig_new_formed(1, 3, 0);
    slow_down(rig, 0, 400);
    rig->greedy = true;
    rig_run(rig, 8000);
    int a = rig_leader(rig), b = (a + 1) % 3, c = (a + 2) % 3;
    slow_down(rig, 0, 0);
    rig_cut(rig, a, c, true);
    rig_run(rig, 5000);
    assert_true(cluster_lease_end_us(rig->members[a].cluster) > rig->now_us + US_PER_S);
    rig_cut(rig, a, b, true);
    rig_crash(rig, b);
    rig_start(rig, b);
    rig_run(rig, 8000);
    assert_int_not_equal(rig_await_leader(rig), a);
    rig_free(rig);
}

static void a_leader_among_old_members_takes_its_lease_from_commits(void **state)
{
    (void)state;
    struct rig *rig = rig_new_formed(1, 3, 0);
    int leader = rig_leader(rig);
    rig->members[(leader + 1) % 3].host->is_old = rig->members[(leader + 2) % 3].host->is_old =
        true;
    rig->greedy = true;
    rig_run(rig, 300);
    uint64_t before = rig_state(rig, leader).commit_index;
    for (int ms = 0; ms < 1000; ms++) {
        assert_true(has_lease(rig, leader));
        rig_run(rig, 1);
    }
    assert_in_range(rig_state(rig, leader).commit_index - before, 10, 41);
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_cluster_forms_keeps_its_lease_and_outlives_its_leader),
        cmocka_unit_test(disks_that_turn_slow_as_the_leader_dies_elect_another),
        cmocka_unit_test(a_transfer_on_slow_disks_takes_one_election),
        cmocka_unit_test(pauses_raise_the_timeout_at_once_and_it_falls_slowly),
        cmocka_unit_test(an_outage_counts_once_it_comes_back_and_a_drill_never),
        cmocka_unit_test(the_highest_floor_counts_for_all),
        cmocka_unit_test(a_long_promise_outlasts_a_restart),
        cmocka_unit_test(a_leader_among_old_members_takes_its_lease_from_commits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
