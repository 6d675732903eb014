/*
 * The switches, trunks and unicast tables, packed for the audit. It follows every LID from every
 * switch, which on a large fabric is bound by memory: the devices themselves lie too far apart.
 *
 * Switches are numbered from 0. A channel is one of their ports, as a way out.
 */
#ifndef QSM_SIM_ROUTE_MAP_H
#define QSM_SIM_ROUTE_MAP_H

#include "sim/core.h"

#define NO_SWITCH UINT32_MAX

struct route_map {
    uint32_t n_switches, n_channels;
    const struct sim_node **switches;
    uint32_t *numbers;       /* By node. NO_SWITCH for another kind of node. */
    uint32_t *first_channel; /* By switch, with one more entry for the end. */
    uint32_t *leads_to;      /* By channel. NO_SWITCH unless it is a trunk that counts. */
    uint16_t lid;            /* The one that is being followed. */
    uint8_t (*blocks)[MAD_LFT_BLOCK_SIZE]; /* By switch: the block of its table that holds 'lid'. */
};

/* A trunk counts if the port that it leaves by is at least in 'state'. */
void route_map_init(struct route_map *map, const struct sim *sim, enum mad_port_state state);
void route_map_close(struct route_map *map);

/* Quickest when LIDs come in order. */
void route_map_follow(struct route_map *map, uint16_t lid);

/* The channel by which a switch sends the followed LID on. That of port 0 if it has no route. */
static inline uint32_t route_map_exit(const struct route_map *map, uint32_t number)
{
    uint32_t first = map->first_channel[number];
    uint32_t channel = first + map->blocks[number][map->lid % MAD_LFT_BLOCK_SIZE];
    return channel < map->first_channel[number + 1] ? channel : first;
}

#endif
