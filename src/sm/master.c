#include "sm/master.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/states.h"
#include "fabric/alarms.h"
#include "fabric/jobs.h"
#include "sm/adopt_tables.h"
#include "sm/announce.h"
#include "sm/breaches.h"
#include "sm/checkpoint.h"
#include "sm/doubts.h"
#include "sm/edge.h"
#include "sm/floating.h"
#include "sm/install.h"
#include "sm/mute.h"
#include "sm/plan.h"
#include "sm/probe.h"
#include "sm/report.h"
#include "sm/rivals.h"
#include "sm/scout.h"
#include "sm/shadow.h"
#include "sm/survey.h"

enum {
    /* Ports that vanish with their switch keep their registrations for this long. */
    OUT_OF_REACH_S = 600,
    FIRST_RETRY_MS = 50,
    LAST_RETRY_MS = 10000,
    /* Registrations that come in a burst share a round. */
    REGISTRATION_REST_MS = 10,
    /* How soon other managers are asked again, while it matters who of us is master. */
    RIVALS_MS = 1000,
    /* A degraded master yields once it sees us. One that does not is overruled after this long. */
    DEGRADED_PATIENCE_MS = 10000,
};

/* A round may be dropped at any point. A scout confirms what it saw, and installs nothing. */
static const struct states round_states = {
    "sm",
    "the round",
    TO(IDLE),
    {
        [IDLE] = {"idle", TO(SURVEYING)},
        [SURVEYING] = {"surveying", TO(ADOPTING) | TO(CONFIRMING)},
        [ADOPTING] = {"adopting", TO(PLANNING)},
        [PLANNING] = {"planning", TO(REHEARSING) | TO(ADOPTING)},
        [REHEARSING] = {"rehearsing", TO(COMMITTING) | TO(CONFIRMING)},
        [COMMITTING] = {"committing", TO(INSTALLING)},
        [INSTALLING] = {"installing", TO(CONFIRMING)},
        [CONFIRMING] = {"confirming", 0},
    },
};

static void move(struct master *master, unsigned state)
{
    master->state = states_move(&round_states, master->state, state);
}

static uint64_t now_us(const struct master *master)
{
    return runtime_now_us(master->io->runtime);
}

static const struct fabric *committed(const struct master *master)
{
    return master->io->replica->state;
}

static void propose(struct master *master, const struct fabric *base, const struct fabric *next)
{
    const struct replica *replica = master->io->replica;
    master->ticket = fabric_equal(base, next) ? 0 : replica->propose(replica->ctx, base, next);
}

static bool has_committed(const struct master *master)
{
    const struct replica *replica = master->io->replica;
    return master->floating.swap == NULL &&
           (master->ticket == 0 || replica->committed(replica->ctx, master->ticket));
}

static void record_takeover(struct master *master, const struct takeover *takeover)
{
    const struct fabric_master *old = fabric_master(committed(master));
    struct fabric next = {0};
    fabric_assign(&next, committed(master));
    struct fabric_master *row = table_put(&next.master, 0, row_new(sizeof(*row)));
    row->guid = master->own.port_guid;
    row->term = takeover->term;
    row->since_s = round_wall_s(master);
    snprintf(row->name, sizeof(row->name), "%s", master->config->name);
    snprintf(row->previous, sizeof(row->previous), "%s", old != NULL ? old->name : "");
    row->succession = takeover->succession;
    row->needs_full_read = row->read_everything = !takeover->trusted;
    row->after_rival = master->after_rival =
        takeover->after_rival || (old != NULL && old->after_rival && !old->finished);
    row->after_intruder = master->after_intruder =
        !row->after_rival &&
        (takeover->after_intruder || (old != NULL && old->after_intruder && !old->finished));
    row->election_us = takeover->election_us;
    report_interregnum(&next, row->since_s, takeover->interregnum);
    master->is_first = fabric_orders(&next)->mode == FABRIC_UNDECIDED;
    fabric_edit_orders(&next)->mode = FABRIC_COMPETING;
    table_remove(&next.preview, 0);
    master->resumes_survey = takeover->follows_on && old != NULL && !old->finished;
    if (!master->resumes_survey) {
        table_free(next.survey_answers);
        next.survey_answers = NULL;
    }
    announce_begin(master, takeover->trusted, row);
    if (row->floated) {
        floating_propose(master, &next);
    } else {
        propose(master, committed(master), &next);
    }
    fabric_close(&next);
}

struct master *master_new(const struct sm_config *config, const struct sm_io *io,
                          struct queue *queue, struct rivals *rivals, struct table *const *members,
                          const struct takeover *takeover)
{
    struct master *master = xcalloc(1, sizeof(*master));
    master->config = config;
    master->io = io;
    master->queue = queue;
    master->rivals = rivals;
    master->members = members;
    master->own = takeover->own;
    master->standing = takeover->standing;
    master->scouting = takeover->scouting;
    master->root = device_obtain(master, takeover->own.node_guid);
    master->taking_over = true;
    master->began_us = master->shrunk_us = takeover->began_us;
    master->counters_before = queue_counters(queue);
    master->degraded = takeover->degraded;
    master->knows_rivals = committed(master)->managers == NULL;
    master->after_degraded = takeover->after_degraded;
    master->after_rival = takeover->scouting;
    master->periodic_due_us = master->trap_due_us = master->rivals_due_us = NEVER;
    master->retry_wait_us = FIRST_RETRY_MS * US_PER_MS;
    if (!master->scouting) {
        record_takeover(master, takeover);
    }
    return master;
}

/* Ends the round wherever it is, and forgets the switches that have left. */
static void close_round(struct master *master)
{
    struct round *round = &master->round;
    bool is_unchanged =
        master->walked.nodes != NULL && table_equal(master->walked.nodes, committed(master)->nodes);
    for (struct device *device = master->devices, *next; device != NULL; device = next) {
        next = device->hh.next;
        queue_cancel(master->queue, &device->path);
        if (device != master->root && !(is_unchanged && device_is_reached(device)) &&
            fabric_node(committed(master), device->guid) == NULL) {
            device_free(device);
        } else {
            row_free(device->visit.tree);
            memset(&device->visit, 0, sizeof(device->visit));
        }
    }
    edge_abandon(round, NULL);
    checkpoint_close(master);
    fabric_close(&round->before);
    fabric_close(&round->base);
    fabric_close(&round->draft);
    fabric_close(&round->left);
    fabric_close(&round->surveyed);
    fabric_close(&round->recorded);
    table_free(round->mutes);
    table_free(round->findings);
    table_free(round->adoption.reading);
    table_free(round->install.alias_ports);
    free(round->reached);
    memset(round, 0, sizeof(*round));
    move(master, IDLE);
}

void master_free(struct master *master)
{
    if (master == NULL) {
        return;
    }
    close_round(master);
    if (master->plan != NULL) {
        master->plan->master = NULL;
    }
    while (master->devices != NULL) {
        device_free(master->devices);
    }
    fabric_close(&master->wishes);
    fabric_close(&master->walked);
    table_free(master->to_reregister);
    announce_close(master);
    probe_close(master);
    floating_close(master);
    table_free(master->witnessed);
    table_free(master->flaps);
    table_free(master->planned_memberships);
    table_free(master->planned_aliases);
    routing_ledger_free(master->ledger);
    ring_review_close(&master->review);
    free(master);
}

/* A member that has moved to another port is listed with that one alone. */
static void put_members(struct master *master)
{
    struct fabric *draft = &master->round.draft;
    TABLE_FOREACH (struct fabric_member, member, *master->members) {
        TABLE_FOREACH (struct fabric_member, old, master->round.before.members) {
            if (old->guid != member->guid && strcmp(old->name, member->name) == 0) {
                table_remove(&draft->members, old->guid);
            }
        }
    }
    TABLE_FOREACH (struct fabric_member, member, *master->members) {
        if (member->guid != 0 && !row_equal(member, table_get(draft->members, member->guid))) {
            table_put(&draft->members, member->guid, row_share(member));
        }
    }
}

static void begin_round(struct master *master, uint64_t now)
{
    struct round *round = &master->round;
    fabric_assign(&round->before, committed(master));
    fabric_assign(&round->base, committed(master));
    fabric_assign(&round->draft, committed(master));
    round->full = master->scouting || fabric_master(&round->draft)->needs_full_read;
    master->knows_rivals |= round->full;
    round->only_routes = fabric_orders(&round->before)->needs_plan == FABRIC_NEEDS_ROUTES &&
                         !master->wants_round && !master->taking_over && round->before.work == NULL;
    round->is_routine = !master->taking_over && !round->full && !master->wants_round &&
                        master->wishes.work == NULL && round->before.work == NULL &&
                        !fabric_needs_plan(&round->before) && !probe_is_busy(master) &&
                        round->before.memberships == master->planned_memberships &&
                        round->before.aliases == master->planned_aliases;
    master->wants_round = false;
    move(master, SURVEYING);
    put_members(master);
    checkpoint_begin(master);
    probe_begin_round(master, now);
    doubts_gather(master, now);
    survey_begin(master);
}

static void schedule_retry(struct master *master, uint64_t now)
{
    if (master->retry_due_us == NEVER) {
        master->retry_due_us = now + master->retry_wait_us;
        master->retry_wait_us = MIN(master->retry_wait_us * 2, LAST_RETRY_MS * US_PER_MS);
    }
}

static void end_round(struct master *master)
{
    uint64_t now = now_us(master);
    if (master->round.trunks_changed || master->taking_over) {
        master->check_due_us = MIN(master->check_due_us, now + DOUBTS_FOLLOW_UP_US);
    }
    master->periodic_due_us =
        MIN(master->periodic_due_us, now + doubts_period_us(committed(master)));
    master->rest_until_us = now + REGISTRATION_REST_MS * US_PER_MS;
    if (committed(master)->work != NULL) {
        schedule_retry(master, now);
    } else {
        master->retry_due_us = NEVER;
        master->retry_wait_us = FIRST_RETRY_MS * US_PER_MS;
    }
    if (master->degraded || (!master->knows_rivals && committed(master)->managers != NULL) ||
        rivals_best(master->rivals, committed(master), RIVAL_FOREIGN | RIVAL_INTRUDER,
                    MAD_SM_DISCOVERING) != NULL) {
        master->rivals_due_us = MIN(master->rivals_due_us, now + RIVALS_MS * US_PER_MS);
    }
    master->taking_over = false;
    close_round(master);
}

/* Drops the draft. What made the round necessary is still on the switches or in the replica. */
static void abandon_round(struct master *master, const char *reason)
{
    log_error("sm", "giving up this round, and trying again: %s", reason);
    error_format(&master->setback, "%s", reason);
    close_round(master);
    schedule_retry(master, now_us(master));
    master->check_due_us = master->not_before_us = master->retry_due_us;
}

static void make_plan(void *arg)
{
    plan_make(arg);
}

static void make_preview(void *arg)
{
    struct plan *plan = arg;
    plan_make(plan);
    if (plan->rc == 0) {
        shadow_record(plan);
    }
}

static void take_plan(void *arg)
{
    struct plan *plan = arg;
    struct master *master = plan->master;
    if (master != NULL) {
        master->plan = NULL;
        routing_ledger_free(master->ledger);
        master->ledger = plan->ledger;
        plan->ledger = NULL;
        ring_review_assign(&master->review, &plan->review);
        table_free(master->witnessed);
        master->witnessed = table_share(plan->witnessed);
        if (plan->rc < 0) {
            abandon_round(master, plan->error.text);
        } else if (!mute_review(master, &plan->draft)) {
            move(master, ADOPTING);
        } else {
            fabric_assign(&master->round.draft, &plan->draft);
            fabric_assign(&master->round.recorded, &plan->recorded);
            table_free(master->to_reregister);
            master->to_reregister = table_share(plan->to_reregister);
            announce_take_plan(master, plan);
            table_free(master->planned_memberships);
            master->planned_memberships = table_share(plan->before.memberships);
            table_free(master->planned_aliases);
            master->planned_aliases = table_share(plan->before.aliases);
            master->wake_all = master->after_rival = master->after_intruder = false;
            if (table_count(plan->draft.routes) < table_count(plan->before.routes)) {
                master->shrunk_us = now_us(master);
            }
            master->setback.text[0] = '\0';
            master->round.only_routes &= !plan->touches_ports && !master->round.check_all;
            report_plan(master, plan);
            install_index_aliases(master);
            install_begin(master, true);
            move(master, REHEARSING);
        }
    }
    plan_free(plan);
}

static void begin_plan(struct master *master)
{
    struct round *round = &master->round;
    struct plan *plan = xcalloc(1, sizeof(*plan));
    plan->master = master;
    mute_keep(master);
    fabric_assign(&plan->before, &round->before);
    fabric_assign(&plan->draft, &round->draft);
    fabric_close(&round->draft); /* So that the plan edits its rows in place. */
    plan->findings = table_share(round->findings);
    plan->to_reregister = table_share(master->to_reregister);
    announce_give_plan(master, plan);
    floating_close(master);
    plan->witnessed = table_share(master->witnessed);
    bool on_switch = master->own.type == MAD_NODE_SWITCH;
    plan->own = (struct place){master->own.node_guid, on_switch ? 0 : master->own.local_port};
    plan->switches = xcalloc(round->n_reached + table_count(round->mutes), sizeof(*plan->switches));
    for (size_t i = on_switch ? 0 : 1; i < round->n_reached; i++) {
        plan->switches[plan->n_switches++] = round->reached[i]->guid;
    }
    for (struct table_cursor at = {0}; table_next(round->mutes, &at) != NULL;) {
        plan->switches[plan->n_switches++] = at.key;
    }
    plan->full = round->full && master->taking_over;
    plan->forgets_unreachable = now_us(master) > master->shrunk_us + OUT_OF_REACH_S * US_PER_S;
    plan->degraded = master->degraded;
    plan->after_degraded = master->after_degraded || master->after_intruder;
    plan->after_intruder = master->after_intruder;
    plan->after_rival = master->after_rival;
    plan->wake_all = master->wake_all;
    plan->memberships_changed =
        master->taking_over || master->planned_memberships != round->before.memberships;
    plan->lmc = master->config->lmc;
    plan->now_s = round_wall_s(master);
    plan->ledger = routing_ledger_share(master->ledger);
    ring_review_assign(&plan->review, &master->review);
    plan->is_routine = round->is_routine && !master->has_heir;
    master->plan = plan;
    move(master, PLANNING);
    if (master->scouting) {
        fabric_assign(&plan->surveyed, &round->surveyed);
    }
    runtime_offload(master->io->runtime, master->scouting ? make_preview : make_plan, take_plan,
                    plan);
}

/* Leaves in the draft's table of work only what is still to do. */
static void strike_out_work(struct master *master)
{
    struct round *round = &master->round;
    struct table *work = round->draft.work;
    round->draft.work = NULL;
    TABLE_FOREACH (struct fabric_work, row, work) {
        bool has_blocks = bits_used(row->unconfirmed_blocks, sizeof(row->unconfirmed_blocks)) > 0;
        bool needs_reading = table_get(round->left.work, row->guid) != NULL;
        bool has_tree = row->tree_unconfirmed && table_get(round->draft.trees, row->guid) != NULL;
        if (fabric_node(&round->draft, row->guid) != NULL &&
            (has_blocks || needs_reading || has_tree)) {
            struct fabric_work *kept = table_put(&round->draft.work, row->guid, row_copy(row));
            kept->needs_reading = needs_reading;
            kept->clear_first &= has_blocks;
        }
    }
    table_free(work);
    TABLE_FOREACH (struct fabric_alarm, alarm, round->base.alarms) {
        if ((strcmp(alarm->kind, ALARM_SILENT) == 0 || strcmp(alarm->kind, ALARM_DUPLICATE) == 0) &&
            table_get(round->draft.work, alarm->guid) == NULL) {
            table_remove(&round->draft.alarms, alarm->id);
        }
    }
}

static void confirm(struct master *master)
{
    struct round *round = &master->round;
    install_settle_aliases(master);
    announce_confirm(master);
    strike_out_work(master);
    breaches_report(master);
    if (master->knows_rivals) {
        rivals_record(master->rivals, &round->draft, round_wall_s(master));
    }
    if (round->full) {
        ((struct fabric_master *)table_edit(&round->draft.master, 0))->needs_full_read = false;
    }
    if (master->taking_over) {
        struct fabric_master *row = table_edit(&round->draft.master, 0);
        struct queue_counters counters = queue_counters(master->queue);
        row->finished = true;
        row->takeover_us =
            (master->last_set_us != 0 ? master->last_set_us : now_us(master)) - master->began_us;
        row->gets = counters.gets - master->counters_before.gets;
        row->sets = counters.sets - master->counters_before.sets;
        report_takeover(master);
    }
    report_events(master);
    propose(master, &round->base, &round->draft);
    move(master, CONFIRMING);
}

static void end_scouting(struct master *master)
{
    struct fabric next = {0};
    scout_report(master, &next);
    propose(master, &master->round.base, &next);
    fabric_close(&next);
    move(master, CONFIRMING);
}

/* When the next round is due. */
static uint64_t round_due_us(const struct master *master)
{
    const struct fabric *state = committed(master);
    uint64_t due_us = MIN(MIN(master->check_due_us, master->periodic_due_us), master->retry_due_us);
    due_us = MIN(due_us, MIN(master->trap_due_us, master->rivals_due_us));
    due_us = MIN(due_us, probe_due_us(master));
    if (state->memberships != master->planned_memberships ||
        state->aliases != master->planned_aliases) {
        due_us = MIN(due_us, master->rest_until_us);
    }
    return MAX(master->wants_round || fabric_needs_plan(state) ? 0 : due_us, master->not_before_us);
}

bool master_is_between_rounds(const struct master *master)
{
    return master->state == IDLE && has_committed(master);
}

bool master_is_settled(const struct master *master)
{
    return master->state == IDLE && !master->taking_over && round_due_us(master) > now_us(master);
}

/* Whether another master is at work, so that this round must not write. */
static bool meets_master(struct master *master, uint64_t now)
{
    const struct fabric *draft = &master->round.draft;
    const struct rival *member = rivals_best(master->rivals, draft, RIVAL_MEMBER, MAD_SM_MASTER);
    if (rivals_best(master->rivals, draft, RIVAL_FOREIGN, MAD_SM_MASTER) != NULL ||
        (member != NULL && master->degraded && rivals_outranks(&member->info, &master->standing))) {
        master->verdict = VERDICT_RIVAL;
    } else if (member != NULL && !master->taking_over) {
        master->verdict = VERDICT_USURPED;
    } else if (member != NULL && now < master->began_us + DEGRADED_PATIENCE_MS * US_PER_MS) {
        /* What it writes meanwhile is found, since a master that follows one reads everything. */
        master->verdict = master->round.full ? VERDICT_NONE : VERDICT_USURPED;
        master->after_degraded = true;
        close_round(master);
        master->check_due_us = master->retry_due_us = master->not_before_us =
            now + DOUBTS_FOLLOW_UP_US;
    } else {
        return false;
    }
    return true;
}

/* Nobody scouts a cold fabric, so only its first master finds that it has several planes. */
static void stand_back(struct master *master)
{
    struct fabric next = {0};
    log_warn("sm", "the fabric has several planes: writing nothing until \"qsmctl takeover\"");
    fabric_assign(&next, committed(master));
    fabric_edit_orders(&next)->mode = FABRIC_SHADOW;
    propose(master, committed(master), &next);
    fabric_close(&next);
    master->verdict = VERDICT_USURPED;
}

static uint64_t step_survey(struct master *master, uint64_t now)
{
    enum survey_state state = survey_step(master);
    if (state == SURVEY_FAILED) {
        abandon_round(master, "the fabric keeps changing while it is read");
    } else if (state == SURVEY_DONE && master->scouting && !scout_wants_preview(master)) {
        end_scouting(master);
    } else if (state == SURVEY_DONE && master->is_first && master->taking_over &&
               master->round.obstacles.planes_guid != 0) {
        stand_back(master);
    } else if (state == SURVEY_DONE && (master->scouting || !meets_master(master, now))) {
        move(master, ADOPTING);
    }
    return state == SURVEY_BUSY ? now : NEVER;
}

static void step_adoption(struct master *master)
{
    if (adopt_tables_step(master)) {
        begin_plan(master);
    }
}

static uint64_t step_install(struct master *master, uint64_t now)
{
    enum install_state state = install_step(master);
    if (state == INSTALL_DONE && master->scouting) {
        end_scouting(master);
    } else if (state == INSTALL_DONE && master->state == REHEARSING) {
        report_events(master);
        propose(master, &master->round.base, &master->round.draft);
        move(master, COMMITTING);
    } else if (state == INSTALL_DONE) {
        uint64_t probe_us = probe_step(master, now);
        if (probe_us != 0) {
            return probe_us;
        }
        confirm(master);
    }
    return state == INSTALL_BUSY ? now : NEVER;
}

/* A successor asks every switch anyway. If the handover fails, the round is due again at once. */
static void cut_routine_short(struct master *master, uint64_t now)
{
    struct round *round = &master->round;
    round->is_routine = round->left.work == NULL && fabric_equal(&round->before, &round->draft);
    if (round->is_routine) {
        close_round(master);
        master->periodic_due_us = now;
    }
}

static uint64_t step_state(struct master *master, uint64_t now)
{
    if (!has_committed(master)) {
        return NEVER;
    }
    if (master->has_heir && master->round.is_routine &&
        (master->state == SURVEYING || master->state == INSTALLING)) {
        cut_routine_short(master, now);
    }
    switch (master->state) {
    case IDLE:
        if (master->paused || (master->holding && !master->taking_over)) {
            return NEVER;
        }
        if (now < round_due_us(master)) {
            return round_due_us(master);
        }
        begin_round(master, now);
        break;
    case SURVEYING:
        return step_survey(master, now);
    case ADOPTING:
        step_adoption(master);
        break;
    case PLANNING:
        break;
    case COMMITTING:
        if (master->ticket != 0) {
            /* The committed rows take the place of ours, so that there is only one copy. */
            fabric_assign(&master->round.base, committed(master));
            fabric_assign(&master->round.draft, committed(master));
        }
        install_begin(master, false);
        move(master, INSTALLING);
        break;
    case REHEARSING:
    case INSTALLING:
        return step_install(master, now);
    case CONFIRMING:
        master->verdict = master->scouting ? VERDICT_SCOUTED : VERDICT_NONE;
        end_round(master);
        break;
    }
    return NEVER;
}

uint64_t master_step(struct master *master)
{
    uint64_t due_us = NEVER;
    for (int before = -1; master->verdict == VERDICT_NONE && before != (int)master->state;) {
        before = (int)master->state;
        due_us = step_state(master, now_us(master));
    }
    return due_us;
}
