#include "sm/tuning.h"

#include <infiniband/umad_str.h>

#include "policy/scan.h"
#include "sm/install.h"

enum {
    CAP_SL_MAP = 1 << 6,
    ALL_INPUT_PORTS = 1 << 17, /* In the modifier, for a switch with optimized programming. */
    BLOCK_ENTRIES = 32,
    FIRST_HIGH_BLOCK = 3,
    LAST_BLOCK = 4,
};

/* The digests of the options in force. */
static struct fabric_tuning wanted_tuning(const struct fabric *draft)
{
    const struct fabric_settings *options = fabric_settings(draft);
    struct fabric_tuning tuning = {0};
    if (!bytes_equal(&options->ports, &fabric_settings(NULL)->ports, sizeof(options->ports))) {
        tuning.ports_digest =
            span_hash((struct span){(const char *)&options->ports, sizeof(options->ports)});
    }
    for (unsigned kind = 0; options->qos == FABRIC_QOS_ON && kind < FABRIC_PORT_KINDS; kind++) {
        const struct fabric_lanes *lanes = table_get(draft->lanes, kind);
        tuning.lanes_digest += span_hash((struct span){(const char *)lanes, sizeof(*lanes)});
    }
    return tuning;
}

static struct fabric_tuning known_tuning(const struct fabric *draft, const struct fabric_port *port)
{
    const struct fabric_tuning *row =
        table_get(draft->tunings, fabric_port_key(port->node_guid, port->number));
    return row != NULL ? *row : (struct fabric_tuning){0};
}

static bool is_stale(const struct fabric *draft, const struct fabric_port *port,
                     const struct fabric_tuning *wanted)
{
    struct fabric_tuning known = known_tuning(draft, port);
    return known.ports_digest != wanted->ports_digest || known.lanes_digest != wanted->lanes_digest;
}

/* A switch's base port 0 has no states to go through. */
static bool is_coming_up(const struct fabric_port *port)
{
    return port->info.state == MAD_PORT_INIT &&
           (port->number != 0 || fabric_node_of(port)->switch_info.enhanced_port0);
}

void tuning_want(const struct fabric *draft, const struct fabric_port *port,
                 struct mad_port_info *info)
{
    const struct fabric_port_settings *options = &fabric_settings(draft)->ports;
    const struct fabric_port *peer = fabric_peer(draft, port);
    struct fabric_tuning wanted = wanted_tuning(draft);
    struct fabric_lanes lanes;
    if (fabric_is_end_port(port)) {
        info->subnet_timeout = options->subnet_timeout;
    }
    if (port->info.state != MAD_PORT_INIT && !is_stale(draft, port, &wanted)) {
        return;
    }
    /* A port that sleeps while it is down never finds another that does. */
    if (port->info.link_down_default == MAD_PHYSICAL_SLEEP && port->number != 0) {
        info->link_down_default = MAD_PHYSICAL_POLLING;
    }
    info->local_phy_errors = options->local_phy_errors;
    info->overrun_errors = options->overrun_errors;
    if (fabric_port_lanes(draft, port, &lanes)) {
        info->vl_high_limit = lanes.high_limit;
    }
    if (peer != NULL && fabric_node_of(port)->type != MAD_NODE_ADAPTER) {
        bool is_trunk = !fabric_is_end_port(port) && !fabric_is_end_port(peer);
        info->hoq_life = is_trunk ? options->hoq_life : options->leaf_hoq_life;
        if (!fabric_is_end_port(port)) {
            info->vl_stall_count =
                is_trunk ? options->vl_stall_count : options->leaf_vl_stall_count;
        }
    }
}

unsigned tuning_lane_limit(const struct fabric *draft, const struct fabric_port *port)
{
    const struct fabric_lanes *lanes = table_get(draft->lanes, fabric_port_kind(port));
    unsigned code = fabric_settings(draft)->max_op_vls;
    while (lanes != NULL && MIN(1U << (code - 1), FABRIC_MAX_VLS) > lanes->max_vls) {
        code--;
    }
    return code;
}

bool tuning_has_map(const struct fabric_port *port)
{
    return fabric_capabilities(port) & CAP_SL_MAP;
}

static bool has_block(const struct fabric_port *port, unsigned block)
{
    unsigned entries = block < FIRST_HIGH_BLOCK ? port->info.vl_arbitration_low_cap
                                                : port->info.vl_arbitration_high_cap;
    return port->info.vl_cap > 1 && entries > (block % 2 == 1 ? 0 : BLOCK_ENTRIES);
}

/* Only a switch is told which of its ports is meant. */
static uint32_t port_in_modifier(const struct fabric_port *port)
{
    return fabric_is_switch(fabric_node_of(port)) ? port->number : 0;
}

static void got_sample(void *owner, const struct request *request, const struct answer *answer)
{
    struct table **table = &((struct device *)owner)->master->round.draft.lanes;
    unsigned kind = fabric_port_kind(install_subject(request));
    unsigned block = request->modifier >> 16;
    struct fabric_lanes *lanes = table_edit(table, kind);
    if (lanes == NULL || answer->outcome != ANSWER_OK) {
        table_remove(table, kind);
    } else if (request->operation->attribute == UMAD_SM_ATTR_SLVL_TABLE) {
        for (size_t sl = 0; sl < FABRIC_SLS; sl++) {
            lanes->vls[sl] = mad_get_bits(answer->data, sl * 4, 4);
        }
    } else {
        memcpy((block < FIRST_HIGH_BLOCK ? lanes->low : lanes->high) +
                   (block % 2 == 1 ? 0 : BLOCK_ENTRIES),
               answer->data, MAD_SMP_DATA_SIZE);
    }
}

void tuning_read_samples(struct device *device)
{
    static const struct operation get_map = {UMAD_METHOD_GET, UMAD_SM_ATTR_SLVL_TABLE, NULL,
                                             got_sample};
    static const struct operation get_block = {UMAD_METHOD_GET, UMAD_SM_ATTR_VL_ARB_TABLE, NULL,
                                               got_sample};
    struct master *master = device->master;
    for (unsigned kind = 0; device == master->root && kind < FABRIC_PORT_KINDS; kind++) {
        const struct fabric_lanes *lanes = table_get(master->round.draft.lanes, kind);
        const struct fabric_port *port =
            lanes != NULL
                ? fabric_port(&master->round.draft, lanes->sample_guid, lanes->sample_port)
                : NULL;
        bool is_reached =
            port != NULL && round_request(master, &get_map, port, port_in_modifier(port));
        for (unsigned block = 1; is_reached && block <= LAST_BLOCK; block++) {
            if (has_block(port, block)) {
                round_request(master, &get_block, port, block << 16 | port_in_modifier(port));
            }
        }
    }
}

static bool has_weight(const struct fabric_lanes *lanes)
{
    bool found = false;
    for (size_t i = 0; i < FABRIC_ARBITRATION_ENTRIES; i++) {
        found |= lanes->low[i][1] != 0 || lanes->high[i][1] != 0;
    }
    return found;
}

/* Tables without any weight were never programmed, and would stop a port that is given them. */
static void settle_samples(struct fabric *draft)
{
    for (unsigned kind = 0; kind < FABRIC_PORT_KINDS; kind++) {
        const struct fabric_lanes *lanes = table_get(draft->lanes, kind);
        if (lanes != NULL && lanes->sample_guid != 0 && !has_weight(lanes)) {
            table_remove(&draft->lanes, kind);
        } else if (lanes != NULL && lanes->sample_guid != 0) {
            struct fabric_lanes *row = table_edit(&draft->lanes, kind);
            row->sample_guid = row->sample_port = 0;
        }
    }
}

static void fill_table(void *owner, const struct request *request, uint8_t *data)
{
    struct fabric_lanes lanes = {0};
    fabric_port_lanes(&((struct device *)owner)->master->round.draft, install_subject(request),
                      &lanes);
    if (request->operation->attribute == UMAD_SM_ATTR_SLVL_TABLE) {
        fabric_encode_vls(&lanes, data);
    } else {
        fabric_encode_arbitration(&lanes, request->modifier >> 16, data);
    }
}

/* A link is better up with the tables that it has than down, so a refusal is only logged. */
static void table_answered(void *owner, const struct request *request, const struct answer *answer)
{
    if (answer->outcome == ANSWER_REFUSED) {
        master_warn(((struct device *)owner)->master,
                    GUID_FMT " port %u refuses %s with status %#06x", request->guid, request->port,
                    umad_attribute_str(UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                                       htobe16(request->operation->attribute)),
                    answer->status);
    } else {
        install_succeeded(request, answer);
    }
}

static void write_lanes(struct master *master, const struct fabric_port *port)
{
    static const struct operation set_map = {UMAD_METHOD_SET, UMAD_SM_ATTR_SLVL_TABLE, fill_table,
                                             table_answered};
    static const struct operation set_block = {UMAD_METHOD_SET, UMAD_SM_ATTR_VL_ARB_TABLE,
                                               fill_table, table_answered};
    const struct fabric_node *node = fabric_node_of(port);
    bool at_once = fabric_is_switch(node) && node->switch_info.optimized_sl_to_vl & 1;
    unsigned last_input = fabric_is_switch(node) && !at_once ? node->n_ports : 0;
    for (unsigned input = 0; tuning_has_map(port) && input <= last_input; input++) {
        install_set(master, &set_map, port,
                    (at_once ? ALL_INPUT_PORTS : input << 8) | port_in_modifier(port));
    }
    for (unsigned block = 1; block <= LAST_BLOCK; block++) {
        if (has_block(port, block)) {
            install_set(master, &set_block, port, block << 16 | port_in_modifier(port));
        }
    }
}

static void fill_switch_info(void *owner, const struct request *request, uint8_t *data)
{
    const struct fabric *draft = &((struct device *)owner)->master->round.draft;
    struct mad_switch_info info = switch_info_echo(fabric_node(draft, request->guid));
    info.life_time = fabric_settings(draft)->ports.switch_life;
    mad_switch_info_encode(&info, data);
}

static void switch_answered(void *owner, const struct request *request, const struct answer *answer)
{
    struct fabric *draft = &((struct device *)owner)->master->round.draft;
    if (install_succeeded(request, answer)) {
        switch_info_record(answer->data, table_edit(&draft->nodes, request->guid));
    }
}

typedef void port_fn(struct master *master, const struct fabric_port *port,
                     const struct fabric_tuning *wanted);

static void visit_port(struct master *master, const struct fabric_port *port,
                       const struct fabric_tuning *wanted, port_fn *visit)
{
    if ((is_coming_up(port) || is_stale(&master->round.draft, port, wanted)) &&
        install_is_sound(master, port)) {
        visit(master, port, wanted);
    }
}

/* Visits those of the device's own ports, and of the end ports behind them, that may need a Set. */
static void each_port(struct device *device, port_fn *visit)
{
    struct master *master = device->master;
    const struct fabric *draft = &master->round.draft;
    if (draft->settings == NULL && draft->lanes == NULL && draft->tunings == NULL) {
        return;
    }
    const struct fabric_node *node = device_node(device);
    struct fabric_tuning wanted = wanted_tuning(draft);
    unsigned first = fabric_is_switch(node) ? 0 : master->own.local_port;
    for (unsigned i = first; i <= (fabric_is_switch(node) ? node->n_ports : first); i++) {
        const struct fabric_port *peer = fabric_peer(draft, &node->ports[i]);
        /* A link in Init that was not read in this round is not brought up in it either. */
        if ((i != 0 && peer == NULL) ||
            (is_coming_up(&node->ports[i]) && !bits_get(device->visit.done, i))) {
            continue;
        }
        visit_port(master, &node->ports[i], &wanted, visit);
        if (peer != NULL && fabric_is_end_port(peer) && peer->guid != master->own.port_guid) {
            visit_port(master, peer, &wanted, visit);
        }
    }
}

static void write_port(struct master *master, const struct fabric_port *port,
                       const struct fabric_tuning *wanted)
{
    static const struct operation set_switch_info = {UMAD_METHOD_SET, UMAD_SM_ATTR_SWITCH_INFO,
                                                     fill_switch_info, switch_answered};
    const struct fabric *draft = &master->round.draft;
    struct fabric_lanes lanes;
    if ((is_coming_up(port) || known_tuning(draft, port).lanes_digest != wanted->lanes_digest) &&
        fabric_port_lanes(draft, port, &lanes)) {
        write_lanes(master, port);
    }
    if (!is_coming_up(port)) {
        install_port_info(master, port);
    }
    if (port->number == 0 &&
        fabric_node_of(port)->switch_info.life_time != fabric_settings(draft)->ports.switch_life) {
        install_set(master, &set_switch_info, port, 0);
    }
}

void tuning_write(struct device *device)
{
    struct round *round = &device->master->round;
    if (!round->install.rehearsing) {
        settle_samples(&round->draft);
    }
    each_port(device, write_port);
}

static void record_port(struct master *master, const struct fabric_port *port,
                        const struct fabric_tuning *wanted)
{
    struct table **table = &master->round.draft.tunings;
    uint64_t id = fabric_port_key(port->node_guid, port->number);
    if (wanted->ports_digest == 0 && wanted->lanes_digest == 0) {
        table_remove(table, id);
    } else if (!is_coming_up(port)) {
        struct fabric_tuning *row = table_put(table, id, row_new(sizeof(*row)));
        *row = *wanted;
        row->id = id;
    }
}

void tuning_record(struct device *device)
{
    each_port(device, record_port);
}
