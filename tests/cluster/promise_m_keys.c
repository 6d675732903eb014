/* One port's M_Key is never sent to another. */
#include "base/log.h"
#include "cluster/promises.h"
#include "fabric/guard.h"

enum { MAX_PORTS = 200 }; /* Looking through more for every packet would be too slow. */

/* The end port that a directed route leads to just now, or NULL. */
static const struct sim_port *follow(const struct sim_port *port, const struct mad_smp *smp)
{
    for (unsigned hop = 1; hop <= smp->hop_count; hop++) {
        unsigned exit = smp->initial_path[hop];
        if (exit > port->node->info.n_ports || (hop > 1 && !sim_is_switch(port->node)) ||
            !sim_link_up(&port->node->ports[exit])) {
            return NULL;
        }
        port = port->node->ports[exit].peer;
    }
    return sim_is_switch(port->node) ? &port->node->ports[0] : port;
}

static void sent(struct machine *machine, uint64_t guid, const struct mad_smp *smp)
{
    const struct table *keys = member_state(machine->member)->port_m_keys;
    (void)guid;
    if (smp->m_key == 0 || smp->mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
        table_count(keys) > MAX_PORTS || machine->world->promises->swaps_devices) {
        return;
    }
    const struct sim_port *target = follow(machine->port, smp);
    TABLE_FOREACH (struct fabric_port_m_key, row, target != NULL ? keys : NULL) {
        if ((row->m_key == smp->m_key || row->old_m_key == smp->m_key) &&
            (row->guid != target->guid || target->node->impostor)) {
            world_fail(machine->world, "the M_Key of " GUID_FMT " is sent to %s", row->guid,
                       target->node->name);
        }
    }
}

const struct promise_check promise_m_keys = {.sent = sent};
