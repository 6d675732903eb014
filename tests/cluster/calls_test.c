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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_of_questions_takes_few_threads_and_the_status_passes_it),
        cmocka_unit_test(a_leader_of_another_release_is_not_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
