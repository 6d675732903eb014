/* The managers on the fabric that are not members of the cluster, and the way to their master. */
#ifndef QSM_SM_RIVALS_H
#define QSM_SM_RIVALS_H

#include "sm/sm.h"

/* Starts zeroed. */
struct rivals {
    size_t count;
    struct mad_sm_info infos[SM_MAX_FOREIGN];
    struct lane lanes[SM_MAX_FOREIGN]; /* Only their paths are used. */
};

/* Records what 'request' brought back from that port. An SMInfo with another GUID counts as none.
 */
void rivals_note(struct rivals *rivals, uint64_t port_guid, const struct mad_sm_info *info,
                 const struct request *request);
void rivals_forget(struct rivals *rivals, uint64_t port_guid);

/* The index of one that says it is master, or -1. */
int rivals_master(const struct rivals *rivals);

#endif
