/* Everything that is set through PortInfo: addresses, link parameters, and Armed and Active. */
#include "fabric/cable_plan.h"
#include "fabric/port_rules.h"
#include "sm/announce.h"
#include "sm/install.h"
#include "sm/m_key.h"
#include "sm/tuning.h"

static struct master *master_of(const struct request *request)
{
    return ((struct device *)request->owner)->master;
}

/* A port's address, or NULL if there was no LID for it, or its GUID is another port's. */
static const struct fabric_address *address_of(const struct fabric *draft,
                                               const struct fabric_port *port)
{
    const struct fabric_address *address = fabric_address(draft, port->guid);
    return address != NULL && address->node_guid == port->node_guid && address->port == port->number
               ? address
               : NULL;
}

/* Our own LID, but for a moment in a probe. Zero if there was none to give us. */
static uint16_t master_lid(const struct master *master)
{
    const struct fabric_address *own = fabric_address(&master->round.draft, master->own.port_guid);
    uint16_t lid = own != NULL ? own->lid : 0;
    return master->probe.witness_lid != 0 ? master->probe.witness_lid : lid;
}

static void want_address(const struct master *master, const struct fabric_port *port,
                         struct mad_port_info *info)
{
    const struct fabric_address *address = address_of(&master->round.draft, port);
    if (address != NULL) {
        info->lid = address->lid;
        info->lmc = address->lmc;
        info->sm_lid = master_lid(master);
        info->sm_sl = 0;
        info->gid_prefix = fabric_subnet(&master->round.draft)->prefix;
        m_key_want(&master->round.draft, port->guid, master->degraded, info);
    }
}

/* A link that is up keeps its MTU and lanes, because a change would take it down. */
static void want_link(const struct fabric *draft, const struct fabric_port *port,
                      struct mad_port_info *info)
{
    const struct fabric_port *peer = port->number == 0 ? port : fabric_peer(draft, port);
    if (peer == NULL || port->info.state != MAD_PORT_INIT ||
        (port->number == 0 && !fabric_node_of(port)->switch_info.enhanced_port0)) {
        return;
    }
    bool decided = peer->info.state > MAD_PORT_INIT;
    info->neighbor_mtu =
        MIN(port->info.mtu_cap, decided ? peer->info.neighbor_mtu : peer->info.mtu_cap);
    unsigned limit = MIN(tuning_lane_limit(draft, port), tuning_lane_limit(draft, peer));
    info->operational_vls = MIN(port->info.vl_cap, decided ? peer->info.operational_vls
                                                           : MIN(peer->info.vl_cap, limit));
}

static void want_enforcement(const struct fabric *draft, const struct fabric_port *port,
                             struct mad_port_info *info)
{
    const struct fabric_port *peer = fabric_peer(draft, port);
    const struct mad_switch_info *able = &fabric_node_of(port)->switch_info;
    const struct fabric_pkeys *row = table_get(draft->switch_pkeys, peer->guid);
    bool has_table = row != NULL && able->enforcement_cap > 0;
    info->enforce_inbound = has_table && row->enforce_inbound && able->can_enforce_inbound;
    info->enforce_outbound = has_table && row->enforce_outbound && able->can_enforce_outbound;
}

static bool must_reregister(const struct master *master, const struct fabric_port *port)
{
    return table_get(master->to_reregister, port->guid) != NULL;
}

static bool is_told_gently(const struct master *master, const struct fabric_port *port)
{
    return table_get(master->announcement.to_tell, port->guid) != NULL;
}

/* A port that was read as Armed may be Active by now, through a predecessor's late Set. */
static bool must_register_again(const struct master *master, const struct fabric_port *port)
{
    return fabric_is_end_port(port) && port->info.state >= MAD_PORT_ARMED &&
           port->info.capabilities & MAD_CAP_CLIENT_REREGISTER &&
           (must_reregister(master, port) ||
            (port->info.sm_lid != master_lid(master) && !is_told_gently(master, port)));
}

static void fill_with_state(const struct request *request, unsigned state, uint8_t *data)
{
    const struct master *master = master_of(request);
    const struct fabric *draft = &master->round.draft;
    const struct fabric_port *port = install_subject(request);
    struct mad_port_info info = install_echo(port);
    info.state = (uint8_t)state;
    want_link(draft, port, &info);
    tuning_want(draft, port, &info);
    if (fabric_is_end_port(port)) {
        want_address(master, port, &info);
        info.client_reregister = must_register_again(master, port);
    } else {
        want_enforcement(draft, port, &info);
    }
    mad_port_info_encode(&info, data);
}

static void fill_plain(void *owner, const struct request *request, uint8_t *data)
{
    (void)owner;
    fill_with_state(request, MAD_PORT_NO_CHANGE, data);
}

static void fill_armed(void *owner, const struct request *request, uint8_t *data)
{
    (void)owner;
    fill_with_state(request, MAD_PORT_ARMED, data);
}

static void fill_active(void *owner, const struct request *request, uint8_t *data)
{
    (void)owner;
    fill_with_state(request, MAD_PORT_ACTIVE, data);
}

static void answered(void *owner, const struct request *request, const struct answer *answer)
{
    struct device *device = owner;
    struct master *master = device->master;
    if (!install_succeeded(request, answer)) {
        return;
    }
    struct fabric_port *port = fabric_edit_port(&master->round.draft, request->guid, request->port);
    unsigned state = port->info.state;
    port_info_record(answer->data, port);
    if (port->info.state < state) {
        /* The link has been down since it was read, and anything may be behind it now. */
        bits_set(device->visit.failed, request->exit != 0 ? request->exit : request->port);
        round_leave(&master->round, request->guid);
    }
    if (fabric_is_end_port(port)) {
        if (request->operation->method == UMAD_METHOD_SET) {
            m_key_note_set(&master->round.draft, master->degraded, port);
        }
        announce_answered(master, port, state == MAD_PORT_ACTIVE);
    } else {
        struct mad_port_info wanted = port->info;
        want_enforcement(&master->round.draft, port, &wanted);
        device->ignores_enforcement |= request->operation->method == UMAD_METHOD_SET &&
                                       !bytes_equal(&wanted, &port->info, sizeof(wanted));
    }
}

/* A device refuses the state that it is in already, so a repeated Set may fail though it worked. */
static void state_answered(void *owner, const struct request *request, const struct answer *answer)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, NULL, answered};
    if (answer->outcome == ANSWER_REFUSED) {
        device_request(owner, &get, request->exit, install_subject(request), request->modifier);
    } else {
        answered(owner, request, answer);
    }
}

static const struct operation set_plain = {UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, fill_plain,
                                           answered};
static const struct operation set_armed = {UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, fill_armed,
                                           state_answered};
static const struct operation set_active = {UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, fill_active,
                                            state_answered};

void install_port_info(struct master *master, const struct fabric_port *port)
{
    install_set(master, &set_plain, port, port_info_modifier(port));
}

bool install_wakes_host(const struct request *request)
{
    return request->operation == &set_plain &&
           must_register_again(master_of(request), install_subject(request));
}

static bool was_read(const struct round *round, const struct fabric_port *port)
{
    return table_get(round->findings, fabric_port_key(port->node_guid, port->number)) != NULL;
}

static void address_end_port(struct device *device, const struct fabric_port *port)
{
    struct master *master = device->master;
    struct round *round = &master->round;
    if (address_of(&round->draft, port) == NULL || !install_is_sound(master, port) ||
        (table_get(round->left.work, port->node_guid) != NULL && port->number != 0 &&
         !was_read(round, port))) {
        return;
    }
    struct mad_port_info wanted = port->info;
    want_address(master, port, &wanted);
    want_link(&round->draft, port, &wanted);
    if (round->install.rehearsing) {
        /* Every successor points every port at itself, so that alone is no work to hand on. */
        wanted.sm_lid = port->info.sm_lid;
        wanted.sm_sl = port->info.sm_sl;
    }
    if (!bytes_equal(&wanted, &port->info, sizeof(wanted)) ||
        (!round->install.rehearsing &&
         (must_reregister(master, port) || is_told_gently(master, port)))) {
        install_port_info(master, port);
    }
}

static bool enforcement_changed(const struct round *round, const struct fabric_port *port)
{
    static const struct fabric_pkeys none;
    uint64_t guid = fabric_peer(&round->draft, port)->guid;
    const struct fabric_pkeys *old = table_get(round->before.switch_pkeys, guid);
    const struct fabric_pkeys *new = table_get(round->draft.switch_pkeys, guid);
    old = old != NULL ? old : &none;
    new = new != NULL ? new : &none;
    return old->enforce_inbound != new->enforce_inbound ||
           old->enforce_outbound != new->enforce_outbound;
}

void install_addresses(struct device *device)
{
    struct master *master = device->master;
    const struct round *round = &master->round;
    const struct fabric_node *node = device_node(device);
    install_each_end_port(device, address_end_port);
    bool keys_changed = round->before.switch_pkeys != round->draft.switch_pkeys;
    for (unsigned i = 1; fabric_is_switch(node) && i <= node->n_ports; i++) {
        const struct fabric_port *port = &node->ports[i];
        if (port->peer_guid == 0 || !(bits_get(device->visit.done, i) ||
                                      (keys_changed && enforcement_changed(round, port)))) {
            continue;
        }
        struct mad_port_info wanted = port->info;
        want_link(&round->draft, port, &wanted);
        if (port->info.state > MAD_PORT_INIT && !device->ignores_enforcement &&
            fabric_is_end_port(fabric_peer(&round->draft, port))) {
            want_enforcement(&round->draft, port, &wanted);
        }
        /* A host that does not give up a key is the very one to enforce partitions on. */
        const struct fabric_port *peer = fabric_peer(&round->draft, port);
        bool is_urgent = peer != NULL && table_get(round->draft.removals, peer->guid) != NULL;
        if (!bytes_equal(&wanted, &port->info, sizeof(wanted)) &&
            (is_urgent || install_is_sound(master, port))) {
            install_set(master, &set_plain, port, port_info_modifier(port));
        }
    }
}

/* Whether a switch has all its routes, or an end port its address. */
static bool is_ready(const struct master *master, const struct fabric_port *port)
{
    const struct fabric *draft = &master->round.draft;
    if (fabric_is_end_port(port)) {
        return address_of(draft, port) != NULL && was_read(&master->round, port);
    }
    const struct device *device = device_find(master, port->node_guid);
    return bits_get(device->visit.done, port->number) && !bits_get(device->visit.failed, 0) &&
           !device->visit.unsteady;
}

static void move_port(struct device *device, const struct fabric_port *port, unsigned from)
{
    struct master *master = device->master;
    if (port->info.state != from) {
        return;
    }
    const struct fabric_port *peer =
        port->number == 0 ? port : fabric_peer(&master->round.draft, port);
    if (peer == NULL || peer->info.state < from || !is_ready(master, port) ||
        !is_ready(master, peer) || !install_is_sound(master, port) ||
        (port->number == 0 && !fabric_node_of(port)->switch_info.enhanced_port0)) {
        return;
    }
    install_set(master, from == MAD_PORT_INIT ? &set_armed : &set_active, port,
                port_info_modifier(port));
}

static void arm_port(struct device *device, const struct fabric_port *port)
{
    move_port(device, port, MAD_PORT_INIT);
}

static void activate_port(struct device *device, const struct fabric_port *port)
{
    move_port(device, port, MAD_PORT_ARMED);
}

static void each_port(struct device *device,
                      void (*visit)(struct device *device, const struct fabric_port *port))
{
    const struct fabric_node *node = device_node(device);
    /* A device that was not read has no link that is ready. */
    if (bits_used(device->visit.done, sizeof(device->visit.done)) == 0) {
        return;
    }
    install_each_end_port(device, visit);
    for (unsigned i = 1; fabric_is_switch(node) && i <= node->n_ports; i++) {
        visit(device, &node->ports[i]);
    }
}

void install_arm(struct device *device)
{
    each_port(device, arm_port);
}

static void got_steadiness(void *owner, const struct request *request, const struct answer *answer)
{
    struct device *device = owner;
    struct mad_switch_info info;
    if (install_succeeded(request, answer)) {
        mad_switch_info_decode(answer->data, &info);
        device->visit.unsteady = info.port_state_change;
    }
}

/* A host that rebooted between the survey and Armed has lost its P_Keys, and would show no sign of
 * it once Active. After this look, a link that drops is in Init, and refuses to become Active. */
void install_check_steady(struct device *device)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_SWITCH_INFO, NULL,
                                         got_steadiness};
    const struct fabric_node *node = device_node(device);
    for (unsigned i = 1; fabric_is_switch(node) && i <= node->n_ports; i++) {
        if (node->ports[i].info.state == MAD_PORT_ARMED && bits_get(device->visit.done, i)) {
            device_request(device, &get, 0, &node->ports[0], 0);
            return;
        }
    }
}

void install_activate(struct device *device)
{
    each_port(device, activate_port);
}

/* The survey finds two nodes with one GUID. These are two ports of different nodes. */
static void note_twin(struct master *master, const struct fabric_port *port)
{
    const struct fabric *draft = &master->round.draft;
    const struct fabric_port *first = fabric_port_of(draft, port->guid);
    if (first != NULL && first != port) {
        round_alarm(master, ALARM_DUPLICATE, port->node_guid, ALARM_DUPLICATE_FMT, port->guid,
                    first->number != 0 ? first->peer_guid : first->node_guid, first->peer_port,
                    port->number != 0 ? port->peer_guid : port->node_guid, port->peer_port);
        round_leave(&master->round, port->node_guid);
    }
}

static void note_port(struct device *device, const struct fabric_port *port)
{
    const struct master *master = device->master;
    struct round *round = &device->master->round;
    struct mad_port_info wanted = port->info;
    bool has_link = port->number != 0 && port->info.state != MAD_PORT_DOWN;
    bool has_states =
        has_link || (port->number == 0 && fabric_node_of(port)->switch_info.enhanced_port0);
    if (fabric_is_end_port(port) && address_of(&round->draft, port) == NULL) {
        note_twin(device->master, port);
    } else if (fabric_is_end_port(port)) {
        want_address(master, port, &wanted);
    } else if (fabric_rule(&round->draft, port->node_guid, port->number) ==
                   FABRIC_RULE_QUARANTINED ||
               cable_plan_holds(&round->draft, port->node_guid, port->number)) {
        return;
    }
    if (wanted.lid != port->info.lid || wanted.sm_lid != port->info.sm_lid ||
        (has_states && port->info.state != MAD_PORT_ACTIVE) || (has_link && port->peer_guid == 0) ||
        (!has_link && port->peer_guid != 0)) {
        round_leave(round, port->node_guid);
    }
}

void install_note_leftovers(struct device *device)
{
    const struct fabric_node *node = device_node(device);
    install_each_end_port(device, note_port);
    for (unsigned i = 1; fabric_is_switch(node) && i <= node->n_ports; i++) {
        note_port(device, &node->ports[i]);
    }
}
