/*
 * For the files that list kinds of record. Each lists one group, whose numbers follow one another,
 * and is named in schema.c. While it lists the columns of a row, ROW is the row's struct tag.
 */
#ifndef QSM_STORE_SCHEMA_LISTS_H
#define QSM_STORE_SCHEMA_LISTS_H

#include "base/util.h"
#include "store/schema.h"

struct record_kinds {
    const struct record_kind *kinds;
    size_t count;
};

/* A column that was added to an older kind. It comes after the older columns, and its zero must
 * mean what the older format meant. */
#define COLUMN_AS_SINCE(since, name, type, member)                                            \
    {                                                                                         \
        name, COLUMN_##type, offsetof(struct ROW, member), sizeof(((struct ROW *)0)->member), \
            since                                                                             \
    }
#define COLUMN_SINCE(since, type, member) COLUMN_AS_SINCE(since, #member, type, member)

#define COLUMN_AS(name, type, member) COLUMN_AS_SINCE(0, name, type, member)
#define COLUMN(type, member) COLUMN_AS(#member, type, member)
#define TAIL(type, member)                                           \
    {                                                                \
        (#member), COLUMN_##type, offsetof(struct ROW, member), 0, 0 \
    }

/* 'table' is a member of struct fabric, and 'row' a struct tag. */
#define KIND(id, since, name, table, row, columns, flags)                           \
    {                                                                               \
        id, name, offsetof(struct fabric, table), sizeof(struct row), since, flags, \
            ARRAY_SIZE(columns), columns                                            \
    }

#endif
