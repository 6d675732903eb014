/* What plan_pkeys.c, for a fabric without a partition policy, shares with plan_policy.c and
 * plan_hold.c. */
#ifndef QSM_SM_PLAN_PKEYS_H
#define QSM_SM_PLAN_PKEYS_H

#include "sm/plan.h"

#define ALARM_OUT_OF_REACH "removal_out_of_reach"

/* 'doubt' is NULL, or the reason for a hold that begins now. */
void plan_policy(struct plan *plan, const char *doubt);

/* The whole plan of a round that has found nothing new, if only the keys of a few ports have
 * changed. Returns false
 * if that will not do. */
bool plan_unplanned_ports(struct plan *plan);

/* Whether a degraded master has just read a port that it has never found running. */
bool plan_lacks_witness(const struct plan *plan, const struct fabric_port *port);

/* The part of plan_removals() that is about ports in the fabric. */
void plan_removals_in_reach(struct plan *plan);

/* plan_hold.c */

/* Why the ports' tables may be newer than the state, or NULL if they are not. */
const char *plan_find_doubt(const struct plan *plan);
void plan_begin_hold(struct plan *plan, const char *reason);
/* Raises the alarm of a hold under which so many ports in the fabric differ from the policy, or
 * ends one that makes no difference. */
void plan_settle_hold(struct plan *plan, size_t n_differing);

/* Makes the tables that were found on a port, and on its switch port, the wanted ones. */
void plan_keep_tables(struct fabric *fabric, const struct fabric_port *port,
                      const struct finding *finding);

struct fabric_pkeys *plan_new_keys(uint64_t guid, struct fabric_keys keys, bool inbound,
                                   bool outbound);

#endif
