/* Promise 6: partitions fail closed. */
#include "cluster/promises.h"
#include "fabric/path.h"

static void check_keys(struct world *world, const struct sim_port *port)
{
    const struct promises *promises = world->promises;
    for (size_t i = 0; promises->may_hold != NULL && i < port->n_pkeys; i++) {
        if (port->pkeys[i] & MAD_PKEY_DEFAULT &&
            !promises->may_hold(promises->ctx, port, port->pkeys[i])) {
            world_fail(world, "partitions fail closed: %s is Active with P_Key %#06x",
                       port->node->name, port->pkeys[i]);
        }
    }
}

static void check_gains(struct world *world, const struct sim_port *from,
                        const struct sim_port *port, bool activates)
{
    struct promises *promises = world->promises;
    const uint16_t *row = table_get(promises->keys, port->guid);
    struct fabric_keys had = {row, row != NULL && !activates ? port->n_pkeys : 0};
    bool may_be_stale = promises_may_be_degraded(world, from) || promises->has_late_keys;
    bool gives_nothing =
        !activates && !promises->has_late_keys && promises_is_degraded(world, from);
    for (size_t i = 0; port->info.state == MAD_PORT_ACTIVE && i < port->n_pkeys; i++) {
        uint16_t key = port->pkeys[i];
        if (key & MAD_PKEY_DEFAULT && key > fabric_key_in(had, key) &&
            (gives_nothing || !promises->may_gain(promises->ctx, port, key, may_be_stale))) {
            world_fail(world, "partitions fail closed: %s %s P_Key %#06x", port->node->name,
                       activates ? "becomes Active with" : "gains", key);
        }
    }
    size_t size = port->n_pkeys * sizeof(*row);
    memcpy(table_put(&promises->keys, port->guid, row_new(size)), port->pkeys, size);
}

static void applied(struct world *world, const struct sim_port *from, const struct sim_port *to,
                    const struct mad_smp *set)
{
    const struct sim_port *host = to->guid != 0 ? to : to->peer;
    if (world->promises->check_access != NULL && host != NULL && host->guid != 0 &&
        host->number != 0 && !host->node->impostor && host->info.state == MAD_PORT_ACTIVE) {
        world->promises->check_access(world->promises->ctx, host,
                                      to == host && promises_activates(set));
    }
    if (to->guid == 0 || to->number == 0 || to->node->impostor) {
        return;
    }
    bool activates = promises_activates(set);
    if (activates) {
        check_keys(world, to);
    }
    if (world->promises->may_gain != NULL &&
        (activates || set->attribute == UMAD_SM_ATTR_PKEY_TABLE)) {
        check_gains(world, from, to, activates);
    }
}

const struct promise_check promise_keys = {.applied = applied};
