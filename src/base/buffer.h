/* Bytes that grow at the end, and a reader that never passes the end. Numbers are LEB128. */
#ifndef QSM_BASE_BUFFER_H
#define QSM_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts zeroed, and owns 'bytes'. */
struct buffer {
    uint8_t *bytes;
    size_t size, capacity;
};

void buffer_close(struct buffer *buffer);

/* Lengthens the buffer by 'size' bytes, and returns them for the caller to fill. */
uint8_t *buffer_extend(struct buffer *buffer, size_t size);
void buffer_put(struct buffer *buffer, const void *bytes, size_t size);
void buffer_put_number(struct buffer *buffer, uint64_t number);
/* Its length, and its bytes. */
void buffer_put_text(struct buffer *buffer, const char *text);

/* After a read past the end, 'failed' stays set and every read gives zero or NULL. */
struct reader {
    const uint8_t *next;
    size_t left;
    bool failed;
};

const uint8_t *reader_take(struct reader *reader, size_t size);
uint64_t reader_number(struct reader *reader);
/* Fails if the text and its NUL need more than that room. */
void reader_text(struct reader *reader, char *text, size_t room);

#endif
