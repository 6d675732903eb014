#include "counters/history.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"

enum { HOUR_S = 3600, BUSY_TIMEOUT_MS = 10000 };

/* Snapshots are numbered and counted, so that a wrong clock neither empties nor fills the file. A
 * node's 'ports' are, for each, its number, when its totals began, and the totals. */
static const char schema[] =
    "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
    "BEGIN IMMEDIATE;"
    "CREATE TABLE IF NOT EXISTS snapshots (id INTEGER PRIMARY KEY, time_s, is_hourly);"
    "CREATE TABLE IF NOT EXISTS totals (snapshot, guid, ports, PRIMARY KEY (snapshot, guid))"
    " WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS troubles (id INTEGER PRIMARY KEY, rows);";

/* Once 'status' is a failure, nothing more is tried. */
struct file {
    sqlite3 *sqlite;
    int status;
};

static bool check(struct file *file, int status)
{
    if (file->status == SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE) {
        file->status = status;
    }
    return file->status == SQLITE_OK;
}

static struct file open_file(const char *path, int flags)
{
    struct file file = {0};
    if (check(&file, sqlite3_open_v2(path, &file.sqlite, flags | SQLITE_OPEN_READWRITE, NULL))) {
        sqlite3_busy_timeout(file.sqlite, BUSY_TIMEOUT_MS);
    }
    return file;
}

/* Takes 'sql', which comes from malloc(). */
static void execute(struct file *file, char *sql)
{
    if (file->status == SQLITE_OK) {
        check(file, sqlite3_exec(file->sqlite, sql, NULL, NULL, NULL));
    }
    free(sql);
}

static sqlite3_stmt *prepare(struct file *file, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (file->status == SQLITE_OK) {
        check(file, sqlite3_prepare_v2(file->sqlite, sql, -1, &statement, NULL));
    }
    return statement;
}

static bool next_row(struct file *file, sqlite3_stmt *statement)
{
    int status = file->status == SQLITE_OK ? sqlite3_step(statement) : SQLITE_DONE;
    return check(file, status) && status == SQLITE_ROW;
}

/* Binds the bytes to the first parameter, and empties them. */
static void insert(struct file *file, sqlite3_stmt *statement, struct buffer *bytes)
{
    if (file->status == SQLITE_OK) {
        sqlite3_bind_blob64(statement, 1, bytes->bytes, bytes->size, SQLITE_STATIC);
        next_row(file, statement);
        sqlite3_reset(statement);
    }
    bytes->size = 0;
}

static int by_node(const void *a, const void *b)
{
    return order_of((*(const struct port_reading *const *)a)->guid,
                    (*(const struct port_reading *const *)b)->guid);
}

static void save_totals(struct file *file, const struct readings *readings)
{
    size_t count = 0;
    const struct port_reading **sorted = xcalloc(table_count(readings->ports) + 1, sizeof(void *));
    TABLE_FOREACH (struct port_reading, reading, readings->ports) {
        sorted[count++] = reading;
    }
    qsort(sorted, count, sizeof(void *), by_node);
    sqlite3_stmt *put =
        prepare(file, "INSERT INTO totals VALUES ((SELECT max(id) FROM snapshots), ?2, ?1)");
    struct buffer ports = {0};
    for (size_t i = 0; i < count && put != NULL; i++) {
        buffer_put_number(&ports, sorted[i]->number);
        buffer_put_number(&ports, sorted[i]->began_s);
        for (unsigned measure = 0; measure < MEASURES; measure++) {
            buffer_put_number(&ports, sorted[i]->totals[measure]);
        }
        if (i + 1 == count || sorted[i + 1]->guid != sorted[i]->guid) {
            sqlite3_bind_int64(put, 2, (int64_t)sorted[i]->guid);
            insert(file, put, &ports);
        }
    }
    sqlite3_finalize(put);
    buffer_close(&ports);
    free(sorted);
}

static void save_troubles(struct file *file, const struct readings *readings)
{
    struct buffer rows = {0};
    TABLE_FOREACH (struct trouble, trouble, readings->troubles) {
        readings_put_trouble(&rows, trouble);
    }
    sqlite3_stmt *put = prepare(file, "REPLACE INTO troubles VALUES (0, ?1)");
    insert(file, put, &rows);
    sqlite3_finalize(put);
    buffer_close(&rows);
}

/* Takes 'condition', which comes from malloc(). */
static void drop_snapshots(struct file *file, char *condition)
{
    execute(file, xasprintf("DELETE FROM totals WHERE snapshot IN (SELECT id FROM snapshots WHERE "
                            "%s); DELETE FROM snapshots WHERE %s",
                            condition, condition));
    free(condition);
}

static int save(const char *path, const struct readings *readings, uint64_t now_s)
{
    struct file file = open_file(path, SQLITE_OPEN_CREATE);
    long long time_s = (long long)now_s;
    execute(&file, xstrdup(schema));
    drop_snapshots(&file, xasprintf("id = (SELECT max(id) FROM snapshots) AND time_s / %d = %lld",
                                    HISTORY_STEP_S, time_s / HISTORY_STEP_S));
    execute(&file, xasprintf("INSERT INTO snapshots VALUES (NULL, %lld, (SELECT time_s / %d FROM "
                             "snapshots ORDER BY id DESC) IS NOT %lld)",
                             time_s, HOUR_S, time_s / HOUR_S));
    drop_snapshots(&file, xasprintf("id <= (SELECT max(id) FROM snapshots) - %d AND id NOT IN "
                                    "(SELECT id FROM snapshots WHERE is_hourly ORDER BY id DESC "
                                    "LIMIT %d)",
                                    HISTORY_STEPS, HISTORY_HOURS));
    save_totals(&file, readings);
    save_troubles(&file, readings);
    execute(&file, xstrdup("COMMIT"));
    sqlite3_close(file.sqlite);
    return file.status;
}

int history_save(const char *path, const struct readings *readings, uint64_t now_s,
                 struct error *error)
{
    int status = save(path, readings, now_s);
    if ((status == SQLITE_CORRUPT || status == SQLITE_NOTADB) && unlink(path) == 0) {
        status = save(path, readings, now_s);
    }
    return status == SQLITE_OK
               ? 0
               : error_set(error, -EIO, "cannot write %s: %s", path, sqlite3_errstr(status));
}

static struct reader column_reader(sqlite3_stmt *statement, int column)
{
    const uint8_t *bytes = sqlite3_column_blob(statement, column);
    return (struct reader){bytes, (size_t)sqlite3_column_bytes(statement, column), false};
}

static bool next_port(struct reader *ports, struct port_reading *reading)
{
    reading->number = (uint8_t)reader_number(ports);
    reading->began_s = reader_number(ports);
    for (unsigned measure = 0; measure < MEASURES; measure++) {
        reading->totals[measure] = reader_number(ports);
    }
    return !ports->failed;
}

void history_load(const char *path, struct readings *readings)
{
    struct file file = open_file(path, 0);
    sqlite3_stmt *nodes = prepare(
        &file, "SELECT guid, ports FROM totals WHERE snapshot = (SELECT max(id) FROM snapshots)");
    while (next_row(&file, nodes)) {
        struct port_reading reading = {.guid = (uint64_t)sqlite3_column_int64(nodes, 0)};
        for (struct reader ports = column_reader(nodes, 1); next_port(&ports, &reading);) {
            memcpy(table_obtain(&readings->ports, fabric_port_key(reading.guid, reading.number),
                                sizeof(reading)),
                   &reading, sizeof(reading));
        }
    }
    sqlite3_stmt *troubles = prepare(&file, "SELECT rows FROM troubles");
    if (next_row(&file, troubles)) {
        struct reader rows = column_reader(troubles, 0);
        readings_take(readings, rows.next, rows.left);
    }
    sqlite3_finalize(nodes);
    sqlite3_finalize(troubles);
    sqlite3_close(file.sqlite);
}

struct steps {
    struct history_step *all;
    size_t count, capacity;
    struct port_reading last; /* Its 'read_s' is the end of the last step. */
};

static void add_step(struct steps *steps, const struct port_reading *reading, uint64_t time_s)
{
    /* A poller that had never heard of the port has begun its totals again. */
    if (reading->began_s != steps->last.began_s) {
        steps->last = (struct port_reading){.read_s = MAX(reading->began_s, steps->last.read_s)};
    }
    struct history_step step = {steps->last.read_s, MAX(time_s, steps->last.read_s), {0}};
    bool has_any = step.to_s > step.from_s;
    for (unsigned i = 0; i < MEASURES; i++) {
        step.added[i] = reading->totals[i] - MIN(steps->last.totals[i], reading->totals[i]);
        has_any |= step.added[i] > 0;
    }
    if (has_any) {
        ARRAY_APPEND(steps->all, steps->count, steps->capacity, step);
    }
    steps->last = *reading;
    steps->last.read_s = step.to_s;
}

struct history_step *history_of_port(const char *path, const struct port_reading *reading,
                                     size_t *count)
{
    struct steps steps = {0};
    struct file file = path != NULL ? open_file(path, 0) : (struct file){.status = SQLITE_CANTOPEN};
    sqlite3_stmt *snapshots =
        prepare(&file, "SELECT time_s, ports FROM snapshots CROSS JOIN totals "
                       "ON snapshot = id AND guid = ?1 ORDER BY id");
    if (snapshots != NULL) {
        sqlite3_bind_int64(snapshots, 1, (int64_t)reading->guid);
    }
    while (next_row(&file, snapshots)) {
        struct port_reading old = {0};
        for (struct reader ports = column_reader(snapshots, 1); next_port(&ports, &old);) {
            if (old.number == reading->number) {
                add_step(&steps, &old, (uint64_t)sqlite3_column_int64(snapshots, 0));
            }
        }
    }
    sqlite3_finalize(snapshots);
    sqlite3_close(file.sqlite);
    add_step(&steps, reading, reading->read_s);
    *count = steps.count;
    return steps.all;
}
