/* Brings the control socket's requests to the member, with the caller that the kernel names. */
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "command/audit.h"
#include "command/table.h"
#include "daemon/daemon_state.h"

enum { PIECE_SIZE = 96 * 1024, MAX_LOOKUPS = 2 };

struct socket_call {
    struct socket_call *next;
    struct daemon *daemon;
    struct api_call *call;
    json_t *request;
    uid_t uid;
    struct caller caller;
    struct command_answer answer;
    size_t sent;
};

static void end_call(void *ctx)
{
    struct socket_call *call = ctx;
    if (call->answer.rc < 0) {
        api_fail(call->call, "%s", call->answer.error.text);
    } else {
        api_reply_text(call->call, &call->answer.json);
    }
    command_answer_close(&call->answer);
    json_decref(call->request);
    free(call);
}

/* What is no JSON goes ahead of the result, as fast as the client takes it. */
static void send_piece(void *ctx)
{
    struct socket_call *call = ctx;
    const struct buffer *output = &call->answer.output;
    size_t size = MIN(output->size - call->sent, PIECE_SIZE);
    if (size == 0 || !api_can_stream(call->call)) {
        end_call(call);
        return;
    }
    json_t *piece = json_of_bytes(&(struct buffer){output->bytes + call->sent, size, size});
    call->sent += size;
    api_on_hangup(call->call, end_call, call);
    api_on_drained(call->call, send_piece, call);
    api_stream(call->call,
               json_pack("{s:o, s:I}", "bytes", piece, "total", (json_int_t)output->size));
}

static void take_answer(void *arg, struct command_answer *answer)
{
    struct socket_call *call = arg;
    call->answer = *answer;
    *answer = (struct command_answer){0};
    send_piece(call);
}

static void pass_on(struct socket_call *call)
{
    requests_call(call->daemon, call->request, &call->caller, take_answer, call);
}

/* A directory server may be asked for the name, so this runs off the loop. */
static void name_caller(void *arg)
{
    struct socket_call *call = arg;
    struct passwd account, *found = NULL;
    struct caller number = call->caller;
    char room[4096], host[256] = "";
    getpwuid_r(call->uid, &account, room, sizeof(room), &found);
    gethostname(host, sizeof(host) - 1);
    snprintf(call->caller.name, sizeof(call->caller.name), "%.30s@%.*s",
             found != NULL ? found->pw_name : number.name, (int)MIN(strcspn(host, "."), 30), host);
}

static void start_lookups(struct daemon *daemon);

static void caller_named(void *arg)
{
    struct daemon *daemon = ((struct socket_call *)arg)->daemon;
    daemon->n_lookups--;
    pass_on(arg);
    start_lookups(daemon);
}

static void start_lookups(struct daemon *daemon)
{
    for (struct socket_call *call;
         daemon->n_lookups < MAX_LOOKUPS && (call = daemon->unnamed) != NULL; daemon->n_lookups++) {
        LL_DELETE(daemon->unnamed, call);
        runtime_offload(&daemon->loop.runtime, name_caller, caller_named, call);
    }
}

/* The socket opens only to its owner and group, who have every right. */
static void take_request(void *ctx, struct api_call *api_call, json_t *request)
{
    struct daemon *daemon = ctx;
    const struct command *command = command_find(json_text_at(request, "command"));
    struct socket_call *call = xcalloc(1, sizeof(*call));
    *call = (struct socket_call){.daemon = daemon,
                                 .call = api_call,
                                 .request = json_incref(request),
                                 .uid = api_caller(api_call),
                                 .caller.right = RIGHT_ADMIN};
    snprintf(call->caller.name, sizeof(call->caller.name), "uid %u", call->uid);
    if (!audit_concerns(&(struct command_run){.command = command, .request = request})) {
        pass_on(call);
    } else {
        LL_APPEND(daemon->unnamed, call);
        start_lookups(daemon);
    }
}

static int set_log_level(void *ctx, struct command_run *run)
{
    const char *name = command_text(run, "level");
    int level = log_parse_level(name);
    (void)ctx;
    log_set_level(level);
    log_write(MAX(level, LOG_LEVEL_INFO), "daemon", "%s has set the log's level to %s",
              run->caller.name, name);
    run->result = json_pack("{s:s}", "level", name);
    return 0;
}

static int tell_api_address(void *ctx, struct command_run *run)
{
    run->result = json_pack("{s:s*}", "address", ((const struct daemon *)ctx)->options.api);
    return 0;
}

void socket_serve(struct daemon *daemon)
{
    member_take_order(daemon->member, "api-address", tell_api_address, daemon);
    member_take_order(daemon->member, "log-level", set_log_level, NULL);
    for (size_t i = 0; command_at(i) != NULL; i++) {
        if (command_at(i)->kind != COMMAND_STREAM) {
            api_register(daemon->api, command_at(i)->name, take_request, daemon);
        }
    }
}
