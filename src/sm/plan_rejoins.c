/*
 * Names the hosts whose joins may be lost, and that cannot be told so. Without ClientReregister,
 * Linux joins again only after a change of its LID, its P_Key or its link, and each of those would
 * break its connections. That choice is the operator's.
 */
#include "policy/grants.h"
#include "sm/plan.h"

#define ALARM_KIND "cannot_reregister"

static bool is_running_without_capability(const struct fabric_port *port)
{
    return port != NULL && fabric_node_of(port)->type == MAD_NODE_ADAPTER &&
           port->info.state == MAD_PORT_ACTIVE &&
           !(port->info.capabilities & MAD_CAP_CLIENT_REREGISTER);
}

/* By port GUID: those with the alarm, and those that have run while we did not know of them. */
static struct table *find_suspects(const struct plan *plan)
{
    struct table *suspects = NULL;
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        if (is_running_without_capability(port)) {
            const struct fabric_address *old = fabric_address(&plan->before, port->guid);
            if (plan->full || old == NULL || old->absent_since_s != 0) {
                table_put(&suspects, port->guid, row_new(0));
            }
        }
    }
    TABLE_FOREACH (struct fabric_alarm, alarm, plan->before.alarms) {
        if (strcmp(alarm->kind, ALARM_KIND) == 0) {
            table_put(&suspects, alarm->guid, row_new(0));
        }
    }
    return suspects;
}

void plan_rejoins(struct plan *plan)
{
    struct fabric *draft = &plan->draft;
    struct table *suspects = find_suspects(plan);
    TABLE_FOREACH (struct fabric_membership, member, suspects != NULL ? draft->memberships : NULL) {
        const struct fabric_group *group = table_get(draft->groups, member->group_id);
        if (table_get(suspects, member->guid) != NULL && group != NULL &&
            grants_is_broadcast(group)) {
            table_remove(&suspects, member->guid);
            fabric_clear_alarm(draft, ALARM_KIND, member->guid);
        }
    }
    for (struct table_cursor at = {0}; table_next(suspects, &at) != NULL;) {
        const struct fabric_port *port = fabric_port_at(draft, fabric_address(draft, at.key));
        char name[MAD_SMP_DATA_SIZE + 1];
        if (!is_running_without_capability(port)) {
            fabric_clear_alarm(draft, ALARM_KIND, at.key);
            continue;
        }
        fabric_raise_alarm(
            draft, plan->now_s, ALARM_KIND, at.key,
            "%s port %u has no ClientReregister, and is in no broadcast group: restart "
            "its IPoIB interface, or reset its link",
            fabric_describe(fabric_node_of(port), name), port->number);
    }
    table_free(suspects);
}
