/*
 * The stored format: every kind of record, as a list of columns.
 *
 * The log, snapshots and SQLite all work from these lists, so a new table of the model needs one
 * more list and nothing else. Numbers of kinds and the order of columns are part of the format.
 *
 * A state is stored in the format that it names itself (fabric_format()). Kinds and columns of a
 * later format are left out, and read back as no rows and as zeros.
 */
#ifndef QSM_STORE_SCHEMA_H
#define QSM_STORE_SCHEMA_H

#include "base/buffer.h"
#include "base/error.h"
#include "fabric/fabric.h"

enum {
    STORE_FORMAT = 2, /* The newest. Every one from 1 up to it can be read and written. */
    SCHEMA_MAX_COLUMNS = 64,
    SCHEMA_MAX_KINDS = 512,
};

enum column_type {
    COLUMN_NUMBER, /* Unsigned, of 1, 2, 4 or 8 bytes. */
    COLUMN_GUID,   /* A number that SQLite holds as hexadecimal text. */
    COLUMN_STRING, /* A char array that always ends in a NUL. */
    COLUMN_TEXT,   /* Bytes that SQLite holds as text, stored without the zeros at their end. */
    COLUMN_BYTES,  /* Bytes, likewise. */
    COLUMN_PORT_INFO,
    COLUMN_SWITCH_INFO,
    COLUMN_TAIL,      /* The rest of the row, of any length. */
    COLUMN_TAIL_KEYS, /* The same, of 16-bit numbers. */
    COLUMN_SHOWN,     /* A number out of another column, written to SQLite for people alone. */
};

struct column {
    const char *name;
    enum column_type type;
    size_t offset, size;
    unsigned since; /* The first format that has it, if that is later than its kind's. */
};

/* What is special about a table. */
enum kind_flag {
    /* Who writes it: one of these at least. */
    BY_MASTER = 1 << 0,
    BY_OPERATOR = 1 << 1,
    BY_SA = 1 << 2, /* For hosts. So what a degraded master wrote is merged (member/merge.c). */

    IS_CONFIGURATION = 1 << 3, /* A comparison of backups says so if it differs. */
    NEEDS_NO_PLAN = 1 << 4,    /* An operator's edit of it gives the master nothing to do. */
    NOT_RESTORED = 1 << 5,     /* It held only for the cluster and the moment of the backup. */
};

struct record_kind {
    unsigned id;
    const char *name; /* Of its table in SQLite; NULL if it only ever travels in the log. */
    size_t table;     /* Offset in struct fabric. The first column is the key there. */
    size_t size;      /* Of a row, unless it has a tail. */
    unsigned since;   /* The first format that has it. */
    unsigned flags;   /* enum kind_flag */
    size_t n_columns;
    const struct column *columns;
};

/* Kinds that are not simply one row of one table. */
enum { RECORD_NODE = 1, RECORD_PORT, RECORD_ADDRESS, RECORD_ROUTES, RECORD_ROUTES_PATCH };

/* Blocks of a forwarding table that changed. A new 'size' fills the table with "no route". */
struct routes_patch {
    uint64_t guid;
    uint32_t rank;
    uint8_t lost[BITS_SIZE(256)], spare[BITS_SIZE(256)];
    uint32_t size, first_lid;
    uint8_t ports[];
};

/* Returns NULL if there is no such kind. */
const struct record_kind *schema_kind(uint64_t id);

/* From NULL through every kind to NULL. A node's kind comes before its ports'. */
const struct record_kind *schema_next(const struct record_kind *kind);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define SCHEMA_FOREACH(kind) \
    for (const struct record_kind *kind = NULL; (kind = schema_next(kind)) != NULL;)
/* NOLINTEND(bugprone-macro-parentheses) */

/* How many of the kind's columns, from the first on, that format has. */
size_t schema_n_columns(const struct record_kind *kind, unsigned format);

/* The kind's table in 'fabric', which may be changed only if 'fabric' may. */
struct table **schema_table(const struct fabric *fabric, const struct record_kind *kind);

/* The format in which 'fabric' is stored. */
unsigned schema_format(const struct fabric *fabric);

/* Whether the master has something to do about an operator's edit that leads from 'old' to 'new'.
 */
bool schema_edit_needs_plan(const struct fabric *old, const struct fabric *new);

/* Refuses a format that this release cannot read, with -EPROTO. 'what' is the one that has it. */
int schema_check_format(uint64_t format, const char *what, struct error *error);

/* What a column holds: 'number' if column_is_number(), or else bytes. */
struct value {
    uint64_t number;
    const uint8_t *bytes;
    size_t size;
};

bool column_is_number(const struct column *column);

/* Reads a column of 'record', which is 'size' bytes long. The result may lie in 'scratch'. */
struct value column_get(const struct column *column, const void *record, size_t size,
                        struct buffer *scratch);

/* Makes a row from one value for each column. Returns NULL if one does not fit. */
void *record_build(const struct record_kind *kind, const struct value *values);

#endif
