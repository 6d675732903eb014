/* Multicast groups as MCMemberRecord shows them, and the making of new ones (IBA 15.2.5.17). */
#ifndef QSM_SA_GROUPS_H
#define QSM_SA_GROUPS_H

#include <infiniband/umad_sa_mcm.h>

#include "sa/ledger.h"
#include "sa/wish.h"

/* An MCMemberRecord request, decoded. */
struct sa_group_request {
    struct sa_query *query;
    struct mad_member_record record;
    struct sa_wishes wishes;
};

enum sa_status sa_group_request_init(struct sa_group_request *request, struct sa_query *query);

static inline bool sa_group_request_has(const struct sa_group_request *request, uint64_t mask)
{
    return (request->query->header.component_mask & mask) == mask;
}

/* The group's own fields. Those of a member are zero. */
struct mad_member_record sa_group_record(const struct fabric_group *group);

/* Refuses a request whose P_Key, Q_Key, SL and the like are not the group's. */
enum sa_status sa_group_agrees(const struct sa_group_request *request,
                               const struct fabric_group *group);

/* Fills in 'group', which comes zeroed, for its first member 'port'. Changes nothing. */
enum sa_status sa_group_design(const struct sa_group_request *request, struct sa_ledger *ledger,
                               const struct fabric_port *port, struct fabric_group *group);

/* The Set and the Delete of an MCMemberRecord. */
enum sa_status sa_join(struct sa_query *query, struct sa_ledger *ledger);
enum sa_status sa_leave(struct sa_query *query, struct sa_ledger *ledger);

#endif
