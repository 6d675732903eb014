/* NodeRecord: one for each end port. */
#include "sa/types.h"

enum { PORT_GUID = 8 };

static void offer_node(struct sa_query *query, const struct sa_port *end, const void *ctx)
{
    const struct fabric_node *node = fabric_node_of(end->port);
    struct mad_node_record record = {
        .lid = end->address->lid,
        .base_version = node->base_version,
        .class_version = node->class_version,
        .type = node->type,
        .n_ports = node->n_ports,
        .system_guid = node->system_guid,
        .node_guid = node->guid,
        .port_guid = end->port->guid,
        .partition_cap = node->partition_cap,
        .device_id = node->device_id,
        .revision = node->revision,
        .local_port = end->port->number,
        .vendor_id = node->vendor_id,
    };
    (void)ctx;
    memcpy(record.description, node->description, sizeof(record.description));
    SA_EMIT(sa_offer, query, node_record, &record);
}

static bool is_quick(const struct sa_query *query)
{
    return sa_names_lid(query) || sa_has(query, PORT_GUID);
}

static enum sa_status find(struct sa_query *query)
{
    if (sa_names_lid(query) || !sa_has(query, PORT_GUID)) {
        sa_each_port(query, offer_node, NULL);
        return SA_OK;
    }
    struct sa_port end = sa_port_of_guid(query->fabric, sa_field(query, PORT_GUID));
    if (end.port != NULL && sa_sees_port(query, end.port)) {
        offer_node(query, &end, NULL);
    }
    return SA_OK;
}

const struct sa_record_type sa_node_record = {
    .attribute = UMAD_SA_ATTR_NODE_REC,
    .layout = &mad_node_record_layout,
    .is_quick = is_quick,
    .find = find,
};
