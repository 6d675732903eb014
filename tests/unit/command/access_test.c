/* How long tokens and the audit trail last. */
#include "check.h"
#include "command/table.h"
#include "command/tokens.h"
#include "fabric/alarms.h"
#include "store/backup.h"

enum { DAY_S = 86400, BATCH = 50000 };

/* Takes the request, and returns the result. */
static json_t *give(struct fabric *state, json_t *request)
{
    struct command_run run = {.request = request, .caller = {"ann@sm1", RIGHT_DAEMON}, .now_s = 5};
    fabric_assign(&run.state, state);
    assert_int_equal(command_admit(&run), 0);
    struct command_answer answer = command_answer(&run, command_execute(&run));
    assert_int_equal(answer.rc, 0);
    json_t *result = json_of_text(&answer.json);
    fabric_assign(state, &run.next);
    command_answer_close(&answer);
    command_run_close(&run);
    return result;
}

static json_t *create_token(struct fabric *state)
{
    fabric_edit_upkeep(state)->format = 2;
    return give(state, json_pack("{s:s, s:s, s:s, s:i, s:b}", "command", "token create", "name",
                                 "cloud", "role", "tenants", "days", 2, "certificate", true));
}

static void a_token_expires(void **unused)
{
    struct fabric state = {0};
    json_t *made = create_token(&state);
    const char *secret = json_text_at(made, "token");
    (void)unused;
    assert_int_equal(tokens_right(tokens_by_secret(&state, secret, 2 * DAY_S + 4)), RIGHT_TENANTS);
    assert_non_null(tokens_by_certificate(&state, "cloud", 2 * DAY_S + 4));
    assert_null(tokens_by_secret(&state, secret, 2 * DAY_S + 5));
    assert_null(tokens_by_certificate(&state, "cloud", 2 * DAY_S + 5));
    assert_null(tokens_by_secret(&state, secret + 1, 0));
    json_decref(made);
    fabric_close(&state);
}

static void a_restored_token_counts_only_once_it_is_resumed(void **unused)
{
    struct backup backup = {0};
    struct fabric *state = &backup.fabric;
    json_t *made = create_token(state);
    (void)unused;
    backup_make_fit(&backup, 5);
    assert_null(tokens_by_secret(state, json_text_at(made, "token"), 5));
    assert_null(tokens_by_certificate(state, "cloud", 5));
    assert_true(fabric_has_alarm(state, ALARM_TOKENS_SUSPENDED, 0));
    json_decref(give(state, json_pack("{s:s, s:s}", "command", "token resume", "name", "cloud")));
    assert_non_null(tokens_by_secret(state, json_text_at(made, "token"), 5));
    assert_false(fabric_has_alarm(state, ALARM_TOKENS_SUSPENDED, 0));
    json_decref(made);
    backup_close(&backup);
}

static void the_trail_keeps_its_newest_million(void **unused)
{
    struct fabric state = {0};
    json_t *entries = json_array();
    (void)unused;
    json_decref(create_token(&state));
    for (int i = 0; i < BATCH; i++) {
        json_array_append_new(entries, json_string("7"));
        json_array_append_new(entries, json_string("bob\tsm2\tbackup\tdone"));
    }
    for (int i = 0; i < FABRIC_MAX_AUDIT_ENTRIES / BATCH; i++) {
        assert_non_null(table_get(state.audit, 1));
        json_decref(
            give(&state, json_pack("{s:s, s:O}", "command", "audit-note", "entries", entries)));
    }
    assert_int_equal(table_count(state.audit), FABRIC_MAX_AUDIT_ENTRIES);
    assert_null(table_get(state.audit, 1));
    assert_non_null(table_get(state.audit, 2));
    json_decref(entries);
    fabric_close(&state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_expires),
        cmocka_unit_test(a_restored_token_counts_only_once_it_is_resumed),
        cmocka_unit_test(the_trail_keeps_its_newest_million),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
