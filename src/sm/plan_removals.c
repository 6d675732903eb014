/*
 * Hosts behind a switch that the master cannot reach may go on running, with P_Keys that the policy
 * has since taken from them. An alarm stands for each until it is back, or is forgotten.
 */
#include "fabric/alarms.h"
#include "fabric/links.h"
#include "policy/hold.h"
#include "sm/plan_guard.h"

#define ALARM_OUT_OF_REACH "removal_out_of_reach"

struct comparison {
    struct grants policy, wanted, held;
};

/* A partition of which the port's last table has more than it should, or zero. */
static uint16_t find_removed(struct comparison *comparison, const struct fabric *fabric,
                             const struct fabric_address *address)
{
    struct fabric_keys table = fabric_keys(table_get(fabric->pkeys, address->guid));
    const struct grants *wanted = &comparison->policy, *held = &comparison->held;
    grants_for_port(&comparison->policy, fabric, address->guid, grants_node_type(fabric, address));
    if (fabric->hold != NULL) {
        hold_grants(&comparison->wanted, &comparison->policy, fabric, address->guid, table);
        wanted = &comparison->wanted;
    }
    grants_of_table(&comparison->held, table);
    for (const struct grant *grant = held->list; grant < held->list + held->count; grant++) {
        if (MIN(grant->membership, MEMBERSHIP_FULL) > grants_membership(wanted, grant->pkey)) {
            return grant->pkey;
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
    struct comparison comparison = {0};
    TABLE_FOREACH (struct fabric_alarm, alarm, plan->before.alarms) {
        const struct fabric_address *address = fabric_address(draft, alarm->guid);
        if (strcmp(alarm->kind, ALARM_OUT_OF_REACH) == 0 &&
            !(is_absent_host(address) && find_removed(&comparison, draft, address) != 0)) {
            table_remove(&draft->alarms, alarm->id);
        }
    }
    bool knows_policy = grants_exist(draft) && !plan->degraded;
    TABLE_FOREACH (struct fabric_address, address, knows_policy ? draft->addresses : NULL) {
        uint16_t pkey = is_absent_host(address) && address->may_be_running
                            ? find_removed(&comparison, draft, address)
                            : 0;
        if (pkey != 0) {
            fabric_raise_alarm(draft, plan->now_s, ALARM_OUT_OF_REACH, address->guid,
                               GUID_FMT " (%s) is out of reach with its switch, and has not "
                                        "confirmed a removal from partition 0x%04x",
                               address->guid, links_node_name(draft, address->node_guid).text,
                               pkey);
        }
    }
    grants_close(&comparison.policy);
    grants_close(&comparison.wanted);
    grants_close(&comparison.held);
}
