/* The parts of plan_guard() that stand apart from it. */
#ifndef QSM_SM_PLAN_GUARD_H
#define QSM_SM_PLAN_GUARD_H

#include "sm/plan.h"

/* Names the hosts that are out of reach, and may still use a P_Key that they have lost. */
void plan_removals(struct plan *plan);

/* Whether the policy would keep two hosts apart, for while no plan is made. */
bool plan_would_isolate(const struct fabric *fabric);

/* Whether the policy would keep two hosts apart that it does not name. Then the guard does not come
 * and go with the tenants, and the first of them cannot take the fabric before the second comes. */
bool plan_closes_to_newcomers(const struct fabric *fabric);

#endif
