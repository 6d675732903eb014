/*
 * The models of device, their state at power-on, and the storage of a switch's forwarding tables.
 * The models are invented: they differ wherever a manager could wrongly assume that devices agree.
 */
#include "sim/core.h"

#include <stdlib.h>

enum {
    CAP_TRAPS = 1 << 3,
    CAP_SL_MAPPING = 1 << 6,
    CAP_SYSTEM_GUID = 1 << 11,
    CAP_CHANGE_NOTICE = 1 << 22,
    CAP_COMMON = CAP_TRAPS | CAP_SL_MAPPING | CAP_SYSTEM_GUID | CAP_CHANGE_NOTICE,
    CAP2_PORT_INFO_EXTENDED = 1 << 1,
    CAP2_WIDTH_2X = 1 << 4,
    CAP2_HDR = 1 << 5,
    CAP2_NDR = 1 << 10,
    CAP2_XDR = 3 << 11,
    EXTENDED_HDR = 4,
    EXTENDED_NDR = 8,
    MTU_2048 = 4,
    MTU_4096 = 5,
    VLS_4 = 3,
    VLS_8 = 4,
    FULL_LFT = MAD_LID_UNICAST_MAX + 1,
    SUBNET_TIMEOUT = 18,
    RESPONSE_TIME = 16,
};

struct model {
    uint32_t capabilities;
    uint8_t mtu_cap, vl_cap, guid_cap;
    uint16_t partition_cap;
    uint32_t service_us, vl15_buffers;
    /* Switches only. */
    uint16_t linear_cap, multicast_cap, enforcement_cap;
    bool enhanced_port0;
};

/* The most capable comes first. */
static const struct model adapters[] = {
    {MAD_CAP_CLIENT_REREGISTER, MTU_4096, VLS_8, 128, 128, 10, 16, 0, 0, 0, false},
    {MAD_CAP_CLIENT_REREGISTER, MTU_4096, VLS_4, 8, 128, 10, 8, 0, 0, 0, false},
    {MAD_CAP_CLIENT_REREGISTER, MTU_4096, VLS_8, 32, 64, 20, 8, 0, 0, 0, false},
    {MAD_CAP_CLIENT_REREGISTER, MTU_2048, VLS_4, 16, 64, 20, 4, 0, 0, 0, false},
    {MAD_CAP_CLIENT_REREGISTER, MTU_4096, VLS_4, 8, 128, 30, 4, 0, 0, 0, false},
    {0, MTU_2048, VLS_8, 32, 64, 40, 4, 0, 0, 0, false},
};

static const struct model switches[] = {
    {MAD_CAP_MULTICAST_TOP, MTU_4096, VLS_8, 1, 8, 20, 16, FULL_LFT, 16383, 64, true},
    {MAD_CAP_MULTICAST_TOP, MTU_4096, VLS_8, 1, 8, 30, 8, FULL_LFT, 4096, 32, false},
    {MAD_CAP_MULTICAST_TOP, MTU_4096, VLS_4, 1, 8, 40, 8, FULL_LFT, 4096, 32, true},
    {0, MTU_2048, VLS_8, 1, 8, 80, 4, 30720, 1024, 0, false},
};

/* The counters that each model has, in the same order. */
enum {
    PM_WIDE_DATA = MAD_PM_HAS_EXTENDED | MAD_PM_HAS_WAIT,
    PM_WIDE = PM_WIDE_DATA | MAD_PM_HAS_EXTENDED_ERRORS | MAD_PM_HAS_QP1_DROPPED,
};
static const uint32_t adapter_counters[ARRAY_SIZE(adapters)] = {
    PM_WIDE | MAD_PM_HAS_REED_SOLOMON,          PM_WIDE, PM_WIDE_DATA, PM_WIDE_DATA,
    MAD_PM_HAS_EXTENDED_DATA | MAD_PM_HAS_WAIT, 0};
static const uint32_t switch_counters[ARRAY_SIZE(switches)] = {
    MAD_PM_CAN_SUM | PM_WIDE | MAD_PM_HAS_REED_SOLOMON, MAD_PM_CAN_SUM | PM_WIDE_DATA,
    MAD_PM_CAN_SUM | MAD_PM_HAS_EXTENDED_DATA | MAD_PM_HAS_WAIT, MAD_PM_HAS_WAIT};

/* A small table must not make a fabric impossible to route, or to route with the LIDs it has. */
static bool fits_fabric(const struct sim *sim, const struct model *model)
{
    return sim->n_end_ports < model->linear_cap / 4 && sim->highest_given_lid < model->linear_cap;
}

static const struct model *pick_model(const struct sim_node *node)
{
    const struct sim *sim = node->sim;
    uint64_t pick =
        sim->options.uniform ? 0 : rng_mix(rng_mix(sim->options.seed) + node->index + 1);
    if (!sim_is_switch(node)) {
        return &adapters[pick % ARRAY_SIZE(adapters)];
    }
    const struct model *model = &switches[pick % ARRAY_SIZE(switches)];
    return model->linear_cap == FULL_LFT || fits_fabric(sim, model) ? model : &switches[0];
}

/* Ports with no cable, and a switch's port 0, are as fast as the node's fastest. */
static void spread_limits(struct sim_node *node)
{
    struct sim_port fastest = {0};
    link_set_limits(&fastest, WIDTH_4X, SPEED_SDR);
    PORT_FOREACH (port, node) {
        fastest.info.width_supported |= port->info.width_supported & WIDTH_2X;
        fastest.info.speed_supported |= port->info.speed_supported;
        fastest.info.extended_speed_supported |= port->info.extended_speed_supported;
        fastest.info.extended_speeds2 |= port->info.extended_speeds2;
    }
    PORT_FOREACH (port, node) {
        if (port->peer == NULL) {
            port->info.width_supported = fastest.info.width_supported;
            port->info.speed_supported = fastest.info.speed_supported;
            port->info.extended_speed_supported = fastest.info.extended_speed_supported;
            port->info.extended_speeds2 = fastest.info.extended_speeds2;
        }
    }
}

static void set_capabilities(struct sim_port *port, const struct model *model)
{
    struct mad_port_info *info = &port->info;
    info->capabilities2 = (info->width_supported & WIDTH_2X ? CAP2_WIDTH_2X : 0) |
                          (info->extended_speed_supported & EXTENDED_HDR ? CAP2_HDR : 0) |
                          (info->extended_speed_supported & EXTENDED_NDR ? CAP2_NDR : 0) |
                          (info->extended_speeds2 != 0 ? CAP2_XDR : 0);
    if (info->extended_speed_supported != 0 &&
        port->node->counter_capabilities & MAD_PM_HAS_REED_SOLOMON) {
        info->capabilities2 |= CAP2_PORT_INFO_EXTENDED;
    }
    info->capabilities = CAP_COMMON | model->capabilities |
                         (info->extended_speed_supported != 0 ? MAD_CAP_EXTENDED_SPEEDS : 0) |
                         (info->capabilities2 != 0 ? MAD_CAP_MASK2 : 0) |
                         (port->endpoint->issm != NULL ? MAD_CAP_IS_SM : 0);
}

static void reset_end_port(struct sim_port *port, const struct model *model)
{
    set_capabilities(port, model);
    port->info.gid_prefix = MAD_DEFAULT_PREFIX;
    port->info.guid_cap = model->guid_cap;
    port->info.subnet_timeout = SUBNET_TIMEOUT;
    port->info.response_time = RESPONSE_TIME;
    free(port->endpoint->alias_guids);
    port->endpoint->alias_guids = NULL;
    port->endpoint->n_virtual_ports = 0;
    timer_stop(port->node->sim, &port->endpoint->m_key_lease);
    traps_forget(port);
}

static void reset_port(struct sim_port *port, const struct model *model)
{
    const struct mad_port_info old = port->info;
    struct mad_port_info *info = &port->info;
    memset(info, 0, sizeof(*info));
    info->width_supported = info->width_enabled = old.width_supported;
    info->speed_supported = info->speed_enabled = old.speed_supported;
    info->extended_speed_supported = info->extended_speed_enabled = old.extended_speed_supported;
    info->extended_speeds2 = old.extended_speeds2;
    info->state = MAD_PORT_DOWN;
    info->physical_state = info->link_down_default = MAD_PHYSICAL_POLLING;
    info->mtu_cap = info->neighbor_mtu = model->mtu_cap;
    info->vl_cap = info->operational_vls = model->vl_cap;
    info->vl_arbitration_high_cap = info->vl_arbitration_low_cap = ARBITRATION_CAP;
    link_negotiate(port, port);
    if (port->number == 0) {
        info->state = is_base_port0(port) ? MAD_PORT_ACTIVE : MAD_PORT_INIT;
        info->physical_state = MAD_PHYSICAL_UP;
    }
    if (port->endpoint != NULL) {
        reset_end_port(port, model);
    }
    for (unsigned i = 0; i < port->n_pkeys; i++) {
        port->pkeys[i] = i == 0 ? MAD_PKEY_FULL | MAD_PKEY_DEFAULT : 0;
    }
    if (port->tables != NULL) {
        free(port->tables->sl_to_vl);
        port->tables->sl_to_vl = NULL;
        memset(port->tables->arbitration, 0, sizeof(port->tables->arbitration));
    }
}

void device_reset(struct sim_node *node)
{
    struct sim_device *device = node->device;
    struct mad_switch_info *info = &node->switch_info;
    info->linear_top = info->multicast_top = 0;
    info->default_port = info->default_multicast_primary = info->default_multicast_other = 0;
    info->life_time = 0;
    info->port_state_change = 0;
    device->lft_size = device->mft_size = 0;
    node->adaptive = SIM_ADAPTIVE_OFF;
    device->busy_until_us = 0;
    device->smps_held = 0;
    device->boots++;
    PORT_FOREACH (port, node) {
        if (port->endpoint != NULL && port->info.lid != 0) {
            port->endpoint->lost_lid = port->info.lid;
            port->endpoint->lost_lmc = port->info.lmc;
        }
        reset_port(port, device->model);
        sim_clear_counters(port);
    }
}

static void build_switch(struct sim_node *node, const struct model *model)
{
    struct mad_switch_info *info = &node->switch_info;
    info->linear_cap = model->linear_cap;
    info->multicast_cap = model->multicast_cap;
    info->enforcement_cap = model->enforcement_cap;
    info->can_enforce_inbound = info->can_enforce_outbound = model->enforcement_cap != 0;
    if (!node->device->port0_given) {
        info->enhanced_port0 = model->enhanced_port0;
    }
}

void device_build(struct sim_node *node)
{
    const struct model *model = node->device->model = pick_model(node);
    node->device->own_guid = node->info.node_guid;
    node->info.partition_cap = model->partition_cap;
    node->counter_capabilities = sim_is_switch(node) ? switch_counters[model - switches]
                                                     : adapter_counters[model - adapters];
    node->service_us = model->service_us;
    node->vl15_buffers = model->vl15_buffers;
    if (sim_is_switch(node)) {
        build_switch(node, model);
    }
    spread_limits(node);
    PORT_FOREACH (port, node) {
        port->n_pkeys = port->endpoint != NULL ? model->partition_cap : model->enforcement_cap;
        port->pkeys = port->n_pkeys > 0 ? xcalloc(port->n_pkeys, sizeof(*port->pkeys)) : NULL;
        uint16_t lid = port->info.lid;
        uint8_t lmc = port->info.lmc;
        reset_port(port, model);
        if (port->endpoint != NULL) {
            port->endpoint->own_guid = port->guid;
            port->info.lid = lid;
            port->info.lmc = is_base_port0(port) ? 0 : lmc;
        }
    }
}

uint8_t sim_lft_get(const struct sim_node *node, uint16_t lid)
{
    return lid < node->device->lft_size ? node->device->lft[lid] : MAD_LFT_NO_ROUTE;
}

/* Tables are stored only as far as they have been written, in steps of this many entries. */
enum { TABLE_STEP = 16 * MAD_LFT_BLOCK_SIZE };

uint8_t *device_lft_entries(struct sim_node *node, uint16_t lid)
{
    struct sim_device *device = node->device;
    if (lid >= device->lft_size) {
        size_t size = roundup(lid + 1, TABLE_STEP);
        device->lft = xrealloc(device->lft, size, 1);
        memset(device->lft + device->lft_size, MAD_LFT_NO_ROUTE, size - device->lft_size);
        device->lft_size = size;
    }
    return &device->lft[lid];
}

void sim_lft_set(struct sim_node *node, uint16_t lid, uint8_t port)
{
    *device_lft_entries(node, lid) = port;
}

static size_t mft_index(const struct sim_node *node, uint16_t mlid, uint8_t port)
{
    return (size_t)(uint16_t)(mlid - MAD_LID_MULTICAST_MIN) * mft_positions(node) +
           port / MAD_MFT_MASK_PORTS;
}

bool sim_mft_get(const struct sim_node *node, uint16_t mlid, uint8_t port)
{
    size_t index = mft_index(node, mlid, port);
    return port <= node->info.n_ports && index < node->device->mft_size &&
           node->device->mft[index] >> port % MAD_MFT_MASK_PORTS & 1;
}

void sim_mft_set(struct sim_node *node, uint16_t mlid, uint8_t port, bool member)
{
    struct sim_device *device = node->device;
    if (port > node->info.n_ports || sim_mft_get(node, mlid, port) == member) {
        return;
    }
    size_t index = mft_index(node, mlid, port);
    if (index >= device->mft_size) {
        size_t size = roundup(index + 1, MAD_MFT_BLOCK_SIZE * mft_positions(node));
        device->mft = xrealloc(device->mft, size, sizeof(*device->mft));
        memset(device->mft + device->mft_size, 0, (size - device->mft_size) * sizeof(*device->mft));
        device->mft_size = size;
    }
    device->mft[index] ^= 1 << port % MAD_MFT_MASK_PORTS;
}
