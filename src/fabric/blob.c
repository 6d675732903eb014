#include "fabric/blob.h"

#include <endian.h>

#include "base/util.h"

enum { CHUNK_SIZE = 128 << 10, CHUNK_BITS = 16, PAIR_SIZE = sizeof(struct blob_pair) };

uint64_t blob_of_chunk(uint64_t id)
{
    return id >> CHUNK_BITS;
}

size_t blob_chunk_size(const struct fabric_chunk *chunk)
{
    return row_size(chunk) - sizeof(*chunk);
}

static uint8_t *add_chunk(struct table **table, uint64_t blob, size_t offset, size_t size)
{
    struct fabric_chunk *chunk = row_new(sizeof(*chunk) + MIN(size - offset, CHUNK_SIZE));
    chunk->id = blob << CHUNK_BITS | offset / CHUNK_SIZE;
    table_put(table, chunk->id, chunk);
    return chunk->bytes;
}

void blob_put(struct table **table, uint64_t blob, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += CHUNK_SIZE) {
        memcpy(add_chunk(table, blob, at, size), (const uint8_t *)bytes + at,
               MIN(size - at, CHUNK_SIZE));
    }
}

void blob_remove(struct table **table, uint64_t blob)
{
    for (uint64_t id = blob << CHUNK_BITS; table_get(*table, id) != NULL; id++) {
        table_remove(table, id);
    }
}

void blob_get(const struct table *table, uint64_t blob, struct buffer *out)
{
    const struct fabric_chunk *chunk;
    for (uint64_t id = blob << CHUNK_BITS; (chunk = table_get(table, id)) != NULL; id++) {
        buffer_put(out, chunk->bytes, blob_chunk_size(chunk));
    }
}

int blob_compare_pairs(const void *a, const void *b)
{
    const struct blob_pair *x = a;
    const struct blob_pair *y = b;
    return x->key != y->key ? order_of(x->key, y->key) : order_of(x->value, y->value);
}

void blob_put_pairs(struct table **table, uint64_t blob, const struct blob_pair *pairs,
                    size_t count)
{
    uint8_t *bytes = NULL;
    for (size_t i = 0; i < count; i++, bytes += PAIR_SIZE) {
        if (i * PAIR_SIZE % CHUNK_SIZE == 0) {
            bytes = add_chunk(table, blob, i * PAIR_SIZE, count * PAIR_SIZE);
        }
        memcpy(bytes, &(struct blob_pair){htobe64(pairs[i].key), htobe64(pairs[i].value)},
               PAIR_SIZE);
    }
}

struct blob_pair blob_pair_at(const struct fabric_chunk *chunk, size_t index)
{
    struct blob_pair pair;
    memcpy(&pair, chunk->bytes + index * PAIR_SIZE, PAIR_SIZE);
    return (struct blob_pair){be64toh(pair.key), be64toh(pair.value)};
}

static bool ends_before(const struct fabric_chunk *chunk, uint64_t key)
{
    return chunk != NULL && blob_chunk_size(chunk) == CHUNK_SIZE &&
           blob_pair_at(chunk, CHUNK_SIZE / PAIR_SIZE - 1).key < key;
}

/* The first chunk that does not end before the key. Steps double until they pass it, then halve. */
static const struct fabric_chunk *seek_chunk(const struct table *table, uint64_t blob, uint64_t key)
{
    uint64_t id = blob << CHUNK_BITS, step = 1;
    for (; ends_before(table_get(table, id + step - 1), key); step *= 2) {
        id += step;
    }
    while ((step /= 2) > 0) {
        id += ends_before(table_get(table, id + step - 1), key) ? step : 0;
    }
    return table_get(table, id);
}

struct blob_cursor blob_seek(const struct table *table, uint64_t blob, uint64_t key)
{
    struct blob_cursor cursor = {table, seek_chunk(table, blob, key), 0};
    for (size_t end = cursor.chunk != NULL ? blob_chunk_size(cursor.chunk) / PAIR_SIZE : 0;
         cursor.index < end;) {
        size_t middle = (cursor.index + end) / 2;
        if (blob_pair_at(cursor.chunk, middle).key < key) {
            cursor.index = middle + 1;
        } else {
            end = middle;
        }
    }
    return cursor;
}

bool blob_next(struct blob_cursor *cursor, struct blob_pair *pair)
{
    while (cursor->chunk != NULL && cursor->index == blob_chunk_size(cursor->chunk) / PAIR_SIZE) {
        cursor->chunk = table_get(cursor->table, cursor->chunk->id + 1);
        cursor->index = 0;
    }
    if (cursor->chunk != NULL) {
        *pair = blob_pair_at(cursor->chunk, cursor->index++);
    }
    return cursor->chunk != NULL;
}
