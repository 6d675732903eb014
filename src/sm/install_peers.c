/*
 * Tells the peers of a running port that has got another LID. Linux keeps a path until its own port
 * has an event, so they would send to the old LID for ever.
 *
 * The state holds a port's old PortInfo until the round is confirmed. So peers are told once for
 * each move, and again by a successor if the round did not end.
 */
#include "fabric/path.h"
#include "fabric/registry.h"
#include "sm/install.h"

static void note_moves(void *ctx, uint64_t guid, const void *old_row, const void *new_row)
{
    const struct fabric_node *old = old_row, *new = new_row;
    (void)guid;
    for (unsigned i = 1; old != NULL && new != NULL &&i <= MIN(old->n_ports, new->n_ports); i++) {
        const struct fabric_port *was = &old->ports[i], *is = &new->ports[i];
        if (fabric_is_end_port(is) && is->guid == was->guid && was->info.state == MAD_PORT_ACTIVE &&
            was->info.lid != 0 && was->info.lid != is->info.lid) {
            table_mark(ctx, is->guid);
        }
    }
}

/* A port without joins has no IPoIB, and so no peer that keeps a path to it. */
static void find_moves(struct round *round)
{
    const struct fabric *draft = &round->draft;
    struct table *moved = NULL;
    table_diff(round->before.nodes, draft->nodes, note_moves, &moved);
    TABLE_FOREACH (struct fabric_membership, member, moved != NULL ? draft->memberships : NULL) {
        const struct fabric_address *address = table_get(moved, member->port_guid) != NULL
                                                   ? fabric_address(draft, member->port_guid)
                                                   : NULL;
        const struct fabric_port *port = fabric_port_at(draft, address);
        if (address == NULL || port == NULL || port->info.lid != address->lid) {
            continue;
        }
        table_remove(&moved, member->port_guid);
        struct fabric_keys keys = fabric_port_keys(draft, port);
        for (size_t i = 0; i < keys.count; i++) {
            bits_set(round->install.moved_keys, keys.keys[i]);
        }
        round->install.has_moves = true;
    }
    table_free(moved);
}

static void tell_if_peer(struct device *device, const struct fabric_port *port)
{
    struct master *master = device->master;
    const uint8_t *moved = master->round.install.moved_keys;
    struct fabric_keys keys = fabric_port_keys(&master->round.draft, port);
    bool is_peer = false;
    for (size_t i = 0; i < keys.count && !is_peer; i++) {
        uint16_t key = keys.keys[i];
        is_peer = (key & MAD_PKEY_DEFAULT) != 0 &&
                  (bits_get(moved, key | MAD_PKEY_FULL) ||
                   (key & MAD_PKEY_FULL && bits_get(moved, key & MAD_PKEY_DEFAULT)));
    }
    if (!is_peer || port->number == 0 || port->info.state != MAD_PORT_ACTIVE) {
        return;
    }
    if (!(port->info.capabilities & MAD_CAP_CLIENT_REREGISTER)) {
        master_warn(master,
                    "port " GUID_FMT " has no ClientReregister, and may keep sending to a LID that "
                    "has moved: restart its IPoIB interface",
                    port->guid);
        return;
    }
    table_mark(&master->to_reregister, port->guid);
    if (install_is_sound(master, port)) {
        install_port_info(master, port);
    }
}

void install_tell_peers(struct device *device)
{
    struct install *install = &device->master->round.install;
    if (!install->knows_moves) {
        install->knows_moves = true;
        find_moves(&device->master->round);
    }
    if (install->has_moves) {
        install_each_end_port(device, tell_if_peer);
    }
}
