#include "sa/groups.h"

#include "base/rng.h"
#include "base/text.h"
#include "mad/rate.h"
#include "policy/grants.h"
#include "sa/limits.h"

enum { MTU_SELECTOR = 4, RATE_SELECTOR = 8, LIFETIME_SELECTOR = 10 };

enum {
    SIGNATURE_ASSIGNED = 0xA01B,
    /* A partition's solicited-node groups are spread over this many MLIDs. */
    SOLICITED_NODE_MLIDS = 16,
};

/* What a host must say to create a group, and what must agree when it joins one. */
#define DEFINING_FIELDS                                                                     \
    (UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_TCLASS | UMAD_SA_MCM_COMP_MASK_SL | \
     UMAD_SA_MCM_COMP_MASK_FLOW_LABEL)

enum sa_status sa_group_request_init(struct sa_group_request *request, struct sa_query *query)
{
    static const unsigned selectors[] = {MTU_SELECTOR, RATE_SELECTOR, LIFETIME_SELECTOR};
    request->query = query;
    mad_member_record_decode(query->data, &request->record);
    return sa_read_wishes(query, selectors, &request->wishes);
}

struct mad_member_record sa_group_record(const struct fabric_group *group)
{
    struct mad_member_record record = {
        .qkey = group->qkey,
        .mlid = group->mlid,
        .mtu_selector = UMAD_SA_SELECTOR_EXACTLY,
        .mtu = group->mtu,
        .traffic_class = group->traffic_class,
        .pkey = group->pkey,
        .rate_selector = UMAD_SA_SELECTOR_EXACTLY,
        .rate = group->rate,
        .lifetime_selector = UMAD_SA_SELECTOR_EXACTLY,
        .lifetime = group->lifetime,
        .sl = group->sl,
        .flow_label = group->flow_label,
        .hop_limit = group->hop_limit,
        .scope = group->scope,
    };
    memcpy(record.mgid, group->mgid, MAD_GID_SIZE);
    return record;
}

enum sa_status sa_group_agrees(const struct sa_group_request *request,
                               const struct fabric_group *group)
{
    struct sa_query *query = request->query;
    if (sa_group_request_has(request, UMAD_SA_MCM_COMP_MASK_PKEY) &&
        (request->record.pkey ^ group->pkey) & MAD_PKEY_DEFAULT) {
        return sa_refuse(query, SA_INVALID, "it asks for P_Key 0x%04x, and group %s has 0x%04x",
                         request->record.pkey, text_of_gid(group->mgid).text, group->pkey);
    }
    struct mad_member_record record = sa_group_record(group);
    uint8_t wire[MAD_SA_DATA_SIZE];
    mad_member_record_encode(&record, wire);
    uint64_t mask = query->mask & (DEFINING_FIELDS | UMAD_SA_MCM_COMP_MASK_HOP_LIMIT);
    const struct mad_field *field = sa_mismatch(query, mask, wire);
    if (field != NULL) {
        return sa_refuse(query, SA_INVALID, "it asks for %s %#x, and group %s has %#x", field->name,
                         (unsigned)mad_get_bits(query->data, field->first_bit, field->bits),
                         text_of_gid(group->mgid).text,
                         (unsigned)mad_get_bits(wire, field->first_bit, field->bits));
    }
    return SA_OK;
}

static unsigned scope_of(const uint8_t mgid[MAD_GID_SIZE])
{
    return mgid[1] & 0x0F;
}

static void assign_mgid(const struct sa_group_request *request, uint8_t mgid[MAD_GID_SIZE])
{
    const struct sa_query *query = request->query;
    unsigned scope = sa_group_request_has(request, UMAD_SA_MCM_COMP_MASK_SCOPE)
                         ? request->record.scope
                         : UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL;
    struct rng rng = {query->header.tid ^ rng_mix(query->requester->guid)};
    mad_set_bits(mgid, 0, 16, 0xFF10 | scope);
    mad_set_bits(mgid, 16, 16, SIGNATURE_ASSIGNED);
    mad_set_bits(mgid, 32, 64, sa_prefix(query->fabric));
    do {
        mad_set_bits(mgid, 96, 32, rng_next(&rng));
    } while (table_get(query->fabric->groups, fabric_group_id(mgid)) != NULL);
}

/* An IPoIB group takes after its partition's broadcast group (RFC 4391, section 4). */
static enum sa_status check_ipoib(const struct sa_group_request *request)
{
    const uint8_t *mgid = request->record.mgid;
    uint16_t pkey = mad_get_bits(mgid, 32, 16);
    uint8_t broadcast_mgid[MAD_GID_SIZE];
    grants_broadcast_mgid(pkey, scope_of(mgid), broadcast_mgid);
    if ((pkey ^ request->record.pkey) & MAD_PKEY_DEFAULT) {
        return sa_refuse(request->query, SA_INVALID, "%s is not an MGID of partition 0x%04x",
                         text_of_gid(mgid).text, request->record.pkey);
    }
    if (bytes_equal(mgid, broadcast_mgid, MAD_GID_SIZE)) {
        return SA_OK;
    }
    const struct fabric_group *broadcast = fabric_group(request->query->fabric, broadcast_mgid);
    return broadcast != NULL ? sa_group_agrees(request, broadcast)
                             : sa_refuse(request->query, SA_INVALID, "%s has no broadcast group",
                                         text_of_gid(mgid).text);
}

static enum sa_status choose_mgid(const struct sa_group_request *request,
                                  struct fabric_group *group)
{
    const uint8_t *mgid = request->record.mgid;
    if (bits_used(mgid, MAD_GID_SIZE) == 0) {
        assign_mgid(request, group->mgid);
        return SA_OK;
    }
    memcpy(group->mgid, mgid, MAD_GID_SIZE);
    unsigned signature = mad_get_bits(mgid, 16, 16);
    if (sa_is_multicast(mgid) && grants_is_ipoib(mgid)) {
        return check_ipoib(request);
    }
    bool has_reserved_flags = mgid[1] & 0xE0;
    bool is_ours_to_assign =
        signature == SIGNATURE_ASSIGNED && scope_of(mgid) == UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL;
    if (!sa_is_multicast(mgid) || has_reserved_flags || is_ours_to_assign) {
        return sa_refuse(request->query, SA_INVALID, "%s is not an MGID that a host may choose",
                         text_of_gid(mgid).text);
    }
    return SA_OK;
}

/* The most that the port can do, within the request's wishes. */
static enum sa_status choose_limits(const struct sa_group_request *request,
                                    const struct fabric_port *port, struct fabric_group *group)
{
    uint8_t *codes[SA_MEASURES] = {&group->mtu, &group->rate, &group->lifetime};
    group->mtu = fabric_port_mtu(port);
    group->rate = mad_rate_code(fabric_port_mbps(port));
    group->lifetime = fabric_settings(request->query->fabric)->ports.subnet_timeout;
    for (enum sa_measure measure = 0; measure < SA_MEASURES; measure++) {
        if (!sa_wish_fit(&request->wishes, measure, codes[measure])) {
            return sa_refuse(request->query, SA_INVALID, "it asks for %s, and the port has %s",
                             sa_wish_text(&request->wishes, measure).text,
                             sa_code_text(measure, *codes[measure]).text);
        }
    }
    return SA_OK;
}

/* Once half of the MLIDs are in use, a partition's solicited-node groups take no second one. */
static uint16_t shared_mlid(struct sa_ledger *ledger, const struct fabric_group *group)
{
    bool are_scarce =
        table_count(ledger->tallies[SA_GROUPS_BY_MLID]) >= sa_ledger_mlids(ledger) / 2;
    TABLE_FOREACH (struct fabric_group, other, ledger->draft.groups) {
        if ((are_scarce || (other->id ^ group->id) % SOLICITED_NODE_MLIDS == 0) &&
            sa_is_solicited_node(other->mgid) &&
            mad_gid_prefix(other->mgid) == mad_gid_prefix(group->mgid)) {
            return other->mlid;
        }
    }
    return 0;
}

static enum sa_status choose_mlid(struct sa_query *query, struct sa_ledger *ledger,
                                  struct fabric_group *group)
{
    unsigned n_mlids = sa_ledger_mlids(ledger);
    size_t taken = sa_ledger_count(ledger, SA_MLIDS_BY_REGISTRAR, group->registrar);
    if (sa_is_solicited_node(group->mgid)) {
        group->mlid = shared_mlid(ledger, group);
    } else if (taken >= howmany(n_mlids, SA_MLID_SHARE_PER_PORT)) {
        return sa_refuse(query, SA_NO_RESOURCES,
                         "its groups have %zu of the fabric's %u MLIDs, which is the limit", taken,
                         n_mlids);
    }
    if (group->mlid == 0) {
        group->mlid = sa_ledger_free_mlid(ledger);
    }
    return group->mlid != 0 ? SA_OK
                            : sa_refuse(query, SA_NO_RESOURCES, "all %u MLIDs are in use", n_mlids);
}

enum sa_status sa_group_design(const struct sa_group_request *request, struct sa_ledger *ledger,
                               const struct fabric_port *port, struct fabric_group *group)
{
    struct sa_query *query = request->query;
    const struct mad_member_record *record = &request->record;
    if (!(record->join_state & FABRIC_JOIN_KEEPS_GROUP)) {
        return SA_INVALID; /* Senders look for their groups like this, so it is not logged. */
    }
    if (!sa_group_request_has(request, DEFINING_FIELDS | UMAD_SA_MCM_COMP_MASK_PKEY)) {
        return sa_refuse(query, SA_INSUFFICIENT,
                         "there is no group %s, and the request says too little to create it",
                         text_of_gid(record->mgid).text);
    }
    enum sa_status status = choose_mgid(request, group);
    if (status != SA_OK) {
        return status;
    }
    group->id = fabric_group_id(group->mgid);
    if (table_get(query->fabric->groups, group->id) != NULL) {
        return sa_refuse(query, SA_NO_RESOURCES, "%s hashes like another group's MGID",
                         text_of_gid(group->mgid).text);
    }
    group->registrar = query->requester->guid;
    group->qkey = record->qkey;
    group->flow_label = record->flow_label;
    group->pkey = record->pkey;
    group->sl = record->sl;
    group->traffic_class = record->traffic_class;
    group->hop_limit =
        sa_group_request_has(request, UMAD_SA_MCM_COMP_MASK_HOP_LIMIT) ? record->hop_limit : 0;
    group->scope = scope_of(group->mgid);
    status = choose_limits(request, port, group);
    return status == SA_OK ? choose_mlid(query, ledger, group) : status;
}
