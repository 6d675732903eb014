/* qsmctl member: adds, removes and replaces members of the cluster. */
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/progress.h"
#include "raft/peers.h"

enum { POLL_MS = 100, APPEAR_MS = 4000, CATCH_UP_MS = 600000 };

/* Each of these returns the status afterwards, or NULL once it has reported a failure. */

static json_t *change(const struct ctl *ctl, const char *action, const char *member)
{
    return ctl_call(ctl, json_pack("{s:s+, s:s, s:s*}", "command", "member ", action, "member",
                                   member, "who", ctl_text(ctl, "who")));
}

static const json_t *find_member(const json_t *status, const char *name)
{
    JSON_FOREACH (member, status, "members") {
        if (strcmp(json_text_at(member, "name"), name) == 0) {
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
        status = ctl_call(ctl, ctl_named("status"));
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
    json_t *status = ctl_call(ctl, ctl_named("status"));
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

static int report(const struct ctl *ctl, json_t *status, const char *name, const char *outcome)
{
    return ctl_report(ctl, status, "%s %s.\nOn every member, set: peers = \"%s\"\n", name, outcome,
                      json_text_at(status, "peers"));
}

static int run_remove(struct ctl *ctl)
{
    return report(ctl, ctl_call(ctl, json_incref(ctl->request)), ctl_text(ctl, "member"),
                  "is no longer a member, and stops if it is running");
}

/* Also replaces. */
static int run_add(struct ctl *ctl)
{
    const char *text = ctl_text(ctl, "member"), *old = ctl_text(ctl, "old");
    struct peer new;
    struct error error;
    if (peers_parse_one(text, &new, &error) < 0) {
        return ctl_bad_usage(ctl, "%s", error.text);
    }
    json_t *status = old == NULL ? add(ctl, text, new.name) : replace(ctl, old, text, new.name);
    return report(ctl, status, new.name,
                  votes(status, new.name)
                      ? "is a member, and votes"
                      : "is a member, and will vote once it is running and has caught up");
}

const struct ctl_command member_ctl[] = {
    {{"member add"}, run_add},
    {{"member remove"}, run_remove},
    {{"member replace", "Add a member, and remove OLD once the new one votes",
      ARGUMENTS({"old", ARG_MEMBER, ARG_WORD, "OLD"},
                {"member", ARG_TEXT, ARG_WORD, "NAME=HOST:PORT"}),
      .details = "To replace a stopped member by one of the same name, give that name twice.\n"},
     run_add},
    {{0}},
};
