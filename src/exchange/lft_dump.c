#include "exchange/lft_dump.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/lines.h"
#include "exchange/tables.h"
#include "mad/smp.h"

enum {
    N_LIDS = MAD_LID_UNICAST_MAX + 1,
    MAX_ENTRIES = 60 * 1000 * 1000, /* As hex, they fill most of one request. */
};

struct table_reader {
    struct lines lines;
    json_t *switches; /* By GUID. */
    uint64_t guid;    /* Of the table in hand, or 0. */
    bool in_multicast;
    uint8_t ports[N_LIDS];
    size_t size, total;
    uint64_t owners[N_LIDS];
};

static int end_table(struct table_reader *reader)
{
    char guid[24];
    snprintf(guid, sizeof(guid), GUID_FMT, reader->guid);
    if (reader->guid != 0) {
        json_object_set_new(reader->switches, guid,
                            json_pack("{s:s, s:o}", "guid", guid, "ports",
                                      json_of_hex(reader->ports, reader->size)));
    }
    memset(reader->ports, MAD_LFT_NO_ROUTE, reader->size);
    reader->total += reader->size + 1;
    reader->guid = reader->size = 0;
    return reader->total <= MAX_ENTRIES
               ? 0
               : lines_fail(&reader->lines, "the tables have over %d entries", MAX_ENTRIES);
}

/* The number after the first 'word'. What follows it is a description, and could be anything. */
static bool find_guid(char *text, const char *word, uint64_t *guid)
{
    text = strcasestr(text, word);
    return text != NULL && line_take(&text, word) && line_take_number(&text, 16, guid);
}

static int read_heading(struct table_reader *reader, char *text)
{
    char key[24];
    reader->in_multicast = false;
    if (end_table(reader) < 0) {
        return -EINVAL;
    }
    if (!find_guid(text, "guid", &reader->guid) || reader->guid == 0) {
        return lines_fail(&reader->lines, "expected \"guid\" and the switch's GUID");
    }
    snprintf(key, sizeof(key), GUID_FMT, reader->guid);
    return json_object_get(reader->switches, key) == NULL
               ? 0
               : lines_fail(&reader->lines, "switch %s has a table already", key);
}

static int read_entry(struct table_reader *reader, char *text)
{
    uint64_t lid;
    uint64_t port;
    uint64_t owner;
    if (reader->guid == 0) {
        return lines_fail(&reader->lines, "a route comes before any \"Unicast lids\" line");
    }
    if (!line_take_number(&text, 16, &lid) || !line_take_number(&text, 10, &port) ||
        !(line_is_comment(text) || line_take(&text, ":"))) {
        return lines_fail(&reader->lines, "expected a route: 0xLID PORT, and perhaps a comment");
    }
    if (lid >= N_LIDS || port > MAD_LFT_NO_ROUTE) {
        return lines_fail(&reader->lines, "a LID is at most %#x, and a port at most %d",
                          MAD_LID_UNICAST_MAX, MAD_LFT_NO_ROUTE);
    }
    if (reader->ports[lid] != MAD_LFT_NO_ROUTE && reader->ports[lid] != port) {
        return lines_fail(&reader->lines, "LID %#" PRIx64 " has another port already", lid);
    }
    if (find_guid(text, "portguid", &owner) && owner != 0) {
        if (reader->owners[lid] != 0 && reader->owners[lid] != owner) {
            return lines_fail(&reader->lines, "LID %#" PRIx64 " was that of " GUID_FMT " before",
                              lid, reader->owners[lid]);
        }
        reader->owners[lid] = owner;
    }
    reader->ports[lid] = (uint8_t)port;
    reader->size = MAX(reader->size, lid + 1);
    return 0;
}

/* Column headings, a table's last line, and the tools' warnings. */
static bool is_decoration(char *text)
{
    uint64_t count;
    if (line_take_number(&text, 10, &count)) {
        return line_take(&text, "lids") || line_take(&text, "valid");
    }
    return line_is_comment(text) || line_take(&text, "Lid") || line_take(&text, "Port") ||
           line_take(&text, "***") || line_take(&text, "ibwarn:");
}

static int read_line(void *ctx, struct lines *lines, char *text)
{
    struct table_reader *reader = ctx;
    char *rest = text;
    if (line_take(&rest, "Unicast")) {
        return read_heading(reader, rest);
    }
    reader->in_multicast |= line_take(&rest, "Multicast");
    if (reader->in_multicast) {
        return 0;
    }
    if (line_take(&rest, "0x")) {
        return read_entry(reader, text);
    }
    return is_decoration(text)
               ? 0
               : lines_fail(lines,
                            "\"%.40s\" is no part of a dump of tables; start a comment with #",
                            line_skip_blanks(text));
}

static json_t *collect(const struct table_reader *reader)
{
    json_t *switches = json_array();
    json_t *ports = json_array();
    const char *guid;
    json_t *table;
    json_object_foreach (reader->switches, guid, table) {
        json_array_append(switches, table);
    }
    for (int lid = 1; lid < N_LIDS; lid++) {
        if (reader->owners[lid] != 0) {
            json_array_append_new(ports, json_pack("{s:i, s:o}", "lid", lid, "guid",
                                                   json_of_guid(reader->owners[lid])));
        }
    }
    return json_pack("{s:o, s:o}", "switches", switches, "ports", ports);
}

json_t *lft_dump_read(FILE *file, struct error *error)
{
    struct table_reader *reader = xcalloc(1, sizeof(*reader));
    reader->lines.file = file;
    reader->lines.error = error;
    reader->switches = json_object();
    memset(reader->ports, MAD_LFT_NO_ROUTE, sizeof(reader->ports));
    int rc = lines_read(&reader->lines, read_line, reader);
    rc = rc < 0 ? rc : end_table(reader);
    if (rc == 0 && json_object_size(reader->switches) == 0) {
        rc = lines_fail(&reader->lines, "the file ends without a \"Unicast lids\" line");
    }
    json_t *tables = rc == 0 ? collect(reader) : NULL;
    json_decref(reader->switches);
    free(reader);
    return tables;
}

static int lid_of(const json_t *object)
{
    return (int)json_integer_at(object, "lid");
}

void lft_dump_write(const json_t *tables, FILE *file)
{
    const json_t *ports = json_object_get(tables, "ports");
    int top = lid_of(json_array_get(ports, json_array_size(ports) - 1));
    /* A LID's line is the same for every switch, but for the three digits of the exit. */
    struct line {
        char *text;
        int lid;
    } *lines = xcalloc(json_array_size(ports) + 1, sizeof(*lines)), *end = lines;
    size_t index;
    const json_t *port;
    json_array_foreach (ports, index, port) {
        *end++ =
            (struct line){xasprintf("0x%04x 000 # %s portguid %s: '%s'\n", (uint16_t)lid_of(port),
                                    json_text_at(port, "type"), json_text_at(port, "guid"),
                                    json_text_at(port, "description")),
                          lid_of(port)};
    }
    JSON_FOREACH (sw, tables, "switches") {
        const json_t *hex = json_object_get(sw, "ports");
        fprintf(file, "Unicast lids [0-%d] of switch Lid %d guid %s ('%s'):\n", top, lid_of(sw),
                json_text_at(sw, "guid"), json_text_at(sw, "description"));
        for (struct line *line = lines; line < end; line++) {
            int exit = tables_port_at(hex, line->lid);
            if (exit >= 0 && exit != MAD_LFT_NO_ROUTE) {
                memcpy(line->text + strlen("0x0000 "),
                       (char[]){(char)('0' + exit / 100), (char)('0' + exit / 10 % 10),
                                (char)('0' + exit % 10)},
                       3);
                fputs_unlocked(line->text, file);
            }
        }
        fprintf(file, "%d lids dumped\n", top);
    }
    while (end > lines) {
        free((--end)->text);
    }
    free(lines);
}
