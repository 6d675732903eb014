/* The control socket's "member" command. */
#include <stdlib.h>

#include "daemon/daemon_state.h"
#include "raft/backend.h"

struct member_call {
    struct daemon *daemon;
    struct api_call *call;
};

static void changed(void *arg, const char *error)
{
    struct member_call *change = arg;
    if (error != NULL) {
        api_fail(change->call, "%s", error);
    } else {
        api_reply(change->call, daemon_status(change->daemon));
    }
    free(change);
}

static void answer(void *ctx, struct api_call *call, json_t *request)
{
    static const char *const actions[] = {
        [MEMBER_ADD] = "add", [MEMBER_MOVE] = "move", [MEMBER_REMOVE] = "remove"};
    struct daemon *daemon = ctx;
    const char *action = "", *member = "";
    struct error error;
    size_t change = 0;
    json_unpack(request, "{s:s, s:s}", "action", &action, "member", &member);
    while (change < ARRAY_SIZE(actions) && strcmp(actions[change], action) != 0) {
        change++;
    }
    if (change == ARRAY_SIZE(actions)) {
        api_fail(call, "the actions are add, move and remove");
    } else if (change == MEMBER_ADD && backend_listen(daemon->backend, &error) < 0) {
        api_fail(call, "%s", error.text);
    } else {
        member_change_members(
            daemon->member, change, member, changed,
            xmemdup(&(struct member_call){daemon, call}, sizeof(struct member_call)));
    }
}

void member_calls_register(struct daemon *daemon)
{
    api_register(daemon->api, "member", answer, daemon);
}
