/* The list of operators' everyday commands, and the smallest of them. */
#include "base/json.h"
#include "ctl/columns.h"
#include "ctl/ctl.h"

/* Returns the newest format that every member reads, or zero if one does not say. */
static json_int_t common_format(const json_t *members)
{
    json_int_t common = json_integer_at(json_array_get(members, 0), "format");
    for (size_t i = 1; i < json_array_size(members); i++) {
        json_int_t format = json_integer_at(json_array_get(members, i), "format");
        common = MIN(common, format);
    }
    return common;
}

static void print_formats(const json_t *status)
{
    const json_t *members = json_object_get(status, "members"), *member;
    json_int_t used = json_integer_at(status, "format"), common = common_format(members);
    struct columns columns = {.count = 3};
    size_t index;
    columns_add(&columns, "MEMBER");
    columns_add(&columns, "RELEASE");
    columns_add(&columns, "READS UP TO");
    json_array_foreach (members, index, member) {
        json_int_t format = json_integer_at(member, "format");
        columns_add(&columns, "%s", json_text_at(member, "name"));
        columns_add(&columns, "%s", format != 0 ? json_text_at(member, "version") : "-");
        columns_add(&columns, format != 0 ? "format %lld" : "-", format);
    }
    columns_print(&columns, stdout);
    columns_close(&columns);
    printf("\nThe cluster writes stored format %lld. %s\n", used,
           common == 0     ? "Not every member answers."
           : common > used ? "Every member reads a newer one: confirm it with --confirm."
                           : "There is no newer one that every member reads.");
}

static int run_upgrade(const struct ctl *ctl, int argc, char **argv)
{
    static const struct option options[] = {
        {"confirm", no_argument, NULL, 'c'}, {"json", no_argument, NULL, 'j'}, {0}};
    bool confirms = false, as_json = false;
    for (int option; (option = ctl_next_option(ctl, argc, argv, options)) != -1;) {
        if (option == '?') {
            return CTL_BAD_USAGE;
        }
        *(option == 'c' ? &confirms : &as_json) = true;
    }
    if (optind < argc) {
        return ctl_bad_usage(ctl, "unexpected argument \"%s\"", argv[optind]);
    }
    json_t *done =
        confirms ? ctl_call(ctl, json_pack("{s:s}", "command", "confirm-upgrade")) : json_null();
    json_t *status = done != NULL ? ctl_call(ctl, json_pack("{s:s}", "command", "status")) : NULL;
    json_decref(done);
    if (status == NULL) {
        return CTL_FAILED;
    }
    json_t *members = json_object_get(status, "members");
    json_t *result = json_pack("{s:I, s:I, s:O}", "format", json_integer_at(status, "format"),
                               "common_format", common_format(members), "members", members);
    (as_json ? ctl_print_json : print_formats)(result);
    json_decref(result);
    json_decref(status);
    return CTL_OK;
}

static const struct ctl_command upgrade = {
    .name = "upgrade",
    .arguments = "[--confirm] [--json]",
    .summary = "Show the members' releases and stored formats",
    .details = "  --confirm  Let the cluster write the newest format that every member reads.\n"
               "             After that, a release that does not read it cannot run\n",
    .run = run_upgrade,
};

static int run_log_level(const struct ctl *ctl, int argc, char **argv)
{
    bool as_json;
    if (!ctl_take_flag(ctl, argc, argv, "json", &as_json)) {
        return CTL_BAD_USAGE;
    }
    if (argc - optind != 1 || log_parse_level(argv[optind]) < 0) {
        return ctl_bad_usage(ctl, "log-level takes debug, info, warn or error");
    }
    json_t *result =
        ctl_call(ctl, json_pack("{s:s, s:s}", "command", "log-level", "level", argv[optind]));
    return result != NULL
               ? ctl_report(result, as_json, "This member now logs at level %s.\n", argv[optind])
               : CTL_FAILED;
}

static const struct ctl_command log_level = {
    .name = "log-level",
    .arguments = "[--json] LEVEL",
    .summary = "Set what this member logs, until it restarts",
    .details = "Levels:\n"
               "  debug  Also the details behind each decision\n"
               "  info   One line for each decision\n"
               "  warn   What has gone wrong\n"
               "  error  Only what the member cannot work around\n",
    .run = run_log_level,
};

static int run_forget_links(const struct ctl *ctl, int argc, char **argv)
{
    bool as_json;
    if (!ctl_take_flag(ctl, argc, argv, "json", &as_json)) {
        return CTL_BAD_USAGE;
    }
    if (optind < argc) {
        return ctl_bad_usage(ctl, "unexpected argument \"%s\"", argv[optind]);
    }
    json_t *result = ctl_call(ctl, json_pack("{s:s}", "command", "forget-links"));
    return result != NULL ? ctl_report(result, as_json, "The failed links are forgotten.\n")
                          : CTL_FAILED;
}

static const struct ctl_command forget_links = {
    .name = "forget-links",
    .arguments = "[--json]",
    .summary = "Stop reporting the links that have failed so far",
    .details = "Use it after taking out cables or hosts for good. Absent ports keep their LIDs.\n",
    .run = run_forget_links,
};

extern const struct ctl_command ctl_nodes, ctl_ports, ctl_links, ctl_lids, ctl_events, ctl_alarms;
extern const struct ctl_command ctl_doctor, ctl_topology, ctl_drill, ctl_backup, ctl_init;

const struct ctl_command *const ctl_operations_commands[] = {
    &ctl_doctor, &ctl_nodes,  &ctl_ports,    &ctl_links,    &ctl_lids,
    &ctl_events, &ctl_alarms, &ctl_topology, &ctl_drill,    &ctl_backup,
    &upgrade,    &ctl_init,   &log_level,    &forget_links, NULL};
