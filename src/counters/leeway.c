#include "counters/leeway.h"

#include <stdlib.h>

#include "base/util.h"
#include "fabric/links.h"
#include "fabric/path.h"

enum { QDR_LANE_MBPS = 10000 };

double leeway_capacity(const struct fabric_port *port)
{
    double mbps = fabric_port_mbps(port);
    /* Up to QDR a link's nominal speed counts ten bits for each byte. */
    unsigned bits = mbps <= links_lanes(port) * QDR_LANE_MBPS ? 10 : 8;
    return mbps * 1e6 / bits / MAD_PM_WORD_BYTES;
}

static bool is_trunk(const struct fabric *fabric, const struct fabric_port *port)
{
    const struct fabric_port *peer = fabric_peer(fabric, port);
    return peer != NULL && fabric_is_switch(fabric_node_of(peer));
}

static bool is_usable(const struct fabric *fabric, const struct fabric_port *port)
{
    return is_trunk(fabric, port) && port->info.state == MAD_PORT_ACTIVE &&
           !fabric_is_drained(fabric, port);
}

bool leeway_has_other_way(const struct fabric *fabric, const struct fabric_port *port)
{
    uint64_t *queue = xcalloc(table_count(fabric->nodes), sizeof(*queue));
    struct table *seen = NULL;
    size_t count = 0;
    table_mark(&seen, queue[count++] = port->node_guid);
    for (size_t i = 0; i < count && table_get(seen, port->peer_guid) == NULL; i++) {
        const struct fabric_node *node = fabric_node(fabric, queue[i]);
        for (const struct fabric_port *other = node->ports + 1;
             other <= node->ports + node->n_ports; other++) {
            if (other != port && table_get(seen, other->peer_guid) == NULL &&
                is_usable(fabric, other)) {
                table_mark(&seen, queue[count++] = other->peer_guid);
            }
        }
    }
    bool found = table_get(seen, port->peer_guid) != NULL;
    table_free(seen);
    free(queue);
    return found;
}

static bool leads_up(const struct fabric *fabric, const struct fabric_port *port)
{
    const struct fabric_routes *near = fabric_routes(fabric, port->node_guid);
    const struct fabric_routes *far = fabric_routes(fabric, port->peer_guid);
    return near != NULL && far != NULL && far->rank < near->rank;
}

/* In a tree, only the other cables that lead up can take over from one that does. */
static bool has_room_at(const struct fabric *fabric, const struct readings *readings,
                        const struct fabric_port *port)
{
    const struct fabric_node *node = fabric_node_of(port);
    const struct fabric_port *end = node->ports + node->n_ports + 1;
    bool only_up = false;
    for (const struct fabric_port *other = node->ports + 1; other < end; other++) {
        only_up |= other != port && leads_up(fabric, port) && leads_up(fabric, other);
    }
    double cabled = 0, left = 0, sent = 0, received = 0;
    for (const struct fabric_port *other = node->ports + 1; other < end; other++) {
        if (is_trunk(fabric, other) && (!only_up || leads_up(fabric, other))) {
            const struct port_reading *reading = readings_port(readings, node->guid, other->number);
            cabled += leeway_capacity(other);
            left += other != port && is_usable(fabric, other) ? leeway_capacity(other) : 0;
            sent += MAX(readings_rate(reading, MEASURE_SENT), 0);
            received += MAX(readings_rate(reading, MEASURE_RECEIVED), 0);
        }
    }
    return 2 * left >= cabled && MAX(sent, received) <= left;
}

bool leeway_has_room(const struct fabric *fabric, const struct readings *readings,
                     const struct fabric_port *port)
{
    return has_room_at(fabric, readings, port) &&
           has_room_at(fabric, readings, fabric_peer(fabric, port));
}
