/*
 * When the partition policy counts as stale, and when it no longer does (policy/hold.h).
 *
 * A hold begins at the first reading after a restore or after a foreign master. It ends with the
 * operator's word, or once every known port has been found with just what the policy gives it.
 */
#include "fabric/alarms.h"
#include "fabric/guard.h"
#include "fabric/path.h"
#include "policy/hold.h"
#include "sm/plan_pkeys.h"

/* Whether 'a' gives more in some partition than 'b' does. */
static bool exceeds(struct fabric_keys a, struct fabric_keys b)
{
    for (size_t i = 0; i < a.count; i++) {
        if (a.keys[i] & MAD_PKEY_DEFAULT && a.keys[i] > fabric_key_in(b, a.keys[i])) {
            return true;
        }
    }
    return false;
}

/* A degraded master keeps keys from ports, but never gives a new one. */
static bool differs(const struct plan *plan, struct fabric_keys found, const struct table *given,
                    uint64_t guid)
{
    struct fabric_keys keys = fabric_keys(table_get(given, guid));
    return exceeds(found, keys) || (!plan->after_degraded && exceeds(keys, found));
}

/* Whether a running port shows the hand of a manager that has left no other trace. A host can alter
 * its own table, but not that of its switch port. */
static bool was_changed(const struct plan *plan, const struct fabric_port *port)
{
    const struct finding *finding = plan_finding(plan, port);
    const struct fabric_port *facing = fabric_peer(&plan->draft, port);
    /* Work on a port is forgotten when it goes out of reach. */
    if (finding == NULL || !finding->running || fabric_node_of(port)->partition_cap == 0 ||
        table_get(plan->before.work, port->node_guid) != NULL ||
        fabric_port_at(&plan->before, fabric_address(&plan->before, port->guid)) == NULL ||
        !differs(plan, (struct fabric_keys){finding->keys, finding->n_keys}, plan->before.pkeys,
                 port->guid)) {
        return false;
    }
    return facing == NULL || !finding->has_switch_keys ||
           !(facing->info.enforce_inbound || facing->info.enforce_outbound) ||
           differs(plan,
                   (struct fabric_keys){finding->keys + finding->n_keys, finding->n_switch_keys},
                   plan->before.switch_pkeys, port->guid);
}

/* Whether a switch has lost its M_Key without a reboot. No host can do that, but OpenSM does. */
static bool was_unlocked(const struct plan *plan, const struct fabric_port *port)
{
    const struct finding *finding = plan_finding(plan, port);
    const struct fabric_port *known = fabric_port(&plan->before, port->node_guid, 0);
    return port->number == 0 && finding != NULL && finding->running && port->info.m_key == 0 &&
           port->info.m_key_protection == 0 && known != NULL && known->info.m_key != 0 &&
           fabric_guard(&plan->before)->gives_keys && !fabric_needs_plan(&plan->before) &&
           table_get(plan->before.work, port->node_guid) == NULL;
}

const char *plan_find_doubt(const struct plan *plan)
{
    const struct fabric_hold *hold = table_get(plan->before.hold, 0);
    if (plan->degraded || hold_is_all_decided(&plan->before)) {
        return NULL;
    }
    if (hold != NULL && !hold_has_begun(&plan->before)) {
        return hold->reason; /* No master has looked at the fabric since it was put there. */
    }
    if (plan->after_rival) {
        return HOLD_AFTER_RIVAL;
    }
    for (size_t i = 0; plan->full && !plan->after_intruder && i < plan->n_end_ports; i++) {
        if (was_unlocked(plan, plan_end_port(plan, i))) {
            return HOLD_AFTER_RIVAL;
        }
        if (was_changed(plan, plan_end_port(plan, i))) {
            return "tables were changed while the cluster was down";
        }
    }
    return NULL;
}

void plan_begin_hold(struct plan *plan, const char *reason)
{
    struct hold_notes notes = {0};
    struct table *ports = hold_list_ports(&plan->draft);
    for (struct table_cursor at = {0}; table_next(ports, &at) != NULL;) {
        hold_note_unread(&notes, at.key);
    }
    table_free(ports);
    fabric_put_hold(&plan->draft, reason);
    hold_age_notes(&plan->draft, HOLD_BEGUN);
    hold_add_notes(&plan->draft, &notes);
}

static void review_hold(struct plan *plan, size_t n_differing)
{
    struct fabric *draft = &plan->draft;
    struct table *ports = hold_list_ports(draft);
    struct grants policy = {0}, held = {0};
    size_t n_off = 0;
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        uint64_t guid = plan_end_port(plan, i)->guid;
        n_off += hold_is_unread(draft, guid);
        table_remove(&ports, guid);
    }
    for (struct table_cursor at = {0}; table_next(ports, &at) != NULL;) {
        const struct fabric_address *address = fabric_address(draft, at.key);
        grants_for_port(&policy, draft, at.key, grants_node_type(draft, address));
        hold_grants(&held, &policy, draft, at.key, hold_table(draft, at.key));
        /* One that is only out of reach may be running with keys that the policy lacks. */
        n_off += !grants_equal(&policy, &held) ||
                 (address != NULL && address->node_guid != 0 && hold_is_unread(draft, at.key));
    }
    table_free(ports);
    grants_close(&policy);
    grants_close(&held);
    if (n_differing + n_off == 0) {
        hold_end(draft);
        return;
    }
    fabric_raise_alarm(draft, plan->now_s, ALARM_KEYS_HELD, 0,
                       "%s: %zu port%s other P_Keys than the policy gives, and %zu %s off. See "
                       "qsmctl partition diff, and then confirm or adopt",
                       ((const struct fabric_hold *)table_get(draft->hold, 0))->reason, n_differing,
                       n_differing == 1 ? " has" : "s have", n_off, n_off == 1 ? "is" : "are");
}

/* A degraded master gives the M_Keys back, so the next leader must hear from it that they went. */
static void pass_on_doubt(struct plan *plan)
{
    for (size_t i = 0; plan->full && !plan->after_intruder && i < plan->n_end_ports; i++) {
        if (!plan->after_rival && was_unlocked(plan, plan_end_port(plan, i))) {
            ((struct fabric_master *)table_edit(&plan->draft.master, 0))->after_rival =
                HOLD_FOUND_UNLOCKED;
        }
    }
}

void plan_settle_hold(struct plan *plan, size_t n_differing)
{
    if (plan->degraded) {
        pass_on_doubt(plan);
        return;
    }
    if (plan->draft.hold != NULL && grants_exist(&plan->draft)) {
        review_hold(plan, n_differing);
    } else {
        hold_end(&plan->draft);
    }
    /* A takeover that is cut short is begun again, and must find the decisions again. */
    if (plan->full && hold_has_new_decisions(&plan->draft)) {
        fabric_edit_orders(&plan->draft)->needs_plan = true;
    } else if (hold_has_notes(&plan->draft)) {
        hold_age_notes(&plan->draft, HOLD_PLANNED);
    }
}
