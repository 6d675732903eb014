/* The listings of nodes, ports, links and LIDs, and of what has happened to them. */
#include <stdlib.h>

#include "fabric/events.h"
#include "fabric/links.h"
#include "fabric/mentions.h"
#include "view/alarms.h"
#include "view/listing.h"

static json_t *name_json(const struct listing_run *run, uint64_t guid)
{
    return guid != 0 ? json_string(links_node_name(run->fabric, guid).text) : NULL;
}

static json_t *number_or_null(uint64_t number)
{
    return number != 0 ? json_integer((json_int_t)number) : NULL;
}

static json_t *gbps_json(uint32_t mbps)
{
    return mbps != 0 ? json_real(mbps / 1000.0) : NULL;
}

static unsigned lid_of(const struct listing_run *run, const struct fabric_port *port)
{
    const struct fabric_address *address = fabric_address(run->fabric, port->guid);
    return address != NULL ? address->lid : 0;
}

const char *listing_type_name(const struct fabric_node *node)
{
    return fabric_is_switch(node) ? "switch" : node->type == MAD_NODE_ROUTER ? "router" : "adapter";
}

static void add_nodes(struct listing_run *run)
{
    uint64_t *guids = table_sorted_keys(run->fabric->nodes);
    for (size_t i = 0; i < table_count(run->fabric->nodes); i++) {
        const struct fabric_node *node = fabric_node(run->fabric, guids[i]);
        unsigned lid = 0, linked = 0;
        for (unsigned number = 0; number <= node->n_ports; number++) {
            lid = lid != 0 ? lid : lid_of(run, &node->ports[number]);
            linked += node->ports[number].peer_guid != 0;
        }
        LISTING_ADD(run, json_of_guid(node->guid), json_string(listing_type_name(node)),
                    number_or_null(lid), json_integer(node->n_ports), json_integer(linked),
                    name_json(run, node->guid));
    }
    free(guids);
}

static void add_port(struct listing_run *run, const struct fabric_port *port)
{
    static const char *const states[] = {"unknown", "down", "init", "armed", "active"};
    unsigned state = port->info.state < ARRAY_SIZE(states) ? port->info.state : 0;
    bool is_disabled = port->info.physical_state == MAD_PHYSICAL_DISABLED;
    LISTING_ADD(
        run, json_of_guid(port->node_guid), json_integer(port->number), json_of_guid(port->guid),
        number_or_null(lid_of(run, port)), json_string(is_disabled ? "disabled" : states[state]),
        port->peer_guid != 0 ? json_sprintf("%ux%s", links_lanes(port), links_speed_name(port))
                             : NULL,
        name_json(run, port->node_guid), name_json(run, port->peer_guid),
        number_or_null(port->peer_port));
}

static void add_ports(struct listing_run *run)
{
    uint64_t *guids = table_sorted_keys(run->fabric->nodes);
    for (size_t i = 0; i < table_count(run->fabric->nodes); i++) {
        const struct fabric_node *node = fabric_node(run->fabric, guids[i]);
        for (unsigned number = !fabric_is_switch(node); number <= node->n_ports; number++) {
            add_port(run, &node->ports[number]);
        }
    }
    free(guids);
}

static void add_links(struct listing_run *run)
{
    size_t count;
    struct link *links = links_list(run->fabric, &count);
    for (const struct link *link = links; link < links + count; link++) {
        LISTING_ADD(run, json_string(links_health_name(link->health)), gbps_json(link->mbps),
                    gbps_json(link->expected_mbps), json_of_guid(link->guids[0]),
                    name_json(run, link->guids[0]), json_integer(link->ports[0]),
                    json_of_guid(link->guids[1]), name_json(run, link->guids[1]),
                    json_integer(link->ports[1]));
    }
    free(links);
}

static void add_lids(struct listing_run *run)
{
    for (unsigned lid = 1; lid <= MAD_LID_UNICAST_MAX; lid++) {
        const struct fabric_address *address = fabric_address_of_lid(run->fabric, lid);
        if (address != NULL && address->lid == lid) {
            LISTING_ADD(run, json_integer(lid), json_integer(address->lmc),
                        json_of_guid(address->guid),
                        json_string(address->absent_since_s == 0 ? "present" : "absent"),
                        name_json(run, address->node_guid), json_integer(address->port));
        }
    }
}

/* The event of a switch stands for those of its cables, and so of the devices at their ends. */
static void add_neighbours(struct listing_run *run, uint64_t guid)
{
    const struct fabric_node *node = fabric_node(run->fabric, guid);
    for (unsigned i = 1; node != NULL && i <= node->n_ports; i++) {
        listing_concerns(run, node->ports[i].peer_guid);
    }
    TABLE_FOREACH (struct fabric_lost_link, link, run->fabric->lost_links) {
        if (link->node_guid == guid || link->peer_guid == guid) {
            listing_concerns(run, link->node_guid == guid ? link->peer_guid : link->node_guid);
        }
    }
}

static void add_events(struct listing_run *run)
{
    uint64_t *numbers = table_sorted_keys(run->fabric->events);
    size_t count = table_count(run->fabric->events);
    for (size_t i = listing_skip(run, count); i < count; i++) {
        const struct fabric_event *event = table_get(run->fabric->events, numbers[i]);
        uint64_t guid;
        for (const char *text = event->text; (text = mentions_next(text, &guid)) != NULL;) {
            listing_concerns(run, guid);
        }
        if (json_array_size(run->filters) > 0 && strcmp(event->kind, "switch") == 0) {
            add_neighbours(run, event->guid);
        }
        LISTING_ADD(run, json_integer((json_int_t)event->number), number_or_null(event->time_s),
                    json_of_plain(event->kind), json_of_guid(event->guid),
                    name_json(run, mentions_node(run->fabric, event->guid)),
                    json_string(mentions_named(run->fabric, event->text).text));
    }
    free(numbers);
}

static void add_alarms(struct listing_run *run)
{
    json_t *alarms = alarms_describe(run->fabric, run->status), *alarm;
    size_t index;
    json_array_foreach (alarms, index, alarm) {
        json_t *values[8];
        for (size_t i = 0; listing_alarms.fields[i].key != NULL; i++) {
            values[i] = json_incref(json_object_get(alarm, listing_alarms.fields[i].key));
        }
        listing_add(run, values);
    }
    json_decref(alarms);
}

const struct listing listing_nodes = {
    .fields = FIELDS({"guid"}, {"type"}, {"lid"}, {"ports"}, {"linked"}, {"name"}),
    .add_rows = add_nodes};
const struct listing listing_ports = {.fields = FIELDS({"node_guid"}, {"port"}, {"guid"}, {"lid"},
                                                       {"state"}, {"link"}, {"name"}, {"peer_name"},
                                                       {"peer_port"}),
                                      .add_rows = add_ports};
const struct listing listing_links = {.fields = FIELDS({"state"}, {"gbps"}, {"expected_gbps"},
                                                       {"guid"}, {"name"}, {"port"}, {"peer_guid"},
                                                       {"peer_name"}, {"peer_port"}),
                                      .add_rows = add_links};
const struct listing listing_lids = {
    .fields = FIELDS({"lid"}, {"lmc"}, {"guid"}, {"state"}, {"name"}, {"port"}),
    .add_rows = add_lids};
const struct listing listing_events = {
    .fields = FIELDS({"number"}, {"time"}, {"kind"}, {"guid"}, {"name"}, {"text"}),
    .add_rows = add_events};
const struct listing listing_alarms = {
    .fields = FIELDS({"since"}, {"kind"}, {"severity"}, {"guid"}, {"name"}, {"text"}, {"advice"}),
    .add_rows = add_alarms};
