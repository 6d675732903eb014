/*
 * SLtoVLMappingTableRecord and VLArbitrationTableRecord. They show the tables that the settings
 * give each port. Where those give none, the record is there and zero, as from OpenSM without QoS.
 */
#include "sa/types.h"

enum { OUT_PORT = 2, ARBITRATION_BLOCKS = 4 };

static void offer_maps(struct sa_query *query, const struct sa_port *at, const void *ctx)
{
    const struct fabric_node *node = fabric_node_of(at->port);
    struct mad_sl_to_vl_record record = {.lid = at->address->lid};
    struct fabric_lanes lanes;
    (void)ctx;
    if (fabric_port_lanes(query->fabric, at->port, &lanes)) {
        fabric_encode_vls(&lanes, record.vls);
    }
    if (!fabric_is_switch(node)) {
        SA_EMIT(sa_add, query, sl_to_vl_record, &record); /* Its port numbers are reserved. */
        return;
    }
    record.out_port = at->port->number;
    if (sa_has(query, OUT_PORT) && sa_field(query, OUT_PORT) != record.out_port) {
        return;
    }
    for (unsigned in = 0; in <= node->n_ports; in++) {
        record.in_port = in;
        SA_EMIT(sa_offer, query, sl_to_vl_record, &record);
    }
}

static enum sa_status find_maps(struct sa_query *query)
{
    sa_each_physical_port(query, offer_maps);
    return SA_OK;
}

const struct sa_record_type sa_sl_to_vl_record = {
    .attribute = UMAD_SA_ATTR_SLVL_REC,
    .layout = &mad_sl_to_vl_record_layout,
    .find = find_maps,
};

static void offer_arbitration(struct sa_query *query, const struct sa_port *at, const void *ctx)
{
    struct fabric_lanes lanes = {0};
    (void)ctx;
    fabric_port_lanes(query->fabric, at->port, &lanes);
    for (unsigned block = 1; block <= ARBITRATION_BLOCKS; block++) {
        struct mad_vl_arbitration_record record = {
            .lid = at->address->lid, .out_port = at->port->number, .block = block};
        fabric_encode_arbitration(&lanes, block, record.entries);
        SA_EMIT(sa_offer, query, vl_arbitration_record, &record);
    }
}

static enum sa_status find_arbitration(struct sa_query *query)
{
    sa_each_physical_port(query, offer_arbitration);
    return SA_OK;
}

const struct sa_record_type sa_vl_arbitration_record = {
    .attribute = UMAD_SA_ATTR_VL_ARB_REC,
    .layout = &mad_vl_arbitration_record_layout,
    .is_quick = sa_names_lid,
    .find = find_arbitration,
};
