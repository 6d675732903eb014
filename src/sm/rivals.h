/* The other managers on the fabric, members of the cluster among them, and the way to each. */
#ifndef QSM_SM_RIVALS_H
#define QSM_SM_RIVALS_H

#include "sm/sm.h"

#define ALARM_INTRUDER "manager_not_allowed"

enum { RIVALS_MAX = 32 };

struct rival {
    struct mad_sm_info info;
    uint16_t lid;
    uint64_t m_key; /* That its port answered to. */
    bool is_member;
    struct smp_path path; /* Only its path is used. */
};

/* Starts zeroed. */
struct rivals {
    size_t count;
    struct rival all[RIVALS_MAX];
};

/* Records what 'request' brought back from that port. An SMInfo with another GUID counts as none.
 */
void rivals_note(struct rivals *rivals, const struct fabric *fabric, uint64_t port_guid,
                 uint16_t lid, const struct mad_sm_info *info, const struct request *request);
void rivals_forget(struct rivals *rivals, uint64_t port_guid);

/* The higher priority wins, and then the lower GUID. */
bool rivals_outranks(const struct mad_sm_info *a, const struct mad_sm_info *b);

enum {
    RIVAL_MEMBER = 1,
    RIVAL_FOREIGN = 2,
    RIVAL_STRANGER = 4, /* Foreign, with another SM_Key. */
    RIVAL_INTRUDER = 8, /* Foreign, and not allowed to have the fabric. */
};

/* The best manager of those 'kinds' that is in 'state', or NULL. */
const struct rival *rivals_best(const struct rivals *rivals, const struct fabric *fabric,
                                unsigned kinds, unsigned state);

/* The manager on that port, or NULL. */
const struct rival *rivals_find(const struct rivals *rivals, uint64_t port_guid);

/* Lists the foreign ones in the fabric's table of managers, with an alarm for each stranger. */
void rivals_record(const struct rivals *rivals, struct fabric *fabric, uint64_t time_s);

#endif
