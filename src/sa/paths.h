/* The paths between two ports, as PathRecord and MultiPathRecord both give them. */
#ifndef QSM_SA_PATHS_H
#define QSM_SA_PATHS_H

#include "sa/wish.h"

/* One end of a path. */
struct sa_end {
    struct sa_port at;
    uint64_t prefix;
    uint16_t lid, n_lids; /* The LIDs that may be used. */
};

/* What a request asks of every path. Fields that it leaves open are zero. */
struct sa_path_search {
    struct sa_query *query;
    uint64_t service_id;
    uint16_t pkey, qos_class;
    uint8_t sl;
    bool has_service_id, has_class, has_sl, needs_reverse, is_raw;
    struct sa_wishes wishes;
};

/* Where a type of request has these things in its layout. */
struct sa_path_fields {
    unsigned service_id_high, service_id_low, raw_traffic, reversible, pkey, qos_class, sl;
    unsigned selectors[SA_MEASURES];
};

enum sa_status sa_path_search_init(struct sa_path_search *search, struct sa_query *query,
                                   const struct sa_path_fields *fields);

/* An end that may use every LID of its port. */
struct sa_end sa_end_at(const struct fabric *fabric, struct sa_port at);

/* The end that a unicast GID names. Its port is NULL if that is away, or hidden from the
 * requester. */
enum sa_status sa_end_of_gid(const struct sa_query *query, const uint8_t gid[MAD_GID_SIZE],
                             struct sa_end *end);

/* Adds up to 'limit' paths to the reply, the most different ones first. Stops with a status once
 * the query has tried too many. */
enum sa_status sa_add_paths(struct sa_path_search *search, const struct sa_end *from,
                            const struct sa_end *to, size_t limit);

/* Number 'n' of all the pairs from two lists, in rounds within which no member comes twice. */
void sa_nth_pair(size_t n, size_t n_first, size_t n_second, size_t *first, size_t *second);

#endif
