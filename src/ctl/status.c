/* qsmctl status: the cluster and its fabric, as one node sees them. */
#include "ctl/ctl.h"

static int run(const struct ctl *ctl, int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, {0}};
    for (int option; (option = ctl_next_option(ctl, argc, argv, options)) != -1;) {
        if (option != 'j') {
            return CTL_BAD_USAGE;
        }
    }
    if (optind < argc) {
        return ctl_bad_usage(ctl, "unexpected argument \"%s\"", argv[optind]);
    }
    json_t *result = ctl_call(ctl, json_pack("{s:s}", "command", "status"));
    if (result == NULL) {
        return CTL_FAILED;
    }
    ctl_print_json(result);
    json_decref(result);
    return CTL_OK;
}

const struct ctl_command ctl_status = {
    .name = "status",
    .arguments = "[--json]",
    .summary = "Show the cluster and its fabric",
    .run = run,
};
