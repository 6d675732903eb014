/*
 * Decides whether this member may be master, and how far it may trust its replica.
 *
 * It must have a link, and there must be no other master. If the ports nearest to it show the hand
 * of another manager, or it has no quorum to vouch for it, it first reads the fabric without
 * writing.
 */
#include "base/states.h"
#include "fabric/guard.h"
#include "fabric/keys.h"
#include "sm/edge.h"
#include "sm/m_key.h"
#include "sm/state.h"

enum {
    FOLLOWER_LOOK_MS = 10000,
    /* No trap can tell a master that its own cable is out. This look never leaves the adapter. */
    MASTER_LOOK_MS = 2000,
    NO_LINK_LOOK_MS = 250,
    /* Every wrong M_Key makes the port send a trap to its manager. */
    LOCKED_OUT_LOOK_MS = 2000,
    SHADOW_LOOK_MS = 60000,
    /* After this long without a master, a degraded one may have run. */
    TRUST_MS = SM_DEGRADE_MS - 500,
};

/* Where a look at our own port can lead. */
enum { AFTER_LOOK = TO(SM_UNFIT) | TO(SM_SCOUTING) | TO(SM_MASTER) };

/* Raft can give or take the lead at any time. */
static const struct states stages = {
    "sm",
    "the manager",
    TO(SM_FOLLOWING) | TO(SM_LOOKING),
    {
        [SM_FOLLOWING] = {"following", 0},
        [SM_LOOKING] = {"looking", AFTER_LOOK},
        [SM_UNFIT] = {"unfit", AFTER_LOOK},
        [SM_SHADOW] = {"shadow", AFTER_LOOK},
        [SM_SCOUTING] = {"scouting", TO(SM_UNFIT) | TO(SM_SHADOW) | TO(SM_WATCHING)},
        [SM_WATCHING] = {"watching", 0},
        [SM_MASTER] = {"master", TO(SM_UNFIT) | TO(SM_WATCHING)},
    },
};

static bool is_shadow(const struct sm *sm)
{
    return fabric_orders(sm_state(sm))->mode == FABRIC_SHADOW;
}

void candidacy_enter(struct sm *sm, enum sm_stage stage, uint64_t look_after_ms)
{
    if (sm->stage == SM_MASTER) {
        log_info("sm", "no longer master");
        sm->resigned_us = sm->master->verdict == VERDICT_NONE ? sm_now_us(sm) : 0;
        sm->ticket = sm->master->ticket;
    }
    master_free(sm->master);
    sm->master = NULL;
    queue_cancel(sm->queue, &sm->local);
    queue_cancel(sm->queue, &sm->far);
    sm->handover = SM_HANDOVER_NONE;
    sm->heir_guid = 0;
    sm->stage = states_move(&stages, sm->stage, stage);
    sm->look_due_us = sm_now_us(sm) + look_after_ms * US_PER_MS;
}

static void ask(struct sm *sm, const struct operation *operation, uint8_t exit)
{
    struct request request = {
        .operation = operation, .owner = sm, .path = &sm->local, .exit = exit};
    if (exit == 0) {
        request.key_owner = sm->config.port_guid;
        request.m_key = m_key_likeliest(sm_state(sm), request.key_owner);
    }
    /* Whoever is master may have changed the key, and our replica may be behind. */
    if (exit == 0 && sm->own_port.m_key != 0 &&
        (request.m_key == 0 || sm->own_port.m_key_protection >= FABRIC_REFUSES_GETS)) {
        request.m_key = sm->own_port.m_key;
    }
    sm->look_due_us = NEVER;
    queue_push(sm->queue, &request);
}

static bool is_recent(const struct sm *sm, uint64_t then_us)
{
    return then_us != 0 && sm_now_us(sm) - then_us < TRUST_MS * US_PER_MS;
}

/* Whether the recorded master was alive until a moment ago. */
static bool follows_on(const struct sm *sm)
{
    const struct fabric_master *last = fabric_master(sm_state(sm));
    if (last == NULL || sm->term.degraded) {
        return false;
    }
    if (last->term == sm->term.term) {
        return is_recent(sm, sm->resigned_us); /* Ourselves, after a handover that failed. */
    }
    return last->term == sm->term.heard_term && is_recent(sm, sm->term.heard_us);
}

static bool trusts_replica(const struct sm *sm)
{
    const struct fabric_master *last = fabric_master(sm_state(sm));
    if (!follows_on(sm) || last->needs_full_read || sm->usurped || sm->term.after_degraded) {
        return false;
    }
    const struct fabric_address *address = fabric_address(sm_state(sm), last->guid);
    return address != NULL && address->lid == sm->own_port.sm_lid;
}

/* For what a takeover is called. A slow election is no ground for trust, but is no restart either.
 */
static bool was_lately(const struct sm *sm, uint64_t then_us)
{
    return then_us != 0 && sm_now_us(sm) - then_us < TRUST_MS * US_PER_MS + sm->term.slowness_us;
}

static bool succeeds_master(const struct sm *sm)
{
    const struct fabric_master *last = fabric_master(sm_state(sm));
    return follows_on(sm) ||
           (last != NULL && last->term == sm->term.heard_term && was_lately(sm, sm->term.heard_us));
}

/* A gap that is not much longer than an election counts as part of a failover. */
static bool follows_interregnum(const struct sm *sm)
{
    return sm->term.interregnum.length_ms != 0 && fabric_master(sm_state(sm)) != NULL &&
           !succeeds_master(sm);
}

/* From the last sign of the master before us until we could begin, or zero if that is unknown. */
static uint64_t election_us(const struct sm *sm)
{
    uint64_t last_us = sm->term.degraded     ? MAX(sm->term.heard_us, sm->watched_us)
                       : succeeds_master(sm) ? sm->term.heard_us
                                             : 0;
    return last_us != 0 && last_us < sm->led_since_us ? sm->led_since_us - last_us : 0;
}

static enum fabric_succession succession(const struct sm *sm)
{
    if (was_lately(sm, sm->offered_us)) {
        return FABRIC_HANDOVER;
    }
    if (fabric_master(sm_state(sm)) == NULL) {
        return FABRIC_START;
    }
    if (follows_interregnum(sm)) {
        return FABRIC_RECOVERY;
    }
    /* The same term means that the cluster has run all along, and left the fabric to another. */
    return succeeds_master(sm) || sm->term.degraded ||
                   fabric_master(sm_state(sm))->term == sm->term.term
               ? FABRIC_FAILOVER
               : FABRIC_RESTART;
}

static bool is_foreign_lid(const struct sm *sm, unsigned lid)
{
    const struct fabric_address *address = fabric_address_of_lid(sm_state(sm), lid);
    bool is_member = address != NULL && table_get(sm_state(sm)->members, address->guid) != NULL;
    return lid != 0 && (fabric_master(sm_state(sm)) == NULL || !is_member);
}

void candidacy_note_writer(struct sm *sm, uint64_t port_guid)
{
    const struct fabric *state = sm_state(sm);
    const struct fabric_master *last = fabric_master(state);
    /* A state from a backup knows nothing of who has been allowed since. */
    bool can_tell = last != NULL && last->term != 0 && (last->finished || last->after_intruder) &&
                    (port_guid != 0 || state->allowed_managers == NULL);
    *(can_tell && !fabric_allows_manager(state, port_guid) ? &sm->met_intruder : &sm->met_rival) =
        true;
}

/* 'sm_lid' is the master that the nearest configured port names. */
static void accede(struct sm *sm, unsigned sm_lid, bool is_hidden)
{
    bool foreign = is_hidden || is_foreign_lid(sm, sm_lid);
    if (foreign) {
        const struct fabric_address *writer = fabric_address_of_lid(sm_state(sm), sm_lid);
        candidacy_note_writer(sm, writer != NULL ? writer->guid : 0);
    }
    sm->usurped |= foreign;
    bool scouting = is_shadow(sm) || (!sm->scouted && (sm->usurped || sm->term.degraded));
    struct takeover takeover = {
        .own = sm->own,
        .standing = sminfo_own(sm),
        .term = sm->term.term,
        .succession = succession(sm),
        .trusted = trusts_replica(sm),
        .follows_on = follows_on(sm) && !sm->usurped && !sm->term.after_degraded,
        .scouting = scouting,
        .degraded = sm->term.degraded,
        .after_degraded = sm->term.after_degraded && !sm->met_rival,
        .after_rival = sm->met_rival,
        .after_intruder = sm->met_intruder,
        .began_us = sm->led_since_us,
        .election_us = election_us(sm),
        .interregnum = follows_interregnum(sm) ? &sm->term.interregnum : NULL,
    };
    if (scouting) {
        log_debug("sm", "looking for other managers");
    } else {
        log_write(takeover.degraded ? LOG_LEVEL_WARN : LOG_LEVEL_INFO, "sm",
                  "%smaster after a %s: %s", takeover.degraded ? "degraded " : "",
                  fabric_succession_name(takeover.succession),
                  takeover.trusted ? "reading only what has changed" : "reading the whole fabric");
        sm->usurped = sm->met_rival = sm->met_intruder = sm->deposed = false;
        sm->offered_us = 0;
    }
    sm->rivals.count = 0;
    sm->scouted = false;
    sm->look_due_us = scouting ? NEVER : sm_now_us(sm) + MASTER_LOOK_MS * US_PER_MS;
    sm->stage = states_move(&stages, sm->stage, scouting ? SM_SCOUTING : SM_MASTER);
    sm->master = master_new(&sm->config, &sm->io, sm->queue, &sm->rivals, &sm->members, &takeover);
    if (!scouting) {
        sm->term.interregnum.length_ms = 0;
    }
}

static uint64_t unfit_look_ms(const struct sm *sm)
{
    return sm->is_locked_out ? LOCKED_OUT_LOOK_MS : NO_LINK_LOOK_MS;
}

static void become_unfit(struct sm *sm)
{
    if (sm->stage != SM_UNFIT) {
        log_warn("sm", "we cannot be master: %s",
                 sm->disabled        ? "a foreign master has disabled us"
                 : sm->is_locked_out ? "our port does not answer, or rejects our M_Key"
                                     : "our port has no link");
    }
    sm->scouted = false;
    candidacy_enter(sm, SM_UNFIT, unfit_look_ms(sm));
}

bool candidacy_may_write(const struct sm *sm)
{
    return !sm->paused &&
           (sm->ticket == 0 || sm->io.replica->committed(sm->io.replica->ctx, sm->ticket));
}

static void accede_when_free(struct sm *sm, unsigned sm_lid, bool is_hidden)
{
    if (candidacy_may_write(sm)) {
        accede(sm, sm_lid, is_hidden);
    } else {
        candidacy_enter(sm, SM_LOOKING, 0);
    }
}

static void got_neighbour(void *owner, const struct request *request, const struct answer *answer)
{
    struct sm *sm = owner;
    struct mad_port_info info = {0};
    (void)request;
    if (answer->outcome == ANSWER_OK) {
        port_info_decode(answer->data, &info);
    }
    /* To a new cluster, a silent neighbour is most likely one that has another manager's M_Key. */
    accede_when_free(sm, info.sm_lid,
                     answer->outcome == ANSWER_SILENT && fabric_master(sm_state(sm)) == NULL);
}

static void got_own_port(void *owner, const struct request *request, const struct answer *answer)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, NULL,
                                         got_neighbour};
    struct sm *sm = owner;
    bool on_switch = sm->own.type == MAD_NODE_SWITCH;
    (void)request;
    memset(&sm->own_port, 0, sizeof(sm->own_port));
    sm->is_locked_out = answer->outcome != ANSWER_OK;
    if (!sm->is_locked_out) {
        port_info_decode(answer->data, &sm->own_port);
        /* Port 0 needs no cable. */
        sm->own_port.state = MAX(sm->own_port.state, on_switch ? MAD_PORT_INIT : MAD_PORT_DOWN);
    }
    bool linked = sm->own_port.state >= MAD_PORT_INIT;
    if (sm->stage == SM_FOLLOWING) {
        sm->look_due_us =
            sm_now_us(sm) + (linked ? FOLLOWER_LOOK_MS : unfit_look_ms(sm)) * US_PER_MS;
        return;
    }
    if (sm->stage == SM_MASTER) {
        sm->look_due_us = sm_now_us(sm) + MASTER_LOOK_MS * US_PER_MS;
        sm->master->wants_round |=
            sm->own_port.state != MAD_PORT_ACTIVE || sm->own_port.sm_lid != sm->own_port.lid;
        return;
    }
    if (!linked || sm->disabled) {
        become_unfit(sm);
        return;
    }
    if (sm->stage == SM_UNFIT) {
        sm->led_since_us = sm_now_us(sm);
    }
    if (on_switch || sm->own_port.sm_lid != 0) {
        accede_when_free(sm, sm->own_port.sm_lid, false);
    } else {
        /* Our port has only just come up, so it cannot tell whether anybody manages the fabric. */
        ask(sm, &get, sm->own.local_port);
    }
}

static const struct operation get_own_port = {UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, NULL,
                                              got_own_port};

static void got_own_node(void *owner, const struct request *request, const struct answer *answer)
{
    struct sm *sm = owner;
    struct mad_node_info own = {0};
    if (answer->outcome == ANSWER_OK) {
        mad_node_info_decode(answer->data, &own);
    }
    if (edge_is_possible(&own, true)) {
        sm->own = own;
        ask(sm, &get_own_port, 0);
    } else {
        got_own_port(sm, request, &(struct answer){.outcome = ANSWER_REFUSED});
    }
}

/* The manager that we must leave the fabric to, or NULL. */
static const struct rival *find_superior(const struct sm *sm)
{
    const struct fabric *state = sm_state(sm);
    unsigned kinds = RIVAL_FOREIGN | RIVAL_STRANGER | (sm->term.degraded ? RIVAL_MEMBER : 0);
    const struct rival *rival = rivals_best(&sm->rivals, state, kinds, MAD_SM_MASTER);
    struct mad_sm_info own = sminfo_own(sm);
    /* Without a quorum the wire decides, so a better member gets its chance first. */
    for (unsigned i = MAD_SM_DISCOVERING; rival == NULL && sm->term.degraded && i <= MAD_SM_STANDBY;
         i++) {
        rival = rivals_best(&sm->rivals, state, RIVAL_MEMBER, i);
        rival = rival != NULL && rivals_outranks(&rival->info, &own) ? rival : NULL;
    }
    return rival;
}

static void follow_verdict(struct sm *sm, enum verdict verdict)
{
    if (verdict == VERDICT_LINK_DOWN) {
        sm->own_port.state = MAD_PORT_DOWN;
        become_unfit(sm);
    } else if (verdict == VERDICT_USURPED || verdict == VERDICT_RIVAL) {
        sm->deposed |= sm->stage == SM_MASTER;
        sm->usurped = true;
        sm->led_since_us = sm_now_us(sm);
        candidacy_enter(sm, SM_LOOKING, 0);
    } else if (is_shadow(sm)) {
        candidacy_enter(sm, SM_SHADOW, SHADOW_LOOK_MS);
    } else if (find_superior(sm) != NULL) {
        watch_begin(sm, find_superior(sm));
        offer_concede(sm);
    } else {
        sm->scouted = true;
        candidacy_enter(sm, SM_LOOKING, 0);
    }
}

uint64_t candidacy_step(struct sm *sm)
{
    static const struct operation get_own_node = {UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, NULL,
                                                  got_own_node};
    if (sm->master != NULL) {
        sm->master->paused = sm->paused;
        sm->master->has_heir = sm->heir_guid != 0;
        sm->master->holding |= sm->stage == SM_MASTER && offer_is_released(sm);
        uint64_t due_us = master_step(sm->master);
        if (sm->master->verdict == VERDICT_NONE) {
            if (sm_now_us(sm) >= sm->look_due_us) {
                ask(sm, &get_own_port, 0);
            }
            return MIN(due_us, sm->look_due_us);
        }
        follow_verdict(sm, sm->master->verdict);
    }
    if ((sm->stage == SM_SHADOW &&
         (!is_shadow(sm) || fabric_orders(sm_state(sm))->needs_scouting)) ||
        (sm->stage == SM_WATCHING &&
         (is_shadow(sm) || !(sm->watched.is_member ||
                             fabric_allows_manager(sm_state(sm), sm->watched.info.guid))))) {
        sm->usurped = true;
        sm->led_since_us = sm_now_us(sm);
        candidacy_enter(sm, SM_LOOKING, 0);
    }
    if (sm->stage == SM_LOOKING && !candidacy_may_write(sm)) {
        return NEVER;
    }
    if (sm_now_us(sm) >= sm->look_due_us) {
        if (sm->stage == SM_WATCHING) {
            watch_poll(sm);
        } else {
            ask(sm, sm->own.node_guid == 0 ? &get_own_node : &get_own_port, 0);
        }
    }
    return sm->look_due_us;
}
