#include "fabric/links.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "fabric/port_rules.h"
#include "mad/rate.h"

enum { WIDTH_1X = 1, WIDTH_4X = 2, SPEED_SDR = 1, SDR_MBPS = 2500 };

const char *links_health_name(enum link_health health)
{
    static const char *const names[] = {"up", "inactive", "degraded", "failed", "disabled"};
    return names[health];
}

static uint32_t mbps_of(const struct fabric_port *port)
{
    return port->info.state > MAD_PORT_DOWN ? mad_link_mbps(&port->info, fabric_capabilities(port))
                                            : 0;
}

unsigned links_lanes(const struct fabric_port *port)
{
    struct mad_port_info slowest = {.width_active = port->info.width_active,
                                    .speed_active = SPEED_SDR};
    return mbps_of(port) != 0 ? mad_link_mbps(&slowest, 0) / SDR_MBPS : 0;
}

const char *links_speed_name(const struct fabric_port *port)
{
    static const struct {
        uint32_t lane_mbps;
        const char *name;
    } speeds[] = {{2500, "SDR"},  {5000, "DDR"},  {10000, "QDR"},  {14000, "FDR"},
                  {25000, "EDR"}, {50000, "HDR"}, {100000, "NDR"}, {200000, "XDR"}};
    for (size_t i = 0; mbps_of(port) != 0 && i < ARRAY_SIZE(speeds); i++) {
        if (mbps_of(port) == speeds[i].lane_mbps * links_lanes(port)) {
            return speeds[i].name;
        }
    }
    return "";
}

static uint8_t highest_bit(unsigned mask)
{
    return mask != 0 ? 1U << (31 - __builtin_clz(mask)) : 0;
}

/* The best that both ends say they can do. Wider than 4x is not expected of any cable. */
static uint32_t supported_mbps(const struct fabric_port *a, const struct fabric_port *b)
{
    bool can_4x = a->info.width_supported & b->info.width_supported & WIDTH_4X;
    struct mad_port_info best = {
        .width_active =
            can_4x || a->info.width_active == WIDTH_1X ? WIDTH_4X : a->info.width_active,
        .speed_active = highest_bit(a->info.speed_supported & b->info.speed_supported),
        .extended_speed_active =
            highest_bit(a->info.extended_speed_supported & b->info.extended_speed_supported),
        .extended_speeds2 = a->info.extended_speeds2 & b->info.extended_speeds2 & MAD_XDR_SUPPORTED
                                ? MAD_XDR_ACTIVE
                                : 0,
    };
    return mad_link_mbps(&best, fabric_capabilities(a) & fabric_capabilities(b));
}

static uint32_t fastest_mbps(const struct fabric_node *node)
{
    uint32_t fastest = 0;
    for (unsigned i = 1; i <= node->n_ports; i++) {
        uint32_t mbps = node->ports[i].peer_guid != 0 ? mbps_of(&node->ports[i]) : 0;
        fastest = MAX(fastest, mbps);
    }
    return fastest;
}

static struct link judge(const struct fabric_port *a, const struct fabric_port *b, uint32_t fastest)
{
    struct link link = {.guids = {a->node_guid, b->node_guid},
                        .ports = {a->number, b->number},
                        .mbps = mbps_of(a),
                        .lanes = links_lanes(a),
                        .expected_mbps = supported_mbps(a, b)};
    /* Two switches that both have faster cables should have no slower one between them. */
    if (link.mbps < fastest && fabric_is_switch(fabric_node_of(a)) &&
        fabric_is_switch(fabric_node_of(b))) {
        uint32_t theirs = fastest_mbps(fabric_node_of(b));
        link.expected_mbps = MAX(link.expected_mbps, MIN(fastest, theirs));
    }
    link.expected_mbps = MAX(link.expected_mbps, link.mbps);
    link.health = a->info.state != MAD_PORT_ACTIVE || b->info.state != MAD_PORT_ACTIVE
                      ? LINK_INACTIVE
                  : link.mbps != 0 && link.mbps < link.expected_mbps ? LINK_DEGRADED
                                                                     : LINK_UP;
    return link;
}

struct link links_judge(const struct fabric_port *a, const struct fabric_port *b)
{
    return judge(a, b, fastest_mbps(fabric_node_of(a)));
}

struct link links_at(const struct fabric *fabric, const struct fabric_port *port)
{
    return judge(port, fabric_peer(fabric, port), fastest_mbps(fabric_node_of(port)));
}

static int compare_links(const void *a, const void *b)
{
    const struct link *x = a, *y = b;
    return x->guids[0] != y->guids[0] ? order_of(x->guids[0], y->guids[0])
                                      : x->ports[0] - y->ports[0];
}

struct link *links_list(const struct fabric *fabric, size_t *count)
{
    size_t capacity = 0;
    struct link *links = xgrow(NULL, 0, &capacity, sizeof(*links));
    *count = 0;
    TABLE_FOREACH (struct fabric_node, node, fabric->nodes) {
        uint32_t fastest = fastest_mbps(node);
        for (unsigned i = 1; i <= node->n_ports; i++) {
            const struct fabric_port *peer = fabric_peer(fabric, &node->ports[i]);
            if (peer != NULL && (peer->node_guid > node->guid ||
                                 (peer->node_guid == node->guid && peer->number > i))) {
                links = xgrow(links, *count, &capacity, sizeof(*links));
                links[(*count)++] = judge(&node->ports[i], peer, fastest);
            }
        }
    }
    TABLE_FOREACH (struct fabric_lost_link, lost, fabric->lost_links) {
        bool is_wanted =
            fabric_rule(fabric, lost->node_guid, lost->port) == FABRIC_RULE_DISABLED ||
            fabric_rule(fabric, lost->peer_guid, lost->peer_port) == FABRIC_RULE_DISABLED;
        links = xgrow(links, *count, &capacity, sizeof(*links));
        links[(*count)++] = (struct link){.guids = {lost->node_guid, lost->peer_guid},
                                          .ports = {lost->port, lost->peer_port},
                                          .health = is_wanted ? LINK_DISABLED : LINK_FAILED};
    }
    qsort(links, *count, sizeof(*links), compare_links);
    return links;
}

struct plain_name links_node_name(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_node *node = fabric_node(fabric, guid);
    const struct fabric_lost_node *lost = table_get(fabric->lost_nodes, guid);
    struct plain_name name = {""};
    if (node != NULL) {
        fabric_describe(node, name.text);
    } else if (lost != NULL) {
        snprintf(name.text, sizeof(name.text), "%s", lost->description);
        text_make_plain(name.text);
    }
    if (name.text[0] == '\0') {
        snprintf(name.text, sizeof(name.text), GUID_FMT, guid);
    }
    return name;
}
