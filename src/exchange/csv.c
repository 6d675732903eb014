#include "exchange/csv.h"

#include <string.h>

size_t csv_split(char *text, char separator, char *fields[CSV_MAX_FIELDS])
{
    size_t count = 0;
    for (bool has_more = true; has_more && count < CSV_MAX_FIELDS; text++) {
        bool is_quoted = false;
        char *out = fields[count++] = text += strspn(text, " ");
        for (; *text != '\0' && (is_quoted || *text != separator); text++) {
            if (*text == '"' && !(is_quoted && text[1] == '"')) {
                is_quoted = !is_quoted;
            } else {
                text += *text == '"';
                *out++ = *text;
            }
        }
        if (is_quoted) {
            return 0;
        }
        has_more = *text != '\0';
        while (out > fields[count - 1] && (out[-1] == ' ' || out[-1] == '\t')) {
            out--;
        }
        *out = '\0';
    }
    return count;
}

static bool needs_apostrophe(const char *text)
{
    return *text != '\0' && strchr("=+-@#'", *text) != NULL;
}

void csv_put(struct buffer *out, const char *text)
{
    bool is_quoted = strpbrk(text, "\",;\t") != NULL;
    buffer_put(out, "\"", is_quoted);
    buffer_put(out, "'", needs_apostrophe(text));
    for (; *text != '\0'; text++) {
        buffer_put(out, "\"", *text == '"');
        buffer_put(out, text, 1);
    }
    buffer_put(out, "\"", is_quoted);
}

const char *csv_text(const char *field)
{
    return field + (*field == '\'' && needs_apostrophe(field + 1));
}
