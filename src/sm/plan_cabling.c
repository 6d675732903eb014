/*
 * Keeps cables that are not in the cabling plan out of service, if an operator has asked for that.
 *
 * Such a cable is taken out of the draft, so its link stays in Init, and whatever only it leads to
 * stays out of the fabric. A link that is running is never taken down, and a member never cut off.
 */
#include <stdlib.h>

#include "fabric/events.h"
#include "policy/cabling.h"
#include "sm/plan.h"

static bool has_new_link(const struct fabric *draft)
{
    TABLE_FOREACH (struct fabric_node, node, draft->nodes) {
        for (unsigned i = 1; i <= node->n_ports; i++) {
            if (node->ports[i].peer_guid != 0 && node->ports[i].info.state == MAD_PORT_INIT) {
                return true;
            }
        }
    }
    return false;
}

static void add_row(struct table **held, const struct fabric_port *port,
                    const struct fabric_port *peer)
{
    const struct fabric_node *far = fabric_node_of(peer);
    struct fabric_held_cable *row =
        table_add(held, fabric_port_key(port->node_guid, port->number), sizeof(*row));
    row->node_guid = port->node_guid;
    row->port = port->number;
    row->peer_guid = far->guid;
    row->peer_port = peer->number;
    row->peer_port_guid = peer->guid;
    row->peer_type = far->type;
    row->peer_n_ports = far->n_ports;
    fabric_describe(far, row->peer_description);
}

static void consider(struct table **held, const struct fabric *seen, const struct cable_end *end,
                     bool spares_trunks)
{
    const struct fabric_port *ends[2] = {fabric_port(seen, end->guid, end->port)};
    ends[1] = fabric_peer(seen, ends[0]);
    bool is_trunk = true;
    for (size_t i = 0; i < 2; i++) {
        if (ends[i]->info.state > MAD_PORT_INIT ||
            table_get(seen->members, ends[i]->guid) != NULL) {
            return;
        }
        is_trunk &= fabric_is_switch(fabric_node_of(ends[i]));
    }
    for (size_t i = 0; i < 2 && !(is_trunk && spares_trunks); i++) {
        if (fabric_is_switch(fabric_node_of(ends[i]))) {
            add_row(held, ends[i], ends[1 - i]);
        }
    }
}

/* Takes the cables out of the draft, and then whatever is no longer connected. */
static void hold(struct plan *plan, const struct fabric *seen, const struct cabling_report *report,
                 bool spares_trunks)
{
    struct fabric *draft = &plan->draft;
    bool has_cut = false;
    table_clear(&draft->held_cables);
    for (size_t i = 0; i < report->count; i++) {
        const struct cabling_problem *problem = &report->problems[i];
        if (problem->kind <= CABLING_EXTRA) {
            consider(&draft->held_cables, seen, &problem->cable[0], spares_trunks);
        }
        if (problem->kind == CABLING_SWAPPED) {
            consider(&draft->held_cables, seen, &problem->other, spares_trunks);
        }
    }
    TABLE_FOREACH (struct fabric_held_cable, row, draft->held_cables) {
        const struct fabric_port *port = fabric_port(draft, row->node_guid, row->port);
        if (port != NULL && port->peer_guid != 0) {
            struct fabric_port *edited = fabric_edit_port(draft, row->node_guid, row->port);
            edited->peer_guid = edited->peer_port = 0;
            has_cut = true;
        }
    }
    if (has_cut) {
        plan->n_end_ports = 0;
        plan_prune(plan);
    }
}

static size_t count_members(const struct plan *plan)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        count += table_get(plan->draft.members, plan_end_port(plan, i)->guid) != NULL;
    }
    return count;
}

/* Forgets the held cables that have been pulled out, have come up, or are out of reach. */
static void drop_stale_rows(struct fabric *draft)
{
    struct table *rows = table_share(draft->held_cables);
    TABLE_FOREACH (struct fabric_held_cable, row, rows) {
        const struct fabric_port *port = fabric_port(draft, row->node_guid, row->port);
        if (port == NULL || port->peer_guid != 0 || port->info.state != MAD_PORT_INIT) {
            table_remove(&draft->held_cables, row->id);
        }
    }
    table_free(rows);
}

static void enforce(struct plan *plan)
{
    struct fabric seen = {0}, whole = {0};
    struct cable_plan cables = cable_plan_load(&plan->draft);
    size_t n_members = count_members(plan), n_switches = plan->n_switches;
    uint64_t *switches = xcalloc(n_switches + 1, sizeof(*switches));
    memcpy(switches, plan->switches, n_switches * sizeof(*switches));
    fabric_assign(&whole, &plan->draft);
    fabric_assign(&seen, &plan->draft);
    cable_plan_show_held(&seen);
    struct cabling_report report = cabling_compare(&cables, &seen);
    hold(plan, &seen, &report, false);
    if (count_members(plan) < n_members) {
        fabric_assign(&plan->draft, &whole);
        memcpy(plan->switches, switches, n_switches * sizeof(*switches));
        plan->n_switches = n_switches;
        plan->n_end_ports = 0;
        plan_prune(plan);
        hold(plan, &seen, &report, true);
    }
    drop_stale_rows(&plan->draft);
    free(report.problems);
    free(switches);
    fabric_close(&seen);
    fabric_close(&whole);
    cable_plan_close(&cables);
}

static void note_row(void *ctx, uint64_t key, const void *old_row, const void *new_row)
{
    struct plan *plan = ctx;
    const struct fabric_held_cable *old = old_row, *new = new_row;
    (void)key;
    if (new != NULL && (old == NULL || old->peer_guid != new->peer_guid) &&
        (new->node_guid < new->peer_guid ||
         !cable_plan_holds(&plan->draft, new->peer_guid, new->peer_port))) {
        fabric_add_event(&plan->draft, plan->now_s, "cabling", new->node_guid,
                         "the cable from " GUID_FMT " port %u to " GUID_FMT
                         " (%s) port %u is unplanned, and stays out of service",
                         new->node_guid, new->port, new->peer_guid, new->peer_description,
                         new->peer_port);
    }
}

void plan_cabling(struct plan *plan)
{
    struct fabric *draft = &plan->draft;
    if (draft->cabling_enforced == NULL || draft->cable_plan == NULL ||
        fabric_orders(draft)->mode != FABRIC_COMPETING) {
        table_clear(&draft->held_cables);
        return;
    }
    drop_stale_rows(draft);
    if (draft->held_cables != NULL || has_new_link(draft)) {
        enforce(plan);
    }
    struct table *held = table_share(draft->held_cables);
    table_diff(plan->before.held_cables, held, note_row, plan);
    table_free(held);
}
