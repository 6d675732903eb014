#include "sa/paths.h"

#include <assert.h>

#include "mad/rate.h"
#include "sa/limits.h"
#include "sa/policy.h"

enum {
    PREFERENCE_OVERLAPS = 2, /* It has a LID in common with an earlier path. */
    CAN_2X = 1 << 4,         /* In CapabilityMask2. */
    CAN_HDR = 1 << 5,
    CAN_NDR = 1 << 10,
    CAN_XDR = 1 << 12,
};

static uint64_t field_or_zero(const struct sa_query *query, unsigned field)
{
    return sa_has(query, field) ? sa_field(query, field) : 0;
}

enum sa_status sa_path_search_init(struct sa_path_search *search, struct sa_query *query,
                                   const struct sa_path_fields *fields)
{
    unsigned low_bits = query->type->layout->fields[fields->service_id_low].bits;
    *search = (struct sa_path_search){
        .query = query,
        .service_id = field_or_zero(query, fields->service_id_high) << low_bits |
                      field_or_zero(query, fields->service_id_low),
        .pkey = field_or_zero(query, fields->pkey),
        .sl = field_or_zero(query, fields->sl),
        .qos_class = field_or_zero(query, fields->qos_class),
        .has_service_id = sa_has(query, fields->service_id_low),
        .has_class = sa_has(query, fields->qos_class),
        .has_sl = sa_has(query, fields->sl),
        .needs_reverse = field_or_zero(query, fields->reversible),
        .is_raw = field_or_zero(query, fields->raw_traffic),
    };
    if (sa_has(query, fields->service_id_high) != sa_has(query, fields->service_id_low)) {
        return SA_INSUFFICIENT;
    }
    if (sa_has(query, fields->pkey) && (search->pkey & MAD_PKEY_DEFAULT) == 0 && !search->is_raw) {
        return SA_INVALID;
    }
    return sa_read_wishes(query, fields->selectors, &search->wishes);
}

struct sa_end sa_end_at(const struct fabric *fabric, struct sa_port at)
{
    return (struct sa_end){at, sa_prefix(fabric), at.address->lid, 1U << at.address->lmc};
}

enum sa_status sa_end_of_gid(const struct sa_query *query, const uint8_t gid[MAD_GID_SIZE],
                             struct sa_end *end)
{
    *end = (struct sa_end){0};
    if (!sa_is_local(query->fabric, gid)) {
        return SA_INVALID_GID;
    }
    struct sa_port at = sa_port_of_guid(query->fabric, mad_gid_guid(gid));
    if (at.port == NULL) {
        return fabric_address_of_guid(query->fabric, at.guid) != NULL ? SA_OK : SA_INVALID_GID;
    }
    if (sa_sees_port(query, at.port)) {
        *end = sa_end_at(query->fabric, at);
        end->prefix = mad_gid_prefix(gid);
    }
    return SA_OK;
}

void sa_nth_pair(size_t n, size_t n_first, size_t n_second, size_t *first, size_t *second)
{
    size_t fewer = MIN(n_first, n_second);
    assert(fewer > 0);
    size_t in_short = n % fewer;
    size_t in_long = (in_short + n / fewer) % MAX(n_first, n_second);
    *first = n_first == fewer ? in_short : in_long;
    *second = n_first == fewer ? in_long : in_short;
}

/* Rate codes came with the widths and speeds that need them, and an older host refuses a new one.
 */
static bool knows_rate(const struct fabric_port *port, uint32_t mbps)
{
    unsigned can = port->info.capabilities & MAD_CAP_MASK2 ? port->info.capabilities2 : 0;
    switch (mbps) {
    case 28000:
        return can & CAN_2X;
    case 50000:
        return can & (CAN_2X | CAN_HDR);
    case 400000:
    case 600000:
        return can & (CAN_HDR | CAN_NDR | CAN_XDR);
    default:
        return mbps < 800000 || can & (CAN_NDR | CAN_XDR);
    }
}

static uint8_t rate_for(const struct sa_end *from, const struct sa_end *to, uint32_t mbps)
{
    uint8_t code = mad_rate_code(mbps);
    while (!knows_rate(from->at.port, mad_rate_mbps(code)) ||
           !knows_rate(to->at.port, mad_rate_mbps(code))) {
        code = mad_rate_code(mad_rate_mbps(code) - 1);
    }
    return code;
}

static bool meets_wishes(const struct sa_wishes *wishes, struct mad_path_record *record)
{
    /* As with OpenSM, an exact rate picks among paths, and does not slow one down. */
    bool exact_rate = wishes->selectors[SA_RATE] == UMAD_SA_SELECTOR_EXACTLY;
    return sa_wish_fit(wishes, SA_MTU, &record->mtu) &&
           (exact_rate ? sa_wish_holds(wishes, SA_RATE, record->rate)
                       : sa_wish_fit(wishes, SA_RATE, &record->rate)) &&
           sa_wish_fit(wishes, SA_LIFETIME, &record->lifetime);
}

/* 'record' comes with its LIDs, its P_Key and its preference. */
static void try_path(struct sa_path_search *search, const struct sa_end *from,
                     const struct sa_end *to, struct mad_path_record *record)
{
    struct sa_query *query = search->query;
    struct fabric_path out, back;
    fabric_trace(query->tracer, from->at.port, to->at.port, record->slid, record->dlid, &out,
                 &back);
    if (out.outcome != FABRIC_PATH_ARRIVES) {
        return;
    }
    record->reversible = back.outcome == FABRIC_PATH_ARRIVES;
    const struct fabric_path *other = record->reversible ? &back : &out;
    struct sa_terms terms = {.sl = search->sl,
                             .sl_was_asked = search->has_sl,
                             .mtu = MIN(out.mtu, other->mtu),
                             .mbps = MIN(out.mbps, other->mbps)};
    struct qos_question question = {.from = from->at.port,
                                    .to = to->at.port,
                                    .service_id = search->service_id,
                                    .qos_class = search->qos_class,
                                    .pkey = search->pkey,
                                    .has_service_id = search->has_service_id,
                                    .has_class = search->has_class};
    if (!sa_policy_path(query, &question, record->pkey, MAX(out.n_links, other->n_links), &terms)) {
        return;
    }
    record->sl = terms.sl;
    record->mtu = terms.mtu;
    record->rate = rate_for(from, to, terms.mbps);
    record->lifetime = terms.lifetime;
    if ((search->needs_reverse && !record->reversible) ||
        (search->has_sl && terms.sl != search->sl) || !meets_wishes(&search->wishes, record)) {
        return;
    }
    record->service_id_high = search->service_id >> 32;
    record->service_id_low = (uint32_t)search->service_id;
    record->raw_traffic = search->is_raw;
    record->mtu_selector = UMAD_SA_SELECTOR_EXACTLY;
    record->rate_selector = UMAD_SA_SELECTOR_EXACTLY;
    record->lifetime_selector = UMAD_SA_SELECTOR_EXACTLY;
    mad_gid_make(from->prefix, from->at.guid, record->sgid);
    mad_gid_make(to->prefix, to->at.guid, record->dgid);
    SA_EMIT(sa_add, query, path_record, record);
}

/* The source's key for the next partition that may carry the path, or zero. */
static uint16_t next_key(const struct sa_path_search *search, const struct sa_end *from,
                         const struct sa_end *to, uint16_t after)
{
    const struct fabric *fabric = search->query->fabric;
    if (search->is_raw) {
        return after == 0 ? fabric_next_path_key(fabric, from->at.port, to->at.port, 0) : 0;
    }
    if (search->pkey == 0) {
        return fabric_next_path_key(fabric, from->at.port, to->at.port, after);
    }
    unsigned partition = search->pkey & MAD_PKEY_DEFAULT;
    uint16_t key =
        after == 0 ? fabric_next_path_key(fabric, from->at.port, to->at.port, partition - 1) : 0;
    /* The key goes back as it came, membership bit and all, as it does from OpenSM. */
    return (key & MAD_PKEY_DEFAULT) == partition ? search->pkey : 0;
}

/* Even a Get can try every pair of LIDs in every partition, if none of them meets its wishes. */
static enum sa_status count_path(struct sa_query *query)
{
    if (++query->examined > SA_MAX_PATHS_TRIED) {
        return sa_refuse(query, SA_NO_RESOURCES, "it covers more than %d paths",
                         SA_MAX_PATHS_TRIED);
    }
    return query->is_on_loop && query->examined > SA_MAX_PATHS_ON_LOOP ? SA_TOO_SLOW : SA_OK;
}

enum sa_status sa_add_paths(struct sa_path_search *search, const struct sa_end *from,
                            const struct sa_end *to, size_t limit)
{
    struct sa_query *query = search->query;
    size_t before = query->count;
    size_t round = MIN(from->n_lids, to->n_lids);
    uint16_t first_key = limit > 0 ? next_key(search, from, to, 0) : 0;
    if (first_key == 0) {
        return count_path(query);
    }
    for (size_t first = 0; first < (size_t)from->n_lids * to->n_lids; first += round) {
        for (uint16_t key = first_key; key != 0; key = next_key(search, from, to, key)) {
            for (size_t n = first; n < first + round; n++) {
                enum sa_status status = count_path(query);
                if (status != SA_OK) {
                    return status;
                }
                size_t source, destination;
                sa_nth_pair(n, from->n_lids, to->n_lids, &source, &destination);
                try_path(search, from, to,
                         &(struct mad_path_record){
                             .slid = from->lid + source,
                             .dlid = to->lid + destination,
                             .pkey = search->is_raw ? 0 : key,
                             .preference = first == 0 ? 0 : PREFERENCE_OVERLAPS,
                         });
                if (query->count - before >= limit || query->is_full) {
                    return SA_OK;
                }
            }
        }
    }
    return SA_OK;
}
