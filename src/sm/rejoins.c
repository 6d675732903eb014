#include "sm/rejoins.h"

#include <limits.h>

#include "mad/tables.h"
#include "policy/grants.h"

#define ALARM_KIND "cannot_reregister"

enum { POSITION_SHIFT = 28 };

static bool is_running_without_capability(const struct fabric_port *port)
{
    return port != NULL && fabric_node_of(port)->type == MAD_NODE_ADAPTER &&
           port->info.state == MAD_PORT_ACTIVE &&
           !(port->info.capabilities & MAD_CAP_CLIENT_REREGISTER);
}

/* The finding for the host behind a switch's port, if its joins may be lost. Otherwise NULL. */
static const struct finding *finding_in_doubt(const struct device *device, unsigned number)
{
    const struct round *round = &device->master->round;
    const struct fabric_port *port =
        fabric_peer(&round->draft, &device_node(device)->ports[number]);
    if (!is_running_without_capability(port)) {
        return NULL;
    }
    const struct fabric_address *old = fabric_address(&round->before, port->guid);
    return round->full || old == NULL || old->absent_since_s != 0
               ? table_get(round->findings, fabric_port_key(port->node_guid, port->number))
               : NULL;
}

/* The first block is enough, since managers give the broadcast groups the lowest MLIDs. */
static void got_branches(void *owner, const struct request *request, const struct answer *answer)
{
    struct device *device = owner;
    const struct fabric_node *node = device_node(device);
    unsigned first = (request->modifier >> POSITION_SHIFT) * MAD_MFT_MASK_PORTS, mask = 0;
    for (unsigned i = 0; answer->outcome == ANSWER_OK && i < MAD_MFT_BLOCK_SIZE; i++) {
        mask |= mad_get_bits(answer->data, i * 16, 16);
    }
    for (unsigned i = first; mask != 0 && i <= node->n_ports; i++, mask >>= 1) {
        if (mask & 1 && finding_in_doubt(device, i) != NULL) {
            uint64_t key = fabric_port_key(node->ports[i].peer_guid, node->ports[i].peer_port);
            ((struct finding *)table_edit(&device->master->round.findings, key))->has_joined = true;
        }
    }
}

void rejoins_ask(struct device *device)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_MCAST_FT, NULL,
                                         got_branches};
    const struct fabric_node *node = device_node(device);
    if (!fabric_is_switch(node) || device->master->scouting) {
        return;
    }
    for (unsigned i = 1, asked = UINT_MAX; i <= node->n_ports; i++) {
        unsigned position = i / MAD_MFT_MASK_PORTS;
        if (position != asked && bits_get(device->visit.done, i) &&
            finding_in_doubt(device, i) != NULL) {
            device_request(device, &get, 0, &node->ports[0], position << POSITION_SHIFT);
            asked = position;
        }
    }
}

/* By port GUID: those with the alarm, and those that were found to have joined. */
static struct table *find_suspects(const struct plan *plan)
{
    struct table *suspects = NULL;
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        const struct finding *finding = plan_finding(plan, port);
        if (finding != NULL && finding->has_joined) {
            table_mark(&suspects, port->guid);
        }
    }
    TABLE_FOREACH (struct fabric_alarm, alarm, plan->before.alarms) {
        if (strcmp(alarm->kind, ALARM_KIND) == 0) {
            table_mark(&suspects, alarm->guid);
        }
    }
    return suspects;
}

void rejoins_plan(struct plan *plan)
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
        const struct fabric_port *port = fabric_port_of(draft, at.key);
        char name[MAD_SMP_DATA_SIZE + 1];
        if (!is_running_without_capability(port)) {
            fabric_clear_alarm(draft, ALARM_KIND, at.key);
            continue;
        }
        fabric_raise_alarm(draft, plan->now_s, ALARM_KIND, at.key,
                           "%s port %u has no ClientReregister, and has lost its groups: restart "
                           "its IPoIB interface, or reset its link",
                           fabric_describe(fabric_node_of(port), name), port->number);
    }
    table_free(suspects);
}
