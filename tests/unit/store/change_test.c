/* Any state, and any step between two states, comes back the same from the log and from SQLite. */
#include "store/change.h"

#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/rng.h"
#include "check.h"
#include "fabric/registry.h"
#include "store/database.h"
#include "store/records.h"

enum { KEYS = 12 };

static void random_value(const struct column *column, struct rng *rng, uint8_t *room,
                         struct value *value)
{
    size_t most = column->size - (column->type == COLUMN_STRING);
    *value = (struct value){.bytes = room};
    if (column_is_number(column)) {
        value->number = rng_next(rng) >> (64 - 8 * column->size);
    } else if (column->type == COLUMN_PORT_INFO || column->type == COLUMN_SWITCH_INFO) {
        value->size =
            (column->type == COLUMN_PORT_INFO ? &mad_port_info_layout : &mad_switch_info_layout)
                ->wire_size;
    } else {
        value->size = column->size > 0 ? rng_below(rng, MIN(most, 255) + 1)
                                       : MAD_LFT_BLOCK_SIZE * rng_below(rng, 4);
    }
    for (size_t i = 0; i < value->size; i++) {
        room[i] = column->type == COLUMN_TAIL ? rng_below(rng, 100) == 0
                                              : (uint8_t)(1 + rng_below(rng, 255));
    }
}

/* Puts or removes one record of any kind. Those that make no sense are refused, which is fine. */
static void mutate(struct fabric *fabric, struct rng *rng)
{
    const struct record_kind *kind = schema_next(NULL);
    for (uint64_t skips = rng_below(rng, 96); skips > 0; skips--) {
        kind = schema_next(kind);
    }
    static uint8_t rooms[SCHEMA_MAX_COLUMNS][256];
    struct value values[SCHEMA_MAX_COLUMNS] = {0};
    if (kind == NULL || kind->name == NULL) {
        return;
    }
    for (size_t i = 0; i < kind->n_columns; i++) {
        random_value(&kind->columns[i], rng, rooms[i], &values[i]);
    }
    uint64_t key = values[0].number = 1 + rng_below(rng, KEYS);
    if (kind->id == RECORD_NODE || kind->id == RECORD_PORT) {
        values[kind->id == RECORD_NODE ? 2 : 1].number %= 3; /* The number of ports, or the port. */
    } else if (kind->id == RECORD_ADDRESS) {
        values[1].number = 4 * (key + KEYS * rng_below(rng, 2));
        values[2].number %= 3;
    }
    if (rng_below(rng, 4) == 0) {
        records_remove(fabric, kind, key);
    } else {
        records_put(fabric, kind, values);
    }
}

static void step(struct version *version, struct rng *rng)
{
    fabric_edit_upkeep(&version->fabric)->format = STORE_FORMAT;
    for (int i = 0; i < 400; i++) {
        mutate(&version->fabric, rng);
    }
    version->change++;
    version->index += 100;
}

/* Gives the follower the first 'most' entries, and returns how many there are. */
static size_t feed(struct follower *follower, const struct buffer *entries, uint64_t index,
                   size_t most)
{
    struct reader reader = {entries->bytes, entries->size, false};
    struct error error;
    size_t count = 0;
    size_t size;
    for (const uint8_t *entry; (entry = change_next_entry(&reader, &size)) != NULL; count++) {
        assert_in_range(size, 1, 1000000);
        assert_int_equal(
            count < most ? follower_apply(follower, index + count, entry, size, &error) : 0, 0);
    }
    return count;
}

static void a_follower_and_a_snapshot_arrive_at_the_leaders_state(void **state)
{
    struct version leader = {0};
    struct follower follower = {0};
    struct rng rng = {1};
    struct error error;
    (void)state;
    for (int i = 0; i < 100; i++) {
        struct buffer entries = {0};
        struct buffer image = {0};
        struct follower restored = {0};
        step(&leader, &rng);
        change_encode(&follower.current.fabric, &leader.fabric, leader.change, &entries);
        feed(&follower, &entries, leader.index, SIZE_MAX);
        assert_true(fabric_equal(&follower.current.fabric, &leader.fabric));
        change_encode_snapshot(&leader, &image);
        assert_int_equal(follower_restore(&restored, image.bytes, image.size, &error), 0);
        assert_true(fabric_equal(&restored.current.fabric, &leader.fabric));
        assert_int_equal(restored.current.change, leader.change);
        follower_close(&restored);
        buffer_close(&entries);
        buffer_close(&image);
    }
    follower_close(&follower);
    fabric_close(&leader.fabric);
}

/* Tables that do not compress, and fill several entries. */
static void put_large_tables(struct fabric *fabric, struct rng *rng)
{
    for (uint64_t guid = 1; guid <= 50; guid++) {
        struct fabric_routes *routes = table_put(
            &fabric->routes, guid, row_new(offsetof(struct fabric_routes, ports) + 0xC000));
        routes->guid = guid;
        for (size_t lid = 0; lid < 0xC000; lid++) {
            routes->ports[lid] = (uint8_t)rng_next(rng);
        }
    }
}

/* A foreign master may have given a group the last MLID, and a switch may have 254 ports. */
static void the_longest_record_fits_whatever_comes_before_it(void **state)
{
    enum { LONGEST = 0x4000 * 16 * sizeof(uint16_t) };
    struct fabric large = {0};
    struct follower follower = {0};
    struct buffer entries = {0};
    (void)state;
    for (uint64_t guid = 1; guid <= 6; guid++) {
        size_t size = guid % 2 == 0 ? LONGEST : LONGEST / 4 * 3;
        struct fabric_tree *tree = table_put(&large.trees, guid, row_new(sizeof(*tree) + size));
        tree->guid = guid;
        memset(tree->masks, (int)guid, size);
    }
    change_encode(&follower.current.fabric, &large, 1, &entries);
    feed(&follower, &entries, 1, SIZE_MAX);
    assert_true(fabric_equal(&follower.current.fabric, &large));
    buffer_close(&entries);
    follower_close(&follower);
    fabric_close(&large);
}

static void a_large_change_takes_effect_with_its_last_entry_or_not_at_all(void **state)
{
    struct fabric large = {0};
    struct follower follower = {0};
    struct buffer entries[3] = {{0}};
    (void)state;
    put_large_tables(&large, &(struct rng){1});
    change_encode(&follower.current.fabric, &large, 1, &entries[0]);
    size_t count = feed(&follower, &entries[0], 1, 0);
    assert_true(count > 2);
    feed(&follower, &entries[0], 1, count - 1);
    assert_null(follower.current.fabric.routes);

    /* Its leader has died, and the next one's change must not complete it. */
    change_encode(&large, &large, 1, &entries[1]);
    feed(&follower, &entries[1], 100, SIZE_MAX);
    assert_null(follower.current.fabric.routes);
    assert_int_equal(follower.current.index, 100);

    /* Nor is a change applied if its ID has been seen. */
    feed(&follower, &entries[0], 200, SIZE_MAX);
    assert_null(follower.current.fabric.routes);

    change_encode(&follower.current.fabric, &large, 2, &entries[2]);
    feed(&follower, &entries[2], 300, SIZE_MAX);
    assert_true(fabric_equal(&follower.current.fabric, &large));
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
        buffer_close(&entries[i]);
    }
    follower_close(&follower);
    fabric_close(&large);
}

static void a_changed_table_travels_as_its_changed_block(void **state)
{
    struct fabric old = {0};
    struct fabric new = {0};
    struct buffer entries = {0};
    (void)state;
    put_large_tables(&old, &(struct rng){1});
    fabric_assign(&new, &old);
    ((struct fabric_routes *)table_edit(&new.routes, 7))->ports[1000]++;
    change_encode(&old, &new, 1, &entries);
    assert_in_range(entries.size, MAD_LFT_BLOCK_SIZE, 2 * MAD_LFT_BLOCK_SIZE);
    buffer_close(&entries);
    fabric_close(&old);
    fabric_close(&new);
}

static void a_cut_or_newer_snapshot_is_refused_and_changes_nothing(void **state)
{
    struct version version = {0};
    struct follower follower = {0};
    struct buffer image = {0};
    struct error error;
    (void)state;
    step(&version, &(struct rng){2});
    change_encode_snapshot(&version, &image);
    for (size_t size = 0; size < image.size; size += 7) {
        assert_true(follower_restore(&follower, image.bytes, size, &error) < 0);
    }
    image.bytes[0] = 99;
    assert_true(follower_restore(&follower, image.bytes, image.size, &error) < 0);
    assert_non_null(strstr(error.text, "stored format 99"));
    assert_true(fabric_equal(&follower.current.fabric, &(struct fabric){0}));
    buffer_close(&image);
    fabric_close(&version.fabric);
}

static void the_database_opens_as_it_was_written_and_refuses_a_newer_format(void **state)
{
    char path[] = "/tmp/qsm-database-XXXXXX";
    struct version wanted = {0};
    struct rng rng = {3};
    struct database *database;
    struct error error;
    sqlite3 *sqlite;
    (void)state;
    close(mkstemp(path));
    for (int i = 0; i < 20; i++) {
        struct version found = {0};
        assert_int_equal(database_open(path, &database, &found, &error), 0);
        assert_true(fabric_equal(&found.fabric, &wanted.fabric));
        assert_int_equal(found.index, wanted.index);
        assert_int_equal(found.change, wanted.change);
        step(&wanted, &rng);
        assert_int_equal(database_write(database, &found, &wanted, &error), 0);
        database_free(database);
        fabric_close(&found.fabric);
    }
    fabric_close(&wanted.fabric);
    sqlite3_open(path, &sqlite);
    assert_int_equal(sqlite3_exec(sqlite, "PRAGMA user_version = 99", NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(sqlite);
    assert_true(database_open(path, &database, &wanted, &error) < 0);
    assert_non_null(strstr(error.text, "stored format 99"));
    unlink(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_follower_and_a_snapshot_arrive_at_the_leaders_state),
        cmocka_unit_test(the_longest_record_fits_whatever_comes_before_it),
        cmocka_unit_test(a_large_change_takes_effect_with_its_last_entry_or_not_at_all),
        cmocka_unit_test(a_changed_table_travels_as_its_changed_block),
        cmocka_unit_test(a_cut_or_newer_snapshot_is_refused_and_changes_nothing),
        cmocka_unit_test(the_database_opens_as_it_was_written_and_refuses_a_newer_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
