#include "exchange/plan_file.h"

#include "base/log.h"
#include "exchange/cabling_parse.h"
#include "exchange/csv.h"
#include "exchange/plan_draft.h"
#include "fabric/find.h"
#include "policy/scan.h"

enum { MAX_LINES = 2000000, MAX_WORDS = 6 };

enum format { CSV, IBNETDISCOVER, TOPO };

static bool is_node_line(char *text)
{
    uint64_t n_ports;
    return (line_take(&text, "Switch") || line_take(&text, "Ca") || line_take(&text, "Hca") ||
            line_take(&text, "Rt")) &&
           line_take_number(&text, 10, &n_ports) && line_take(&text, "\"");
}

static int find_format(void *ctx, struct lines *lines, char *text)
{
    enum format *format = ctx;
    char *port = line_skip_blanks(text), *arrow = line_skip_blanks(port + strcspn(port, " \t,;"));
    (void)lines;
    if (is_node_line(text)) {
        *format = IBNETDISCOVER;
    } else if (!line_is_comment(text) && *arrow == '-' && strchr(text, ',') == NULL &&
               strncmp(arrow + strcspn(arrow, "> \t") - 1, "->", 2) == 0) {
        *format = TOPO;
    }
    return *format != CSV ? -ECANCELED : 0;
}

/* It lies inside its switch, and comes and goes with a setting there. */
static bool is_aggregation_node(const struct cabling_node *node)
{
    return node->type != MAD_NODE_SWITCH && strstr(node->description, "Aggregation Node") != NULL;
}

static struct draft_end listed_end(const struct cabling_node *node, unsigned port)
{
    struct draft_end end = {.port = port};
    end.device.guid = node->guid != 0 ? node->guid : finder_read_guid(node->name);
    /* Without a GUID, only the name in quotes is sure to differ from all others. */
    snprintf(end.device.name, sizeof(end.device.name), "%.64s",
             end.device.guid != 0 ? node->description : node->name);
    return end;
}

static uint32_t listed_mbps(const struct cabling_port *port)
{
    static const uint32_t lane_mbps[] = {2500, 5000, 10000, 14000, 25000, 50000, 100000, 200000};
    static const uint8_t lanes[] = {
        [WIDTH_1X] = 1, [WIDTH_2X] = 2, [WIDTH_4X] = 4, [WIDTH_8X] = 8, [WIDTH_12X] = 12};
    /* That is also what a line without a speed reads as. */
    return port->speed == SPEED_SDR ? 0 : lanes[port->width] * lane_mbps[port->speed];
}

static int read_ibnetdiscover(struct plan_draft *draft)
{
    struct cabling cabling;
    struct error cause;
    int rc = cabling_read(&cabling, draft->lines.file, &cause);
    if (rc < 0) {
        return error_set(draft->lines.error, rc, "%.200s: %.300s", draft->lines.name, cause.text);
    }
    for (const struct cabling_node *node = cabling.nodes; node < cabling.nodes + cabling.n_nodes;
         node++) {
        for (unsigned i = 1; rc == 0 && i <= node->n_ports; i++) {
            const struct cabling_port *port = &node->ports[i];
            const struct cabling_node *peer = &cabling.nodes[port->peer];
            if (port->peer_port != 0 && peer >= node && !is_aggregation_node(node) &&
                !is_aggregation_node(peer)) {
                const struct draft_end ends[] = {listed_end(node, i),
                                                 listed_end(peer, port->peer_port)};
                rc = plan_draft_add(draft, ends, listed_mbps(port));
            }
        }
    }
    cabling_close(&cabling);
    return rc;
}

struct topo {
    struct plan_draft *draft;
    struct error system; /* The name of the one whose cables follow. */
};

/* A system is "TYPE NAME [CFG: ...]", and a cable "PORT -[WIDTH-][SPEED-]> TYPE NAME PORT". */
static int take_topo_line(void *ctx, struct lines *lines, char *text)
{
    struct topo *topo = ctx;
    char *words[MAX_WORDS], *word;
    size_t count = 0;
    while (count < MAX_WORDS && (word = strtok_r(text, " \t", &text)) != NULL && *word != '#') {
        words[count++] = word;
    }
    bool is_cable = count > 1 && words[1][0] == '-';
    if (count == 0) {
        return 0;
    }
    if (!is_cable && (count == 2 || (count > 2 && strncmp(words[2], "CFG", 3) == 0))) {
        error_format(&topo->system, "%s", words[1]);
        return 0;
    }
    size_t size = is_cable ? strlen(words[1]) : 0;
    if (count != 5 || size < 2 || strcmp(words[1] + size - 2, "->") != 0) {
        return lines_fail(lines, "expected a system, as TYPE NAME, or a cable, as PORT -> TYPE "
                                 "NAME PORT; start a comment with #");
    }
    if (topo->system.text[0] == '\0') {
        return lines_fail(lines, "a cable comes before any system");
    }
    struct draft_end ends[2];
    uint32_t mbps = 0;
    words[1][size - 2] = '\0';
    int rc = plan_draft_read_end(topo->draft, topo->system.text, words[0], &ends[0]);
    rc = rc < 0 ? rc : plan_draft_read_end(topo->draft, words[3], words[4], &ends[1]);
    if (rc == 0 && size > 3) {
        struct error speed;
        error_format(&speed, "%s%s", strchr(words[1], 'x') == NULL ? "4x" : "", words[1] + 1);
        rc = plan_draft_read_speed(topo->draft, speed.text, &mbps);
    }
    return rc < 0 ? rc : plan_draft_add(topo->draft, ends, mbps);
}

int plan_file_read(struct cable_plan *plan, const char *file, const struct buffer *text,
                   struct error *error)
{
    struct plan_draft draft = {.plan = plan,
                               .lines = {.error = error, .name = file, .max_lines = MAX_LINES}};
    enum format format = CSV;
    *plan = (struct cable_plan){0};
    draft.lines.file = text->size > 0 ? fmemopen(text->bytes, text->size, "r") : NULL;
    if (draft.lines.file == NULL) {
        return error_set(error, -EINVAL, "%s is empty", file);
    }
    int rc = lines_read(&draft.lines, find_format, &format);
    if (rc == 0 || format != CSV) {
        error->text[0] = '\0';
        draft.lines.number = 0;
        rc = fseek(draft.lines.file, 0, SEEK_SET) != 0 ? error_set(error, -EIO, "%s: %m", file)
             : format == IBNETDISCOVER                 ? read_ibnetdiscover(&draft)
             : format == TOPO
                 ? lines_read(&draft.lines, take_topo_line, &(struct topo){.draft = &draft})
                 : plan_csv_read(&draft);
    }
    fclose(draft.lines.file);
    plan_draft_close(&draft);
    if (rc == 0) {
        error->text[0] = '\0';
    }
    return rc == 0 && plan->n_cables == 0 ? error_set(error, -EINVAL, "%s has no cable", file) : rc;
}

void plan_file_write(const struct cable_plan *plan, struct buffer *text)
{
    policy_print(text, "Name,GUID,Port,Peer name,Peer GUID,Peer port,Gb/s\n");
    for (const struct planned_cable *it = plan->cables; it < plan->cables + plan->n_cables; it++) {
        for (size_t end = 0; end < 2; end++) {
            const struct planned_device *device = &plan->devices[it->devices[end]];
            csv_put(text, device->name);
            if (device->guid != 0) {
                policy_print(text, "," GUID_FMT ",%u,", device->guid, it->ports[end]);
            } else {
                policy_print(text, ",,%u,", it->ports[end]);
            }
        }
        if (it->mbps != 0) {
            policy_print(text, "%g", it->mbps / 1000.0);
        }
        buffer_put(text, "\n", 1);
    }
}
