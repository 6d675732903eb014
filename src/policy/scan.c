#include "policy/scan.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "mad/rate.h"

/* The length of the blank at the start of 'span', or at its end. Zero if there is none. */
static size_t blank_size(struct span span, bool at_end)
{
    static const struct span wide[] = {{"\u00A0", 2}, {"\uFEFF", 3}, {"\u200B", 3}};
    unsigned char c = span.size > 0 ? span.at[at_end ? span.size - 1 : 0] : 0;
    for (size_t i = 0; c > 0x7F && i < ARRAY_SIZE(wide); i++) {
        if (span.size >= wide[i].size &&
            bytes_equal(span.at + (at_end ? span.size - wide[i].size : 0), wide[i].at,
                        wide[i].size)) {
            return wide[i].size;
        }
    }
    return isspace(c) ? 1 : 0;
}

static struct span skip(struct span span, size_t size)
{
    return (struct span){span.at + size, span.size - size};
}

struct span span_trim(struct span span)
{
    for (size_t size; (size = blank_size(span, false)) > 0;) {
        span = skip(span, size);
    }
    for (size_t size; (size = blank_size(span, true)) > 0;) {
        span.size -= size;
    }
    return span;
}

bool span_take_line(struct span *rest, struct span *line)
{
    while (rest->size > 0) {
        *line = (struct span){rest->at, 0};
        while (line->size < rest->size && rest->at[line->size] != '\n' &&
               rest->at[line->size] != '\r') {
            line->size++;
        }
        *rest = skip(*rest, MIN(line->size + 1, rest->size));
        struct span whole = *line;
        *line = span_take(&whole, '#');
        if (line->size > 0) {
            return true;
        }
    }
    return false;
}

struct span span_take(struct span *rest, char separator)
{
    struct span head = *rest;
    const char *end = rest->size > 0 ? memchr(rest->at, separator, rest->size) : NULL;
    head.size = end != NULL ? (size_t)(end - head.at) : head.size;
    *rest = end != NULL ? skip(*rest, head.size + 1) : (struct span){0};
    return span_trim(head);
}

struct span span_take_word(struct span *rest)
{
    struct span word = {rest->at, 0};
    while (word.size < rest->size && blank_size(skip(*rest, word.size), false) == 0) {
        word.size++;
    }
    *rest = span_trim(skip(*rest, word.size));
    return word;
}

struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

bool span_has(struct span span, char c)
{
    return span.size > 0 && memchr(span.at, c, span.size) != NULL;
}

bool span_abbreviates(struct span span, const char *word)
{
    return span.size > 0 && span.size <= strlen(word) && bytes_equal(span.at, word, span.size);
}

bool span_is(struct span span, const char *word)
{
    return span.size == strlen(word) && span_abbreviates(span, word);
}

bool span_is_in_any_case(struct span span, const char *word)
{
    return span.size == strlen(word) && strncasecmp(span.at, word, span.size) == 0;
}

bool span_number(struct span span, uint64_t *value)
{
    char text[64], *end;
    if (span.size == 0 || span.size >= sizeof(text) || !isdigit((unsigned char)span.at[0])) {
        return false;
    }
    memcpy(text, span.at, span.size);
    text[span.size] = '\0';
    errno = 0;
    *value = strtoull(text, &end, 0);
    return errno == 0 && end == text + span.size;
}

struct quoted span_quote(struct span span)
{
    enum { SHOWN = 60 };
    struct quoted quoted;
    snprintf(quoted.text, sizeof(quoted.text), "\"%.*s%s\"", (int)MIN(span.size, SHOWN),
             span.size > 0 ? span.at : "", span.size > SHOWN ? "..." : "");
    text_make_plain(quoted.text);
    return quoted;
}

/* Columns count characters of UTF-8. */
static unsigned locate(const struct source *source, const char *at, unsigned *column)
{
    const char *next = source->text.at;
    const char *end = next + source->text.size;
    unsigned line = 1;
    next += text_mark_size(next, at > next ? at - next : 0);
    for (*column = 1; next < at; next++) {
        bool ends_line = *next == '\n' || (*next == '\r' && (next + 1 == end || next[1] != '\n'));
        line += ends_line;
        *column = ends_line ? 1 : *column + ((*next & 0xC0) != 0x80);
    }
    return line;
}

unsigned source_line(const struct source *source, const char *at)
{
    unsigned column;
    return locate(source, at, &column);
}

PRINTF_LIKE(4, 0)
static void describe(const struct source *source, const char *at, struct error *error,
                     const char *format, va_list args)
{
    char cause[sizeof(error->text)];
    vsnprintf(cause, sizeof(cause), format, args);
    if (source->name == NULL) {
        error_format(error, "%s", cause);
    } else {
        unsigned column;
        unsigned line = locate(source, at, &column);
        size_t length = strlen(source->name);
        /* The end of a long path says most, and leaves room for the cause. */
        error_format(error, "%s:%u:%u: %s", source->name + length - MIN(length, 200), line, column,
                     cause);
    }
    text_make_plain(error->text);
}

void source_describe(const struct source *source, const char *at, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    describe(source, at, source->error, format, args);
    va_end(args);
}

void source_warn(struct source *source, const char *at, const char *format, ...)
{
    if (source->n_warnings++ < SOURCE_MAX_WARNINGS && source->warn != NULL) {
        struct error warning;
        va_list args;
        va_start(args, format);
        describe(source, at, &warning, format, args);
        va_end(args);
        source->warn(source->ctx, warning.text);
    }
}

int source_number(const struct source *source, struct span span, const char *what, uint64_t min,
                  uint64_t max, uint64_t *value)
{
    if (span_number(span, value) && *value >= min && *value <= max) {
        return 0;
    }
    return source_fail(source, span.at,
                       max > UINT8_MAX
                           ? "%s must be a number from %#" PRIx64 " to %#" PRIx64 ", not %s"
                           : "%s must be a number from %" PRIu64 " to %" PRIu64 ", not %s",
                       what, min, max, span_quote(span).text);
}

int source_mtu(const struct source *source, struct span span, uint8_t *code)
{
    uint64_t value;
    if (!span_number(span, &value) || value > UINT8_MAX || mad_mtu_bytes(value) == 0) {
        return source_fail(
            source, span.at,
            "%s is no MTU code: 1 to 5 stand for 256, 512, 1024, 2048 and 4096 bytes",
            span_quote(span).text);
    }
    *code = (uint8_t)value;
    return 0;
}

int source_rate(const struct source *source, struct span span, uint8_t *code)
{
    uint64_t value;
    if (!span_number(span, &value) || value > UINT8_MAX || mad_rate_mbps(value) == 0) {
        return source_fail(source, span.at,
                           "%s is no rate code: they go from 2 to 24, such as 3 for 10 Gb/s, 7 for "
                           "40, 16 for 100 and 17 for 200",
                           span_quote(span).text);
    }
    *code = (uint8_t)value;
    return 0;
}

void policy_print(struct buffer *out, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    if (size < 0) {
        abort(); /* Out of memory: see base/util.h. */
    }
    buffer_put(out, text, size);
    free(text);
}
