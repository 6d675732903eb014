#include "daemon/config_file.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/lines.h"

enum { MAX_LINES = 10000, MAX_NAME = 64 };

struct reading {
    const char *const *names;
    size_t n_names;
    size_t *set_on_line; /* For each name. */
    struct buffer value;
    config_file_fn *take;
    void *ctx;
};

/* The fewest insertions, deletions and replacements that turn 'a', of MAX_NAME at most, into 'b'.
 */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[MAX_NAME + 1], length = strlen(a);
    for (size_t i = 0; i <= length; i++) {
        row[i] = i;
    }
    for (; *b != '\0'; b++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (tolower((unsigned char)a[i - 1]) != *b);
            diagonal = row[i];
            row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

static size_t nearest_name(const struct reading *reading, const char *word)
{
    size_t nearest = 0;
    for (size_t i = 1; i < reading->n_names; i++) {
        if (edit_distance(word, reading->names[i]) < edit_distance(word, reading->names[nearest])) {
            nearest = i;
        }
    }
    return nearest;
}

/* Whether only a comment is left, in the shell's manner or in C's. */
static bool is_comment(char *text)
{
    if (line_take(&text, "/*")) {
        text = strstr(text, "*/");
        return text != NULL && line_is_comment(text + strlen("*/"));
    }
    return line_is_comment(text) || line_take(&text, "//");
}

/* Takes NAME} or NAME:-DEFAULT}. An unset variable is refused, as "${ROOT}/qsm" would silently be
 * another directory. */
static int take_variable(struct lines *lines, char **text, struct buffer *value)
{
    char *name = strsep(text, "}");
    char *fallback = strstr(name, ":-");
    if (*text == NULL) {
        return lines_fail(lines, "${ has no }");
    }
    if (fallback != NULL) {
        *fallback = '\0';
    }
    const char *found = getenv(name);
    found = found != NULL || fallback == NULL ? found : fallback + strlen(":-");
    if (found == NULL) {
        return lines_fail(lines, "the environment variable %s is not set", name);
    }
    buffer_put(value, found, strlen(found));
    return 0;
}

/* Takes a word, or a text in quotes. Returns 1 if that is all but for a comment, or else 0. */
static int take_value(struct lines *lines, char *text, struct buffer *value)
{
    const char *quote = line_take(&text, "\"") ? "\"" : line_take(&text, "'") ? "'" : "";
    if (*quote == '\0') {
        text = line_skip_blanks(text);
        if (line_is_comment(text) || line_take(&text, "\u201C") || line_take(&text, "\u2018")) {
            return 0; /* A word processor's quotes would become part of the value. */
        }
    }
    while (strchr(*quote != '\0' ? quote : " \t#\"'", *text) == NULL) {
        if (*quote != '\'' && strncmp(text, "${", 2) == 0) {
            text += 2;
            if (take_variable(lines, &text, value) < 0) {
                return -EINVAL;
            }
        } else {
            text += *quote != '\0' && text[0] == '\\' && text[1] != '\0';
            buffer_put(value, text++, 1);
        }
    }
    buffer_put(value, "", 1);
    return line_take(&text, quote) && is_comment(text);
}

static int take_line(void *ctx, struct lines *lines, char *text)
{
    struct reading *reading = ctx;
    char word[MAX_NAME + 1] = "";
    struct error cause;
    if (is_comment(text)) {
        return 0;
    }
    sscanf(text, " %64[^=: \t]", word);
    size_t at = nearest_name(reading, word);
    const char *name = reading->names[at];
    bool has_mark = strstr(text, "/*") != NULL || strstr(text, "*/") != NULL;
    reading->value.size = 0;
    int rc = strcmp(word, name) == 0 && line_take(&text, word) && line_take(&text, "=")
                 ? take_value(lines, text, &reading->value)
                 : 0;
    if (rc < 0) {
        return rc;
    }
    if (rc == 0) {
        return has_mark ? lines_fail(lines, "a comment cannot span lines: begin each with #")
               : word[0] != '\0' && strcmp(word, name) != 0
                   ? lines_fail(lines, "unknown setting \"%s\"; the nearest is \"%s\"", word, name)
                   : lines_fail(lines, "expected one setting, written as %s = \"VALUE\"",
                                word[0] != '\0' ? word : "NAME");
    }
    if (reading->set_on_line[at] != 0) {
        return lines_fail(lines, "%s is already set on line %zu", name, reading->set_on_line[at]);
    }
    reading->set_on_line[at] = lines->number;
    rc = reading->take(reading->ctx, at, (const char *)reading->value.bytes, &cause);
    return rc < 0 ? lines_fail(lines, "%s", cause.text) : 0;
}

int config_file_read(const char *path, const char *const *names, size_t n_names,
                     config_file_fn *take, void *ctx, struct error *error)
{
    struct reading reading = {.names = names,
                              .n_names = n_names,
                              .set_on_line = xcalloc(n_names, sizeof(size_t)),
                              .take = take,
                              .ctx = ctx};
    int rc = lines_read_file(path, "the configuration file", MAX_LINES, take_line, &reading, error);
    buffer_close(&reading.value);
    free(reading.set_on_line);
    return rc;
}
