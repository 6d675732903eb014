/* Joining and leaving multicast groups. */
#include "sa/groups.h"

#include "base/log.h"
#include "base/text.h"
#include "mad/rate.h"
#include "sa/limits.h"

/* Reads a join or a leave, and finds the port that it is for. */
static enum sa_status open_request(struct sa_query *query, struct sa_group_request *request,
                                   struct sa_port *member)
{
    enum sa_status status = sa_group_request_init(request, query);
    const uint8_t *gid = request->record.port_gid;
    *member = sa_port_of_guid(query->fabric, mad_gid_guid(gid));
    if (!sa_group_request_has(request, UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
                                           UMAD_SA_MCM_COMP_MASK_JOIN_STATE)) {
        return sa_refuse(query, SA_INSUFFICIENT, "it lacks the MGID, the PortGID or the JoinState");
    }
    if (!sa_is_local(query->fabric, gid)) {
        return sa_refuse(query, SA_INVALID_GID, "%s is in another subnet", text_of_gid(gid).text);
    }
    if (!sa_may_act_for(query, member->port)) {
        return sa_refuse(query, SA_INVALID,
                         sa_tenant(query) != 0 ? "%s is not its own port, and it is a tenant's"
                                               : "%s is no port that it shares a partition with",
                         text_of_gid(gid).text);
    }
    return request->record.join_state == 0 ? sa_refuse(query, SA_INVALID, "its JoinState is 0")
                                           : status;
}

/* 'old' may be NULL. */
static enum sa_status check_rights(struct sa_query *query, const struct fabric_group *group,
                                   const struct sa_port *member,
                                   const struct fabric_membership *old)
{
    if (!sa_sees_partition(query, group->pkey) ||
        !sa_is_member(query->fabric, member->port, group->pkey)) {
        return sa_refuse(
            query, SA_INVALID, "group %s is in partition 0x%04x, and port " GUID_FMT " is not",
            text_of_gid(group->mgid).text, group->pkey,
            sa_sees_partition(query, group->pkey) ? member->port->guid : query->requester->guid);
    }
    if (old != NULL && old->registrar == old->port_guid && member->port != query->requester &&
        query->trust != SA_TRUSTED) {
        return sa_refuse(query, SA_INVALID, "port " GUID_FMT " joined group %s for itself",
                         old->port_guid, text_of_gid(group->mgid).text);
    }
    return SA_OK;
}

static enum sa_status check_fit(const struct sa_group_request *request,
                                const struct fabric_group *group, const struct fabric_port *port)
{
    const uint8_t codes[SA_MEASURES] = {group->mtu, group->rate, group->lifetime};
    for (enum sa_measure measure = 0; measure < SA_MEASURES; measure++) {
        if (!sa_wish_holds(&request->wishes, measure, codes[measure])) {
            return sa_refuse(request->query, SA_INVALID, "it asks for %s, and group %s has %s",
                             sa_wish_text(&request->wishes, measure).text,
                             text_of_gid(group->mgid).text,
                             sa_code_text(measure, codes[measure]).text);
        }
    }
    uint8_t rate = mad_rate_code(fabric_port_mbps(port));
    enum sa_measure lacks = fabric_port_mtu(port) < group->mtu ? SA_MTU : SA_RATE;
    if (lacks == SA_MTU || mad_rate_mbps(rate) < mad_rate_mbps(group->rate)) {
        return sa_refuse(request->query, SA_INVALID, "the port has %s, and group %s needs %s",
                         sa_code_text(lacks, lacks == SA_MTU ? fabric_port_mtu(port) : rate).text,
                         text_of_gid(group->mgid).text, sa_code_text(lacks, codes[lacks]).text);
    }
    return sa_group_agrees(request, group);
}

static void confirm(const struct sa_group_request *request, const struct fabric_group *group,
                    const struct fabric_membership *member)
{
    struct mad_member_record record = sa_group_record(group);
    memcpy(record.port_gid, request->record.port_gid, MAD_GID_SIZE);
    record.join_state = member->join_state;
    record.proxy_join = member->registrar != member->port_guid;
    SA_EMIT(sa_add, request->query, member_record, &record);
}

static enum sa_status check_limits(struct sa_query *query, const struct sa_ledger *ledger)
{
    size_t own = sa_ledger_count(ledger, SA_JOINS_BY_REGISTRAR, query->requester->guid);
    if (own >= SA_MAX_JOINS_PER_PORT) {
        return sa_refuse(query, SA_NO_RESOURCES, "it has made %d joins, which is the limit",
                         SA_MAX_JOINS_PER_PORT);
    }
    if (own >= SA_ASSURED_JOINS && table_count(query->fabric->memberships) >= SA_MAX_JOINS) {
        return sa_refuse(query, SA_NO_RESOURCES,
                         "the fabric has %d joins, and beyond that a port may have %d",
                         SA_MAX_JOINS, SA_ASSURED_JOINS);
    }
    return SA_OK;
}

static enum sa_status admit(const struct sa_group_request *request, struct sa_ledger *ledger,
                            const struct fabric_group *group, const struct sa_port *member)
{
    struct sa_query *query = request->query;
    uint64_t id = fabric_membership_id(group->id, member->guid);
    const struct fabric_membership *old = fabric_membership(query->fabric, group, member->guid);
    enum sa_status status = check_rights(query, group, member, old);
    if (status != SA_OK || (status = check_fit(request, group, member->port)) != SA_OK) {
        return status;
    }
    if (old == NULL && (status = check_limits(query, ledger)) != SA_OK) {
        return status;
    }
    if (old == NULL && table_get(query->fabric->memberships, id) != NULL) {
        return sa_refuse(query, SA_NO_RESOURCES, "the join hashes like another one");
    }
    struct fabric_membership *row = row_new(sizeof(*row));
    row->id = id;
    row->group_id = group->id;
    row->guid = member->guid;
    row->port_guid = member->port->guid;
    row->mlid = group->mlid;
    row->join_state = request->record.join_state | (old != NULL ? old->join_state : 0);
    row->forgotten = old != NULL ? old->forgotten & ~request->record.join_state : 0;
    /* A port that joins for itself takes the membership over from its proxy. */
    bool is_ours = old == NULL || member->port == query->requester;
    row->registrar = is_ours ? query->requester->guid : old->registrar;
    sa_renewals_note(&ledger->renewals, old, row, request->record.join_state, ledger->now_us);
    confirm(request, group, row);
    sa_ledger_put(ledger, SA_MEMBERSHIPS, row);
    return SA_OK;
}

enum sa_status sa_join(struct sa_query *query, struct sa_ledger *ledger)
{
    struct sa_group_request request;
    struct sa_port member;
    enum sa_status status = open_request(query, &request, &member);
    if (status != SA_OK) {
        return status;
    }
    const struct fabric_group *group = fabric_group(query->fabric, request.record.mgid);
    if (group != NULL) {
        return admit(&request, ledger, group, &member);
    }
    struct fabric_group *created = row_new(sizeof(*created));
    status = sa_group_design(&request, ledger, member.port, created);
    if (status == SA_OK && (status = admit(&request, ledger, created, &member)) == SA_OK) {
        sa_ledger_put(ledger, SA_GROUPS, created);
    } else {
        row_free(created);
    }
    return status;
}

enum sa_status sa_leave(struct sa_query *query, struct sa_ledger *ledger)
{
    struct sa_group_request request;
    struct sa_port member;
    enum sa_status status = open_request(query, &request, &member);
    if (status != SA_OK) {
        return status;
    }
    const struct fabric_group *group = fabric_group(query->fabric, request.record.mgid);
    const struct fabric_membership *old =
        group != NULL ? fabric_membership(query->fabric, group, member.guid) : NULL;
    if (old == NULL || request.record.join_state & ~old->join_state) {
        return SA_INVALID; /* Hosts leave what they are not sure of, so it is not logged. */
    }
    if ((status = check_rights(query, group, &member, old)) != SA_OK) {
        return status;
    }
    struct fabric_membership *row = row_copy(old);
    row->join_state &= ~request.record.join_state;
    row->forgotten &= row->join_state;
    confirm(&request, group, row);
    if (row->join_state != 0) {
        sa_ledger_put(ledger, SA_MEMBERSHIPS, row);
    } else {
        sa_ledger_remove(ledger, SA_MEMBERSHIPS, row->id);
        row_free(row);
    }
    if (group->registrar != 0 && sa_ledger_count(ledger, SA_KEEPERS_BY_GROUP, group->id) == 0) {
        sa_ledger_end_group(ledger, group->id);
    }
    return SA_OK;
}
