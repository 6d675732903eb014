#include "sm/edge.h"

#include <stdlib.h>
#include <utlist.h>

#include "fabric/guard.h"
#include "sm/checkpoint.h"
#include "sm/flaps.h"
#include "sm/m_key.h"
#include "sm/mute.h"
#include "sm/reading.h"
#include "sm/survey.h"

static void read_near_port(struct reading *reading, const struct operation *operation);

static struct round *round_of(const struct reading *reading)
{
    return &reading->device->master->round;
}

static const struct fabric_port *recorded_port(const struct reading *reading)
{
    return &device_node(reading->device)->ports[reading->edge];
}

static void free_reading(struct round *round, struct reading *reading)
{
    DL_DELETE(round->survey.readings, reading);
    checkpoint_forget(reading);
    buffer_close(&reading->keys);
    free(reading);
}

void edge_abandon(struct round *round, const struct device *device)
{
    for (struct reading *reading = round->survey.readings, *next; reading != NULL; reading = next) {
        next = reading->next;
        if (device == NULL || reading->device == device) {
            free_reading(round, reading);
        }
    }
}

void edge_forget(struct device *device, unsigned number)
{
    bits_clear(device->visit.asked, number);
    bits_clear(device->visit.done, number);
    bits_clear(device->visit.blocked, number);
}

static bool is_cabled_to(const struct fabric_port *port, uint64_t guid, unsigned number)
{
    return port->peer_guid == guid && port->peer_port == number;
}

/* The device through which the survey reads the link of an adapter's or a switch's port. */
static struct device *device_of(struct master *master, const struct fabric_port *port)
{
    bool is_own = port->node_guid == master->root->guid && port->number == master->own.local_port;
    return fabric_is_switch(fabric_node_of(port)) ? device_obtain(master, port->node_guid)
           : is_own                               ? master->root
                                                  : NULL;
}

/* Has the link at 'port' read from that side too, if that side can be read from. */
static void doubt(struct master *master, const struct fabric_port *port, bool deep)
{
    struct device *device = port != NULL ? device_of(master, port) : NULL;
    if (device != NULL) {
        survey_want_edge(device, port->number, deep);
        survey_examine(device);
    }
}

/* Records the device's port with the given link, and ends the reading. */
static void conclude(struct reading *reading, uint64_t peer_guid, unsigned peer_port)
{
    struct device *device = reading->device;
    struct master *master = device->master;
    struct round *round = &master->round;
    struct fabric_port old = *recorded_port(reading);
    reading->near.peer_guid = peer_guid;
    reading->near.peer_port = (uint8_t)peer_port;
    reading->near.guid = old.guid;
    if (!bytes_equal(&old, &reading->near, sizeof(old))) {
        memcpy(fabric_edit_port(&round->draft, device->guid, reading->edge), &reading->near,
               sizeof(old));
    }
    bits_set(device->visit.done, reading->edge);
    checkpoint_keep(reading);
    const struct fabric_port *old_peer = fabric_peer(&round->draft, &old);
    if (old_peer != NULL && !is_cabled_to(&old, peer_guid, peer_port) &&
        device_of(master, old_peer) != NULL) {
        round->survey.again = round->trunks_changed = true;
        doubt(master, old_peer, false);
    }
    const struct fabric_port *peer = fabric_peer(&round->draft, &reading->near);
    if (peer != NULL &&
        (reading->near.info.state != MAD_PORT_ACTIVE || peer->info.state != MAD_PORT_ACTIVE ||
         !is_cabled_to(peer, device->guid, reading->edge))) {
        round->trunks_changed |= fabric_is_switch(fabric_node_of(peer));
        doubt(master, peer, false);
    }
    free_reading(round, reading);
    survey_examine(device);
}

static void start_over(struct reading *reading)
{
    struct device *device = reading->device;
    edge_forget(device, reading->edge);
    free_reading(round_of(reading), reading);
    survey_examine(device);
}

/* Nothing usable came from the far end, though the near one answers. A link that has stayed Active
 * still carries data, so it is kept. */
static void give_up(struct reading *reading, const char *reason)
{
    struct round *round = round_of(reading);
    const struct fabric_port *old = recorded_port(reading);
    bool keeps = old->peer_guid != 0 && old->info.state == MAD_PORT_ACTIVE &&
                 reading->near.info.state == MAD_PORT_ACTIVE;
    if (mute_switch_behind(round, old) == 0) {
        round_alarm(reading->device->master, ALARM_SILENT, reading->device->guid,
                    "the device behind " GUID_FMT " port %u %s", reading->device->guid,
                    reading->edge, reason);
    }
    round_leave(round, reading->device->guid);
    round->n_locked++;
    bits_set(reading->device->visit.blocked, reading->edge);
    round->survey.again = true;
    if (keeps) {
        round_leave(round, old->peer_guid);
    }
    conclude(reading, keeps ? old->peer_guid : 0, keeps ? old->peer_port : 0);
}

static void describe(struct fabric_node *node, const struct mad_node_info *info)
{
    node->type = info->type;
    node->system_guid = info->system_guid;
    node->vendor_id = info->vendor_id;
    node->revision = info->revision;
    node->device_id = info->device_id;
    node->partition_cap = info->partition_cap;
    node->base_version = info->base_version;
    node->class_version = info->class_version;
    if (fabric_is_switch(node)) {
        node->ports[0].guid = info->port_guid;
    }
}

static bool has_shape(const struct fabric_node *node, const struct mad_node_info *info)
{
    return node->type == info->type && node->n_ports == info->n_ports;
}

static struct fabric_node *put_node(struct fabric *draft, const struct mad_node_info *info)
{
    struct fabric_node *node = table_edit(&draft->nodes, info->node_guid);
    if (node == NULL || !has_shape(node, info)) {
        node = fabric_put_node(draft, info->node_guid, info->n_ports);
    }
    describe(node, info);
    return node;
}

void edge_add_own_node(struct master *master)
{
    struct fabric_node *node = put_node(&master->round.draft, &master->own);
    node->ports[fabric_is_switch(node) ? 0 : master->own.local_port].guid = master->own.port_guid;
}

/* Puts an end port that was read whole into the draft. */
static struct fabric_port *put_end_port(struct reading *reading)
{
    struct round *round = round_of(reading);
    struct fabric_node *node = put_node(&round->draft, &reading->node);
    struct fabric_port *port = &node->ports[reading->port.number];
    memcpy(node->description, reading->description, sizeof(node->description));
    memcpy(&port->info, &reading->port.info, sizeof(port->info));
    port->guid = reading->node.port_guid;
    table_put(&round->findings, fabric_port_key(node->guid, port->number),
              reading_finding(reading));
    return port;
}

/* Whether the draft has this GUID in another place, or as another kind of node. */
static bool is_contested(const struct reading *reading)
{
    const struct fabric *draft = &round_of(reading)->draft;
    const struct fabric_node *node = fabric_node(draft, reading->node.node_guid);
    if (node == NULL || !has_shape(node, &reading->node)) {
        return node != NULL;
    }
    const struct fabric_port *port = &node->ports[reading->node.local_port];
    const struct fabric_port *holder = fabric_peer(draft, port);
    return !fabric_is_switch(node) && holder != NULL &&
           !is_cabled_to(port, reading->device->guid, reading->edge) &&
           is_cabled_to(holder, node->guid, port->number);
}

/* Leaves the port unlinked, and keeps the reading until edge_settle_deferred(). */
static void defer(struct reading *reading)
{
    struct round *round = round_of(reading);
    struct fabric_port *near =
        fabric_edit_port(&round->draft, reading->device->guid, reading->edge);
    round->survey.again |= near->peer_guid != 0;
    near->peer_guid = near->peer_port = 0;
}

/* Has the other place of that GUID looked at first. */
static void contest(struct reading *reading)
{
    struct master *master = reading->device->master;
    defer(reading);
    master->round.survey.again = true;
    if (!fabric_is_switch(fabric_node(&master->round.draft, reading->node.node_guid))) {
        survey_want_node(master, reading->node.node_guid, true);
    }
}

/* A link in quarantine is used after all if it is the only way to a switch. */
static void settle_quarantine(struct reading *reading)
{
    struct master *master = reading->device->master;
    if (reading->node.type != MAD_NODE_SWITCH ||
        device_is_reached(device_find(master, reading->node.node_guid))) {
        conclude(reading, 0, 0);
        return;
    }
    flaps_release(master, reading->device->guid, reading->edge);
    flaps_release(master, reading->node.node_guid, reading->node.local_port);
    start_over(reading);
}

/* The port through which the draft's node of that GUID is still reached, or NULL. */
static const struct fabric_port *find_holder(const struct reading *reading)
{
    const struct master *master = reading->device->master;
    const struct fabric *draft = &master->round.draft;
    const struct fabric_node *node = fabric_node(draft, reading->node.node_guid);
    for (unsigned i = 1; node != NULL && i <= node->n_ports; i++) {
        const struct fabric_port *holder = fabric_peer(draft, &node->ports[i]);
        if (holder != NULL && is_cabled_to(holder, node->guid, i) &&
            device_is_reached(device_find(master, holder->node_guid)) &&
            (i == reading->node.local_port || !has_shape(node, &reading->node))) {
            return holder;
        }
    }
    return NULL;
}

static void settle(struct reading *reading)
{
    struct device *device = reading->device;
    struct master *master = device->master;
    struct round *round = &master->round;
    uint64_t guid = reading->node.node_guid;
    const struct fabric_port *holder = find_holder(reading);
    if (holder != NULL || guid == master->root->guid ||
        device_is_reached(device_find(master, guid))) {
        round_alarm(master, ALARM_DUPLICATE, device->guid, ALARM_DUPLICATE_FMT, guid,
                    holder != NULL ? holder->node_guid : guid, holder != NULL ? holder->number : 0,
                    device->guid, reading->edge);
        round_leave(round, device->guid);
        conclude(reading, 0, 0);
        return;
    }
    struct device *former = device_find(master, guid);
    const struct fabric_node *node = fabric_node(&round->draft, guid);
    bool is_reshaped = former != NULL && node != NULL && !has_shape(node, &reading->node);
    struct fabric_port *port =
        &put_node(&round->draft, &reading->node)->ports[reading->node.local_port];
    port->peer_guid = port->peer_port = 0;
    if (is_reshaped) {
        /* What this round has read of it was about other ports. */
        edge_abandon(round, former);
        former->visit = (struct visit){.failures = former->visit.failures};
        survey_want_node(master, guid, true);
    }
    start_over(reading);
}

bool edge_settle_deferred(struct master *master)
{
    for (struct reading *reading = master->round.survey.readings; reading != NULL;
         reading = reading->next) {
        /* With nothing in flight, every reading that is left is a deferred one. */
        if (device_is_reached(reading->device)) {
            (flaps_holds_back(master, recorded_port(reading), &reading->node) ? settle_quarantine
                                                                              : settle)(reading);
            return true;
        }
    }
    return false;
}

/* The far end was silent. That is its fault only if the near one still answers, unchanged. */
static void got_second_look(void *owner, const struct request *request, const struct answer *answer)
{
    struct reading *reading = owner;
    (void)request;
    if (answer->outcome != ANSWER_OK) {
        survey_lose(reading->device);
        return;
    }
    unsigned state = reading->near.info.state;
    port_info_record(answer->data, &reading->near);
    if (reading->near.info.state < state) {
        flaps_note_drop(reading->device->master, recorded_port(reading));
    }
    if (reading->near.info.state == MAD_PORT_DOWN) {
        conclude(reading, 0, 0);
    } else if (reading->near.info.state < state) {
        start_over(reading);
    } else {
        give_up(reading, "does not answer, or rejects our M_Key");
    }
}

static void look_again(struct reading *reading)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, NULL,
                                         got_second_look};
    read_near_port(reading, &get);
}

/* Two adapters back to back: no switch will read our own port for us. */
static void got_own_port(struct reading *reading, bool answered)
{
    if (!answered) {
        survey_lose(reading->device);
        return;
    }
    put_end_port(reading);
    conclude(reading, reading->near.peer_guid, reading->near.peer_port);
}

static void got_adapter(struct reading *reading, bool answered)
{
    struct device *device = reading->device;
    if (!answered) {
        look_again(reading);
        return;
    }
    if (is_contested(reading)) {
        contest(reading);
        return;
    }
    if (reading->is_suspect) {
        start_over(reading); /* The doubt is gone, so now it may be shown its key. */
        return;
    }
    struct fabric_port *port = put_end_port(reading);
    port->peer_guid = device->guid;
    port->peer_port = reading->edge;
    reading->near.peer_guid = port->node_guid;
    reading->near.peer_port = port->number;
    if (fabric_is_switch(device_node(device))) {
        conclude(reading, reading->near.peer_guid, reading->near.peer_port);
        return;
    }
    reading->node = device->master->own;
    reading->exit = 0;
    reading->m_key = reading->near.info.m_key;
    reading->key_owner = reading->node.port_guid;
    reading->finished = got_own_port;
    reading_start(reading);
}

bool edge_is_possible(const struct mad_node_info *info, bool is_own)
{
    return info->type >= MAD_NODE_ADAPTER && info->type <= MAD_NODE_ROUTER &&
           info->node_guid != 0 && info->port_guid != 0 && info->n_ports <= MAD_MAX_PORTS &&
           (info->local_port >= 1 || (is_own && info->type == MAD_NODE_SWITCH)) &&
           info->local_port <= info->n_ports;
}

static void got_neighbour(void *owner, const struct request *request, const struct answer *answer)
{
    struct reading *reading = owner;
    struct fabric *draft = &round_of(reading)->draft;
    (void)request;
    if (answer->outcome != ANSWER_OK) {
        look_again(reading);
        return;
    }
    mad_node_info_decode(answer->data, &reading->node);
    reading->m_key = answer->m_key;
    if (!edge_is_possible(&reading->node, false)) {
        give_up(reading, "gives an impossible NodeInfo");
    } else if (flaps_holds_back(reading->device->master, recorded_port(reading), &reading->node)) {
        defer(reading);
    } else if (reading->node.type != MAD_NODE_SWITCH) {
        reading->finished = got_adapter;
        reading->is_suspect = is_contested(reading);
        reading_start(reading);
    } else if (is_contested(reading)) {
        contest(reading);
    } else {
        if (fabric_node(draft, reading->node.node_guid) == NULL) {
            put_node(draft, &reading->node);
        }
        conclude(reading, reading->node.node_guid, reading->node.local_port);
    }
}

/* Our own port tells whether we have a link, and whether somebody else has taken it over. */
static void check_own_port(struct reading *reading, const struct mad_port_info *info)
{
    struct master *master = reading->device->master;
    const struct mad_port_info *old = &recorded_port(reading)->info;
    if (reading->edge != 0 && info->state == MAD_PORT_DOWN) {
        master->verdict = VERDICT_LINK_DOWN;
    } else if (!master->taking_over && old->sm_lid == old->lid && info->sm_lid != old->lid &&
               info->sm_lid != 0) {
        log_warn("sm", "our port now points at a manager with LID %u", info->sm_lid);
        master->verdict = VERDICT_USURPED;
    }
}

/* Chooses the key with which the far end is asked who it is. Anything may be behind a link that has
 * been down, so the key of the port that was there is sent only if nothing less gets an answer. */
static void expect_far_end(struct reading *reading)
{
    const struct round *round = round_of(reading);
    const struct fabric_port *near = recorded_port(reading);
    const struct fabric_port *far = fabric_peer(&round->draft, near);
    const struct fabric_neighbour *former = table_get(
        round->draft.neighbours, fabric_port_key(fabric_end_port(near)->guid, near->number));
    bool is_active = reading->near.info.state == MAD_PORT_ACTIVE;
    bool needs_key = m_key_guards_gets(&round->draft, far);
    if (needs_key || (is_active && near->info.state == MAD_PORT_ACTIVE && !round->full)) {
        reading->key_owner = far != NULL      ? fabric_end_port(far)->guid
                             : former != NULL ? former->guid
                                              : 0;
    }
    reading->m_key = needs_key && is_active ? m_key_likeliest(&round->draft, reading->key_owner)
                     : far != NULL
                         ? m_key_if_shared(&round->draft, fabric_end_port(far)->info.m_key)
                         : 0;
}

static void got_near_port(void *owner, const struct request *request, const struct answer *answer)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, NULL,
                                         got_neighbour};
    struct reading *reading = owner;
    struct visit *visit = &reading->device->visit;
    const struct fabric_port *old = recorded_port(reading);
    (void)request;
    if (answer->outcome == ANSWER_SILENT) {
        survey_lose(reading->device);
        return;
    }
    if (answer->outcome == ANSWER_REFUSED) {
        give_up(reading, "cannot be seen, because its switch refuses PortInfo");
        return;
    }
    port_info_record(answer->data, &reading->near);
    if (!fabric_is_switch(fabric_node_of(old))) {
        check_own_port(reading, &reading->near.info);
    }
    /* A link may drop again before a slow plan has let us arm it. */
    if ((old->info.state >= MAD_PORT_ARMED && reading->near.info.state < old->info.state) ||
        (old->peer_guid != 0 && reading->near.info.state == MAD_PORT_DOWN)) {
        flaps_note_drop(reading->device->master, old);
    }
    if (reading->near.info.state == MAD_PORT_DOWN ||
        flaps_is_ruled_out(reading->device->master, old)) {
        conclude(reading, 0, 0);
    } else if (reading->near.info.state == MAD_PORT_ACTIVE && old->info.state == MAD_PORT_ACTIVE &&
               old->peer_guid != 0 && !bits_get(visit->deep, reading->edge)) {
        /* Only a manager makes a link Active, so this one has not been down. */
        conclude(reading, old->peer_guid, old->peer_port);
    } else {
        bits_set(visit->deep, reading->edge);
        expect_far_end(reading);
        reading_request(reading, &get, reading->exit, 0);
    }
}

static void read_near_port(struct reading *reading, const struct operation *operation)
{
    reading_request(reading, operation, 0, port_info_modifier(recorded_port(reading)));
}

static void got_switch(struct reading *reading, bool answered)
{
    struct device *device = reading->device;
    if (!answered) {
        survey_lose(reading->device);
        return;
    }
    if (device == device->master->root) {
        check_own_port(reading, &reading->port.info);
    }
    device->visit.rebooted |= reading->port.info.lid == 0;
    memcpy(&reading->near, put_end_port(reading), sizeof(reading->near));
    conclude(reading, 0, 0);
}

void edge_read(struct device *device, unsigned number)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, NULL,
                                         got_near_port};
    const struct fabric_node *node = device_node(device);
    struct reading *reading = xcalloc(1, sizeof(*reading));
    DL_APPEND(device->master->round.survey.readings, reading);
    reading->device = device;
    reading->edge = reading->exit = (uint8_t)number;
    memcpy(&reading->near, &node->ports[number], sizeof(reading->near));
    bits_set(device->visit.asked, number);
    if (number != 0) {
        read_near_port(reading, &get);
        return;
    }
    reading->node = fabric_node_info(&node->ports[0]);
    reading->finished = got_switch;
    reading->key_owner = node->ports[0].guid;
    reading->m_key = m_key_likeliest(&device->master->round.draft, reading->key_owner);
    reading_start(reading);
}
