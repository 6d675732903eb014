/* One host or switch, and the search for one. */
#include <errno.h>
#include <stdlib.h>

#include "fabric/inventory.h"
#include "view/map.h"

enum { MAX_MATCHES = 20, MAX_TEXT = 255, MAX_WORDS = 16 };

static bool is_switch(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_node *node = fabric_node(fabric, guid);
    const struct fabric_address *address = fabric_address(fabric, guid);
    return node != NULL ? fabric_is_switch(node)
                        : address != NULL && address->node_guid == guid && address->port == 0;
}

static const char *kind_of(const struct fabric *fabric, uint64_t guid)
{
    return is_switch(fabric, guid) ? "switch" : "host";
}

static void mark_host(const struct fabric *fabric, const char *host, struct table **nodes)
{
    struct host_ports ports = host != NULL ? inventory_ports(fabric, host) : (struct host_ports){0};
    for (size_t i = 0; i < ports.count; i++) {
        const struct fabric_address *address = fabric_address(fabric, ports.guids[i]);
        if (address != NULL && address->node_guid != 0) {
            table_mark(nodes, address->node_guid);
        }
    }
}

/* Marks the nodes of a switch, or of all of a host's adapters. '*host' is its name, or NULL. */
static int find_nodes(struct finder *finder, const char *name, struct table **nodes,
                      const char **host, struct error *error)
{
    const struct fabric *fabric = &finder->fabric;
    uint64_t guid = finder_read_guid(name);
    const struct fabric_node *node = fabric_node(fabric, guid);
    struct found_port port = {.node_guid = guid};
    mark_host(fabric, *host = name, nodes);
    if (*nodes != NULL) {
        return 0;
    }
    for (unsigned i = 0; node != NULL && port.guid == 0 && i <= node->n_ports; i++) {
        port.guid = node->ports[i].guid;
    }
    if (node == NULL && table_get(fabric->lost_nodes, guid) != NULL) {
        TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
            port.guid = address->node_guid == guid ? address->guid : port.guid;
        }
    } else if (node == NULL && finder_port(finder, name, &port, error) < 0) {
        return -ENOENT;
    }
    if (port.node_guid == 0) {
        return error_set(error, -ENOENT, "\"%.64s\" has never been in the fabric", name);
    }
    table_mark(nodes, port.node_guid);
    mark_host(fabric, *host = inventory_name_of(fabric, port.guid), nodes);
    return 0;
}

static json_t *list_addresses(const struct fabric *fabric, const struct table *nodes)
{
    json_t *rows = json_array();
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        if (table_get(nodes, address->node_guid) != NULL) {
            json_array_append_new(
                rows,
                json_pack(
                    "{s:o, s:o, s:s, s:i, s:i, s:i, s:o?}", "guid", json_of_guid(address->guid),
                    "node_guid", json_of_guid(address->node_guid), "name",
                    links_node_name(fabric, address->node_guid).text, "port", address->port, "lid",
                    address->lid, "lmc", address->lmc, "absent_since",
                    address->absent_since_s != 0 ? json_integer((json_int_t)address->absent_since_s)
                                                 : NULL));
        }
    }
    return rows;
}

static json_t *describe_cable(const struct fabric *fabric, const struct link *link, int near)
{
    uint64_t guid = link->guids[near], peer_guid = link->guids[!near];
    const struct fabric_port *port = fabric_port(fabric, guid, link->ports[near]);
    return json_pack(
        "{s:o, s:s, s:i, s:o, s:s, s:s, s:i, s:s, s:o?, s:f, s:f}", "guid", json_of_guid(guid),
        "name", links_node_name(fabric, guid).text, "port", link->ports[near], "peer_guid",
        json_of_guid(peer_guid), "peer_name", links_node_name(fabric, peer_guid).text, "peer_kind",
        kind_of(fabric, peer_guid), "peer_port", link->ports[!near], "state",
        links_health_name(link->health), "link",
        link->mbps != 0 ? json_sprintf("%ux%s", link->lanes, links_speed_name(port)) : NULL, "gbps",
        link->mbps / 1000.0, "expected_gbps", link->expected_mbps / 1000.0);
}

static json_t *list_cables(const struct fabric *fabric, const struct table *nodes)
{
    json_t *rows = json_array();
    size_t count;
    struct link *links = links_list(fabric, &count);
    for (const struct link *link = links; link < links + count; link++) {
        for (int near = 0; near < 2; near++) {
            if (table_get(nodes, link->guids[near]) != NULL) {
                json_array_append_new(rows, describe_cable(fabric, link, near));
            }
        }
    }
    free(links);
    return rows;
}

json_t *device_describe(struct finder *finder, const char *name, struct error *error)
{
    const struct fabric *fabric = &finder->fabric;
    struct table *nodes = NULL;
    const char *host;
    if (find_nodes(finder, name, &nodes, &host, error) < 0) {
        return NULL;
    }
    uint64_t *guids = table_sorted_keys(nodes);
    const struct fabric_node *node = fabric_node(fabric, guids[0]);
    struct plain_name described = links_node_name(fabric, guids[0]);
    json_t *device = json_pack(
        "{s:s, s:o, s:o, s:o?, s:o, s:o}", "kind", kind_of(fabric, guids[0]), "name",
        json_of_plain(host != NULL && !is_switch(fabric, guids[0]) ? host : described.text), "guid",
        json_of_guid(guids[0]), "ports", node != NULL ? json_integer(node->n_ports) : NULL,
        "addresses", list_addresses(fabric, nodes), "cables", list_cables(fabric, nodes));
    free(guids);
    table_free(nodes);
    return device;
}

struct match {
    struct plain_name name;
    uint64_t guid;
    unsigned lid;
};

struct matches {
    struct match *list;
    size_t count, capacity;
    struct table *seen; /* By the node's GUID. */
};

static void add_match(struct matches *matches, const struct fabric *fabric, uint64_t guid,
                      unsigned lid)
{
    if (guid != 0 && table_get(matches->seen, guid) == NULL) {
        table_mark(&matches->seen, guid);
        ARRAY_APPEND(matches->list, matches->count, matches->capacity,
                     (struct match){links_node_name(fabric, guid), guid, lid});
    }
}

/* Word by word, since a page runs the blanks of a name together. */
static void match_words(struct matches *matches, const struct fabric *fabric, const char *text)
{
    char copy[MAX_TEXT + 1], *rest, *words[MAX_WORDS];
    size_t count = 0;
    snprintf(copy, sizeof(copy), "%s", text);
    for (char *word = strtok_r(copy, " \t", &rest); word != NULL && count < MAX_WORDS;
         word = strtok_r(NULL, " \t", &rest)) {
        words[count++] = word;
    }
    TABLE_FOREACH (struct fabric_address, address, count > 0 ? fabric->addresses : NULL) {
        const char *host = inventory_name_of(fabric, address->guid);
        char names[2 * sizeof(struct plain_name)], guids[40];
        snprintf(names, sizeof(names), "%s %s", links_node_name(fabric, address->node_guid).text,
                 host != NULL ? host : "");
        snprintf(guids, sizeof(guids), GUID_FMT " " GUID_FMT, address->node_guid, address->guid);
        size_t found = 0;
        /* Fewer than five digits would be in some GUID by chance. */
        while (found < count && (strcasestr(names, words[found]) != NULL ||
                                 (strlen(words[found]) > 4 && strcasestr(guids, words[found])))) {
            found++;
        }
        add_match(matches, fabric, found == count ? address->node_guid : 0, address->lid);
    }
}

static int by_name(const void *a, const void *b)
{
    const struct match *x = a, *y = b;
    int order = strverscmp(x->name.text, y->name.text);
    return order != 0 ? order : order_of(x->guid, y->guid);
}

json_t *device_search(struct finder *finder, const char *text)
{
    const struct fabric *fabric = &finder->fabric;
    struct matches matches = {0};
    size_t count;
    struct found_port *ports = finder_match(finder, text, &count);
    for (size_t i = 0; i < count; i++) {
        add_match(&matches, fabric, ports[i].node_guid, ports[i].lid);
    }
    bool is_exact = matches.count > 0;
    if (!is_exact) {
        match_words(&matches, fabric, text);
    }
    sort_array(matches.list, matches.count, sizeof(*matches.list), by_name);
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(matches.count, MAX_MATCHES); i++) {
        const struct match *match = &matches.list[i];
        json_array_append_new(
            rows, json_pack("{s:s, s:o, s:s, s:i, s:b}", "kind", kind_of(fabric, match->guid),
                            "guid", json_of_guid(match->guid), "name", match->name.text, "lid",
                            match->lid, "present", fabric_node(fabric, match->guid) != NULL));
    }
    free(ports);
    free(matches.list);
    table_free(matches.seen);
    return json_pack("{s:b, s:I, s:o}", "exact", is_exact, "total", (json_int_t)matches.count,
                     "rows", rows);
}
