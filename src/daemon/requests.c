/*
 * The way into the member for every request from the socket or the API. It writes the audit trail
 * to the journal, and has those entries replicated that no edit brings along (command/audit.h).
 */
#include <stdlib.h>
#include <time.h>

#include "command/audit.h"
#include "command/table.h"
#include "daemon/daemon_state.h"
#include "raft/backend.h"

enum { MAX_WAITING_ENTRIES = 10000, RETRY_MS = 1000, POLL_MS = 20 };

struct audited {
    struct daemon *daemon;
    struct command_run run; /* Only its command, request and caller. */
    member_call_fn *done;
    void *arg;
};

static void noted(void *arg, struct command_answer *answer)
{
    struct daemon *daemon = arg;
    struct audit_queue *queue = &daemon->audit;
    if (answer->rc < 0) {
        json_array_extend(queue->sent, queue->waiting);
        json_decref(queue->waiting);
        queue->waiting = json_copy(queue->sent);
        queue->retry_us = daemon_now_us(daemon) + RETRY_MS * US_PER_MS;
    }
    json_decref(queue->sent);
    queue->sent = NULL;
}

uint64_t requests_step(struct daemon *daemon)
{
    struct audit_queue *queue = &daemon->audit;
    if (queue->waiting != NULL && queue->sent == NULL && daemon_now_us(daemon) >= queue->retry_us) {
        queue->sent = queue->waiting;
        queue->waiting = NULL;
        json_t *request =
            json_pack("{s:s, s:o}", "command", "audit-note", "entries", json_copy(queue->sent));
        member_call(daemon->member, request, &(struct caller){"qsmd", RIGHT_DAEMON}, noted, daemon);
        json_decref(request);
    }
    /* The member's step, which comes next, may end a call. */
    return queue->waiting != NULL || queue->sent != NULL || queue->n_running > 0
               ? daemon_now_us(daemon) + POLL_MS * US_PER_MS
               : NEVER;
}

static void enqueue(struct daemon *daemon, const char *text)
{
    struct audit_queue *queue = &daemon->audit;
    if (daemon->member == NULL || fabric_format(member_state(daemon->member)) < 2 ||
        json_array_size(queue->waiting) / 2 >= MAX_WAITING_ENTRIES) {
        return;
    }
    queue->waiting = queue->waiting != NULL ? queue->waiting : json_array();
    json_array_append_new(queue->waiting, json_sprintf("%lld", (long long)time(NULL)));
    json_array_append_new(queue->waiting, json_string(text));
}

void requests_record(struct daemon *daemon, const char *what)
{
    char *text = xasprintf("qsmd\t%s\t%s\tdone", daemon->options.name, what);
    enqueue(daemon, text);
    free(text);
}

static void record(void *arg, struct command_answer *answer)
{
    struct audited *call = arg;
    char *text = audit_describe(&call->run, answer->rc < 0 ? answer->error.text : NULL);
    if (answer->rc < 0 || call->run.command->kind != COMMAND_EDIT) {
        enqueue(call->daemon, text);
    }
    char *rest = text;
    const char *who = strsep(&rest, "\t"), *from = strsep(&rest, "\t"), *what = strsep(&rest, "\t");
    log_info("audit", "%s from %s: %s: %s", who, from, what, rest);
    free(text);
    call->daemon->audit.n_running--;
    call->done(call->arg, answer);
    json_decref(call->run.request);
    free(call);
}

void requests_call(struct daemon *daemon, json_t *request, const struct caller *caller,
                   member_call_fn *done, void *arg)
{
    const struct command *command = command_find(json_text_at(request, "command"));
    struct audited call = {
        daemon, {.command = command, .request = request, .caller = *caller}, done, arg};
    struct command_answer refusal = {0};
    if (command != NULL && command_takes(command, "member_name_map")) {
        json_object_del(request, "member_name_map");
        json_object_set(request, "member_name_map", daemon->names);
    }
    /* Whoever may only read must not be able to push entries out of the trail. */
    if (command != NULL && caller->right > RIGHT_READ && audit_concerns(&call.run)) {
        json_incref(request);
        daemon->audit.n_running++;
        done = record;
        arg = xmemdup(&call, sizeof(call));
    }
    if (daemon->member == NULL) {
        refusal.rc = error_set(&refusal.error, -ECANCELED, "this member is shutting down");
    } else if (command == command_find("member add") && caller->right >= RIGHT_ADMIN) {
        refusal.rc = backend_listen(daemon->backend, &refusal.error); /* One alone has yet to. */
    }
    if (refusal.rc < 0) {
        done(arg, &refusal);
        command_answer_close(&refusal);
    } else {
        member_call(daemon->member, request, caller, done, arg);
    }
}

void requests_close(struct daemon *daemon)
{
    json_decref(daemon->audit.waiting);
}
