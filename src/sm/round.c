#include "sm/round.h"

#include <stdlib.h>

#include "sm/m_key.h"

struct device *device_find(const struct master *master, uint64_t guid)
{
    struct device *device;
    HASH_FIND(hh, master->devices, &guid, sizeof(guid), device);
    return device;
}

struct device *device_obtain(struct master *master, uint64_t guid)
{
    struct device *device = device_find(master, guid);
    if (device == NULL) {
        device = xcalloc(1, sizeof(*device));
        device->guid = guid;
        device->master = master;
        HASH_ADD(hh, master->devices, guid, sizeof(guid), device);
    }
    return device;
}

void device_free(struct device *device)
{
    queue_cancel(device->master->queue, &device->path);
    HASH_DEL(device->master->devices, device);
    row_free(device->visit.tree);
    free(device);
}

const struct fabric_node *device_node(const struct device *device)
{
    return fabric_node(&device->master->round.draft, device->guid);
}

bool device_is_reached(const struct device *device)
{
    return device != NULL && device->visit.walk == device->master->round.survey.walk;
}

void device_request(struct device *device, const struct operation *operation, uint8_t exit,
                    const struct fabric_port *subject, uint32_t modifier)
{
    struct request request = {.operation = operation,
                              .owner = device,
                              .path = &device->path,
                              .exit = exit,
                              .guid = subject->node_guid,
                              .port = subject->number,
                              .modifier = modifier};
    m_key_choose(&device->master->round.draft, subject, &request);
    queue_push(device->master->queue, &request);
}

bool round_request(struct master *master, const struct operation *operation,
                   const struct fabric_port *port, uint32_t modifier)
{
    bool direct = fabric_is_switch(fabric_node_of(port)) || port->guid == master->own.port_guid;
    struct device *device = device_find(master, direct ? port->node_guid : port->peer_guid);
    if (!device_is_reached(device) || device->visit.lost) {
        return false;
    }
    device_request(device, operation, direct ? 0 : port->peer_port, port, modifier);
    return true;
}

uint64_t round_wall_s(const struct master *master)
{
    return master->io->runtime->wall_s(master->io->runtime->ctx);
}

void round_leave(struct round *round, uint64_t guid)
{
    fabric_edit_work(&round->left, guid)->needs_reading = true;
    fabric_edit_work(&round->draft, guid)->needs_reading = true;
}

uint32_t port_info_modifier(const struct fabric_port *port)
{
    bool extended = fabric_capabilities(port) & MAD_CAP_EXTENDED_SPEEDS;
    return port->number | (extended ? MAD_PORT_INFO_EXTENDED_SPEEDS : 0);
}

void port_info_decode(const uint8_t *data, struct mad_port_info *info)
{
    mad_port_info_decode(data, info);
    info->lid = info->lid <= MAD_LID_UNICAST_MAX ? info->lid : 0;
    info->sm_lid = info->sm_lid <= MAD_LID_UNICAST_MAX ? info->sm_lid : 0;
}

void port_info_record(const uint8_t *data, struct fabric_port *port)
{
    port_info_decode(data, &port->info);
    port->info.local_port = port->number;
    port->info.client_reregister = 0;
    /* ActiveDefer is a passing form of Active, and 0 stands for "never read". */
    port->info.state = MAX(MIN(port->info.state, MAD_PORT_ACTIVE), MAD_PORT_DOWN);
}

void switch_info_record(const uint8_t *data, struct fabric_node *node)
{
    mad_switch_info_decode(data, &node->switch_info);
    node->switch_info.port_state_change = 0;
}

struct mad_switch_info switch_info_echo(const struct fabric_node *node)
{
    struct mad_switch_info info = node->switch_info;
    /* Some switches start with a top that they would refuse in a Set. */
    if (info.linear_top >= MIN(info.linear_cap, MAD_LID_UNICAST_MAX + 1)) {
        info.linear_top = 0;
    }
    return info;
}

uint16_t switch_wanted_top(const struct fabric *fabric, const struct fabric_node *node)
{
    size_t size =
        MIN(fabric_routes_size(fabric_routes(fabric, node->guid)), node->switch_info.linear_cap);
    return size > 0 ? (uint16_t)(size - 1) : 0;
}
