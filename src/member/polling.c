#include "member/polling.h"

#include <stdlib.h>

#include "counters/history.h"
#include "counters/poller.h"
#include "member/state.h"

enum {
    /* A member waits this long before it polls. It then knows whether another does, and a takeover
     * has the fabric to itself. */
    SETTLE_MS = 2500,
    CHOICE_MS = 500,
    /* One that polls already rests for this long after an election, but not again and again. */
    REST_MS = 1000,
    REST_AGAIN_MS = 5000,
};

/* Loads or saves the history, and finds the rows that are no longer needed, off the loop. */
struct chore {
    enum { CHORE_NONE, CHORE_LOAD, CHORE_SAVE, CHORE_LAST_SAVE } kind;
    const char *path;
    struct fabric state;
    struct readings readings, stale;
    uint64_t now_s;
    struct error error;
};

struct polling {
    struct member *self;
    struct readings readings;
    struct poller *poller; /* NULL unless we poll. */
    uint64_t choice_us;    /* When to look again who should. */
    uint64_t chosen_us;    /* Since when we should, or zero. */
    uint64_t term, rest_until_us;
    uint64_t heard_us[PEERS_MAX];
    struct poller_counts counts; /* As the poller last told them. */

    uint64_t order_serial, order_us, order_gets;

    struct review review;

    struct chore chore;
    uint64_t save_us;
    struct error failure; /* Of the last saving. */
    runtime_fn *closed;
    void *closed_arg;
};

static void do_chore(void *arg)
{
    struct chore *chore = &((struct polling *)arg)->chore;
    if (chore->kind != CHORE_LOAD) {
        readings_find_stale(&chore->readings, &chore->state, chore->now_s, &chore->stale);
    }
    if (chore->kind == CHORE_LOAD) {
        history_load(chore->path, &chore->readings);
    } else if (chore->path != NULL && chore->readings.ports != NULL) {
        history_save(chore->path, &chore->readings, chore->now_s, &chore->error);
    }
    fabric_close(&chore->state);
    if (chore->kind != CHORE_LOAD) {
        readings_close(&chore->readings);
    }
}

static void end_chore(void *arg);

static void begin_chore(struct polling *polling, unsigned kind)
{
    const struct member *self = polling->self;
    const struct runtime *runtime = self->io.runtime;
    struct chore *chore = &polling->chore;
    *chore = (struct chore){
        .kind = kind, .path = self->config.history, .now_s = runtime->wall_s(runtime->ctx)};
    fabric_assign(&chore->state, &self->view);
    readings_assign(&chore->readings, &polling->readings);
    /* Just after the next step of the history begins. */
    polling->save_us =
        member_now_us(self) + (HISTORY_STEP_S + 1 - chore->now_s % HISTORY_STEP_S) * US_PER_S;
    runtime_offload(runtime, do_chore, end_chore, polling);
}

static void end_chore(void *arg)
{
    struct polling *polling = arg;
    struct chore *chore = &polling->chore;
    if (chore->kind == CHORE_LOAD) {
        readings_assign(&polling->readings, &chore->readings);
    }
    if (strcmp(chore->error.text, polling->failure.text) != 0) {
        log_warn("counters", "%s",
                 chore->error.text[0] != '\0' ? chore->error.text : "the history is written again");
    }
    polling->failure = chore->error;
    readings_remove(&polling->readings, &chore->stale);
    readings_close(&chore->readings);
    readings_close(&chore->stale);
    if (chore->kind == CHORE_LAST_SAVE) {
        runtime_fn *closed = polling->closed;
        void *closed_arg = polling->closed_arg;
        readings_close(&polling->readings);
        table_free(polling->review.troubles);
        free(polling);
        closed(closed_arg);
    } else if (polling->closed != NULL) {
        begin_chore(polling, CHORE_LAST_SAVE);
    } else {
        chore->kind = CHORE_NONE;
    }
}

static bool runs_our_release(const struct member *self, int member)
{
    return strcmp(gossip_report(self, member).version, QSM_VERSION) == 0;
}

/* One that polls goes on, since it has the baselines. The lowest GUID settles the rest. */
int polling_member(const struct polling *polling)
{
    const struct member *self = polling->self;
    int best = CLUSTER_NOBODY, leader = cluster_state(self->cluster).leader;
    uint64_t best_guid = 0, now_us = member_now_us(self);
    unsigned best_rank = 0;
    if (fabric_settings(&self->view)->cables.is_off) {
        return best;
    }
    for (int i = 0; i < member_peers(self)->count; i++) {
        struct report report = gossip_report(self, i);
        const struct fabric_port *port = fabric_port_of(&self->view, report.info.guid);
        if (!report.link_up || port == NULL || port->info.lid == 0 ||
            strcmp(report.version, QSM_VERSION) != 0) {
            continue;
        }
        bool polls = i == member_self(self)
                         ? polling->poller != NULL
                         : polling->heard_us[i] != 0 &&
                               now_us < polling->heard_us[i] + SETTLE_MS * US_PER_MS;
        unsigned rank = 1 + 2 * (i != leader && report.info.state != MAD_SM_MASTER) + polls;
        if (rank > best_rank || (rank == best_rank && report.info.guid < best_guid)) {
            best = i;
            best_rank = rank;
            best_guid = report.info.guid;
        }
    }
    return best;
}

static json_t *counts_json(struct poller_counts counts)
{
    return json_pack("{s:I, s:I, s:I, s:I}", "gets", (json_int_t)counts.gets, "clears",
                     (json_int_t)counts.clears, "unanswered", (json_int_t)counts.unanswered,
                     "silent_devices", (json_int_t)counts.silent_devices);
}

static void send_packet(void *ctx, const struct mad_packet *packet, uint64_t guid)
{
    const struct member *self = ((struct polling *)ctx)->self;
    self->io.send(self->io.ctx, packet, guid);
}

/* A fabric that another manager runs is not ours to change. */
static bool may_clear(void *ctx)
{
    const struct member *self = ((struct polling *)ctx)->self;
    return fabric_orders(&self->view)->mode == FABRIC_COMPETING &&
           gossip_master(self) != CLUSTER_NOBODY;
}

static void share(void *ctx, const struct buffer *rows)
{
    struct polling *polling = ctx;
    const struct member *self = polling->self;
    struct buffer head = {0};
    polling->counts = poller_counts(polling->poller);
    json_t *message = json_pack("{s:o}", "readings", counts_json(polling->counts));
    json_put(&head, message);
    json_decref(message);
    for (int i = 0; i < member_peers(self)->count; i++) {
        if (i != member_self(self) && runs_our_release(self, i)) {
            struct buffer body = {0};
            if (rows->size > 0) {
                buffer_put(&body, rows->bytes, rows->size);
            }
            self->io.tell(self->io.ctx, i, head.bytes, head.size, &body);
            buffer_close(&body);
        }
    }
    buffer_close(&head);
}

void polling_hear(struct polling *polling, int member, const json_t *head,
                  const struct buffer *rows)
{
    const json_t *counts = json_object_get(head, "readings");
    if (!member_is_listed(polling->self, member)) {
        return;
    }
    polling->heard_us[member] = member_now_us(polling->self);
    if (polling->poller == NULL && polling->chore.kind != CHORE_LOAD) {
        polling->counts = (struct poller_counts){
            json_integer_at(counts, "gets"), json_integer_at(counts, "clears"),
            json_integer_at(counts, "unanswered"), json_integer_at(counts, "silent_devices")};
        readings_take(&polling->readings, rows != NULL ? rows->bytes : NULL,
                      rows != NULL ? rows->size : 0);
    }
}

void polling_receive(struct polling *polling, const struct mad_packet *packet)
{
    if (polling->poller != NULL) {
        poller_receive(polling->poller, packet);
    }
}

static void stop_poller(struct polling *polling)
{
    poller_free(polling->poller);
    polling->poller = NULL;
    polling->chosen_us = polling->order_serial = 0;
}

static uint64_t step_poller(struct polling *polling)
{
    struct member *self = polling->self;
    uint64_t now_us = member_now_us(self);
    /* The choice costs more than a turn of a busy loop should. */
    if (now_us >= polling->choice_us) {
        polling->choice_us = now_us + CHOICE_MS * US_PER_MS;
        if (polling_member(polling) != member_self(self)) {
            stop_poller(polling);
        } else if (polling->chosen_us == 0) {
            polling->chosen_us = now_us;
        } else if (polling->poller == NULL && polling->chore.kind != CHORE_LOAD &&
                   now_us >= polling->chosen_us + SETTLE_MS * US_PER_MS) {
            log_info("counters", "this member reads the ports' counters");
            polling->poller =
                poller_new(&(struct poller_io){self->io.runtime, &self->view, &polling->readings,
                                               polling, send_packet, may_clear, share});
        }
    }
    if (polling->term != self->term &&
        now_us >= polling->rest_until_us + REST_AGAIN_MS * US_PER_MS) {
        polling->rest_until_us = now_us + REST_MS * US_PER_MS;
    }
    polling->term = self->term;
    uint64_t due_us = polling->poller != NULL && now_us >= polling->rest_until_us
                          ? poller_step(polling->poller)
                          : NEVER;
    return MIN(due_us, polling->choice_us);
}

uint64_t polling_step(struct polling *polling)
{
    uint64_t due_us = step_poller(polling);
    if (polling->chore.kind == CHORE_NONE && member_now_us(polling->self) >= polling->save_us) {
        begin_chore(polling, CHORE_SAVE);
    }
    return due_us;
}

int polling_order(void *ctx, struct command_run *run)
{
    struct polling *polling = ctx;
    const struct member *self = polling->self;
    if (polling->poller == NULL) {
        return polling_member(polling) == member_self(self)
                   ? -EAGAIN
                   : error_set(&run->error, -EBUSY,
                               "another member has begun to read the counters: try again");
    }
    if (poller_is_hurried(polling->poller)) {
        return -EAGAIN;
    }
    struct poller_counts counts = poller_counts(polling->poller);
    /* Orders are run from the oldest on, so each has its answer before the next has its pass. */
    if (polling->order_serial != run->serial) {
        polling->order_serial = run->serial;
        polling->order_us = member_now_us(self);
        polling->order_gets = counts.gets;
        poller_hurry(polling->poller, command_flag(run, "errors"));
        return -EAGAIN;
    }
    run->result = json_pack("{s:s, s:o, s:I, s:I}", "poller", member_name(self, member_self(self)),
                            "ms", json_of_ms(member_now_us(self) - polling->order_us), "gets",
                            (json_int_t)(counts.gets - polling->order_gets), "silent_devices",
                            (json_int_t)counts.silent_devices);
    return 0;
}

struct polling *polling_new(struct member *self)
{
    struct polling *polling = xcalloc(1, sizeof(*polling));
    polling->self = self;
    polling->save_us = member_now_us(self) + HISTORY_STEP_S * US_PER_S;
    if (self->config.history != NULL) {
        begin_chore(polling, CHORE_LOAD);
    }
    return polling;
}

void polling_stop(struct polling *polling)
{
    stop_poller(polling);
}

void polling_close(struct polling *polling, runtime_fn *closed, void *arg)
{
    if (polling == NULL) {
        closed(arg);
        return;
    }
    polling->closed = closed;
    polling->closed_arg = arg;
    if (polling->chore.kind == CHORE_NONE) {
        begin_chore(polling, CHORE_LAST_SAVE);
    }
}

json_t *polling_status(const struct polling *polling)
{
    const struct member *self = polling->self;
    int member = polling_member(polling);
    json_t *status = counts_json(polling->counts);
    json_object_update_new(
        status,
        json_pack("{s:s?, s:I, s:o?}", "poller",
                  member != CLUSTER_NOBODY ? member_name(self, member) : NULL, "traffic_interval",
                  (json_int_t)poller_traffic_period_s(&self->view), "history_error",
                  polling->failure.text[0] != '\0' ? json_of_plain(polling->failure.text) : NULL));
    return status;
}

const struct readings *polling_readings(const struct polling *polling)
{
    return &polling->readings;
}

struct review *polling_review(struct polling *polling)
{
    return &polling->review;
}

void polling_prepare(const struct polling *polling, struct command_run *run)
{
    readings_assign(&run->readings, &polling->readings);
    run->history = polling->self->config.history;
}
