/* Elections, the lease and transfers. The rig fails any test in which two leases overlap. */
#include <errno.h>

#include "check.h"
#include "unit/raft/rig.h"

/* A formed cluster of three, with the leader and its followers in the order of their turns. */
struct three {
    struct rig *rig;
    int a, b, c;
};

static struct three form(uint64_t seed)
{
    struct rig *rig = rig_new_formed(seed, 3, 0);
    rig_commit(rig, 1);
    rig_run(rig, 200 + seed % 20);
    int leader = rig_leader(rig);
    return (struct three){rig, leader, (leader + 1) % 3, (leader + 2) % 3};
}

static bool has_lease(const struct rig *rig, int member)
{
    return cluster_lease_end_us(rig->members[member].cluster) > rig->now_us;
}

/* Simulated time until somebody leads. */
static uint64_t leaderless_ms(struct rig *rig)
{
    uint64_t start_us = rig->now_us;
    rig_await_leader(rig);
    return (rig->now_us - start_us) / US_PER_MS;
}

static void empty_members_elect_a_leader_without_waiting(void **state)
{
    (void)state;
    struct rig *rig = rig_new(1, 3, 0);
    for (int i = 0; i < 3; i++) {
        rig_start(rig, i);
    }
    assert_in_range(leaderless_ms(rig), 0, 20);
    rig_free(rig);
}

static void a_sole_member_leads_at_once_in_a_new_term(void **state)
{
    (void)state;
    struct rig *rig = rig_new_formed(1, 1, 4);
    rig_commit(rig, 10);
    uint64_t term = rig_state(rig, 0).term;
    rig_crash(rig, 0);
    rig_start(rig, 0);
    assert_in_range(leaderless_ms(rig), 0, 3);
    assert_int_equal(rig_state(rig, 0).term, term + 1);
    assert_int_equal(rig->members[0].tally.state.count, 10);
    rig_run(rig, 1000);
    assert_true(has_lease(rig, 0));
    assert_true(cluster_step(rig->members[0].cluster) == NEVER);
    rig_free(rig);
}

static void an_idle_cluster_writes_nothing(void **state)
{
    (void)state;
    struct three t = form(1);
    for (int i = 0; i < 3; i++) {
        t.rig->members[i].host->n_writes = 0;
    }
    rig_run(t.rig, 60000);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(t.rig->members[i].host->n_writes, 0);
    }
    assert_false(has_lease(t.rig, t.a));
    rig_free(t.rig);
}

static void a_wanted_lease_is_renewed_without_a_write(void **state)
{
    (void)state;
    struct three t = form(1);
    uint64_t before = rig_state(t.rig, t.a).commit_index;
    t.rig->greedy = true;
    rig_run(t.rig, 30);
    for (int ms = 0; ms < 1000; ms++) {
        assert_true(has_lease(t.rig, t.a));
        rig_run(t.rig, 1);
    }
    assert_int_equal(rig_state(t.rig, t.a).commit_index, before);
    rig_free(t.rig);
}

static void a_silent_leader_is_replaced_in_one_election(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 50; seed++) {
        struct three t = form(seed);
        uint64_t term = rig_state(t.rig, t.a).term;
        rig_crash(t.rig, t.a);
        assert_in_range(leaderless_ms(t.rig), 130, 175);
        assert_int_equal(rig_state(t.rig, t.b).term, term + 1);
        rig_free(t.rig);
    }
}

static void a_killed_leader_is_replaced_as_soon_as_its_lease_allows(void **state)
{
    (void)state;
    struct three t = form(1);
    rig_kill(t.rig, t.a);
    assert_in_range(leaderless_ms(t.rig), 0, 10);
    rig_start(t.rig, t.a);
    rig_await_agreement(t.rig);
    rig_commit(t.rig, 1);
    rig_kill(t.rig, rig_leader(t.rig));
    assert_in_range(leaderless_ms(t.rig), 145, 175);
    rig_free(t.rig);
}

static void a_restarted_member_does_not_cut_the_lease_short(void **state)
{
    (void)state;
    struct three t = form(1);
    rig_cut(t.rig, t.a, t.c, true);
    rig_run(t.rig, 500);
    rig_commit(t.rig, 1);
    rig_cut(t.rig, t.a, t.b, true);
    rig_crash(t.rig, t.b);
    rig_start(t.rig, t.b);
    rig_run(t.rig, 145);
    assert_int_equal(rig_state(t.rig, t.b).term, rig_state(t.rig, t.a).term);
    rig_run(t.rig, 100);
    assert_int_equal(rig_leader(t.rig), t.b);
    rig_free(t.rig);
}

static void a_transfer_drops_the_lease_and_takes_one_round(void **state)
{
    (void)state;
    struct three t = form(1);
    rig_commit(t.rig, 1);
    for (int i = 0; i < 100; i++) {
        rig_submit(t.rig, t.a, 8);
    }
    assert_int_equal(rig_transfer(t.rig, t.a, t.a), -EINVAL);
    assert_int_equal(rig_transfer(t.rig, t.a, t.c), 0);
    assert_false(has_lease(t.rig, t.a));
    assert_true(rig_state(t.rig, t.a).transferring);
    assert_int_equal(rig_submit(t.rig, t.a, 8), -EPERM);
    assert_in_range(leaderless_ms(t.rig), 0, 10);
    assert_int_equal(rig_leader(t.rig), t.c);
    rig_await_agreement(t.rig);
    assert_false(rig_state(t.rig, t.a).transferring);
    assert_int_equal(t.rig->n_applied, 102);
    rig_free(t.rig);
}

static void an_heir_that_wakes_late_cannot_take_a_renewed_lease(void **state)
{
    (void)state;
    struct three t = form(1);
    rig_pause(t.rig, t.b, 400);
    assert_int_equal(rig_transfer(t.rig, t.a, t.b), 0);
    assert_int_equal(rig_await_leader(t.rig), t.a);
    assert_false(has_lease(t.rig, t.a));
    t.rig->greedy = true;
    rig_run(t.rig, 30);
    assert_true(has_lease(t.rig, t.a));
    t.rig->members[t.b].host->cut[t.a] = true;
    rig_run(t.rig, 1000);
    assert_int_not_equal(rig_await_leader(t.rig), CLUSTER_NOBODY);
    rig_free(t.rig);
}

static void a_new_leader_serves_only_after_applying_earlier_terms(void **state)
{
    (void)state;
    struct three t = form(1);
    rig_commit(t.rig, 1);
    rig_crash(t.rig, t.a); /* Only it knows that the entry has committed. */
    t.rig->members[t.b].host->disk.min_us = t.rig->members[t.b].host->disk.max_us = 50000;
    t.rig->members[t.c].host->disk = t.rig->members[t.b].host->disk;
    rig_run(t.rig, 280);
    int heir = rig_state(t.rig, t.b).leader;
    assert_true(heir == t.b || heir == t.c);
    assert_int_equal(t.rig->members[heir].tally.state.count, 1);
    assert_int_equal(rig_submit(t.rig, heir, 8), -EPERM);
    assert_int_equal(rig_await_leader(t.rig), heir);
    assert_int_equal(t.rig->members[heir].tally.state.count, 2);
    rig_free(t.rig);
}

static void a_member_that_returns_disturbs_nobody(void **state)
{
    (void)state;
    struct three t = form(1);
    uint64_t term = rig_state(t.rig, t.a).term;
    rig_isolate(t.rig, t.b, true);
    rig_run(t.rig, 3000);
    rig_isolate(t.rig, t.b, false);
    rig_run(t.rig, 1000);
    assert_int_equal(rig_state(t.rig, t.b).leader, t.a);
    assert_int_equal(rig_state(t.rig, t.b).term, term);
    rig_free(t.rig);
}

static void the_better_log_wins_against_the_higher_term(void **state)
{
    (void)state;
    struct three t = form(1);
    rig_isolate(t.rig, t.a, true);
    rig_submit(t.rig, t.a, 8);
    /* B and C go through terms without storing an entry. */
    t.rig->members[t.b].host->disk_full = t.rig->members[t.c].host->disk_full = true;
    for (int round = 0; round < 3; round++) {
        rig_run(t.rig, 500);
        for (int i = 1; i < 3; i++) {
            rig_crash(t.rig, (t.a + i) % 3);
            rig_start(t.rig, (t.a + i) % 3);
        }
    }
    assert_true(rig_state(t.rig, t.b).term > rig_state(t.rig, t.a).term + 1);
    rig_crash(t.rig, t.c);
    t.rig->members[t.b].host->disk_full = false;
    rig_isolate(t.rig, t.a, false);
    assert_int_equal(rig_await_leader(t.rig), t.a);
    rig_free(t.rig);
}

static void a_successor_knows_when_the_leader_was_last_alive(void **state)
{
    (void)state;
    struct three t = form(1);
    uint64_t term = rig_state(t.rig, t.a).term, cut_us = t.rig->now_us;
    rig_isolate(t.rig, t.a, true);
    rig_run(t.rig, 5000);
    for (int i = 0; i < 2; i++) {
        struct cluster_state seen = rig_state(t.rig, i == 0 ? t.b : t.a);
        assert_int_equal(seen.heard_term, term);
        assert_in_range(seen.heard_us, cut_us - 21000, cut_us + 1000);
    }
    rig_crash(t.rig, t.b);
    rig_start(t.rig, t.b);
    assert_int_equal(rig_state(t.rig, t.b).heard_us, 0);
    rig_free(t.rig);
}

static void heartbeats_that_waited_out_a_pause_are_no_sign_of_life(void **state)
{
    (void)state;
    struct three t = form(1);
    uint64_t paused_us = t.rig->now_us;
    rig_pause(t.rig, t.b, 5000);
    rig_run(t.rig, 100);
    rig_crash(t.rig, t.a);
    rig_crash(t.rig, t.c);
    rig_run(t.rig, 5000);
    assert_in_range(rig_state(t.rig, t.b).heard_us, paused_us - 21000, paused_us);
    rig_free(t.rig);
}

static void followers_that_were_busy_call_no_election(void **state)
{
    (void)state;
    struct rig *rig = rig_new_formed(1, 3, 0);
    uint64_t term = rig_state(rig, 0).term;
    /* They wake to their timers, and only then read what the leader has sent. */
    rig_isolate(rig, 0, true);
    rig_pause(rig, 1, 220);
    rig_pause(rig, 2, 220);
    rig_run(rig, 221);
    rig_isolate(rig, 0, false);
    rig_run(rig, 1000);
    assert_int_equal(rig_state(rig, 1).term, term);
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(empty_members_elect_a_leader_without_waiting),
        cmocka_unit_test(a_sole_member_leads_at_once_in_a_new_term),
        cmocka_unit_test(an_idle_cluster_writes_nothing),
        cmocka_unit_test(a_wanted_lease_is_renewed_without_a_write),
        cmocka_unit_test(a_silent_leader_is_replaced_in_one_election),
        cmocka_unit_test(a_killed_leader_is_replaced_as_soon_as_its_lease_allows),
        cmocka_unit_test(a_restarted_member_does_not_cut_the_lease_short),
        cmocka_unit_test(a_transfer_drops_the_lease_and_takes_one_round),
        cmocka_unit_test(an_heir_that_wakes_late_cannot_take_a_renewed_lease),
        cmocka_unit_test(a_new_leader_serves_only_after_applying_earlier_terms),
        cmocka_unit_test(a_member_that_returns_disturbs_nobody),
        cmocka_unit_test(the_better_log_wins_against_the_higher_term),
        cmocka_unit_test(a_successor_knows_when_the_leader_was_last_alive),
        cmocka_unit_test(heartbeats_that_waited_out_a_pause_are_no_sign_of_life),
        cmocka_unit_test(followers_that_were_busy_call_no_election),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
