/*
 * A map from 64-bit keys to rows that is cheap to copy and cheap to compare.
 *
 * Copies share their rows until one of them is edited, so a copy is an immutable view that another
 * thread may read or edit, and the difference between two relatives costs time in proportion to
 * what changed. The order of rows depends on their keys alone, so it is the same on every member.
 * NULL is the empty table. A pointer to a row lasts until its table is next changed.
 */
#ifndef QSM_FABRIC_TABLE_H
#define QSM_FABRIC_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table;

/* A row is one zeroed block of plain data, without pointers. */
void *row_new(size_t size) __attribute__((returns_nonnull));
void *row_copy(const void *row) __attribute__((returns_nonnull));
void *row_share(const void *row) __attribute__((returns_nonnull));
void row_free(void *row);
size_t row_size(const void *row);
/* Whether two rows, either of which may be NULL, hold the same bytes. */
bool row_equal(const void *a, const void *b);

struct table *table_share(const struct table *table);
void table_free(struct table *table);

/* Lets a thread that must not stall drop large tables. Once it has freed 'allowance' rows, what it
 * would free next is put aside here, for any thread to free. Starts zeroed. */
struct table_litter {
    size_t allowance;
    struct shard **shards;
    size_t count, capacity;
};

/* From now on the calling thread uses 'litter', or none if that is NULL. */
void table_use_litter(struct table_litter *litter);
void table_litter_close(struct table_litter *litter);

size_t table_count(const struct table *table);
const void *table_get(const struct table *table, uint64_t key);
/* Returns the row for writing, or NULL if there is none. */
void *table_edit(struct table **table, uint64_t key);
/* Takes 'row', and returns it. It stays writable unless it was shared. */
void *table_put(struct table **table, uint64_t key, void *row) __attribute__((returns_nonnull));
/* Returns the row for writing. If there is none, it adds a zeroed one of that size. */
void *table_obtain(struct table **table, uint64_t key, size_t size)
    __attribute__((returns_nonnull));
/* Puts a zeroed row whose first field is a uint64_t, and sets that to the key. */
void *table_add(struct table **table, uint64_t key, size_t size) __attribute__((returns_nonnull));
/* For a table that is only a set of keys. */
void table_mark(struct table **table, uint64_t key);
void table_clear(struct table **table);
void table_remove(struct table **table, uint64_t key);

/* Starts zeroed. Rows may be edited on the way, but none added or removed. */
struct table_cursor {
    uint32_t shard, slot;
    uint64_t key; /* Of the row that was returned last. */
};

const void *table_next(const struct table *table, struct table_cursor *cursor);

/* Declares 'row', a pointer to const 'type', for the loop's body. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TABLE_FOREACH(type, row, table)                                                   \
    for (struct table_cursor row##_at = {0}, *row##_once = &row##_at; row##_once != NULL; \
         row##_once = NULL)                                                               \
        for (const type *row; (row = table_next(table, &row##_at)) != NULL;)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Calls 'visit' for each key whose row differs. A missing row is NULL. */
typedef void table_diff_fn(void *ctx, uint64_t key, const void *old, const void *new);
void table_diff(const struct table *old, const struct table *new, table_diff_fn *visit, void *ctx);

/* Makes 'table' more like 'goal', and calls 'visit' for each change. It stops at a convenient place
 * once it has used up the changes that 'budget' allows. Returns whether the table is now 'goal'. */
bool table_approach(struct table **table, const struct table *goal, size_t *budget,
                    table_diff_fn *visit, void *ctx);

/* For qsort(). */
int table_compare_keys(const void *a, const void *b);
/* Returns the keys in rising order, for the caller to free. */
uint64_t *table_sorted_keys(const struct table *table);

/* Whether the two hold the same rows. */
bool table_equal(const struct table *a, const struct table *b);

#endif
