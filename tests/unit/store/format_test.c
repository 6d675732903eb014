/* A state is stored in the format that it names, and nothing is lost on the way to a newer one. */
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#include "check.h"
#include "store/backup.h"
#include "store/database.h"
#include "store/digest.h"
#include "store/records.h"

/* One row of each plain kind, with every number and text set that 'format' has. */
static void fill(struct fabric *fabric, unsigned format)
{
    SCHEMA_FOREACH (kind) {
        struct value values[SCHEMA_MAX_COLUMNS] = {0};
        for (size_t i = 0; i < schema_n_columns(kind, format); i++) {
            values[i] = column_is_number(&kind->columns[i])
                            ? (struct value){.number = 1}
                            : (struct value){.bytes = (const uint8_t *)"ab", .size = 2};
        }
        if (kind->since <= format && kind->id > RECORD_ROUTES_PATCH) {
            assert_int_equal(records_put(fabric, kind, values), 0);
        }
    }
}

static void the_kinds_are_in_order(void **state)
{
    size_t seen[SCHEMA_MAX_KINDS] = {0};
    (void)state;
    SCHEMA_FOREACH (kind) {
        assert_in_range(kind->id, 1, SCHEMA_MAX_KINDS - 1);
        assert_int_equal(seen[kind->id]++, 0);
        assert_ptr_equal(schema_kind(kind->id), kind);
        assert_in_range(kind->since, 1, STORE_FORMAT);
        assert_in_range(kind->n_columns, 1, SCHEMA_MAX_COLUMNS);
        assert_true(kind->flags & (BY_MASTER | BY_OPERATOR | BY_SA));
        assert_true(column_is_number(&kind->columns[0]) && kind->columns[0].since == 0);
        for (size_t i = 1; i < kind->n_columns; i++) {
            const struct column *column = &kind->columns[i];
            assert_in_range(column->since, column[-1].since, STORE_FORMAT);
            assert_true(column->since == 0 || (column->since > kind->since && column->size > 0));
        }
    }
}

/* The figure is what release 0.1.0 computes for that state. */
static void a_state_of_format_1_has_the_digest_that_it_always_had(void **state)
{
    struct fabric fabric = {0};
    (void)state;
    fill(&fabric, 1);
    assert_int_equal(digest_update(0, &(struct fabric){0}, &fabric), 0x23168f50c0081b4d);
    fabric_close(&fabric);
}

static void what_format_1_lacks_is_neither_proposed_nor_written(void **state)
{
    struct backup draft = {0}, read = {0};
    struct fabric old = {0};
    struct buffer bytes = {0};
    struct error error;
    (void)state;
    fill(&old, 1);
    fill(&draft.fabric, STORE_FORMAT);
    assert_false(fabric_equal(&draft.fabric, &old));
    backup_encode(&draft, &bytes);
    assert_int_equal(backup_decode(bytes.bytes, bytes.size, "it", &read, &error), 0);
    assert_int_equal(read.format, 1);
    assert_true(fabric_equal(&read.fabric, &old));

    assert_true(records_trim(&draft.fabric, &old));
    assert_true(fabric_equal(&draft.fabric, &old));
    assert_false(records_trim(&draft.fabric, &old));
    assert_int_equal(fabric_require_format(&old, 1, "this", &error), 0);
    assert_true(fabric_require_format(&old, 2, "this", &error) < 0);
    assert_non_null(strstr(error.text, "qsmctl upgrade --confirm"));
    backup_close(&draft);
    backup_close(&read);
    fabric_close(&old);
    buffer_close(&bytes);
}

static unsigned format_of_file(const char *path)
{
    sqlite3 *sqlite;
    sqlite3_stmt *row;
    sqlite3_open(path, &sqlite);
    sqlite3_prepare_v2(sqlite, "PRAGMA user_version", -1, &row, NULL);
    assert_int_equal(sqlite3_step(row), SQLITE_ROW);
    unsigned format = sqlite3_column_int(row, 0);
    sqlite3_finalize(row);
    sqlite3_close(sqlite);
    return format;
}

static void the_database_follows_the_format_of_its_state(void **state)
{
    /* The format that each state names, and the one whose rows it has. */
    static const unsigned steps[][2] = {
        {1, 1}, {STORE_FORMAT, 1}, {STORE_FORMAT, STORE_FORMAT}, {1, 1}};
    char path[] = "/tmp/qsm-database-XXXXXX";
    struct version found = {0};
    struct database *database;
    struct error error;
    (void)state;
    close(mkstemp(path));
    assert_int_equal(database_open(path, &database, &found, &error), 0);
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        struct version wanted = {.index = i + 1, .change = i + 1};
        fill(&wanted.fabric, steps[i][1]);
        fabric_edit_upkeep(&wanted.fabric)->format = steps[i][0];
        assert_int_equal(database_write(database, &found, &wanted, &error), 0);
        database_free(database);
        fabric_close(&found.fabric);
        assert_int_equal(format_of_file(path), steps[i][0]);
        assert_int_equal(database_open(path, &database, &found, &error), 0);
        assert_true(fabric_equal(&found.fabric, &wanted.fabric));
        fabric_close(&wanted.fabric);
    }
    database_free(database);
    fabric_close(&found.fabric);
    unlink(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kinds_are_in_order),
        cmocka_unit_test(a_state_of_format_1_has_the_digest_that_it_always_had),
        cmocka_unit_test(what_format_1_lacks_is_neither_proposed_nor_written),
        cmocka_unit_test(the_database_follows_the_format_of_its_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
