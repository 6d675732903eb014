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
    table_clear(&tracer->stations);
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

/* A packet on its way. */
struct walk {
    struct station *at; /* NULL once the path has its outcome. */
    const struct fabric_port *to;
    unsigned lid;
    struct limits limits;
    struct fabric_path *path;
};

static void stop(struct walk *walk, enum fabric_path_outcome outcome)
{
    walk->at = NULL;
    walk->path->outcome = outcome;
    walk->path->mtu = walk->limits.mtu;
    walk->path->mbps = walk->limits.mbps;
}

static void hop(struct fabric_tracer *tracer, struct walk *walk)
{
    struct station *at = walk->at;
    struct fabric_path *path = walk->path;
    if (path->end == walk->to || (!at->is_switch && path->n_links > 0)) {
        stop(walk, path->end == walk->to ? FABRIC_PATH_ARRIVES : FABRIC_PATH_STRAYS);
        return;
    }
    unsigned exit = !at->is_switch             ? path->end->number
                    : walk->lid < at->n_routes ? at->routes[walk->lid]
                                               : MAD_LFT_NO_ROUTE;
    if (exit > at->n_ports) {
        stop(walk, FABRIC_PATH_NO_ROUTE);
        return;
    }
    const struct link *link = link_of(tracer, at, exit);
    path->end = &at->node->ports[exit];
    if (link == NULL) {
        stop(walk, FABRIC_PATH_NO_LINK);
        return;
    }
    walk->limits = least(walk->limits, link->limits);
    if (exit == 0) {
        stop(walk, path->end == walk->to ? FABRIC_PATH_ARRIVES : FABRIC_PATH_STRAYS);
    } else if (path->n_links == FABRIC_PATH_MAX_LINKS) {
        stop(walk, FABRIC_PATH_LOOPS);
    } else {
        path->exits[path->n_links++] = path->end;
        path->end = link->peer;
        walk->at = link->next;
        if (walk->lid < walk->at->n_routes) {
            __builtin_prefetch(&walk->at->routes[walk->lid]);
        }
    }
}

static struct walk set_out(struct fabric_tracer *tracer, const struct fabric_port *from,
                           const struct fabric_port *to, unsigned lid, struct fabric_path *path)
{
    path->end = from;
    path->n_links = 0;
    return (struct walk){station_of(tracer, from), to, lid, limits_of(from), path};
}

void fabric_trace(struct fabric_tracer *tracer, const struct fabric_port *from,
                  const struct fabric_port *to, unsigned slid, unsigned dlid,
                  struct fabric_path *out, struct fabric_path *back)
{
    /* Nearly all the time goes into waiting for memory, so the two directions wait together. */
    struct walk walks[] = {set_out(tracer, from, to, dlid, out),
                           set_out(tracer, to, from, slid, back)};
    while (walks[0].at != NULL || walks[1].at != NULL) {
        for (size_t i = 0; i < ARRAY_SIZE(walks); i++) {
            if (walks[i].at != NULL) {
                hop(tracer, &walks[i]);
            }
        }
    }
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
