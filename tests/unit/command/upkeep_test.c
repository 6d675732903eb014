/* What a running cluster of one release cannot show: a newer format, a lag and an old backup. */
#include "base/json.h"
#include "check.h"
#include "command/table.h"
#include "view/doctor.h"

/* Returns the format that may be written afterwards, or zero after a refusal. */
static unsigned confirm(unsigned in_use, unsigned read_by_all)
{
    struct command_run run = {.command = command_find("upgrade confirm"), .formats = read_by_all};
    fabric_edit_upkeep(&run.state)->format = in_use;
    int rc = command_execute(&run);
    unsigned format = rc == 0 ? fabric_upkeep(&run.next)->format : 0;
    command_run_close(&run);
    return format;
}

static void a_confirmation_only_raises_the_format_to_one_that_all_read(void **state)
{
    (void)state;
    assert_int_equal(confirm(1, 1), 1);
    assert_int_equal(confirm(1, 2), 2);
    assert_int_equal(confirm(3, 2), 3);
    assert_int_equal(confirm(1, 0), 0);
}

static json_t *member(const char *name, const char *version, int lag)
{
    return json_pack("{s:s, s:s, s:s, s:b, s:b, s:i}", "name", name, "role", "standby", "version",
                     version, "link_up", true, "votes", true, "lag", lag);
}

static void the_doctor_finds_a_lag_another_release_and_an_old_backup(void **state)
{
    static const char *const expected[] = {"member c is 101 entries behind",
                                           "member b runs release 2, and this one 1",
                                           "the last backup is 26 hours old"};
    struct fabric fabric = {0};
    json_t *status =
        json_pack("{s:b, s:s, s:s, s:[o, o, o]}", "quorum", true, "master", "a", "version", "1",
                  "members", member("a", "1", 0), member("b", "2", 100), member("c", "1", 101));
    (void)state;
    fabric_edit_upkeep(&fabric)->backup_s = 1000;
    json_t *findings = doctor_examine(&fabric, status, 1000 + 26 * 3600);
    assert_int_equal(json_array_size(findings), ARRAY_SIZE(expected));
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
        assert_string_equal(json_text_at(json_array_get(findings, i), "text"), expected[i]);
    }
    json_decref(findings);
    json_decref(status);
    fabric_close(&fabric);
}

static void a_drill_needs_every_vote_every_disk_and_equal_replicas(void **state)
{
    json_t *last = member("c", "1", 0), *alarm = json_pack("{s:s}", "text", "the alarm's text");
    json_t *status =
        json_pack("{s:b, s:s, s:{s:s, s:b}, s:[o, o, o], s:[o]}", "quorum", true, "master", "a",
                  "last_takeover", "master", "a", "finished", true, "members", member("a", "1", 0),
                  member("b", "1", 0), last, "alarms", alarm);
    struct error why;
    (void)state;
    for (const char *const *kind = (const char *const[]){"disk_full", "replicas_differ", NULL};
         *kind != NULL; kind++) {
        json_object_set_new(alarm, "kind", json_string(*kind));
        assert_false(doctor_is_at_rest(status, &why));
        assert_string_equal(why.text, "the alarm's text");
    }
    json_object_set_new(alarm, "kind", json_string("trap_storm"));
    assert_true(doctor_is_at_rest(status, &why));
    json_object_set_new(last, "votes", json_false());
    assert_false(doctor_is_at_rest(status, &why));
    assert_string_equal(why.text, "member c has yet to copy the log, and does not vote");
    json_decref(status);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_confirmation_only_raises_the_format_to_one_that_all_read),
        cmocka_unit_test(the_doctor_finds_a_lag_another_release_and_an_old_backup),
        cmocka_unit_test(a_drill_needs_every_vote_every_disk_and_equal_replicas),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
