/*
 * Polls the manager that we leave the fabric to, as any standby does. A foreign master hands over
 * if we outrank it, and otherwise the fabric is rightly its own.
 */
#include "fabric/guard.h"
#include "fabric/managers.h"
#include "fabric/policy.h"
#include "sm/plan_guard.h"
#include "sm/state.h"

enum {
    POLL_MS = 500,
    /* With the tries of each poll, about three seconds of silence. */
    MAX_SILENT_POLLS = 3,
    /* For a manager that should become master to do so. */
    PATIENCE_MS = 10000,
    /* For a handover. OpenSM looks every 10 s by default, and then reads the whole fabric. */
    HANDOVER_MS = 13000,
    HANDOVER_MS_PER_NODE = 5,
};

void watch_begin(struct sm *sm, const struct rival *rival)
{
    sm->watched = *rival;
    log_info("sm", "leaving the fabric to the %s at " GUID_FMT ", which has priority %u",
             rival->is_member ? "member" : "foreign manager", rival->info.guid,
             rival->info.priority);
    candidacy_enter(sm, SM_WATCHING, POLL_MS);
    sm->far = sm->watched.path;
    sm->silent_polls = 0;
    sm->has_inquired = false;
    sm->patience_us =
        rival->info.state == MAD_SM_MASTER ? 0 : sm_now_us(sm) + PATIENCE_MS * US_PER_MS;
    sm->usurped = true;
    sm->met_rival |= !rival->is_member;
}

/* An operator's takeover must not happen by surprise, long after the command has ended. */
static void review_takeover(struct sm *sm, struct fabric *next, const struct mad_sm_info *info)
{
    uint64_t limit_ms = HANDOVER_MS + HANDOVER_MS_PER_NODE * table_count(next->nodes);
    if (next->preview == NULL || sm->term.degraded || info->state != MAD_SM_MASTER ||
        fabric_orders(next)->mode != FABRIC_COMPETING ||
        sm_now_us(sm) < sm->led_since_us + limit_ms * US_PER_MS) {
        return;
    }
    fabric_edit_orders(next)->mode = FABRIC_SHADOW;
    fabric_raise_alarm(next, sm->io.runtime->wall_s(sm->io.runtime->ctx), ALARM_NO_HANDOVER, 0,
                       "the master at " GUID_FMT " did not hand over in %" PRIu64 " s: %s",
                       info->guid, limit_ms / 1000,
                       info->priority >= sminfo_own(sm).priority
                           ? "its priority is no longer below ours"
                           : "OpenSM does not with ignore_other_sm TRUE, or with sweep_on_trap "
                             "FALSE and no sweep in that time. Change that, or stop it");
}

/* A manager that took the fabric while it was open must not keep it once there are tenants. */
static void review_policy(struct sm *sm, struct fabric *next)
{
    if (sm->term.degraded || fabric_format(next) < GUARD_FORMAT || fabric_guard(next)->isolates ||
        fabric_orders(next)->mode != FABRIC_COMPETING ||
        sm->open_revision == fabric_policy_revision(next)) {
        return;
    }
    if (plan_would_isolate(next)) {
        fabric_edit_guard(next)->isolates = true;
    } else {
        sm->open_revision = fabric_policy_revision(next);
    }
}

/* Keeps the replica's list of managers true, for the status on every member. */
static void record(struct sm *sm, const struct mad_sm_info *info)
{
    struct fabric next = {0};
    for (size_t i = 0; i < sm->rivals.count; i++) {
        sm->rivals.all[i].info =
            sm->rivals.all[i].info.guid == info->guid ? *info : sm->rivals.all[i].info;
    }
    fabric_assign(&next, sm_state(sm));
    rivals_record(&sm->rivals, &next, sm->io.runtime->wall_s(sm->io.runtime->ctx));
    review_takeover(sm, &next, info);
    review_policy(sm, &next);
    if (candidacy_may_write(sm) && !fabric_equal(sm_state(sm), &next)) {
        sm->ticket = sm->io.replica->propose(sm->io.replica->ctx, sm_state(sm), &next);
    }
    fabric_close(&next);
}

static void got_poll(void *owner, const struct request *request, const struct answer *answer)
{
    struct sm *sm = owner;
    struct mad_sm_info info = {0};
    uint64_t now_us = sm_now_us(sm);
    (void)request;
    if (answer->outcome == ANSWER_OK) {
        mad_sm_info_decode(answer->data, &info);
    }
    bool answered = info.guid == sm->watched.info.guid;
    if (answered) {
        record(sm, &info);
    }
    sm->silent_polls = answered ? 0 : sm->silent_polls + 1;
    sm->watched_us = answered && info.state == MAD_SM_MASTER ? now_us : sm->watched_us;
    sm->patience_us = answered && info.state == MAD_SM_MASTER ? 0 : sm->patience_us;
    if (answered ? info.state == MAD_SM_MASTER || now_us < sm->patience_us
                 : sm->silent_polls < MAX_SILENT_POLLS) {
        sm->look_due_us = now_us + POLL_MS * US_PER_MS;
        return;
    }
    log_info("sm", "the manager at " GUID_FMT " %s", sm->watched.info.guid,
             !answered ? "has gone" : "is not master");
    /* Unless it has merely let its chance go by, another may have taken its place. */
    sm->scouted = answered && sm->patience_us != 0;
    sm->led_since_us = now_us;
    candidacy_enter(sm, SM_LOOKING, 0);
}

uint64_t watch_master(const struct sm *sm)
{
    bool is_master = sm->stage == SM_WATCHING && sm->silent_polls == 0 && sm->patience_us == 0;
    return is_master ? sm->watched.info.guid : 0;
}

void watch_poll(struct sm *sm)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, NULL, got_poll};
    sm->look_due_us = NEVER;
    queue_push(sm->queue,
               &(struct request){
                   .operation = &get, .owner = sm, .path = &sm->far, .m_key = sm->watched.m_key});
}
