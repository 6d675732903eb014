/*
 * For the files that list kinds of record. Each lists one group, numbered on from one more than a
 * multiple of SCHEMA_GROUP_SIZE. While it lists the columns of a row, ROW is the row's struct tag.
 */
#ifndef QSM_STORE_SCHEMA_LISTS_H
#define QSM_STORE_SCHEMA_LISTS_H

#include "base/util.h"
#include "store/schema.h"

enum { SCHEMA_GROUP_SIZE = 32 };

struct record_kinds {
    const struct record_kind *kinds;
    size_t count;
};

extern const struct record_kinds schema_policy_kinds; /* From 33. */
extern const struct record_kinds schema_routes_kinds; /* From 65. */
extern const struct record_kinds schema_upkeep_kinds; /* From 97. */

#define COLUMN_AS(name, type, member)                                                        \
    {                                                                                        \
        name, COLUMN_##type, offsetof(struct ROW, member), sizeof(((struct ROW *)0)->member) \
    }
#define COLUMN(type, member) COLUMN_AS(#member, type, member)
#define TAIL(type, member)                                      \
    {                                                           \
#member, COLUMN_##type, offsetof(struct ROW, member), 0 \
    }

#define KIND(id, name, table, size, n_keys, columns)                                         \
    {                                                                                        \
        id, name, offsetof(struct fabric, table), size, n_keys, ARRAY_SIZE(columns), columns \
    }

#endif
