#include "sim/route_map.h"

#include <stdlib.h>

static void load_blocks(struct route_map *map)
{
    size_t first = map->lid - map->lid % MAD_LFT_BLOCK_SIZE;
    for (uint32_t i = 0; i < map->n_switches; i++) {
        const struct sim_node *node = map->switches[i];
        size_t end = MIN(node->device->lft_size, (size_t)node->switch_info.linear_top + 1);
        memset(map->blocks[i], MAD_LFT_NO_ROUTE, MAD_LFT_BLOCK_SIZE);
        if (first < end) {
            memcpy(map->blocks[i], node->device->lft + first, MIN(end - first, MAD_LFT_BLOCK_SIZE));
        }
    }
}

void route_map_init(struct route_map *map, const struct sim *sim, enum mad_port_state state)
{
    *map = (struct route_map){
        .switches = xcalloc(sim->n_nodes, sizeof(*map->switches)),
        .numbers = xcalloc(sim->n_nodes, sizeof(*map->numbers)),
        .first_channel = xcalloc(sim->n_nodes + 1, sizeof(*map->first_channel)),
    };
    for (size_t i = 0; i < sim->n_nodes; i++) {
        map->numbers[i] = NO_SWITCH;
        if (sim_is_switch(sim->nodes[i])) {
            map->numbers[i] = map->n_switches;
            map->switches[map->n_switches++] = sim->nodes[i];
            map->n_channels += sim->nodes[i]->info.n_ports + 1;
            map->first_channel[map->n_switches] = map->n_channels;
        }
    }
    map->leads_to = xcalloc(map->n_channels + 1, sizeof(*map->leads_to));
    for (uint32_t i = 0; i < map->n_switches; i++) {
        PORT_FOREACH (port, map->switches[i]) {
            bool counts = port->peer != NULL && port->info.state >= state;
            map->leads_to[map->first_channel[i] + port->number] =
                counts ? map->numbers[port->peer->node->index] : NO_SWITCH;
        }
    }
    map->blocks = xcalloc(map->n_switches + 1, sizeof(*map->blocks));
    load_blocks(map);
}

void route_map_close(struct route_map *map)
{
    free(map->switches);
    free(map->numbers);
    free(map->first_channel);
    free(map->leads_to);
    free(map->blocks);
}

void route_map_follow(struct route_map *map, uint16_t lid)
{
    bool is_loaded = lid / MAD_LFT_BLOCK_SIZE == map->lid / MAD_LFT_BLOCK_SIZE;
    map->lid = lid;
    if (!is_loaded) {
        load_blocks(map);
    }
}
