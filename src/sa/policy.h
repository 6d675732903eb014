/* The two questions that the fabric's policy answers for the administrator: the terms of a path,
 * and which multicast groups must exist. */
#ifndef QSM_SA_POLICY_H
#define QSM_SA_POLICY_H

#include "policy/qos.h"
#include "sa/query.h"

struct sa_terms {
    uint8_t sl, mtu, lifetime;
    uint32_t mbps;
    bool sl_was_asked;
};

/* 'terms' come with what the route can carry, and the SL that was asked for or else 0. This lowers
 * the limits and settles the SL and the lifetime of a path in the partition of 'pkey'. Returns
 * false if the policy allows no such path. */
bool sa_policy_path(const struct sa_query *query, const struct qos_question *question,
                    uint16_t pkey, unsigned n_links, struct sa_terms *terms);

/* The groups that exist without members, keyed by ID and with no MLID. Without a policy, at most
 * 'room' are guessed. The caller frees the table. */
struct table *sa_policy_groups(const struct fabric *fabric, size_t room);

#endif
