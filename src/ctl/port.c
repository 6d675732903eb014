/* qsmctl port and rescan: an operator overrules the master. */
#include "base/text.h"
#include "ctl/columns.h"
#include "ctl/ctl.h"
#include "mad/smp.h"

static int edit(const struct ctl *ctl, json_t *request, bool as_json)
{
    json_t *result = ctl_call(ctl, request);
    if (result == NULL) {
        return CTL_FAILED;
    }
    json_object_set_new(result, "complete", json_boolean(ctl_await_fabric(ctl, result, as_json)));
    if (as_json) {
        ctl_print_json(result);
    }
    json_decref(result);
    return CTL_OK;
}

static void print_rules(const json_t *rules)
{
    static const char *const heads[] = {"SWITCH", "DESCRIPTION", "PORT", "STATE"};
    struct columns columns = {.count = ARRAY_SIZE(heads)};
    size_t index;
    const json_t *rule;
    for (size_t i = 0; i < ARRAY_SIZE(heads); i++) {
        columns_add(&columns, "%s", heads[i]);
    }
    json_array_foreach (rules, index, rule) {
        columns_add(&columns, "%s", json_string_value(json_object_get(rule, "switch")));
        columns_add(&columns, "%s", json_string_value(json_object_get(rule, "description")));
        columns_add(&columns, "%lld", json_integer_value(json_object_get(rule, "port")));
        columns_add(&columns, "%s", json_string_value(json_object_get(rule, "state")));
    }
    columns_print(&columns, stdout);
    columns_close(&columns);
}

static int run_port(const struct ctl *ctl, int argc, char **argv)
{
    bool as_json;
    uint64_t number;
    if (!ctl_take_flag(ctl, argc, argv, "json", &as_json)) {
        return CTL_BAD_USAGE;
    }
    const char *action = optind < argc ? argv[optind++] : "";
    if (strcmp(action, "list") == 0 && optind == argc) {
        json_t *rules = ctl_call(ctl, json_pack("{s:s}", "command", "port_list"));
        if (rules == NULL) {
            return CTL_FAILED;
        }
        (as_json ? ctl_print_json : print_rules)(rules);
        json_decref(rules);
        return CTL_OK;
    }
    if ((strcmp(action, "disable") != 0 && strcmp(action, "enable") != 0 &&
         strcmp(action, "release") != 0) ||
        argc - optind != 2 || text_to_number(argv[optind + 1], MAD_MAX_PORTS, &number) < 0) {
        return ctl_bad_usage(ctl, "port takes list, or an action, a switch and a port number");
    }
    return edit(ctl,
                json_pack("{s:s, s:s, s:s, s:i}", "command", "port_rule", "action", action,
                          "switch", argv[optind], "port", (int)number),
                as_json);
}

static int run_rescan(const struct ctl *ctl, int argc, char **argv)
{
    bool as_json;
    if (!ctl_take_flag(ctl, argc, argv, "json", &as_json)) {
        return CTL_BAD_USAGE;
    }
    return optind < argc ? ctl_bad_usage(ctl, "unexpected argument \"%s\"", argv[optind])
                         : edit(ctl, json_pack("{s:s}", "command", "rescan"), as_json);
}

const struct ctl_command ctl_port = {
    .name = "port",
    .arguments = "[--json] ACTION ...",
    .summary = "Disable or enable a switch's port, or end its quarantine",
    .details = "  list                 Ports that are disabled or in quarantine\n"
               "  disable SWITCH PORT  Move routes off the port, and switch it off\n"
               "  enable SWITCH PORT   Switch it on\n"
               "  release SWITCH PORT  Use a link again that was flapping\n"
               "SWITCH is a GUID, a LID or a description.\n",
    .run = run_port,
};

const struct ctl_command ctl_rescan = {
    .name = "rescan",
    .arguments = "[--json]",
    .summary = "Read the whole fabric now, and repair what differs",
    .run = run_rescan,
};
