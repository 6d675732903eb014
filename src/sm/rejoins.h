/*
 * Names the hosts whose joins are lost, and that cannot be told so. Without ClientReregister, Linux
 * joins again only after a change of its LID, its P_Key or its link, and each of those would break
 * its connections. That choice is the operator's.
 *
 * A host is known to have joined if its switch still forwards a group to it.
 */
#ifndef QSM_SM_REJOINS_H
#define QSM_SM_REJOINS_H

#include "sm/plan.h"

/* After the survey: asks a switch about such of its hosts as have run without us. */
void rejoins_ask(struct device *device);

/* A step of the plan: raises and clears the alarms. */
void rejoins_plan(struct plan *plan);

#endif
