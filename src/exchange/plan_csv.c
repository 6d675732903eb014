/*
 * A cabling plan with one cable in each row. The heading says which columns have each end's name or
 * GUID and its port. Without one, a row is DEVICE, PORT, DEVICE, PORT, as in topoconfig.conf.
 */
#include <ctype.h>
#include <fnmatch.h>

#include "exchange/csv.h"
#include "exchange/plan_draft.h"
#include "fabric/find.h"

enum role { NAME, GUID, PORT, ADAPTER, SPEED, STATE, ROLES };
enum { MAX_TITLE_LINES = 50 };

struct layout {
    char separator; /* Zero until the layout is known. */
    /* For each end, the column's number from 1, or zero. The last two roles have only the first. */
    size_t columns[ROLES][2];
};

struct reading {
    struct plan_draft *draft;
    struct layout layout;
    bool has_heading;
    struct buffer row; /* A quoted field may go on over several lines. */
    size_t n_titles;
    struct error first_fault; /* Why the first line that might have been a cable is none. */
};

#define fail(reading, ...) lines_fail(&(reading)->draft->lines, __VA_ARGS__)

static bool fits(const char *patterns, const char *word)
{
    return fnmatch(patterns, word, FNM_EXTMATCH) == 0;
}

/* Returns ROLES for a column that does not matter. */
static enum role find_role(const char *heading, bool *is_far)
{
    static const char *const patterns[ROLES] = {
        [NAME] = ("@(*@(device|name|node|host|switch|system|description)?([ab12])|"
                  "from|to|source|src|destination|dest|dst|peer|local|remote|?(end|side)[abz])"),
        [GUID] = "*guid*",
        [PORT] = "*@(port|interface)?(number|num|no|name)?([ab12])",
        [ADAPTER] = "*@(hca|adapter)?(name)?([ab12])",
        [SPEED] = "?(link)@(speed|rate|bandwidth|gbs|gbps)*",
        [STATE] = "?(link)state",
    };
    static const enum role order[] = {GUID, PORT, ADAPTER, SPEED, STATE, NAME};
    char word[64] = "";
    heading = strchr(heading, ':') != NULL && *heading == '#' ? strchr(heading, ':') : heading;
    for (size_t size = 0; *heading != '\0' && size < sizeof(word) - 1; heading++) {
        word[size] = isalnum((unsigned char)*heading) ? (char)tolower((unsigned char)*heading) : 0;
        size += word[size] != '\0';
    }
    *is_far = fits("@(peer|end|dest|dst|to|remote|far)*", word) && !fits("enda*", word);
    for (size_t i = 0; i < ARRAY_SIZE(order) && !fits("*@(rack|cable|room|site|file)*", word);
         i++) {
        if (fits(patterns[order[i]], word)) {
            return order[i];
        }
    }
    return ROLES;
}

/* Returns 1 for a heading, 0 for another row, or a failure. */
static int read_heading(struct reading *reading, char **fields, size_t count, struct layout *layout)
{
    const char *surplus = NULL;
    for (size_t i = 0; i < count; i++) {
        bool is_far;
        enum role role = find_role(fields[i], &is_far);
        size_t *columns = role != ROLES ? layout->columns[role] : NULL;
        size_t end = role < SPEED && (is_far || columns[0] != 0);
        if (columns != NULL && columns[end] == 0) {
            columns[end] = i + 1;
        } else if (role < SPEED) {
            surplus = fields[i];
        }
    }
    for (size_t end = 0; end < 2; end++) {
        if (layout->columns[PORT][end] == 0 ||
            layout->columns[NAME][end] + layout->columns[GUID][end] == 0) {
            return 0;
        }
    }
    return surplus == NULL ? 1
                           : fail(reading,
                                  "a cable has two ends, and the column \"%.40s\" would be of a "
                                  "third: rename it, or another like it",
                                  surplus);
}

struct row {
    char *fields[CSV_MAX_FIELDS];
    size_t count;
};

static const char *cell(const struct layout *layout, const struct row *row, enum role role,
                        size_t end)
{
    size_t column = layout->columns[role][end];
    const char *text = column != 0 && column <= row->count ? row->fields[column - 1] : "";
    return strcmp(text, "-") == 0 || strcasecmp(text, "n/a") == 0 ? "" : csv_text(text);
}

/* Returns 1 if the row leaves this end empty. */
static int read_end(struct reading *reading, const struct layout *layout, const struct row *row,
                    size_t side, struct draft_end *end)
{
    const char *name = cell(layout, row, NAME, side), *guid = cell(layout, row, GUID, side);
    const char *port = cell(layout, row, PORT, side), *adapter = cell(layout, row, ADAPTER, side);
    struct error device;
    if (*name == '\0' && *guid == '\0') {
        return *port == '\0' ? 1
                             : fail(reading,
                                    "port \"%.40s\" has no device: fill in every row, and "
                                    "merge no cells",
                                    port);
    }
    if (fits("#@(REF|NAME|VALUE|N/A|DIV)*", name)) {
        return fail(reading, "the spreadsheet has the error %.20s in place of a name", name);
    }
    if (*guid != '\0' && finder_read_guid(guid) == 0) {
        return fail(reading,
                    "\"%.40s\" is no GUID: write 0x before it, so that a spreadsheet keeps "
                    "it as text",
                    guid);
    }
    if (*port == '\0' && *adapter == '\0') {
        return fail(reading, "\"%.64s\" has no port", *name != '\0' ? name : guid);
    }
    error_format(&device, "%s%s%s", name, *name != '\0' && *adapter != '\0' ? " " : "",
                 *name != '\0' ? adapter : guid);
    /* Beside a GUID, a name is only a name, whatever it looks like. */
    bool has_both = *name != '\0' && *guid != '\0';
    int rc = plan_draft_read_end(reading->draft, has_both ? guid : device.text,
                                 *port != '\0' ? port : "1", end);
    if (has_both) {
        snprintf(end->device.name, sizeof(end->device.name), "%.64s", device.text);
    }
    return rc;
}

/* Returns 1 for a row that has no cable, such as a spare port or a remark. */
static int read_cable(struct reading *reading, const struct layout *layout, const struct row *row)
{
    struct draft_end ends[2];
    const char *state = cell(layout, row, STATE, 0), *speed = cell(layout, row, SPEED, 0);
    bool lacks[2];
    uint32_t mbps = 0;
    for (size_t end = 0; end < 2; end++) {
        lacks[end] =
            *cell(layout, row, PORT, end) == '\0' && *cell(layout, row, ADAPTER, end) == '\0';
    }
    if ((lacks[0] && lacks[1]) || strcasecmp(state, "Disabled") == 0 ||
        strcasecmp(state, "No-discover") == 0) {
        return 1;
    }
    int rc = read_end(reading, layout, row, 0, &ends[0]);
    rc = rc != 0 ? rc : read_end(reading, layout, row, 1, &ends[1]);
    rc = rc != 0 || *speed == '\0' ? rc : plan_draft_read_speed(reading->draft, speed, &mbps);
    return rc != 0 ? rc : plan_draft_add(reading->draft, ends, mbps);
}

/* Whether it could be one, in a file without a heading. */
static bool is_cable_row(const struct row *row)
{
    return row->count >= 4 && strpbrk(row->fields[1], "0123456789") != NULL;
}

/* Whether the line is a heading or a first cable, if it is split so. */
static int try_separator(struct reading *reading, const char *text, char separator)
{
    char copy[LINES_MAX_LENGTH + 1];
    struct row row;
    struct layout layout = {.separator = separator};
    snprintf(copy, sizeof(copy), "%s", text);
    bool is_remark = line_is_comment(copy);
    row.count = csv_split(copy, separator, row.fields);
    int rc = row.count >= 3 ? read_heading(reading, row.fields, row.count, &layout) : 0;
    reading->has_heading = rc > 0;
    if (rc == 0 && layout.columns[PORT][0] != 0 && !is_remark && !is_cable_row(&row)) {
        (void)fail(reading,
                   "the heading needs a name or a GUID, and a port, for each end of a cable");
        reading->first_fault = *reading->draft->lines.error;
    } else if (rc == 0 && !is_remark && is_cable_row(&row)) {
        layout = (struct layout){separator, {[NAME] = {1, 3}, [PORT] = {2, 4}, [STATE] = {6}}};
        rc = read_cable(reading, &layout, &row);
        /* What begins with a GUID is no title. */
        if (rc < 0 && finder_read_guid(row.fields[0]) == 0 &&
            reading->first_fault.text[0] == '\0') {
            reading->first_fault = *reading->draft->lines.error;
            return 0;
        }
        rc = rc < 0 ? rc : rc == 0 || finder_read_guid(row.fields[0]) != 0;
        if (rc > 0 && reading->first_fault.text[0] != '\0') {
            rc = error_set(reading->draft->lines.error, -EINVAL, "%s", reading->first_fault.text);
        }
    }
    reading->layout = rc > 0 ? layout : reading->layout;
    return rc;
}

#define NO_PLAN                                                                                 \
    "this is not ibnetdiscover's output, a .topo file or topoconfig.conf. CSV needs a heading " \
    "with a name and a port for each end, such as Name,Port,Peer name,Peer port"

static int find_layout(struct reading *reading, char *text)
{
    int rc = 0;
    for (const char *separator = ",;\t"; rc == 0 && *separator != '\0'; separator++) {
        rc = try_separator(reading, text, *separator);
    }
    return rc < 0 ? rc
           : !line_is_comment(text) && ++reading->n_titles > MAX_TITLE_LINES
               ? fail(reading, NO_PLAN)
               : 0;
}

static int take_row(struct reading *reading, char *text)
{
    struct row row;
    struct layout again = {0};
    row.count = csv_split(text, reading->layout.separator, row.fields);
    if (row.count == CSV_MAX_FIELDS) {
        return fail(reading, "a row has at most %d fields", CSV_MAX_FIELDS - 1);
    }
    if (!reading->has_heading && row.count > 1 && row.count < 4) {
        return fail(reading, "expected a device, its port, the other device and its port");
    }
    int rc = read_cable(reading, &reading->layout, &row);
    /* Sheets that were joined have the heading again. */
    if (rc < 0 && reading->has_heading &&
        read_heading(reading, row.fields, row.count, &again) > 0) {
        memcpy(reading->layout.columns, again.columns, sizeof(again.columns));
        return 0;
    }
    return MIN(rc, 0);
}

static int take_line(void *ctx, struct lines *lines, char *text)
{
    struct reading *reading = ctx;
    struct buffer *row = &reading->row;
    (void)lines;
    if (reading->layout.separator == '\0') {
        return find_layout(reading, text);
    }
    /* A cable's number or a spreadsheet's error begins no comment. */
    if (row->size == 0 && line_is_comment(text) &&
        !fits("#@([0-9]|REF|NAME|VALUE|N/A|DIV)*", text)) {
        return 0;
    }
    buffer_put(row, text, strlen(text) + 1);
    size_t n_quotes = 0;
    for (size_t i = 0; i < row->size; i++) {
        n_quotes += row->bytes[i] == '"';
    }
    if (n_quotes % 2 == 0) {
        row->size = 0;
        return take_row(reading, (char *)row->bytes);
    }
    row->bytes[row->size - 1] = ' ';
    return row->size <= LINES_MAX_LENGTH ? 0 : fail(reading, "a quote above is not closed");
}

int plan_csv_read(struct plan_draft *draft)
{
    struct reading reading = {.draft = draft};
    int rc = lines_read(&draft->lines, take_line, &reading);
    if (rc == 0 && reading.row.size > 0) {
        rc = fail(&reading, "a quote above is not closed");
    } else if (rc == 0 && reading.layout.separator == '\0') {
        rc = reading.first_fault.text[0] != '\0'
                 ? error_set(draft->lines.error, -EINVAL, "%s", reading.first_fault.text)
                 : error_set(draft->lines.error, -EINVAL, "%.200s: " NO_PLAN, draft->lines.name);
    }
    buffer_close(&reading.row);
    return rc;
}
