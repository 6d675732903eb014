/* Promise 3: LIDs stay. */
#include "cluster/promises.h"

/* A device that is swapped while a Set is on its way can get another's LID, but not run with it. */
static bool is_running(const struct sim_port *port)
{
    bool running = port->number != 0 && port->info.state == MAD_PORT_ACTIVE;
    for (unsigned i = 1; port->number == 0 && i <= port->node->info.n_ports; i++) {
        running |= port->node->ports[i].info.state == MAD_PORT_ACTIVE;
    }
    return running;
}

static void check_lid(struct world *world, const struct sim_port *from, const struct sim_port *port)
{
    struct promises *promises = world->promises;
    const uint16_t *given = table_get(promises->lids, port->guid);
    if (promises->lids_may_move || port->node->impostor || !is_running(port) ||
        port->carries_no_data) {
        return;
    }
    /* Only PortStateChange shows a swap, and a degraded master beside the leader may clear it. */
    if (promises->swaps_devices && promises->degraded_set_us != 0 &&
        world_now_us(world) < promises->degraded_set_us + US_PER_S) {
        return;
    }
    if (given != NULL && *given != port->info.lid) {
        world_fail(world, "LIDs stay: %s had %u, and was given %u", port->node->name, *given,
                   port->info.lid);
    } else if (given == NULL && !promises_may_be_degraded(world, from)) {
        *(uint16_t *)table_put(&promises->lids, port->guid, row_new(sizeof(uint16_t))) =
            port->info.lid;
    }
}

static void applied(struct world *world, const struct sim_port *from, const struct sim_port *to,
                    const struct mad_smp *set)
{
    if (set->attribute == UMAD_SM_ATTR_PORT_INFO && to->guid != 0) {
        check_lid(world, from, to);
    }
    if (promises_is_degraded(world, from)) {
        world->promises->degraded_set_us = world_now_us(world);
    }
}

/* With floating_lid, this promise and that of no credit loops between two Sets are not about the
 * members' own ports. */
static void sent(struct machine *machine, uint64_t guid, const struct mad_smp *smp)
{
    (void)guid, (void)smp;
    for (int i = 0; i < machine->world->n_machines; i++) {
        machine->world->machines[i].port->carries_no_data |=
            fabric_settings(member_state(machine->member))->floating_lid;
    }
}

const struct promise_check promise_lids = {.sent = sent, .applied = applied};
