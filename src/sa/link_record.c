/* LinkRecord: each cable, once from either end. */
#include "sa/types.h"

enum { TO_LID = 3 };

static void offer_link(struct sa_query *query, const struct sa_port *from, const void *ctx)
{
    const struct fabric_port *peer = fabric_peer(query->fabric, from->port);
    (void)ctx;
    if (peer == NULL || !sa_sees_port(query, peer)) {
        return;
    }
    const struct fabric_address *to = sa_port_behind(query->fabric, peer).address;
    if (to == NULL || (sa_has(query, TO_LID) &&
                       fabric_address_of_lid(query->fabric, sa_field(query, TO_LID)) != to)) {
        return;
    }
    struct mad_link_record record = {from->address->lid, from->port->number, peer->number, to->lid};
    SA_EMIT(sa_offer, query, link_record, &record);
}

static enum sa_status find(struct sa_query *query)
{
    query->mask &= ~SA_BIT(TO_LID); /* Any of a port's LIDs will do. */
    sa_each_physical_port(query, offer_link);
    return SA_OK;
}

const struct sa_record_type sa_link_record = {
    .attribute = UMAD_SA_ATTR_LINK_REC,
    .layout = &mad_link_record_layout,
    .is_quick = sa_names_lid,
    .find = find,
};
