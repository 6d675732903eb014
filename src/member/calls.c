/*
 * Runs operators' commands (command/command.h), whichever way they came in.
 *
 * A query waits for one of a few threads. An edit goes to the leader, waits there for its turn and
 * for the master's round to end, and is answered once it has committed. Edits that wait together
 * each build on the one before, and share a commit and a round. If the caller wants to know that
 * the fabric enforces its edit, the member that it asked watches its own state for that. An order
 * goes to the member that it is for, and is run at every step until it has an outcome. JSON can be
 * large, so it is parsed and written off the loop too.
 */
#include <stdlib.h>
#include <utlist.h>

#include "command/enforcement.h"
#include "command/table.h"
#include "member/state.h"

enum {
    MAX_CALLS = 256,
    /* Of each kind, brief and long. More would take the threads that Raft's writes need. */
    MAX_QUERIES = 2,
    MAX_ORDER_SIZE = 64 << 10,
    MAX_SMALL_SIZE = 4096, /* Of a request that is packed on the loop. */
    EDIT_MS = 110000,
    ORDER_MS = 25000,
    MEMBER_ORDER_MS = 5000,
    ORDER_POLL_MS = 50,
    BATCH_MS = 50,        /* No edit joins a commit that has waited for longer. */
    ENFORCING_MS = 10000, /* Without progress. */
    PLANNING_MS = 90000,
};

#define STALLED "the members cannot write their logs, so nothing can be changed: see the alarms"

struct call {
    struct call *prev, *next;
    struct member *self; /* NULL once it has been given up while off the loop. */
    enum {
        QUERYING,
        PACKING,
        FORWARDING,
        CATCHING_UP,
        EDITING,
        BATCHED,
        CLOSING,
        COMMITTING,
        ENFORCING,
        ORDERING
    } stage;
    bool is_running; /* Off the loop. */
    uint64_t term, deadline_us, ticket;
    member_call_fn *done; /* NULL if another member has asked, by: */
    void *arg;
    struct rpc_request *asker;
    struct rpc_asking *asking;
    struct buffer text; /* The request, on its way between members. */
    struct command_run run;
    struct command_answer answer;
    struct closing closing;
    struct enforcement enforcement;
    uint64_t since_us;    /* In the batch, or since the commit. */
    uint64_t seen_change; /* The state that the enforcement was last held against. */
    int rc;
    bool changes, closes;
    struct call *follower; /* The next edit in the same trip off the loop. */
    bool has_run;
    const struct runtime *runtime;
};

static void free_call(struct call *call)
{
    command_run_close(&call->run);
    command_answer_close(&call->answer);
    buffer_close(&call->text);
    enforcement_close(&call->enforcement);
    free(call);
}

static void deliver(struct call *call, struct command_answer answer)
{
    struct member *self = call->self;
    DL_DELETE(self->calls, call);
    self->n_calls--;
    if (call->asking != NULL) {
        rpc_cancel(self, call->asking);
    }
    if (call->done != NULL) {
        call->done(call->arg, &answer);
    } else {
        rpc_reply(self, call->asker, answer.rc, answer.error.text, &answer.json);
    }
    command_answer_close(&answer);
    call->self = NULL;
    if (!call->is_running) {
        free_call(call);
    }
}

static void finish(struct call *call, int rc)
{
    deliver(call, command_answer(&call->run, rc));
}

/* Leaves the run alone, which a thread may have. */
static void refuse(struct call *call, int rc, const char *why)
{
    struct command_answer answer = {.rc = rc};
    error_format(&answer.error, "%s", why);
    deliver(call, answer);
}

static void offload(struct call *call, runtime_fn *work, runtime_fn *done)
{
    call->is_running = true;
    runtime_offload(call->self->io.runtime, work, done, call);
}

/* Returns false if the call has been given up meanwhile. */
static bool is_back(struct call *call)
{
    call->is_running = false;
    if (call->self != NULL) {
        return true;
    }
    free_call(call);
    return false;
}

/* Takes the reference to 'status'. */
static void prepare(struct call *call, json_t *status)
{
    struct member *self = call->self;
    const struct runtime *runtime = self->io.runtime;
    fabric_assign(&call->run.state, &self->view);
    json_decref(call->run.status);
    call->run.status = status;
    call->run.change = self->view_change;
    call->run.formats = gossip_common_format(self);
    call->run.now_s = runtime->wall_s(runtime->ctx);
    call->run.has_master = gossip_master(self) != CLUSTER_NOBODY;
    routing_ledger_free(call->run.ledger);
    call->run.ledger = sm_share_ledger(self->sm);
    polling_prepare(self->polling, &call->run);
    call->run.priority = sm_status(self->sm).info.priority;
}

static void pack(void *arg)
{
    struct call *call = arg;
    json_t *packed = json_pack("{s:o, s:i, s:O}", "caller", json_of_plain(call->run.caller.name),
                               "right", call->run.caller.right, "request", call->run.request);
    json_put(&call->text, packed);
    json_decref(packed);
}

static bool is_small(json_t *request)
{
    size_t size = 0;
    const char *key;
    json_t *value;
    json_object_foreach (request, key, value) {
        size += json_is_object(value) ? MAX_SMALL_SIZE : json_string_length(value);
        for (size_t i = 0; i < json_array_size(value) && size < MAX_SMALL_SIZE; i++) {
            const json_t *item = json_array_get(value, i);
            size += json_is_string(item) ? json_string_length(item) + 1 : MAX_SMALL_SIZE;
        }
    }
    return size < MAX_SMALL_SIZE;
}

static int unpack(struct call *call, enum command_kind kind)
{
    struct command_run *run = &call->run;
    json_t *packed = json_of_text(&call->text);
    snprintf(run->caller.name, sizeof(run->caller.name), "%s", json_text_at(packed, "caller"));
    run->caller.right = json_integer_at(packed, "right");
    run->request = json_incref(json_object_get(packed, "request"));
    json_decref(packed);
    buffer_close(&call->text);
    int rc = command_admit(run);
    return rc == 0 && run->command->kind != kind
               ? command_refuse(run, "that is another kind of command")
               : rc;
}

static bool is_brief(const struct call *call)
{
    return call->run.command->flags & COMMAND_BRIEF;
}

static void run_query(void *arg)
{
    struct call *call = arg;
    int rc = command_execute(&call->run);
    enforcement_begin(&call->enforcement, call->run.result);
    call->answer = command_answer(&call->run, rc);
    fabric_close(&call->run.state); /* These may be the last to hold an old state. */
    fabric_close(&call->run.next);
    readings_close(&call->run.readings);
}

static void query_ran(void *arg)
{
    struct call *call = arg;
    if (is_back(call)) {
        struct command_answer answer = call->answer;
        call->answer = (struct command_answer){0};
        call->self->n_queries[is_brief(call)]--;
        deliver(call, answer);
    }
}

static void run_edit(struct call *call)
{
    call->has_run = true;
    call->rc = call->asker != NULL ? unpack(call, COMMAND_EDIT) : 0;
    call->rc = call->rc < 0 ? call->rc : command_execute(&call->run);
    call->changes = call->rc == 0 && !fabric_equal(&call->run.state, &call->run.next);
    call->closes = call->changes && closing_is_needed(&call->run.state, &call->run.next);
}

/* A later edit must find the stored format, and whether the fabric is open, committed. */
static bool ends_batch(const struct call *call)
{
    const struct command_run *run = &call->run;
    return call->closes || !table_equal(run->state.upkeep, run->next.upkeep) ||
           !table_equal(run->state.subnet, run->next.subnet);
}

/* Waking a thread costs more than most edits do, so those that wait go together. */
static void run_edits(void *arg)
{
    struct call *call = arg;
    uint64_t end_us = runtime_now_us(call->runtime) + BATCH_MS * US_PER_MS;
    for (run_edit(call); call->follower != NULL && !(call->rc == 0 && ends_batch(call)) &&
                         runtime_now_us(call->runtime) < end_us;
         run_edit(call = call->follower)) {
        fabric_assign(&call->follower->run.state,
                      call->rc == 0 ? &call->run.next : &call->run.state);
    }
}

/* The first and the last of the edits that have run, and are not yet proposed. */
struct batch {
    struct call *first, *last;
};

static struct batch find_batch(const struct member *self)
{
    struct batch batch = {0};
    for (struct call *call = self->calls; call != NULL; call = call->next) {
        batch.last = call->stage == BATCHED ? call : batch.last;
        batch.first = batch.first != NULL ? batch.first : batch.last;
    }
    return batch;
}

/* Had we lost the leadership, calls_step() would have given the calls up by now. */
static void propose_batch(struct member *self)
{
    struct batch batch = find_batch(self);
    if (batch.first == NULL) {
        return;
    }
    const struct fabric *base = &batch.first->run.state, *next = &batch.last->run.next;
    bool changes = false;
    for (struct call *call = batch.first; call != NULL; call = call->next) {
        changes |= call->stage == BATCHED && call->changes;
    }
    uint64_t ticket = changes && (batch.first == batch.last || !fabric_equal(base, next))
                          ? self->replica.propose(self, base, next)
                          : 0;
    for (struct call *call = batch.first; call != NULL; call = call->next) {
        if (call->stage == BATCHED) {
            call->stage = COMMITTING;
            call->ticket = ticket;
        }
    }
}

static void edit_ran(struct call *call)
{
    struct member *self = call->self;
    if (call->rc < 0) {
        finish(call, call->rc);
    } else if (call->closes) {
        propose_batch(self);
        call->stage = CLOSING;
        closing_begin(self, &call->closing);
    } else {
        call->stage = BATCHED;
        call->since_us = member_now_us(self);
        if (ends_batch(call)) {
            propose_batch(self);
        }
    }
}

static void edits_ran(void *arg)
{
    for (struct call *call = arg, *next; call != NULL; call = next) {
        next = call->follower;
        call->follower = NULL;
        if (is_back(call) && call->has_run) {
            edit_ran(call);
        }
    }
}

/* 'base' is the batch's last edit, or NULL. */
static void start_edits(struct call *first, const struct call *base)
{
    prepare(first, member_status(first->self));
    if (base != NULL) {
        fabric_assign(&first->run.state, &base->run.next);
    }
    first->runtime = first->self->io.runtime;
    for (struct call *call = first->next, *last = first; call != NULL; call = call->next) {
        if (call->stage == EDITING) {
            prepare(call, json_incref(first->run.status));
            call->runtime = first->runtime;
            call->is_running = true;
            last = last->follower = call;
        }
    }
    offload(first, run_edits, edits_ran);
}

static uint64_t enforcing_patience_us(const struct member *self)
{
    return member_patience_us(self, ENFORCING_MS, 4);
}

/* The edit has committed, as the change in 'ticket'. */
static void conclude_edit(struct call *call)
{
    struct command_run *run = &call->run;
    if (call->done == NULL) {
        finish(call, 0);
        return;
    }
    enforcement_begin(&call->enforcement, run->result);
    if (!(run->command->flags & COMMAND_ENFORCED) && !command_flag(run, "wait")) {
        finish(call, 0);
        return;
    }
    fabric_close(&run->state);
    fabric_close(&run->next);
    call->stage = ENFORCING;
    call->since_us = member_now_us(call->self);
    call->deadline_us = call->since_us + enforcing_patience_us(call->self);
}

static uint64_t step_enforcing(struct call *call, const struct cluster_state *cluster)
{
    struct member *self = call->self;
    const struct fabric *state = &self->view;
    uint64_t now_us = member_now_us(self);
    /* Without a leader, the state may be a degraded master's own. */
    bool is_current = self->view_change >= call->ticket && cluster->leader != CLUSTER_NOBODY &&
                      self->role != ROLE_ALONE;
    if (is_current && call->seen_change != self->view_change + 1) {
        size_t n_open = call->enforcement.n_open;
        call->seen_change = self->view_change + 1;
        if (enforcement_is_complete(&call->enforcement, state)) {
            json_object_set_new(call->run.result, "installed", json_true());
            finish(call, 0);
            return NEVER;
        }
        if (call->enforcement.n_open < n_open) {
            call->deadline_us = MAX(call->deadline_us, now_us + enforcing_patience_us(self));
        }
    }
    uint64_t limit_us = call->since_us + PLANNING_MS * US_PER_MS;
    if (now_us >= call->deadline_us && is_current && enforcement_is_unplanned(state) &&
        gossip_master(self) != CLUSTER_NOBODY) {
        call->deadline_us = now_us + enforcing_patience_us(self);
    }
    if (now_us < MIN(call->deadline_us, limit_us) && fabric_orders(state)->mode != FABRIC_SHADOW) {
        return MIN(call->deadline_us, limit_us);
    }
    finish(call, enforcement_describe(&call->enforcement, state, &call->run.error));
    return NEVER;
}

/* The caller's next command, through this member, should see the change. */
static void take_reply(void *arg, int rc, const char *error, struct buffer *body)
{
    struct call *call = arg;
    call->asking = NULL;
    if (rc < 0) {
        refuse(call, rc, error);
        return;
    }
    call->stage = CATCHING_UP;
    call->term = cluster_state(call->self->cluster).term;
    call->run.result = json_of_text(body);
    call->ticket = json_integer_at(call->run.result, "change");
}

static void forward(struct call *call, enum rpc_service service, int to)
{
    call->stage = FORWARDING;
    call->asking =
        rpc_ask(call->self, &(struct rpc_call){service, to, service == RPC_ORDER, call->deadline_us,
                                               call->text, take_reply, call});
    call->text = (struct buffer){0};
}

static void packed(void *arg)
{
    if (is_back(arg)) {
        forward(arg, RPC_EDIT, RPC_LEADER);
    }
}

/* Returns NULL once it has refused the call. */
static struct call *add_call(struct member *self, struct call start, uint64_t patience_ms)
{
    struct call *call = xmemdup(&start, sizeof(start));
    call->self = self;
    call->term = cluster_state(self->cluster).term;
    call->deadline_us = member_now_us(self) + patience_ms * US_PER_MS;
    DL_APPEND(self->calls, call);
    if (++self->n_calls > MAX_CALLS) {
        refuse(call, -EBUSY, "too many commands are waiting");
        return NULL;
    }
    return call;
}

/* A handover is the longest: a round, an election and a takeover. */
static uint64_t order_patience_ms(const struct member *self, uint64_t ms)
{
    return MIN(member_patience_us(self, ms, 16) / US_PER_MS, EDIT_MS);
}

static void send_order(struct call *call)
{
    struct member *self = call->self;
    unsigned flags = call->run.command->flags;
    const char *name = command_text(&call->run, "member");
    int to = flags & COMMAND_AT_POLLER   ? polling_member(self->polling)
             : flags & COMMAND_HERE      ? member_self(self)
             : flags & COMMAND_AT_MEMBER ? member_find(self, name)
                                         : RPC_LEADER;
    if (to == CLUSTER_NOBODY && flags & COMMAND_AT_POLLER) {
        refuse(call, -EHOSTUNREACH,
               "no member reads the counters: port_counters is off, or no member's port has a LID");
        return;
    }
    if (to == CLUSTER_NOBODY) {
        finish(call, error_set(&call->run.error, -ENOENT, "no member is called \"%.64s\"", name));
        return;
    }
    call->deadline_us =
        member_now_us(self) + order_patience_ms(self, to == RPC_LEADER || flags & COMMAND_AT_POLLER
                                                          ? ORDER_MS
                                                          : MEMBER_ORDER_MS) *
                                  US_PER_MS;
    pack(call);
    forward(call, RPC_ORDER, to);
}

void member_call(struct member *self, json_t *request, const struct caller *caller,
                 member_call_fn *done, void *arg)
{
    struct cluster_state cluster = cluster_state(self->cluster);
    struct call *call = add_call(
        self,
        (struct call){
            .done = done, .arg = arg, .run = {.request = json_incref(request), .caller = *caller}},
        EDIT_MS);
    int rc = call != NULL ? command_admit(&call->run) : 0;
    if (call == NULL) {
        return;
    }
    const struct command *command = call->run.command;
    if (rc < 0) {
        finish(call, rc);
    } else if (command->kind == COMMAND_STREAM) {
        refuse(call, -ENOTSUP, "only the control socket can stream");
    } else if (command->kind == COMMAND_QUERY || command_flag(&call->run, "dry_run")) {
        call->stage = QUERYING;
    } else if (cluster.leader == CLUSTER_NOBODY &&
               !(command->flags & (COMMAND_HERE | COMMAND_AT_MEMBER))) {
        refuse(call, -EHOSTUNREACH, "the cluster has no quorum, so nothing can be changed");
    } else if (command->kind == COMMAND_ORDER) {
        send_order(call);
    } else if (cluster.stalled) {
        refuse(call, -ENOSPC, STALLED);
    } else {
        call->stage = cluster.leader == member_self(self) ? EDITING : PACKING;
    }
}

static struct call *add_served(struct member *self, struct rpc_request *request,
                               uint64_t patience_ms)
{
    struct call start = {.asker = request, .text = request->body};
    request->body = (struct buffer){0};
    return add_call(self, start, patience_ms);
}

void calls_serve_edit(struct member *self, struct rpc_request *request)
{
    struct call *call = add_served(self, request, EDIT_MS);
    if (call != NULL && cluster_state(self->cluster).stalled) {
        refuse(call, -ENOSPC, STALLED);
    } else if (call != NULL) {
        call->stage = EDITING;
    }
}

void calls_serve_order(struct member *self, struct rpc_request *request)
{
    struct call *call = add_served(self, request, order_patience_ms(self, ORDER_MS));
    if (call == NULL) {
        return;
    }
    call->stage = ORDERING;
    call->run.serial = ++self->n_orders;
    call->run.is_repeat = request->is_repeat;
    int rc = call->text.size <= MAX_ORDER_SIZE
                 ? unpack(call, COMMAND_ORDER)
                 : command_refuse(&call->run, "the order is too long");
    if (rc < 0) {
        finish(call, rc);
    }
}

void member_take_order(struct member *self, const char *name, member_order_fn *run, void *ctx)
{
    *(struct order *)table_put(&self->orders, (uintptr_t)command_find(name),
                               row_new(sizeof(struct order))) = (struct order){run, ctx};
}

static uint64_t step_order(struct call *call, const struct cluster_state *cluster)
{
    struct member *self = call->self;
    struct command_run *run = &call->run;
    const struct order *order = table_get(self->orders, (uintptr_t)run->command);
    bool is_for_leader = !(run->command->flags & (COMMAND_HERE | COMMAND_AT_MEMBER));
    if (order == NULL) {
        refuse(call, -ENOSYS, "this member takes no such order");
    } else if ((is_for_leader && cluster->leader != member_self(self)) ||
               member_now_us(self) >= call->deadline_us) {
        refuse(call, -EAGAIN, "ask the leader");
    } else {
        int rc = order->run(order->ctx, run);
        if (rc == -EAGAIN) {
            return member_now_us(self) + ORDER_POLL_MS * US_PER_MS;
        }
        if (is_for_leader) {
            run->result = json_pack("{s:I}", "change", (json_int_t)self->view_change);
        }
        finish(call, rc);
    }
    return NEVER;
}

/* An order for the leader is answered with the status afterwards. */
static void conclude_forwarded(struct call *call)
{
    struct command_run *run = &call->run;
    if (run->command->kind == COMMAND_EDIT) {
        conclude_edit(call);
        return;
    }
    if (run->command->flags & (COMMAND_HERE | COMMAND_AT_MEMBER)) {
        finish(call, 0);
        return;
    }
    if (call->asking != NULL) {
        rpc_cancel(call->self, call->asking);
    }
    json_decref(run->result);
    run->result = NULL;
    run->command = command_find("status");
    call->asking = NULL;
    call->stage = QUERYING;
}

/* The leader's reply may never reach a member that it has removed. */
static bool has_removed_us(const struct call *call)
{
    return call->self->removed && call->run.command == command_find("member remove") &&
           strcmp(command_text(&call->run, "member"),
                  member_name(call->self, member_self(call->self))) == 0;
}

/* Ends an edit on the leader that has committed, or can no longer end well. */
static bool end_edit(struct call *call, const struct cluster_state *cluster)
{
    const struct member *self = call->self;
    bool has_begun = call->stage != EDITING || call->is_running;
    bool has_lost = cluster->term != call->term || cluster->leader != member_self(self) ||
                    (has_begun && self->role != ROLE_LEADER);
    /* Another leader's change can have the same ID as one of ours that was lost. */
    if (call->stage == COMMITTING && cluster->term == call->term &&
        store_version(self->store)->change >= call->ticket &&
        (self->role != ROLE_LEADER || self->view_change >= call->ticket)) {
        call->ticket = MAX(call->ticket, call->run.change);
        json_object_set_new(call->run.result, "change", json_integer((json_int_t)call->ticket));
        conclude_edit(call);
    } else if (cluster->stalled) {
        refuse(call, -ENOSPC,
               call->stage == COMMITTING
                   ? "the members cannot write their logs" COMMAND_OUTCOME_UNKNOWN
                   : STALLED);
    } else if (!has_lost && (call->stage == BATCHED || call->is_running ||
                             member_now_us(self) < call->deadline_us)) {
        return false; /* Later edits build on one that is in the batch, or is running. */
    } else if (call->stage == COMMITTING) {
        refuse(call, -EIO,
               has_lost ? "the leader has changed" COMMAND_OUTCOME_UNKNOWN
                        : "the change has not committed in time" COMMAND_OUTCOME_UNKNOWN);
    } else {
        refuse(call, -EBUSY,
               has_lost ? "the leader has changed, and nothing was done: try again"
                        : "the master is too busy, and nothing was done");
    }
    return true;
}

static uint64_t step_closing(struct call *call)
{
    struct member *self = call->self;
    struct command_run *run = &call->run;
    uint64_t due_us;
    int rc = closing_step(self, &call->closing, &due_us, &run->error);
    if (rc == 0) {
        call->stage = COMMITTING;
        fabric_edit_subnet(&run->state)->partitioned = true;
        fabric_edit_subnet(&run->next)->partitioned = true;
        call->ticket = self->replica.propose(self, &run->state, &run->next);
    } else if (rc != -EAGAIN) {
        finish(call, rc);
    }
    return rc == -EAGAIN ? due_us : member_now_us(self);
}

/* Edits take turns, and the master gets a round between any two commits. */
static uint64_t step_edits(struct member *self, const struct cluster_state *cluster)
{
    struct call *turn = NULL, *call, *next;
    bool has_ended = false;
    DL_FOREACH_SAFE (self->calls, call, next) {
        bool is_edit = call->stage >= EDITING && call->stage <= COMMITTING;
        if (is_edit && end_edit(call, cluster)) {
            has_ended = true;
        } else if (is_edit && turn == NULL && call->stage != BATCHED) {
            turn = call;
        }
    }
    struct batch batch = find_batch(self);
    bool waits = turn != NULL && turn->stage == EDITING && !turn->is_running;
    if (batch.first != NULL &&
        (turn == NULL ||
         (waits && member_now_us(self) >= batch.first->since_us + BATCH_MS * US_PER_MS))) {
        propose_batch(self);
        return member_now_us(self);
    }
    if (has_ended && waits && batch.first == NULL) {
        sm_pause(self->sm, false);
        return member_now_us(self);
    }
    if (sm_pause(self->sm, turn != NULL) && waits && self->role == ROLE_LEADER) {
        start_edits(turn, batch.last);
    }
    return turn != NULL && !turn->is_running ? turn->deadline_us : NEVER;
}

uint64_t calls_step(struct member *self)
{
    struct cluster_state cluster = cluster_state(self->cluster);
    uint64_t due_us = step_edits(self, &cluster), now_us = member_now_us(self);
    struct call *call, *next;
    bool is_packing = false;
    DL_FOREACH_SAFE (self->calls, call, next) {
        if (call->stage == ORDERING) {
            uint64_t order_us = step_order(call, &cluster);
            due_us = MIN(due_us, order_us);
        } else if (call->stage == ENFORCING) {
            uint64_t enforcing_us = step_enforcing(call, &cluster);
            due_us = MIN(due_us, enforcing_us);
        } else if (call->stage == CLOSING) {
            uint64_t closing_us = step_closing(call);
            due_us = MIN(due_us, closing_us);
        } else if (call->stage == PACKING && !call->is_running && is_small(call->run.request)) {
            pack(call);
            forward(call, RPC_EDIT, RPC_LEADER);
        } else if (call->stage == PACKING) {
            if (!is_packing && !call->is_running) {
                offload(call, pack, packed);
            }
            is_packing = true;
        } else if (call->stage == QUERYING && !call->is_running &&
                   self->n_queries[is_brief(call)] < MAX_QUERIES) {
            self->n_queries[is_brief(call)]++;
            prepare(call, member_status(self));
            offload(call, run_query, query_ran);
        } else if (call->stage == CATCHING_UP || call->stage == FORWARDING) {
            bool is_over =
                call->stage == CATCHING_UP &&
                (store_version(self->store)->change >= call->ticket || cluster.term != call->term ||
                 cluster.leader == CLUSTER_NOBODY || now_us >= call->deadline_us);
            due_us = MIN(due_us, call->deadline_us);
            if (is_over || has_removed_us(call)) {
                conclude_forwarded(call);
                due_us = now_us;
            }
        }
    }
    return due_us;
}

void calls_close(struct member *self)
{
    struct call *call, *next;
    DL_FOREACH_SAFE (self->calls, call, next) {
        refuse(call, -ECANCELED,
               call->stage == QUERYING ? "this member is shutting down"
                                       : "a member is shutting down" COMMAND_OUTCOME_UNKNOWN);
    }
    table_free(self->orders);
}
