/* SMInfo (IBA 14.4.1): what we say of ourselves, and the two Sets of a handover. */
#include "sm/state.h"

static unsigned own_state(const struct sm *sm)
{
    const struct fabric *state = sm->io.replica->state;
    if (sm->stage == SM_MASTER) {
        return MAD_SM_MASTER;
    }
    /* OpenSM hands over to any manager that outranks it and is not NotActive. A cluster that has
     * never been master must not draw that upon itself unless it was given a priority. */
    bool managed = sm->own_port.state == 0 || sm->own_port.sm_lid != 0;
    if (fabric_master(state) == NULL && sm->config.priority < 0 && managed) {
        return MAD_SM_NOT_ACTIVE;
    }
    bool sure = sm->stage == SM_FOLLOWING ? sm->has_leader || fabric_master(state) != NULL
                                          : sm->stage == SM_WATCHING || sm->stage == SM_NO_LINK;
    return sure ? MAD_SM_STANDBY : MAD_SM_DISCOVERING;
}

struct mad_sm_info sminfo_own(const struct sm *sm)
{
    return (struct mad_sm_info){
        .guid = sm->config.port_guid,
        .sm_key = SM_KEY,
        /* A standby takes a master whose count stands still for dead. */
        .activity = (uint32_t)(runtime_now_us(sm->io.runtime) / US_PER_MS),
        .priority = sm->config.priority >= 0 ? sm->config.priority : SM_DEFAULT_PRIORITY,
        .state = own_state(sm),
    };
}

static bool accepts(struct sm *sm, uint32_t command, const struct mad_sm_info *sender)
{
    if (sender->sm_key != SM_KEY) {
        return false;
    }
    if (command == MAD_SM_ACKNOWLEDGE) {
        return sender->state == MAD_SM_STANDBY;
    }
    if (command != MAD_SM_HANDOVER || sender->state != MAD_SM_MASTER ||
        own_state(sm) == MAD_SM_NOT_ACTIVE) {
        return false;
    }
    /* After a foreign master's HANDOVER, the leader sees it stand down, whichever of us got it. */
    sm->offered_by_guid = sender->guid;
    sm->offered_us = runtime_now_us(sm->io.runtime);
    return true;
}

void sminfo_answer(struct sm *sm, struct mad_smp *smp)
{
    uint16_t status = 0;
    if (smp->method == UMAD_METHOD_SET) {
        struct mad_sm_info sender;
        mad_sm_info_decode(smp->data, &sender);
        bool accepted = accepts(sm, smp->modifier, &sender);
        status = accepted ? 0 : UMAD_STATUS_INVALID_ATTR_VALUE;
        if (log_allow(&sm->log_limit, runtime_now_us(sm->io.runtime))) {
            log_info("sm", "%s %s from " GUID_FMT, accepted ? "accepted" : "refused",
                     smp->modifier == MAD_SM_HANDOVER      ? "HANDOVER"
                     : smp->modifier == MAD_SM_ACKNOWLEDGE ? "ACKNOWLEDGE"
                                                           : "an SMInfo Set",
                     sender.guid);
        }
    }
    struct mad_sm_info info = sminfo_own(sm);
    memset(smp->data, 0, sizeof(smp->data));
    mad_sm_info_encode(&info, smp->data);
    mad_smp_make_reply(smp, status);
}

static void fill(void *owner, const struct request *request, uint8_t *data)
{
    struct mad_sm_info info = sminfo_own(owner);
    /* ACKNOWLEDGE is legal only from a standby, which is what we were when the offer came. */
    info.state = request->modifier == MAD_SM_ACKNOWLEDGE ? MAD_SM_STANDBY : info.state;
    mad_sm_info_encode(&info, data);
}

static void answered(void *owner, const struct request *request, const struct answer *answer)
{
    struct sm *sm = owner;
    if (request->modifier == MAD_SM_HANDOVER) {
        sm->handover = answer->outcome == ANSWER_OK ? SM_HANDOVER_ACCEPTED : SM_HANDOVER_FAILED;
    }
}

/* Sends a Set to the manager on a port, along the lanes of the last round. */
static bool command(struct sm *sm, uint64_t port_guid, enum mad_sm_command what)
{
    static const struct operation set = {UMAD_METHOD_SET, UMAD_SM_ATTR_SM_INFO, fill, answered};
    const struct fabric *state = sm->io.replica->state;
    const struct fabric_port *port = fabric_port_at(state, fabric_address(state, port_guid));
    const struct device *device =
        port == NULL
            ? NULL
            : device_find(sm->master, port->number == 0 ? port->node_guid : port->peer_guid);
    if (device == NULL) {
        return false;
    }
    queue_cancel(sm->queue, &sm->far);
    sm->far = device->lane;
    queue_push(sm->queue, &(struct request){.operation = &set,
                                            .owner = sm,
                                            .lane = &sm->far,
                                            .exit = port->peer_port,
                                            .guid = port->node_guid,
                                            .modifier = what});
    return true;
}

void sminfo_step(struct sm *sm)
{
    if (sm->stage != SM_MASTER || sm->master->state != IDLE || sm->master->taking_over ||
        sm->paused) {
        return;
    }
    if (sm->heir_guid != 0) {
        bool sent = command(sm, sm->heir_guid, MAD_SM_HANDOVER);
        sm->handover = sent ? SM_HANDOVER_BUSY : SM_HANDOVER_FAILED;
        sm->heir_guid = 0;
    } else if (sm->offered_by_guid != 0 && sm->handover == SM_HANDOVER_NONE) {
        if (fabric_master(sm->io.replica->state)->succession == FABRIC_HANDOVER) {
            command(sm, sm->offered_by_guid, MAD_SM_ACKNOWLEDGE);
        }
        sm->offered_by_guid = 0;
    }
}

void sm_hand_over(struct sm *sm, uint64_t heir_guid)
{
    sm->handover = sm->stage == SM_MASTER ? SM_HANDOVER_BUSY : SM_HANDOVER_FAILED;
    if (sm->stage == SM_MASTER) {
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
