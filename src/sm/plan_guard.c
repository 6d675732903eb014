/*
 * Decides whether the fabric needs its guard (fabric/guard.h), gives every port a key, and names
 * the managers that are not allowed. A degraded master decides nothing, and follows its replica.
 */
#include "sm/plan_guard.h"
#include "fabric/events.h"
#include "fabric/guard.h"
#include "fabric/isolation.h"
#include "fabric/keys.h"
#include "fabric/links.h"
#include "policy/grants.h"
#include "sm/rivals.h"

/* If no operator has said anything of M_Keys, and most end ports have the same one and none has
 * another, makes it the wanted one. Otherwise each port would be open after its next reboot. */
static void adopt_shared_key(struct plan *plan)
{
    const struct fabric_secrets *given = table_get(plan->draft.secrets, 0);
    const struct mad_port_info *model = NULL;
    size_t n_keyed = 0;
    if (!plan->full || plan->after_intruder || (given != NULL && given->sets_m_key) ||
        (fabric_guard(&plan->draft)->gives_keys && !plan->after_rival)) {
        return;
    }
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct mad_port_info *info = &plan_end_port(plan, i)->info;
        if (info->m_key == 0) {
            continue;
        }
        if (model != NULL && model->m_key != info->m_key) {
            return;
        }
        n_keyed++;
        /* A port whose lease has run out has dropped to level 0. */
        model = model == NULL || info->m_key_protection > model->m_key_protection ? info : model;
    }
    /* A master behind a silent switch sees one port, whose key may be that port's alone. */
    if (n_keyed > MAX(plan->n_end_ports / 2, 1)) {
        fabric_share_m_key(&plan->draft, model->m_key, model->m_key_protection,
                           model->m_key_lease_s);
        fabric_add_event(&plan->draft, plan->now_s, "keys", 0,
                         "the fabric has an M_Key: ports that reboot or arrive will get it too");
    }
}

/* The port, if it is in the fabric and a manager runs on it. */
static const struct fabric_port *find_manager(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_port *port = fabric_port_of(fabric, guid);
    return port != NULL && port->info.capabilities & MAD_CAP_IS_SM ? port : NULL;
}

static void forget_stopped_managers(struct plan *plan)
{
    TABLE_FOREACH (struct fabric_allowed_manager, manager, plan->before.allowed_managers) {
        if (!manager->until_stopped || find_manager(&plan->draft, manager->guid) != NULL) {
            continue;
        }
        table_remove(&plan->draft.allowed_managers, manager->guid);
        if (manager->is_permanent) {
            fabric_edit_allowed(&plan->draft, manager->guid)->is_permanent = true;
        }
    }
}

bool plan_closes_to_newcomers(const struct fabric *fabric)
{
    struct grants grants = {0};
    bool closes = grants_exist(fabric);
    if (closes) {
        grants_for_port(&grants, fabric, UINT64_MAX, MAD_NODE_ADAPTER);
    }
    for (size_t i = 0; i < grants.count; i++) {
        closes &= grants.list[i].membership <= MEMBERSHIP_LIMITED;
    }
    grants_close(&grants);
    return closes;
}

bool plan_would_isolate(const struct fabric *fabric)
{
    if (!grants_exist(fabric) || grants_are_open(fabric)) {
        return false;
    }
    struct fabric goal = *fabric;
    struct grants grants = {0};
    goal.pkeys = NULL;
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        grants_for_port(&grants, fabric, address->guid, grants_node_type(fabric, address));
        struct fabric_pkeys *row =
            row_new(offsetof(struct fabric_pkeys, keys) + grants.count * sizeof(uint16_t));
        for (size_t i = 0; i < grants.count; i++) {
            row->keys[i] = grants.list[i].pkey |
                           (grants.list[i].membership > MEMBERSHIP_LIMITED ? MAD_PKEY_FULL : 0);
        }
        table_put(&goal.pkeys, address->guid, row);
    }
    bool isolates = plan_closes_to_newcomers(fabric) || isolation_exists(&goal);
    table_free(goal.pkeys);
    grants_close(&grants);
    return isolates;
}

static void decide(struct plan *plan)
{
    struct fabric *draft = &plan->draft;
    const struct fabric *before = &plan->before;
    bool isolates = fabric_guard(draft)->isolates;
    if (before->guard == NULL || fabric_needs_plan(before) ||
        !table_equal(before->pkeys, draft->pkeys) ||
        table_count(before->addresses) != table_count(draft->addresses) ||
        table_count(before->nodes) != table_count(draft->nodes)) {
        isolates = plan_closes_to_newcomers(draft) || isolation_exists(draft);
    }
    forget_stopped_managers(plan);
    /* The seed is there from the first plan on, so that every member and every backup has it. */
    struct fabric_guard *guard = fabric_edit_guard(draft);
    guard->isolates = isolates;
    guard->gives_keys = guard_wants_keys(draft);
    if (guard_state(draft) != guard_state(before) ||
        (isolates && guard->gives_keys != fabric_guard(before)->gives_keys)) {
        fabric_add_event(draft, plan->now_s, "guard", 0, "%s",
                         guard_state_text(guard_state(draft)));
    }
}

/* A manager that stands by with the keys could not follow a change. */
static bool may_replace_keys(const struct fabric *fabric)
{
    TABLE_FOREACH (struct fabric_allowed_manager, manager, fabric->allowed_managers) {
        if (manager->has_keys) {
            return false;
        }
    }
    return fabric_guard(fabric)->protection > 0;
}

/* Returns whether the port has shown its key to anybody who asked, and so gets another. */
static bool give_key(struct fabric *draft, const struct fabric_port *port)
{
    const struct fabric_port_m_key *row = table_get(draft->port_m_keys, port->guid);
    uint64_t key = guard_port_key(draft, port->guid), found = port->info.m_key;
    if (row == NULL) {
        guard_put_port_key(draft, port->guid, key);
    }
    if (found == 0 || (found == key && port->info.m_key_protection > 0) ||
        !may_replace_keys(draft)) {
        return false;
    }
    /* A master whose state we lack may have replaced it already. */
    uint64_t next = guard_derive_key(fabric_guard(draft), port->guid, key);
    if (found == key || found == next) {
        guard_put_port_key(draft, port->guid, next);
    }
    return found == key;
}

static void give_keys(struct plan *plan)
{
    struct fabric *draft = &plan->draft;
    size_t n_exposed = 0;
    uint64_t guid = 0;
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        if (fabric_port_of(draft, port->guid) == port && give_key(draft, port)) {
            guid = n_exposed++ == 0 ? port->guid : 0;
        }
    }
    if (n_exposed > 0) {
        fabric_add_event(draft, plan->now_s, "guard", guid,
                         "%zu ports were at protection level 0, and get new M_Keys", n_exposed);
    }
}

/* Packets for a port, with its key, may have reached the one that has taken its place. */
static void replace_strayed_key(struct plan *plan, uint64_t guid, uint64_t finder)
{
    struct fabric *draft = &plan->draft;
    const struct fabric_port_m_key *row = table_get(draft->port_m_keys, guid);
    if (guid != finder && row != NULL && fabric_guard(draft)->gives_keys &&
        row->m_key == guard_port_key(&plan->before, guid) && may_replace_keys(draft)) {
        guard_put_port_key(draft, guid, guard_derive_key(fabric_guard(draft), guid, row->m_key));
        fabric_add_event(draft, plan->now_s, "guard", guid,
                         GUID_FMT " gets a new M_Key, since " GUID_FMT " has taken its place", guid,
                         finder);
    }
}

static void note_moved_cables(void *ctx, uint64_t key, const void *old_row, const void *new_row)
{
    struct plan *plan = ctx;
    const struct fabric_node *old = old_row, *new = new_row;
    (void)key;
    for (unsigned i = 1; old != NULL && new != NULL &&i <= MIN(old->n_ports, new->n_ports); i++) {
        const struct fabric_port *was = fabric_peer(&plan->before, &old->ports[i]);
        const struct fabric_port *is = fabric_peer(&plan->draft, &new->ports[i]);
        if (was != NULL && is != NULL) {
            replace_strayed_key(plan, fabric_end_port(was)->guid, fabric_end_port(is)->guid);
        }
    }
}

static void note_neighbours(struct plan *plan)
{
    struct fabric *draft = &plan->draft;
    TABLE_FOREACH (struct fabric_node, node, draft->nodes) {
        for (unsigned i = 1; i <= node->n_ports; i++) {
            const struct fabric_port *peer = fabric_peer(draft, &node->ports[i]);
            uint64_t near = fabric_end_port(&node->ports[i])->guid;
            const struct fabric_neighbour *guessed =
                table_get(plan->before.neighbours, fabric_port_key(near, i));
            if (peer != NULL && guessed != NULL && !plan->degraded) {
                replace_strayed_key(plan, guessed->guid, fabric_end_port(peer)->guid);
            }
            if (peer != NULL) {
                guard_put_neighbour(draft, near, i, fabric_end_port(peer)->guid);
            }
        }
    }
}

/* IsSM is enough: a manager that answers nothing, or falsely, is named as well. */
static bool is_intruder(const struct fabric *fabric, uint64_t guid)
{
    return find_manager(fabric, guid) != NULL && table_get(fabric->members, guid) == NULL &&
           !fabric_allows_manager(fabric, guid);
}

static void name_intruders(struct plan *plan)
{
    struct fabric *draft = &plan->draft;
    TABLE_FOREACH (struct fabric_alarm, alarm, plan->before.alarms) {
        if (strcmp(alarm->kind, ALARM_INTRUDER) == 0 && !is_intruder(draft, alarm->guid)) {
            table_remove(&draft->alarms, alarm->id);
        }
    }
    for (size_t i = 0; guard_screens_managers(draft) && i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        if (port->info.capabilities & MAD_CAP_IS_SM && is_intruder(draft, port->guid)) {
            fabric_raise_alarm(
                draft, plan->now_s, ALARM_INTRUDER, port->guid,
                "a manager that is not allowed runs on " GUID_FMT " (%s), at %s port %u",
                port->guid, links_node_name(draft, port->node_guid).text,
                links_node_name(draft, port->number != 0 ? port->peer_guid : port->node_guid).text,
                port->peer_port);
        }
    }
}

void plan_guard(struct plan *plan)
{
    struct fabric *draft = &plan->draft;
    if (!plan->degraded) {
        adopt_shared_key(plan);
    }
    plan_removals(plan);
    if (fabric_format(draft) < GUARD_FORMAT) {
        return;
    }
    if (!plan->degraded) {
        decide(plan);
    }
    if (fabric_guard(draft)->gives_keys) {
        give_keys(plan);
    }
    /* A master that has just begun has sent keys only to ports that it has identified. */
    if (!plan->degraded && !plan->full) {
        table_diff(plan->before.nodes, draft->nodes, note_moved_cables, plan);
    }
    if (fabric_guard(draft)->protection >= FABRIC_REFUSES_GETS) {
        note_neighbours(plan);
    }
    name_intruders(plan);
}
