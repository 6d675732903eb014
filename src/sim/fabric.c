/* Owns a fabric's nodes and ports: builds them, finds them and frees them. */
#include "sim/core.h"

#include <stdio.h>
#include <stdlib.h>

#include "sim/hosts.h"

#define FIRST_GUID UINT64_C(0x0002C90300000010)

enum { GUID_STEP = 16, DEFAULT_VENDOR = 0x2C9 };

struct sim *fabric_new(const struct sim_options *options)
{
    struct sim *sim = xcalloc(1, sizeof(*sim));
    sim->options = *options;
    sim->rng.state = options->seed;
    sim->fault_rng.state = rng_mix(~options->seed);
    return sim;
}

static void add_end_port(struct sim *sim, struct sim_port *port)
{
    port->endpoint = xcalloc(1, sizeof(*port->endpoint));
    port->endpoint->port = port;
    port->endpoint->index = sim->n_end_ports;
    sim->end_ports =
        xgrow(sim->end_ports, sim->n_end_ports, &sim->end_ports_capacity, sizeof(*sim->end_ports));
    sim->end_ports[sim->n_end_ports++] = port;
}

struct sim_node *fabric_add_node(struct sim *sim, enum mad_node_type type, const char *name,
                                 uint8_t n_ports)
{
    if (sim->n_nodes == CABLING_MAX_NODES || sim->n_ports + n_ports > CABLING_MAX_PORTS) {
        return NULL;
    }
    struct sim_device *device = xcalloc(1, sizeof(*device));
    struct sim_node *node = &device->node;
    *node = (struct sim_node){
        .sim = sim,
        .index = sim->n_nodes,
        .name = xstrdup(name),
        .info = {.base_version = UMAD_BASE_VERSION,
                 .class_version = 1,
                 .type = type,
                 .n_ports = n_ports,
                 .vendor_id = DEFAULT_VENDOR},
        .ports = xcalloc(n_ports + 1, sizeof(*node->ports)),
        .device = device,
    };
    snprintf(node->description, sizeof(node->description), "%s", name);
    for (unsigned i = 0; i <= n_ports; i++) {
        node->ports[i] = (struct sim_port){.node = node, .number = i};
        if (sim_is_switch(node) == (i == 0)) {
            add_end_port(sim, &node->ports[i]);
        }
    }
    fabric_set_guid(node, FIRST_GUID + GUID_STEP * node->index);
    node->info.system_guid = node->info.node_guid;

    sim->nodes = xgrow(sim->nodes, sim->n_nodes, &sim->nodes_capacity, sizeof(*sim->nodes));
    sim->nodes[sim->n_nodes++] = node;
    sim->n_ports += n_ports;
    HASH_ADD_KEYPTR(hh, sim->by_name, node->name, strlen(node->name), device);
    return node;
}

void fabric_set_guid(struct sim_node *node, uint64_t guid)
{
    node->info.node_guid = guid;
    PORT_FOREACH (port, node) {
        if (port->endpoint != NULL) {
            port->guid = guid + port->number;
        }
    }
}

void fabric_power_up(struct sim *sim)
{
    for (size_t i = 0; i < sim->n_end_ports; i++) {
        const struct mad_port_info *info = &sim->end_ports[i]->info;
        sim->highest_given_lid = MAX(sim->highest_given_lid, info->lid + (1U << info->lmc) - 1);
    }
    for (size_t i = 0; i < sim->n_nodes; i++) {
        device_build(sim->nodes[i]);
    }
    for (size_t i = 0; i < sim->n_nodes; i++) {
        PORT_FOREACH (port, sim->nodes[i]) {
            link_update(port);
        }
    }
}

struct sim_tables *port_tables(struct sim_port *port)
{
    if (port->tables == NULL) {
        port->tables = xcalloc(1, sizeof(*port->tables));
        port->tables->port = port;
    }
    return port->tables;
}

static void node_free(struct sim_node *node)
{
    PORT_FOREACH (port, node) {
        if (port->endpoint != NULL) {
            free(port->endpoint->alias_guids);
        }
        if (port->tables != NULL) {
            free(port->tables->sl_to_vl);
        }
        free(port->endpoint);
        free(port->tables);
        free(port->meter);
        free(port->pkeys);
    }
    free(node->ports);
    free(node->name);
    free(node->device->lft);
    free(node->device->mft);
    free(node->device);
}

void sim_free(struct sim *sim)
{
    if (sim == NULL) {
        return;
    }
    for (size_t i = 0; i < sim->n_end_ports; i++) {
        struct sim_port *port = sim->end_ports[i];
        sim_host_stop(port);
        while (port->endpoint->clients != NULL) {
            sim_client_detach(port->endpoint->clients);
        }
        traps_forget(port);
    }
    timers_close(sim);
    HASH_CLEAR(hh, sim->by_name);
    for (size_t i = 0; i < sim->n_nodes; i++) {
        node_free(sim->nodes[i]);
    }
    free(sim->nodes);
    free(sim->end_ports);
    free(sim);
}

size_t sim_node_count(const struct sim *sim)
{
    return sim->n_nodes;
}

struct sim_node *sim_node_at(const struct sim *sim, size_t index)
{
    return sim->nodes[index];
}

struct sim_node *sim_find(const struct sim *sim, const char *name)
{
    struct sim_device *device;
    HASH_FIND_STR(sim->by_name, name, device);
    return device != NULL ? &device->node : NULL;
}

struct sim_port *sim_home_port(const struct sim_node *node)
{
    PORT_FOREACH (port, node) {
        if (port->number == 0 || port->peer != NULL) {
            return port;
        }
    }
    return &node->ports[1];
}

size_t sim_end_port_count(const struct sim *sim)
{
    return sim->n_end_ports;
}

struct sim_port *sim_end_port_at(const struct sim *sim, size_t index)
{
    return sim->end_ports[index];
}

void sim_observe(struct sim *sim, const struct sim_observer *observer)
{
    sim->observer = *observer;
}

const struct sim_counters *sim_counters(const struct sim *sim)
{
    return &sim->counters;
}
