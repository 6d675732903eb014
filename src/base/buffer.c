#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"

enum { MORE = 0x80, DIGIT_BITS = 7 };

void buffer_close(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
    buffer->bytes = xgrow(buffer->bytes, buffer->size + size, &buffer->capacity, 1);
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

void buffer_put(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size > 0) {
        memcpy(buffer_extend(buffer, size), bytes, size);
    }
}

void buffer_put_number(struct buffer *buffer, uint64_t number)
{
    uint8_t digits[10];
    size_t count = 0;
    for (; number >= MORE; number >>= DIGIT_BITS) {
        digits[count++] = (uint8_t)(number | MORE);
    }
    digits[count++] = (uint8_t)number;
    buffer_put(buffer, digits, count);
}

const uint8_t *reader_take(struct reader *reader, size_t size)
{
    if (reader->failed || size > reader->left) {
        reader->failed = true;
        return NULL;
    }
    reader->next += size;
    reader->left -= size;
    return reader->next - size;
}

uint64_t reader_number(struct reader *reader)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        const uint8_t *digit = reader_take(reader, 1);
        if (digit == NULL) {
            break;
        }
        number |= (uint64_t)(*digit & ~MORE) << shift;
        if (!(*digit & MORE)) {
            return number;
        }
    }
    reader->failed = true;
    return 0;
}

void buffer_put_text(struct buffer *buffer, const char *text)
{
    buffer_put_number(buffer, strlen(text));
    buffer_put(buffer, text, strlen(text));
}

void reader_text(struct reader *reader, char *text, size_t room)
{
    size_t size = reader_number(reader);
    const uint8_t *bytes = reader_take(reader, size);
    reader->failed |= size >= room;
    text[reader->failed ? 0 : size] = '\0';
    if (!reader->failed && size > 0) {
        memcpy(text, bytes, size);
    }
}
