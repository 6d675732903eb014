/* Two levels: a key's hash picks a shard, which is a sorted array. Tables, shards and rows are all
 * counted, and whatever is shared is copied on the way down to an edit. */
#include "fabric/table.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

enum { SHARD_BITS = 8, N_SHARDS = 1 << SHARD_BITS, WORD_BITS = 64 };

struct row {
    atomic_uint refs;
    uint32_t size;
    alignas(uint64_t) char data[];
};

struct slot {
    uint64_t key;
    void *row;
};

struct shard {
    atomic_uint refs;
    uint32_t count;
    struct slot slots[];
};

struct table {
    atomic_uint refs;
    size_t count;
    uint64_t used[N_SHARDS / WORD_BITS]; /* Shards that exist, so that small tables stay quick. */
    struct shard *shards[N_SHARDS];
};

static struct row *header_of(const void *row)
{
    return CONTAINER_OF(row, struct row, data);
}

void *row_new(size_t size)
{
    struct row *row = xcalloc(1, sizeof(*row) + size);
    row->refs = 1;
    row->size = (uint32_t)size;
    return row->data;
}

void *row_copy(const void *row)
{
    return memcpy(row_new(row_size(row)), row, row_size(row));
}

void *row_share(const void *row)
{
    header_of(row)->refs++;
    return (void *)row;
}

void row_free(void *row)
{
    if (row != NULL && --header_of(row)->refs == 0) {
        free(header_of(row));
    }
}

size_t row_size(const void *row)
{
    return header_of(row)->size;
}

bool row_equal(const void *a, const void *b)
{
    return a == b ||
           (a != NULL && b != NULL && row_size(a) == row_size(b) && memcmp(a, b, row_size(a)) == 0);
}

static _Thread_local struct table_litter *own_litter;

static void destroy_shard(struct shard *shard)
{
    for (uint32_t i = 0; i < shard->count; i++) {
        row_free(shard->slots[i].row);
    }
    free(shard);
}

static void shard_free(struct shard *shard)
{
    if (--shard->refs > 0) {
        return;
    }
    struct table_litter *litter = own_litter;
    if (litter != NULL && shard->count > litter->allowance) {
        litter->shards =
            xgrow(litter->shards, litter->count, &litter->capacity, sizeof(struct shard *));
        litter->shards[litter->count++] = shard;
        return;
    }
    if (litter != NULL) {
        litter->allowance -= shard->count;
    }
    destroy_shard(shard);
}

void table_use_litter(struct table_litter *litter)
{
    own_litter = litter;
}

void table_litter_close(struct table_litter *litter)
{
    for (size_t i = 0; i < litter->count; i++) {
        destroy_shard(litter->shards[i]);
    }
    free(litter->shards);
    *litter = (struct table_litter){0};
}

/* The first shard from 'index' on that exists, or N_SHARDS. */
static uint32_t next_shard(const struct table *table, uint32_t index)
{
    for (; table != NULL && index < N_SHARDS; index = (index | (WORD_BITS - 1)) + 1) {
        uint64_t rest = table->used[index / WORD_BITS] >> index % WORD_BITS;
        if (rest != 0) {
            return index + (uint32_t)__builtin_ctzll(rest);
        }
    }
    return N_SHARDS;
}

struct table *table_share(const struct table *table)
{
    struct table *shared = (struct table *)table;
    if (shared != NULL) {
        shared->refs++;
    }
    return shared;
}

void table_free(struct table *table)
{
    if (table != NULL && --table->refs == 0) {
        for (uint32_t i = 0; (i = next_shard(table, i)) < N_SHARDS; i++) {
            shard_free(table->shards[i]);
        }
        free(table);
    }
}

size_t table_count(const struct table *table)
{
    return table != NULL ? table->count : 0;
}

static uint32_t shard_index(uint64_t key)
{
    return (uint32_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SHARD_BITS));
}

/* The first slot whose key is not below 'key'. */
static uint32_t lower_bound(const struct shard *shard, uint64_t key)
{
    uint32_t low = 0;
    for (uint32_t high = shard->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (shard->slots[middle].key < key) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const void *table_get(const struct table *table, uint64_t key)
{
    const struct shard *shard = table != NULL ? table->shards[shard_index(key)] : NULL;
    if (shard == NULL) {
        return NULL;
    }
    uint32_t at = lower_bound(shard, key);
    return at < shard->count && shard->slots[at].key == key ? shard->slots[at].row : NULL;
}

static struct table *own_table(struct table **handle)
{
    struct table *old = *handle;
    if (old != NULL && old->refs == 1) {
        return old;
    }
    struct table *table = xcalloc(1, sizeof(*table));
    table->refs = 1;
    table->count = table_count(old);
    for (uint32_t i = 0; (i = next_shard(old, i)) < N_SHARDS; i++) {
        table->used[i / WORD_BITS] = old->used[i / WORD_BITS];
        table->shards[i] = old->shards[i];
        table->shards[i]->refs++;
    }
    table_free(old);
    return *handle = table;
}

/* Makes the shard of 'key' the table's own, with room for 'extra' more rows. */
static struct shard *own_shard(struct table **handle, uint64_t key, uint32_t extra)
{
    struct table *table = own_table(handle);
    uint32_t index = shard_index(key);
    struct shard *old = table->shards[index];
    uint32_t count = old != NULL ? old->count : 0;
    size_t size = sizeof(*old) + (count + extra) * sizeof(struct slot);
    if (old != NULL && old->refs == 1) {
        return table->shards[index] = extra > 0 ? xrealloc(old, 1, size) : old;
    }
    struct shard *shard = xcalloc(1, size);
    shard->refs = 1;
    shard->count = count;
    for (uint32_t i = 0; i < count; i++) {
        shard->slots[i] = (struct slot){old->slots[i].key, row_share(old->slots[i].row)};
    }
    if (old != NULL) {
        shard_free(old);
    }
    table->used[index / WORD_BITS] |= UINT64_C(1) << index % WORD_BITS;
    return table->shards[index] = shard;
}

void *table_edit(struct table **table, uint64_t key)
{
    if (table_get(*table, key) == NULL) {
        return NULL;
    }
    struct shard *shard = own_shard(table, key, 0);
    struct slot *slot = &shard->slots[lower_bound(shard, key)];
    if (header_of(slot->row)->refs > 1) {
        void *shared = slot->row;
        slot->row = row_copy(shared);
        row_free(shared);
    }
    return slot->row;
}

void *table_put(struct table **table, uint64_t key, void *row)
{
    bool is_new = table_get(*table, key) == NULL;
    struct shard *shard = own_shard(table, key, is_new);
    uint32_t at = lower_bound(shard, key);
    struct slot *slot = &shard->slots[at];
    if (is_new) {
        memmove(slot + 1, slot, (shard->count++ - at) * sizeof(*slot));
        (*table)->count++;
    } else {
        row_free(slot->row);
    }
    *slot = (struct slot){key, row};
    return row;
}

void *table_obtain(struct table **table, uint64_t key, size_t size)
{
    void *row = table_edit(table, key);
    return row != NULL ? row : table_put(table, key, row_new(size));
}

void *table_add(struct table **table, uint64_t key, size_t size)
{
    return table_put(table, key, memcpy(row_new(size), &key, sizeof(key)));
}

void table_mark(struct table **table, uint64_t key)
{
    table_put(table, key, row_new(0));
}

void table_clear(struct table **table)
{
    table_free(*table);
    *table = NULL;
}

void table_remove(struct table **table, uint64_t key)
{
    if (table_get(*table, key) == NULL) {
        return;
    }
    struct shard *shard = own_shard(table, key, 0);
    uint32_t at = lower_bound(shard, key);
    struct slot *slot = &shard->slots[at];
    row_free(slot->row);
    memmove(slot, slot + 1, (--shard->count - at) * sizeof(*slot));
    if (--(*table)->count == 0) {
        table_clear(table);
    }
}

const void *table_next(const struct table *table, struct table_cursor *cursor)
{
    for (; (cursor->shard = next_shard(table, cursor->shard)) < N_SHARDS; cursor->shard++) {
        const struct shard *shard = table->shards[cursor->shard];
        if (cursor->slot < shard->count) {
            cursor->key = shard->slots[cursor->slot].key;
            return shard->slots[cursor->slot++].row;
        }
        cursor->slot = 0;
    }
    return NULL;
}

static void diff_shards(const struct shard *old, const struct shard *new, table_diff_fn *visit,
                        void *ctx)
{
    uint32_t n_old = old != NULL ? old->count : 0;
    uint32_t n_new = new != NULL ? new->count : 0;
    for (uint32_t i = 0, j = 0; i < n_old || j < n_new;) {
        bool in_old = j == n_new || (i < n_old && old->slots[i].key <= new->slots[j].key);
        bool in_new = i == n_old || (j < n_new && new->slots[j].key <= old->slots[i].key);
        uint64_t key = in_old ? old->slots[i].key : new->slots[j].key;
        const void *before = in_old ? old->slots[i++].row : NULL;
        const void *after = in_new ? new->slots[j++].row : NULL;
        if (!row_equal(before, after)) {
            visit(ctx, key, before, after);
        }
    }
}

void table_diff(const struct table *old, const struct table *new, table_diff_fn *visit, void *ctx)
{
    for (uint32_t i = 0; old != new; i++) {
        i = MIN(next_shard(old, i), next_shard(new, i));
        if (i == N_SHARDS) {
            break;
        }
        const struct shard *before = old != NULL ? old->shards[i] : NULL;
        const struct shard *after = new != NULL ? new->shards[i] : NULL;
        if (before != after) {
            diff_shards(before, after, visit, ctx);
        }
    }
}

struct approach {
    table_diff_fn *visit;
    void *ctx;
    size_t *budget;
};

static void count_change(void *ctx, uint64_t key, const void *old, const void *new)
{
    struct approach *approach = ctx;
    *approach->budget -= *approach->budget > 0;
    approach->visit(approach->ctx, key, old, new);
}

static const struct shard *shard_at(const struct table *table, uint32_t index)
{
    return table != NULL ? table->shards[index] : NULL;
}

/* Gives the table the first 'count' shards of 'goal'. */
static void take_shards(struct table **handle, const struct table *goal, uint32_t count)
{
    struct table *table = xcalloc(1, sizeof(*table));
    table->refs = 1;
    for (uint32_t i = 0; i < N_SHARDS; i++) {
        struct shard *shard = (struct shard *)shard_at(i < count ? goal : *handle, i);
        if (shard != NULL) {
            shard->refs++;
            table->shards[i] = shard;
            table->count += shard->count;
            table->used[i / WORD_BITS] |= UINT64_C(1) << i % WORD_BITS;
        }
    }
    table_free(*handle);
    *handle = table->count > 0 ? table : NULL;
    if (*handle == NULL) {
        table_free(table);
    }
}

bool table_approach(struct table **table, const struct table *goal, size_t *budget,
                    table_diff_fn *visit, void *ctx)
{
    for (uint32_t i = 0; *table != goal && i < N_SHARDS; i++) {
        if (shard_at(*table, i) == shard_at(goal, i)) {
            continue;
        }
        if (*budget == 0) {
            take_shards(table, goal, i);
            return false;
        }
        diff_shards(shard_at(*table, i), shard_at(goal, i), count_change,
                    &(struct approach){visit, ctx, budget});
    }
    struct table *old = *table;
    *table = table_share(goal);
    table_free(old);
    return true;
}

static void note_difference(void *ctx, uint64_t key, const void *old, const void *new)
{
    (void)key, (void)old, (void)new;
    *(bool *)ctx = false;
}

bool table_equal(const struct table *a, const struct table *b)
{
    bool equal = table_count(a) == table_count(b);
    for (uint32_t i = 0; equal && a != b && i < N_SHARDS; i++) {
        if (shard_at(a, i) != shard_at(b, i)) {
            diff_shards(shard_at(a, i), shard_at(b, i), note_difference, &equal);
        }
    }
    return equal;
}

int table_compare_keys(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return order_of(x, y);
}

uint64_t *table_sorted_keys(const struct table *table)
{
    uint64_t *keys = xcalloc(table_count(table) + 1, sizeof(*keys));
    size_t count = 0;
    for (struct table_cursor at = {0}; table_next(table, &at) != NULL;) {
        keys[count++] = at.key;
    }
    qsort(keys, count, sizeof(*keys), table_compare_keys);
    return keys;
}
