/*
 * The wanted P_Key tables, once there is a partition policy.
 *
 * A port's table follows from its grants and from what it holds now (policy/slots.h), and the
 * switch port that faces it gets the same. While the policy may be stale, a port keeps the keys
 * that it is found running with (policy/hold.h). A degraded master, which no operator can overrule,
 * gives only keys that it has seen the port run with.
 */
#include "fabric/alarms.h"
#include "fabric/guard.h"
#include "fabric/path.h"
#include "fabric/removals.h"
#include "fabric/tenants.h"
#include "policy/hold.h"
#include "policy/slots.h"
#include "sm/plan_guard.h"
#include "sm/plan_pkeys.h"

#define ALARM_FULL "pkey_table_full"

struct planner {
    struct plan *plan;
    struct grants grants, held;
    struct slots slots;
    uint16_t ceiling[SLOTS_MAX];
    bool is_open;       /* A degraded master may give any port the full default key. */
    struct table *read; /* Ports that are read for the first time in a hold. */
    size_t n_differing; /* Ports that the hold gives other keys than the policy would. */
};

/* Returns whether the row has changed. */
static bool put_table(struct table **table, uint64_t guid, const struct slots *slots,
                      unsigned enforcement)
{
    struct fabric_pkeys *row =
        plan_new_keys(guid, (struct fabric_keys){slots->keys, slots->count},
                      enforcement & FABRIC_ENFORCE_IN, enforcement & FABRIC_ENFORCE_OUT);
    if (row_equal(row, table_get(*table, guid))) {
        row_free(row);
        return false;
    }
    table_put(table, guid, row);
    return true;
}

/* The keys that the switch port lets through now. Returns false if it lets all through. */
static bool find_admitted(const struct plan *plan, const struct fabric_port *port,
                          const struct fabric_port *facing, struct fabric_keys *keys)
{
    const struct finding *finding = plan_finding(plan, port);
    if (finding == NULL) {
        *keys = fabric_keys(table_get(plan->before.switch_pkeys, port->guid));
    } else {
        *keys = (struct fabric_keys){finding->keys + finding->n_keys, finding->n_switch_keys};
    }
    return facing->info.enforce_inbound || facing->info.enforce_outbound;
}

/* What a table lets through of a key. The limited default key is never kept from a port. */
static uint16_t admitted_part(struct fabric_keys admitted, uint16_t key)
{
    uint16_t least = (key & MAD_PKEY_DEFAULT) == MAD_PKEY_DEFAULT ? MAD_PKEY_DEFAULT : 0;
    return key & MAD_PKEY_DEFAULT ? MAX(MIN(key, fabric_key_in(admitted, key)), least) : 0;
}

/* What 'admitted', unless it is NULL, lets through of a table. */
static struct fabric_keys narrow(struct planner *planner, struct fabric_keys keys,
                                 const struct fabric_keys *admitted)
{
    size_t count = MIN(keys.count, SLOTS_MAX);
    for (size_t i = 0; i < count; i++) {
        planner->ceiling[i] =
            admitted != NULL ? admitted_part(*admitted, keys.keys[i]) : keys.keys[i];
    }
    return (struct fabric_keys){planner->ceiling, count};
}

/* Turns the port's table into the switch port's. */
static void plan_facing_port(struct planner *planner, const struct fabric_port *port,
                             const struct slots_request *request)
{
    struct fabric *draft = &planner->plan->draft;
    struct slots *slots = &planner->slots;
    const struct fabric_port *facing = fabric_peer(draft, port);
    if (facing == NULL || fabric_is_end_port(facing)) {
        return;
    }
    struct fabric_keys admitted = {0};
    bool narrows = planner->plan->degraded && request->in_use &&
                   find_admitted(planner->plan, port, facing, &admitted);
    /* A switch does not care about indices, so a smaller table does without the gaps. */
    bool packs = slots->count > fabric_node_of(facing)->switch_info.enforcement_cap;
    size_t count = 0;
    for (size_t i = 0; i < slots->count; i++) {
        uint16_t key = slots->keys[i];
        if (narrows &&
            !(request->needs_full_default && (key & MAD_PKEY_DEFAULT) == MAD_PKEY_DEFAULT)) {
            key = admitted_part(admitted, key);
            slots->n_withheld += key != slots->keys[i];
        }
        slots->keys[count] = key;
        count += key != 0 || !packs;
    }
    slots->count = count;
    unsigned enforcement = fabric_settings(draft)->enforcement;
    if (planner->plan->degraded || draft->hold != NULL) { /* The setting may be stale too. */
        enforcement |= (facing->info.enforce_inbound ? FABRIC_ENFORCE_IN : 0) |
                       (facing->info.enforce_outbound ? FABRIC_ENFORCE_OUT : 0);
    }
    put_table(&draft->switch_pkeys, port->guid, slots, enforcement);
}

/* What a degraded master may give a port. A host loses its table when it reboots, and then gets
 * what it was seen running with, as far as its switch port still shows that. */
static struct fabric_keys find_ceiling(struct planner *planner, const struct fabric_port *port,
                                       const struct slots_request *request)
{
    const struct plan *plan = planner->plan;
    const struct fabric_port *facing = fabric_peer(&plan->draft, port);
    if (request->in_use || plan_finding(plan, port) == NULL) {
        return request->present;
    }
    if (plan_lacks_witness(plan, port)) {
        planner->ceiling[0] = MAD_PKEY_FULL | MAD_PKEY_DEFAULT;
        return (struct fabric_keys){planner->ceiling, planner->is_open};
    }
    struct fabric_keys admitted = {0};
    bool switch_tells = facing != NULL && (find_admitted(plan, port, facing, &admitted) ||
                                           fabric_keys_have_partitions(admitted));
    return narrow(planner, fabric_keys(table_get(plan->witnessed, port->guid)),
                  switch_tells ? &admitted : NULL);
}

/* The keys that stand in for the policy during a hold. A port that is first read since it began
 * keeps those that it can use, and one that was off has none. */
static struct fabric_keys find_held(struct planner *planner, const struct fabric_port *port,
                                    const struct slots_request *request)
{
    const struct plan *plan = planner->plan;
    const struct fabric_port *facing = fabric_peer(&plan->draft, port);
    if (!hold_is_unread(&plan->draft, port->guid)) {
        return request->earlier;
    }
    table_mark(&planner->read, port->guid);
    if (!request->in_use) {
        return (struct fabric_keys){0};
    }
    struct fabric_keys admitted;
    bool is_enforced = facing != NULL && plan_finding(plan, port)->has_switch_keys &&
                       find_admitted(plan, port, facing, &admitted);
    return narrow(planner, request->present, is_enforced ? &admitted : NULL);
}

/* Replaces the policy's grants with those of the hold. */
static void hold_port(struct planner *planner, const struct fabric_port *port,
                      struct slots_request *request)
{
    hold_grants(&planner->held, &planner->grants, &planner->plan->draft, port->guid,
                find_held(planner, port, request));
    request->grants = &planner->held;
    /* What a table has no room for is not a difference. */
    slots_choose(&(struct slots_request){.grants = &planner->grants,
                                         .present = request->present,
                                         .size = request->size,
                                         .room = request->room},
                 &planner->slots);
    grants_of_table(&planner->grants,
                    (struct fabric_keys){planner->slots.keys, planner->slots.count});
    planner->n_differing += !grants_equal(&planner->grants, &planner->held);
}

/* A degraded master may have missed the edit that gave a port its keys, and taking them
 * would end jobs. It takes keys only to finish a change that it knows to have been begun,
 * and that no other manager has overtaken. */
static void respect_newer_policy(struct planner *planner, const struct fabric_port *port,
                                 const struct slots_request *request)
{
    const struct plan *plan = planner->plan;
    struct grants *grants = plan->draft.hold != NULL ? &planner->held : &planner->grants;
    if (!plan->full) {
        grants_add_table(grants, request->earlier);
    } else if (plan->after_rival || (!fabric_needs_plan(&plan->before) &&
                                     table_get(plan->before.work, port->node_guid) == NULL)) {
        grants_add_table(grants, request->present);
    }
}

static void plan_port(struct planner *planner, const struct fabric_port *port)
{
    struct plan *plan = planner->plan;
    struct slots *slots = &planner->slots;
    const struct fabric_node *node = fabric_node_of(port);
    const struct finding *finding = plan_finding(plan, port);
    struct slots_request request = {
        .grants = &planner->grants,
        .earlier = fabric_keys(table_get(plan->before.pkeys, port->guid)),
        .size = MAX(node->partition_cap, 1),
        .room = grants_room(&plan->draft, port),
        .in_use = finding != NULL ? finding->running
                                  : port->info.state == MAD_PORT_ACTIVE || port->number == 0,
        .needs_full_default = table_get(plan->draft.members, port->guid) != NULL,
    };
    request.present =
        finding != NULL ? (struct fabric_keys){finding->keys, finding->n_keys} : request.earlier;
    grants_for_port(&planner->grants, &plan->draft, port->guid, node->type);
    if (plan->draft.hold != NULL) {
        hold_port(planner, port, &request);
    }
    struct fabric_keys ceiling;
    if (plan->degraded) {
        respect_newer_policy(planner, port, &request);
        ceiling = find_ceiling(planner, port, &request);
        request.ceiling = &ceiling;
    }
    slots_choose(&request, slots);
    if (put_table(&plan->draft.pkeys, port->guid, slots, 0) && slots->n_deferred > 0) {
        fabric_edit_orders(&plan->draft)->needs_plan = true;
    }
    plan_facing_port(planner, port, &request);
    if (slots->n_withheld > 0 && plan_lacks_witness(plan, port) && plan->draft.hold == NULL) {
        fabric_raise_alarm(&plan->draft, plan->now_s, ALARM_KEYS_HELD, 0,
                           "ports that came up without a quorum wait for their P_Keys: bring back "
                           "a majority of the members");
    }
    if (slots->n_surplus > 0 && !fabric_is_switch(node)) {
        char description[sizeof(node->description) + 1];
        fabric_raise_alarm(&plan->draft, plan->now_s, ALARM_FULL, port->guid,
                           GUID_FMT " (%s) has room for %zu P_Keys, and goes without %zu more",
                           port->guid, fabric_describe(node, description), request.room,
                           slots->n_surplus);
    } else {
        fabric_clear_alarm(&plan->draft, ALARM_FULL, port->guid);
    }
}

static void clear_alarms_of_absent_ports(struct plan *plan)
{
    TABLE_FOREACH (struct fabric_alarm, alarm, plan->before.alarms) {
        if (strcmp(alarm->kind, ALARM_FULL) == 0 &&
            fabric_port_of(&plan->draft, alarm->guid) == NULL) {
            fabric_clear_alarm(&plan->draft, ALARM_FULL, alarm->guid);
        }
    }
}

void plan_policy(struct plan *plan, const char *doubt)
{
    if (doubt != NULL) {
        plan_begin_hold(plan, doubt);
    }
    struct planner planner = {.plan = plan};
    /* An open fabric is closed only once every member has stored that it will be. */
    planner.is_open = plan->degraded && plan->draft.hold == NULL &&
                      !fabric_subnet(&plan->draft)->partitioned && grants_are_open(&plan->draft);
    bool plans_all = plan->draft.hold != NULL || plan->full || plan->wake_all ||
                     fabric_needs_plan(&plan->before) ||
                     !table_equal(plan->before.members, plan->draft.members);
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        if (plan_finding(plan, port) != NULL ||
            (plans_all &&
             !(plan->draft.hold != NULL && hold_is_unread(&plan->draft, port->guid)))) {
            plan_port(&planner, port);
        }
    }
    if (planner.read != NULL) {
        hold_strike_unread(&plan->draft, planner.read);
    }
    table_free(planner.read);
    grants_close(&planner.grants);
    grants_close(&planner.held);
    clear_alarms_of_absent_ports(plan);
    plan_settle_hold(plan, planner.n_differing);
}

/* Those need the whole plan, which keeps their alarms. */
static bool has_ports_out_of_reach(const struct fabric *fabric)
{
    TABLE_FOREACH (struct fabric_unplanned_port, row, fabric->unplanned_ports) {
        const struct fabric_address *address = fabric_address(fabric, row->guid);
        if (address != NULL &&
            (address->may_be_running || fabric_has_alarm(fabric, ALARM_OUT_OF_REACH, row->guid))) {
            return true;
        }
    }
    return false;
}

bool plan_unplanned_ports(struct plan *plan)
{
    const struct fabric *before = &plan->before;
    if (fabric_orders(before)->needs_plan != FABRIC_NEEDS_KEYS || plan->degraded || plan->full ||
        before->hold != NULL || hold_has_notes(before) || !grants_exist(before) ||
        !(fabric_guard(before)->isolates ? plan_closes_to_newcomers(before)
                                         : grants_are_open(before)) ||
        has_ports_out_of_reach(before)) {
        return false;
    }
    struct planner planner = {.plan = plan};
    TABLE_FOREACH (struct fabric_unplanned_port, row, before->unplanned_ports) {
        const struct fabric_port *port = fabric_port_of(&plan->draft, row->guid);
        if (port != NULL) {
            plan_port(&planner, port);
        }
    }
    grants_close(&planner.grants);
    table_clear(&plan->draft.unplanned_ports);
    plan_removals_in_reach(plan);
    return true;
}
