/*
 * Runs operators' commands (command/command.h). A query runs at once. An edit is forwarded to the
 * leader, waits there for its turn and for the master's round to end, and is answered once it has
 * committed. JSON can be large, so it is parsed and written off the loop too.
 */
#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/text.h"
#include "command/command.h"
#include "member/state.h"

enum { MAX_CALLS = 64, FORWARD_MS = 110000, INQUIRY_MS = 500 };

#define STALLED "the members cannot write their logs, so nothing can be changed: see the alarms"
#define OUTCOME_UNKNOWN ", so the change may or may not have been made: look before you repeat it"

struct call {
    struct call *prev, *next;
    struct member *self; /* NULL once it has been given up while off the loop. */
    enum { PACKING, FORWARDED, QUEUED, RUNNING, COMMITTING } stage;
    const struct command *command;
    int member; /* Who asked, or while it is forwarded, who was asked. */
    uint64_t id, term, deadline_us, inquiry_us, ticket;
    member_call_fn *done; /* NULL if another member asked. */
    void *arg;
    json_t *request;
    struct buffer text; /* The request, on its way between members. */
    struct command_run run;
    int rc;
    bool changes;
    bool answered; /* By the leader, so it has committed. */
};

static void free_call(struct call *call)
{
    json_decref(call->request);
    json_decref(call->run.result);
    buffer_close(&call->text);
    fabric_close(&call->run.state);
    fabric_close(&call->run.next);
    free(call);
}

static void put_json(struct buffer *text, const json_t *value)
{
    char *ascii = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII);
    *text = (struct buffer){(uint8_t *)ascii, strlen(ascii), strlen(ascii)};
}

static bool is_edit(const struct call *call)
{
    return call->command == NULL || call->command->edits;
}

static void finish(struct call *call, json_t *result, const char *error)
{
    struct member *self = call->self;
    DL_DELETE(self->calls, call);
    self->n_calls--;
    if (call->done != NULL) {
        call->done(call->arg, json_incref(result), error);
    } else {
        struct error plain;
        struct buffer text;
        error_format(&plain, "%s", error != NULL ? error : "");
        text_make_plain(plain.text);
        json_t *reply =
            json_pack("{s:O?, s:s*}", "result", result, "error", error != NULL ? plain.text : NULL);
        put_json(&text, reply);
        json_decref(reply);
        parcel_send(self, call->member, call->id, PARCEL_REPLY, &text);
    }
    if (call->stage == PACKING || call->stage == RUNNING) {
        call->self = NULL;
    } else {
        free_call(call);
    }
}

static void run_command(void *arg)
{
    struct call *call = arg;
    struct command_run *run = &call->run;
    if (call->request == NULL) {
        call->request =
            json_loadb((const char *)call->text.bytes, call->text.size, JSON_ALLOW_NUL, NULL);
        buffer_close(&call->text);
    }
    run->request = call->request;
    const struct command *command =
        command_find(json_string_value(json_object_get(call->request, "command")));
    call->rc = command != NULL
                   ? command->run(run)
                   : error_set(&run->error, -EINVAL, "the leader's release has no such command");
    call->changes = call->rc == 0 && command->edits && !fabric_equal(&run->state, &run->next);
    /* What operators keep for themselves, such as the time of a backup, needs no plan. */
    struct fabric rest = run->next;
    rest.upkeep = run->state.upkeep;
    rest.lost_links = run->state.lost_links;
    rest.lost_nodes = run->state.lost_nodes;
    if (call->changes && !fabric_equal(&run->state, &rest)) {
        fabric_edit_orders(&run->next)->needs_plan = true;
    }
}

static void command_ran(void *arg)
{
    struct call *call = arg;
    struct member *self = call->self;
    call->stage = COMMITTING;
    if (self == NULL) {
        free_call(call);
    } else if (call->rc < 0) {
        finish(call, NULL, call->run.error.text);
    } else if (!is_edit(call)) {
        finish(call, call->run.result, NULL);
    } else if (call->changes) {
        /* Had we lost the leadership, calls_step() would have given the call up by now. */
        call->ticket = self->replica.propose(self, &call->run.state, &call->run.next);
    }
}

static void start(struct call *call)
{
    const struct runtime *runtime = call->self->io.runtime;
    const struct version *version = store_version(call->self->store);
    fabric_assign(&call->run.state, &call->self->view);
    fabric_assign(&call->run.next, &call->self->view);
    call->run.index = version->index;
    call->run.change = call->self->view_change;
    call->run.formats = gossip_common_format(call->self);
    call->run.now_s = runtime->wall_s(runtime->ctx);
    call->run.has_master = gossip_master(call->self) != CLUSTER_NOBODY;
    call->run.priority = sm_status(call->self->sm).info.priority;
    call->stage = RUNNING;
    runtime_offload(runtime, run_command, command_ran, call);
}

static void pack(void *arg)
{
    struct call *call = arg;
    put_json(&call->text, call->request);
}

static void packed(void *arg)
{
    struct call *call = arg;
    if (call->self == NULL) {
        free_call(call);
    } else {
        call->stage = FORWARDED;
        call->inquiry_us = member_now_us(call->self) + INQUIRY_MS * US_PER_MS;
        parcel_send(call->self, call->member, call->id, PARCEL_REQUEST, &call->text);
    }
}

static struct call *add_call(struct member *self, int member, uint64_t id)
{
    struct call *call = xcalloc(1, sizeof(*call));
    call->self = self;
    call->stage = QUEUED;
    call->member = member;
    call->id = id;
    call->term = cluster_state(self->cluster).term;
    call->deadline_us = member_now_us(self) + FORWARD_MS * US_PER_MS;
    DL_APPEND(self->calls, call);
    self->n_calls++;
    return call;
}

void member_call(struct member *self, json_t *request, member_call_fn *done, void *arg)
{
    int leader = cluster_state(self->cluster).leader;
    self->last_call_id = MAX(self->last_call_id + 1, member_now_us(self));
    struct call *call = add_call(self, leader, self->last_call_id);
    call->done = done;
    call->arg = arg;
    call->request = json_incref(request);
    call->command = command_find(json_string_value(json_object_get(request, "command")));
    if (call->command == NULL || self->n_calls > MAX_CALLS) {
        finish(call, NULL,
               call->command == NULL ? "no such command" : "too many commands are waiting");
    } else if (!call->command->edits) {
        start(call);
    } else if (leader == CLUSTER_NOBODY) {
        finish(call, NULL, "the cluster has no quorum, so nothing can be changed");
    } else if (cluster_state(self->cluster).stalled) {
        finish(call, NULL, STALLED);
    } else if (leader != member_self(self)) {
        call->stage = PACKING;
        runtime_offload(self->io.runtime, pack, packed, call);
    }
}

void calls_take_request(struct member *self, int member, uint64_t id, struct buffer *text)
{
    struct call *call = add_call(self, member, id);
    call->text = *text;
    *text = (struct buffer){0};
    if (self->n_calls > MAX_CALLS) {
        finish(call, NULL, "too many commands are waiting");
    } else if (cluster_state(self->cluster).stalled) {
        finish(call, NULL, STALLED);
    }
}

void calls_take_reply(struct member *self, int member, uint64_t id, struct buffer *text)
{
    struct call *call;
    DL_FOREACH (self->calls, call) {
        if (call->stage == FORWARDED && call->member == member && call->id == id) {
            json_t *reply = json_loadb((const char *)text->bytes, text->size, JSON_ALLOW_NUL, NULL);
            const char *error = json_string_value(json_object_get(reply, "error"));
            json_t *result = error == NULL ? json_object_get(reply, "result") : NULL;
            if (result != NULL) {
                /* The caller's next command, through this member, should see the change. */
                call->stage = COMMITTING;
                call->ticket = json_integer_value(json_object_get(result, "change"));
                call->run.result = json_incref(result);
                call->answered = true;
            } else {
                finish(call, NULL, error != NULL ? error : "the leader's answer makes no sense");
            }
            json_decref(reply);
            return;
        }
    }
}

static struct call *find_call(const struct member *self, int member, json_t *message, bool is_ours)
{
    struct call *call;
    DL_FOREACH (self->calls, call) {
        if (call->member == member && (call->done != NULL) == is_ours &&
            call->id == (uint64_t)json_integer_value(json_object_get(message, "id"))) {
            break;
        }
    }
    return call;
}

/* A link that breaks can lose a request or its reply. An edit is not safe to send again, so the
 * asker only learns that no answer will come. */
static uint64_t inquire(struct call *call)
{
    if (call->stage == FORWARDED && member_now_us(call->self) >= call->inquiry_us) {
        call->inquiry_us = member_now_us(call->self) + INQUIRY_MS * US_PER_MS;
        gossip_tell(call->self, call->member,
                    json_pack("{s:s, s:I}", "type", "call_inquiry", "id", (json_int_t)call->id));
    }
    return call->stage == FORWARDED ? call->inquiry_us : NEVER;
}

void calls_hear_inquiry(struct member *self, int asker, json_t *message)
{
    json_int_t id = json_integer_value(json_object_get(message, "id"));
    if (find_call(self, asker, message, false) == NULL && !parcel_is_under_way(self, asker, id)) {
        gossip_tell(self, asker, json_pack("{s:s, s:I}", "type", "call_lost", "id", id));
    }
}

void calls_hear_loss(struct member *self, int leader, json_t *message)
{
    struct call *call = find_call(self, leader, message, true);
    if (call != NULL && call->stage == FORWARDED) {
        finish(call, NULL, "the link to the leader broke" OUTCOME_UNKNOWN);
    }
}

/* Gives up a call that can no longer end well. Returns whether it did. */
static bool give_up(struct call *call, const struct cluster_state *cluster)
{
    const struct member *self = call->self;
    bool is_here = call->stage >= QUEUED;
    bool leader_changed = cluster->term != call->term ||
                          cluster->leader != (is_here ? member_self(self) : call->member) ||
                          (call->stage > QUEUED && self->role != ROLE_LEADER);
    if (!is_edit(call) || (!leader_changed && member_now_us(self) < call->deadline_us)) {
        return false;
    }
    if (call->stage == FORWARDED || call->stage == COMMITTING) {
        finish(call, NULL,
               leader_changed ? "the leader has changed" OUTCOME_UNKNOWN
                              : "the leader has not answered" OUTCOME_UNKNOWN);
    } else {
        finish(call, NULL,
               leader_changed ? "the leader has changed, and nothing was done: try again"
                              : "the master is too busy, and nothing was done");
    }
    return true;
}

uint64_t calls_step(struct member *self)
{
    uint64_t change =
        self->role == ROLE_LEADER ? self->view_change : store_version(self->store)->change;
    struct cluster_state cluster = cluster_state(self->cluster);
    struct call *turn = NULL;
    uint64_t due_us = NEVER;
    bool has_ended = false;
    parcel_drop_stalled(self, member_now_us(self));
    for (struct call *call = self->calls, *next; call != NULL; call = next) {
        next = call->next;
        /* Another leader's change can have the same ID as one of ours that was lost. */
        bool committed =
            call->stage == COMMITTING && change >= call->ticket && cluster.term == call->term;
        if (committed || (call->answered && cluster.leader != call->member)) {
            json_object_set_new(call->run.result, "change",
                                json_integer((json_int_t)MAX(call->ticket, call->run.change)));
            finish(call, call->run.result, NULL);
            has_ended = true;
        } else if (!call->answered && !give_up(call, &cluster)) {
            turn = turn == NULL && is_edit(call) && call->stage >= QUEUED ? call : turn;
            due_us = is_edit(call) ? MIN(due_us, call->deadline_us) : due_us;
            uint64_t inquiry_us = inquire(call);
            due_us = MIN(due_us, inquiry_us);
        }
    }
    if (has_ended && turn != NULL && turn->stage == QUEUED) {
        sm_pause(self->sm, false); /* The master gets a round between any two edits. */
        return member_now_us(self);
    }
    if (sm_pause(self->sm, turn != NULL) && turn != NULL && turn->stage == QUEUED &&
        self->role == ROLE_LEADER) {
        start(turn);
    }
    return due_us;
}

void calls_close(struct member *self)
{
    for (struct call *call = self->calls, *next; call != NULL; call = next) {
        next = call->next;
        finish(call, NULL, "a member is shutting down" OUTCOME_UNKNOWN);
    }
    parcel_drop_stalled(self, NEVER);
}
