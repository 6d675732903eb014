/* The cluster as one member sees it: its status, what is wrong, and its releases. */

#include <stdlib.h>

#include "base/text.h"
#include "command/table.h"
#include "ctl/columns.h"
#include "ctl/ctl.h"
#include "fabric/alarm_kinds.h"

static const char *text(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value != NULL ? value : "-";
}

static void add_number(struct columns *columns, const json_t *object, const char *key)
{
    if (json_is_integer(json_object_get(object, key))) {
        columns_add(columns, "%lld", json_integer_at(object, key));
    } else {
        columns_add(columns, "-");
    }
}

static void print_members(const json_t *status)
{
    static const char *const heads[] = {"MEMBER", "ROLE", "PORT GUID", "LID", "LINK", "LAG"};
    struct columns columns = {.count = ARRAY_SIZE(heads)};
    for (size_t i = 0; i < ARRAY_SIZE(heads); i++) {
        columns_add(&columns, "%s", heads[i]);
    }
    JSON_FOREACH (member, status, "members") {
        bool is_self = strcmp(text(member, "name"), text(status, "node")) == 0;
        const json_t *link = json_object_get(member, "link_up");
        columns_add(&columns, "%s%s", text(member, "name"), is_self ? " (this member)" : "");
        columns_add(&columns, "%s%s", text(member, "role"),
                    json_true_at(member, "catching_up")               ? ", catching up"
                    : json_is_false(json_object_get(member, "votes")) ? ", no vote yet"
                                                                      : "");
        columns_add(&columns, "%s", text(member, "port_guid"));
        add_number(&columns, member, "lid");
        columns_add(&columns, "%s", json_is_true(link) ? "up" : json_is_false(link) ? "down" : "-");
        add_number(&columns, member, "lag");
    }
    columns_flush(&columns, stdout);
}

/* Describes the status's "last_takeover" in one line, which the caller frees. */
static char *describe_takeover(const json_t *takeover)
{
    const json_t *election = json_object_get(takeover, "election_ms");
    char waited[64] = "";
    if (!json_true_at(takeover, "finished")) {
        return xasprintf("%s to %s, under way", text(takeover, "kind"), text(takeover, "master"));
    }
    if (json_is_number(election)) {
        snprintf(waited, sizeof(waited), " (%.0f ms of it to elect)", json_number_value(election));
    }
    bool follows = json_is_string(json_object_get(takeover, "previous"));
    return xasprintf("%s %s%s%s%s: %.0f ms%s, %lld SMPs (%lld Gets, %lld Sets)%s",
                     text(takeover, "kind"), follows ? "from " : "",
                     follows ? text(takeover, "previous") : "", follows ? " to " : "by ",
                     text(takeover, "master"), json_number_at(takeover, "total_ms"), waited,
                     json_integer_at(takeover, "smps"), json_integer_at(takeover, "gets"),
                     json_integer_at(takeover, "sets"),
                     json_true_at(takeover, "read_everything") ? ", reading the whole fabric" : "");
}

char *status_describe_preview(const json_t *shadow)
{
    return xasprintf("of %lld switches and %lld end ports would move %lld running LIDs, write %lld "
                     "blocks of routes and %lld "
                     "of P_Keys, and send %lld other Sets beside one to each end port; %lld "
                     "devices cannot be read",
                     json_integer_at(shadow, "switches"), json_integer_at(shadow, "end_ports"),
                     json_integer_at(shadow, "moved_lids"), json_integer_at(shadow, "route_blocks"),
                     json_integer_at(shadow, "pkey_blocks"),
                     json_integer_at(shadow, "port_sets") + json_integer_at(shadow, "other_sets"),
                     json_integer_at(shadow, "unreadable_nodes"));
}

static void add_shadow(struct columns *lines, const json_t *shadow)
{
    if (json_is_object(shadow)) {
        char *changes = status_describe_preview(shadow);
        columns_row(lines, "Shadow mode:", "writing nothing; %s%s",
                    json_true_at(shadow, "reading") ? "reading the fabric" : "a takeover ",
                    json_true_at(shadow, "reading") ? "" : changes);
        free(changes);
    }
}

static void add_fabric(struct columns *lines, const json_t *fabric)
{
    if (!json_is_object(fabric)) {
        columns_row(lines, "Fabric:", "not yet managed");
        return;
    }
    columns_row(lines,
                "Fabric:", "%lld switches, %lld adapters, %lld routers, %lld links, %lld LIDs",
                json_integer_at(fabric, "switches"), json_integer_at(fabric, "adapters"),
                json_integer_at(fabric, "routers"), json_integer_at(fabric, "links"),
                json_integer_at(fabric, "lids"));
    if (json_integer_at(fabric, "inactive_ports") > 0 ||
        json_integer_at(fabric, "unfinished_nodes") > 0) {
        columns_row(
            lines,
            "Unfinished:", "%lld linked ports are not Active, and %lld nodes have work pending",
            json_integer_at(fabric, "inactive_ports"), json_integer_at(fabric, "unfinished_nodes"));
    }
    if (text(fabric, "routing")[0] != '\0') {
        columns_row(lines, "Routes:", "%s", text(fabric, "routing"));
    }
    if (json_integer_at(fabric, "policy_revision") != 0) {
        columns_row(lines, "Policy:", "revision %lld", json_integer_at(fabric, "policy_revision"));
    }
    columns_row(
        lines, "Partitions:", "%s",
        strcmp(text(fabric, "partitions"), "policy") == 0
            ? "as the policy says; see \"qsmctl partition\""
        : strcmp(text(fabric, "partitions"), "kept") == 0
            ? "kept as found on the fabric; new ports become limited members of the default "
              "partition only"
            : "default only; every port is a full member");
}

static void add_takeover(struct columns *lines, const json_t *takeover)
{
    if (!json_is_object(takeover)) {
        return;
    }
    char *description = describe_takeover(takeover);
    columns_row(lines, "Last takeover:", "%s, at %s", description,
                text_of_time(json_integer_at(takeover, "time")).text);
    free(description);
    const json_t *told = json_object_get(takeover, "hosts_told");
    if (json_true_at(takeover, "finished") && json_is_object(told)) {
        columns_row(lines, "Hosts told:",
                    "%s%lld gently, %lld by ClientReregister, %lld by MasterSMLID alone",
                    json_true_at(takeover, "floated") ? "the master kept its LID; " : "",
                    json_integer_at(told, "by_pkey"), json_integer_at(told, "by_reregister"),
                    json_integer_at(told, "by_address"));
    }
}

static void print_status(const json_t *status)
{
    struct columns lines = {.count = 2};
    print_members(status);
    putchar('\n');
    if (!json_true_at(status, "quorum")) {
        columns_row(&lines, "Cluster:", "no quorum; what follows may be out of date");
    }
    if (json_text_at(status, "master_on_fabric")[0] != '\0') {
        columns_row(&lines, "On the fabric:", "%s answers as master",
                    text(status, "master_on_fabric"));
    }
    add_fabric(&lines, json_object_get(status, "fabric"));
    JSON_FOREACH (item, status, "foreign_managers") {
        columns_row(&lines, "Foreign manager:", "%s, %s, priority %lld", text(item, "port_guid"),
                    text(item, "state"), json_integer_at(item, "priority"));
    }
    add_shadow(&lines, json_object_get(status, "shadow"));
    add_takeover(&lines, json_object_get(status, "last_takeover"));
    JSON_FOREACH (item, status, "alarms") {
        columns_row(&lines, "Alarm:", "%s", text(item, "text"));
    }
    columns_flush(&lines, stdout);
}

static void print_handover(const json_t *status)
{
    const json_t *takeover = json_object_get(status, "last_takeover");
    char *description = describe_takeover(takeover);
    text_make_plain(description);
    printf("%s is master. Last takeover: %s\n", text(takeover, "master"), description);
    free(description);
}

static int judge_findings(const json_t *result)
{
    return json_array_size(json_object_get(result, "findings")) == 0 ? CTL_OK : CTL_FAILED;
}

static void print_finding(const json_t *finding)
{
    printf("* %s\n  ", text(finding, "text"));
    if (json_integer_at(finding, "since") != 0) {
        printf("Since %s. ", text_of_time(json_integer_at(finding, "since")).text);
    }
    puts(text(finding, "advice"));
}

static void print_alarms(const json_t *result)
{
    const struct listing brief = {.fields = FIELDS({"since"}, {"severity"}, {"kind"}, {"text"})};
    json_t *advised = json_object();
    ctl_print_rows(&brief, result);
    JSON_FOREACH (alarm, result, "rows") {
        if (json_object_get(advised, text(alarm, "kind")) == NULL) {
            printf("\n%s: %s\n", text(alarm, "kind"), text(alarm, "advice"));
            json_object_set_new(advised, text(alarm, "kind"), json_true());
        }
    }
    json_decref(advised);
}

static int explain(struct ctl *ctl)
{
    const char *name = ctl_text(ctl, "alarm");
    if (name != NULL && alarm_kind(name) == NULL) {
        return ctl_fail("there is no alarm \"%s\": \"qsmctl explain\" lists them all", name);
    }
    json_t *rows = json_array();
    const struct alarm_kind *kind;
    for (size_t i = 0; (kind = alarm_kind_at(i)) != NULL; i++) {
        const char *severity = alarm_severity_name(kind->severity);
        if (name != NULL && strcmp(name, kind->name) != 0) {
            continue;
        }
        if (!ctl->json) {
            printf("%s%s (%s)\n  %s\n  %s\n", json_array_size(rows) > 0 ? "\n" : "", kind->name,
                   severity, kind->meaning, kind->advice);
        }
        json_array_append_new(rows, json_pack("{s:s, s:s, s:s, s:s}", "alarm", kind->name,
                                              "severity", severity, "meaning", kind->meaning,
                                              "advice", kind->advice));
    }
    return ctl_report(ctl, json_pack("{s:o}", "rows", rows), "%s", "");
}

static void print_findings(const json_t *result)
{
    JSON_FOREACH (finding, result, "findings") {
        print_finding(finding);
    }
    fputs(judge_findings(result) == CTL_OK ? "Nothing is wrong.\n" : "", stdout);
    JSON_FOREACH (finding, result, "suggestions") {
        printf("Suggestion: %s\n  %s\n", text(finding, "text"), text(finding, "advice"));
    }
}

static void print_formats(const json_t *result)
{
    json_int_t used = json_integer_at(result, "format");
    json_int_t common = json_integer_at(result, "common_format");
    ctl_print_rows(command_find("upgrade show")->rows, result);
    printf("\nThe cluster writes stored format %lld. %s\n", used,
           common == 0     ? "Not every member answers."
           : common > used ? "Every member reads a newer one: confirm it with --confirm."
                           : "There is no newer one that every member reads.");
}

static void print_log_level(const json_t *result)
{
    printf("This member now logs at level %s.\n", text(result, "level"));
}

const struct ctl_command status_ctl[] = {
    {{"status"}, .print = print_status},
    {{"handover"}, .print = print_handover},
    {{"doctor"}, .print = print_findings, .verdict = judge_findings},
    {{"alarms"}, .print = print_alarms},
    {{"explain", "Say what an alarm means, and what to do about it",
      ARGUMENTS({"alarm", ARG_TEXT, ARG_OPTIONAL_WORD, "ALARM"}),
      .details = "Without ALARM, it explains them all. It needs no running member.\n"},
     explain},
    {{"upgrade show"}, .print = print_formats},
    {{"upgrade confirm"}, .print = print_formats},
    {{"log-level"}, .print = print_log_level},
    {{0}},
};
