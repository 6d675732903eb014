/* The listings of what hosts have registered: groups, their members, services and subscriptions. */
#include <stdlib.h>

#include "base/text.h"
#include "fabric/links.h"
#include "mad/rate.h"
#include "sa/allowance.h"
#include "sa/query.h"
#include "view/listing.h"

enum { MAX_ROWS = 20000 };

static json_t *host_json(const struct listing_run *run, uint64_t port_guid)
{
    const struct fabric_port *port = sa_port_of_guid(run->fabric, port_guid).port;
    return json_string(port != NULL ? links_node_name(run->fabric, port->node_guid).text : "");
}

static json_t *hex16_json(unsigned number)
{
    return json_sprintf("0x%04x", number);
}

/* Returns the rows and then NULL, for the caller to free. */
static const void **sort_rows(const struct table *table, int (*compare)(const void *, const void *))
{
    const void **rows = xcalloc(table_count(table) + 1, sizeof(*rows));
    size_t count = 0;
    TABLE_FOREACH (void, row, table) {
        rows[count++] = row;
    }
    qsort(rows, count, sizeof(*rows), compare);
    return rows;
}

static int compare_groups(const void *a, const void *b)
{
    const struct fabric_group *x = *(const void *const *)a, *y = *(const void *const *)b;
    return x->mlid != y->mlid ? order_of(x->mlid, y->mlid) : memcmp(x->mgid, y->mgid, MAD_GID_SIZE);
}

static void add_groups(struct listing_run *run)
{
    struct table *counts = NULL;
    TABLE_FOREACH (struct fabric_membership, member, run->fabric->memberships) {
        sa_count_add(&counts, member->group_id, 1);
    }
    const void **rows = sort_rows(run->fabric->groups, compare_groups);
    for (size_t i = 0; rows[i] != NULL; i++) {
        const struct fabric_group *group = rows[i];
        LISTING_ADD(run, json_string(text_of_gid(group->mgid).text), hex16_json(group->mlid),
                    hex16_json(group->pkey), json_sprintf("0x%08x", group->qkey),
                    json_integer(mad_mtu_bytes(group->mtu)),
                    json_real(mad_rate_mbps(group->rate) / 1000.0), json_integer(group->sl),
                    json_integer((json_int_t)sa_count(counts, group->id)));
    }
    free(rows);
    table_free(counts);
}

static int compare_members(const void *a, const void *b)
{
    const struct fabric_membership *x = *(const void *const *)a, *y = *(const void *const *)b;
    return order_of(x->guid, y->guid);
}

static void add_members(struct listing_run *run)
{
    static const char *const states[] = {"full", "non-member", "send-only", "send-only-full"};
    const struct fabric_group *group = run->subject;
    const void **rows = sort_rows(run->fabric->memberships, compare_members);
    for (size_t i = 0; rows[i] != NULL; i++) {
        const struct fabric_membership *member = rows[i];
        if (member->group_id != group->id) {
            continue;
        }
        json_t *joined = json_array();
        for (size_t bit = 0; bit < ARRAY_SIZE(states); bit++) {
            if (member->join_state >> bit & 1) {
                json_array_append_new(joined, json_string(states[bit]));
            }
        }
        LISTING_ADD(run, json_of_guid(member->guid), host_json(run, member->port_guid), joined,
                    member->registrar != member->port_guid ? json_of_guid(member->registrar)
                                                           : NULL);
    }
    free(rows);
}

static int compare_services(const void *a, const void *b)
{
    const struct fabric_service *x = *(const void *const *)a, *y = *(const void *const *)b;
    return x->service_id != y->service_id ? order_of(x->service_id, y->service_id)
                                          : memcmp(x->gid, y->gid, MAD_GID_SIZE);
}

static void add_services(struct listing_run *run)
{
    const void **rows = sort_rows(run->fabric->services, compare_services);
    for (size_t i = 0; rows[i] != NULL; i++) {
        const struct fabric_service *service = rows[i];
        char name[sizeof(service->name) + 1] = "";
        memcpy(name, service->name, sizeof(service->name));
        LISTING_ADD(run, json_sprintf(GUID_FMT, service->service_id), json_of_plain(name),
                    json_string(text_of_gid(service->gid).text), host_json(run, service->port_guid),
                    hex16_json(service->pkey),
                    service->lease_s != FABRIC_LEASE_FOREVER ? json_integer(service->lease_s)
                                                             : NULL);
    }
    free(rows);
}

static int compare_subscriptions(const void *a, const void *b)
{
    const struct fabric_subscription *x = *(const void *const *)a, *y = *(const void *const *)b;
    return x->guid != y->guid ? order_of(x->guid, y->guid) : order_of(x->trap, y->trap);
}

static void add_subscriptions(struct listing_run *run)
{
    const void **rows = sort_rows(run->fabric->subscriptions, compare_subscriptions);
    for (size_t i = 0; rows[i] != NULL; i++) {
        const struct fabric_subscription *s = rows[i];
        json_t *trap = !s->is_generic          ? json_string("vendor")
                       : s->trap == UINT16_MAX ? json_string("any")
                                               : json_sprintf("%u", s->trap);
        json_t *about = bits_used(s->gid, MAD_GID_SIZE) != 0 ? json_string(text_of_gid(s->gid).text)
                        : s->first_lid == UINT16_MAX         ? json_string("any")
                                                     : json_sprintf("LIDs %u-%u", s->first_lid,
                                                                    MAX(s->first_lid, s->last_lid));
        LISTING_ADD(run, json_of_guid(s->guid), host_json(run, s->port_guid), json_integer(s->qp),
                    trap, about);
    }
    free(rows);
}

const struct listing listing_groups = {.fields = FIELDS({"mgid"}, {"mlid"}, {"pkey", "P_KEY"},
                                                        {"qkey", "Q_KEY"}, {"mtu"},
                                                        {"gbps", "GB/S"}, {"sl"}, {"members"}),
                                       .add_rows = add_groups,
                                       .max_rows = MAX_ROWS};
const struct listing listing_group_members = {
    .fields = FIELDS({"guid"}, {"host"}, {"join_state", "JOINED AS"}, {"proxy"}),
    .add_rows = add_members,
    .max_rows = MAX_ROWS};
const struct listing listing_services = {
    .fields =
        FIELDS({"id"}, {"name"}, {"gid"}, {"host"}, {"pkey", "P_KEY"}, {"lease_s", "LEASE (S)"}),
    .add_rows = add_services,
    .max_rows = MAX_ROWS};
const struct listing listing_subscriptions = {
    .fields = FIELDS({"guid"}, {"host"}, {"qp"}, {"trap"}, {"about"}),
    .add_rows = add_subscriptions,
    .max_rows = MAX_ROWS};
