/* MultiPathRecord: paths from several sources to several destinations (IBA 15.2.5.20). */
#include <stdlib.h>

#include "sa/paths.h"
#include "sa/types.h"

enum { N_PATHS = 6, N_SGIDS = 19, N_DGIDS, DEFAULT_PATHS = 127 };

static const struct sa_path_fields fields = {
    .raw_traffic = 0,
    .reversible = 5,
    .pkey = 7,
    .qos_class = 8,
    .sl = 9,
    .selectors = {10, 12, 14},
    .service_id_high = 16,
    .service_id_low = 21,
};

/* The paths are shared out among the pairs, and pairs with no port in common come first. */
static enum sa_status add_pairs(struct sa_path_search *search, const struct sa_end *ends,
                                size_t n_sources, size_t n_destinations)
{
    const struct sa_query *query = search->query;
    size_t wanted = sa_has(query, N_PATHS) ? sa_field(query, N_PATHS) : DEFAULT_PATHS;
    size_t n_pairs = n_sources * n_destinations;
    enum sa_status status = SA_OK;
    for (size_t n = 0; n < n_pairs && query->count < wanted && status == SA_OK; n++) {
        size_t source, destination;
        sa_nth_pair(n, n_sources, n_destinations, &source, &destination);
        const struct sa_end *from = &ends[source], *to = &ends[n_sources + destination];
        if (from->at.port != NULL && to->at.port != NULL) {
            status = sa_add_paths(search, from, to, howmany(wanted - query->count, n_pairs - n));
        }
    }
    return status;
}

static enum sa_status find(struct sa_query *query)
{
    if (!sa_has(query, N_SGIDS) || !sa_has(query, N_DGIDS)) {
        return SA_INSUFFICIENT;
    }
    size_t n_sources = sa_field(query, N_SGIDS), n_destinations = sa_field(query, N_DGIDS);
    size_t count = n_sources + n_destinations;
    size_t first = mad_multipath_record_layout.wire_size;
    if (n_sources == 0 || n_destinations == 0 || query->size < first + count * MAD_GID_SIZE) {
        return SA_INVALID;
    }
    struct sa_path_search search;
    enum sa_status status = sa_path_search_init(&search, query, &fields);
    struct sa_end *ends = xcalloc(count, sizeof(*ends));
    for (size_t i = 0; i < count && status == SA_OK; i++) {
        status = sa_end_of_gid(query, query->data + first + i * MAD_GID_SIZE, &ends[i]);
    }
    if (status == SA_OK) {
        status = add_pairs(&search, ends, n_sources, n_destinations);
    }
    free(ends);
    return status;
}

const struct sa_record_type sa_multipath_record = {
    .attribute = UMAD_SA_ATTR_MULTI_PATH_REC,
    .layout = &mad_multipath_record_layout,
    .reply = &sa_path_record,
    .find = find,
};
