/* SMInfo (IBA 14.4.1): what we say of ourselves, and what another manager may command. */
#include "fabric/guard.h"
#include "fabric/keys.h"
#include "fabric/managers.h"
#include "sm/m_key.h"
#include "sm/state.h"

/* A member that is told to discover has nothing to do, but shows that it has heard. */
enum { DISCOVER_MS = 1000 };

static void take_offer(struct sm *sm, const struct mad_sm_info *sender);
static void take_nothing(struct sm *sm, const struct mad_sm_info *sender);
static void take_disable(struct sm *sm, const struct mad_sm_info *sender);
static void take_standby(struct sm *sm, const struct mad_sm_info *sender);
static void take_discover(struct sm *sm, const struct mad_sm_info *sender);

/* Every legal Set. Any other gets an error status, and changes nothing. */
static const struct transition {
    enum mad_sm_state own;
    enum mad_sm_command command;
    enum mad_sm_state sender;
    void (*take)(struct sm *sm, const struct mad_sm_info *sender);
} transitions[] = {
    /* Any member accepts for the cluster, and OpenSM does not wait for the end of a discovery. */
    {MAD_SM_DISCOVERING, MAD_SM_HANDOVER, MAD_SM_MASTER, take_offer},
    {MAD_SM_STANDBY, MAD_SM_HANDOVER, MAD_SM_MASTER, take_offer},
    {MAD_SM_MASTER, MAD_SM_HANDOVER, MAD_SM_MASTER, take_offer},
    /* We stand down as soon as our HANDOVER is accepted, since OpenSM never acknowledges. */
    {MAD_SM_STANDBY, MAD_SM_ACKNOWLEDGE, MAD_SM_STANDBY, take_nothing},
    {MAD_SM_MASTER, MAD_SM_ACKNOWLEDGE, MAD_SM_STANDBY, take_nothing},
    {MAD_SM_STANDBY, MAD_SM_DISABLE, MAD_SM_MASTER, take_disable},
    {MAD_SM_NOT_ACTIVE, MAD_SM_GO_STANDBY, MAD_SM_MASTER, take_standby},
    {MAD_SM_STANDBY, MAD_SM_DISCOVER, MAD_SM_MASTER, take_discover},
};

static void take_offer(struct sm *sm, const struct mad_sm_info *sender)
{
    sm->offered_by_guid = sender->guid;
    sm->offered_us = sm_now_us(sm);
    if (sm->stage == SM_WATCHING && sm->look_due_us != NEVER) {
        sm->look_due_us = sm->offered_us + US_PER_MS;
    } else if (sm->stage == SM_MASTER && table_get(sm_state(sm)->members, sender->guid) == NULL) {
        /* Two masters have met, and the other one has been writing too. */
        candidacy_note_writer(sm, sender->guid);
        sm->master->verdict = VERDICT_USURPED;
    }
}

static void take_nothing(struct sm *sm, const struct mad_sm_info *sender)
{
    (void)sm, (void)sender;
}

static void take_disable(struct sm *sm, const struct mad_sm_info *sender)
{
    (void)sender;
    sm->disabled = true;
}

static void take_standby(struct sm *sm, const struct mad_sm_info *sender)
{
    (void)sender;
    sm->disabled = false;
}

static void take_discover(struct sm *sm, const struct mad_sm_info *sender)
{
    (void)sender;
    sm->discovering_until_us = sm_now_us(sm) + DISCOVER_MS * US_PER_MS;
    if (sm->stage == SM_WATCHING) {
        candidacy_enter(sm, SM_LOOKING, 0);
    }
}

/* OpenSM hands over to any manager that outranks it and is not NotActive. */
static bool keeps_out(const struct sm *sm)
{
    enum fabric_mode mode = fabric_orders(sm_state(sm))->mode;
    bool is_unmanaged = sm->own_port.state != 0 && sm->own_port.sm_lid == 0;
    return mode == FABRIC_UNDECIDED ? !is_unmanaged : mode != FABRIC_COMPETING;
}

static unsigned own_state(const struct sm *sm)
{
    if (sm->stage == SM_MASTER) {
        return MAD_SM_MASTER;
    }
    if (sm->disabled || keeps_out(sm)) {
        return MAD_SM_NOT_ACTIVE;
    }
    bool is_unsure = sm->stage == SM_LOOKING || sm->stage == SM_SCOUTING ||
                     sm_now_us(sm) < sm->discovering_until_us ||
                     (!sm->has_quorum && fabric_orders(sm_state(sm))->mode == FABRIC_UNDECIDED);
    return is_unsure ? MAD_SM_DISCOVERING : MAD_SM_STANDBY;
}

static unsigned own_priority(const struct sm *sm)
{
    const struct fabric_subnet *settings = fabric_subnet(sm_state(sm));
    unsigned priority = settings != NULL && settings->has_priority ? settings->priority
                        : sm->config.priority >= 0                 ? (unsigned)sm->config.priority
                                                                   : SM_DEFAULT_PRIORITY;
    bool is_alone = !sm->has_quorum || (sm->stage != SM_FOLLOWING && sm->term.degraded);
    return priority - (is_alone && priority > 0);
}

struct mad_sm_info sminfo_own(const struct sm *sm)
{
    return (struct mad_sm_info){
        .guid = sm->config.port_guid,
        .sm_key = fabric_sm_key(sm_state(sm)),
        /* A standby takes a master whose count stands still for dead. */
        .activity = (uint32_t)(sm_now_us(sm) / US_PER_MS),
        .priority = own_priority(sm),
        .state = own_state(sm),
    };
}

static bool is_allowed(const struct sm *sm, uint64_t guid)
{
    return table_get(sm_state(sm)->members, guid) != NULL ||
           fabric_allows_manager(sm_state(sm), guid);
}

static uint16_t take_set(struct sm *sm, const struct mad_smp *smp)
{
    static const char *const names[] = {
        "an unknown command", "HANDOVER", "ACKNOWLEDGE", "DISABLE", "STANDBY", "DISCOVER"};
    const struct transition *found = NULL;
    struct mad_sm_info sender;
    mad_sm_info_decode(smp->data, &sender);
    for (const struct transition *t = transitions; t < transitions + ARRAY_SIZE(transitions); t++) {
        found = t->own == own_state(sm) && t->command == smp->modifier && t->sender == sender.state
                    ? t
                    : found;
    }
    const char *refusal =
        sender.sm_key != fabric_sm_key(sm_state(sm))                ? "it has another SM_Key"
        : found == NULL                                             ? "the states do not allow it"
        : found->take != take_offer && !is_allowed(sm, sender.guid) ? "it is not an allowed manager"
        : found->take == take_standby && keeps_out(sm) ? "only an operator ends shadow mode"
                                                       : NULL;
    if (log_allow(&sm->log_limit, sm_now_us(sm))) {
        log_info("sm", "%s %s from " GUID_FMT "%s%s", refusal != NULL ? "refused" : "accepted",
                 names[smp->modifier < ARRAY_SIZE(names) ? smp->modifier : 0], sender.guid,
                 refusal != NULL ? ": " : "", refusal != NULL ? refusal : "");
    }
    if (refusal != NULL) {
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    }
    found->take(sm, &sender);
    return 0;
}

/* Whether our port's key is a foreign master's to choose. */
static bool serves_foreign_master(const struct fabric *state)
{
    TABLE_FOREACH (struct fabric_manager, manager, state->managers) {
        if (manager->state == MAD_SM_MASTER && fabric_allows_manager(state, manager->guid)) {
            return true;
        }
    }
    return false;
}

bool sminfo_answer(struct sm *sm, struct mad_smp *smp)
{
    /* The port's M_Key guards its manager as it guards the port. */
    struct mad_port_info guard = sm->own_port;
    if (fabric_shared_m_key(sm_state(sm)) != 0 || !serves_foreign_master(sm_state(sm))) {
        m_key_want(sm_state(sm), sm->config.port_guid, false, &guard);
    }
    /* A member that has missed the guard's start still has the seed. */
    if (m_key_is_hidden(&guard) && fabric_master(sm_state(sm)) != NULL && !sm->has_quorum) {
        guard.m_key = guard_port_key(sm_state(sm), sm->config.port_guid);
    }
    if (sm->is_locked_out && guard.m_key == 0) {
        return false; /* It has a key that we do not know, so nobody can show it to us. */
    }
    bool has_key = guard.m_key == 0 || smp->m_key == guard.m_key ||
                   (smp->m_key == sm->own_port.m_key && smp->m_key != 0);
    bool is_set = smp->method == UMAD_METHOD_SET;
    if (!has_key && (is_set || guard.m_key_protection >= 2)) {
        return false;
    }
    uint16_t status = is_set ? take_set(sm, smp) : 0;
    struct mad_sm_info info = sminfo_own(sm);
    info.sm_key = has_key || guard.m_key_protection == 0 ? info.sm_key : 0;
    memset(smp->data, 0, sizeof(smp->data));
    mad_sm_info_encode(&info, smp->data);
    mad_smp_make_reply(smp, status);
    return true;
}
