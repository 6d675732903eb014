/*
 * Decides whether the cluster's leader may be master, and how far it may trust its replica.
 *
 * It must have a link, and there must be no foreign master. If the ports nearest to it show the
 * hand of another manager, it first reads the fabric without writing. While that manager is master,
 * we wait: it hands over if we outrank it, and otherwise the fabric is rightly its own.
 */
#include "sm/state.h"

enum {
    FOLLOWER_LOOK_MS = 10000,
    NO_LINK_LOOK_MS = 250,
    WATCH_MS = 500,
    /* With the tries of each poll, about four seconds of silence. */
    MAX_SILENT_POLLS = 3,
    /* After this long without a master, somebody else may have been one. */
    TRUST_MS = 2500,
};

static uint64_t now_us(const struct sm *sm)
{
    return runtime_now_us(sm->io.runtime);
}

static const struct fabric *committed(const struct sm *sm)
{
    return sm->io.replica->state;
}

void candidacy_enter(struct sm *sm, enum sm_stage stage, uint64_t look_after_ms)
{
    if (sm->master != NULL) {
        sm->resigned_us = sm->master->verdict == VERDICT_NONE ? now_us(sm) : 0;
    }
    master_free(sm->master);
    sm->master = NULL;
    queue_cancel(sm->queue, &sm->local);
    queue_cancel(sm->queue, &sm->far);
    sm->handover = SM_HANDOVER_NONE;
    sm->heir_guid = 0;
    sm->stage = stage;
    sm->look_due_us = now_us(sm) + look_after_ms * US_PER_MS;
}

static void ask(struct sm *sm, const struct operation *operation, struct lane *lane, uint8_t exit)
{
    sm->look_due_us = NEVER;
    queue_push(sm->queue,
               &(struct request){.operation = operation, .owner = sm, .lane = lane, .exit = exit});
}

static bool is_recent(const struct sm *sm, uint64_t then_us)
{
    return then_us != 0 && now_us(sm) - then_us < TRUST_MS * US_PER_MS;
}

/* Whether the recorded master was alive until a moment ago. */
static bool follows_on(const struct sm *sm)
{
    const struct fabric_master *last = fabric_master(committed(sm));
    if (last == NULL) {
        return false;
    }
    if (last->term == sm->term.term) {
        return is_recent(sm, sm->resigned_us); /* Ourselves, after a handover that failed. */
    }
    return last->term == sm->term.heard_term && is_recent(sm, sm->term.heard_us);
}

static bool trusts_replica(const struct sm *sm)
{
    const struct fabric_master *last = fabric_master(committed(sm));
    if (!follows_on(sm) || last->needs_full_read || sm->scouted) {
        return false;
    }
    const struct fabric_address *address = fabric_address(committed(sm), last->guid);
    return address != NULL && address->lid == sm->own_port.sm_lid;
}

static enum fabric_succession succession(const struct sm *sm)
{
    if (is_recent(sm, sm->offered_us)) {
        return FABRIC_HANDOVER;
    }
    if (fabric_master(committed(sm)) == NULL) {
        return FABRIC_START;
    }
    return follows_on(sm) ? FABRIC_FAILOVER : FABRIC_RESTART;
}

static void accede(struct sm *sm, bool scouting)
{
    bool heard = follows_on(sm) && sm->term.heard_us != 0 && sm->term.heard_us < sm->led_since_us;
    struct accession accession = {
        .own = sm->own,
        .term = sm->term.term,
        .succession = succession(sm),
        .trusted = trusts_replica(sm),
        .scouting = scouting,
        .began_us = sm->led_since_us,
        .election_us = heard ? sm->led_since_us - sm->term.heard_us : 0,
    };
    if (scouting) {
        log_info("sm", "another manager has configured this fabric: looking for it");
    } else {
        log_info("sm", "master after a %s: %s", fabric_succession_name(accession.succession),
                 accession.trusted ? "reading only what has changed" : "reading the whole fabric");
    }
    sm->rivals.count = 0;
    sm->scouted = false;
    sm->stage = scouting ? SM_SCOUTING : SM_MASTER;
    sm->master = master_new(&sm->config, &sm->io, sm->queue, &sm->rivals, &sm->members, &accession);
}

static bool is_foreign_lid(const struct sm *sm, unsigned lid)
{
    const struct fabric_master *last = fabric_master(committed(sm));
    const struct fabric_address *address = fabric_address_of_lid(committed(sm), lid);
    bool is_member = address != NULL && table_get(committed(sm)->members, address->guid) != NULL;
    return lid != 0 && (last == NULL || !is_member);
}

static void lose_link(struct sm *sm)
{
    if (sm->stage != SM_NO_LINK) {
        log_warn("sm", "our port has no link, so we cannot be master");
    }
    candidacy_enter(sm, SM_NO_LINK, NO_LINK_LOOK_MS);
}

static void got_neighbour(void *owner, const struct request *request, const struct answer *answer)
{
    struct sm *sm = owner;
    struct mad_port_info info = {0};
    (void)request;
    if (answer->outcome == ANSWER_OK) {
        mad_port_info_decode(answer->data, &info);
    }
    accede(sm, is_foreign_lid(sm, info.sm_lid));
}

static void got_own_port(void *owner, const struct request *request, const struct answer *answer)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, NULL,
                                         got_neighbour};
    struct sm *sm = owner;
    (void)request;
    memset(&sm->own_port, 0, sizeof(sm->own_port));
    if (answer->outcome == ANSWER_OK) {
        mad_port_info_decode(answer->data, &sm->own_port);
    }
    bool on_switch = sm->own.type == MAD_NODE_SWITCH;
    if (on_switch && answer->outcome == ANSWER_OK) {
        sm->own_port.state = MAX(sm->own_port.state, MAD_PORT_INIT); /* Port 0 needs no cable. */
    }
    if (sm->stage == SM_FOLLOWING) {
        bool linked = sm->own_port.state >= MAD_PORT_INIT;
        sm->look_due_us = now_us(sm) + (linked ? FOLLOWER_LOOK_MS : NO_LINK_LOOK_MS) * US_PER_MS;
        return;
    }
    if (sm->own_port.state < MAD_PORT_INIT) {
        lose_link(sm);
        return;
    }
    if (sm->stage == SM_NO_LINK) {
        sm->led_since_us = now_us(sm);
    }
    if (sm->scouted || on_switch || sm->own_port.sm_lid != 0) {
        accede(sm, !sm->scouted && is_foreign_lid(sm, sm->own_port.sm_lid));
    } else {
        /* Our port has only just come up, so it cannot tell whether anybody manages the fabric. */
        ask(sm, &get, &sm->local, sm->own.local_port);
    }
}

static const struct operation get_own_port = {UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, NULL,
                                              got_own_port};

static void got_own_node(void *owner, const struct request *request, const struct answer *answer)
{
    struct sm *sm = owner;
    if (answer->outcome == ANSWER_OK) {
        mad_node_info_decode(answer->data, &sm->own);
        ask(sm, &get_own_port, &sm->local, 0);
    } else {
        got_own_port(sm, request, answer);
    }
}

static void got_poll(void *owner, const struct request *request, const struct answer *answer)
{
    struct sm *sm = owner;
    struct mad_sm_info info = {0};
    (void)request;
    if (answer->outcome == ANSWER_OK) {
        mad_sm_info_decode(answer->data, &info);
    }
    sm->silent_polls = answer->outcome == ANSWER_OK ? 0 : sm->silent_polls + 1;
    if (info.state == MAD_SM_MASTER ||
        (sm->silent_polls > 0 && sm->silent_polls < MAX_SILENT_POLLS)) {
        sm->look_due_us = now_us(sm) + WATCH_MS * US_PER_MS;
        return;
    }
    log_info("sm", "the foreign master has %s", sm->silent_polls > 0 ? "gone" : "stood down");
    sm->led_since_us = now_us(sm);
    candidacy_enter(sm, SM_LOOKING, 0);
}

static void watch(struct sm *sm)
{
    int index = rivals_master(&sm->rivals);
    const struct mad_sm_info *rival = &sm->rivals.infos[index];
    log_warn("sm",
             "the manager at " GUID_FMT " is master, with priority %u: writing nothing until "
             "it goes or hands over",
             rival->guid, rival->priority);
    candidacy_enter(sm, SM_WATCHING, WATCH_MS);
    sm->far = sm->rivals.lanes[index];
    sm->silent_polls = 0;
}

static void follow_verdict(struct sm *sm, enum verdict verdict)
{
    if (verdict == VERDICT_LINK_DOWN) {
        sm->own_port.state = MAD_PORT_DOWN;
        lose_link(sm);
    } else if (verdict == VERDICT_RIVAL) {
        watch(sm);
    } else {
        sm->scouted = verdict == VERDICT_NO_RIVAL;
        sm->led_since_us = sm->scouted ? sm->led_since_us : now_us(sm);
        candidacy_enter(sm, SM_LOOKING, 0);
    }
}

uint64_t candidacy_step(struct sm *sm)
{
    static const struct operation get_own_node = {UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, NULL,
                                                  got_own_node};
    static const struct operation poll = {UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, NULL, got_poll};
    if (sm->master != NULL) {
        sm->master->paused = sm->paused;
        uint64_t due_us = master_step(sm->master);
        if (sm->master->verdict == VERDICT_NONE) {
            return due_us;
        }
        follow_verdict(sm, sm->master->verdict);
    }
    if (now_us(sm) >= sm->look_due_us) {
        if (sm->stage == SM_WATCHING) {
            ask(sm, &poll, &sm->far, 0);
        } else {
            ask(sm, sm->own.node_guid == 0 ? &get_own_node : &get_own_port, &sm->local, 0);
        }
    }
    return sm->look_due_us;
}
