/* Chooses how each host hears of its master (announce.h), and whether the members' LIDs float. */
#include "fabric/events.h"
#include "fabric/floating.h"
#include "fabric/hosts.h"
#include "fabric/inventory.h"
#include "sm/announce.h"
#include "sm/plan.h"

#define ALARM_STILL "floating_lid"

/* A port that has been down may have other firmware, or another system, behind it now. */
static void forget_restarted_hosts(struct plan *plan)
{
    TABLE_FOREACH (struct fabric_host, host, plan->before.hosts) {
        const struct fabric_port *port = fabric_port_of(&plan->draft, host->guid);
        if (port == NULL || port->info.state != MAD_PORT_ACTIVE || plan->after_rival) {
            table_remove(&plan->draft.hosts, host->guid);
        }
    }
}

static void distrust_strays(struct plan *plan)
{
    for (struct table_cursor at = {0}; table_next(plan->strays, &at) != NULL;) {
        if (fabric_host_follows(&plan->draft, at.key)) {
            char name[MAD_SMP_DATA_SIZE + 1];
            fabric_put_host(&plan->draft, at.key, false);
            table_mark(&plan->to_reregister, at.key);
            fabric_add_event(
                &plan->draft, plan->now_s, "port", at.key,
                "port " GUID_FMT " (%s) still asks a former master: it gets "
                "ClientReregister, now and at every takeover",
                at.key,
                fabric_describe(fabric_node_of(fabric_port_of(&plan->draft, at.key)), name));
        }
    }
}

/* A port that is away needs it anew if it comes back Active. */
static void record_pending(struct plan *plan)
{
    struct table *pending = table_share(plan->to_reregister);
    for (struct table_cursor at = {0}; table_next(pending, &at) != NULL;) {
        if (fabric_port_of(&plan->draft, at.key) == NULL) {
            table_remove(&plan->to_reregister, at.key);
        }
    }
    table_free(pending);
    /* The successor of a master that has yet to read the whole fabric sends it to all. */
    if (!plan->full) {
        fabric_set_reregistrations(&plan->draft, plan->to_reregister);
    }
}

/* This need not be recorded, since the successor of an unfinished takeover tells everybody too. */
static void tell_everybody(struct plan *plan)
{
    uint8_t slot = fabric_master(&plan->draft)->pkey_mark % ANNOUNCE_SLOTS;
    TABLE_FOREACH (struct fabric_address, address, plan->draft.addresses) {
        const struct fabric_port *port = fabric_port_at(&plan->draft, address);
        if (port == NULL || table_get(plan->to_reregister, port->guid) != NULL) {
            continue;
        }
        if (fabric_host_follows(&plan->draft, port->guid) &&
            announce_block(&plan->before, port) != 0 && announce_block(&plan->draft, port) != 0) {
            announce_gently(&plan->to_tell, port->guid, slot);
        } else {
            table_mark(&plan->to_reregister, port->guid);
        }
    }
}

static void learn_names(struct plan *plan)
{
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        inventory_learn(&plan->draft, plan_end_port(plan, i), plan->now_s);
    }
}

void plan_hosts(struct plan *plan)
{
    if (!plan->degraded && fabric_format(&plan->draft) >= 2) {
        learn_names(plan);
    }
    if (plan->n_end_ports > 0) {
        forget_restarted_hosts(plan);
    }
    distrust_strays(plan);
    record_pending(plan);
    if (plan->announces) {
        tell_everybody(plan);
    }
}

bool plan_floating(struct plan *plan)
{
    struct fabric *draft = &plan->draft;
    struct error why;
    bool is_wanted = fabric_settings(draft)->floating_lid;
    if (is_wanted && fabric_check_floating(draft, &why) < 0) {
        fabric_raise_alarm(draft, plan->now_s, ALARM_STILL, 0,
                           "the members' LIDs keep still in spite of floating_lid, because %s",
                           why.text);
        return false;
    }
    fabric_clear_alarm(draft, ALARM_STILL, 0);
    if (!is_wanted || plan->degraded) {
        return false;
    }
    /* A member that came later is brought to the others, if that disturbs no host. */
    struct table *old = table_share(draft->addresses);
    fabric_gather_members(draft, false);
    bool has_moved = !table_equal(old, draft->addresses);
    table_free(old);
    return has_moved;
}
