#include "sa/upkeep.h"

#include "base/log.h"
#include "base/text.h"
#include "fabric/path.h"
#include "policy/grants.h"
#include "sa/policy.h"

/* Both jobs look at every row, so a stream of small changes must not set them off each time. */
#define PAUSE_US (100 * US_PER_MS)

bool sa_upkeep_is_sweeping(const struct sa_upkeep *upkeep)
{
    return upkeep->sweep.stage != upkeep->sweep.end;
}

void sa_upkeep_end_sweep(struct sa_upkeep *upkeep)
{
    sa_scan_close(&upkeep->sweep.scan);
    table_free(upkeep->sweep.wanted);
    table_free(upkeep->sweep.due);
    upkeep->sweep = (struct sa_sweep){0};
}

void sa_upkeep_close(struct sa_upkeep *upkeep)
{
    sa_upkeep_end_sweep(upkeep);
    table_free(upkeep->deadlines);
    table_free(upkeep->changed_groups);
}

struct lease_clock {
    struct sa_upkeep *upkeep;
    uint64_t now_us;
};

static void restart_lease(void *ctx, uint64_t id, const void *old, const void *new)
{
    const struct lease_clock *clock = ctx;
    const struct fabric_service *service = new;
    struct sa_upkeep *upkeep = clock->upkeep;
    (void)old;
    if (service == NULL || service->lease_s == FABRIC_LEASE_FOREVER) {
        table_remove(&upkeep->deadlines, id);
        return;
    }
    uint64_t *deadline_us = table_put(&upkeep->deadlines, id, row_new(sizeof(*deadline_us)));
    *deadline_us = clock->now_us + service->lease_s * US_PER_S;
    upkeep->expiry_us = MIN(upkeep->expiry_us, MAX(*deadline_us, clock->now_us + PAUSE_US));
}

static void note_removal(void *ctx, uint64_t key, const void *old, const void *new)
{
    (void)key, (void)new;
    ((struct sa_upkeep *)ctx)->has_lost_alias |= old != NULL;
}

static void note_keys(void *ctx, uint64_t guid, const void *old, const void *new)
{
    struct fabric_keys had = fabric_keys(old);
    (void)guid;
    for (size_t i = 0; i < had.count; i++) {
        ((struct sa_upkeep *)ctx)->has_lost_keys |=
            had.keys[i] != 0 && fabric_key_in(fabric_keys(new), had.keys[i]) == 0;
    }
}

static void note_group(void *ctx, uint64_t id, const void *old, const void *new)
{
    struct sa_upkeep *upkeep = ctx;
    (void)old;
    if (new != NULL) {
        table_put(&upkeep->changed_groups, id, row_share(new));
    } else {
        table_remove(&upkeep->changed_groups, id);
        upkeep->has_lost_keys = true;
    }
}

static bool follows_policy(const struct fabric *fabric)
{
    return grants_exist(fabric) && fabric->hold == NULL && fabric->inherited_groups == NULL &&
           fabric_subnet(fabric) != NULL;
}

void sa_upkeep_notice(struct sa_upkeep *upkeep, const struct fabric *old, const struct fabric *new,
                      uint64_t now_us)
{
    table_diff(old->services, new->services, restart_lease, &(struct lease_clock){upkeep, now_us});
    table_diff(old->aliases, new->aliases, note_removal, upkeep);
    bool is_urgent =
        !table_equal(old->subnet, new->subnet) || !table_equal(old->settings, new->settings);
    if (follows_policy(old) && follows_policy(new)) {
        table_diff(old->pkeys, new->pkeys, note_keys, upkeep);
        table_diff(old->policy_groups, new->policy_groups, note_group, upkeep);
    } else {
        is_urgent |= !table_equal(old->pkeys, new->pkeys) ||
                     !table_equal(old->revisions, new->revisions) ||
                     !table_equal(old->policy_groups, new->policy_groups);
    }
    upkeep->needs_sweep |= is_urgent || !table_equal(old->addresses, new->addresses) ||
                           !table_equal(old->hold, new->hold);
    upkeep->needs_sweep |=
        upkeep->lacked_mlids && table_count(new->groups) < table_count(old->groups);
    if (is_urgent || !table_equal(old->policy_groups, new->policy_groups)) {
        upkeep->next_sweep_us = 0; /* A host that is refused its broadcast group waits long. */
    }
}

static void expire_leases(struct sa_upkeep *upkeep, struct sa_ledger *ledger, uint64_t now_us)
{
    upkeep->expiry_us = NEVER;
    TABLE_FOREACH (uint64_t, deadline_us, upkeep->deadlines) {
        uint64_t id = deadline_us_at.key;
        /* A row that differs has been renewed, and its commit will bring a new deadline. */
        if (*deadline_us <= now_us && row_equal(table_get(ledger->draft.services, id),
                                                table_get(ledger->replica->state->services, id))) {
            sa_ledger_remove(ledger, SA_SERVICES, id);
        }
        upkeep->expiry_us = MIN(upkeep->expiry_us, MAX(*deadline_us, now_us + PAUSE_US));
    }
}

/* Whether 'guid' no longer names the port 'port_guid' in the fabric. A port that is merely missing
 * from the nodes has not left: the manager decides that, and marks its address. */
static bool has_left(const struct fabric *fabric, uint64_t guid, uint64_t port_guid)
{
    const struct fabric_address *address = fabric_address_of_guid(fabric, guid);
    return address == NULL || address->guid != port_guid ||
           (address->absent_since_s != 0 && !address->may_be_running);
}

static bool lacks_key(const struct fabric *fabric, uint64_t port_guid, uint16_t pkey)
{
    return fabric_key_in(fabric_keys(table_get(fabric->pkeys, port_guid)), pkey) == 0;
}

static bool is_stale_alias(const struct sa_ledger *ledger, const void *row, const void *ctx)
{
    const struct fabric_alias *alias = row;
    (void)ctx;
    return has_left(&ledger->draft, alias->guid, alias->port_guid);
}

static bool is_stale_subscription(const struct sa_ledger *ledger, const void *row, const void *ctx)
{
    const struct fabric_subscription *subscription = row;
    (void)ctx;
    return has_left(&ledger->draft, subscription->guid, subscription->port_guid);
}

static bool is_stale_service(const struct sa_ledger *ledger, const void *row, const void *ctx)
{
    const struct fabric_service *service = row;
    (void)ctx;
    if (service->port_guid == 0) {
        return has_left(&ledger->draft, service->registrar, service->registrar);
    }
    return has_left(&ledger->draft, mad_gid_guid(service->gid), service->port_guid) ||
           lacks_key(&ledger->draft, service->port_guid, service->pkey);
}

static bool is_stale_membership(const struct sa_ledger *ledger, const void *row, const void *ctx)
{
    const struct fabric_membership *member = row;
    const struct fabric_group *group = table_get(ledger->draft.groups, member->group_id);
    (void)ctx;
    return group == NULL || has_left(&ledger->draft, member->guid, member->port_guid) ||
           lacks_key(&ledger->draft, member->port_guid, group->pkey);
}

/* 'ctx' is the table of groups that must exist. One that no longer must is left to its members,
 * unless it is a broadcast group: a partition without the flag ipoib has none. */
static bool is_stale_group(const struct sa_ledger *ledger, const void *row, const void *ctx)
{
    const struct fabric_group *group = row;
    return table_get(ctx, group->id) == NULL &&
           ((group->registrar == 0 && grants_is_broadcast(group)) ||
            sa_ledger_count(ledger, SA_KEEPERS_BY_GROUP, group->id) == 0);
}

static bool is_orphan(const struct sa_ledger *ledger, const void *row, const void *ctx)
{
    (void)ctx;
    return table_get(ledger->draft.groups, ((const struct fabric_membership *)row)->group_id) ==
           NULL;
}

/* Returns false if there is no MLID for it. */
static bool provide_group(struct sa_ledger *ledger, const struct fabric_group *wanted)
{
    const struct fabric_group *old = table_get(ledger->draft.groups, wanted->id);
    uint16_t mlid = old != NULL ? old->mlid : sa_ledger_free_mlid(ledger);
    if (mlid == 0) {
        log_warn("sa", "no MLID is left for group %s", text_of_gid(wanted->mgid).text);
        return false;
    }
    struct fabric_group *group = row_copy(wanted);
    group->mlid = mlid;
    sa_ledger_put(ledger, SA_GROUPS, group);
    return true;
}

/* Hosts copy a broadcast group's values into their other IPoIB groups, and would be refused those
 * that kept the old ones. */
static void follow_broadcast_group(struct sa_ledger *ledger, const struct fabric_group *group,
                                   const struct table *wanted)
{
    if (!grants_is_ipoib(group->mgid) ||
        table_get(ledger->draft.policy_groups, group->id) != NULL) {
        return;
    }
    struct fabric_group *copy = grants_broadcast_group(group->pkey, group->scope);
    const struct fabric_group *old = table_get(ledger->replica->state->groups, copy->id);
    const struct fabric_group *new = table_get(wanted, copy->id);
    if (old != NULL && new != NULL && copy->id != group->id &&
        !row_equal(old, table_get(ledger->draft.groups, copy->id))) {
        memcpy(copy, group, sizeof(*copy));
        copy->qkey = new->qkey;
        copy->flow_label = new->flow_label;
        copy->mtu = new->mtu;
        copy->rate = new->rate;
        copy->sl = new->sl;
        copy->traffic_class = new->traffic_class;
        sa_ledger_put(ledger, SA_GROUPS, copy);
    } else {
        row_free(copy);
    }
}

/* The stages of a sweep. The loss of an alias calls only for the two that prune what names a GID.
 */
enum {
    PRUNE_ALIASES,
    PRUNE_SUBSCRIPTIONS,
    PRUNE_SERVICES,
    PRUNE_MEMBERSHIPS,
    PRUNE_GROUPS,
    PRUNE_ORPHANS,
    PROVIDE_DEFAULT, /* First, so that its group has the MLID that operators expect. */
    PROVIDE_OTHERS,
    FOLLOW_BROADCAST,
    N_STAGES,
};

static void take_group(struct sa_sweep *sweep, struct sa_ledger *ledger,
                       const struct fabric_group *group)
{
    bool is_default = group->pkey == (MAD_PKEY_FULL | MAD_PKEY_DEFAULT);
    if (sweep->stage == FOLLOW_BROADCAST) {
        follow_broadcast_group(ledger, group, sweep->due);
    } else if (is_default == (sweep->stage == PROVIDE_DEFAULT) &&
               (!sweep->lacks_mlids || table_get(ledger->draft.groups, group->id) != NULL)) {
        sweep->lacks_mlids |= !provide_group(ledger, group);
    }
}

/* Returns whether the stage has ended. */
static bool step_stage(struct sa_sweep *sweep, struct sa_ledger *ledger, size_t *budget)
{
    static const struct {
        enum sa_table table;
        sa_stale_fn *is_stale;
    } prunings[] = {
        [PRUNE_ALIASES] = {SA_ALIASES, is_stale_alias},
        [PRUNE_SUBSCRIPTIONS] = {SA_SUBSCRIPTIONS, is_stale_subscription},
        [PRUNE_SERVICES] = {SA_SERVICES, is_stale_service},
        [PRUNE_MEMBERSHIPS] = {SA_MEMBERSHIPS, is_stale_membership},
        [PRUNE_GROUPS] = {SA_GROUPS, is_stale_group},
        [PRUNE_ORPHANS] = {SA_MEMBERSHIPS, is_orphan},
    };
    unsigned stage = sweep->stage;
    if ((stage == PRUNE_ORPHANS || stage == FOLLOW_BROADCAST) && ledger->edits == sweep->edits) {
        return true;
    }
    if (stage < ARRAY_SIZE(prunings)) {
        return sa_ledger_prune(ledger, prunings[stage].table, prunings[stage].is_stale,
                               sweep->wanted, &sweep->scan, budget);
    }
    const struct table *groups = stage == FOLLOW_BROADCAST ? ledger->draft.groups : sweep->due;
    for (const void *group; (group = sa_scan_next(&sweep->scan, groups, budget)) != NULL;) {
        take_group(sweep, ledger, group);
    }
    return sa_scan_has_ended(&sweep->scan);
}

static bool is_wanted(const struct sa_upkeep *upkeep)
{
    return upkeep->needs_sweep || upkeep->has_lost_alias || upkeep->has_lost_keys ||
           upkeep->changed_groups != NULL;
}

static void begin_sweep(struct sa_upkeep *upkeep, struct sa_ledger *ledger)
{
    struct sa_sweep *sweep = &upkeep->sweep;
    if (upkeep->needs_sweep) {
        upkeep->lacked_mlids = false;
        *sweep = (struct sa_sweep){PRUNE_ALIASES, .end = N_STAGES};
        sweep->wanted = sa_policy_groups(&ledger->draft, sa_ledger_mlids(ledger) / 2);
        sweep->due = table_share(sweep->wanted);
    } else if (upkeep->has_lost_keys || upkeep->changed_groups != NULL) {
        struct fabric changed = ledger->draft;
        changed.policy_groups = upkeep->changed_groups;
        bool prunes = upkeep->has_lost_keys || upkeep->has_lost_alias;
        *sweep = (struct sa_sweep){prunes ? PRUNE_SUBSCRIPTIONS : PROVIDE_DEFAULT, N_STAGES,
                                   .wanted = table_share(ledger->draft.policy_groups),
                                   .due = grants_groups(&changed), .edits = ledger->edits};
    } else {
        *sweep = (struct sa_sweep){PRUNE_SUBSCRIPTIONS, .end = PRUNE_MEMBERSHIPS};
    }
    upkeep->needs_sweep = upkeep->has_lost_alias = upkeep->has_lost_keys = false;
    table_clear(&upkeep->changed_groups);
    upkeep->next_sweep_us = NEVER;
}

bool sa_upkeep_step(struct sa_upkeep *upkeep, struct sa_ledger *ledger, uint64_t now_us,
                    size_t *budget)
{
    struct sa_sweep *sweep = &upkeep->sweep;
    if (!sa_upkeep_is_sweeping(upkeep) && is_wanted(upkeep) && now_us >= upkeep->next_sweep_us) {
        begin_sweep(upkeep, ledger);
    }
    while (sa_upkeep_is_sweeping(upkeep)) {
        if (!step_stage(sweep, ledger, budget)) {
            return false;
        }
        sweep->stage++;
        if (sweep->stage == PRUNE_GROUPS || sweep->stage == PROVIDE_DEFAULT) {
            sweep->edits = ledger->edits;
        } else if (sweep->stage == sweep->end) {
            upkeep->lacked_mlids |= sweep->lacks_mlids;
            sa_upkeep_end_sweep(upkeep);
            upkeep->next_sweep_us = MIN(upkeep->next_sweep_us, now_us + PAUSE_US);
        }
    }
    if (now_us >= upkeep->expiry_us) {
        expire_leases(upkeep, ledger, now_us);
    }
    return true;
}

uint64_t sa_upkeep_due_us(const struct sa_upkeep *upkeep)
{
    return MIN(upkeep->expiry_us, is_wanted(upkeep) ? upkeep->next_sweep_us : NEVER);
}
