/*
 * The M_Key's lease (IBA 14.2.4.2). A Set with a wrong key starts it, and any SMP with the right
 * one ends it. If it runs out, the port drops to level 0 and shows its key. So a master visits
 * every port whose key it has, and sends a Set to every port whose key it lacks.
 */
#include "base/rng.h"
#include "sm/install.h"
#include "sm/m_key.h"

static void visited(void *owner, const struct request *request, const struct answer *answer)
{
    struct master *master = ((struct device *)owner)->master;
    const struct mad_port_info *known = &install_subject(request)->info;
    struct mad_port_info info = {0};
    if (answer->outcome == ANSWER_OK) {
        mad_port_info_decode(answer->data, &info);
    }
    if (info.m_key != known->m_key || info.m_key_protection != known->m_key_protection ||
        info.m_key_lease_s != known->m_key_lease_s) {
        fabric_edit_work(&master->wishes, request->guid);
        master->wants_round = true;
    }
}

static void visit(struct device *device, const struct fabric_port *port)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, NULL, visited};
    struct master *master = device->master;
    const struct round *round = &master->round;
    if (port->info.m_key != 0 &&
        (rng_mix(port->guid) + master->n_periodic) % round->lease_slices == 0 &&
        table_get(round->findings, fabric_port_key(port->node_guid, port->number)) == NULL &&
        table_get(round->left.work, port->node_guid) == NULL && install_is_sound(master, port)) {
        round_request(master, &get, port, port_info_modifier(port));
    }
}

void install_end_leases(struct device *device)
{
    if (device->master->round.lease_slices > 0) {
        install_each_end_port(device, visit);
    }
}

static void fill_echo(void *owner, const struct request *request, uint8_t *data)
{
    struct mad_port_info info = install_echo(install_subject(request));
    (void)owner;
    mad_port_info_encode(&info, data);
}

static void echoed(void *owner, const struct request *request, const struct answer *answer)
{
    (void)owner;
    install_succeeded(request, answer);
}

static void start_lease(struct device *device, const struct fabric_port *port)
{
    static const struct operation set = {UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, fill_echo,
                                         echoed};
    if (port->node_guid != device->guid && m_key_is_hidden(&port->info) &&
        table_get(device->master->round.findings, fabric_port_key(port->node_guid, port->number)) !=
            NULL) {
        install_set(device->master, &set, port, port_info_modifier(port));
    }
}

/* Once a switch has refused a Set, the round sends its hosts none. Their leases would begin only
 * after the switch's had run out. */
void install_start_leases(struct device *device)
{
    const struct fabric_node *node = device_node(device);
    if (fabric_is_switch(node) && m_key_is_hidden(&node->ports[0].info) &&
        fabric_has_alarm(&device->master->round.before, ALARM_SILENT, device->guid)) {
        install_each_end_port(device, start_lease);
    }
}
