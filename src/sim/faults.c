#include "sim/faults.h"

#include <stdlib.h>

#include "sim/core.h"

enum { REBOOT_FOR_GUID_US = 1000 };

static void set_cut(struct sim_port *port, bool cut)
{
    if (port->peer != NULL) {
        port->cut = port->peer->cut = cut;
        link_update(port);
    }
}

static void end_flap(struct sim_port *port)
{
    struct sim_port *ends[] = {port, port->peer};
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        if (ends[i] != NULL && ends[i]->tables != NULL) {
            timer_stop(port->node->sim, &ends[i]->tables->flap);
        }
    }
}

void sim_cut(struct sim_port *port)
{
    end_flap(port);
    set_cut(port, true);
}

void sim_restore(struct sim_port *port)
{
    end_flap(port);
    set_cut(port, false);
}

static void flap(struct timer *timer)
{
    struct sim_tables *tables = CONTAINER_OF(timer, struct sim_tables, flap);
    set_cut(tables->port, tables->flap_changes_left-- % 2 == 0);
    if (tables->flap_changes_left > 0) {
        timer_start(tables->port->node->sim, timer, tables->flap_half_us, flap);
    }
}

void sim_flap(struct sim_port *port, uint64_t period_us, unsigned times)
{
    end_flap(port);
    if (times > 0) {
        struct sim_tables *tables = port_tables(port);
        tables->flap_half_us = MAX(period_us / 2, 1);
        tables->flap_changes_left = (uint64_t)times * 2;
        flap(&tables->flap);
    }
}

static void unplug(struct sim_port *port)
{
    struct sim_port *peer = port->peer;
    if (peer != NULL) {
        sim_cut(port);
        port->cut = peer->cut = false;
        port->peer = peer->peer = NULL;
    }
}

void sim_connect(struct sim_port *a, struct sim_port *b)
{
    unplug(a);
    unplug(b);
    a->peer = b;
    b->peer = a;
    link_update(a);
}

/* Lists the nodes of one side of a split, nearest first, and marks them in 'inside'. */
static size_t gather_side(struct sim_node *start, size_t switches, struct sim_node **side,
                          bool *inside)
{
    size_t size = 0;
    side[size++] = start;
    inside[start->index] = true;
    switches -= switches > 0 && sim_is_switch(start);
    for (size_t i = 0; i < size; i++) {
        PORT_FOREACH (port, side[i]) {
            struct sim_node *far = port->peer != NULL ? port->peer->node : NULL;
            if (far != NULL && !inside[far->index] && (!sim_is_switch(far) || switches > 0)) {
                switches -= sim_is_switch(far);
                inside[far->index] = true;
                side[size++] = far;
            }
        }
    }
    return size;
}

size_t sim_split(struct sim_node *node, size_t count)
{
    struct sim_node **side = xcalloc(node->sim->n_nodes, sizeof(*side));
    bool *inside = xcalloc(node->sim->n_nodes, sizeof(*inside));
    size_t size = gather_side(node, count, side, inside), cables = 0;
    for (size_t i = 0; i < size; i++) {
        PORT_FOREACH (port, side[i]) {
            if (port->peer != NULL && !inside[port->peer->node->index]) {
                sim_cut(port);
                cables++;
            }
        }
    }
    free(side);
    free(inside);
    return cables;
}

static void set_power(struct sim_node *node, bool on)
{
    node->off = !on;
    PORT_FOREACH (port, node) {
        link_update(port);
    }
}

static void power_on(struct timer *timer)
{
    set_power(&CONTAINER_OF(timer, struct sim_device, power_on)->node, true);
}

void sim_reboot(struct sim_node *node, uint64_t down_us)
{
    set_power(node, false);
    device_reset(node);
    node->mute = false;
    timer_start(node->sim, &node->device->power_on, down_us, power_on);
}

void sim_mute(struct sim_node *node, bool mute)
{
    node->mute = mute;
}

void sim_duplicate_guid(struct sim_node *node, const struct sim_node *original)
{
    sim_reboot(node, REBOOT_FOR_GUID_US);
    node->impostor = original != NULL;
    node->info.node_guid = original != NULL ? original->info.node_guid : node->device->own_guid;
    PORT_FOREACH (port, node) {
        if (port->endpoint == NULL) {
            continue;
        }
        port->guid = port->endpoint->own_guid;
        if (original != NULL && port->number >= first_port(original) &&
            port->number <= original->info.n_ports) {
            port->guid = end_port_of(&original->ports[port->number])->guid;
        } else if (original != NULL && port->number == 0) {
            port->guid = original->ports[1].guid;
        }
    }
}

void sim_set_noise(struct sim *sim, const struct sim_noise *noise)
{
    sim->noise = *noise;
}

struct sim_noise *sim_noise(struct sim *sim)
{
    return &sim->noise;
}

void sim_heal(struct sim *sim)
{
    sim->noise = (struct sim_noise){0};
    for (size_t i = 0; i < sim->n_nodes; i++) {
        struct sim_node *node = sim->nodes[i];
        if (node->impostor) {
            sim_duplicate_guid(node, NULL);
        }
        node->mute = false;
        timer_stop(sim, &node->device->power_on);
        set_power(node, true);
        PORT_FOREACH (port, node) {
            sim_mend(port);
            sim_restore(port);
        }
    }
}
