#include "store/database.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "store/digest.h"
#include "store/records.h"

enum { BUSY_TIMEOUT_MS = 60000, KEY_TEXT_SIZE = sizeof("0xffff ") - 1 };

struct database {
    sqlite3 *sqlite;
    char *path;
    sqlite3_stmt *put[SCHEMA_MAX_KINDS],
        *remove[SCHEMA_MAX_KINDS]; /* By kind, prepared on first use. */
    struct buffer scratch, text;
    uint64_t digest;
    unsigned format; /* Of its tables. It follows that of the state in them. */
    int status;      /* The first failure. Once there is one, nothing more is tried. */
    char cause[sizeof(struct error)];
};

static bool fail(struct database *db, int status, const char *cause)
{
    if (db->status == SQLITE_OK) {
        db->status = status;
        snprintf(db->cause, sizeof(db->cause), "%s", cause);
    }
    return false;
}

/* Takes the result of an SQLite call, and tells whether all is still well. */
static bool check(struct database *db, int status)
{
    if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE) {
        int cause = status == SQLITE_IOERR ? sqlite3_system_errno(db->sqlite) : 0;
        return fail(db, cause == ENOSPC || cause == EDQUOT ? SQLITE_FULL : status,
                    sqlite3_errmsg(db->sqlite));
    }
    return db->status == SQLITE_OK;
}

static void execute(struct database *db, const char *sql)
{
    if (db->status == SQLITE_OK) {
        check(db, sqlite3_exec(db->sqlite, sql, NULL, NULL, NULL));
    }
}

/* Takes 'sql', which comes from sqlite3_mprintf() or sqlite3_str_finish(). */
static sqlite3_stmt *prepare(struct database *db, char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (db->status == SQLITE_OK) {
        check(db, sqlite3_prepare_v2(db->sqlite, sql, -1, &statement, NULL));
    }
    sqlite3_free(sql);
    return statement;
}

static bool step(struct database *db, sqlite3_stmt *statement)
{
    int status = db->status == SQLITE_OK ? sqlite3_step(statement) : SQLITE_DONE;
    return check(db, status) && status == SQLITE_ROW;
}

static void run_once(struct database *db, char *sql)
{
    sqlite3_stmt *statement = prepare(db, sql);
    step(db, statement);
    sqlite3_finalize(statement);
}

static int64_t query_number(struct database *db, const char *sql)
{
    sqlite3_stmt *statement = prepare(db, sqlite3_mprintf("%s", sql));
    int64_t number = step(db, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return number;
}

static const char *sql_type(enum column_type type)
{
    switch (type) {
    case COLUMN_NUMBER:
    case COLUMN_SHOWN:
        return "INTEGER";
    case COLUMN_GUID:
    case COLUMN_STRING:
    case COLUMN_TEXT:
    case COLUMN_TAIL_KEYS:
        return "TEXT";
    default:
        return "BLOB";
    }
}

static bool has_table(const struct database *db, const struct record_kind *kind)
{
    return kind->name != NULL && kind->since <= db->format;
}

static void forget_statements(struct database *db)
{
    for (size_t i = 0; i < SCHEMA_MAX_KINDS; i++) {
        sqlite3_finalize(db->put[i]);
        sqlite3_finalize(db->remove[i]);
        db->put[i] = db->remove[i] = NULL;
    }
}

static void append_key(sqlite3_str *sql, const struct record_kind *kind)
{
    sqlite3_str_appendf(sql, "(%s%s)", kind->columns[0].name,
                        kind->id == RECORD_PORT ? ", number" : "");
}

/* Within a transaction, replaces all tables of rows with empty ones of 'format'. */
static void create_tables(struct database *db, unsigned format)
{
    forget_statements(db);
    db->format = format;
    SCHEMA_FOREACH (kind) {
        if (kind->name != NULL) {
            run_once(db, sqlite3_mprintf("DROP TABLE IF EXISTS %s", kind->name));
        }
        if (!has_table(db, kind)) {
            continue;
        }
        sqlite3_str *sql = sqlite3_str_new(db->sqlite);
        sqlite3_str_appendf(sql, "CREATE TABLE %s (", kind->name);
        for (size_t i = 0; i < schema_n_columns(kind, format); i++) {
            sqlite3_str_appendf(sql, "%s %s, ", kind->columns[i].name,
                                sql_type(kind->columns[i].type));
        }
        sqlite3_str_appendall(sql, "PRIMARY KEY ");
        append_key(sql, kind);
        sqlite3_str_appendall(sql, ")");
        run_once(db, sqlite3_str_finish(sql));
    }
    run_once(db, sqlite3_mprintf("PRAGMA user_version = %u", format));
}

/* Reads "0xffff 0x8001" into the stored form of a list of keys. */
static bool parse_keys(const char *text, struct buffer *bytes)
{
    bytes->size = 0;
    for (char *end; *text != '\0'; text = end) {
        unsigned long key = strtoul(text, &end, 16);
        if (end == text || key > UINT16_MAX) {
            return false;
        }
        buffer_put(bytes, (uint8_t[]){key >> 8, key & 0xFF}, sizeof(uint16_t));
    }
    return true;
}

static bool read_value(struct database *db, sqlite3_stmt *row, int at, enum column_type type,
                       struct value *value)
{
    *value = (struct value){0};
    if (type == COLUMN_NUMBER || type == COLUMN_SHOWN) {
        value->number = (uint64_t)sqlite3_column_int64(row, at);
        return true;
    }
    if (type != COLUMN_GUID && type != COLUMN_TAIL_KEYS) {
        value->bytes = sqlite3_column_blob(row, at);
        value->size = sqlite3_column_bytes(row, at);
        return true;
    }
    const char *text = (const char *)sqlite3_column_text(row, at);
    if (type == COLUMN_GUID) {
        return text != NULL && text_to_number(text, UINT64_MAX, &value->number) == 0;
    }
    bool parsed = text != NULL && parse_keys(text, &db->scratch);
    *value = (struct value){.bytes = db->scratch.bytes, .size = db->scratch.size};
    return parsed;
}

static void load_table(struct database *db, const struct record_kind *kind, struct fabric *fabric)
{
    sqlite3_stmt *row = prepare(db, sqlite3_mprintf("SELECT * FROM %s", kind->name));
    size_t count = schema_n_columns(kind, db->format);
    struct value values[SCHEMA_MAX_COLUMNS] = {0};
    while (step(db, row)) {
        bool valid = sqlite3_column_count(row) == (int)count;
        for (size_t i = 0; valid && i < count; i++) {
            valid = read_value(db, row, (int)i, kind->columns[i].type, &values[i]);
        }
        if (!valid || records_put(fabric, kind, values) < 0) {
            char cause[96];
            snprintf(cause, sizeof(cause), "a row of table %s is damaged", kind->name);
            fail(db, SQLITE_CORRUPT, cause);
        }
    }
    sqlite3_finalize(row);
}

/* The stored digest also covers how far the log was applied. */
static uint64_t digest_applied(uint64_t digest, const struct version *version)
{
    return digest + version->index + (version->change << 32);
}

static void load(struct database *db, struct version *version)
{
    int64_t format = query_number(db, "PRAGMA user_version");
    struct error refusal;
    if (format != 0 && schema_check_format(format, "it", &refusal) < 0) {
        fail(db, SQLITE_MISMATCH, refusal.text);
    }
    /* The log makes a change durable, so a commit here need not wait for the disk. */
    execute(db, format == 0 ? "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL"
                            : "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
    if (format == 0) {
        execute(db,
                "BEGIN; CREATE TABLE applied (log_index INTEGER, change INTEGER, digest INTEGER);"
                "INSERT INTO applied VALUES (0, 0, 0)");
        create_tables(db, schema_format(&version->fabric));
        /* Until now there was nothing to lose. */
        execute(db, "COMMIT; PRAGMA synchronous = NORMAL");
        return;
    }
    db->format = (unsigned)format;
    version->index = query_number(db, "SELECT log_index FROM applied");
    version->change = query_number(db, "SELECT change FROM applied");
    SCHEMA_FOREACH (kind) {
        if (has_table(db, kind)) {
            load_table(db, kind, &version->fabric);
        }
    }
    db->digest = query_number(db, "SELECT digest FROM applied");
    /* A newer release's state has columns that we lack. The caller refuses it for that. */
    if (db->status == SQLITE_OK && fabric_format(&version->fabric) <= STORE_FORMAT &&
        db->digest !=
            digest_applied(digest_update(0, &(struct fabric){0}, &version->fabric), version)) {
        fail(db, SQLITE_CORRUPT, "its rows are not those that were written");
    }
    db->digest -= digest_applied(0, version);
}

static int errno_of(const struct database *db)
{
    /* A table that is missing, or that there should not be, is a plain error to SQLite. */
    return db->status == SQLITE_CORRUPT || db->status == SQLITE_NOTADB || db->status == SQLITE_ERROR
               ? -EUCLEAN
           : db->status == SQLITE_FULL ? -ENOSPC
                                       : -EIO;
}

int database_open(const char *path, struct database **database, struct version *version,
                  struct error *error)
{
    struct database *db = xcalloc(1, sizeof(*db));
    db->path = xstrdup(path);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI;
    if (check(db, sqlite3_open_v2(path, &db->sqlite, flags, NULL))) {
        sqlite3_busy_timeout(db->sqlite, BUSY_TIMEOUT_MS);
        load(db, version);
    }
    if (db->status != SQLITE_OK) {
        error_format(error, "cannot open the database %s: %s", path, db->cause);
        fabric_close(&version->fabric);
        int rc = errno_of(db);
        database_free(db);
        return rc;
    }
    *database = db;
    return 0;
}

void database_free(struct database *database)
{
    if (database == NULL) {
        return;
    }
    forget_statements(database);
    sqlite3_close(database->sqlite);
    buffer_close(&database->scratch);
    buffer_close(&database->text);
    free(database->path);
    free(database);
}

static int bind_keys(struct database *db, sqlite3_stmt *statement, int at, struct value value)
{
    size_t count = value.size / sizeof(uint16_t);
    db->text.size = 0;
    char *text = (char *)buffer_extend(&db->text, count * KEY_TEXT_SIZE + 1);
    for (size_t i = 0; i < count; i++) {
        snprintf(text + i * KEY_TEXT_SIZE, KEY_TEXT_SIZE + 1, "0x%04x ",
                 (uint16_t)mad_get_bits(value.bytes, i * 16, 16));
    }
    int length = count > 0 ? (int)(count * KEY_TEXT_SIZE - 1) : 0;
    return sqlite3_bind_text(statement, at, text, length, SQLITE_TRANSIENT);
}

static int bind_value(struct database *db, sqlite3_stmt *statement, int at, enum column_type type,
                      struct value value)
{
    char guid[sizeof("0x0123456789abcdef")];
    switch (type) {
    case COLUMN_NUMBER:
    case COLUMN_SHOWN:
        return sqlite3_bind_int64(statement, at, (sqlite3_int64)value.number);
    case COLUMN_GUID:
        snprintf(guid, sizeof(guid), GUID_FMT, value.number);
        return sqlite3_bind_text(statement, at, guid, -1, SQLITE_TRANSIENT);
    case COLUMN_STRING:
    case COLUMN_TEXT:
        return sqlite3_bind_text(statement, at, (const char *)value.bytes, (int)value.size,
                                 SQLITE_TRANSIENT);
    case COLUMN_TAIL_KEYS:
        return bind_keys(db, statement, at, value);
    default:
        return sqlite3_bind_blob(statement, at, value.bytes, (int)value.size, SQLITE_TRANSIENT);
    }
}

static void write_put(void *ctx, const struct record_kind *kind, const void *record, size_t size)
{
    struct database *db = ctx;
    size_t count = schema_n_columns(kind, db->format);
    if (db->put[kind->id] == NULL) {
        sqlite3_str *sql = sqlite3_str_new(db->sqlite);
        sqlite3_str_appendf(sql, "INSERT INTO %s VALUES (?", kind->name);
        for (size_t i = 1; i < count; i++) {
            sqlite3_str_appendall(sql, ", ?");
        }
        /* Unlike a replacement, an update of a long row writes only the pages that differ. */
        sqlite3_str_appendall(sql, ") ON CONFLICT ");
        append_key(sql, kind);
        sqlite3_str_appendall(sql, count > 1 ? " DO UPDATE SET " : " DO NOTHING");
        for (size_t i = 1; i < count; i++) {
            sqlite3_str_appendf(sql, "%s%s = excluded.%s", i > 1 ? ", " : "", kind->columns[i].name,
                                kind->columns[i].name);
        }
        db->put[kind->id] = prepare(db, sqlite3_str_finish(sql));
    }
    sqlite3_stmt *statement = db->put[kind->id];
    for (size_t i = 0; i < count && db->status == SQLITE_OK; i++) {
        const struct column *column = &kind->columns[i];
        check(db, bind_value(db, statement, (int)i + 1, column->type,
                             column_get(column, record, size, &db->scratch)));
    }
    step(db, statement);
    sqlite3_reset(statement);
}

static void write_remove(void *ctx, const struct record_kind *kind, uint64_t key)
{
    struct database *db = ctx;
    if (db->remove[kind->id] == NULL) {
        db->remove[kind->id] = prepare(
            db, sqlite3_mprintf("DELETE FROM %s WHERE %s = ?", kind->name, kind->columns[0].name));
    }
    sqlite3_stmt *statement = db->remove[kind->id];
    if (db->status == SQLITE_OK) {
        check(db,
              bind_value(db, statement, 1, kind->columns[0].type, (struct value){.number = key}));
    }
    step(db, statement);
    sqlite3_reset(statement);
}

int database_write(struct database *database, const struct version *old, const struct version *new,
                   struct error *error)
{
    /* All else that a power cut takes from the database comes back from the log. */
    execute(database, fabric_becomes_partitioned(&old->fabric, &new->fabric)
                          ? "PRAGMA synchronous = FULL"
                          : "PRAGMA synchronous = NORMAL");
    execute(database, "BEGIN IMMEDIATE");
    unsigned old_format = database->format;
    bool migrates = schema_format(&new->fabric) != old_format;
    if (migrates) {
        create_tables(database, schema_format(&new->fabric));
    }
    records_diff(migrates ? &(struct fabric){0} : &old->fabric, &new->fabric,
                 &(struct record_sink){database, database->format, false, write_put, write_remove});
    uint64_t digest = digest_update(database->digest, &old->fabric, &new->fabric);
    run_once(database,
             sqlite3_mprintf("UPDATE applied SET log_index = %lld, change = %lld, digest = %lld",
                             (sqlite3_int64) new->index, (sqlite3_int64) new->change,
                             (sqlite3_int64)digest_applied(digest, new)));
    execute(database, "COMMIT");
    sqlite3_db_release_memory(database->sqlite); /* The kernel caches the same pages. */
    if (database->status == SQLITE_OK) {
        database->digest = digest;
        return 0;
    }
    int rc = errno_of(database);
    error_format(error, "cannot write the database %s: %s", database->path, database->cause);
    if (rc == -ENOSPC) {
        sqlite3_exec(database->sqlite, "ROLLBACK", NULL, NULL, NULL); /* Unless SQLite has. */
        database->status = SQLITE_OK;
        database->format = old_format;
        forget_statements(database);
    }
    return rc;
}

uint64_t database_digest(const struct database *database)
{
    return database->digest;
}
