/* The two questions that the fabric's policy answers for the administrator: the terms of a path,
 * and which multicast groups must exist. */
#ifndef QSM_SA_POLICY_H
#define QSM_SA_POLICY_H

#include "sa/query.h"

enum { SA_SUBNET_LIFETIME = 18 }; /* 4.096 microseconds times two to this power: about a second. */

struct sa_terms {
    uint8_t sl, mtu, lifetime;
    uint32_t mbps;
};

/* 'terms' come with what the route can carry, and the SL that was asked for or else 0. This lowers
 * the limits and settles the SL and the lifetime. */
void sa_policy_path(const struct sa_query *query, unsigned n_links, struct sa_terms *terms);

/* The groups that exist without members, keyed by ID and with no MLID, at most 'room' of them. The
 * caller frees the table. */
struct table *sa_policy_groups(const struct fabric *fabric, size_t room);

/* The MGID of a partition's IPoIB broadcast group. */
void sa_broadcast_mgid(uint16_t pkey, unsigned scope, uint8_t mgid[MAD_GID_SIZE]);

#endif
