/* What holds for every command of the table. */
#include "command/table.h"

#include "check.h"

static int admit(const char *text, enum right right, struct error *error)
{
    struct command_run run = {.request = json_loads(text, 0, NULL), .caller = {"bob", right}};
    int rc = command_admit(&run);
    *error = run.error;
    command_run_close(&run);
    return rc;
}

static void every_command_is_refused_to_a_caller_with_a_lesser_right(void **state)
{
    const struct command *command;
    (void)state;
    for (size_t i = 0; (command = command_at(i)) != NULL; i++) {
        struct error request, error;
        error_format(&request, "{\"command\": \"%s\"}", command->name);
        for (enum right right = RIGHT_PUBLIC; right <= RIGHT_ADMIN; right++) {
            assert_int_equal(admit(request.text, right, &error) == -EACCES, right < command->right);
        }
        assert_true(command->kind == COMMAND_QUERY || command->right >= RIGHT_TENANTS ||
                    strcmp(command->name, "api-address") == 0);
        assert_ptr_equal(command_find(command->name), command);
        assert_true(command->kind != COMMAND_EDIT || command_takes(command, "dry_run"));
    }
}

static void a_bad_argument_is_named(void **state)
{
    static const char *const cases[][2] = {
        {"[]", "there is no command \"\""},
        {"{\"command\": \"drain\"}", "drain needs SWITCH"},
        {"{\"command\": \"drain\", \"switch\": 7}", "switch must be text"},
        {"{\"command\": \"drain\", \"switch\": \"a\", \"port\": -1}",
         "port must be a number from 1 to 254"},
        {"{\"command\": \"drain\", \"switch\": \"a\", \"dryrun\": true}",
         "drain does not take dryrun"},
        {"{\"command\": \"rescan\", \"dry_run\": \"yes\"}", "dry_run must be true or false"},
        {"{\"command\": \"status\", \"dry_run\": true}", "status does not take dry_run"},
        {"{\"command\": \"settings set\", \"settings\": [\"lmc\"]}",
         "settings set takes pairs of NAME VALUE"},
        {"{\"command\": \"nodes\", \"filters\": \"a\"}", "filters must be a list of at most 64"},
        {"{\"command\": \"log-level\", \"level\": \"loud\"}",
         "level must be debug|info|warn|error"},
    };
    struct error error;
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_true(admit(cases[i][0], RIGHT_ADMIN, &error) < 0);
        assert_string_equal(error.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_is_refused_to_a_caller_with_a_lesser_right),
        cmocka_unit_test(a_bad_argument_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
