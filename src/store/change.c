#include "store/change.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <lz4.h>
#include <stdlib.h>

#include "store/records.h"

/* An entry is cut before the record that takes it past FULL bytes. The longest record, a tree with
 * every MLID on a switch of 254 ports, fits MAX_RECORDS. */
enum { FULL = 512 * 1024, MAX_RECORDS = 768 * 1024 };

struct encoder {
    struct buffer *entries;
    struct buffer records, scratch;
    uint64_t id, n_entries;
    unsigned format;
    size_t whole; /* The size of the records before the one in hand. */
};

void version_assign(struct version *version, const struct version *other)
{
    fabric_assign(&version->fabric, &other->fabric);
    version->index = other->index;
    version->change = other->change;
}

/* Makes an entry of the whole records. */
static void cut_entry(struct encoder *encoder, bool last)
{
    struct buffer entry = {0};
    buffer_put_number(&entry, encoder->format);
    buffer_put_number(&entry, encoder->id);
    buffer_put_number(&entry, encoder->n_entries++);
    buffer_put_number(&entry, last);
    buffer_put_number(&entry, encoder->whole);
    assert(encoder->whole <= MAX_RECORDS);
    int size = (int)encoder->whole;
    int room = LZ4_compressBound(size);
    buffer_extend(&encoder->records, 0);
    int packed = LZ4_compress_default((const char *)encoder->records.bytes,
                                      (char *)buffer_extend(&entry, room), size, room);
    entry.size -= room - packed;
    buffer_put_number(encoder->entries, entry.size);
    buffer_put(encoder->entries, entry.bytes, entry.size);
    buffer_close(&entry);
    encoder->records.size -= size;
    memmove(encoder->records.bytes, encoder->records.bytes + size, encoder->records.size);
}

static void end_record(struct encoder *encoder)
{
    if (encoder->records.size > FULL && encoder->whole > 0) {
        cut_entry(encoder, false);
    }
    encoder->whole = encoder->records.size;
}

static void encode_put(void *ctx, const struct record_kind *kind, const void *record, size_t size)
{
    struct encoder *encoder = ctx;
    buffer_put_number(&encoder->records, (uint64_t)kind->id * 2);
    for (size_t i = 0, count = schema_n_columns(kind, encoder->format); i < count; i++) {
        const struct column *column = &kind->columns[i];
        if (column->type != COLUMN_SHOWN) {
            struct value value = column_get(column, record, size, &encoder->scratch);
            buffer_put_number(&encoder->records,
                              column_is_number(column) ? value.number : value.size);
            buffer_put(&encoder->records, value.bytes, value.size);
        }
    }
    end_record(encoder);
}

static void encode_remove(void *ctx, const struct record_kind *kind, uint64_t key)
{
    struct encoder *encoder = ctx;
    buffer_put_number(&encoder->records, (uint64_t)kind->id * 2 + 1);
    buffer_put_number(&encoder->records, key);
    end_record(encoder);
}

void change_encode(const struct fabric *old, const struct fabric *new, uint64_t id,
                   struct buffer *entries)
{
    struct encoder encoder = {.entries = entries, .id = id, .format = schema_format(new)};
    records_diff(old, new,
                 &(struct record_sink){&encoder, encoder.format, true, encode_put, encode_remove});
    cut_entry(&encoder, true);
    buffer_close(&encoder.records);
    buffer_close(&encoder.scratch);
}

const uint8_t *change_next_entry(struct reader *entries, size_t *size)
{
    *size = reader_number(entries);
    return reader_take(entries, *size);
}

void change_encode_snapshot(const struct version *version, struct buffer *image)
{
    buffer_put_number(image, schema_format(&version->fabric));
    buffer_put_number(image, version->index);
    change_encode(&(struct fabric){0}, &version->fabric, version->change, image);
}

static int apply_record(struct fabric *fabric, unsigned format, struct reader *records)
{
    uint64_t tag = reader_number(records);
    const struct record_kind *kind = schema_kind(tag / 2);
    if (kind == NULL || kind->since > format) {
        return -EBADMSG;
    }
    if (tag % 2 == 1) {
        records_remove(fabric, kind, reader_number(records));
        return records->failed ? -EBADMSG : 0;
    }
    struct value values[SCHEMA_MAX_COLUMNS];
    memset(values, 0, kind->n_columns * sizeof(values[0]));
    for (size_t i = 0, count = schema_n_columns(kind, format); i < count; i++) {
        if (!column_is_number(&kind->columns[i])) {
            values[i].size = reader_number(records);
            values[i].bytes = reader_take(records, values[i].size);
        } else if (kind->columns[i].type != COLUMN_SHOWN) {
            values[i].number = reader_number(records);
        }
    }
    return records->failed ? -EBADMSG : records_put(fabric, kind, values);
}

static int apply_records(struct fabric *fabric, unsigned format, struct reader *entry)
{
    uint64_t size = reader_number(entry);
    if (entry->failed || size > MAX_RECORDS || entry->left > LZ4_COMPRESSBOUND(MAX_RECORDS)) {
        return -EBADMSG;
    }
    uint8_t *bytes = xmalloc(size);
    int unpacked =
        LZ4_decompress_safe((const char *)entry->next, (char *)bytes, (int)entry->left, (int)size);
    int rc = unpacked == (int)size ? 0 : -EBADMSG;
    for (struct reader records = {bytes, size, false}; rc == 0 && records.left > 0;) {
        rc = apply_record(fabric, format, &records);
    }
    free(bytes);
    return rc;
}

static void drop_staged(struct follower *follower)
{
    fabric_close(&follower->staged);
    follower->staged_entries = 0;
}

void follower_close(struct follower *follower)
{
    drop_staged(follower);
    fabric_close(&follower->current.fabric);
}

int follower_apply(struct follower *follower, uint64_t index, const uint8_t *entry, size_t size,
                   struct error *error)
{
    if (index <= follower->current.index) {
        return 0;
    }
    struct reader reader = {entry, size, false};
    uint64_t format = reader_number(&reader);
    if (schema_check_format(format, "an entry of the log", error) < 0) {
        return -EBADMSG;
    }
    uint64_t id = reader_number(&reader);
    uint64_t position = reader_number(&reader);
    bool last = reader_number(&reader) != 0;
    if (!reader.failed && id <= follower->current.change) {
        return 0; /* A change that was submitted twice. */
    }
    if (position == 0) {
        /* This also drops what a leader left unfinished when it died. */
        fabric_assign(&follower->staged, &follower->current.fabric);
        follower->staged_change = id;
        follower->staged_entries = 0;
    }
    if (id != follower->staged_change || position != follower->staged_entries++ ||
        apply_records(&follower->staged, (unsigned)format, &reader) < 0) {
        drop_staged(follower);
        return error_set(error, -EBADMSG, "entry %" PRIu64 " of the log is damaged", index);
    }
    if (last) {
        version_assign(&follower->current, &(struct version){follower->staged, index, id});
        drop_staged(follower);
    }
    return 0;
}

int follower_restore(struct follower *follower, const uint8_t *image, size_t size,
                     struct error *error)
{
    struct reader reader = {image, size, false};
    if (schema_check_format(reader_number(&reader), "the snapshot", error) < 0) {
        return -EBADMSG;
    }
    uint64_t index = reader_number(&reader);
    if (!reader.failed && index <= follower->current.index) {
        return 0;
    }
    struct follower fresh = {0};
    const uint8_t *entry;
    size_t entry_size;
    int rc = 0;
    while (rc == 0 && (entry = change_next_entry(&reader, &entry_size)) != NULL) {
        rc = follower_apply(&fresh, index, entry, entry_size, error);
    }
    if (rc < 0 || fresh.current.index == 0) {
        follower_close(&fresh);
        return error_set(error, -EBADMSG, "the snapshot is damaged");
    }
    follower_close(follower);
    *follower = fresh;
    return 0;
}
