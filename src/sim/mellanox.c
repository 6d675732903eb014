/*
 * What NVIDIA's manager leaves behind: adaptive routing on a switch, and virtual ports on an
 * adapter. This follows that manager's public headers and an old manual. Where they are silent, it
 * takes the harsher way.
 */
#include "sim/core.h"

enum { OK = UMAD_STATUS_SUCCESS, UNKNOWN = UMAD_STATUS_ATTR_NOT_SUPPORTED };

enum {
    PRIVATE_LFT_INFO = 0xFF10,
    AR_INFO = 0xFF20,
    VIRTUALIZATION_INFO = 0xFFB0,
    VPORT_STATE = 0xFFB3,
    AR_ON = 0x01,
    CAN_NOTIFY = 0x06,
    CAP2_VIRTUAL_PORTS = 0x0004,
    VPORTS_IN_BLOCK = 128,
};

void sim_route_adaptively(struct sim_node *node, enum sim_adaptive how)
{
    node->adaptive = how;
    node->device->knows_adaptive = true;
}

void sim_raise_virtual_ports(struct sim_port *port, unsigned count)
{
    port->endpoint->n_virtual_ports = count;
    port->info.capabilities |= MAD_CAP_MASK2;
    port->info.capabilities2 |= CAP2_VIRTUAL_PORTS;
}

/* The ordinary table comes into force, and it never held the routes that it showed. */
static void end_adaptive(struct sim_node *node)
{
    node->adaptive = SIM_ADAPTIVE_OFF;
    node->device->lft_size = 0;
}

bool adaptive_lets_write(struct sim_node *node)
{
    if (node->adaptive == SIM_ADAPTIVE_UNTIL_WRITTEN) {
        end_adaptive(node);
    }
    return node->adaptive != SIM_ADAPTIVE_UNTIL_TOLD;
}

static uint16_t serve_ar_info(struct request *request)
{
    struct sim_node *node = request->node;
    if (request->is_set && !(request->in[3] & AR_ON) &&
        (node->adaptive == SIM_ADAPTIVE_UNTIL_WRITTEN ||
         node->adaptive == SIM_ADAPTIVE_UNTIL_TOLD)) {
        end_adaptive(node);
    }
    bool is_on = node->adaptive != SIM_ADAPTIVE_OFF && node->adaptive != SIM_PRIVATE_TABLES;
    request->out[3] = CAN_NOTIFY | (is_on ? AR_ON : 0);
    return OK;
}

static uint16_t serve_virtual(struct request *request, uint16_t attribute)
{
    unsigned count = request->target->endpoint->n_virtual_ports;
    if (attribute == VIRTUALIZATION_INFO) {
        /* One more is enabled than is up. */
        mad_set_bits(request->out, 0, 16, UINT16_MAX);
        mad_set_bits(request->out, 16, 16, count + 1);
        request->out[4] = 0x80;
    }
    for (unsigned i = 0; attribute == VPORT_STATE && i < VPORTS_IN_BLOCK; i++) {
        mad_set_bits(request->out, i * 4, 4, i <= count ? MAD_PORT_ACTIVE : MAD_PORT_DOWN);
    }
    return OK;
}

uint16_t serve_mellanox(struct request *request, uint16_t attribute)
{
    const struct sim_node *node = request->node;
    bool is_virtual = attribute == VIRTUALIZATION_INFO || attribute == VPORT_STATE;
    bool is_known = is_virtual ? request->target->info.capabilities2 & CAP2_VIRTUAL_PORTS
                               : node->device->knows_adaptive &&
                                     (attribute == AR_INFO || attribute == PRIVATE_LFT_INFO);
    if (!is_known || (request->is_set && attribute != AR_INFO)) {
        return UNKNOWN;
    }
    if (request->modifier != 0) {
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    }
    if (attribute == PRIVATE_LFT_INFO) {
        request->out[3] = node->adaptive == SIM_PRIVATE_TABLES;
        return OK;
    }
    return is_virtual ? serve_virtual(request, attribute) : serve_ar_info(request);
}
