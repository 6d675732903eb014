/*
 * PortInfo (IBA 14.2.5.6). An end port has an address, a master and keys. A port with a link has
 * link settings and a state. An adapter's port and an enhanced port 0 have both, a base port 0 only
 * the first, and a switch's external port only the second. Fields that do not apply are ignored.
 */
#include "sim/core.h"

enum {
    ALL_WIDTHS = 255,
    ALL_SPEEDS = 15,
    NO_EXTENDED_SPEEDS = 30,
    ALL_EXTENDED_SPEEDS = 31,
};

/* Zero is no LID, and may only be echoed. */
static bool is_valid_lid(uint16_t wanted, uint16_t present)
{
    return wanted <= MAD_LID_UNICAST_MAX && (wanted != 0 || present == 0);
}

static bool is_valid_address(const struct sim_port *port, const struct mad_port_info *set)
{
    return is_valid_lid(set->lid, port->info.lid) && is_valid_lid(set->sm_lid, port->info.sm_lid) &&
           (is_base_port0(port) || set->lid % (1 << set->lmc) == 0);
}

/* Zero means no change, and 'all' everything that is supported. */
static bool is_valid_choice(uint8_t wanted, uint8_t supported, uint8_t all)
{
    return wanted == all || (wanted & ~supported) == 0;
}

static uint8_t choose(uint8_t wanted, uint8_t present, uint8_t supported)
{
    return wanted != 0 ? wanted & supported : present;
}

static bool is_valid_transition(const struct sim_port *port, const struct mad_port_info *set)
{
    if (set->physical_state > MAD_PHYSICAL_DISABLED ||
        (set->physical_state != 0 && (set->state > MAD_PORT_DOWN || port->number == 0))) {
        return false;
    }
    switch (set->state) {
    case MAD_PORT_NO_CHANGE:
    case MAD_PORT_DOWN:
        return true;
    case MAD_PORT_ARMED:
        return port->info.state == MAD_PORT_INIT;
    case MAD_PORT_ACTIVE:
        return port->info.state == MAD_PORT_ARMED &&
               (port->peer == NULL || port->peer->info.state >= MAD_PORT_ARMED);
    default:
        return false;
    }
}

static bool is_valid_link(const struct sim_port *port, const struct mad_port_info *set,
                          bool extended)
{
    const struct mad_port_info *info = &port->info;
    return is_valid_choice(set->width_enabled, info->width_supported, ALL_WIDTHS) &&
           is_valid_choice(set->speed_enabled, info->speed_supported, ALL_SPEEDS) &&
           (!extended || set->extended_speed_enabled == NO_EXTENDED_SPEEDS ||
            is_valid_choice(set->extended_speed_enabled, info->extended_speed_supported,
                            ALL_EXTENDED_SPEEDS)) &&
           set->link_down_default <= MAD_PHYSICAL_POLLING && set->neighbor_mtu >= 1 &&
           set->neighbor_mtu <= info->mtu_cap && set->operational_vls <= info->vl_cap &&
           is_valid_transition(port, set);
}

/* A counter can only be cleared. */
static void set_counter(uint16_t *counter, uint16_t wanted)
{
    *counter = wanted == 0 ? 0 : *counter;
}

static void set_address(struct sim_port *port, const struct mad_port_info *set)
{
    struct mad_port_info *info = &port->info;
    bool can_reregister = info->capabilities & MAD_CAP_CLIENT_REREGISTER;
    bool reregister = can_reregister && set->client_reregister;
    bool sm_changed = info->sm_lid != set->sm_lid || info->sm_sl != set->sm_sl;
    bool lid_changed = info->lid != set->lid;

    info->m_key = set->m_key;
    info->m_key_lease_s = set->m_key_lease_s;
    info->m_key_protection = set->m_key_protection;
    info->gid_prefix = set->gid_prefix;
    info->lid = set->lid;
    info->lmc = is_base_port0(port) ? 0 : set->lmc;
    info->sm_lid = set->sm_lid;
    info->sm_sl = set->sm_sl;
    info->subnet_timeout = set->subnet_timeout;
    set_counter(&info->m_key_violations, set->m_key_violations);
    set_counter(&info->q_key_violations, set->q_key_violations);
    const struct sim_driver *driver = port->endpoint->driver;
    if (reregister && driver != NULL) {
        driver->reregister(driver->ctx);
    }
    if (reregister || lid_changed) {
        host_event(port, reregister ? EVENT_CLIENT_REREGISTER : EVENT_LID_CHANGE);
    } else if (sm_changed && !can_reregister) {
        host_event(port, EVENT_SM_CHANGE);
    }
}

static void set_link(struct sim_port *port, const struct mad_port_info *set, bool extended)
{
    struct mad_port_info *info = &port->info;
    info->width_enabled = choose(set->width_enabled, info->width_enabled, info->width_supported);
    info->speed_enabled = choose(set->speed_enabled, info->speed_enabled, info->speed_supported);
    if (extended) {
        uint8_t wanted = set->extended_speed_enabled;
        info->extended_speed_enabled =
            choose(wanted, info->extended_speed_enabled,
                   wanted == NO_EXTENDED_SPEEDS ? 0 : info->extended_speed_supported);
    }
    info->link_down_default = choose(set->link_down_default, info->link_down_default, UINT8_MAX);
    info->operational_vls = choose(set->operational_vls, info->operational_vls, UINT8_MAX);
    info->neighbor_mtu = set->neighbor_mtu;
    info->vl_high_limit = set->vl_high_limit;
    info->local_phy_errors = set->local_phy_errors;
    info->overrun_errors = set->overrun_errors;
    if (port->node->info.type != MAD_NODE_ADAPTER) {
        info->hoq_life = set->hoq_life;
    }
    if (port->endpoint == NULL) {
        const struct mad_switch_info *owner = &port->node->switch_info;
        info->vl_stall_count = set->vl_stall_count;
        info->enforce_inbound = set->enforce_inbound && owner->can_enforce_inbound;
        info->enforce_outbound = set->enforce_outbound && owner->can_enforce_outbound;
    }
}

static void set_state(struct sim_port *port, const struct mad_port_info *set)
{
    if (set->physical_state != 0) {
        port->info.physical_state =
            set->physical_state == MAD_PHYSICAL_SLEEP ? MAD_PHYSICAL_POLLING : set->physical_state;
        link_retrain(port);
    } else if (set->state == MAD_PORT_DOWN && port->number == 0) {
        port->info.state = MAD_PORT_INIT;
    } else if (set->state == MAD_PORT_DOWN) {
        link_retrain(port);
    } else if (set->state == MAD_PORT_ARMED) {
        port->info.state = MAD_PORT_ARMED;
    } else if (set->state == MAD_PORT_ACTIVE) {
        link_activate(port);
    }
}

static uint16_t apply(struct sim_port *port, const struct mad_port_info *set, bool extended)
{
    bool has_address = port->endpoint != NULL, has_link = !is_base_port0(port);
    if ((has_address && !is_valid_address(port, set)) ||
        (has_link && !is_valid_link(port, set, extended))) {
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    }
    set_counter(&port->info.p_key_violations, set->p_key_violations);
    if (has_address) {
        set_address(port, set);
    }
    if (has_link) {
        set_link(port, set, extended);
        set_state(port, set);
    }
    return UMAD_STATUS_SUCCESS;
}

uint16_t serve_port_info(struct request *request)
{
    struct sim_node *node = request->node;
    bool extended = request->modifier & MAD_PORT_INFO_EXTENDED_SPEEDS;
    uint32_t number = request->modifier & ~MAD_PORT_INFO_EXTENDED_SPEEDS;
    if (number > node->info.n_ports) {
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    }
    struct sim_port *port = request->target = number != 0 ? &node->ports[number] : request->target;
    /* To a device from before extended speeds, the bit is part of a port number. */
    if (extended && !(end_port_of(port)->info.capabilities & MAD_CAP_EXTENDED_SPEEDS)) {
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    }

    uint16_t status = UMAD_STATUS_SUCCESS;
    struct mad_port_info set = {0};
    if (request->is_set) {
        mad_port_info_decode(request->in, &set);
        status = apply(port, &set, extended);
    }
    struct mad_port_info shown = port->info;
    shown.local_port = request->entry->number;
    /* The answer to a Set echoes this command. A Get never shows it. */
    shown.client_reregister = set.client_reregister && status == UMAD_STATUS_SUCCESS &&
                              shown.capabilities & MAD_CAP_CLIENT_REREGISTER;
    if (request->hide_m_key) {
        shown.m_key = 0;
    }
    if (!extended && (request->is_set || node->hides_speeds)) {
        shown.extended_speed_active = shown.extended_speeds2 = 0;
        shown.extended_speed_supported = shown.extended_speed_enabled = 0;
    }
    mad_port_info_encode(&shown, request->out);
    return status;
}
