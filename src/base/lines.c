#include "base/lines.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"

enum { MAX_UTF16_SIZE = 256 << 20 };

void lines_describe(struct lines *lines, const char *format, ...)
{
    char cause[sizeof(lines->error->text)];
    TEXT_FORMAT(cause, format);
    error_format(lines->error, "%.200s%s%zu: %s", lines->name != NULL ? lines->name : "",
                 lines->name != NULL ? ":" : "line ", MAX(lines->number, 1), cause);
    text_make_plain(lines->error->text);
}

/* Returns 1 for a line, 0 at the end, or a negative errno. */
static int next_line(struct lines *lines, char *text, size_t max_length)
{
    size_t length = 0;
    int c = getc_unlocked(lines->file);
    bool has_line = c != EOF;
    lines->number += has_line;
    if (lines->max_lines != 0 && lines->number > lines->max_lines) {
        return lines_fail(lines, "the file has more than %zu lines", lines->max_lines);
    }
    for (; c != EOF && c != '\n' && c != '\r'; c = getc_unlocked(lines->file)) {
        if (c == '\0') {
            return lines_fail(lines, "a zero byte; save the file as ASCII or UTF-8");
        }
        if (length == max_length) {
            return lines_fail(lines, "longer than %zu bytes", max_length);
        }
        bool is_space = length > 0 && text[length - 1] == '\xC2' && c == 0xA0;
        length -= is_space;
        text[length++] = is_space ? ' ' : (char)c;
    }
    if (c == '\r' && (c = getc_unlocked(lines->file)) != '\n') {
        ungetc(c, lines->file);
    }
    text[length] = '\0';
    size_t mark = text_mark_size(text, length);
    if (mark > 0) {
        memmove(text, text + mark, length - mark + 1);
    }
    int cause = errno;
    return ferror(lines->file) ? error_set(lines->error, -cause, "%s", strerror(cause)) : has_line;
}

int lines_read(struct lines *lines, lines_fn *take, void *ctx)
{
    FILE *given = lines->file;
    struct buffer converted = {0};
    size_t max_length = lines->max_length != 0 ? lines->max_length : LINES_MAX_LENGTH;
    char *text = xmalloc(max_length + 1);
    int rc = 0;
    if (ungetc(getc(given), given) >= 0xFE) { /* No UTF-8 has that byte. */
        rc = file_read_text(given, MAX_UTF16_SIZE, &converted);
        buffer_put(&converted, "\n", 1);
        lines->file = rc == 0 ? fmemopen(converted.bytes, converted.size, "r") : NULL;
    }
    if (lines->file == NULL) {
        rc = lines_fail(lines, "cannot be read as UTF-16; save the file as ASCII or UTF-8");
    }
    while (rc == 0 && (rc = next_line(lines, text, max_length)) > 0) {
        rc = take(ctx, lines, text);
    }
    if (lines->file != NULL && lines->file != given) {
        fclose(lines->file);
    }
    lines->file = given;
    buffer_close(&converted);
    explicit_bzero(text, max_length); /* It may have been a key. */
    free(text);
    return rc;
}

int lines_read_file(const char *path, const char *what, size_t max_lines, lines_fn *take, void *ctx,
                    struct error *error)
{
    struct lines lines = {
        .file = fopen(path, "re"), .error = error, .name = path, .max_lines = max_lines};
    if (lines.file == NULL) {
        return error_set(error, -errno, "cannot read %s %s: %m", what, path);
    }
    int rc = lines_read(&lines, take, ctx);
    if (ferror(lines.file)) {
        struct error cause = *error;
        error_format(error, "cannot read %s %s: %s", what, path, cause.text);
    }
    fclose(lines.file);
    return rc;
}

char *line_skip_blanks(char *text)
{
    return text + strspn(text, " \t");
}

bool line_take(char **text, const char *word)
{
    char *start = line_skip_blanks(*text);
    if (strncasecmp(start, word, strlen(word)) != 0) {
        return false;
    }
    *text = start + strlen(word);
    return true;
}

bool line_take_number(char **text, int base, uint64_t *value)
{
    char *start = line_skip_blanks(*text);
    char *end;
    errno = 0;
    *value = strtoull(start, &end, base);
    if (!isxdigit((unsigned char)*start) || end == start || errno != 0) {
        return false;
    }
    *text = end;
    return true;
}

bool line_is_comment(char *text)
{
    return *line_skip_blanks(text) == '\0' || *line_skip_blanks(text) == '#';
}
