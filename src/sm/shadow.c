#include "sm/shadow.h"

#include "policy/hold.h"
#include "sm/plan_pkeys.h"

struct recording {
    const struct plan *plan;
    struct fabric *next;
    struct grants found, other;
    struct table *read;
    bool is_overruled;
};

/* Returns whether the LIDs that a running port has could be freed for it. */
static bool make_room(struct fabric *fabric, const struct fabric_address *address)
{
    unsigned count = 1U << address->lmc;
    if (address->lid % count != 0 || address->lid + count > MAD_LID_UNICAST_MAX + 1 ||
        table_get(fabric->pins, address->guid) != NULL) {
        return false;
    }
    for (unsigned i = 0; i < count; i++) {
        const struct fabric_address *holder = fabric_address_of_lid(fabric, address->lid + i);
        if (holder != NULL && table_get(fabric->pins, holder->guid) != NULL) {
            return false;
        }
        if (holder != NULL && holder->guid != address->guid) {
            fabric_remove_address(fabric, holder->guid);
        }
    }
    return true;
}

static void record_address(struct fabric *next, const struct fabric_port *port, bool is_running)
{
    const struct fabric_address *known = fabric_address(next, port->guid);
    struct fabric_address address = {.guid = port->guid,
                                     .node_guid = port->node_guid,
                                     .lid = port->info.lid,
                                     .lmc = port->number != 0 ? port->info.lmc : 0,
                                     .port = port->number};
    if (!is_running || !make_room(next, &address)) {
        if (known == NULL) {
            return;
        }
        address.lid = known->lid;
        address.lmc = known->lmc;
    }
    fabric_put_address(next, &address);
}

/* Whether the foreign master has given a port something that is neither what it had, nor what our
 * policy gives it. */
static bool is_overruled(struct recording *recording, const struct fabric_port *port,
                         struct fabric_keys found)
{
    const struct fabric *base = &recording->plan->before;
    if (!grants_exist(base) || hold_is_unread(base, port->guid) ||
        table_get(base->members, port->guid) != NULL) {
        return false;
    }
    grants_of_table(&recording->found, found);
    grants_of_table(&recording->other, fabric_keys(table_get(base->pkeys, port->guid)));
    if (grants_equal(&recording->found, &recording->other)) {
        return false;
    }
    grants_for_port(&recording->other, base, port->guid, fabric_node_of(port)->type);
    return !grants_equal(&recording->found, &recording->other);
}

static void record_port(struct recording *recording, const struct fabric_port *port)
{
    const struct finding *finding = plan_finding(recording->plan, port);
    bool is_running = finding != NULL && finding->running;
    record_address(recording->next, port, is_running);
    if (is_running) {
        recording->is_overruled |=
            is_overruled(recording, port, (struct fabric_keys){finding->keys, finding->n_keys});
        plan_keep_tables(recording->next, port, finding);
        table_mark(&recording->read, port->guid);
    }
}

static void record_absence(struct fabric *next, const struct fabric *base, uint64_t now_s)
{
    static const uint16_t limited = MAD_PKEY_DEFAULT;
    bool is_newly_partitioned = base->pkeys == NULL && next->pkeys != NULL;
    TABLE_FOREACH (struct fabric_address, old, base->addresses) {
        const struct fabric_address *address = fabric_address(next, old->guid);
        if (address == NULL || fabric_port_at(next, address) != NULL) {
            continue;
        }
        if (is_newly_partitioned && address->node_guid != 0) {
            table_put(&next->pkeys, old->guid,
                      plan_new_keys(old->guid, (struct fabric_keys){&limited, 1}, false, false));
        }
        if (address->absent_since_s == 0) {
            const struct fabric_port *port = fabric_port_at(base, old);
            struct fabric_address absent = *address;
            absent.may_be_running =
                port != NULL && (port->number == 0 || fabric_node(next, port->peer_guid) == NULL);
            absent.absent_since_s = MAX(now_s, 1);
            fabric_put_address(next, &absent);
        }
    }
}

void shadow_record(struct plan *plan)
{
    struct fabric *next = &plan->recorded;
    struct recording recording = {.plan = plan, .next = next};
    fabric_assign(next, &plan->before);
    table_free(next->nodes);
    next->nodes = table_share(plan->draft.nodes);
    table_clear(&next->routes);
    TABLE_FOREACH (struct fabric_node, node, plan->draft.nodes) {
        const struct fabric_routes *routes = fabric_routes(&plan->surveyed, node->guid);
        if (routes != NULL && fabric_is_switch(node)) {
            table_put(&next->routes, node->guid, row_share(routes));
        }
        for (unsigned i = 0; i <= node->n_ports; i++) {
            if (fabric_is_end_port(&node->ports[i])) {
                record_port(&recording, &node->ports[i]);
            }
        }
    }
    record_absence(next, &plan->before, plan->now_s);
    struct fabric_subnet *subnet = fabric_edit_subnet(next);
    subnet->partitioned = grants_exist(next) ? subnet->partitioned : next->pkeys != NULL;
    if (!subnet->planned) {
        subnet->prefix = fabric_subnet(&plan->draft)->found_prefix;
        subnet->lmc = fabric_subnet(&plan->draft)->found_lmc;
    }
    struct plan changes = {.before = plan->before, .draft = *next, .now_s = plan->now_s};
    plan_events(&changes);
    *next = changes.draft;
    hold_strike_unread(next, recording.read);
    hold_age_notes(next, recording.is_overruled ? HOLD_OVERRULED : HOLD_WATCHED);
    table_free(recording.read);
    grants_close(&recording.found);
    grants_close(&recording.other);
}
