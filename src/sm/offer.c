/*
 * The SMInfo Sets that a master sends, between its rounds: HANDOVER to another member on request,
 * or to a foreign manager that outranks the cluster or that it is released to, and ACKNOWLEDGE.
 */
#include "fabric/guard.h"
#include "fabric/keys.h"
#include "sm/m_key.h"
#include "sm/state.h"

enum { YIELD_AGAIN_MS = 10000, RELEASE_PATIENCE_MS = 3000 };

static void fill(void *owner, const struct request *request, uint8_t *data)
{
    struct mad_sm_info info = sminfo_own(owner);
    /* Each is legal from one state only, which was ours when it became due. */
    info.state = request->modifier == MAD_SM_ACKNOWLEDGE ? MAD_SM_STANDBY : MAD_SM_MASTER;
    mad_sm_info_encode(&info, data);
}

static void member_answered(void *owner, const struct request *request, const struct answer *answer)
{
    struct sm *sm = owner;
    if (request->modifier == MAD_SM_HANDOVER) {
        sm->handover = answer->outcome == ANSWER_OK ? SM_HANDOVER_ACCEPTED : SM_HANDOVER_FAILED;
    }
}

/* Sends a Set to the manager on a port, along the paths of the last round. */
static bool command(struct sm *sm, const struct operation *operation, uint64_t port_guid,
                    enum mad_sm_command what)
{
    const struct fabric_port *port = fabric_port_of(sm_state(sm), port_guid);
    const struct device *device =
        port != NULL
            ? device_find(sm->master, port->number == 0 ? port->node_guid : port->peer_guid)
            : NULL;
    if (device == NULL) {
        return false;
    }
    queue_cancel(sm->queue, &sm->far);
    sm->far = device->path;
    struct request request = {.operation = operation,
                              .owner = sm,
                              .path = &sm->far,
                              .exit = port->peer_port,
                              .guid = port->node_guid,
                              .modifier = what};
    m_key_choose(sm_state(sm), port, &request);
    queue_push(sm->queue, &request);
    return true;
}

static const struct operation set_member = {UMAD_METHOD_SET, UMAD_SM_ATTR_SM_INFO, fill,
                                            member_answered};

static bool is_released(const struct sm *sm)
{
    return fabric_orders(sm_state(sm))->mode == FABRIC_SHADOW;
}

static void rival_answered(void *owner, const struct request *request, const struct answer *answer)
{
    struct sm *sm = owner;
    (void)request;
    sm->handover = SM_HANDOVER_NONE;
    sm->master->holding = false;
    if (answer->outcome == ANSWER_OK || is_released(sm)) {
        watch_begin(sm, &sm->watched);
    } else {
        log_warn("sm",
                 "the foreign manager at " GUID_FMT " outranks us, but does not accept HANDOVER",
                 sm->watched.info.guid);
        sm->yield_after_us = sm_now_us(sm) + YIELD_AGAIN_MS * US_PER_MS;
    }
}

/* Toward foreign managers the cluster is one, with the lowest GUID of any member that is there. */
static struct mad_sm_info cluster_standing(const struct sm *sm)
{
    struct mad_sm_info standing = sminfo_own(sm);
    TABLE_FOREACH (struct fabric_member, member, sm_state(sm)->members) {
        const struct fabric_port *port = fabric_port_of(sm_state(sm), member->guid);
        if (port != NULL && port->info.capabilities & MAD_CAP_IS_SM) {
            standing.guid = MIN(standing.guid, member->guid);
        }
    }
    return standing;
}

static void conceded(void *owner, const struct request *request, const struct answer *answer)
{
    const struct sm *sm = owner;
    (void)request;
    if (answer->outcome != ANSWER_OK) {
        log_warn("sm", "the foreign master at " GUID_FMT " does not accept HANDOVER",
                 sm->watched.info.guid);
    }
}

void offer_concede(struct sm *sm)
{
    static const struct operation set = {UMAD_METHOD_SET, UMAD_SM_ATTR_SM_INFO, fill, conceded};
    const struct rival *rival = &sm->watched;
    struct mad_sm_info standing = cluster_standing(sm);
    /* The Set shows our SM_Key, so it is not for a manager that has another. */
    if (sm->deposed && !rival->is_member && rival->info.sm_key == standing.sm_key &&
        rivals_outranks(&rival->info, &standing)) {
        queue_push(sm->queue, &(struct request){.operation = &set,
                                                .owner = sm,
                                                .path = &sm->far,
                                                .modifier = MAD_SM_HANDOVER,
                                                .m_key = rival->m_key});
    }
    sm->deposed = false;
}

/* A foreign master hands the fabric straight back to a better standby. So the other members must
 * have heard of a release, and say NotActive, before it begins. */
static bool release_waits(struct sm *sm)
{
    if (!is_released(sm) || !sm->io.has_standby(sm->io.ctx)) {
        sm->release_due_us = 0;
        return false;
    }
    if (sm->release_due_us == 0) {
        sm->release_due_us = sm_now_us(sm) + RELEASE_PATIENCE_MS * US_PER_MS;
    }
    return sm_now_us(sm) < sm->release_due_us;
}

/* The standby that may be offered the fabric, or NULL. */
static const struct rival *find_heir(const struct sm *sm)
{
    uint64_t chosen = is_released(sm) ? fabric_guard(sm_state(sm))->heir_guid : 0;
    if (chosen == 0) {
        return rivals_best(&sm->rivals, sm_state(sm), RIVAL_FOREIGN, MAD_SM_STANDBY);
    }
    const struct rival *heir = rivals_find(&sm->rivals, chosen);
    return heir != NULL && heir->info.state == MAD_SM_STANDBY &&
                   heir->info.sm_key == fabric_sm_key(sm_state(sm))
               ? heir
               : NULL;
}

bool offer_is_released(const struct sm *sm)
{
    const struct fabric *state = sm_state(sm);
    return is_released(sm) && !(fabric_guard(state)->gives_keys && fabric_needs_plan(state));
}

static void yield_if_due(struct sm *sm)
{
    static const struct operation set = {UMAD_METHOD_SET, UMAD_SM_ATTR_SM_INFO, fill,
                                         rival_answered};
    const struct rival *rival = find_heir(sm);
    if (is_released(sm) != offer_is_released(sm) || release_waits(sm) ||
        (rival == NULL && !is_released(sm))) {
        return;
    }
    struct mad_sm_info standing = cluster_standing(sm);
    if (rival != NULL &&
        (is_released(sm) ||
         (rivals_outranks(&rival->info, &standing) && sm_now_us(sm) >= sm->yield_after_us)) &&
        command(sm, &set, rival->info.guid, MAD_SM_HANDOVER)) {
        sm->watched = *rival;
        sm->handover = SM_HANDOVER_BUSY;
        sm->master->holding = true;
    } else if (is_released(sm)) {
        sm->usurped = true;
        candidacy_enter(sm, SM_LOOKING, 0);
    }
}

void offer_step(struct sm *sm)
{
    if (sm->stage != SM_MASTER || sm->master->state != IDLE || sm->master->taking_over ||
        sm->paused) {
        return;
    }
    if (sm->heir_guid != 0) {
        bool sent = command(sm, &set_member, sm->heir_guid, MAD_SM_HANDOVER);
        sm->handover = sent ? SM_HANDOVER_BUSY : SM_HANDOVER_FAILED;
        sm->heir_guid = 0;
    } else if (sm->handover == SM_HANDOVER_NONE && sm->offered_by_guid != 0) {
        if (fabric_master(sm_state(sm))->succession == FABRIC_HANDOVER) {
            command(sm, &set_member, sm->offered_by_guid, MAD_SM_ACKNOWLEDGE);
        }
        sm->offered_by_guid = 0;
    } else if (sm->handover == SM_HANDOVER_NONE) {
        yield_if_due(sm);
    }
}

void sm_hand_over(struct sm *sm, uint64_t heir_guid)
{
    bool is_free = sm->stage == SM_MASTER && sm->handover == SM_HANDOVER_NONE;
    sm->handover = is_free ? SM_HANDOVER_BUSY : SM_HANDOVER_FAILED;
    if (is_free) {
        sm->heir_guid = heir_guid;
        sm->master->holding = true;
    }
}

void sm_cancel_handover(struct sm *sm)
{
    sm->handover = SM_HANDOVER_NONE;
    sm->heir_guid = 0;
    if (sm->stage == SM_MASTER) {
        queue_cancel(sm->queue, &sm->far);
        sm->master->holding = false;
    }
}
