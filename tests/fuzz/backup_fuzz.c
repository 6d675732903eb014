/*
 * Any bytes as a backup. A checksum would stop nearly all of them, so they are also tried as what
 * its frame holds, and as its records. They are refused, or give a state that can be compared, and
 * whose own backup reads back the same.
 */
#include <assert.h>
#include <lz4.h>
#include <lz4frame.h>

#include "fuzz.h"
#include "store/backup.h"
#include "store/backup_diff.h"
#include "store/schema.h"

static void check_difference(void *ctx, const struct backup_difference *difference)
{
    (void)ctx;
    assert(strpbrk(difference->text, "\n\033") == NULL);
}

static void try_file(const uint8_t *data, size_t size)
{
    struct backup first = {0}, second = {0};
    struct buffer once = {0}, twice = {0};
    struct error error;
    if (backup_decode(data, size, "it", &first, &error) < 0) {
        assert(strncmp(error.text, "it ", 3) == 0);
    } else {
        backup_diff(&(struct fabric){0}, &first.fabric, check_difference, NULL);
        backup_encode(&first, &once);
        assert(backup_decode(once.bytes, once.size, "it", &second, &error) == 0);
        backup_encode(&second, &twice);
        assert(once.size == twice.size && bytes_equal(once.bytes, twice.bytes, once.size));
    }
    backup_close(&first);
    backup_close(&second);
    buffer_close(&once);
    buffer_close(&twice);
}

static void try_content(const uint8_t *data, size_t size)
{
    static const char magic[] = "qsm backup\n";
    struct buffer file = {0};
    size_t room = LZ4F_compressFrameBound(size, NULL);
    buffer_put(&file, magic, strlen(magic));
    size_t packed = LZ4F_compressFrame(buffer_extend(&file, room), room, data, size, NULL);
    try_file(file.bytes, strlen(magic) + packed);
    buffer_close(&file);
}

static void try_records(const uint8_t *data, size_t size, uint8_t format)
{
    struct buffer entry = {0}, content = {0};
    int room = LZ4_compressBound((int)size);
    buffer_put(&entry, (uint8_t[]){format, 1, 0, true}, 4);
    buffer_put_number(&entry, size);
    char *to = (char *)buffer_extend(&entry, room);
    entry.size -= room - LZ4_compress_default((const char *)data, to, (int)size, room);
    buffer_put(&content, (uint8_t[]){format, 0, 0, 0, format, 1}, 6);
    buffer_put_number(&content, entry.size);
    buffer_put(&content, entry.bytes, entry.size);
    try_content(content.bytes, content.size);
    buffer_close(&entry);
    buffer_close(&content);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 0) {
        try_file(data, size);
        try_content(data, size);
        for (unsigned format = 1; format <= STORE_FORMAT; format++) {
            try_records(data, size, (uint8_t)format);
        }
    }
    return 0;
}
