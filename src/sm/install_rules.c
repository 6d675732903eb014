/* Switches off the ports that an operator has disabled, once no route uses them, and on again. */
#include "fabric/port_rules.h"
#include "sm/install.h"

static bool should_be_off(const struct round *round, const struct fabric_port *port)
{
    return fabric_rule(&round->draft, port->node_guid, port->number) == FABRIC_RULE_DISABLED;
}

static void fill(void *owner, const struct request *request, uint8_t *data)
{
    const struct fabric_port *port = install_subject(request);
    struct mad_port_info info = install_echo(port);
    bool off = should_be_off(&((struct device *)owner)->master->round, port);
    info.physical_state = off ? MAD_PHYSICAL_DISABLED : MAD_PHYSICAL_POLLING;
    mad_port_info_encode(&info, data);
}

static void done(void *owner, const struct request *request, const struct answer *answer)
{
    struct round *round = &((struct device *)owner)->master->round;
    if (install_succeeded(request, answer)) {
        /* A change that a manager makes raises no trap, and the answer may not show it yet. */
        round_leave(round, request->guid);
    }
}

void install_rules(struct device *device)
{
    static const struct operation set = {UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, fill, done};
    struct round *round = &device->master->round;
    const struct fabric_node *node = device_node(device);
    for (unsigned i = 1; round->draft.port_rules != NULL && i <= node->n_ports; i++) {
        const struct fabric_port *port = &node->ports[i];
        bool is_off = port->info.physical_state == MAD_PHYSICAL_DISABLED;
        bool enabling = fabric_rule(&round->draft, node->guid, i) == FABRIC_RULE_ENABLING;
        if (is_off ? enabling : should_be_off(round, port)) {
            install_set(device->master, &set, port, port_info_modifier(port));
        } else if (enabling) {
            fabric_set_rule(&round->draft, node->guid, i, 0);
        }
    }
}
