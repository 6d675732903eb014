/*
 * The wanted P_Key tables, once there is a partition policy.
 *
 * A port's table follows from its grants and from what it holds now (policy/slots.h), and the
 * switch port that faces it gets the same. While the policy may be stale, a port gains no key that
 * the fabric shows it to have been without. A degraded master, which no operator can overrule,
 * gives only keys that it has seen the port run with.
 */
#include "fabric/alarms.h"
#include "policy/slots.h"
#include "sm/plan_pkeys.h"

#define ALARM_FULL "pkey_table_full"
#define ALARM_HELD "keys_held"

struct planner {
    struct plan *plan;
    struct grants grants;
    struct slots slots;
    uint16_t ceiling[SLOTS_MAX];
    bool holds_back;
    size_t n_withheld; /* Ports. */
};

static bool has_key(struct fabric_keys keys, uint16_t key)
{
    for (size_t i = 0; i < keys.count; i++) {
        if (keys.keys[i] == key || keys.keys[i] == (key | MAD_PKEY_FULL)) {
            return true;
        }
    }
    return false;
}

/* Whether a running port lacks a key that we had given it. */
static bool has_lost_keys(const struct plan *plan, const struct fabric_port *port)
{
    const struct finding *finding = plan_finding(plan, port);
    /* Work on a port is forgotten when it goes out of reach. */
    bool is_sure = table_get(plan->before.work, port->node_guid) == NULL &&
                   fabric_port_at(&plan->before, fabric_address(&plan->before, port->guid)) != NULL;
    const struct fabric_pkeys *row =
        is_sure || plan->after_rival ? table_get(plan->before.pkeys, port->guid) : NULL;
    struct fabric_keys given = fabric_keys(row);
    bool is_member = table_get(plan->draft.members, port->guid) != NULL;
    for (size_t i = 0; row != NULL && finding != NULL && finding->running && i < given.count; i++) {
        /* Another manager has no reason to keep ours full members of the default partition. */
        if (given.keys[i] != 0 &&
            !(is_member && (given.keys[i] & MAD_PKEY_DEFAULT) == MAD_PKEY_DEFAULT) &&
            !has_key((struct fabric_keys){finding->keys, finding->n_keys}, given.keys[i])) {
            return true;
        }
    }
    return false;
}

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
    uint16_t limited = key & MAD_PKEY_DEFAULT;
    if (key == 0 || has_key(admitted, key)) {
        return key;
    }
    return limited == MAD_PKEY_DEFAULT || has_key(admitted, limited) ? limited : 0;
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
    bool narrows = planner->holds_back && request->in_use &&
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
    if (planner->plan->degraded) { /* It may have missed the edit that turned this on. */
        enforcement |= (facing->info.enforce_inbound ? FABRIC_ENFORCE_IN : 0) |
                       (facing->info.enforce_outbound ? FABRIC_ENFORCE_OUT : 0);
    }
    put_table(&draft->switch_pkeys, port->guid, slots, enforcement);
}

/* What the fabric says that the port may have. A host loses its table when it reboots, but its
 * switch port still shows what the last master gave it, and failing that our record does. Returns
 * false if nothing tells. */
static bool find_ceiling(struct planner *planner, const struct fabric_port *port,
                         const struct slots_request *request, struct fabric_keys *ceiling)
{
    const struct plan *plan = planner->plan;
    const struct fabric_port *facing = fabric_peer(&plan->draft, port);
    if (request->in_use || plan_finding(plan, port) == NULL) {
        *ceiling = request->present;
        return true;
    }
    struct fabric_keys admitted = {0};
    bool switch_tells = facing != NULL && (find_admitted(plan, port, facing, &admitted) ||
                                           fabric_keys_have_partitions(admitted));
    if (!plan->degraded) {
        *ceiling = switch_tells ? admitted : request->earlier;
        return switch_tells || table_get(plan->before.pkeys, port->guid) != NULL;
    }
    struct fabric_keys seen = fabric_keys(table_get(plan->witnessed, port->guid));
    *ceiling = (struct fabric_keys){
        planner->ceiling, plan_lacks_witness(plan, port) ? 0 : MIN(seen.count, SLOTS_MAX)};
    for (size_t i = 0; i < ceiling->count; i++) {
        planner->ceiling[i] = switch_tells ? admitted_part(admitted, seen.keys[i]) : seen.keys[i];
    }
    return true;
}

/* A degraded master may have missed the edit that gave a port its keys, and taking them
 * would end jobs. It takes keys only to finish a change that it knows to have been begun. */
static void respect_newer_policy(struct planner *planner, const struct fabric_port *port,
                                 const struct slots_request *request)
{
    const struct plan *plan = planner->plan;
    if (!plan->full) {
        grants_add_table(&planner->grants, request->earlier);
    } else if (!fabric_needs_plan(&plan->before) &&
               table_get(plan->before.work, port->node_guid) == NULL) {
        grants_add_table(&planner->grants, request->present);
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
    struct fabric_keys ceiling;
    request.ceiling =
        planner->holds_back && find_ceiling(planner, port, &request, &ceiling) ? &ceiling : NULL;
    grants_for_port(&planner->grants, &plan->draft, port->guid, node->type);
    if (plan->degraded) {
        respect_newer_policy(planner, port, &request);
    }
    slots_choose(&request, slots);
    if (put_table(&plan->draft.pkeys, port->guid, slots, 0) && slots->n_deferred > 0) {
        fabric_edit_orders(&plan->draft)->needs_plan = true;
    }
    plan_facing_port(planner, port, &request);
    planner->n_withheld += slots->n_withheld > 0;
    if (slots->n_withheld > 0 && plan_lacks_witness(plan, port) && plan->draft.hold == NULL) {
        fabric_raise_alarm(&plan->draft, plan->now_s, ALARM_HELD, 0,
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
            fabric_port_at(&plan->draft, fabric_address(&plan->draft, alarm->guid)) == NULL) {
            fabric_clear_alarm(&plan->draft, ALARM_FULL, alarm->guid);
        }
    }
}

/* A port that goes without keys must not end the hold by being switched off. */
static void count_absent_ports(struct planner *planner)
{
    const struct fabric *draft = &planner->plan->draft;
    bool has_withheld = fabric_has_alarm(draft, ALARM_HELD, 0);
    TABLE_FOREACH (struct fabric_pkeys, row, has_withheld ? draft->pkeys : NULL) {
        const struct fabric_address *address = fabric_address(draft, row->guid);
        struct fabric_keys keys = fabric_keys(row);
        if (address != NULL && fabric_port_at(draft, address) == NULL) {
            grants_for_port(&planner->grants, draft, row->guid, grants_node_type(draft, address));
            slots_choose(&(struct slots_request){.grants = &planner->grants, .ceiling = &keys},
                         &planner->slots);
            planner->n_withheld += planner->slots.n_withheld > 0;
        }
    }
}

void plan_settle_hold(struct plan *plan, size_t n_withheld)
{
    const struct fabric_hold *hold = table_get(plan->draft.hold, 0);
    if (hold != NULL && n_withheld > 0) {
        fabric_raise_alarm(&plan->draft, plan->now_s, ALARM_HELD, 0,
                           "%zu ports lack P_Keys that the policy gives them, and %s: see "
                           "qsmctl partition confirm --dry-run",
                           n_withheld, hold->reason);
    } else if (hold != NULL) {
        table_remove(&plan->draft.hold, 0);
        fabric_clear_alarm(&plan->draft, ALARM_HELD, 0);
    }
}

void plan_policy(struct plan *plan)
{
    /* A manager that came and went while the cluster was down has left no other trace. */
    bool had_rival = plan->after_rival || (plan->full && !plan->degraded && !plan->after_degraded);
    for (size_t i = 0; had_rival && plan->draft.hold == NULL && i < plan->n_end_ports; i++) {
        if (has_lost_keys(plan, plan_end_port(plan, i))) {
            fabric_hold_keys(&plan->draft, plan->after_rival
                                               ? "another manager has changed the partitions"
                                               : "tables were changed behind the cluster's back");
        }
    }
    bool is_held = plan->draft.hold != NULL;
    struct planner planner = {.plan = plan, .holds_back = is_held || plan->degraded};
    bool plans_all = is_held || plan->full || plan->wake_all || fabric_needs_plan(&plan->before) ||
                     !table_equal(plan->before.members, plan->draft.members);
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        if (plans_all || plan_finding(plan, port) != NULL) {
            plan_port(&planner, port);
        }
    }
    if (is_held) {
        count_absent_ports(&planner);
    }
    grants_close(&planner.grants);
    clear_alarms_of_absent_ports(plan);
    plan_settle_hold(plan, planner.n_withheld);
}
