#include "fabric/table.h"

#include "base/rng.h"
#include "base/util.h"
#include "check.h"

enum { KEYS = 600, COPIES = 4, STEPS = 20000 };

/* A table, and the same as a plain array in which zero means no row. */
struct twin {
    struct table *table;
    uint64_t values[KEYS];
};

static uint64_t key_of(size_t index)
{
    return index % 2 == 0 ? index : rng_mix(index);
}

static void assert_twins_agree(const struct twin *twin)
{
    size_t count = 0;
    size_t listed = 0;
    for (size_t i = 0; i < KEYS; i++) {
        const uint64_t *row = table_get(twin->table, key_of(i));
        assert_int_equal(row != NULL ? *row : 0, twin->values[i]);
        count += row != NULL;
    }
    TABLE_FOREACH (uint64_t, row, twin->table) {
        listed += row == table_get(twin->table, row_at.key);
    }
    assert_int_equal(table_count(twin->table), count);
    assert_int_equal(listed, count);
}

static void follow(void *ctx, uint64_t key, const void *old, const void *new)
{
    assert_true(row_equal(table_get(*(struct table **)ctx, key), old));
    assert_false(row_equal(old, new));
    if (new != NULL) {
        table_put(ctx, key, row_copy(new));
    } else {
        table_remove(ctx, key);
    }
}

static void change(struct twin *twin, struct rng *rng)
{
    size_t i = rng_below(rng, KEYS);
    uint64_t value = rng_below(rng, 4);
    uint64_t *row = rng_below(rng, 2) == 0 ? table_edit(&twin->table, key_of(i)) : NULL;
    if (value == 0) {
        table_remove(&twin->table, key_of(i));
    } else {
        *(row != NULL ? row
                      : (uint64_t *)table_put(&twin->table, key_of(i), row_new(sizeof(value)))) =
            value;
    }
    twin->values[i] = value;
}

static void copies_never_see_each_others_edits_and_their_difference_is_exact(void **state)
{
    static struct twin twins[COPIES];
    struct rng rng = {1};
    (void)state;
    for (int step = 0; step < STEPS; step++) {
        struct twin *twin = &twins[rng_below(&rng, COPIES)];
        struct twin *other = &twins[rng_below(&rng, COPIES)];
        change(twin, &rng);
        if (step % 200 != 0) {
            continue;
        }
        struct table *patched = table_share(twin->table);
        table_diff(twin->table, other->table, follow, &patched);
        assert_true(table_equal(patched, other->table));
        assert_twins_agree(twin);
        assert_twins_agree(other);
        table_free(patched);
        struct table *old = twin->table;
        *twin = *other;
        table_share(twin->table);
        table_free(old);
    }
    for (size_t i = 0; i < COPIES; i++) {
        table_free(twins[i].table);
    }
}

static void the_order_of_rows_depends_on_their_keys_alone(void **state)
{
    struct table *tables[2] = {NULL, NULL};
    struct table_cursor cursors[2] = {{0}, {0}};
    (void)state;
    for (size_t i = 0; i < KEYS; i++) {
        table_put(&tables[0], key_of(i), row_new(0));
        table_put(&tables[1], key_of(KEYS - 1 - i), row_new(0));
    }
    for (size_t i = 0; i < KEYS; i++) {
        assert_non_null(table_next(tables[0], &cursors[0]));
        assert_non_null(table_next(tables[1], &cursors[1]));
        assert_int_equal(cursors[0].key, cursors[1].key);
    }
    table_free(tables[0]);
    table_free(tables[1]);
}

static void patch_row(void *ctx, uint64_t key, const void *old, const void *new)
{
    assert_true(row_equal(table_get(*(struct table **)ctx, key), old));
    if (new != NULL) {
        table_put(ctx, key, row_share(new));
    } else {
        table_remove(ctx, key);
    }
}

static void a_table_approaches_another_in_steps_and_reports_each_change_once(void **state)
{
    enum { ROWS = 3000, BUDGET = 100 };
    struct table *goals[4] = {0}, *table = NULL, *witness = NULL;
    (void)state;
    for (uint64_t key = 0; key < ROWS; key++) {
        table_put(&goals[0], key, row_new(0));
        table_put(&goals[1], key + ROWS / 2, row_new(key % 2));
        table_put(&goals[2], key % 3, row_new(0));
    }
    for (size_t i = 0; i < ARRAY_SIZE(goals); i++) {
        size_t steps = 1;
        for (; !table_approach(&table, goals[i], &(size_t){BUDGET}, patch_row, &witness); steps++) {
            assert_true(table_equal(table, witness));
        }
        assert_true(table == goals[i] && table_equal(table, witness));
        assert_true(goals[i] == NULL || steps > ROWS / BUDGET / 2);
        table_free(goals[i]);
    }
}

static void what_is_past_a_threads_allowance_is_put_aside(void **state)
{
    struct table_litter litter = {.allowance = 100};
    struct table *small = NULL, *large = NULL;
    (void)state;
    for (uint64_t key = 0; key < 3000; key++) {
        table_put(key < 50 ? &small : &large, key, row_new(0));
    }
    table_use_litter(&litter);
    table_free(small);
    assert_true(litter.allowance == 50 && litter.count == 0);
    table_free(large);
    table_use_litter(NULL);
    assert_true(litter.count > 0);
    table_litter_close(&litter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_never_see_each_others_edits_and_their_difference_is_exact),
        cmocka_unit_test(the_order_of_rows_depends_on_their_keys_alone),
        cmocka_unit_test(a_table_approaches_another_in_steps_and_reports_each_change_once),
        cmocka_unit_test(what_is_past_a_threads_allowance_is_put_aside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
