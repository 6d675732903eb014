/* The control socket's commands that need more than the replicated state. */
#include <stdlib.h>

#include "base/log.h"
#include "command/command.h"
#include "daemon/daemon_state.h"

/* An operator's handover, on its way. */
struct handover_call {
    struct daemon *daemon;
    struct api_call *call;
};

struct backup daemon_view(const struct daemon *daemon)
{
    struct backup view = {.time_s = daemon->loop.runtime.wall_s(NULL)};
    snprintf(view.member, sizeof(view.member), "%s", daemon->options.name);
    fabric_assign(&view.fabric, member_state(daemon->member));
    return view;
}

json_t *daemon_status(const struct daemon *daemon)
{
    json_t *status = member_status(daemon->member);
    json_t *counters = json_object_get(status, "counters");
    struct port_stats port = port_stats(daemon->port);
    json_object_set_new(status, "format",
                        json_integer(fabric_upkeep(member_state(daemon->member))->format));
    json_object_set_new(status, "port", json_string(port_name(daemon->port)));
    uint64_t dropped = port.smps_dropped + port.sa_dropped + port.too_long;
    json_object_set_new(counters, "port_dropped", json_integer((json_int_t)dropped));
    json_object_set_new(counters, "longest_pause_ms",
                        json_integer((json_int_t)(daemon->loop.longest_pause_us / US_PER_MS)));
    return status;
}

static void answer_status(void *ctx, struct api_call *call, json_t *request)
{
    (void)request;
    api_reply(call, daemon_status(ctx));
}

static void handed_over(void *arg, const char *error)
{
    struct handover_call *handover = arg;
    if (error != NULL) {
        api_fail(handover->call, "%s", error);
    } else {
        api_reply(handover->call, daemon_status(handover->daemon));
    }
    free(handover);
}

static void answer_handover(void *ctx, struct api_call *call, json_t *request)
{
    struct daemon *daemon = ctx;
    const char *name = json_string_value(json_object_get(request, "name"));
    if (name == NULL) {
        api_fail(call, "a handover needs the name of a member");
        return;
    }
    member_hand_over(daemon->member, name, handed_over,
                     xmemdup(&(struct handover_call){daemon, call}, sizeof(struct handover_call)));
}

static void command_done(void *arg, json_t *result, const char *error)
{
    if (error != NULL) {
        api_fail(arg, "%s", error);
    } else {
        api_reply(arg, result);
    }
}

static void answer_command(void *ctx, struct api_call *call, json_t *request)
{
    member_call(((struct daemon *)ctx)->member, request, command_done, call);
}

static void answer_log_level(void *ctx, struct api_call *call, json_t *request)
{
    const char *name = json_string_value(json_object_get(request, "level"));
    int level = name != NULL ? log_parse_level(name) : -1;
    (void)ctx;
    if (level < 0) {
        api_fail(call, "the levels are debug, info, warn and error");
        return;
    }
    log_set_level(level);
    log_write(MAX(level, LOG_LEVEL_INFO), "daemon", "the log's level is now %s", name);
    api_reply(call, json_pack("{s:s}", "level", name));
}

void daemon_register_calls(struct daemon *daemon)
{
    api_register(daemon->api, "status", answer_status, daemon);
    api_register(daemon->api, "handover", answer_handover, daemon);
    api_register(daemon->api, "log-level", answer_log_level, daemon);
    api_register(daemon->api, "backup", backups_answer, daemon);
    for (size_t i = 0; command_at(i) != NULL; i++) {
        api_register(daemon->api, command_at(i)->name, answer_command, daemon);
    }
}
