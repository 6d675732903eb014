#include "sa/upkeep.h"

#include "base/log.h"
#include "policy/grants.h"
#include "sa/policy.h"

/* Both jobs look at every row, so a stream of small changes must not set them off each time. */
#define PAUSE_US (100 * US_PER_MS)

void sa_upkeep_close(struct sa_upkeep *upkeep)
{
    table_free(upkeep->deadlines);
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

static void note_change(void *ctx, uint64_t key, const void *old, const void *new)
{
    (void)key, (void)old, (void)new;
    ((struct sa_upkeep *)ctx)->needs_sweep = true;
}

static void note_removal(void *ctx, uint64_t key, const void *old, const void *new)
{
    (void)key, (void)new;
    ((struct sa_upkeep *)ctx)->has_lost_alias |= old != NULL;
}

void sa_upkeep_notice(struct sa_upkeep *upkeep, const struct fabric *old, const struct fabric *new,
                      uint64_t now_us)
{
    table_diff(old->services, new->services, restart_lease, &(struct lease_clock){upkeep, now_us});
    table_diff(old->addresses, new->addresses, note_change, upkeep);
    table_diff(old->pkeys, new->pkeys, note_change, upkeep);
    table_diff(old->subnet, new->subnet, note_change, upkeep);
    table_diff(old->revisions, new->revisions, note_change, upkeep);
    table_diff(old->hold, new->hold, note_change, upkeep);
    table_diff(old->aliases, new->aliases, note_removal, upkeep);
    if (old->pkeys != new->pkeys || old->subnet != new->subnet ||
        old->revisions != new->revisions) {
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
        log_warn("sa", "no MLID is left for group %s", sa_gid_text(wanted->mgid).text);
        return false;
    }
    struct fabric_group *group = row_copy(wanted);
    group->mlid = mlid;
    sa_ledger_put(ledger, SA_GROUPS, group);
    return true;
}

/* Hosts copy a broadcast group's values into their other IPoIB groups, and would be refused those
 * that kept the old ones. */
static void follow_broadcast_groups(struct sa_ledger *ledger, const struct table *wanted)
{
    struct table *groups = table_share(ledger->draft.groups);
    TABLE_FOREACH (struct fabric_group, group, groups) {
        if (!grants_is_ipoib(group->mgid) ||
            table_get(ledger->draft.policy_groups, group->id) != NULL) {
            continue;
        }
        struct fabric_group *copy = grants_broadcast_group(group->pkey, group->scope);
        const struct fabric_group *old = table_get(ledger->replica->state->groups, copy->id);
        const struct fabric_group *new = table_get(wanted, copy->id);
        if (old != NULL && new != NULL && copy->id != group->id &&
            !row_equal(old, table_get(groups, copy->id))) {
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
    table_free(groups);
}

static void provide_groups(struct sa_ledger *ledger, const struct table *wanted)
{
    bool has_room = true;
    /* The default partition's comes first, so that it has the MLID that operators expect. */
    TABLE_FOREACH (struct fabric_group, group, wanted) {
        if (group->pkey == (MAD_PKEY_FULL | MAD_PKEY_DEFAULT)) {
            provide_group(ledger, group);
        }
    }
    TABLE_FOREACH (struct fabric_group, group, wanted) {
        if (group->pkey != (MAD_PKEY_FULL | MAD_PKEY_DEFAULT) &&
            (has_room || table_get(ledger->draft.groups, group->id) != NULL)) {
            has_room &= provide_group(ledger, group);
        }
    }
}

static void prune_named_by_gid(struct sa_ledger *ledger)
{
    sa_ledger_prune(ledger, SA_SUBSCRIPTIONS, is_stale_subscription, NULL);
    sa_ledger_prune(ledger, SA_SERVICES, is_stale_service, NULL);
}

static void sweep(struct sa_ledger *ledger)
{
    struct table *wanted = sa_policy_groups(&ledger->draft, sa_ledger_mlids(ledger) / 2);
    sa_ledger_prune(ledger, SA_ALIASES, is_stale_alias, NULL);
    prune_named_by_gid(ledger);
    sa_ledger_prune(ledger, SA_MEMBERSHIPS, is_stale_membership, NULL);
    uint64_t edits = ledger->edits;
    sa_ledger_prune(ledger, SA_GROUPS, is_stale_group, wanted);
    if (ledger->edits != edits) {
        sa_ledger_prune(ledger, SA_MEMBERSHIPS, is_orphan, NULL);
    }
    edits = ledger->edits;
    provide_groups(ledger, wanted);
    if (ledger->edits != edits) {
        follow_broadcast_groups(ledger, wanted);
    }
    table_free(wanted);
}

uint64_t sa_upkeep_step(struct sa_upkeep *upkeep, struct sa_ledger *ledger, uint64_t now_us)
{
    bool is_wanted = upkeep->needs_sweep || upkeep->has_lost_alias;
    if (is_wanted && now_us >= upkeep->next_sweep_us) {
        (upkeep->needs_sweep ? sweep : prune_named_by_gid)(ledger);
        is_wanted = upkeep->needs_sweep = upkeep->has_lost_alias = false;
        upkeep->next_sweep_us = now_us + PAUSE_US;
    }
    if (now_us >= upkeep->expiry_us) {
        expire_leases(upkeep, ledger, now_us);
    }
    return MIN(upkeep->expiry_us, is_wanted ? upkeep->next_sweep_us : NEVER);
}
