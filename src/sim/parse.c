/* Builds the fabric that a file from ibnetdiscover describes. */
#include "sim/core.h"

#include <stdio.h>
#include <stdlib.h>

enum { VENDOR_MASK = 0xFFFFFF };

/* What the file leaves out keeps the value that a new node has. */
static void add_node(struct sim *sim, const struct cabling_node *given)
{
    struct sim_node *node = fabric_add_node(sim, given->type, given->name, given->n_ports);
    if (given->guid != 0) {
        fabric_set_guid(node, given->guid);
    }
    struct mad_node_info *info = &node->info;
    info->system_guid = given->system_guid != 0 ? given->system_guid : info->node_guid;
    info->vendor_id = given->vendor_id != 0 ? given->vendor_id & VENDOR_MASK : info->vendor_id;
    info->device_id = given->device_id;
    memcpy(node->description, given->description, sizeof(node->description));
    node->switch_info.enhanced_port0 = given->enhanced_port0;
    node->device->port0_given = given->port0_given;
}

static void fit_port(struct sim_port *port, const struct cabling_port *given)
{
    if (port->endpoint != NULL) {
        port->guid = given->guid != 0 ? given->guid : port->guid;
        port->info.lid = given->lid;
        port->info.lmc = given->lmc;
    }
    if (given->peer_port != 0) {
        port->peer = &port->node->sim->nodes[given->peer]->ports[given->peer_port];
        link_set_limits(port, given->width, given->speed);
    }
}

int sim_parse(const char *text, size_t size, const struct sim_options *options, struct sim **sim,
              struct error *error)
{
    FILE *file = fmemopen((void *)text, size, "r");
    if (file == NULL) {
        abort(); /* Out of memory. */
    }
    struct cabling cabling;
    int result = cabling_read(&cabling, file, error);
    fclose(file);
    if (result < 0) {
        return result;
    }
    *sim = fabric_new(options);
    for (size_t i = 0; i < cabling.n_nodes; i++) {
        add_node(*sim, &cabling.nodes[i]);
    }
    for (size_t i = 0; i < cabling.n_nodes; i++) {
        PORT_FOREACH (port, (*sim)->nodes[i]) {
            fit_port(port, &cabling.nodes[i].ports[port->number]);
        }
    }
    cabling_close(&cabling);
    fabric_power_up(*sim);
    return 0;
}
