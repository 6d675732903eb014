/* qsmctl member: adds, removes and replaces members of the cluster. */
#include <stdlib.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/progress.h"
#include "raft/peers.h"

enum { POLL_MS = 100, APPEAR_MS = 4000, CATCH_UP_MS = 600000 };

/* Each of these returns the status afterwards, or NULL once it has reported a failure. */

static json_t *change(const struct ctl *ctl, const char *action, const char *member)
{
    return ctl_call(
        ctl, json_pack("{s:s, s:s, s:s}", "command", "member", "action", action, "member", member));
}

static json_t *fetch_status(const struct ctl *ctl)
{
    return ctl_call(ctl, json_pack("{s:s}", "command", "status"));
}

static const json_t *find_member(const json_t *status, const char *name)
{
    size_t index;
    const json_t *member;
    json_array_foreach (json_object_get(status, "members"), index, member) {
        if (strcmp(json_string_value(json_object_get(member, "name")), name) == 0) {
            return member;
        }
    }
    return NULL;
}

static bool votes(const json_t *status, const char *name)
{
    return json_is_true(json_object_get(find_member(status, name), "votes"));
}

/* Waits for as long as the new member is catching up, and briefly if it is not running. */
static json_t *add(const struct ctl *ctl, const char *text, const char *name)
{
    json_t *status = change(ctl, "add", text);
    for (unsigned waited_ms = 0; status != NULL && !votes(status, name); waited_ms += POLL_MS) {
        bool runs = json_is_string(json_object_get(find_member(status, name), "version"));
        if (waited_ms >= (runs ? CATCH_UP_MS : APPEAR_MS)) {
            break;
        }
        progress_show(runs ? "%s is catching up" : "Waiting for %s", name);
        usleep(POLL_MS * 1000);
        json_decref(status);
        status = fetch_status(ctl);
    }
    progress_end();
    return status;
}

/* The old member goes last, so that there are never fewer copies of the state. */
static json_t *replace(const struct ctl *ctl, const char *old, const char *text, const char *name)
{
    if (strcmp(old, name) == 0) {
        return change(ctl, "move", text);
    }
    json_t *status = fetch_status(ctl);
    if (status != NULL && find_member(status, old) == NULL) {
        ctl_fail("no member is called \"%.64s\"", old);
    } else if (status != NULL) {
        json_decref(status);
        status = add(ctl, text, name);
        if (votes(status, name)) {
            json_decref(status);
            return change(ctl, "remove", old);
        }
        if (status != NULL) {
            ctl_fail("%s was added but has not caught up, so %s stays: start %s, and repeat this",
                     name, old, name);
        }
    }
    json_decref(status);
    return NULL;
}

static int report(json_t *status, bool as_json, const char *name, const char *outcome)
{
    if (status == NULL) {
        return CTL_FAILED;
    }
    char *peers = xstrdup(json_string_value(json_object_get(status, "peers")));
    ctl_report(status, as_json, "%s %s.\nOn every member, set: peers = \"%s\"\n", name, outcome,
               peers);
    free(peers);
    return CTL_OK;
}

static int run(const struct ctl *ctl, int argc, char **argv)
{
    bool as_json;
    if (!ctl_take_flag(ctl, argc, argv, "json", &as_json)) {
        return CTL_BAD_USAGE;
    }
    int count = argc - optind;
    const char *action = count > 0 ? argv[optind] : "", *last = argv[argc - 1];
    if (strcmp(action, "remove") == 0 && count == 2) {
        return report(change(ctl, "remove", last), as_json, last,
                      "is no longer a member, and stops if it is running");
    }
    bool adds = strcmp(action, "add") == 0 && count == 2;
    if (!adds && (strcmp(action, "replace") != 0 || count != 3)) {
        return ctl_bad_usage(ctl, "member takes add NAME=HOST:PORT, remove NAME, or replace NAME "
                                  "NAME=HOST:PORT");
    }
    struct peer new;
    struct error error;
    if (peers_parse_one(last, &new, &error) < 0) {
        return ctl_bad_usage(ctl, "%s", error.text);
    }
    json_t *status =
        adds ? add(ctl, last, new.name) : replace(ctl, argv[optind + 1], last, new.name);
    return report(status, as_json, new.name,
                  votes(status, new.name)
                      ? "is a member, and votes"
                      : "is a member, and will vote once it is running and has caught up");
}

const struct ctl_command ctl_member = {
    .name = "member",
    .arguments = "[--json] ACTION ...",
    .summary = "Add, remove or replace a member of the cluster",
    .details = "  add NAME=HOST:PORT          Add one; it votes once it has caught up\n"
               "  remove NAME                 Remove one, unless that would lose the quorum\n"
               "  replace OLD NAME=HOST:PORT  Add NAME, and remove OLD once NAME votes\n"
               "Start a new member with an empty data directory, the cluster key, and peers that\n"
               "list the members and itself. To replace a stopped member by one of the same name,\n"
               "give that name twice.\n",
    .run = run,
};
