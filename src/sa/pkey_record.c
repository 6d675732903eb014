/* P_KeyTableRecord: every port's wanted table, in blocks. */
#include <byteswap.h>

#include "sa/types.h"

enum { BLOCK = 1 };

static void offer_table(struct sa_query *query, const struct sa_port *at, const void *ctx)
{
    const struct fabric_node *node = fabric_node_of(at->port);
    struct fabric_keys keys = fabric_port_keys(query->fabric, at->port);
    size_t slots =
        fabric_is_end_port(at->port) ? node->partition_cap : node->switch_info.enforcement_cap;
    (void)ctx;
    for (size_t first = 0; first < slots; first += MAD_PKEY_BLOCK_SIZE) {
        uint16_t number = first / MAD_PKEY_BLOCK_SIZE;
        if (sa_has(query, BLOCK) && sa_field(query, BLOCK) != number) {
            continue;
        }
        /* Against the specification, OpenSM answers with the block number's low byte first, and
         * saquery reads it so. Both have it the right way round in a request. */
        struct mad_pkey_record record = {
            .lid = at->address->lid, .block = bswap_16(number), .port = at->port->number};
        uint16_t block[MAD_PKEY_BLOCK_SIZE] = {0};
        for (size_t i = first; i < MIN(keys.count, first + MAD_PKEY_BLOCK_SIZE); i++) {
            block[i - first] = keys.keys[i];
        }
        mad_pkey_block_encode(block, record.keys);
        SA_EMIT(sa_offer, query, pkey_record, &record);
    }
}

static enum sa_status find(struct sa_query *query)
{
    if (query->trust == SA_UNTRUSTED) {
        return sa_refuse(query, SA_INVALID, "P_Key tables are shown only with the SA_Key");
    }
    query->mask &= ~SA_BIT(BLOCK);
    sa_each_physical_port(query, offer_table);
    return SA_OK;
}

const struct sa_record_type sa_pkey_record = {
    .attribute = UMAD_SA_ATTR_PKEY_TABLE_REC,
    .layout = &mad_pkey_record_layout,
    .is_quick = sa_names_lid,
    .find = find,
};
