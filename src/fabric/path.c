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

struct limits {
    uint32_t mbps; /* Zero while no port has said. */
    uint8_t mtu;
};

/* What lies behind a port. Port 0 of a switch leads to itself. */
struct link {
    struct station *next; /* NULL until the link has been looked at. */
    const struct fabric_port *peer;
    struct limits limits;
};

/* A node. Its row is never shared, so it stays where it is. */
struct station {
    const struct fabric_node *node;
    const uint8_t *routes;
    uint16_t n_routes;
    uint8_t n_ports;
    bool is_switch;
    struct link links[];
};

static struct limits least(struct limits a, struct limits b)
{
    return (struct limits){a.mbps == 0 || b.mbps == 0 ? a.mbps | b.mbps : MIN(a.mbps, b.mbps),
                           MIN(a.mtu, b.mtu)};
}

static struct limits limits_of(const struct fabric_port *port)
{
    uint8_t mtu = fabric_port_mtu(port);
    return (struct limits){fabric_port_mbps(port), mad_mtu_bytes(mtu) != 0 ? mtu : LARGEST_MTU};
}

void fabric_tracer_reset(struct fabric_tracer *tracer)
{
    table_free(tracer->stations);
    tracer->stations = NULL;
}

static struct station *station_of(struct fabric_tracer *tracer, const struct fabric_port *port)
{
    struct station *station = (struct station *)table_get(tracer->stations, port->node_guid);
    if (station == NULL) {
        const struct fabric_node *node = fabric_node_of(port);
        const struct fabric_routes *routes = fabric_routes(tracer->fabric, node->guid);
        station = row_new(sizeof(*station) + (node->n_ports + 1) * sizeof(station->links[0]));
        station->node = node;
        station->routes = routes != NULL ? routes->ports : NULL;
        station->n_routes = fabric_routes_size(routes);
        station->n_ports = node->n_ports;
        station->is_switch = fabric_is_switch(node);
        table_put(&tracer->stations, node->guid, station);
    }
    return station;
}

/* Returns NULL if the port has no cable. */
static const struct link *link_of(struct fabric_tracer *tracer, struct station *at, unsigned exit)
{
    struct link *link = &at->links[exit];
    if (link->next == NULL) {
        const struct fabric_port *port = &at->node->ports[exit];
        const struct fabric_port *peer = exit == 0 ? port : fabric_peer(tracer->fabric, port);
        if (peer == NULL) {
            return NULL;
        }
        *link =
            (struct link){station_of(tracer, peer), peer, least(limits_of(port), limits_of(peer))};
    }
    return link;
}

static enum fabric_path_outcome follow(struct fabric_tracer *tracer, const struct fabric_port *to,
                                       unsigned lid, struct fabric_path *path,
                                       struct limits *limits)
{
    struct station *at = station_of(tracer, path->end);
    for (unsigned exit = path->end->number; path->end != to;) {
        if (at->is_switch) {
            exit = lid < at->n_routes ? at->routes[lid] : MAD_LFT_NO_ROUTE;
        } else if (path->n_links > 0) {
            return FABRIC_PATH_STRAYS;
        }
        if (exit > at->n_ports) {
            return FABRIC_PATH_NO_ROUTE;
        }
        const struct link *link = link_of(tracer, at, exit);
        path->end = &at->node->ports[exit];
        if (link == NULL) {
            return FABRIC_PATH_NO_LINK;
        }
        *limits = least(*limits, link->limits);
        if (exit == 0) {
            return path->end == to ? FABRIC_PATH_ARRIVES : FABRIC_PATH_STRAYS;
        }
        if (path->n_links == FABRIC_PATH_MAX_LINKS) {
            return FABRIC_PATH_LOOPS;
        }
        path->exits[path->n_links++] = path->end;
        path->end = link->peer;
        at = link->next;
    }
    return FABRIC_PATH_ARRIVES;
}

void fabric_trace(struct fabric_tracer *tracer, const struct fabric_port *from,
                  const struct fabric_port *to, unsigned lid, struct fabric_path *path)
{
    struct limits limits = limits_of(from);
    path->end = from;
    path->n_links = 0;
    path->outcome = follow(tracer, to, lid, path, &limits);
    path->mtu = limits.mtu;
    path->mbps = limits.mbps;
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
