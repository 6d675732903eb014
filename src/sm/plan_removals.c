/*
 * Notes the keys that running ports are to lose (fabric/removals.h).
 *
 * Hosts behind a switch that the master cannot reach may go on running, with P_Keys that the policy
 * has since taken from them. An alarm stands for each until it is back, or is forgotten.
 */
#include "fabric/alarms.h"
#include "fabric/links.h"
#include "fabric/path.h"
#include "fabric/removals.h"
#include "policy/hold.h"
#include "sm/plan_guard.h"
#include "sm/plan_pkeys.h"

struct comparison {
    struct plan *plan;
    struct grants policy, held;
};

static bool is_surplus(const struct grants *wanted, uint16_t key)
{
    return key & MAD_PKEY_DEFAULT && (key & MAD_PKEY_FULL ? MEMBERSHIP_FULL : MEMBERSHIP_LIMITED) >
                                         grants_membership(wanted, key);
}

/* The port's removal becomes what it and 'had' hold beyond 'wanted'. An absent port's table does
 * not follow the policy, so only its removal can remember a key that is given back and taken again.
 */
static void note_removal(struct fabric *draft, uint64_t guid, struct fabric_keys had,
                         const struct grants *wanted)
{
    struct fabric_keys lists[] = {removals_keys(table_get(draft->removals, guid)), had};
    uint16_t keys[lists[0].count + lists[1].count + 1];
    size_t count = 0;
    bool is_absent = fabric_port_of(draft, guid) == NULL;
    for (const struct fabric_keys *list = lists; list < lists + ARRAY_SIZE(lists); list++) {
        for (const uint16_t *key = list->keys; list->count > 0 && key < list->keys + list->count;
             key++) {
            keys[count] = *key;
            count += (is_surplus(wanted, *key) || (is_absent && list == lists)) &&
                     fabric_key_in((struct fabric_keys){keys, count}, *key) < *key;
        }
    }
    if (count == 0 || fabric_format(draft) < REMOVALS_FORMAT) {
        table_remove(&draft->removals, guid);
        return;
    }
    struct fabric_removal *row =
        table_add(&draft->removals, guid, sizeof(*row) + count * sizeof(keys[0]));
    memcpy(row->keys, keys, count * sizeof(keys[0]));
}

static void note_table(void *ctx, uint64_t guid, const void *old, const void *new)
{
    struct comparison *comparison = ctx;
    struct fabric *draft = &comparison->plan->draft;
    if (fabric_port_of(draft, guid) != NULL) {
        grants_of_table(&comparison->policy, fabric_keys(new));
        note_removal(draft, guid, fabric_keys(old), &comparison->policy);
    }
}

/* Any other port gets its table before it carries data. */
static bool may_be_running(const struct plan *plan, uint64_t guid)
{
    const struct fabric_address *address = fabric_address(&plan->draft, guid);
    const struct fabric_port *port = fabric_port_at(&plan->draft, address);
    if (port == NULL) {
        return address != NULL && address->may_be_running && address->port != 0;
    }
    const struct finding *finding = plan_finding(plan, port);
    return port->number != 0 &&
           (finding != NULL ? finding->running : port->info.state == MAD_PORT_ACTIVE);
}

void plan_removals_in_reach(struct plan *plan)
{
    struct comparison comparison = {.plan = plan};
    if (grants_exist(&plan->draft) && !plan->degraded) {
        table_diff(plan->before.pkeys, plan->draft.pkeys, note_table, &comparison);
    }
    struct table *removals = table_share(plan->draft.removals);
    TABLE_FOREACH (struct fabric_removal, removal, removals) {
        if (!may_be_running(plan, removal->guid)) {
            table_remove(&plan->draft.removals, removal->guid);
        }
    }
    table_free(removals);
    grants_close(&comparison.policy);
}

static const struct grants *find_wanted(struct comparison *comparison,
                                        const struct fabric_address *address)
{
    const struct fabric *fabric = &comparison->plan->draft;
    grants_for_port(&comparison->policy, fabric, address->guid, grants_node_type(fabric, address));
    if (fabric->hold == NULL) {
        return &comparison->policy;
    }
    hold_grants(&comparison->held, &comparison->policy, fabric, address->guid,
                fabric_keys(table_get(fabric->pkeys, address->guid)));
    return &comparison->held;
}

/* A partition of which the port's last table has more than it should, or zero. */
static uint16_t find_removed(struct comparison *comparison, const struct fabric_address *address)
{
    struct fabric_keys table = fabric_keys(table_get(comparison->plan->draft.pkeys, address->guid));
    const struct grants *wanted = find_wanted(comparison, address);
    for (size_t i = 0; i < table.count; i++) {
        if (is_surplus(wanted, table.keys[i])) {
            return table.keys[i] & MAD_PKEY_DEFAULT;
        }
    }
    return 0;
}

static bool is_absent_host(const struct fabric_address *address)
{
    return address != NULL && address->absent_since_s != 0 && address->port != 0;
}

void plan_removals(struct plan *plan)
{
    struct fabric *draft = &plan->draft;
    struct comparison comparison = {.plan = plan};
    plan_removals_in_reach(plan);
    TABLE_FOREACH (struct fabric_alarm, alarm, plan->before.alarms) {
        const struct fabric_address *address = fabric_address(draft, alarm->guid);
        if (strcmp(alarm->kind, ALARM_OUT_OF_REACH) == 0 &&
            !(is_absent_host(address) && find_removed(&comparison, address) != 0)) {
            table_remove(&draft->alarms, alarm->id);
        }
    }
    bool knows_policy = grants_exist(draft) && !plan->degraded;
    TABLE_FOREACH (struct fabric_address, address, knows_policy ? draft->addresses : NULL) {
        if (!is_absent_host(address) || !address->may_be_running) {
            continue;
        }
        note_removal(draft, address->guid, fabric_keys(table_get(draft->pkeys, address->guid)),
                     find_wanted(&comparison, address));
        uint16_t pkey = find_removed(&comparison, address);
        if (pkey != 0) {
            fabric_raise_alarm(draft, plan->now_s, ALARM_OUT_OF_REACH, address->guid,
                               GUID_FMT " (%s) is out of reach with its switch, and has not "
                                        "confirmed the removal of P_Key 0x%04x",
                               address->guid, links_node_name(draft, address->node_guid).text,
                               pkey);
        }
    }
    grants_close(&comparison.policy);
    grants_close(&comparison.held);
}
