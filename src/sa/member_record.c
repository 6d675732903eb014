/* MCMemberRecord queries. An untrusted requester is shown groups, and any other their members. */
#include "sa/groups.h"
#include "sa/types.h"

/* Another tenant's MGIDs tell its addresses. */
static bool is_known(const struct sa_query *query, const struct fabric_group *group)
{
    return (group->pkey & MAD_PKEY_DEFAULT) == sa_tenant(query) ||
           sa_sees_registrar(query, group->registrar) ||
           fabric_membership(query->fabric, group, query->requester->guid) != NULL;
}

static bool fits(const struct sa_group_request *request, const struct fabric_group *group)
{
    const struct sa_wishes *wishes = &request->wishes;
    return sa_sees_partition(request->query, group->pkey) && is_known(request->query, group) &&
           (!sa_group_request_has(request, UMAD_SA_MCM_COMP_MASK_PKEY) ||
            ((request->record.pkey ^ group->pkey) & MAD_PKEY_DEFAULT) == 0) &&
           sa_wish_holds(wishes, SA_MTU, group->mtu) &&
           sa_wish_holds(wishes, SA_RATE, group->rate) &&
           sa_wish_holds(wishes, SA_LIFETIME, group->lifetime);
}

/* 'member' is NULL for the group as such. */
static void offer(const struct sa_group_request *request, const struct fabric_group *group,
                  const struct fabric_membership *member)
{
    struct sa_query *query = request->query;
    struct mad_member_record record = sa_group_record(group);
    record.join_state = FABRIC_JOIN_FULL;
    query->examined++;
    if (member != NULL) {
        const struct fabric_port *port = sa_port_of_guid(query->fabric, member->port_guid).port;
        if (port == NULL || !sa_sees_port(query, port)) {
            return;
        }
        mad_gid_make(sa_prefix(query->fabric), member->guid, record.port_gid);
        record.join_state = member->join_state;
        record.proxy_join = member->registrar != member->port_guid;
    }
    uint8_t wire[MAD_SA_DATA_SIZE];
    mad_member_record_encode(&record, wire);
    if (!fits(request, group) || sa_mismatch(query, query->mask, wire) != NULL) {
        return;
    }
    if (query->trust == SA_UNTRUSTED) {
        record = sa_group_record(group);
    }
    SA_EMIT(sa_add, query, member_record, &record);
}

static void offer_group(const struct sa_group_request *request, const struct fabric_group *group)
{
    if (!sa_group_request_has(request, UMAD_SA_MCM_COMP_MASK_PORT_GID)) {
        offer(request, group, NULL);
        return;
    }
    const struct fabric_membership *member =
        fabric_membership(request->query->fabric, group, mad_gid_guid(request->record.port_gid));
    if (member != NULL) {
        offer(request, group, member);
    }
}

static bool lists_members(const struct sa_query *query)
{
    return query->trust != SA_UNTRUSTED &&
           !(query->header.component_mask & UMAD_SA_MCM_COMP_MASK_PORT_GID);
}

static bool is_quick(const struct sa_query *query)
{
    return query->header.component_mask & UMAD_SA_MCM_COMP_MASK_MGID && !lists_members(query);
}

static enum sa_status find(struct sa_query *query)
{
    const struct fabric *fabric = query->fabric;
    const struct fabric_group *group;
    struct sa_group_request request;
    enum sa_status status = sa_group_request_init(&request, query);
    query->mask &= ~(uint64_t)(UMAD_SA_MCM_COMP_MASK_PORT_GID | UMAD_SA_MCM_COMP_MASK_PKEY);
    if (status != SA_OK) {
        return status;
    }
    if (lists_members(query)) {
        TABLE_FOREACH (struct fabric_membership, member, fabric->memberships) {
            if ((group = table_get(fabric->groups, member->group_id)) != NULL) {
                offer(&request, group, member);
            }
        }
    } else if (!is_quick(query)) {
        TABLE_FOREACH (struct fabric_group, each, fabric->groups) {
            offer_group(&request, each);
        }
    } else if ((group = fabric_group(fabric, request.record.mgid)) != NULL) {
        offer_group(&request, group);
    }
    return SA_OK;
}

const struct sa_record_type sa_member_record = {
    .attribute = UMAD_SA_ATTR_MCMEMBER_REC,
    .layout = &mad_member_record_layout,
    .is_quick = is_quick,
    .find = find,
    .set = sa_join,
    .remove = sa_leave,
};
