/* qsmctl takeover and release: move the fabric from a foreign manager to the cluster, and back. */
#include <stdlib.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/progress.h"
#include "ctl/status.h"

enum { POLL_US = 100000, MAX_POLLS = 1200 };

/* Returns the first status of which 'is_done' holds, or NULL once it has reported 'failure'. */
static json_t *await_status(const struct ctl *ctl, bool (*is_done)(const json_t *status),
                            const char *failure)
{
    for (int i = 0; i < MAX_POLLS; i++, usleep(POLL_US)) {
        json_t *status = ctl_call(ctl, json_pack("{s:s}", "command", "status"));
        if (status == NULL || is_done(status)) {
            progress_end();
            return status;
        }
        progress_show("Waiting: %s", failure);
        json_decref(status);
    }
    ctl_fail("%s: see the status", failure);
    return NULL;
}

static bool is_in_shadow(const json_t *status)
{
    return json_is_object(json_object_get(status, "shadow"));
}

static bool has_preview(const json_t *status)
{
    return json_is_false(json_object_get(json_object_get(status, "shadow"), "reading"));
}

static bool has_taken_over(const json_t *status)
{
    const json_t *takeover = json_object_get(status, "last_takeover");
    return json_is_string(json_object_get(status, "master")) &&
           json_is_true(json_object_get(takeover, "finished")) && !is_in_shadow(status);
}

static bool has_let_go(const json_t *status)
{
    return json_is_null(json_object_get(status, "master"));
}

static bool order(const struct ctl *ctl, const char *command, bool force)
{
    json_t *result = ctl_call(ctl, json_pack("{s:s, s:b}", "command", command, "force", force));
    json_decref(result);
    return result != NULL;
}

/* Returns the status with a fresh preview, or NULL once it has reported why there is none. */
static json_t *preview(const struct ctl *ctl)
{
    json_t *status = ctl_call(ctl, json_pack("{s:s}", "command", "status"));
    bool in_shadow = is_in_shadow(status);
    const json_t *first_alarm = json_array_get(json_object_get(status, "alarms"), 0);
    if (status != NULL && !in_shadow) {
        ctl_fail("the cluster is not in shadow mode%s%s", first_alarm != NULL ? "; note that " : "",
                 first_alarm != NULL ? json_string_value(json_object_get(first_alarm, "text"))
                                     : "");
    }
    json_decref(status);
    return in_shadow && order(ctl, "rescan", false)
               ? await_status(ctl, has_preview, "the fabric has not been read")
               : NULL;
}

static int run_takeover(const struct ctl *ctl, int argc, char **argv)
{
    static const struct option options[] = {{"dry-run", no_argument, NULL, 'd'},
                                            {"force", no_argument, NULL, 'f'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    bool dry_run = false;
    bool as_json = false;
    bool force = false;
    for (int option; (option = ctl_next_option(ctl, argc, argv, options)) != -1;) {
        if (option == '?') {
            return CTL_BAD_USAGE;
        }
        *(option == 'd' ? &dry_run : option == 'j' ? &as_json : &force) = true;
    }
    if (optind < argc) {
        return ctl_bad_usage(ctl, "unexpected argument \"%s\"", argv[optind]);
    }
    json_t *status = preview(ctl);
    if (status == NULL) {
        return CTL_FAILED;
    }
    char *changes = status_describe_preview(json_object_get(status, "shadow"));
    if (!as_json) {
        printf("A takeover %s.\n", changes);
        fflush(stdout);
    } else if (dry_run) {
        ctl_print_json(status);
    }
    free(changes);
    json_decref(status);
    if (dry_run) {
        return CTL_OK;
    }
    status = order(ctl, "takeover", force)
                 ? await_status(ctl, has_taken_over, "the foreign master has not handed over")
                 : NULL;
    if (status == NULL) {
        return CTL_FAILED;
    }
    return ctl_report(status, as_json, "%s is master.\n",
                      json_string_value(json_object_get(status, "master")));
}

static int run_release(const struct ctl *ctl, int argc, char **argv)
{
    static const struct option options[] = {
        {"force", no_argument, NULL, 'f'}, {"json", no_argument, NULL, 'j'}, {0}};
    bool force = false;
    bool as_json = false;
    for (int option; (option = ctl_next_option(ctl, argc, argv, options)) != -1;) {
        if (option == '?') {
            return CTL_BAD_USAGE;
        }
        *(option == 'j' ? &as_json : &force) = true;
    }
    if (optind < argc) {
        return ctl_bad_usage(ctl, "unexpected argument \"%s\"", argv[optind]);
    }
    json_t *status = order(ctl, "release", force)
                         ? await_status(ctl, has_let_go, "the master has not stood down")
                         : NULL;
    if (status == NULL) {
        return CTL_FAILED;
    }
    return ctl_report(status, as_json,
                      "The fabric is released, and the cluster is in shadow mode.\n");
}

const struct ctl_command ctl_takeover = {
    .name = "takeover",
    .arguments = "[OPTION]...",
    .summary = "End shadow mode, and take the fabric from a foreign master",
    .details = "  --dry-run  Only show what would change\n"
               "  --force    Go ahead although devices cannot be read, or LIDs or GIDs would move\n"
               "  --json     Print the status as JSON\n",
    .run = run_takeover,
};

const struct ctl_command ctl_release = {
    .name = "release",
    .arguments = "[--force] [--json]",
    .summary = "Hand the fabric to a foreign standby, and enter shadow mode",
    .details = "  --force  Go ahead although no foreign manager stands by\n",
    .run = run_release,
};
