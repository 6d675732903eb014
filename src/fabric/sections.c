#include "fabric/sections.h"

#include <stdlib.h>

#include "fabric/blob.h"

/* A part's number is this, plus its place in the file, plus its key. No revision's is as high. */
#define FIRST (UINT64_C(1) << 46)
#define STEP (UINT64_C(1) + MAD_PKEY_DEFAULT)
#define LAST (2 * FIRST - STEP)

void sections_put(struct fabric *fabric, size_t order, uint16_t pkey, const void *text, size_t size)
{
    blob_put(&fabric->texts, pkey != 0 ? FIRST + order * STEP + pkey : LAST, text, size);
}

void sections_clear(struct fabric *fabric)
{
    struct table *texts = table_share(fabric->texts);
    TABLE_FOREACH (struct fabric_chunk, chunk, texts) {
        if (blob_of_chunk(chunk->id) >= FIRST) {
            table_remove(&fabric->texts, chunk->id);
        }
    }
    table_free(texts);
}

void sections_join(const struct fabric *fabric, struct buffer *text)
{
    uint64_t *ids = table_sorted_keys(fabric->texts), last = 0;
    for (size_t i = 0; i < table_count(fabric->texts); last = blob_of_chunk(ids[i++])) {
        if (blob_of_chunk(ids[i]) >= FIRST && blob_of_chunk(ids[i]) != last) {
            blob_get(fabric->texts, blob_of_chunk(ids[i]), text);
        }
    }
    free(ids);
}

bool sections_find(const struct fabric *fabric, uint16_t pkey, struct section *section)
{
    uint64_t own = 0, other = 0;
    for (struct table_cursor at = {0}; table_next(fabric->texts, &at) != NULL;) {
        uint64_t blob = blob_of_chunk(at.key);
        if (blob < FIRST || blob == LAST) {
            continue;
        }
        if (blob % STEP == pkey && own != 0 && own != blob) {
            return false;
        }
        own = blob % STEP == pkey ? blob : own;
        other = blob % STEP != pkey ? MAX(other, blob) : other;
    }
    *section = (struct section){.blob = own != 0 ? own : other - other % STEP + STEP + pkey};
    TABLE_FOREACH (struct fabric_chunk, chunk, fabric->texts) {
        uint64_t blob = blob_of_chunk(chunk_at.key);
        if (blob >= FIRST && blob <= section->blob) {
            *(blob < section->blob ? &section->offset : &section->size) += blob_chunk_size(chunk);
        }
    }
    return other != 0 && section->blob < LAST;
}
