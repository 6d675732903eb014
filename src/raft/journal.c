#include "raft/journal.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

static void unreference(struct journal_entry *entry)
{
    if (--entry->references == 0) {
        free(entry);
    }
}

void journal_truncate(struct journal *journal, uint64_t index)
{
    assert(index > journal->offset);
    while (journal_last(journal) >= index) {
        unreference(journal->entries[--journal->count]);
    }
}

void journal_reset(struct journal *journal, uint64_t offset)
{
    journal_truncate(journal, journal->offset + 1);
    free(journal->entries);
    *journal = (struct journal){.offset = offset};
}

uint64_t journal_last(const struct journal *journal)
{
    return journal->offset + journal->count;
}

struct journal_entry *journal_get(const struct journal *journal, uint64_t index)
{
    if (index <= journal->offset || index > journal_last(journal)) {
        return NULL;
    }
    return journal->entries[index - journal->offset - 1];
}

struct journal_entry *journal_put(struct journal *journal, uint64_t index,
                                  const struct raft_entry *entry)
{
    assert(index <= journal_last(journal) + 1);
    struct journal_entry *copy = xmalloc(sizeof *copy + entry->buf.len);
    *copy = (struct journal_entry){
        .entry = {entry->term, entry->type, {copy->bytes, entry->buf.len}, copy},
        .references = 1,
    };
    memcpy(copy->bytes, entry->buf.base, entry->buf.len);

    journal_truncate(journal, index);
    ARRAY_APPEND(journal->entries, journal->count, journal->capacity, copy);
    journal->largest = MAX(journal->largest, entry->buf.len);
    return copy;
}

void journal_compact(struct journal *journal, uint64_t index)
{
    assert(index >= journal->offset && index <= journal_last(journal));
    size_t dropped = index - journal->offset;
    journal->largest = 0;
    for (size_t i = 0; i < journal->count; i++) {
        struct journal_entry *entry = journal->entries[i];
        if (i < dropped) {
            unreference(entry);
        } else {
            journal->entries[i - dropped] = entry;
            journal->largest = MAX(journal->largest, entry->entry.buf.len);
        }
    }
    journal->count -= dropped;
    journal->offset = index;
}

struct raft_entry *journal_hold(const struct journal *journal, uint64_t index, unsigned count)
{
    struct raft_entry *entries = count > 0 ? xcalloc(count, sizeof *entries) : NULL;
    for (unsigned i = 0; i < count; i++) {
        struct journal_entry *entry = journal_get(journal, index + i);
        assert(entry != NULL);
        entry->references++;
        entries[i] = entry->entry;
    }
    return entries;
}

void journal_release(struct raft_entry *entries, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        unreference(entries[i].batch);
    }
    free(entries);
}
