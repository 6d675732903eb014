/*
 * Reads ibnetdiscover's output. A node's line names it, lines of KEY=VALUE before that give its
 * GUIDs, and each line after it describes one cable. Comments hold descriptions, LIDs and speeds.
 * A cable may name a node that comes later, so cables are connected at the end.
 */
#include "sim/core.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

enum { MAX_LINE = 4096, MAX_LMC = 7 };

struct cable {
    size_t line;
    struct sim_port *near;
    char *far_name;
    unsigned far_number;
    uint64_t far_guid; /* Zero if it is not given. */
    bool has_speed;
    enum link_width width;
    enum link_speed speed;
};

/* What the lines before a node's own have said. Zero is "not given". */
struct preamble {
    uint64_t vendor, device, system_guid, node_guid, port_guid;
};

struct parser {
    struct sim *sim;
    struct error *error;
    size_t line;
    struct preamble preamble;
    struct sim_node *node;
    struct cable *cables;
    size_t n_cables, capacity;
};

PRINTF_LIKE(2, 3) static void describe(struct parser *parser, const char *format, ...)
{
    char cause[sizeof(parser->error->text)];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof(cause), format, args);
    va_end(args);
    text_make_plain(cause);
    error_format(parser->error, "line %zu: %s", parser->line, cause);
}

#define fail(parser, ...) (describe(parser, __VA_ARGS__), -EINVAL)

/* Scanning. Each 'take' skips blanks, and moves past what it wants only if that is there. */

static char *skip_blanks(char *text)
{
    return text + strspn(text, " \t");
}

static bool take(char **text, const char *word)
{
    char *start = skip_blanks(*text);
    if (strncasecmp(start, word, strlen(word)) != 0) {
        return false;
    }
    *text = start + strlen(word);
    return true;
}

static bool take_number(char **text, int base, uint64_t *value)
{
    char *start = skip_blanks(*text), *end;
    errno = 0;
    *value = strtoull(start, &end, base);
    if (!isxdigit((unsigned char)*start) || end == start || errno != 0) {
        return false;
    }
    *text = end;
    return true;
}

/* Ends the name in place. */
static char *take_name(char **text)
{
    char *start = skip_blanks(*text), *end = *start == '"' ? strchr(start + 1, '"') : NULL;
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
    return !take(text, "(") || (take_number(text, 16, guid) && take(text, ")"));
}

/* [PORT], then perhaps the [ext N] of grouped output and a (GUID), in either order. */
static bool take_port(char **text, uint64_t *number, uint64_t *guid)
{
    uint64_t label;
    return take(text, "[") && take_number(text, 10, number) && take(text, "]") &&
           take_guid(text, guid) &&
           (!take(text, "[ext") || (take_number(text, 10, &label) && take(text, "]"))) &&
           take_guid(text, guid);
}

static bool is_comment(char *text)
{
    return *skip_blanks(text) == '\0' || *skip_blanks(text) == '#';
}

/* A comment, in three parts around its quoted description, which may itself hold quotes. */
struct comment {
    char *before, *description, *after;
};

static struct comment split_comment(char *text)
{
    take(&text, "#");
    char *open = strchr(text, '"'), *close = strrchr(text, '"');
    if (open == close) {
        return (struct comment){text, NULL, text};
    }
    *open = *close = '\0';
    return (struct comment){text, open + 1, close + 1};
}

/* Gives 'port' the first "lid N [lmc M]" in 'text', if there is one. */
static int read_address(struct parser *parser, char *text, struct sim_port *port)
{
    uint64_t lid, lmc = 0;
    text = strcasestr(text, "lid ");
    if (text == NULL || !take(&text, "lid") || !take_number(&text, 10, &lid)) {
        return 0;
    }
    if (take(&text, "lmc") && (!take_number(&text, 10, &lmc) || lmc > MAX_LMC)) {
        return fail(parser, "an LMC must be from 0 to %d", MAX_LMC);
    }
    /* Some devices show the permissive LID until they are given one. */
    if (lid > MAD_LID_UNICAST_MAX && lid != MAD_LID_PERMISSIVE) {
        return fail(parser, "LID %" PRIu64 " is above the highest, %d", lid, MAD_LID_UNICAST_MAX);
    }
    port->info.lid = lid == MAD_LID_PERMISSIVE ? 0 : lid;
    port->info.lmc = lid % (1U << lmc) == 0 ? lmc : 0;
    return 0;
}

/* Finds a word such as 4xEDR. FDR10 shows as QDR in PortInfo, and XDR runs as NDR here. */
static void read_speed(char *text, struct cable *cable)
{
    static const uint8_t widths[] = {
        [1] = WIDTH_1X, [2] = WIDTH_2X, [4] = WIDTH_4X, [8] = WIDTH_8X, [12] = WIDTH_12X};
    static const struct {
        const char *name;
        enum link_speed speed;
    } speeds[] = {{"SDR", SPEED_SDR},   {"DDR", SPEED_DDR}, {"QDR", SPEED_QDR},
                  {"FDR10", SPEED_QDR}, {"FDR", SPEED_FDR}, {"EDR", SPEED_EDR},
                  {"HDR", SPEED_HDR},   {"NDR", SPEED_NDR}, {"XDR", SPEED_NDR}};
    char *rest;
    for (char *word = strtok_r(text, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        uint64_t lanes;
        if (!take_number(&word, 10, &lanes) || lanes >= ARRAY_SIZE(widths) || widths[lanes] == 0 ||
            !take(&word, "x")) {
            continue;
        }
        cable->has_speed = true;
        cable->width = widths[lanes];
        for (size_t i = 0; i < ARRAY_SIZE(speeds); i++) {
            if (take(&word, speeds[i].name)) {
                cable->speed = speeds[i].speed;
                break;
            }
        }
    }
}

static int read_cable(struct parser *parser, char *text)
{
    struct sim_node *node = parser->node;
    uint64_t number, guid = 0, far_number;
    struct cable cable = {.line = parser->line, .width = WIDTH_4X, .speed = SPEED_SDR};
    const char *far_name = NULL;
    if (node == NULL) {
        return fail(parser, "a cable comes before any Switch, Ca or Rt line");
    }
    if (!take_port(&text, &number, &guid) || (far_name = take_name(&text)) == NULL ||
        !take_port(&text, &far_number, &cable.far_guid) || !is_comment(text)) {
        return fail(parser, "expected a cable: [PORT] \"NAME\"[PORT]");
    }
    if (number < 1 || number > node->info.n_ports) {
        return fail(parser, "\"%s\" has no port %" PRIu64, node->name, number);
    }
    cable.near = &node->ports[number];
    struct comment comment = split_comment(text);
    if (!sim_is_switch(node)) {
        cable.near->guid = guid != 0 ? guid : cable.near->guid;
        if (read_address(parser, comment.before, cable.near) < 0) {
            return -EINVAL;
        }
    }
    if (parser->n_cables == SIM_MAX_PORTS) {
        return fail(parser, TOO_LARGE_FORMAT, SIM_MAX_NODES, SIM_MAX_PORTS);
    }
    read_speed(comment.after, &cable);
    cable.far_name = xstrdup(far_name);
    cable.far_number = MIN(far_number, UINT32_MAX);
    parser->cables = xgrow(parser->cables, parser->n_cables, &parser->capacity, sizeof(cable));
    parser->cables[parser->n_cables++] = cable;
    return 0;
}

static void use_preamble(struct sim_node *node, const struct preamble *preamble)
{
    if (preamble->node_guid != 0) {
        fabric_set_guid(node, preamble->node_guid);
    }
    if (preamble->port_guid != 0 && sim_is_switch(node)) {
        node->ports[0].guid = preamble->port_guid;
    }
    struct mad_node_info *info = &node->info;
    info->system_guid = preamble->system_guid != 0 ? preamble->system_guid : info->node_guid;
    info->vendor_id = preamble->vendor != 0 ? preamble->vendor & 0xFFFFFF : info->vendor_id;
    info->device_id = preamble->device;
}

static int read_node_comment(struct parser *parser, char *text)
{
    struct sim_node *node = parser->node;
    struct comment comment = split_comment(text);
    if (comment.description != NULL) {
        snprintf(node->description, sizeof(node->description), "%s", comment.description);
    }
    if (!sim_is_switch(node)) {
        return 0;
    }
    node->switch_info.enhanced_port0 = strcasestr(comment.after, "enhanced") != NULL;
    node->device->port0_given =
        node->switch_info.enhanced_port0 || strcasestr(comment.after, "base") != NULL;
    return read_address(parser, comment.after, &node->ports[0]);
}

static int read_node(struct parser *parser, enum mad_node_type type, char *text)
{
    uint64_t n_ports;
    const char *name = NULL;
    if (!take_number(&text, 10, &n_ports) || (name = take_name(&text)) == NULL ||
        !is_comment(text)) {
        return fail(parser, "expected a node: Switch, Ca or Rt, the number of ports, and \"NAME\"");
    }
    if (n_ports < 1 || n_ports > MAD_MAX_PORTS) {
        return fail(parser, "a node must have from 1 to %d ports", MAD_MAX_PORTS);
    }
    if (*name == '\0' || strlen(name) > SIM_MAX_NAME) {
        return fail(parser, "a name must have from 1 to %d bytes", SIM_MAX_NAME);
    }
    if (sim_find(parser->sim, name) != NULL) {
        return fail(parser, "there is already a node called \"%s\"", name);
    }
    parser->node = fabric_add_node(parser->sim, type, name, n_ports);
    if (parser->node == NULL) {
        return fail(parser, TOO_LARGE_FORMAT, SIM_MAX_NODES, SIM_MAX_PORTS);
    }
    use_preamble(parser->node, &parser->preamble);
    parser->preamble = (struct preamble){0};
    return read_node_comment(parser, text);
}

static int read_value(struct parser *parser, const char *key, char *text, uint64_t *value)
{
    if (!take(&text, "=") || !take_number(&text, 16, value) ||
        !take_guid(&text, &parser->preamble.port_guid) || !is_comment(text)) {
        return fail(parser, "expected %s= and a hexadecimal number of at most 16 digits", key);
    }
    return 0;
}

static int read_line(struct parser *parser, char *text)
{
    struct preamble *preamble = &parser->preamble;
    const struct {
        const char *word;
        uint64_t *value;         /* For KEY=VALUE. */
        enum mad_node_type type; /* For a node. With neither, it is a heading of grouped output. */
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
        {"Chassis", NULL, 0},
        {"Non-Chassis", NULL, 0},
        {"Hostname:", NULL, 0},
        /* Warnings, from a site that saved standard error too. */
        {"ibwarn:", NULL, 0},
        {"src/", NULL, 0},
    };
    if (is_comment(text)) {
        return 0;
    }
    if (*skip_blanks(text) == '[') {
        return read_cable(parser, text);
    }
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        char *rest = text;
        if (take(&rest, starts[i].word) &&
            (starts[i].type == 0 || !isalpha((unsigned char)*rest))) {
            return starts[i].value != NULL
                       ? read_value(parser, starts[i].word, rest, starts[i].value)
                   : starts[i].type != 0 ? read_node(parser, starts[i].type, rest)
                                         : 0;
        }
    }
    return fail(parser, "\"%.40s\" is not ibnetdiscover output; start a comment with #",
                skip_blanks(text));
}

static int read_lines(struct parser *parser, const char *text, size_t size)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    const char *end = text + size;
    if (size >= strlen(byte_order_mark) &&
        memcmp(text, byte_order_mark, strlen(byte_order_mark)) == 0) {
        text += strlen(byte_order_mark);
    }
    while (text < end) {
        char line[MAX_LINE + 1];
        size_t length = 0;
        parser->line++;
        for (; text < end && *text != '\n' && *text != '\r'; text++) {
            if (*text == '\0') {
                return fail(parser, "a zero byte; save the file as ASCII or UTF-8");
            }
            if (length == MAX_LINE) {
                return fail(parser, "longer than %d bytes", MAX_LINE);
            }
            /* Text that was copied from a web page or a mail has no-break spaces. */
            bool is_space = length > 0 && line[length - 1] == '\xC2' && *text == '\xA0';
            length -= is_space;
            line[length++] = is_space ? ' ' : *text;
        }
        line[length] = '\0';
        text += text < end && *text == '\r';
        text += text < end && *text == '\n';
        if (read_line(parser, line) < 0) {
            return -EINVAL;
        }
    }
    return 0;
}

static int check_end(struct parser *parser, const struct sim_port *port,
                     const struct sim_port *peer)
{
    if (port->peer != NULL && port->peer != peer) {
        return fail(parser, "\"%s\"[%u] already has a cable, to \"%s\"[%u]", PORT_ARGS(port),
                    PORT_ARGS(port->peer));
    }
    return 0;
}

/* A cable is usually listed from both ends, and one is enough. */
static int connect_cable(struct parser *parser, const struct cable *cable)
{
    parser->line = cable->line;
    const struct sim_node *node = sim_find(parser->sim, cable->far_name);
    if (node == NULL) {
        return fail(parser, "no node is called \"%s\"", cable->far_name);
    }
    if (cable->far_number < 1 || cable->far_number > node->info.n_ports) {
        return fail(parser, "\"%s\" has no port %u", node->name, cable->far_number);
    }
    struct sim_port *near = cable->near, *far = &node->ports[cable->far_number];
    if (near == far) {
        return fail(parser, "a cable has both ends in one port");
    }
    if (check_end(parser, near, far) < 0 || check_end(parser, far, near) < 0) {
        return -EINVAL;
    }
    if (near->peer == NULL || cable->has_speed) {
        link_set_limits(near, cable->width, cable->speed);
        link_set_limits(far, cable->width, cable->speed);
    }
    if (cable->far_guid != 0 && far->endpoint != NULL) {
        far->guid = cable->far_guid;
    }
    near->peer = far;
    far->peer = near;
    return 0;
}

int sim_parse(const char *text, size_t size, const struct sim_options *options, struct sim **sim,
              struct error *error)
{
    struct parser parser = {.sim = fabric_new(options), .error = error};
    int result = read_lines(&parser, text, size);
    if (result == 0 && parser.node == NULL) {
        parser.line = MAX(parser.line, 1);
        result = fail(&parser, "the file ends without a Switch, Ca or Rt line");
    }
    for (size_t i = 0; i < parser.n_cables; i++) {
        result = result < 0 ? result : connect_cable(&parser, &parser.cables[i]);
        free(parser.cables[i].far_name);
    }
    free(parser.cables);
    if (result < 0) {
        sim_free(parser.sim);
        return result;
    }
    fabric_power_up(parser.sim);
    *sim = parser.sim;
    return 0;
}
