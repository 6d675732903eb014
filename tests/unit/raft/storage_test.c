/* Entries, snapshots, and members whose disk is slow, full, damaged or lost. Member A leads. */
#include <errno.h>
#include <string.h>

#include "check.h"
#include "raft/driver.h"
#include "unit/raft/rig.h"

enum { A, B, C, INTERVAL = 8 };

static struct rig *form(unsigned snapshot_entries)
{
    struct rig *rig = rig_new_formed(1, 3, snapshot_entries);
    assert_int_equal(rig_leader(rig), A);
    return rig;
}

static void wipe_and_start(struct rig *rig, int member)
{
    rig_crash(rig, member);
    rig_wipe(rig, member);
    rig_start(rig, member);
}

static void entries_of_any_size_are_applied_as_submitted(void **state)
{
    (void)state;
    static uint8_t bytes[CLUSTER_MAX_ENTRY_SIZE + 1];
    static const size_t sizes[] = {13, 16, 0, 1, 7, 8, 127, 128, CLUSTER_MAX_ENTRY_SIZE};
    struct rig *rig = form(0);
    struct tally_state expected = {0};
    memset(bytes, 0xa5, sizeof bytes);
    assert_int_equal(cluster_submit(rig->members[A].cluster, bytes, sizeof bytes), -EMSGSIZE);
    assert_int_equal(cluster_submit(rig->members[B].cluster, bytes, 8), -EPERM);
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        assert_int_equal(cluster_submit(rig->members[A].cluster, bytes, sizes[i]), 0);
        expected = tally_add(expected, bytes, sizes[i]);
    }
    rig_run(rig, 100);
    assert_memory_equal(&rig->members[C].tally.state, &expected, sizeof expected);
    rig_free(rig);
}

static void a_snapshot_is_written_off_the_loop_while_entries_commit(void **state)
{
    (void)state;
    struct rig *rig = form(INTERVAL);
    rig->offload_us = 2 * US_PER_S;
    rig_commit(rig, 5 * INTERVAL);
    rig_run(rig, 100);
    assert_int_equal(rig->members[B].tally.n_views, 1);
    assert_int_equal(rig->members[B].host->n_snapshots_saved, 0);
    rig_run(rig, 2000);
    rig_crash(rig, B);
    rig_start(rig, B);
    assert_in_range(rig->members[B].tally.state.count, 1, 4 * INTERVAL);
    rig_await_agreement(rig);
    rig_free(rig);
}

static void a_busy_state_machine_is_asked_again(void **state)
{
    (void)state;
    struct rig *rig = form(INTERVAL);
    rig->members[A].tally.busy = true;
    rig_commit(rig, 3 * INTERVAL);
    rig_run(rig, 100);
    assert_int_equal(rig->members[A].host->n_snapshots_saved, 0);
    rig->members[A].tally.busy = false;
    rig_run(rig, 100);
    assert_int_equal(rig->members[A].host->n_snapshots_saved, 1);
    rig_free(rig);
}

static void a_few_huge_changes_are_compacted_and_a_modest_one_is_not(void **state)
{
    (void)state;
    struct rig *rig = rig_new_formed(1, 1, 0);
    for (int i = 0; i < 80; i++) {
        assert_int_equal(rig_submit(rig, A, 500000), 0);
        rig_run(rig, 20);
        assert_true(i > 40 || rig->members[A].host->n_snapshots_saved == 0);
    }
    assert_int_equal(rig->members[A].host->n_snapshots_saved, 1);
    assert_in_range(memory_net_log_size(rig->net, A), 1, 16 << 20);
    rig_free(rig);
}

static void a_member_saving_a_snapshot_installs_the_leaders_afterwards(void **state)
{
    (void)state;
    struct rig *rig = form(INTERVAL);
    rig->members[C].host->snapshot = (struct memory_delay){US_PER_S, US_PER_S};
    rig_commit(rig, INTERVAL);
    rig_run(rig, 50);
    assert_int_equal(rig->members[C].tally.n_views, 1);
    rig_isolate(rig, C, true);
    rig_commit(rig, 5 * INTERVAL);
    rig_isolate(rig, C, false);
    rig_run(rig, 500);
    assert_true(rig->members[A].host->n_snapshots_sent > 0);
    assert_int_equal(rig->members[C].host->n_snapshots_installed, 0);
    rig_await_agreement(rig);
    assert_int_equal(rig->members[C].host->n_snapshots_installed, 1);
    rig_free(rig);
}

static void a_snapshot_that_is_newly_on_disk_is_sent_with_its_own_term(void **state)
{
    (void)state;
    struct rig *rig = form(INTERVAL);
    rig_crash(rig, C);
    rig_commit(rig, 2 * INTERVAL);
    rig_run(rig, 100);
    assert_int_equal(rig_transfer(rig, A, B), 0);
    rig->members[B].host->snapshot = (struct memory_delay){US_PER_S, US_PER_S};
    rig_commit(rig, 2 * INTERVAL);
    rig_run(rig, 1100); /* B's new snapshot is on disk, and B has not been told. */
    rig_start(rig, C);
    rig_await_agreement(rig);
    assert_int_equal(rig->members[C].host->n_snapshots_installed, 1);
    rig_free(rig);
}

static void a_slow_snapshot_is_sent_once(void **state)
{
    (void)state;
    struct rig *rig = form(INTERVAL);
    rig_crash(rig, C);
    rig_commit(rig, 3 * INTERVAL);
    rig_run(rig, 100);
    rig->offload_us = 5 * US_PER_S;
    rig_start(rig, C);
    rig_await_agreement(rig);
    rig_run(rig, 6000);
    assert_int_equal(rig->members[A].host->n_snapshots_sent, 1);
    rig_free(rig);
}

static void a_leader_saves_a_damaged_snapshot_again_for_a_wiped_member(void **state)
{
    (void)state;
    for (unsigned since = 0; since < INTERVAL; since++) { /* Once, nothing follows the snapshot. */
        struct rig *rig = form(INTERVAL);
        for (unsigned i = 0; i < 2 * INTERVAL + since; i++) {
            rig_commit(rig, 1);
            rig_run(rig, 50);
        }
        for (int round = 0; round < 2; round++) {
            assert_true(memory_net_damage_snapshot(rig->net, A));
            wipe_and_start(rig, C);
            rig_await_agreement(rig);
        }
        rig_crash(rig, A);
        rig_start(rig, A);
        rig_commit(rig, 1);
        rig_await_agreement(rig);
        rig_free(rig);
    }
}

static void a_snapshot_that_is_damaged_twice_is_neither_sent_nor_loaded(void **state)
{
    (void)state;
    struct rig *rig = form(INTERVAL);
    struct error error;
    rig_crash(rig, C);
    rig_commit(rig, 3 * INTERVAL);
    rig_run(rig, 100);
    memory_net_damage_snapshot(rig->net, A);
    rig->may_fail = true;
    rig_start(rig, C);
    for (unsigned n = rig->members[A].host->n_snapshots_saved;
         rig->members[A].host->n_snapshots_saved == n;) {
        rig_run(rig, 1);
    }
    memory_net_damage_snapshot(rig->net, A);
    rig_run(rig, 3000);
    assert_non_null(strstr(cluster_failure(rig->members[A].cluster), "snapshot is damaged"));
    assert_true(cluster_is_damaged(rig->members[A].cluster));
    assert_false(rig_state(rig, A).leading);
    assert_int_equal(rig->members[A].host->n_snapshots_sent, 0);
    rig_crash(rig, A);
    assert_int_equal(rig_try_start(rig, A, &error), -EBADMSG);
    assert_non_null(strstr(error.text, "snapshot is damaged"));
    rig_free(rig);
}

static void a_snapshot_too_short_for_its_checksum_is_dropped(void **state)
{
    (void)state;
    struct rig *rig = form(0);
    struct cluster *cluster = rig->members[B].cluster;
    uint64_t term = rig_state(rig, B).term;
    struct raft_message message = {
        .type = RAFT_INSTALL_SNAPSHOT,
        .server_id = raft_id_of(cluster, A),
        .server_address = "a",
        .install_snapshot = {
            .term = term, .last_index = 99, .last_term = term, .data = {xcalloc(1, 8), 8}}};
    membership_copy(&cluster->membership.applied, &message.install_snapshot.conf);
    driver_receive(cluster->io, &message);
    rig_run(rig, 100);
    assert_int_equal(rig->members[B].host->n_snapshots_installed, 0);
    rig_free(rig);
}

static void nothing_is_taken_from_the_log_of_another_cluster(void **state)
{
    (void)state;
    for (unsigned interval = 0; interval <= INTERVAL; interval += INTERVAL) {
        struct rig *rig = form(interval);
        struct error error;
        rig_commit(rig, 3 * INTERVAL);
        rig_run(rig, 100);
        rig_crash(rig, B);
        rig->members[B].peers.cluster_id++;
        assert_int_equal(rig_try_start(rig, B, &error), -EINVAL);
        assert_non_null(strstr(error.text, "another cluster"));
        assert_int_equal(rig->members[B].tally.state.count, 0);
        rig_free(rig);
    }
}

static void members_that_have_all_lost_their_logs_form_no_new_cluster(void **state)
{
    (void)state;
    struct rig *rig = form(0);
    rig_commit(rig, 1);
    for (int i = A; i <= C; i++) {
        rig_crash(rig, i);
        rig_wipe(rig, i);
    }
    rig->members[B].peers.cluster_id = 1; /* Only B remembers that there was one. */
    for (int i = A; i <= C; i++) {
        rig_start(rig, i);
    }
    rig_run(rig, 5000);
    for (int i = A; i <= C; i++) {
        assert_true(rig_state(rig, i).rejoining);
    }
    rig_free(rig);
}

static void a_full_disk_refuses_entries_until_it_has_room(void **state)
{
    (void)state;
    struct rig *rig = rig_new_formed(1, 1, 0);
    rig->members[A].host->disk_full = true;
    assert_int_equal(rig_submit(rig, A, 8), 0);
    rig_run(rig, 3000);
    assert_int_equal(rig_submit(rig, A, 8), -ENOSPC);
    rig->members[A].host->disk_full = false;
    rig_run(rig, 200);
    rig_commit(rig, 1);
    assert_int_equal(rig->n_applied, 2);
    rig_free(rig);
}

static void a_new_cluster_forms_when_its_last_member_starts(void **state)
{
    (void)state;
    struct rig *rig = rig_new(1, 3, 0);
    rig_start(rig, A);
    rig_start(rig, B);
    rig_run(rig, 5000);
    assert_true(rig_state(rig, A).joining);
    rig_crash(rig, B);
    rig_start(rig, B);
    rig_start(rig, C);
    rig_commit(rig, 1);
    rig_await_agreement(rig);
    rig_free(rig);
}

static void a_wiped_member_elects_nobody_who_lacks_committed_entries(void **state)
{
    (void)state;
    struct rig *rig = form(0);
    rig_isolate(rig, C, true);
    rig_commit(rig, 5);
    rig_crash(rig, A);
    wipe_and_start(rig, B);
    rig_isolate(rig, C, false);
    rig_run(rig, 5000);
    assert_int_equal(rig_leader(rig), CLUSTER_NOBODY);
    rig_start(rig, A);
    rig_commit(rig, 1);
    rig_await_agreement(rig);
    assert_int_equal(rig->n_applied, 6);
    rig_free(rig);
}

static void a_restart_half_way_through_catching_up_gives_no_vote(void **state)
{
    (void)state;
    struct rig *rig = form(0);
    rig->members[A].host->cut[C] = true;
    rig_commit(rig, 3000);
    wipe_and_start(rig, B);
    while (rig->members[B].tally.state.count == 0) {
        rig_run(rig, 1);
    }
    rig_run(rig, 5);
    assert_true(rig_state(rig, B).joining);
    rig_crash(rig, A);
    rig_crash(rig, B);
    rig_start(rig, B);
    rig_run(rig, 5000);
    assert_int_equal(rig_leader(rig), CLUSTER_NOBODY);
    rig_free(rig);
}

static void a_wiped_member_catches_up_under_the_same_leader(void **state)
{
    (void)state;
    for (unsigned interval = 0; interval <= INTERVAL; interval += INTERVAL) {
        struct rig *rig = form(interval);
        uint64_t term = rig_state(rig, A).term;
        rig_commit(rig, 100);
        rig_await_agreement(rig);
        wipe_and_start(rig, B);
        rig_await_agreement(rig);
        assert_int_equal(rig_state(rig, B).term, term);
        rig_crash(rig, A);
        rig_commit(rig, 1); /* This needs B's vote. */
        rig_free(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_of_any_size_are_applied_as_submitted),
        cmocka_unit_test(a_snapshot_is_written_off_the_loop_while_entries_commit),
        cmocka_unit_test(a_busy_state_machine_is_asked_again),
        cmocka_unit_test(a_few_huge_changes_are_compacted_and_a_modest_one_is_not),
        cmocka_unit_test(a_member_saving_a_snapshot_installs_the_leaders_afterwards),
        cmocka_unit_test(a_snapshot_that_is_newly_on_disk_is_sent_with_its_own_term),
        cmocka_unit_test(a_slow_snapshot_is_sent_once),
        cmocka_unit_test(a_leader_saves_a_damaged_snapshot_again_for_a_wiped_member),
        cmocka_unit_test(a_snapshot_that_is_damaged_twice_is_neither_sent_nor_loaded),
        cmocka_unit_test(a_snapshot_too_short_for_its_checksum_is_dropped),
        cmocka_unit_test(nothing_is_taken_from_the_log_of_another_cluster),
        cmocka_unit_test(members_that_have_all_lost_their_logs_form_no_new_cluster),
        cmocka_unit_test(a_full_disk_refuses_entries_until_it_has_room),
        cmocka_unit_test(a_new_cluster_forms_when_its_last_member_starts),
        cmocka_unit_test(a_wiped_member_elects_nobody_who_lacks_committed_entries),
        cmocka_unit_test(a_restart_half_way_through_catching_up_gives_no_vote),
        cmocka_unit_test(a_wiped_member_catches_up_under_the_same_leader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
