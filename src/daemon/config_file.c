#include "daemon/config_file.h"

#include <confuse.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define UTF8_BOM "\xef\xbb\xbf"

enum { MAX_LINE = 4096, MAX_LINES = 10000, MAX_NAME = 64 };

struct reading {
    const char *const *names;
    size_t n_names;
    cfg_opt_t *known;
    unsigned *set_on_line; /* For each name. */
    unsigned line;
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

/* Says why libConfuse refused a line. */
static int explain(const struct reading *reading, const char *line, struct error *error)
{
    char word[MAX_NAME + 1] = "";
    const char *nearest = reading->names[0];
    sscanf(line, " %64[^=: \t\r\n]", word);
    if (strstr(line, "*/") != NULL) {
        return error_set(error, -EINVAL, "a comment cannot span lines: begin each with #");
    }
    for (size_t i = 1; i < reading->n_names; i++) {
        if (edit_distance(word, reading->names[i]) < edit_distance(word, nearest)) {
            nearest = reading->names[i];
        }
    }
    return word[0] != '\0' && strcmp(word, nearest) != 0
               ? error_set(error, -EINVAL, "unknown setting \"%s\"; the nearest is \"%s\"", word,
                           nearest)
               : error_set(error, -EINVAL, "expected one setting, written as %s = \"VALUE\"",
                           word[0] != '\0' ? word : "NAME");
}

static void stay_silent(cfg_t *cfg, const char *format, va_list args)
{
    (void)cfg;
    (void)format;
    (void)args;
}

/* libConfuse makes nothing of an unset variable, and "${ROOT}/qsm" would be another directory. */
static int check_variables(const char *line, struct error *error)
{
    for (const char *at = line; (at = strstr(at, "${")) != NULL; at++) {
        char name[MAX_NAME + 1], end;
        bool is_comment = memchr(line, '#', at - line) != NULL;
        if (!is_comment && sscanf(at, "${%64[^}:]%c", name, &end) == 2 && end == '}' &&
            getenv(name) == NULL) {
            return error_set(error, -EINVAL, "the environment variable %s is not set", name);
        }
    }
    return 0;
}

/* libConfuse 3.3 miscounts lines after a comment, so it is given one at a time. */
static int read_line(struct reading *reading, const char *line, struct error *error)
{
    cfg_t *cfg = cfg_init(reading->known, CFGF_NONE);
    cfg_set_error_function(cfg, stay_silent);
    int rc = cfg_parse_buf(cfg, line) == CFG_SUCCESS ? check_variables(line, error)
                                                     : explain(reading, line, error);
    for (size_t i = 0; rc == 0 && i < reading->n_names; i++) {
        const char *name = reading->names[i];
        if (cfg_size(cfg, name) > 0) {
            rc = reading->set_on_line[i] != 0
                     ? error_set(error, -EINVAL, "%s is already set on line %u", name,
                                 reading->set_on_line[i])
                     : reading->take(reading->ctx, i, cfg_getstr(cfg, name), error);
            reading->set_on_line[i] = reading->line;
        }
    }
    cfg_free(cfg);
    return rc;
}

static int read_lines(struct reading *reading, FILE *file, struct error *error)
{
    char line[MAX_LINE + 2];
    while (fgets(line, sizeof(line), file) != NULL) {
        if (++reading->line > MAX_LINES) {
            return error_set(error, -EFBIG, "the file has more than %d lines", MAX_LINES);
        }
        if (strchr(line, '\n') == NULL && !feof(file)) {
            return error_set(error, -EINVAL, "this is not a line of UTF-8 text of at most %d bytes",
                             MAX_LINE);
        }
        size_t length = strcspn(line, "\r\n");
        if (line[length + strspn(line + length, "\r\n")] != '\0') {
            return error_set(error, -EINVAL, "lines must end in a line feed");
        }
        line[length] = '\0';
        size_t skip = strncmp(line, UTF8_BOM, strlen(UTF8_BOM)) == 0 ? strlen(UTF8_BOM) : 0;
        int rc = read_line(reading, line + skip, error);
        if (rc < 0) {
            return rc;
        }
    }
    return ferror(file) ? error_set(error, -EIO, "%m") : 0;
}

int config_file_read(const char *path, const char *const *names, size_t n_names,
                     config_file_fn *take, void *ctx, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return error_set(error, -errno, "cannot read the configuration file %s: %m", path);
    }
    struct reading reading = {.names = names,
                              .n_names = n_names,
                              .known = xcalloc(n_names + 1, sizeof(cfg_opt_t)),
                              .set_on_line = xcalloc(n_names, sizeof(unsigned)),
                              .take = take,
                              .ctx = ctx};
    for (size_t i = 0; i < n_names; i++) {
        reading.known[i] = (cfg_opt_t)CFG_STR(names[i], NULL, CFGF_NODEFAULT);
    }
    struct error cause;
    int rc = read_lines(&reading, file, &cause);
    if (rc < 0) {
        error_format(error, "%s:%u: %s", path, reading.line, cause.text);
    }
    free(reading.known);
    free(reading.set_on_line);
    fclose(file);
    return rc;
}
