/* What plan_pkeys.c, for a fabric without a partition policy, shares with plan_policy.c. */
#ifndef QSM_SM_PLAN_PKEYS_H
#define QSM_SM_PLAN_PKEYS_H

#include "sm/plan.h"

void plan_policy(struct plan *plan);

/* Whether a degraded master has just read a port that it has never found running. */
bool plan_lacks_witness(const struct plan *plan, const struct fabric_port *port);

/* Raises the alarm of a hold that keeps keys from so many ports, or ends one that keeps none. */
void plan_settle_hold(struct plan *plan, size_t n_withheld);

struct fabric_pkeys *plan_new_keys(uint64_t guid, struct fabric_keys keys, bool inbound,
                                   bool outbound);

#endif
