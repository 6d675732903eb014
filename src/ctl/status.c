/* qsmctl status: the cluster and its fabric, as one node sees them. */
#include "ctl/status.h"

#include <stdlib.h>
#include <time.h>

#include "ctl/columns.h"
#include "ctl/ctl.h"

static const char *text(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value != NULL ? value : "-";
}

static long long number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static void add_number(struct columns *columns, const json_t *object, const char *key)
{
    if (json_is_integer(json_object_get(object, key))) {
        columns_add(columns, "%lld", number(object, key));
    } else {
        columns_add(columns, "-");
    }
}

static void print_members(const json_t *status)
{
    static const char *const heads[] = {"MEMBER", "ROLE", "PORT GUID", "LID", "LINK", "LAG"};
    struct columns columns = {.count = ARRAY_SIZE(heads)};
    size_t index;
    const json_t *member;
    for (size_t i = 0; i < ARRAY_SIZE(heads); i++) {
        columns_add(&columns, "%s", heads[i]);
    }
    json_array_foreach (json_object_get(status, "members"), index, member) {
        bool is_self = strcmp(text(member, "name"), text(status, "node")) == 0;
        const json_t *link = json_object_get(member, "link_up");
        columns_add(&columns, "%s%s", text(member, "name"), is_self ? " (this node)" : "");
        columns_add(&columns, "%s%s", text(member, "role"),
                    flag(member, "catching_up")                       ? ", catching up"
                    : json_is_false(json_object_get(member, "votes")) ? ", no vote yet"
                                                                      : "");
        columns_add(&columns, "%s", text(member, "port_guid"));
        add_number(&columns, member, "lid");
        columns_add(&columns, "%s", json_is_true(link) ? "up" : json_is_false(link) ? "down" : "-");
        add_number(&columns, member, "lag");
    }
    columns_print(&columns, stdout);
    columns_close(&columns);
}

char *status_describe_takeover(const json_t *takeover)
{
    const json_t *election = json_object_get(takeover, "election_ms");
    double takeover_ms = json_number_value(json_object_get(takeover, "takeover_ms"));
    char waited[64] = "";
    if (!flag(takeover, "finished")) {
        return xasprintf("%s to %s, under way", text(takeover, "kind"), text(takeover, "master"));
    }
    if (json_is_number(election)) {
        snprintf(waited, sizeof(waited), " (%.0f ms of it to elect)", json_number_value(election));
    }
    bool follows = json_is_string(json_object_get(takeover, "previous"));
    return xasprintf("%s %s%s%s%s: %.0f ms%s, %lld SMPs (%lld Gets, %lld Sets)%s",
                     text(takeover, "kind"), follows ? "from " : "",
                     follows ? text(takeover, "previous") : "", follows ? " to " : "by ",
                     text(takeover, "master"), takeover_ms + json_number_value(election), waited,
                     number(takeover, "smps"), number(takeover, "gets"), number(takeover, "sets"),
                     flag(takeover, "read_everything") ? ", reading the whole fabric" : "");
}

char *status_describe_preview(const json_t *shadow)
{
    return xasprintf("of %lld switches and %lld end ports would move %lld running LIDs, write %lld "
                     "blocks of routes and %lld "
                     "of P_Keys, and send %lld other Sets beside one to each end port; %lld "
                     "devices cannot be read",
                     number(shadow, "switches"), number(shadow, "end_ports"),
                     number(shadow, "moved_lids"), number(shadow, "route_blocks"),
                     number(shadow, "pkey_blocks"),
                     number(shadow, "port_sets") + number(shadow, "other_sets"),
                     number(shadow, "unreadable_nodes"));
}

static void add_shadow(struct columns *lines, const json_t *shadow)
{
    if (json_is_object(shadow)) {
        char *changes = status_describe_preview(shadow);
        columns_add(lines, "Shadow mode:");
        columns_add(lines, "writing nothing; %s%s",
                    flag(shadow, "reading") ? "reading the fabric" : "a takeover ",
                    flag(shadow, "reading") ? "" : changes);
        free(changes);
    }
}

static void add_fabric(struct columns *lines, const json_t *fabric)
{
    columns_add(lines, "Fabric:");
    if (!json_is_object(fabric)) {
        columns_add(lines, "not yet managed");
        return;
    }
    columns_add(lines, "%lld switches, %lld adapters, %lld routers, %lld links, %lld LIDs",
                number(fabric, "switches"), number(fabric, "adapters"), number(fabric, "routers"),
                number(fabric, "links"), number(fabric, "lids"));
    if (number(fabric, "inactive_ports") > 0 || number(fabric, "unfinished_nodes") > 0) {
        columns_add(lines, "Unfinished:");
        columns_add(lines, "%lld linked ports are not Active, and %lld nodes have work pending",
                    number(fabric, "inactive_ports"), number(fabric, "unfinished_nodes"));
    }
    if (text(fabric, "routing")[0] != '\0') {
        columns_add(lines, "Routes:");
        columns_add(lines, "%s", text(fabric, "routing"));
    }
    if (number(fabric, "policy_revision") != 0) {
        columns_add(lines, "Policy:");
        columns_add(lines, "revision %lld", number(fabric, "policy_revision"));
    }
    columns_add(lines, "Partitions:");
    columns_add(
        lines, "%s",
        strcmp(text(fabric, "partitions"), "policy") == 0
            ? "as the policy says; see \"qsmctl partition\""
        : strcmp(text(fabric, "partitions"), "kept") == 0
            ? "kept as found on the fabric; new ports become limited members of the default "
              "partition only"
            : "default only; every port is a full member");
}

static void add_takeover(struct columns *lines, const json_t *takeover)
{
    time_t since = (time_t)number(takeover, "time");
    struct tm parts;
    char stamp[32] = "";
    if (!json_is_object(takeover)) {
        return;
    }
    if (gmtime_r(&since, &parts) != NULL) {
        strftime(stamp, sizeof(stamp), "%F %T UTC", &parts);
    }
    char *description = status_describe_takeover(takeover);
    columns_add(lines, "Last takeover:");
    columns_add(lines, "%s, at %s", description, stamp);
    free(description);
}

static void print_status(const json_t *status)
{
    struct columns lines = {.count = 2};
    size_t index;
    const json_t *item;
    print_members(status);
    putchar('\n');
    if (!flag(status, "quorum")) {
        columns_add(&lines, "Cluster:");
        columns_add(&lines, "no quorum; what follows may be out of date");
    }
    add_fabric(&lines, json_object_get(status, "fabric"));
    json_array_foreach (json_object_get(status, "foreign_managers"), index, item) {
        columns_add(&lines, "Foreign manager:");
        columns_add(&lines, "%s, %s, priority %lld", text(item, "port_guid"), text(item, "state"),
                    number(item, "priority"));
    }
    add_shadow(&lines, json_object_get(status, "shadow"));
    add_takeover(&lines, json_object_get(status, "last_takeover"));
    json_array_foreach (json_object_get(status, "alarms"), index, item) {
        columns_add(&lines, "Alarm:");
        columns_add(&lines, "%s", text(item, "text"));
    }
    columns_print(&lines, stdout);
    columns_close(&lines);
}

static int run(const struct ctl *ctl, int argc, char **argv)
{
    bool as_json;
    if (!ctl_take_flag(ctl, argc, argv, "json", &as_json)) {
        return CTL_BAD_USAGE;
    }
    if (optind < argc) {
        return ctl_bad_usage(ctl, "unexpected argument \"%s\"", argv[optind]);
    }
    json_t *status = ctl_call(ctl, json_pack("{s:s}", "command", "status"));
    if (status == NULL) {
        return CTL_FAILED;
    }
    (as_json ? ctl_print_json : print_status)(status);
    json_decref(status);
    return CTL_OK;
}

const struct ctl_command ctl_status = {
    .name = "status",
    .arguments = "[--json]",
    .summary = "Show the cluster and its fabric",
    .run = run,
};
