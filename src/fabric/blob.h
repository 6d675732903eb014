/*
 * Strings of bytes that are too long for one record, cut into the rows of a table. A table may hold
 * many, each under a number of at most 48 bits. An empty blob has no rows.
 */
#ifndef QSM_FABRIC_BLOB_H
#define QSM_FABRIC_BLOB_H

#include "base/buffer.h"
#include "fabric/table.h"

/* Keyed by 'id': the blob's number times 65,536, plus the chunk's. */
struct fabric_chunk {
    uint64_t id;
    uint8_t bytes[];
};

uint64_t blob_of_chunk(uint64_t id);
size_t blob_chunk_size(const struct fabric_chunk *chunk);

/* There must be no such blob yet. */
void blob_put(struct table **table, uint64_t blob, const void *bytes, size_t size);
void blob_remove(struct table **table, uint64_t blob);
/* Appends the whole blob to 'out'. */
void blob_get(const struct table *table, uint64_t blob, struct buffer *out);

/* A blob can also hold a sorted list of these, which is searched where it lies. */
struct blob_pair {
    uint64_t key, value;
};

/* Orders pairs by key and then by value, for qsort(). */
int blob_compare_pairs(const void *a, const void *b);
void blob_put_pairs(struct table **table, uint64_t blob, const struct blob_pair *pairs,
                    size_t count);

struct blob_pair blob_pair_at(const struct fabric_chunk *chunk, size_t index);

struct blob_cursor {
    const struct table *table;
    const struct fabric_chunk *chunk;
    size_t index;
};

/* Goes to the first pair whose key is at least 'key'. */
struct blob_cursor blob_seek(const struct table *table, uint64_t blob, uint64_t key);
/* Returns false at the end. */
bool blob_next(struct blob_cursor *cursor, struct blob_pair *pair);

#endif
