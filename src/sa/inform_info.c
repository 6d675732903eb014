/* InformInfo, with which hosts subscribe to notices (IBA 13.4.11), and InformInfoRecord, which
 * lists the subscriptions. */
#include "base/text.h"
#include "sa/ledger.h"
#include "sa/limits.h"
#include "sa/reports.h"
#include "sa/types.h"

/* The requester's GUID. A virtual function names itself in the global route header. */
static uint64_t subscriber_guid(const struct sa_query *query)
{
    uint64_t guid = mad_gid_guid(query->peer->gid);
    bool is_alias =
        query->peer->has_grh && sa_port_of_guid(query->fabric, guid).port == query->requester;
    return is_alias ? guid : query->requester->guid;
}

static struct fabric_subscription *make_row(const struct sa_query *query,
                                            const struct mad_inform_info *info)
{
    struct fabric_subscription *row = row_new(sizeof(*row));
    row->guid = subscriber_guid(query);
    row->port_guid = query->requester->guid;
    memcpy(row->gid, info->gid, sizeof(row->gid));
    row->first_lid = info->first_lid;
    row->last_lid = info->last_lid;
    row->is_generic = info->is_generic != 0;
    row->type = info->type;
    row->trap = info->trap;
    row->producer = info->producer;
    /* Reports go to the QP that subscribed. To end that, another QP of the port can name it. */
    row->qp = info->subscribe || info->qp == 0 ? query->peer->qp : info->qp;
    row->response_time = info->response_time;
    row->sl = query->peer->sl;
    row->has_grh = query->peer->has_grh;
    struct fabric_keys ours = fabric_keys(table_get(query->fabric->pkeys, query->io->port_guid));
    size_t index = query->peer->pkey_index;
    row->pkey = index < ours.count ? ours.keys[index] & MAD_PKEY_DEFAULT : 0;
    row->pkey = row->pkey != MAD_PKEY_DEFAULT ? row->pkey : 0;
    row->trusted = query->trust == SA_TRUSTED;
    row->id = fabric_subscription_id(row);
    return row;
}

static enum sa_status check_new(struct sa_query *query, const struct sa_ledger *ledger,
                                const struct fabric_subscription *row)
{
    if (sa_is_security_trap(row->is_generic, row->trap) && !row->trusted) {
        return sa_refuse(query, SA_INVALID, "trap %u is reported only with the SA_Key", row->trap);
    }
    if (bits_used(row->gid, sizeof(row->gid)) != 0 && !sa_is_multicast(row->gid)) {
        const struct fabric_port *port =
            sa_port_of_guid(query->fabric, mad_gid_guid(row->gid)).port;
        if (port == NULL || !sa_sees_port(query, port)) {
            return sa_refuse(query, SA_INVALID, "%s is no port that it shares a partition with",
                             text_of_gid(row->gid).text);
        }
    }
    if (sa_ledger_count(ledger, SA_SUBSCRIPTIONS_BY_PORT, row->port_guid) >=
        SA_MAX_SUBSCRIPTIONS_PER_PORT) {
        return sa_refuse(query, SA_NO_RESOURCES, "it has %d subscriptions, which is the limit",
                         SA_MAX_SUBSCRIPTIONS_PER_PORT);
    }
    return SA_OK;
}

static enum sa_status set(struct sa_query *query, struct sa_ledger *ledger)
{
    struct mad_inform_info info;
    mad_inform_info_decode(query->data, &info);
    struct fabric_subscription *row = make_row(query, &info);
    const struct fabric_subscription *old = table_get(query->fabric->subscriptions, row->id);
    enum sa_status status = SA_OK;
    if (info.subscribe > 1 || (old != NULL ? old->guid != row->guid : !info.subscribe)) {
        status = SA_INVALID;
    } else if (old == NULL) {
        status = check_new(query, ledger, row);
    }
    if (status == SA_OK && info.subscribe) {
        sa_ledger_put(ledger, SA_SUBSCRIPTIONS, row_share(row));
    } else if (status == SA_OK) {
        sa_ledger_remove(ledger, SA_SUBSCRIPTIONS, row->id);
    }
    sa_add(query, query->data);
    row_free(row);
    return status;
}

const struct sa_record_type sa_inform_info = {
    .attribute = UMAD_ATTR_INFORM_INFO,
    .layout = &mad_inform_info_layout,
    .set = set,
};

/* A subscriber may have named a port or a group of a partition that the requester is not in. */
static bool sees_subject(const struct sa_query *query, const struct fabric_subscription *row)
{
    if (sa_is_multicast(row->gid)) {
        const struct fabric_group *group = fabric_group(query->fabric, row->gid);
        return group == NULL || sa_sees_partition(query, group->pkey);
    }
    const struct fabric_port *port = sa_port_of_guid(query->fabric, mad_gid_guid(row->gid)).port;
    return port == NULL || sa_sees_port(query, port);
}

static enum sa_status find(struct sa_query *query)
{
    TABLE_FOREACH (struct fabric_subscription, row, query->fabric->subscriptions) {
        const struct fabric_port *port = sa_port_of_guid(query->fabric, row->port_guid).port;
        if (port == NULL || !sa_sees_port(query, port) ||
            (port != query->requester && !sees_subject(query, row))) {
            continue;
        }
        struct mad_inform_info_record record = {
            .first_lid = row->first_lid,
            .last_lid = row->last_lid,
            .is_generic = row->is_generic,
            .subscribe = 1,
            .type = row->type,
            .trap = row->trap,
            .qp = query->trust != SA_UNTRUSTED ? row->qp : 0,
            .response_time = row->response_time,
            .producer = row->producer,
        };
        mad_gid_make(sa_prefix(query->fabric), row->guid, record.subscriber_gid);
        memcpy(record.gid, row->gid, sizeof(record.gid));
        SA_EMIT(sa_offer, query, inform_info_record, &record);
    }
    return SA_OK;
}

const struct sa_record_type sa_inform_info_record = {
    .attribute = UMAD_SA_ATTR_INFORM_INFO_REC,
    .layout = &mad_inform_info_record_layout,
    .find = find,
};
