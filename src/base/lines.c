#include "base/lines.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/text.h"

void lines_describe(struct lines *lines, const char *format, ...)
{
    char cause[sizeof(lines->error->text)];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof(cause), format, args);
    va_end(args);
    text_make_plain(cause);
    error_format(lines->error, "line %zu: %s", MAX(lines->number, 1), cause);
}

int lines_next(struct lines *lines)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    size_t length = 0;
    int c = getc_unlocked(lines->file);
    bool has_line = c != EOF;
    lines->number += has_line;
    for (; c != EOF && c != '\n' && c != '\r'; c = getc_unlocked(lines->file)) {
        if (c == '\0') {
            return lines_fail(lines, "a zero byte; save the file as ASCII or UTF-8");
        }
        if (length == LINES_MAX_LENGTH) {
            return lines_fail(lines, "longer than %d bytes", LINES_MAX_LENGTH);
        }
        bool is_space = length > 0 && lines->text[length - 1] == '\xC2' && c == 0xA0;
        length -= is_space;
        lines->text[length++] = is_space ? ' ' : (char)c;
    }
    if (c == '\r' && (c = getc_unlocked(lines->file)) != '\n') {
        ungetc(c, lines->file);
    }
    lines->text[length] = '\0';
    size_t mark = strlen(byte_order_mark);
    if (strncmp(lines->text, byte_order_mark, mark) == 0) {
        memmove(lines->text, lines->text + mark, length - mark + 1);
    }
    return ferror(lines->file) ? error_set(lines->error, -EIO, "%s", strerror(errno)) : has_line;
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
