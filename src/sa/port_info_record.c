/* PortInfoRecord: every port as it was last read. */
#include "fabric/keys.h"
#include "sa/types.h"

enum { OPTIONS = 2, CAPABILITIES = 7, CAPABILITIES2 = 53 };
enum { KNOWS_EXTENDED_SPEEDS = 0x80, SPEED_QDR = 4, INFO_OFFSET = 4 };

/* In the attribute modifier: a port may have more capabilities than the request names. */
#define MATCH_CAPABILITIES UINT32_C(0x80000000)

static bool has_bits(struct sa_query *query, unsigned field, uint32_t capabilities)
{
    query->mask &= ~SA_BIT(field);
    return !sa_has(query, field) || (sa_field(query, field) & ~capabilities) == 0;
}

static void offer_port(struct sa_query *query, const struct sa_port *at, const void *ctx)
{
    struct mad_port_info info = at->port->info;
    struct mad_port_info_record record = {
        .end_port_lid = at->address->lid,
        .port = at->port->number,
        .options = sa_has(query, OPTIONS) ? sa_field(query, OPTIONS) : 0,
    };
    (void)ctx;
    if (query->header.modifier & MATCH_CAPABILITIES &&
        !(has_bits(query, CAPABILITIES, info.capabilities) &&
          has_bits(query, CAPABILITIES2, info.capabilities2))) {
        return;
    }
    /* Whoever does not know of FDR and beyond is shown the fastest speed before them. */
    if (!(record.options & KNOWS_EXTENDED_SPEEDS) && info.extended_speed_active != 0 &&
        fabric_capabilities(at->port) & MAD_CAP_EXTENDED_SPEEDS) {
        info.speed_supported |= SPEED_QDR;
        info.speed_enabled |= SPEED_QDR;
        info.speed_active |= SPEED_QDR;
    }
    /* The SA's key is sent over the fabric, and must not be worth every port's. */
    if (table_get(query->fabric->port_m_keys, at->port->guid) != NULL &&
        fabric_shared_m_key(query->fabric) == 0) {
        info.m_key = 0;
    }
    uint8_t wire[MAD_SA_DATA_SIZE];
    mad_port_info_record_encode(&record, wire);
    mad_port_info_encode(&info, wire + INFO_OFFSET);
    sa_offer(query, wire);
}

static enum sa_status find(struct sa_query *query)
{
    sa_each_physical_port(query, offer_port);
    return SA_OK;
}

const struct sa_record_type sa_port_info_record = {
    .attribute = UMAD_SA_ATTR_PORT_INFO_REC,
    .layout = &mad_port_info_record_layout,
    .is_quick = sa_names_lid,
    .find = find,
};
