/* qsmctl groups, services, subscriptions and path: what the subnet administrator knows. */
#include "ctl/ctl.h"

#include <stdlib.h>

#include "base/text.h"
#include "ctl/columns.h"

/* A list of these ends with a NULL heading. */
struct field {
    const char *heading, *key;
};

/* The caller frees the text. */
static char *text_of(const json_t *value)
{
    if (json_is_number(value)) {
        return xasprintf("%.15g", json_number_value(value));
    }
    if (!json_is_array(value)) {
        return xstrdup(json_is_string(value) ? json_string_value(value) : "-");
    }
    char *text = xstrdup("");
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *item = json_string_value(json_array_get(value, i));
        char *longer = xasprintf("%s%s%s", text, i > 0 ? "," : "", item != NULL ? item : "-");
        free(text);
        text = longer;
    }
    return text;
}

static void print_rows(const json_t *rows, const struct field *fields)
{
    struct columns columns = {0};
    for (; fields[columns.count].heading != NULL; columns.count++) {
        columns_add(&columns, "%s", fields[columns.count].heading);
    }
    for (size_t row = 0; row < json_array_size(rows); row++) {
        for (size_t i = 0; i < columns.count; i++) {
            char *text = text_of(json_object_get(json_array_get(rows, row), fields[i].key));
            columns_add(&columns, "%s", text);
            free(text);
        }
    }
    columns_print(&columns, stdout);
    columns_close(&columns);
}

/* Reads --json, and leaves 'optind' at the first of at most 'most' arguments. */
static int read_options(const struct ctl *ctl, int argc, char **argv, int most, bool *as_json)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, {0}};
    *as_json = false;
    for (int option; (option = ctl_next_option(ctl, argc, argv, options)) != -1; *as_json = true) {
        if (option != 'j') {
            return CTL_BAD_USAGE;
        }
    }
    return argc - optind > most
               ? ctl_bad_usage(ctl, "unexpected argument \"%s\"", argv[optind + most])
               : CTL_OK;
}

/* With 'member_fields', it takes an MGID and then lists that group's members. */
static int list(const struct ctl *ctl, int argc, char **argv, const struct field *fields,
                const struct field *member_fields)
{
    bool as_json;
    if (read_options(ctl, argc, argv, member_fields != NULL, &as_json) != CTL_OK) {
        return CTL_BAD_USAGE;
    }
    const char *mgid = member_fields != NULL ? argv[optind] : NULL;
    json_t *result = ctl_call(
        ctl, mgid != NULL ? json_pack("{s:s, s:s}", "command", ctl->command->name, "mgid", mgid)
                          : json_pack("{s:s}", "command", ctl->command->name));
    if (result == NULL) {
        return CTL_FAILED;
    }
    const json_t *rows = json_object_get(result, "rows");
    json_int_t more = json_integer_value(json_object_get(result, "total")) - json_array_size(rows);
    if (as_json) {
        ctl_print_json(result);
    } else {
        print_rows(rows, mgid != NULL ? member_fields : fields);
    }
    if (!as_json && more > 0) {
        printf("... and %lld more\n", more);
    }
    json_decref(result);
    return CTL_OK;
}

static int run_groups(const struct ctl *ctl, int argc, char **argv)
{
    static const struct field groups[] = {
        {"MGID", "mgid"},  {"MLID", "mlid"},       {"P_KEY", "pkey"},
        {"Q_KEY", "qkey"}, {"MTU", "mtu"},         {"GB/S", "gbps"},
        {"SL", "sl"},      {"MEMBERS", "members"}, {0}};
    static const struct field members[] = {
        {"GUID", "guid"}, {"HOST", "host"}, {"JOINED AS", "join_state"}, {"PROXY", "proxy"}, {0}};
    return list(ctl, argc, argv, groups, members);
}

const struct ctl_command ctl_groups = {
    .name = "groups",
    .arguments = "[--json] [MGID]",
    .summary = "List the multicast groups, or the members of one",
    .run = run_groups,
};

static int run_services(const struct ctl *ctl, int argc, char **argv)
{
    static const struct field fields[] = {{"ID", "id"},
                                          {"NAME", "name"},
                                          {"GID", "gid"},
                                          {"HOST", "host"},
                                          {"P_KEY", "pkey"},
                                          {"LEASE (S)", "lease_s"},
                                          {0}};
    return list(ctl, argc, argv, fields, NULL);
}

const struct ctl_command ctl_services = {
    .name = "services",
    .arguments = "[--json]",
    .summary = "List the services that hosts have registered",
    .run = run_services,
};

static int run_subscriptions(const struct ctl *ctl, int argc, char **argv)
{
    static const struct field fields[] = {{"GUID", "guid"}, {"HOST", "host"},   {"QP", "qp"},
                                          {"TRAP", "trap"}, {"ABOUT", "about"}, {0}};
    return list(ctl, argc, argv, fields, NULL);
}

const struct ctl_command ctl_subscriptions = {
    .name = "subscriptions",
    .arguments = "[--json]",
    .summary = "List who has subscribed to which traps",
    .run = run_subscriptions,
};

static void print_summary(const json_t *path)
{
    char *pkeys = text_of(json_object_get(path, "pkeys"));
    text_make_plain(pkeys);
    printf("LID %lld to LID %lld: MTU %lld, %g Gb/s, SL %lld, P_Key %s%s\n",
           json_integer_value(json_object_get(path, "slid")),
           json_integer_value(json_object_get(path, "dlid")),
           json_integer_value(json_object_get(path, "mtu")),
           json_number_value(json_object_get(path, "gbps")),
           json_integer_value(json_object_get(path, "sl")), pkeys,
           json_is_true(json_object_get(path, "reversible")) ? "" : ", with no route back");
    free(pkeys);
}

static int run_path(const struct ctl *ctl, int argc, char **argv)
{
    static const struct field fields[] = {
        {"FROM", "from"}, {"PORT", "from_port"}, {"TO", "to"}, {"PORT", "to_port"},
        {"MTU", "mtu"},   {"GB/S", "gbps"},      {0}};
    bool as_json;
    if (read_options(ctl, argc, argv, 2, &as_json) != CTL_OK) {
        return CTL_BAD_USAGE;
    }
    if (argc - optind != 2) {
        return ctl_bad_usage(ctl, "path takes two ports");
    }
    json_t *path = ctl_call(ctl, json_pack("{s:s, s:s, s:s}", "command", "path", "from",
                                           argv[optind], "to", argv[optind + 1]));
    if (path == NULL) {
        return CTL_FAILED;
    }
    const json_t *links = json_object_get(path, "links");
    const char *problem = json_string_value(json_object_get(path, "problem"));
    if (as_json) {
        ctl_print_json(path);
    } else if (problem == NULL) {
        print_summary(path);
    }
    if (!as_json && json_array_size(links) > 0) {
        print_rows(links, fields);
    }
    fflush(stdout);
    int status = problem != NULL ? ctl_fail("there is no path: %s", problem) : CTL_OK;
    json_decref(path);
    return status;
}

const struct ctl_command ctl_path = {
    .name = "path",
    .arguments = "[--json] FROM TO",
    .summary = "Show the path between two ports link by link, or why there is none",
    .details = "A port is named by its LID, GUID or GID, by its node's GUID, or by the node's\n"
               "description or the first word of that.\n",
    .run = run_path,
};
