/* PathRecord: finds the ends that a request names or leaves open (IBA 15.2.5.16). */
#include <stdlib.h>

#include "sa/limits.h"
#include "sa/paths.h"
#include "sa/types.h"

enum {
    SERVICE_ID_HIGH,
    SERVICE_ID_LOW,
    DGID,
    SGID,
    DLID,
    SLID,
    RAW_TRAFFIC,
    FLOW_LABEL = 8,
    HOP_LIMIT,
    REVERSIBLE = 11,
    N_PATHS,
    PKEY,
    QOS_CLASS,
    SL,
    MTU_SELECTOR,
    RATE_SELECTOR = 18,
    LIFETIME_SELECTOR = 20,
};

enum { SCOPE_LINK_LOCAL = 2 };

static const struct sa_path_fields fields = {
    .service_id_high = SERVICE_ID_HIGH,
    .service_id_low = SERVICE_ID_LOW,
    .raw_traffic = RAW_TRAFFIC,
    .reversible = REVERSIBLE,
    .pkey = PKEY,
    .qos_class = QOS_CLASS,
    .sl = SL,
    .selectors = {MTU_SELECTOR, RATE_SELECTOR, LIFETIME_SELECTOR},
};

/* The candidates for one end: the port that was named, if it is there, or else every port. */
struct ends {
    struct sa_end named, *all;
    size_t count;
};

static bool names(const struct sa_query *query, unsigned gid, unsigned lid)
{
    return sa_has(query, gid) || sa_has(query, lid);
}

static enum sa_status find_named(const struct sa_query *query, unsigned gid, unsigned lid,
                                 struct sa_end *end)
{
    *end = (struct sa_end){0};
    enum sa_status status =
        sa_has(query, gid) ? sa_end_of_gid(query, sa_field_bytes(query, gid), end) : SA_OK;
    if (status != SA_OK || !sa_has(query, lid) || (sa_has(query, gid) && end->at.port == NULL)) {
        return status;
    }
    struct sa_port at = sa_port_of_lid(query->fabric, sa_field(query, lid));
    if (at.port == NULL || !sa_sees_port(query, at.port)) {
        *end = (struct sa_end){0};
        return SA_OK;
    }
    if (!sa_has(query, gid)) {
        *end = sa_end_at(query->fabric, at);
    }
    end->lid = sa_field(query, lid);
    end->n_lids = 1;
    return end->at.port == at.port ? SA_OK : SA_INVALID;
}

static void list_all(const struct sa_query *query, struct ends *ends)
{
    const struct fabric *fabric = query->fabric;
    struct sa_port *ports = sa_visible_ports(query, &ends->count);
    ends->all = xcalloc(ends->count + table_count(fabric->aliases) + 1, sizeof(*ends->all));
    for (size_t i = 0; i < ends->count; i++) {
        ends->all[i] = sa_end_at(fabric, ports[i]);
    }
    free(ports);
    TABLE_FOREACH (struct fabric_alias, alias, fabric->aliases) {
        struct sa_port at = sa_port_of_guid(fabric, alias->guid);
        if (at.port != NULL && sa_sees_port(query, at.port)) {
            ends->all[ends->count++] = sa_end_at(fabric, at);
        }
    }
}

static enum sa_status find_ends(const struct sa_query *query, unsigned gid, unsigned lid,
                                struct ends *ends)
{
    if (!names(query, gid, lid)) {
        list_all(query, ends);
        return SA_OK;
    }
    enum sa_status status = find_named(query, gid, lid, &ends->named);
    ends->count = ends->named.at.port != NULL;
    return status;
}

static const struct sa_end *nth_end(const struct ends *ends, size_t n)
{
    return ends->all != NULL ? &ends->all[n] : &ends->named;
}

static size_t paths_per_pair(const struct sa_query *query)
{
    return query->header.method == UMAD_METHOD_GET ? 1
           : sa_has(query, N_PATHS)                ? sa_field(query, N_PATHS)
                                                   : SIZE_MAX;
}

static enum sa_status join_ends(struct sa_path_search *search, const struct ends *from,
                                const struct ends *to)
{
    struct sa_query *query = search->query;
    size_t n_pairs = from->count * to->count;
    if (n_pairs > SA_MAX_PATHS_TRIED) {
        return query->header.method == UMAD_METHOD_GET
                   ? SA_TOO_MANY
                   : sa_refuse(query, SA_NO_RESOURCES,
                               "it covers %zu pairs of ports, of at most %d", n_pairs,
                               SA_MAX_PATHS_TRIED);
    }
    enum sa_status status = SA_OK;
    for (size_t i = 0; i < n_pairs && status == SA_OK && !query->is_full; i++) {
        status = sa_add_paths(search, nth_end(from, i / to->count), nth_end(to, i % to->count),
                              paths_per_pair(query));
    }
    return status;
}

static bool wants_group(const struct sa_query *query)
{
    return sa_has(query, DGID) ? sa_is_multicast(sa_field_bytes(query, DGID))
                               : sa_has(query, DLID) && sa_field(query, DLID) > MAD_LID_UNICAST_MAX;
}

static void offer_group(const struct sa_path_search *search, const struct sa_end *from,
                        const struct fabric_group *group)
{
    struct sa_query *query = search->query;
    const struct sa_wishes *wishes = &search->wishes;
    if (fabric_membership(query->fabric, group, from->at.guid) == NULL ||
        !sa_sees_partition(query, group->pkey) ||
        (search->pkey != 0 && (search->pkey ^ group->pkey) & MAD_PKEY_DEFAULT) ||
        !sa_wish_holds(wishes, SA_MTU, group->mtu) ||
        !sa_wish_holds(wishes, SA_RATE, group->rate) ||
        !sa_wish_holds(wishes, SA_LIFETIME, group->lifetime) || paths_per_pair(query) == 0) {
        return;
    }
    struct mad_path_record record = {
        .service_id_high = search->service_id >> 32,
        .service_id_low = (uint32_t)search->service_id,
        .dlid = group->mlid,
        .slid = from->lid,
        .flow_label = group->flow_label,
        .hop_limit = group->scope == SCOPE_LINK_LOCAL ? group->hop_limit : UINT8_MAX,
        .traffic_class = group->traffic_class,
        .n_paths = 1,
        .pkey = group->pkey,
        .sl = group->sl,
        .mtu_selector = UMAD_SA_SELECTOR_EXACTLY,
        .mtu = group->mtu,
        .rate_selector = UMAD_SA_SELECTOR_EXACTLY,
        .rate = group->rate,
        .lifetime_selector = UMAD_SA_SELECTOR_EXACTLY,
        .lifetime = group->lifetime,
    };
    memcpy(record.dgid, group->mgid, MAD_GID_SIZE);
    mad_gid_make(from->prefix, from->at.guid, record.sgid);
    query->mask &= SA_BIT(DLID) | SA_BIT(FLOW_LABEL) | SA_BIT(HOP_LIMIT) | SA_BIT(SL);
    SA_EMIT(sa_offer, query, path_record, &record);
}

/* With the source left open, it is the requester. */
static enum sa_status find_group(const struct sa_path_search *search)
{
    const struct sa_query *query = search->query;
    struct sa_end from = sa_end_at(query->fabric, sa_port_behind(query->fabric, query->requester));
    enum sa_status status = names(query, SGID, SLID) ? find_named(query, SGID, SLID, &from) : SA_OK;
    if (status != SA_OK || from.at.port == NULL) {
        return status;
    }
    if (sa_has(query, DGID)) {
        const struct fabric_group *group = fabric_group(query->fabric, sa_field_bytes(query, DGID));
        if (group != NULL) {
            offer_group(search, &from, group);
        }
        return SA_OK;
    }
    TABLE_FOREACH (struct fabric_group, group, query->fabric->groups) {
        offer_group(search, &from, group);
    }
    return SA_OK;
}

static bool is_quick(const struct sa_query *query)
{
    return wants_group(query) ? sa_has(query, DGID)
                              : names(query, SGID, SLID) && names(query, DGID, DLID);
}

static enum sa_status find(struct sa_query *query)
{
    struct sa_path_search search;
    struct ends from = {0}, to = {0};
    enum sa_status status = sa_path_search_init(&search, query, &fields);
    if (status == SA_OK && wants_group(query)) {
        return find_group(&search);
    }
    if (status == SA_OK) {
        status = find_ends(query, SGID, SLID, &from);
    }
    if (status == SA_OK) {
        status = find_ends(query, DGID, DLID, &to);
    }
    if (status == SA_OK) {
        status = join_ends(&search, &from, &to);
    }
    free(from.all);
    free(to.all);
    return status;
}

const struct sa_record_type sa_path_record = {
    .attribute = UMAD_SA_ATTR_PATH_REC,
    .layout = &mad_path_record_layout,
    .is_quick = is_quick,
    .find = find,
};
