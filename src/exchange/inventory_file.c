#include "exchange/inventory_file.h"

#include "base/util.h"
#include "exchange/csv.h"
#include "exchange/node_names.h"
#include "fabric/find.h"

enum { MAX_LINES = 1000000, MAX_TITLES = 10 };

#define NO_HEADING "expected a name and a GUID, or the headings host and guid"

struct reading {
    inventory_entry_fn *take;
    void *ctx;
    bool has_begun, is_map, has_heading;
    char separator[2];
    size_t name_column, n_entries, n_titles;
    bool has_guids[CSV_MAX_FIELDS];
};

/* A row that is none may be a title above them. */
static int take_heading(struct reading *reading, struct lines *lines, char **fields, size_t count)
{
    /* The best comes last. */
    static const char *const names[] = {"node", "name", "host name", "hostname", "host"};
    bool has_guids = false;
    reading->name_column = CSV_MAX_FIELDS;
    memset(reading->has_guids, 0, sizeof(reading->has_guids));
    for (size_t n = 0; n < ARRAY_SIZE(names); n++) {
        for (size_t i = 0; i < count; i++) {
            reading->name_column = strcasecmp(fields[i], names[n]) == 0 ? i : reading->name_column;
            has_guids |= reading->has_guids[i] = strcasestr(fields[i], "guid") != NULL;
        }
    }
    reading->has_begun = reading->has_heading = has_guids && reading->name_column < CSV_MAX_FIELDS;
    return reading->has_heading || ++reading->n_titles <= MAX_TITLES
               ? 0
               : lines_fail(lines, NO_HEADING);
}

static int take_row(struct reading *reading, struct lines *lines, char **fields, size_t count)
{
    size_t column = reading->name_column, before = reading->n_entries;
    while (!reading->has_heading && column < count && finder_read_guid(fields[column]) != 0) {
        column++;
    }
    int rc = 0;
    if (column >= count || *fields[column] == '\0') {
        return lines_fail(lines, "this row has no name");
    }
    for (size_t i = 0; rc == 0 && i < count; i++) {
        char *rest = fields[i];
        bool has_guids = reading->has_heading ? reading->has_guids[i] : i != column;
        for (char *word; rc == 0 && has_guids && (word = strtok_r(rest, " ,;", &rest)) != NULL;) {
            uint64_t guid = finder_read_guid(word);
            reading->n_entries++;
            rc = guid != 0 ? reading->take(reading->ctx, lines, guid, fields[column])
                           : lines_fail(lines,
                                        "\"%.40s\" is no GUID: write 0x before it, so that a "
                                        "spreadsheet keeps it as text",
                                        word);
        }
    }
    return rc == 0 && reading->n_entries == before ? lines_fail(lines, "this row has no GUID") : rc;
}

static int take_map_line(struct reading *reading, struct lines *lines, char *text)
{
    struct table *names = NULL;
    int rc = node_names_take_line(&names, lines, text);
    TABLE_FOREACH (char, name, rc == 0 ? names : NULL) {
        char copy[MAD_SMP_DATA_SIZE + 1];
        snprintf(copy, sizeof(copy), "%.*s", MAD_SMP_DATA_SIZE, name);
        reading->n_entries++;
        rc = reading->take(reading->ctx, lines, name_at.key, copy);
    }
    table_free(names);
    return rc;
}

/* A map's line is a GUID, blanks, and a name, which is all that a row with tabs may be too. */
static bool looks_like_map(const char *text)
{
    const char *name = text + strcspn(text, " \t\",;");
    name += strspn(name, " \t");
    return strncasecmp(text, "0x", 2) == 0 && (*name == '"' || strpbrk(name, ",;\t") == NULL);
}

static int take_line(void *ctx, struct lines *lines, char *text)
{
    struct reading *reading = ctx;
    /* A spreadsheet's error, such as #REF!, begins no comment. */
    bool is_error = !reading->is_map && reading->has_begun && text[0] == '#' &&
                    strspn(text + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0") >= 3 &&
                    strcspn(text, " ") > strcspn(text, reading->separator);
    if ((line_is_comment(text) && !is_error) || text[strspn(text, " \t,;\"")] == '\0') {
        return 0;
    }
    if (!reading->has_begun && strncasecmp(text, "sep=", strlen("sep=")) == 0) {
        return 0;
    }
    bool is_first = !reading->has_begun;
    if (is_first) {
        const char *separator = strpbrk(text, ",;\t");
        reading->has_begun = true;
        reading->is_map = reading->n_titles == 0 && looks_like_map(line_skip_blanks(text));
        reading->separator[0] = *(separator != NULL ? separator : ",");
    }
    if (reading->is_map) {
        return take_map_line(reading, lines, text);
    }
    char *fields[CSV_MAX_FIELDS];
    size_t count = csv_split(text, reading->separator[0], fields);
    if (count == 0 || count == CSV_MAX_FIELDS) {
        return lines_fail(lines, "%s",
                          count == 0 ? "a quote is not closed: a field must stay on one line"
                                     : "a row has at most 255 fields");
    }
    bool has_guid = false;
    for (size_t i = 0; i < count; i++) {
        has_guid |= finder_read_guid(fields[i]) != 0 || strncasecmp(fields[i], "0x", 2) == 0;
    }
    if (is_first && has_guid && reading->n_titles > 0) { /* They may have been rows of data. */
        return lines_fail(lines, NO_HEADING ", in the rows above");
    }
    return (is_first && !has_guid ? take_heading : take_row)(reading, lines, fields, count);
}

int inventory_file_read(const char *file, const struct buffer *text, inventory_entry_fn *take,
                        void *ctx, struct error *error)
{
    struct reading reading = {.take = take, .ctx = ctx};
    struct lines lines = {text->size > 0 ? fmemopen(text->bytes, text->size, "r") : NULL, error,
                          .name = file, .max_lines = MAX_LINES};
    int rc = lines.file != NULL ? lines_read(&lines, take_line, &reading) : 0;
    if (lines.file != NULL) {
        fclose(lines.file);
    }
    return rc == 0 && reading.n_entries == 0
               ? error_set(error, -EINVAL, "%s names nothing%s", file,
                           reading.n_titles > 0 && !reading.has_heading ? ": " NO_HEADING : "")
               : rc;
}
