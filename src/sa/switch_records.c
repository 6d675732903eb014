/* What only a switch has: SwitchInfoRecord, and the records of its two forwarding tables. */
#include "sa/types.h"

enum { INFO_OFFSET = 4 };

static void offer_info(struct sa_query *query, const struct sa_port *end, const void *ctx)
{
    const struct fabric_node *node = fabric_node_of(end->port);
    (void)ctx;
    if (fabric_is_switch(node)) {
        uint8_t wire[MAD_SA_DATA_SIZE];
        mad_switch_info_record_encode(&(struct mad_switch_info_record){.lid = end->address->lid},
                                      wire);
        mad_switch_info_encode(&node->switch_info, wire + INFO_OFFSET);
        sa_offer(query, wire);
    }
}

static enum sa_status find_info(struct sa_query *query)
{
    sa_each_port(query, offer_info, NULL);
    return SA_OK;
}

const struct sa_record_type sa_switch_info_record = {
    .attribute = UMAD_SA_ATTR_SWITCH_INFO_REC,
    .layout = &mad_switch_info_record_layout,
    .is_quick = sa_names_lid,
    .find = find_info,
};

static void offer_routes(struct sa_query *query, const struct sa_port *end, const void *ctx)
{
    const struct fabric_routes *routes = fabric_routes(query->fabric, end->port->node_guid);
    (void)ctx;
    for (size_t block = 0; block < fabric_routes_size(routes) / MAD_LFT_BLOCK_SIZE; block++) {
        struct mad_lft_record record = {.lid = end->address->lid, .block = block};
        memcpy(record.ports, routes->ports + block * MAD_LFT_BLOCK_SIZE, MAD_LFT_BLOCK_SIZE);
        for (size_t i = 0; sa_tenant(query) != 0 && i < MAD_LFT_BLOCK_SIZE; i++) {
            struct sa_port to = sa_port_of_lid(query->fabric, block * MAD_LFT_BLOCK_SIZE + i);
            if (to.port == NULL || !sa_sees_port(query, to.port)) {
                record.ports[i] = MAD_LFT_NO_ROUTE;
            }
        }
        SA_EMIT(sa_offer, query, lft_record, &record);
    }
}

static enum sa_status find_routes(struct sa_query *query)
{
    sa_each_port(query, offer_routes, NULL);
    return SA_OK;
}

const struct sa_record_type sa_lft_record = {
    .attribute = UMAD_SA_ATTR_LINEAR_FT_REC,
    .layout = &mad_lft_record_layout,
    .is_quick = sa_names_lid,
    .find = find_routes,
};

/* 'hidden' has a bit for each MLID that is to read as empty. */
static void offer_tree(struct sa_query *query, const struct sa_port *end, const void *hidden)
{
    const struct fabric_tree *tree = table_get(query->fabric->trees, end->port->node_guid);
    unsigned positions = fabric_tree_positions(fabric_node_of(end->port));
    size_t used = fabric_tree_size(tree);
    while (used > 0 && tree->masks[used - 1] == 0) {
        used--;
    }
    size_t n_blocks = MIN(howmany(used, positions * FABRIC_MLID_BLOCK_SIZE),
                          fabric_tree_size(tree) / positions / FABRIC_MLID_BLOCK_SIZE);
    for (size_t n = 0; n < n_blocks * positions; n++) {
        struct mad_mft_record record = {
            .lid = end->address->lid, .block = n / positions, .position = n % positions};
        for (size_t i = 0; i < FABRIC_MLID_BLOCK_SIZE; i++) {
            size_t mlid = record.block * FABRIC_MLID_BLOCK_SIZE + i;
            mad_set_bits(record.masks, i * FABRIC_MASK_PORTS, FABRIC_MASK_PORTS,
                         bits_get(hidden, FABRIC_MLID_FIRST + mlid)
                             ? 0
                             : tree->masks[mlid * positions + record.position]);
        }
        SA_EMIT(sa_offer, query, mft_record, &record);
    }
}

/* A tree shows where a group's members are, which is no business of other partitions. */
static enum sa_status find_trees(struct sa_query *query)
{
    uint8_t hidden[BITS_SIZE(UINT16_MAX + 1)] = {0};
    TABLE_FOREACH (struct fabric_group, group, query->fabric->groups) {
        if (sa_tenant(query) != 0 ? (group->pkey & MAD_PKEY_DEFAULT) != sa_tenant(query)
                                  : !sa_sees_partition(query, group->pkey)) {
            bits_set(hidden, group->mlid);
        }
    }
    sa_each_port(query, offer_tree, hidden);
    return SA_OK;
}

const struct sa_record_type sa_mft_record = {
    .attribute = UMAD_SA_ATTR_MCAST_FT_REC,
    .layout = &mad_mft_record_layout,
    .find = find_trees,
};
