/* Operators' commands on their way through the members. */
#include "cluster/look.h"
#include "member/state.h"

static void count_answer(void *arg, json_t *result, const char *error)
{
    ((size_t *)arg)[error != NULL]++;
    json_decref(result);
}

static void a_flood_of_questions_takes_few_threads_and_the_status_passes_it(void **state)
{
    struct world *world = look_boot("tree2:4");
    struct machine *master = world_master(world);
    json_t *ports = json_pack("{s:s}", "command", "ports");
    size_t answers[2] = {0};
    struct error error;
    (void)state;
    for (int i = 0; i < 255; i++) {
        world_send(master, ports, count_answer, answers);
    }
    json_t *status = world_call(master, json_pack("{s:s}", "command", "status"), &error);
    assert_non_null(status);
    assert_in_range(answers[0], 0, 100);
    for (int i = 0; i < 300; i++) {
        world_send(master, ports, count_answer, answers);
    }
    while (answers[0] + answers[1] < 555) {
        world_run(world, 100);
        assert_in_range(master->member->n_queries[0], 0, 2);
    }
    assert_in_range(answers[1], 199, 299);
    json_decref(status);
    json_decref(ports);
    world_free(world);
}

static void a_leader_of_another_release_is_not_asked(void **state)
{
    struct world *world = look_boot("tree2:4");
    struct machine *master = world_master(world), *asker = look_other(master);
    struct report *report = &asker->member->reports[master->number];
    struct error error;
    (void)state;
    snprintf(report->version, sizeof(report->version), "0.1.0");
    assert_false(world_hand_over(asker, asker, &error));
    assert_non_null(strstr(error.text, "runs release 0.1.0"));
    assert_ptr_equal(world_master(world), master);
    world_free(world);
}

static void two_handovers_at_once_do_not_chase_each_other(void **state)
{
    struct world *world = look_boot("tree2:4");
    (void)state;
    for (uint64_t gap_us = 0; gap_us < 6000; gap_us += 100) {
        struct machine *old = world_master(world), *heir = look_other(old);
        uint64_t term = member_cluster_state(old->member).term;
        size_t answers[2] = {0};
        world_send_handover(old, world_name(heir->number), count_answer, answers);
        world_run(world, gap_us);
        world_send_handover(heir, world_name(old->number), count_answer, answers);
        world_run(world, US_PER_S);
        assert_int_equal(answers[0] + answers[1], 2);
        assert_in_range(member_cluster_state(old->member).term - term, 1, 2);
    }
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_of_questions_takes_few_threads_and_the_status_passes_it),
        cmocka_unit_test(a_leader_of_another_release_is_not_asked),
        cmocka_unit_test(two_handovers_at_once_do_not_chase_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
