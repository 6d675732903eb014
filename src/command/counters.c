/* Questions about the ports' counters, and the verdicts on cables that follow from them. */
#include <stdlib.h>

#include "command/edit.h"
#include "counters/history.h"
#include "counters/verdicts.h"
#include "view/cables.h"

enum { USUAL_TOP = 10, MAX_TOP = 5000 };

static struct cables cables_of(const struct command_run *run)
{
    return (struct cables){&run->state, &run->readings, run->now_s};
}

static bool is_unwell(const struct cable *cable)
{
    return cable->health != CABLE_SOUND || cable->link.health == LINK_DEGRADED || cable->is_stuck;
}

static bool is_busy(const struct cable *cable)
{
    return MAX(cable->load[0], cable->load[1]) >= 0.005;
}

static bool waits(const struct cable *cable)
{
    return MAX(cable->wait[0], cable->wait[1]) >= 1;
}

/* So that an empty list is not taken for good news while nothing is being read. */
static json_t *describe_polling(const struct command_run *run)
{
    return json_pack("{s:O?}", "polling", json_object_get(run->status, "polling"));
}

static int show_top(struct command_run *run)
{
    static const struct {
        const char *by, *key;
        bool (*belongs)(const struct cable *cable);
        int (*compare)(const void *a, const void *b);
    } lists[] = {{"errors", "worst", is_unwell, cable_by_health},
                 {"traffic", "busiest", is_busy, cable_by_load},
                 {"congestion", "congested", waits, cable_by_wait}};
    const struct cables cables = cables_of(run);
    const char *by = command_text(run, "by");
    size_t limit = command_value(run, "limit") != NULL ? command_number(run, "limit") : USUAL_TOP;
    size_t count, n_unread = 0;
    struct cable *all = cables_list(&cables, &count), *chosen = xcalloc(count + 1, sizeof(*chosen));
    run->result = describe_polling(run);
    for (size_t list = 0; list < ARRAY_SIZE(lists); list++) {
        if (by != NULL && strcmp(by, lists[list].by) != 0) {
            continue;
        }
        size_t n_chosen = 0;
        for (size_t i = 0; i < count; i++) {
            chosen[n_chosen] = all[i];
            n_chosen += lists[list].belongs(&all[i]);
        }
        sort_array(chosen, n_chosen, sizeof(*chosen), lists[list].compare);
        json_t *rows = json_array();
        for (size_t i = 0; i < MIN(n_chosen, limit); i++) {
            json_array_append_new(rows, cable_describe(&cables, &chosen[i]));
        }
        json_object_set_new(run->result, lists[list].key, rows);
    }
    for (size_t i = 0; i < count; i++) {
        n_unread += all[i].link.mbps != 0 && all[i].load[0] < 0;
    }
    json_object_set_new(run->result, "unread_cables", json_integer((json_int_t)n_unread));
    free(chosen);
    free(all);
    return 0;
}

/* A device by any name, which may be away, and for a switch the number of a port. */
static int find_port(struct command_run *run, uint64_t *guid, unsigned *number)
{
    const char *name = command_text(run, "device");
    struct found_port found;
    /* A node's GUID does not say which port of an adapter is meant, but the number does. */
    const struct fabric_node *node = fabric_node(&run->state, finder_read_guid(name));
    *number = command_number(run, "port");
    if (node == NULL || *number == 0) {
        if (finder_port(&run->finder, name, &found, &run->error) < 0) {
            return -ENOENT;
        }
        const struct fabric_address *address = fabric_address(&run->state, found.guid);
        if (found.node_guid == 0) {
            return error_set(&run->error, -ENOENT, "no port has the GUID " GUID_FMT, found.guid);
        }
        *guid = found.node_guid;
        *number = *number == 0 && address != NULL ? address->port : *number;
        node = fabric_node(&run->state, *guid);
    }
    *guid = node != NULL ? node->guid : *guid;
    if (*number == 0) {
        return command_refuse(run, "%.64s is a switch: give the number of one of its ports", name);
    }
    return node == NULL || *number <= node->n_ports
               ? 0
               : command_refuse(run, "%.64s has only %u port%s", name, node->n_ports,
                                &"s"[node->n_ports == 1]);
}

static bool ends_at(struct fabric_cable cable, uint64_t guid, unsigned number)
{
    return (cable.guid == guid && cable.port == number) ||
           (cable.peer_guid == guid && cable.peer_port == number);
}

/* The cable that the port has, or else the one that it had. */
static bool find_cable(const struct fabric *fabric, uint64_t guid, unsigned number,
                       struct fabric_cable *cable)
{
    const struct fabric_port *port = fabric_port(fabric, guid, number);
    if (port != NULL && port->peer_guid != 0) {
        *cable = fabric_cable_at(port);
        return true;
    }
    TABLE_FOREACH (struct fabric_verdict, verdict, fabric->verdicts) {
        if (ends_at(*cable = verdict->cable, guid, number)) {
            return true;
        }
    }
    TABLE_FOREACH (struct fabric_lost_link, lost, fabric->lost_links) {
        *cable = fabric_cable(lost->node_guid, lost->port, lost->peer_guid, lost->peer_port);
        if (ends_at(*cable, guid, number)) {
            return true;
        }
    }
    return false;
}

/* JSON's numbers have 63 bits here. */
static json_t *json_of_count(uint64_t count, unsigned factor)
{
    return json_integer((json_int_t)(MIN(count, (uint64_t)INT64_MAX / factor) * factor));
}

static json_t *describe_history(const struct command_run *run, const struct port_reading *reading)
{
    static const char *const keys[MEASURES] = {"errors", "drops",      "discards",
                                               "wait",   "sent_bytes", "received_bytes"};
    size_t count = 0;
    struct history_step *steps =
        reading != NULL ? history_of_port(run->history, reading, &count) : NULL;
    json_t *history = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *step = json_pack("{s:I, s:I}", "from", (json_int_t)steps[i].from_s, "to",
                                 (json_int_t)steps[i].to_s);
        for (unsigned measure = 0; measure < MEASURES; measure++) {
            json_object_set_new(step, keys[measure],
                                json_of_count(steps[i].added[measure],
                                              measure >= MEASURE_SENT ? MAD_PM_WORD_BYTES : 1));
        }
        json_array_append_new(history, step);
    }
    free(steps);
    return history;
}

static int show_counters(struct command_run *run)
{
    const struct cables cables = cables_of(run);
    struct fabric_cable ends;
    uint64_t guid = 0;
    unsigned number;
    int rc = find_port(run, &guid, &number);
    if (rc < 0) {
        return rc;
    }
    const struct port_reading *reading = readings_port(&run->readings, guid, number);
    json_t *counts = json_object(), *full = json_array(), *described = NULL;
    for (unsigned i = 0; reading != NULL && i < MAD_COUNTERS; i++) {
        if (reading->known >> i & 1) {
            json_object_set_new(counts, mad_counter_name(i), json_of_count(reading->counts[i], 1));
        }
        if (reading->stuck >> i & 1) {
            json_array_append_new(full, json_string(mad_counter_name(i)));
        }
    }
    if (find_cable(&run->state, guid, number, &ends)) {
        struct cable cable = cables_find(&cables, ends);
        described = cable_describe(&cables, &cable);
    }
    run->result = describe_polling(run);
    return json_object_update_new(
        run->result,
        json_pack("{s:o, s:s, s:i, s:o?, s:o, s:o, s:o?, s:o}", "guid", json_of_guid(guid), "name",
                  links_node_name(&run->state, guid).text, "port", number, "counted_at",
                  reading != NULL && reading->known != 0 ? json_of_count(reading->read_s, 1) : NULL,
                  "counters", counts, "full", full, "cable", described, "history",
                  describe_history(run, reading)));
}

static int show_suspects(struct command_run *run)
{
    const struct cables cables = cables_of(run);
    struct found_ports ports = {0};
    struct table *guids = NULL;
    const char *name;
    int rc = 0;
    for (size_t i = 0; rc == 0 && (name = command_word(run, "hosts", i)) != NULL; i++) {
        rc = finder_ports(&run->finder, name, &ports, &run->error);
    }
    for (size_t i = 0; i < ports.count; i++) {
        table_mark(&guids, ports.list[i].guid);
    }
    if (rc == 0) {
        run->result = describe_polling(run);
        json_object_update_new(run->result, suspects_describe(&cables, guids));
    }
    table_free(guids);
    free(ports.list);
    return rc;
}

static int show_levels(struct command_run *run)
{
    const struct cables cables = cables_of(run);
    run->result = describe_polling(run);
    return json_object_set_new(run->result, "levels",
                               cables_levels(&cables, command_flag(run, "load")));
}

static int write_metrics(struct command_run *run)
{
    const struct cables cables = cables_of(run);
    FILE *out = command_open_output(run);
    port_metrics_write(&cables, out);
    return fclose(out);
}

static int list_verdicts(struct command_run *run)
{
    const struct cables cables = cables_of(run);
    int rc = fabric_require_format(&run->state, 2, "a verdict", &run->error);
    if (rc < 0) {
        return rc;
    }
    json_t *rows = json_array();
    uint64_t *ids = table_sorted_keys(run->state.verdicts);
    for (size_t i = 0; i < table_count(run->state.verdicts); i++) {
        const struct fabric_verdict *verdict = table_get(run->state.verdicts, ids[i]);
        if (verdict->action == FABRIC_CLEARED) {
            continue;
        }
        struct cable cable = cables_find(&cables, verdict->cable);
        json_t *row = cable_describe(&cables, &cable);
        json_object_update_new(
            row,
            json_pack("{s:I, s:I, s:s, s:s, s:i}", "since", (json_int_t)verdict->since_s, "until",
                      (json_int_t)verdicts_return_s(&run->state, &run->readings, verdict), "reason",
                      verdicts_describe_evidence(verdict).text, "action",
                      verdicts_describe_action(verdict), "times", verdict->times));
        json_array_append_new(rows, row);
    }
    free(ids);
    run->result = json_pack("{s:o}", "rows", rows);
    return 0;
}

static int mend(struct command_run *run)
{
    struct fabric_cable cable;
    uint64_t guid = 0;
    unsigned number;
    int rc = fabric_require_format(&run->state, 2, "a verdict", &run->error);
    if (rc < 0 || (rc = find_port(run, &guid, &number)) < 0) {
        return rc;
    }
    if (!find_cable(&run->state, guid, number, &cable)) {
        return command_refuse(run, "%.64s has no cable at port %u", command_text(run, "device"),
                              number);
    }
    verdicts_mend(&run->next, cable, run->now_s);
    if (fabric_cable_drain(&run->next, cable) != NULL) {
        command_say(run->warnings,
                    "an operator has drained the cable: \"qsmctl undrain\" ends that");
    }
    edit_add_event(run, "verdict", guid,
                   "the cable from " GUID_FMT " port %u to " GUID_FMT " port %u is mended",
                   cable.guid, cable.port, cable.peer_guid, cable.peer_port);
    return 0;
}

static int review(struct command_run *run)
{
    int rc = fabric_require_format(&run->state, 2, "a verdict", &run->error);
    if (rc == 0) {
        verdicts_review(&run->next, &run->readings, run->now_s);
    }
    return rc;
}

static const struct listing verdict_rows = {
    .fields = FIELDS({"name"}, {"port"}, {"peer_name", "PEER"}, {"peer_port", "PORT"}, {"since"},
                     {"until", "CLEARED IF CLEAN"}, {"reason"}, {"action"})};

#define DEVICE_PORT                                     \
    ARGUMENTS({"device", ARG_PORT, ARG_WORD, "DEVICE"}, \
              {"port", ARG_NUMBER, ARG_OPTIONAL_WORD, "NUMBER", .min = 1, .max = MAD_MAX_PORTS})
#define DEVICE_DETAILS "A switch needs the NUMBER of one of its ports.\n"

const struct command counters_commands[] = {
    {"top", "List the worst, the busiest and the most congested cables",
     ARGUMENTS({"by", ARG_CHOICE, ARG_OPTIONAL_WORD, "errors|traffic|congestion"},
               {"limit", ARG_NUMBER, ARG_OPTION, "N", "List N of each, and not 10", 1, MAX_TOP}),
     COMMAND_QUERY, RIGHT_PUBLIC, show_top, COMMAND_SHOWS_NAMES},
    {"counters", "Show a port's counters, its cable and its history", DEVICE_PORT, COMMAND_QUERY,
     RIGHT_PUBLIC, show_counters, .details = DEVICE_DETAILS},
    {"suspects", "Name the cables that could slow down a job on these hosts",
     ARGUMENTS({"hosts", ARG_PORT, ARG_WORDS, "HOST"}), COMMAND_QUERY, RIGHT_READ, show_suspects,
     .details =
         "A HOST may be a list, such as gpu[01-16,20]. Exits with 1 if it finds anything.\n"},
    {"verdicts", "List the failing cables, and what was done about each", NULL, COMMAND_QUERY,
     RIGHT_PUBLIC, list_verdicts, COMMAND_ON_BACKUP, &verdict_rows},
    {"mended", "Say that a cable was mended: it returns, and its errors are forgotten", DEVICE_PORT,
     COMMAND_EDIT, RIGHT_OPERATE, mend, .details = DEVICE_DETAILS},
    {"read-counters", "Read every port's counters now",
     ARGUMENTS({"errors", ARG_FLAG, .help = "Only look for new errors at switches"}), COMMAND_ORDER,
     RIGHT_OPERATE, .flags = COMMAND_HERE | COMMAND_AT_POLLER},
    {"cable-levels", "Give the web page every cable's health, or its load",
     ARGUMENTS({"load", ARG_FLAG}), COMMAND_QUERY, RIGHT_PUBLIC, show_levels, COMMAND_HIDDEN},
    {"port-metrics", "Print every port's counters for Prometheus", NULL, COMMAND_QUERY,
     RIGHT_PUBLIC, write_metrics, COMMAND_HIDDEN | COMMAND_SHOWS_NAMES},
    {"review-cables", "Bring the verdicts up to date with the counters", NULL, COMMAND_EDIT,
     RIGHT_DAEMON, review, COMMAND_HIDDEN},
    {0},
};
