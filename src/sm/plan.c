#include "sm/plan.h"

#include <stdlib.h>

#include "fabric/jobs.h"
#include "sm/plan_pkeys.h"
#include "sm/rejoins.h"

size_t plan_switch_index(const struct plan *plan, uint64_t guid)
{
    const uint64_t *found =
        bsearch(&guid, plan->switches, plan->n_switches, sizeof(guid), table_compare_keys);
    return found != NULL ? (size_t)(found - plan->switches) : SIZE_MAX;
}

const struct fabric_port *plan_end_port(const struct plan *plan, size_t index)
{
    return fabric_port(&plan->draft, plan->end_ports[index].node_guid,
                       plan->end_ports[index].number);
}

const struct finding *plan_finding(const struct plan *plan, const struct fabric_port *port)
{
    return table_get(plan->findings, fabric_port_key(port->node_guid, port->number));
}

static void note_new_cabling(void *ctx, uint64_t key, const void *old_row, const void *new_row)
{
    const struct fabric_node *old = old_row;
    const struct fabric_node *new = new_row;
    bool *changed = ctx;
    (void)key;
    *changed |= old == NULL || new == NULL || old->n_ports != new->n_ports;
    for (unsigned i = 0; !*changed && i <= new->n_ports; i++) {
        *changed = old->ports[i].peer_guid != new->ports[i].peer_guid ||
                   old->ports[i].peer_port != new->ports[i].peer_port;
    }
}

void plan_make(struct plan *plan)
{
    qsort(plan->switches, plan->n_switches, sizeof(*plan->switches), table_compare_keys);
    bool recabled = fabric_needs_plan(&plan->before);
    if (recabled) {
        fabric_edit_orders(&plan->draft)->needs_plan = false;
    }
    bool only_routes = fabric_orders(&plan->before)->needs_plan == FABRIC_NEEDS_ROUTES;
    bool has_news = plan->wake_all || plan->findings != NULL ||
                    plan->n_switches != table_count(plan->before.routes) ||
                    !table_equal(plan->before.nodes, plan->draft.nodes) ||
                    !table_equal(plan->before.members, plan->draft.members);
    if (!has_news && plan_unplanned_ports(plan)) {
        plan->touches_ports = true;
        recabled = false;
    } else if (has_news || (recabled && !only_routes)) {
        plan->touches_ports = true;
        plan_prune(plan);
        plan_cabling(plan);
        plan_settings(plan);
        plan_pkeys(plan);
        plan_lids(plan);
        plan_guard(plan);
        table_diff(plan->before.nodes, plan->draft.nodes, note_new_cabling, &recabled);
        recabled |= !table_equal(plan->before.addresses, plan->draft.addresses);
    }
    recabled |= fabric_expire_jobs(&plan->draft, plan->now_s);
    recabled |= plan_floating(plan);
    plan_hosts(plan);
    if (recabled) {
        plan->rc = plan_routes(plan);
    } else {
        plan->rc = plan_tenant_rings(plan);
    }
    if (plan->rc == 0 && (recabled || plan->memberships_changed)) {
        plan_trees(plan);
    }
    rejoins_plan(plan);
    plan->touches_ports |= plan->to_reregister != NULL || plan->to_tell != NULL ||
                           !table_equal(plan->before.addresses, plan->draft.addresses);
    plan_events(plan);
}

void plan_free(struct plan *plan)
{
    fabric_close(&plan->before);
    fabric_close(&plan->draft);
    fabric_close(&plan->surveyed);
    fabric_close(&plan->recorded);
    table_free(plan->findings);
    table_free(plan->to_reregister);
    table_free(plan->to_tell);
    table_free(plan->strays);
    table_free(plan->witnessed);
    free(plan->switches);
    free(plan->end_ports);
    routing_ledger_free(plan->ledger);
    ring_review_close(&plan->review);
    free(plan);
}
