/* The cables that a job's hosts use to reach each other, and which of them could slow it down. */
#include <stdlib.h>

#include "view/cables.h"

enum { MAX_LISTED = 100 };

/* A switch, with what a walk needs at hand. */
struct stop {
    const struct fabric_node *node;
    const struct fabric_routes *routes;
    struct stop **next; /* By port. NULL where no switch is cabled. */
    unsigned lid;       /* The last for which a walk has passed here. */
    bool is_source;
    uint8_t used[BITS_SIZE(256)];
};

struct map {
    struct stop *stops, **sources;
    size_t count, n_sources;
    struct table *index; /* The place of each in 'stops', by GUID. */
};

static struct stop *stop_of(const struct map *map, uint64_t guid)
{
    const size_t *index = table_get(map->index, guid);
    return index != NULL ? &map->stops[*index] : NULL;
}

static void draw_map(struct map *map, const struct fabric *fabric)
{
    map->stops = xcalloc(table_count(fabric->nodes) + 1, sizeof(*map->stops));
    map->sources = xcalloc(table_count(fabric->nodes) + 1, sizeof(struct stop *));
    TABLE_FOREACH (struct fabric_node, node, fabric->nodes) {
        if (fabric_is_switch(node)) {
            *(size_t *)table_obtain(&map->index, node->guid, sizeof(size_t)) = map->count;
            map->stops[map->count++] =
                (struct stop){.node = node, .routes = fabric_routes(fabric, node->guid)};
        }
    }
    for (struct stop *stop = map->stops; stop < map->stops + map->count; stop++) {
        stop->next = xcalloc(stop->node->n_ports + 1, sizeof(struct stop *));
        for (unsigned i = 1; i <= stop->node->n_ports; i++) {
            stop->next[i] = stop_of(map, stop->node->ports[i].peer_guid);
        }
    }
}

/* Routes to one LID merge, so each switch is passed once. */
static void walk_to(const struct map *map, unsigned lid)
{
    for (size_t i = 0; i < map->n_sources; i++) {
        for (struct stop *stop = map->sources[i]; stop != NULL && stop->lid != lid;) {
            unsigned exit = fabric_exit_port(stop->routes, lid);
            stop->lid = lid;
            if (exit > stop->node->n_ports) {
                break;
            }
            bits_set(stop->used, exit);
            stop = stop->next[exit];
        }
    }
}

static void mark_cables(struct map *map, const struct fabric *fabric, const struct table *guids)
{
    for (struct table_cursor at = {0}; table_next(guids, &at) != NULL;) {
        const struct fabric_port *port = fabric_port_of(fabric, at.key);
        struct stop *leaf = port != NULL ? stop_of(map, port->peer_guid) : NULL;
        if (leaf != NULL && !leaf->is_source) {
            leaf->is_source = true;
            map->sources[map->n_sources++] = leaf;
        }
        if (leaf != NULL) {
            bits_set(leaf->used, port->peer_port);
        }
    }
    /* In the order of the tables, which the processor's cache then holds. */
    for (unsigned lid = 1; lid <= MAD_LID_UNICAST_MAX; lid++) {
        const struct fabric_address *address = fabric_address_of_lid(fabric, lid);
        if (fabric_port_at(fabric, address) != NULL && table_get(guids, address->guid) != NULL) {
            walk_to(map, lid);
        }
    }
}

static bool is_used(const struct map *map, const struct link *link)
{
    bool found = false;
    for (unsigned end = 0; end < 2; end++) {
        const struct stop *stop = stop_of(map, link->guids[end]);
        found |= stop != NULL && bits_get(stop->used, link->ports[end]);
    }
    return found;
}

static json_t *list_absent(const struct fabric *fabric, const struct table *guids)
{
    json_t *absent = json_array();
    for (struct table_cursor at = {0}; table_next(guids, &at) != NULL;) {
        const struct fabric_address *address = fabric_address(fabric, at.key);
        if (fabric_port_at(fabric, address) == NULL) {
            json_array_append_new(
                absent,
                json_pack(
                    "{s:o, s:s}", "guid", json_of_guid(at.key), "name",
                    links_node_name(fabric, address != NULL ? address->node_guid : at.key).text));
        }
    }
    return absent;
}

json_t *suspects_describe(const struct cables *cables, const struct table *guids)
{
    struct map map = {0};
    size_t count, n_used = 0, n_unread = 0, n_suspects = 0;
    struct cable *all = cables_list(cables, &count);
    draw_map(&map, cables->fabric);
    mark_cables(&map, cables->fabric, guids);
    for (size_t i = 0; i < count; i++) {
        if (is_used(&map, &all[i].link)) {
            n_used++;
            n_unread += all[i].load[0] < 0;
            all[n_suspects] = all[i];
            n_suspects += cable_is_suspect(&all[i]);
        }
    }
    sort_array(all, n_suspects, sizeof(*all), cable_by_health);
    json_t *suspects = json_array();
    for (size_t i = 0; i < MIN(n_suspects, MAX_LISTED); i++) {
        json_array_append_new(suspects, cable_describe(cables, &all[i]));
    }
    for (size_t i = 0; i < map.count; i++) {
        free(map.stops[i].next);
    }
    free(map.stops);
    free(map.sources);
    table_free(map.index);
    free(all);
    return json_pack("{s:I, s:I, s:I, s:I, s:o, s:o}", "ports", (json_int_t)table_count(guids),
                     "cables", (json_int_t)n_used, "unread_cables", (json_int_t)n_unread,
                     "n_suspects", (json_int_t)n_suspects, "suspects", suspects, "absent",
                     list_absent(cables->fabric, guids));
}
