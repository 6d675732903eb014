/* Members that come and go. Member A leads. */
#include <errno.h>

#include "check.h"
#include "unit/raft/rig.h"

enum { A, B, C, D };

static struct error error;

static int change(struct rig *rig, int member, bool add)
{
    int status;
    for (int ms = 0; (status = rig_try_change(rig, member, add, &error)) == -EAGAIN; ms++) {
        assert_true(ms < 5000);
        rig_run(rig, 1);
    }
    return status;
}

static struct rig *grow(int n_members)
{
    struct rig *rig = rig_new_formed(1, 1, 0);
    rig_commit(rig, 1500);
    while (rig->n_members < n_members) {
        int member = rig_add_machine(rig);
        assert_int_equal(change(rig, member, true), 0);
        rig_start(rig, member);
        rig_await_agreement(rig);
    }
    return rig;
}

static void one_member_grows_to_five_and_survives_the_loss_of_the_first_two(void **state)
{
    (void)state;
    struct rig *rig = grow(5);
    rig_crash(rig, A);
    rig_crash(rig, B);
    rig_commit(rig, 1);
    rig_start(rig, A); /* Its command line lists only itself. */
    rig_await_agreement(rig);
    assert_int_equal(peers_count(&rig->members[A].peers, PEER_VOTER), 5);
    assert_true(peers_list_is_stale(&rig->members[A].peers));
    rig_free(rig);
}

static void a_member_that_never_starts_costs_no_quorum(void **state)
{
    (void)state;
    struct rig *rig = rig_new_formed(1, 3, 0);
    assert_int_equal(change(rig, rig_add_machine(rig), true), 0);
    rig_crash(rig, A);
    rig_commit(rig, 1);
    assert_int_equal(rig->members[B].peers.all[D].role, PEER_LEARNER);
    assert_int_equal(change(rig, D, false), 0);
    rig_free(rig);
}

static void a_removal_that_would_lose_the_quorum_is_refused(void **state)
{
    (void)state;
    struct rig *rig = rig_new_formed(1, 3, 0);
    rig_crash(rig, C);
    rig_run(rig, 400);
    assert_int_equal(change(rig, B, false), -EPERM);
    assert_int_equal(change(rig, A, false), -EPERM);
    assert_int_equal(change(rig, C, false), 0);
    assert_int_equal(change(rig, A, false), -EINPROGRESS);
    assert_int_equal(change(rig, B, false), 0);
    assert_int_equal(change(rig, A, false), -EPERM);
    rig_crash(rig, B);
    rig_commit(rig, 1);
    rig_free(rig);
}

static void a_member_that_has_not_heard_of_its_vote_still_casts_it(void **state)
{
    (void)state;
    struct rig *rig = grow(1);
    assert_int_equal(change(rig, rig_add_machine(rig), true), 0);
    rig_start(rig, B);
    rig->members[A].host->network = (struct memory_delay){5000, 5000};
    while (rig->members[A].peers.all[B].role != PEER_VOTER) {
        rig_run(rig, 1);
    }
    rig_crash(rig, B);
    rig_run(rig, 50);
    rig_crash(rig, A);
    rig_start(rig, A);
    rig_start(rig, B);
    assert_int_equal(rig->members[B].peers.all[B].role, PEER_LEARNER);
    rig_commit(rig, 1);
    rig_free(rig);
}

static void the_first_member_does_not_lead_alone_while_it_copies_the_old_log(void **state)
{
    (void)state;
    struct rig *rig = grow(3);
    rig_crash(rig, A);
    rig_commit(rig, 1);
    rig_wipe(rig, A);
    rig->members[A].n_listed = 3;
    rig_start(rig, A);
    while (rig->members[A].tally.state.count == 0) {
        rig_run(rig, 1);
    }
    rig_isolate(rig, A, true);
    rig_run(rig, 50);
    rig_crash(rig, A);
    rig_start(rig, A);
    assert_int_equal(peers_count(&rig->members[A].peers, PEER_VOTER), 1);
    rig_run(rig, 1000);
    assert_int_equal(rig_state(rig, A).leader, CLUSTER_NOBODY);
    rig_isolate(rig, A, false);
    rig_await_agreement(rig);
    rig_free(rig);
}

static void one_of_two_that_loses_its_log_is_rebuilt(void **state)
{
    (void)state;
    struct rig *rig = grow(2);
    rig_crash(rig, B);
    rig_wipe(rig, B);
    rig_run(rig, 1000);
    rig_start(rig, B);
    rig_commit(rig, 1);
    rig_await_agreement(rig);
    rig_free(rig);
}

static void one_of_two_that_loses_its_log_elects_nobody_who_missed_the_third(void **state)
{
    (void)state;
    struct rig *rig = grow(2);
    assert_int_equal(change(rig, rig_add_machine(rig), true), 0);
    rig_start(rig, C);
    while (rig_state(rig, C).joining) {
        rig_run(rig, 1);
    }
    rig_crash(rig, B);
    rig_await_agreement(rig);
    rig_commit(rig, 5);
    rig_crash(rig, C);
    rig_crash(rig, A);
    rig_wipe(rig, A);
    rig->members[A].n_listed = 3;
    rig_start(rig, A);
    rig_start(rig, B);
    assert_int_equal(rig->members[B].peers.all[C].role, PEER_LEARNER);
    rig_run(rig, 5000);
    assert_int_equal(rig_leader(rig), CLUSTER_NOBODY);
    rig_start(rig, C);
    rig_commit(rig, 1);
    rig_await_agreement(rig);
    rig_free(rig);
}

static void a_wrong_list_can_be_corrected_until_the_cluster_has_formed(void **state)
{
    (void)state;
    struct rig *rig = rig_new(1, 4, 0);
    rig_start(rig, A);
    rig_run(rig, 100);
    rig_crash(rig, A);
    for (int i = A; i <= C; i++) {
        rig->members[i].n_listed = 3;
        rig_start(rig, i);
    }
    assert_int_equal(peers_count(&rig->members[A].peers, PEER_VOTER), 3);
    rig_commit(rig, 1);
    rig_await_agreement(rig);
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_member_grows_to_five_and_survives_the_loss_of_the_first_two),
        cmocka_unit_test(a_member_that_never_starts_costs_no_quorum),
        cmocka_unit_test(a_removal_that_would_lose_the_quorum_is_refused),
        cmocka_unit_test(a_member_that_has_not_heard_of_its_vote_still_casts_it),
        cmocka_unit_test(the_first_member_does_not_lead_alone_while_it_copies_the_old_log),
        cmocka_unit_test(one_of_two_that_loses_its_log_is_rebuilt),
        cmocka_unit_test(one_of_two_that_loses_its_log_elects_nobody_who_missed_the_third),
        cmocka_unit_test(a_wrong_list_can_be_corrected_until_the_cluster_has_formed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
