#include "fabric/path.h"

#include "base/util.h"
#include "mad/rate.h"

enum { LARGEST_MTU = 5 };

uint8_t fabric_port_mtu(const struct fabric_port *port)
{
    const struct mad_port_info *info = &port->info;
    /* NeighborMTU means nothing on a switch's port 0, or before the link has been configured. */
    bool is_set = port->number != 0 && info->state >= MAD_PORT_ARMED && info->neighbor_mtu != 0;
    return is_set ? MIN(info->neighbor_mtu, info->mtu_cap) : info->mtu_cap;
}

uint32_t fabric_port_mbps(const struct fabric_port *port)
{
    return mad_link_mbps(&port->info, fabric_capabilities(port));
}

static void reach(struct fabric_path *path, const struct fabric_port *port)
{
    uint8_t mtu = fabric_port_mtu(port);
    uint32_t mbps = fabric_port_mbps(port);
    path->end = port;
    if (mtu != 0 && mtu < path->mtu) {
        path->mtu = mtu;
    }
    if (mbps != 0 && (mbps < path->mbps || path->mbps == 0)) {
        path->mbps = mbps;
    }
}

static enum fabric_path_outcome follow(const struct fabric *fabric, const struct fabric_port *to,
                                       unsigned lid, struct fabric_path *path)
{
    while (path->end != to) {
        const struct fabric_node *node = fabric_node_of(path->end);
        if (fabric_is_switch(node)) {
            unsigned exit = fabric_exit_port(fabric_routes(fabric, node->guid), lid);
            if (exit > node->n_ports) {
                return FABRIC_PATH_NO_ROUTE;
            }
            reach(path, &node->ports[exit]);
            if (exit == 0) {
                return path->end == to ? FABRIC_PATH_ARRIVES : FABRIC_PATH_STRAYS;
            }
        } else if (path->n_links > 0) {
            return FABRIC_PATH_STRAYS;
        }
        const struct fabric_port *peer = fabric_peer(fabric, path->end);
        if (peer == NULL) {
            return FABRIC_PATH_NO_LINK;
        }
        if (path->n_links == FABRIC_PATH_MAX_LINKS) {
            return FABRIC_PATH_LOOPS;
        }
        path->exits[path->n_links++] = path->end;
        reach(path, peer);
    }
    return FABRIC_PATH_ARRIVES;
}

void fabric_trace(const struct fabric *fabric, const struct fabric_port *from,
                  const struct fabric_port *to, unsigned lid, struct fabric_path *path)
{
    path->mtu = LARGEST_MTU;
    path->mbps = 0;
    path->n_links = 0;
    reach(path, from);
    path->outcome = follow(fabric, to, lid, path);
}

struct fabric_keys fabric_port_keys(const struct fabric *fabric, const struct fabric_port *port)
{
    if (fabric_is_end_port(port)) {
        return fabric_keys(table_get(fabric->pkeys, port->guid));
    }
    const struct fabric_port *peer = fabric_peer(fabric, port);
    bool faces_host = peer != NULL && fabric_is_end_port(peer);
    return fabric_keys(faces_host ? table_get(fabric->switch_pkeys, peer->guid) : NULL);
}

static unsigned partition_of(uint16_t pkey)
{
    return pkey & MAD_PKEY_DEFAULT;
}

uint16_t fabric_key_in(struct fabric_keys keys, uint16_t pkey)
{
    uint16_t found = 0;
    for (size_t i = 0; i < keys.count && partition_of(pkey) != 0; i++) {
        if (partition_of(keys.keys[i]) == partition_of(pkey)) {
            found |= keys.keys[i];
        }
    }
    return found;
}

static uint16_t next_key(struct fabric_keys ours, struct fabric_keys theirs, uint16_t after,
                         bool needs_full)
{
    uint16_t best = 0;
    for (size_t i = 0; i < ours.count; i++) {
        uint16_t key = ours.keys[i];
        if (partition_of(key) > partition_of(after) &&
            (best == 0 || partition_of(key) < partition_of(best))) {
            uint16_t other = fabric_key_in(theirs, key);
            best = other != 0 && (!needs_full || (key | other) & MAD_PKEY_FULL) ? key : best;
        }
    }
    return fabric_key_in(ours, best);
}

uint16_t fabric_next_shared_key(struct fabric_keys ours, struct fabric_keys theirs, uint16_t after)
{
    return next_key(ours, theirs, after, true);
}

uint16_t fabric_next_path_key(const struct fabric *fabric, const struct fabric_port *from,
                              const struct fabric_port *to, uint16_t after)
{
    return next_key(fabric_port_keys(fabric, from), fabric_port_keys(fabric, to), after,
                    from != to);
}
