/* qsmctl handover: makes another member the master. */
#include <stdlib.h>

#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/status.h"

static int run(const struct ctl *ctl, int argc, char **argv)
{
    bool as_json;
    if (!ctl_take_flag(ctl, argc, argv, "json", &as_json)) {
        return CTL_BAD_USAGE;
    }
    if (argc - optind != 1) {
        return ctl_bad_usage(ctl, "handover takes the name of one member");
    }
    json_t *result =
        ctl_call(ctl, json_pack("{s:s, s:s}", "command", "handover", "name", argv[optind]));
    if (result == NULL) {
        return CTL_FAILED;
    }
    char *description = status_describe_takeover(json_object_get(result, "last_takeover"));
    text_make_plain(description);
    ctl_report(result, as_json, "%s is master. Last takeover: %s\n", argv[optind], description);
    free(description);
    return CTL_OK;
}

const struct ctl_command ctl_handover = {
    .name = "handover",
    .arguments = "[--json] NAME",
    .summary = "Make the member NAME the master",
    .run = run,
};
