/* qsmctl takeover and release: move the fabric from a foreign manager to the cluster, and back. */
#include <stdlib.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/edit.h"
#include "ctl/progress.h"
#include "fabric/managers.h"
#include "fabric/obstacles.h"

enum { POLL_US = 100000, MAX_POLLS = 1200 };

/* Returns the first status of which 'is_done' holds, or NULL once it has reported 'failure'. */
static json_t *await_status(const struct ctl *ctl, bool (*is_done)(const json_t *status),
                            const char *failure)
{
    for (int i = 0; i < MAX_POLLS; i++, usleep(POLL_US)) {
        json_t *status = ctl_call(ctl, ctl_named("status"));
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

static bool has_ended(const json_t *status)
{
    return is_in_shadow(status) ||
           (json_is_string(json_object_get(status, "master")) &&
            json_true_at(json_object_get(status, "last_takeover"), "finished"));
}

static const char *find_refusal(const json_t *status)
{
    JSON_FOREACH (alarm, status, "alarms") {
        if (strcmp(json_text_at(alarm, "kind"), ALARM_NO_HANDOVER) == 0) {
            return json_text_at(alarm, "text");
        }
    }
    return "the fabric was released meanwhile";
}

static bool has_let_go(const json_t *status)
{
    return json_is_null(json_object_get(status, "master"));
}

/* Takes the reference to 'request'. */
static bool order(const struct ctl *ctl, json_t *request)
{
    json_t *result = ctl_call(ctl, request);
    json_decref(result);
    return result != NULL;
}

/* Returns the status with a fresh preview, or NULL once it has reported why there is none. */
static json_t *preview(const struct ctl *ctl)
{
    json_t *status = ctl_call(ctl, ctl_named("status"));
    bool in_shadow = is_in_shadow(status);
    const json_t *first_alarm = json_array_get(json_object_get(status, "alarms"), 0);
    if (status != NULL && !in_shadow) {
        ctl_fail("the cluster is not in shadow mode%s%s", first_alarm != NULL ? "; note that " : "",
                 first_alarm != NULL ? json_string_value(json_object_get(first_alarm, "text"))
                                     : "");
    }
    json_decref(status);
    return in_shadow && order(ctl, ctl_named("rescan"))
               ? await_status(ctl, has_preview, "the fabric has not been read")
               : NULL;
}

/* A takeover that is forced has these among its warnings. One that is not is refused for them. */
static void print_obstacles(const json_t *status)
{
    const json_t *alarms = json_object_get(status, "alarms");
    for (size_t i = 0; i < json_array_size(alarms); i++) {
        if (fabric_is_obstacle(json_text_at(json_array_get(alarms, i), "kind"))) {
            printf("%s.\n", json_text_at(json_array_get(alarms, i), "text"));
        }
    }
}

static int run_takeover(struct ctl *ctl)
{
    bool dry_run = ctl_flag(ctl, "dry_run");
    json_t *status = preview(ctl);
    if (status == NULL) {
        return CTL_FAILED;
    }
    char *changes = status_describe_preview(json_object_get(status, "shadow"));
    if (!ctl->json) {
        printf("A takeover %s.\n", changes);
        if (!ctl_flag(ctl, "force")) {
            print_obstacles(status);
        }
        fflush(stdout);
    }
    free(changes);
    json_t *result = ctl_call(ctl, json_incref(ctl->request));
    if (result != NULL && !ctl->json) {
        ctl_print_preview(result, dry_run ? SIZE_MAX : CTL_FEW_PORTS, stdout);
        fflush(stdout);
    }
    if (result == NULL || dry_run) {
        json_object_update_missing(result, status);
        json_decref(status);
        return ctl_report(ctl, result, "%s", "");
    }
    json_decref(result);
    json_decref(status);
    status = await_status(ctl, has_ended, "the foreign master has not handed over");
    if (is_in_shadow(status)) {
        ctl_fail("%s. The cluster is in shadow mode again", find_refusal(status));
        json_decref(status);
        return CTL_FAILED;
    }
    json_object_set_new(status, "installed", json_true());
    return ctl_report(ctl, status, "%s is master.\n", json_text_at(status, "master"));
}

static int run_release(struct ctl *ctl)
{
    if (ctl_flag(ctl, "dry_run")) {
        return ctl_edit(ctl);
    }
    json_t *status = order(ctl, json_incref(ctl->request))
                         ? await_status(ctl, has_let_go, "the master has not stood down")
                         : NULL;
    json_object_set_new(status, "installed", json_true());
    return ctl_report(ctl, status, "The fabric is released, and the cluster is in shadow mode.\n");
}

const struct ctl_command takeover_ctl[] = {
    {{"takeover"}, run_takeover},
    {{"release"}, run_release},
    {{0}},
};
