/*
 * Reads ibnetdiscover's output. A node's line names it, lines of KEY=VALUE before that give its
 * GUIDs, and each line after it describes one cable. Comments hold descriptions, LIDs and speeds.
 * A cable may name a node that comes later, so cables are connected at the end.
 */
#include "exchange/cabling_parse.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <uthash.h>

#include "base/lines.h"

enum { MAX_LMC = 7 };

struct cable {
    size_t line;
    uint32_t near;
    uint8_t near_number;
    char *far_name;
    unsigned far_number;
    uint64_t far_guid; /* Zero if it is not given. */
    bool has_speed;
    enum link_width width;
    enum link_speed speed;
};

/* Keyed by the node's name. */
struct entry {
    uint32_t index;
    UT_hash_handle hh;
};

/* What the lines before a node's own have said. Zero is "not given". */
struct preamble {
    uint64_t vendor, device, system_guid, node_guid, port_guid;
};

struct parser {
    struct cabling *cabling;
    size_t nodes_capacity, n_ports;
    struct entry *by_name;
    struct lines lines;
    struct preamble preamble;
    struct cabling_node *node; /* The last one. */
    struct cable *cables;
    size_t n_cables, capacity;
    bool has_begun;       /* A line of the listing has been read. */
    struct error foreign; /* The first line since then that was no part of it. */
};

#define fail(parser, ...) lines_fail(&(parser)->lines, __VA_ARGS__)

static const struct entry *find(const struct parser *parser, const char *name)
{
    struct entry *entry;
    HASH_FIND_STR(parser->by_name, name, entry);
    return entry;
}

/* Ends the name in place. */
static char *take_name(char **text)
{
    char *start = line_skip_blanks(*text);
    char *end = *start == '"' ? strchr(start + 1, '"') : NULL;
    if (end == NULL) {
        return NULL;
    }
    *end = '\0';
    *text = end + 1;
    return start + 1;
}

/* An optional GUID in round brackets. */
static bool take_guid(char **text, uint64_t *guid)
{
    return !line_take(text, "(") || (line_take_number(text, 16, guid) && line_take(text, ")"));
}

/* [PORT], then perhaps the [ext N] of grouped output and a (GUID), in either order. */
static bool take_port(char **text, uint64_t *number, uint64_t *guid)
{
    uint64_t label;
    return line_take(text, "[") && line_take_number(text, 10, number) && line_take(text, "]") &&
           take_guid(text, guid) &&
           (!line_take(text, "[ext") ||
            (line_take_number(text, 10, &label) && line_take(text, "]"))) &&
           take_guid(text, guid);
}

/* A comment, in three parts around its quoted description, which may itself hold quotes. */
struct comment {
    char *before, *description, *after;
};

static struct comment split_comment(char *text)
{
    line_take(&text, "#");
    char *open = strchr(text, '"');
    char *close = strrchr(text, '"');
    if (open == close) {
        return (struct comment){text, NULL, text};
    }
    *open = *close = '\0';
    return (struct comment){text, open + 1, close + 1};
}

/* Gives 'port' the first "lid N [lmc M]" in 'text', if there is one. */
static int read_address(struct parser *parser, char *text, struct cabling_port *port)
{
    uint64_t lid;
    uint64_t lmc = 0;
    text = strcasestr(text, "lid ");
    if (text == NULL || !line_take(&text, "lid") || !line_take_number(&text, 10, &lid)) {
        return 0;
    }
    if (line_take(&text, "lmc") && (!line_take_number(&text, 10, &lmc) || lmc > MAX_LMC)) {
        return fail(parser, "an LMC must be from 0 to %d", MAX_LMC);
    }
    /* Some devices show the permissive LID until they are given one. */
    if (lid > MAD_LID_UNICAST_MAX && lid != MAD_LID_PERMISSIVE) {
        return fail(parser, "LID %" PRIu64 " is above the highest, %d", lid, MAD_LID_UNICAST_MAX);
    }
    port->lid = lid == MAD_LID_PERMISSIVE ? 0 : lid;
    port->lmc = lid % (1U << lmc) == 0 ? lmc : 0;
    return 0;
}

/* Finds a word such as 4xEDR. FDR10 shows as QDR in PortInfo. */
static void read_speed(char *text, struct cable *cable)
{
    static const uint8_t widths[] = {
        [1] = WIDTH_1X, [2] = WIDTH_2X, [4] = WIDTH_4X, [8] = WIDTH_8X, [12] = WIDTH_12X};
    static const struct {
        const char *name;
        enum link_speed speed;
    } speeds[] = {{"SDR", SPEED_SDR},   {"DDR", SPEED_DDR}, {"QDR", SPEED_QDR},
                  {"FDR10", SPEED_QDR}, {"FDR", SPEED_FDR}, {"EDR", SPEED_EDR},
                  {"HDR", SPEED_HDR},   {"NDR", SPEED_NDR}, {"XDR", SPEED_XDR}};
    char *rest;
    for (char *word = strtok_r(text, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        uint64_t lanes;
        if (!line_take_number(&word, 10, &lanes) || lanes >= ARRAY_SIZE(widths) ||
            widths[lanes] == 0 || !line_take(&word, "x")) {
            continue;
        }
        cable->has_speed = true;
        cable->width = widths[lanes];
        for (size_t i = 0; i < ARRAY_SIZE(speeds); i++) {
            if (line_take(&word, speeds[i].name)) {
                cable->speed = speeds[i].speed;
                break;
            }
        }
    }
}

static int read_cable(struct parser *parser, char *text)
{
    struct cabling_node *node = parser->node;
    uint64_t number;
    uint64_t far_number;
    uint64_t guid = 0;
    struct cable cable = {.line = parser->lines.number, .width = WIDTH_4X, .speed = SPEED_SDR};
    const char *far_name = NULL;
    if (node == NULL) {
        return fail(parser, "a cable comes before any Switch, Ca or Rt line");
    }
    if (!take_port(&text, &number, &guid) || (far_name = take_name(&text)) == NULL ||
        !take_port(&text, &far_number, &cable.far_guid) || !line_is_comment(text)) {
        return fail(parser, "expected a cable: [PORT] \"NAME\"[PORT]");
    }
    if (number < 1 || number > node->n_ports) {
        return fail(parser, "\"%s\" has no port %" PRIu64, node->name, number);
    }
    struct cabling_port *near = &node->ports[number];
    cable.near = node - parser->cabling->nodes;
    cable.near_number = number;
    struct comment comment = split_comment(text);
    if (node->type != MAD_NODE_SWITCH) {
        near->guid = guid != 0 ? guid : near->guid;
        if (read_address(parser, comment.before, near) < 0) {
            return -EINVAL;
        }
    }
    if (parser->n_cables == CABLING_MAX_PORTS) {
        return fail(parser, TOO_LARGE_FORMAT, CABLING_MAX_NODES, CABLING_MAX_PORTS);
    }
    read_speed(comment.after, &cable);
    cable.far_name = xstrdup(far_name);
    cable.far_number = MIN(far_number, UINT32_MAX);
    ARRAY_APPEND(parser->cables, parser->n_cables, parser->capacity, cable);
    return 0;
}

static void add_node(struct parser *parser, enum mad_node_type type, const char *name,
                     uint8_t n_ports)
{
    struct cabling *cabling = parser->cabling;
    const struct preamble *preamble = &parser->preamble;
    struct entry *entry = xcalloc(1, sizeof(*entry));
    entry->index = cabling->n_nodes;
    cabling->nodes =
        xgrow(cabling->nodes, cabling->n_nodes, &parser->nodes_capacity, sizeof(*cabling->nodes));
    struct cabling_node *node = parser->node = &cabling->nodes[cabling->n_nodes++];
    *node = (struct cabling_node){
        .name = xstrdup(name),
        .type = type,
        .n_ports = n_ports,
        .vendor_id = preamble->vendor,
        .device_id = preamble->device,
        .system_guid = preamble->system_guid,
        .guid = preamble->node_guid,
        .ports = xcalloc(n_ports + 1, sizeof(*node->ports)),
    };
    snprintf(node->description, sizeof(node->description), "%s", name);
    node->ports[0].guid = type == MAD_NODE_SWITCH ? preamble->port_guid : 0;
    HASH_ADD_KEYPTR(hh, parser->by_name, node->name, strlen(node->name), entry);
    parser->n_ports += n_ports;
    parser->preamble = (struct preamble){0};
}

static int read_node_comment(struct parser *parser, char *text)
{
    struct cabling_node *node = parser->node;
    struct comment comment = split_comment(text);
    if (comment.description != NULL) {
        snprintf(node->description, sizeof(node->description), "%s", comment.description);
    }
    if (node->type != MAD_NODE_SWITCH) {
        return 0;
    }
    node->enhanced_port0 = strcasestr(comment.after, "enhanced") != NULL;
    node->port0_given = node->enhanced_port0 || strcasestr(comment.after, "base") != NULL;
    return read_address(parser, comment.after, &node->ports[0]);
}

static int read_node(struct parser *parser, enum mad_node_type type, char *text)
{
    uint64_t n_ports;
    const char *name = NULL;
    if (!line_take_number(&text, 10, &n_ports) || (name = take_name(&text)) == NULL ||
        !line_is_comment(text)) {
        return fail(parser, "expected a node: Switch, Ca or Rt, the number of ports, and \"NAME\"");
    }
    if (n_ports < 1 || n_ports > MAD_MAX_PORTS) {
        return fail(parser, "a node must have from 1 to %d ports", MAD_MAX_PORTS);
    }
    if (*name == '\0' || strlen(name) > CABLING_MAX_NAME) {
        return fail(parser, "a name must have from 1 to %d bytes", CABLING_MAX_NAME);
    }
    if (find(parser, name) != NULL) {
        return fail(parser, "there is already a node called \"%s\"", name);
    }
    if (parser->cabling->n_nodes == CABLING_MAX_NODES ||
        parser->n_ports + n_ports > CABLING_MAX_PORTS) {
        return fail(parser, TOO_LARGE_FORMAT, CABLING_MAX_NODES, CABLING_MAX_PORTS);
    }
    add_node(parser, type, name, n_ports);
    return read_node_comment(parser, text);
}

static int read_value(struct parser *parser, const char *key, char *text, uint64_t *value)
{
    if (!line_take(&text, "=") || !line_take_number(&text, 16, value) ||
        !take_guid(&text, &parser->preamble.port_guid) || !line_is_comment(text)) {
        return fail(parser, "expected %s= and a hexadecimal number of at most 16 digits", key);
    }
    return 0;
}

/* Whether the line has the shape of a listing's, though it may be broken. A banner may well begin
 * with "Switch" or "[10:15]". */
static bool looks_like_listing(char *text)
{
    uint64_t number;
    char *rest = line_skip_blanks(text);
    if (strstr(text, "\"[") != NULL && isdigit((unsigned char)strstr(text, "\"[")[2])) {
        return true;
    }
    if (line_take(&rest, "[")) {
        return line_take_number(&rest, 10, &number) &&
               (line_is_comment(rest) ||
                (line_take(&rest, "]") && strchr("\"([#", *line_skip_blanks(rest)) != NULL));
    }
    while (isalpha((unsigned char)*rest)) {
        rest++;
    }
    return line_take(&rest, "=0x") ||
           (line_take_number(&rest, 10, &number) && line_take(&rest, "\""));
}

static bool is_remark(char *text)
{
    /* The headings of grouped output, and warnings from a site that saved standard error too. */
    static const char *const starts[] = {"Chassis", "Non-Chassis", "Hostname:", "ibwarn:", "src/"};
    bool found = line_is_comment(text);
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        found |= line_take(&(char *){text}, starts[i]);
    }
    return found;
}

#define NOT_LISTING "\"%.40s\" is not ibnetdiscover output; start a comment with #"

/* Returns 1 for a line that is no part of a listing. */
static int read_line(struct parser *parser, char *text)
{
    struct preamble *preamble = &parser->preamble;
    const struct {
        const char *word;
        uint64_t *value;         /* For KEY=VALUE. */
        enum mad_node_type type; /* For a node. */
    } starts[] = {
        {"vendid", &preamble->vendor, 0},
        {"devid", &preamble->device, 0},
        {"sysimgguid", &preamble->system_guid, 0},
        {"switchguid", &preamble->node_guid, 0},
        {"caguid", &preamble->node_guid, 0},
        {"hcaguid", &preamble->node_guid, 0},
        {"rtguid", &preamble->node_guid, 0},
        {"Switch", NULL, MAD_NODE_SWITCH},
        {"Ca", NULL, MAD_NODE_ADAPTER},
        {"Hca", NULL, MAD_NODE_ADAPTER},
        {"Rt", NULL, MAD_NODE_ROUTER},
    };
    bool is_listing = looks_like_listing(text);
    if (is_listing && *line_skip_blanks(text) == '[') {
        return read_cable(parser, text);
    }
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        char *rest = text;
        if (!line_take(&rest, starts[i].word)) {
            continue;
        }
        if (starts[i].type == 0) {
            return read_value(parser, starts[i].word, rest, starts[i].value);
        }
        if (!isalpha((unsigned char)*rest) && is_listing) {
            return read_node(parser, starts[i].type, rest);
        }
    }
    return is_listing ? fail(parser, NOT_LISTING, line_skip_blanks(text)) : 1;
}

/* Prompts and banners may stand before the listing and after it, but not inside. */
static int take_line(void *ctx, struct lines *lines, char *text)
{
    struct parser *parser = ctx;
    if (is_remark(text)) {
        return 0;
    }
    int rc = read_line(parser, text);
    bool has_foreign = parser->foreign.text[0] != '\0';
    if (rc > 0) {
        if (!has_foreign) {
            lines_describe(lines, NOT_LISTING, line_skip_blanks(text));
            parser->foreign = *lines->error;
        }
        return 0;
    }
    if (has_foreign && parser->has_begun) {
        return error_set(lines->error, -EINVAL, "%s", parser->foreign.text);
    }
    parser->foreign.text[0] = '\0';
    parser->has_begun = true;
    return rc;
}

/* Plugs in one end of a cable, which may have been listed already. */
static int plug(struct parser *parser, const struct cable *cable, uint32_t node, uint8_t number,
                uint32_t peer, uint8_t peer_port)
{
    struct cabling_node *nodes = parser->cabling->nodes;
    struct cabling_port *port = &nodes[node].ports[number];
    if (port->peer_port != 0 && (port->peer != peer || port->peer_port != peer_port)) {
        return fail(parser, "\"%s\"[%u] already has a cable, to \"%s\"[%u]", nodes[node].name,
                    number, nodes[port->peer].name, port->peer_port);
    }
    if (port->peer_port == 0 || cable->has_speed) {
        port->width = cable->width;
        port->speed = cable->speed;
    }
    port->peer = peer;
    port->peer_port = peer_port;
    return 0;
}

/* A cable is usually listed from both ends, and one is enough. */
static int connect_cable(struct parser *parser, const struct cable *cable)
{
    parser->lines.number = cable->line;
    const struct entry *far = find(parser, cable->far_name);
    if (far == NULL) {
        return fail(parser, "no node is called \"%s\"", cable->far_name);
    }
    struct cabling_node *node = &parser->cabling->nodes[far->index];
    if (cable->far_number < 1 || cable->far_number > node->n_ports) {
        return fail(parser, "\"%s\" has no port %u", node->name, cable->far_number);
    }
    if (cable->near == far->index && cable->near_number == cable->far_number) {
        return fail(parser, "a cable has both ends in one port");
    }
    if (cable->far_guid != 0 && node->type != MAD_NODE_SWITCH) {
        node->ports[cable->far_number].guid = cable->far_guid;
    }
    int rc = plug(parser, cable, cable->near, cable->near_number, far->index, cable->far_number);
    return rc < 0 ? rc
                  : plug(parser, cable, far->index, cable->far_number, cable->near,
                         cable->near_number);
}

int cabling_read(struct cabling *cabling, FILE *file, struct error *error)
{
    struct parser parser = {.cabling = cabling, .lines = {.file = file, .error = error}};
    *cabling = (struct cabling){0};
    int rc = lines_read(&parser.lines, take_line, &parser);
    if (rc == 0 && parser.node == NULL) {
        rc = parser.foreign.text[0] != '\0'
                 ? error_set(error, -EINVAL, "%s", parser.foreign.text)
                 : fail(&parser, "the file ends without a Switch, Ca or Rt line");
    }
    for (size_t i = 0; i < parser.n_cables; i++) {
        rc = rc < 0 ? rc : connect_cable(&parser, &parser.cables[i]);
        free(parser.cables[i].far_name);
    }
    free(parser.cables);
    struct entry *entry = parser.by_name;
    HASH_CLEAR(hh, parser.by_name);
    for (struct entry *next; entry != NULL; entry = next) {
        next = entry->hh.next;
        free(entry);
    }
    if (rc < 0) {
        cabling_close(cabling);
    }
    return rc;
}

void cabling_close(struct cabling *cabling)
{
    for (size_t i = 0; i < cabling->n_nodes; i++) {
        free(cabling->nodes[i].name);
        free(cabling->nodes[i].ports);
    }
    free(cabling->nodes);
    *cabling = (struct cabling){0};
}
