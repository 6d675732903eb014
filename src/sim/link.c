/* The state of links (IBA 7.2): both ends go Down together, and come up in Init together, at once.
 */
#include "sim/core.h"

void link_set_limits(struct sim_port *port, enum link_width width, enum link_speed speed)
{
    struct mad_port_info *info = &port->info;
    info->width_supported = WIDTH_1X | width | (width & (WIDTH_8X | WIDTH_12X) ? WIDTH_4X : 0);
    info->speed_supported = (2 << MIN(speed, SPEED_QDR)) - 1;
    info->extended_speed_supported =
        speed >= SPEED_FDR ? (2 << (MIN(speed, SPEED_NDR) - SPEED_FDR)) - 1 : 0;
    info->extended_speeds2 = speed == SPEED_XDR ? MAD_XDR_SUPPORTED | MAD_XDR_ENABLED : 0;
}

static uint8_t top_bit(uint8_t bits)
{
    return bits != 0 ? 1U << (31 - __builtin_clz(bits)) : 0;
}

void link_negotiate(struct sim_port *port, const struct sim_port *peer)
{
    struct mad_port_info *info = &port->info;
    uint8_t widths = port->has_one_lane || peer->has_one_lane
                         ? WIDTH_1X
                         : info->width_enabled & peer->info.width_enabled;
    uint8_t wide = top_bit(widths & (WIDTH_4X | WIDTH_8X | WIDTH_12X));
    info->width_active = wide != 0 ? wide : top_bit(widths | WIDTH_1X);
    info->speed_active = top_bit((info->speed_enabled & peer->info.speed_enabled) | 1);
    info->extended_speed_active =
        top_bit(info->extended_speed_enabled & peer->info.extended_speed_enabled);
    info->extended_speeds2 &= ~MAD_XDR_ACTIVE;
    if (info->extended_speeds2 & peer->info.extended_speeds2 & MAD_XDR_ENABLED) {
        /* What real devices leave in the older field is not known, so it gives nothing away. */
        info->extended_speeds2 |= MAD_XDR_ACTIVE;
        info->extended_speed_active = 0;
    }
}

static bool can_train(const struct sim_port *port)
{
    bool both_sleep = port->info.link_down_default == MAD_PHYSICAL_SLEEP &&
                      port->peer->info.link_down_default == MAD_PHYSICAL_SLEEP &&
                      !sim_link_up(port);
    return !both_sleep && !port->cut && !port->node->off &&
           port->info.physical_state != MAD_PHYSICAL_DISABLED;
}

/* A change that the link makes by itself, which a switch reports. */
static void change_state(struct sim_port *port, enum mad_port_state state)
{
    bool was_active = port->info.state == MAD_PORT_ACTIVE;
    port->info.state = state;
    if (sim_is_switch(port->node)) {
        port->node->switch_info.port_state_change = 1;
        trap_link_changed(port->node);
    } else if (was_active) {
        host_event(port, EVENT_PORT_STATE);
    }
}

static void go_down(struct sim_port *port)
{
    meter_link_down(port);
    if (port->info.physical_state == MAD_PHYSICAL_UP) {
        port->info.physical_state = MAD_PHYSICAL_POLLING;
    }
    change_state(port, MAD_PORT_DOWN);
}

static void come_up(struct sim_port *port)
{
    meter_link_up(port);
    port->info.physical_state = MAD_PHYSICAL_UP;
    link_negotiate(port, port->peer);
    change_state(port, MAD_PORT_INIT);
}

void link_update(struct sim_port *port)
{
    if (port->peer == NULL) {
        return;
    }
    bool up = can_train(port) && can_train(port->peer);
    if (up != sim_link_up(port)) {
        void (*change)(struct sim_port *) = up ? come_up : go_down;
        change(port);
        change(port->peer);
    }
}

void link_retrain(struct sim_port *port)
{
    if (sim_link_up(port)) {
        go_down(port);
        go_down(port->peer);
    }
    link_update(port);
}

void link_activate(struct sim_port *port)
{
    port->info.state = MAD_PORT_ACTIVE;
    host_event(port, EVENT_PORT_STATE);
}
