/* Every attribute of a device but PortInfo (IBA 14.2.5). Entries past a table's end read as zero.
 */
#include "sim/core.h"

enum { OK = UMAD_STATUS_SUCCESS, INVALID = UMAD_STATUS_INVALID_ATTR_VALUE };

uint16_t serve_node_description(struct request *request)
{
    if (request->modifier != 0) {
        return INVALID;
    }
    const char *text = request->node->description;
    memcpy(request->out, text, strnlen(text, MAD_SMP_DATA_SIZE));
    return OK;
}

uint16_t serve_node_info(struct request *request)
{
    if (request->modifier != 0) {
        return INVALID;
    }
    struct mad_node_info info = request->node->info;
    info.port_guid = request->target->guid;
    info.local_port = request->entry->number;
    mad_node_info_encode(&info, request->out);
    return OK;
}

static uint16_t set_switch_info(struct sim_node *node, const struct mad_switch_info *set)
{
    struct mad_switch_info *info = &node->switch_info;
    bool has_top = node->ports[0].info.capabilities & MAD_CAP_MULTICAST_TOP;
    bool is_valid_top = set->multicast_top == 0 ||
                        (set->multicast_top >= MAD_LID_UNICAST_MAX &&
                         set->multicast_top < MAD_LID_MULTICAST_MIN +
                                                  roundup(info->multicast_cap, MAD_MFT_BLOCK_SIZE));
    if (set->linear_top >= info->linear_cap || (has_top && !is_valid_top) ||
        (node->refuses_multicast_top && set->multicast_top != info->multicast_top)) {
        return INVALID;
    }
    info->linear_top = set->linear_top;
    info->default_port = set->default_port;
    info->default_multicast_primary = set->default_multicast_primary;
    info->default_multicast_other = set->default_multicast_other;
    info->life_time = set->life_time;
    info->port_state_change &= !set->port_state_change;
    info->multicast_top = has_top ? set->multicast_top : 0;
    return OK;
}

uint16_t serve_switch_info(struct request *request)
{
    if (request->modifier != 0) {
        return INVALID;
    }
    uint16_t status = OK;
    if (request->is_set) {
        struct mad_switch_info set;
        mad_switch_info_decode(request->in, &set);
        status = set_switch_info(request->node, &set);
    }
    mad_switch_info_encode(&request->node->switch_info, request->out);
    return status;
}

uint16_t serve_guid_info(struct request *request)
{
    struct sim_port *port = request->target;
    unsigned cap = port->info.guid_cap;
    if (request->modifier >= howmany(cap, MAD_GUID_BLOCK_SIZE)) {
        return INVALID;
    }
    if (request->is_set && port->endpoint->alias_guids == NULL) {
        port->endpoint->alias_guids = xcalloc(cap, sizeof(uint64_t));
    }
    uint64_t *aliases = port->endpoint->alias_guids;
    unsigned first = request->modifier * MAD_GUID_BLOCK_SIZE;
    for (unsigned i = 0; aliases != NULL && i < MAD_GUID_BLOCK_SIZE && first + i < cap; i++) {
        if (request->is_set) {
            aliases[first + i] = mad_get_bits(request->in, i * 64, 64);
        }
        mad_set_bits(request->out, i * 64, 64, aliases[first + i]);
    }
    if (first == 0) {
        mad_set_bits(request->out, 0, 64, port->guid); /* The first entry is read-only. */
    }
    return OK;
}

/* A switch takes the port from the modifier. Another node means the port that the SMP came in by.
 */
static bool select_port(struct request *request, uint32_t number)
{
    if (!sim_is_switch(request->node)) {
        return true;
    }
    if (number > request->node->info.n_ports) {
        return false;
    }
    request->target = &request->node->ports[number];
    return true;
}

uint16_t serve_pkeys(struct request *request)
{
    unsigned first = (request->modifier & 0xFFFF) * MAD_PKEY_BLOCK_SIZE;
    if (!select_port(request, request->modifier >> 16) || first >= request->target->n_pkeys) {
        return INVALID;
    }
    struct sim_port *port = request->target;
    size_t size = MIN(port->n_pkeys - first, MAD_PKEY_BLOCK_SIZE) * sizeof(uint16_t);
    if (request->is_set) {
        uint16_t set[MAD_PKEY_BLOCK_SIZE];
        mad_pkey_block_decode(request->in, set);
        if (memcmp(port->pkeys + first, set, size) != 0) {
            memcpy(port->pkeys + first, set, size);
            if (!port->node->hides_pkey_change) {
                host_event(port, EVENT_PKEY_CHANGE);
            }
        }
    }
    uint16_t keys[MAD_PKEY_BLOCK_SIZE] = {0};
    memcpy(keys, port->pkeys + first, size);
    mad_pkey_block_encode(keys, request->out);
    return OK;
}

uint16_t serve_sl_to_vl(struct request *request)
{
    unsigned last_input = sim_is_switch(request->node) ? request->node->info.n_ports : 0;
    uint32_t input = sim_is_switch(request->node) ? request->modifier >> 8 : 0;
    if (!select_port(request, request->modifier & 0xFF) || input > last_input) {
        return INVALID;
    }
    struct sim_tables *tables = port_tables(request->target);
    if (request->is_set) {
        if (tables->sl_to_vl == NULL) {
            tables->sl_to_vl = xcalloc(last_input + 1, MAD_SL_TO_VL_SIZE);
        }
        memcpy(tables->sl_to_vl[input], request->in, MAD_SL_TO_VL_SIZE);
    }
    if (tables->sl_to_vl != NULL) {
        memcpy(request->out, tables->sl_to_vl[input], MAD_SL_TO_VL_SIZE);
    }
    return OK;
}

uint16_t serve_arbitration(struct request *request)
{
    /* Blocks 2 and 4 would hold entries from 32 on, which no model has. */
    enum { LOW_BLOCK = 1, HIGH_BLOCK = 3, VL_MASK = 0x0F };
    uint32_t block = request->modifier >> 16;
    if (!select_port(request, request->modifier & 0xFFFF) || is_base_port0(request->target) ||
        (block != LOW_BLOCK && block != HIGH_BLOCK)) {
        return INVALID;
    }
    uint8_t *table = port_tables(request->target)->arbitration[block == HIGH_BLOCK];
    for (unsigned i = 0; request->is_set && i < ARBITRATION_CAP * 2; i += 2) {
        table[i] = request->in[i] & VL_MASK;
        table[i + 1] = request->in[i + 1];
    }
    memcpy(request->out, table, ARBITRATION_CAP * 2);
    return OK;
}

uint16_t serve_lft(struct request *request)
{
    struct sim_node *node = request->node;
    if (request->modifier >= (uint32_t)howmany(node->switch_info.linear_cap, MAD_LFT_BLOCK_SIZE)) {
        return INVALID;
    }
    bool writes = request->is_set && adaptive_lets_write(node);
    uint8_t *block = device_lft_entries(node, request->modifier * MAD_LFT_BLOCK_SIZE);
    if (writes) {
        memcpy(block, request->in, MAD_LFT_BLOCK_SIZE);
    }
    memcpy(request->out, block, MAD_LFT_BLOCK_SIZE);
    return OK;
}

uint16_t serve_mft(struct request *request)
{
    struct sim_node *node = request->node;
    unsigned cap = node->switch_info.multicast_cap;
    uint32_t position = request->modifier >> 28, block = request->modifier & 0x0FFFFFFF;
    if (position >= mft_positions(node) || block >= howmany(cap, MAD_MFT_BLOCK_SIZE)) {
        return INVALID;
    }
    unsigned first = block * MAD_MFT_BLOCK_SIZE;
    for (unsigned i = 0; i < MAD_MFT_BLOCK_SIZE && first + i < cap; i++) {
        uint16_t mlid = MAD_LID_MULTICAST_MIN + first + i;
        unsigned wanted = mad_get_bits(request->in, i * 16, 16), mask = 0;
        for (unsigned bit = 0; bit < MAD_MFT_MASK_PORTS; bit++) {
            uint8_t port = position * MAD_MFT_MASK_PORTS + bit;
            if (request->is_set) {
                sim_mft_set(node, mlid, port, wanted >> bit & 1);
            }
            mask |= (unsigned)sim_mft_get(node, mlid, port) << bit;
        }
        mad_set_bits(request->out, i * 16, 16, mask);
    }
    return OK;
}
