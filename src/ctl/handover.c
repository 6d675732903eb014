/* qsmctl handover: makes another member the master. */
#include <stdlib.h>

#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/status.h"

static int run(const struct ctl *ctl, int argc, char **argv)
{
    static const struct option options[] = {{0}};
    if (ctl_next_option(ctl, argc, argv, options) != -1) {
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
    printf("%s is master. Last takeover: %s\n", argv[optind], description);
    free(description);
    json_decref(result);
    return CTL_OK;
}

const struct ctl_command ctl_handover = {
    .name = "handover",
    .arguments = "NAME",
    .summary = "Make the member NAME the master",
    .run = run,
};
