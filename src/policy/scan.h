/*
 * What the readers of OpenSM's files share: lines without their comments, pieces of lines, numbers,
 * and messages that name a line and a column. Text is bytes, and need not end in a NUL.
 */
#ifndef QSM_POLICY_SCAN_H
#define QSM_POLICY_SCAN_H

#include <errno.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/rng.h"

enum { POLICY_MAX_FILE_SIZE = 64 << 20 };

/* A piece of a source. 'at' is NULL once span_take() has used it up. */
struct span {
    const char *at;
    size_t size;
};

struct source {
    const char *name; /* NULL if nobody sees the text as a file: then messages give no place. */
    struct span text;
    struct error *error;
    /* Hears of what is legal but probably a mistake. May be NULL. */
    void (*warn)(void *ctx, const char *text);
    void *ctx;
    unsigned n_warnings;
};

/* Takes the next line off 'rest' that holds more than blanks and a comment, and trims it. */
bool span_take_line(struct span *rest, struct span *line);
/* Takes what comes before 'separator' off 'rest', or all if there is none, and trims it. */
struct span span_take(struct span *rest, char separator);
/* Likewise up to the next blank, but 'rest' ends up trimmed and is never NULL. */
struct span span_take_word(struct span *rest);
/* Drops blanks at both ends, non-breaking spaces and byte-order marks among them. */
struct span span_trim(struct span span);

struct span span_of(const char *text);
bool span_has(struct span span, char c);
bool span_is(struct span span, const char *word);
bool span_is_in_any_case(struct span span, const char *word);
/* Whether it is 'word', or a start of it that is not empty. */
bool span_abbreviates(struct span span, const char *word);
/* Reads a number as C writes it: decimal, 0x hexadecimal or 0 octal. */
bool span_number(struct span span, uint64_t *value);
static inline uint64_t span_hash(struct span span)
{
    return rng_hash(span.at, span.size);
}

/* The span in quotes, shortened and made plain, for a message. */
struct quoted {
    char text[72];
};
struct quoted span_quote(struct span span);

unsigned source_line(const struct source *source, const char *at);

/* These put "NAME:LINE:COLUMN: " first. Only a source's first few warnings are passed on. */
void source_describe(const struct source *source, const char *at, const char *format, ...)
    PRINTF_LIKE(3, 4);
void source_warn(struct source *source, const char *at, const char *format, ...) PRINTF_LIKE(3, 4);
enum { SOURCE_MAX_WARNINGS = 20 };

/* Describes the failure, and evaluates to -EINVAL. */
#define source_fail(source, at, ...) (source_describe(source, at, __VA_ARGS__), -EINVAL)

/* Reads a number from 'min' to 'max', or fails and calls it 'what'. */
int source_number(const struct source *source, struct span span, const char *what, uint64_t min,
                  uint64_t max, uint64_t *value);
/* Likewise for the code of an MTU or of a rate. */
int source_mtu(const struct source *source, struct span span, uint8_t *code);
int source_rate(const struct source *source, struct span span, uint8_t *code);

/* Appends to a text, and leaves no NUL. */
void policy_print(struct buffer *out, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
