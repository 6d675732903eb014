/*
 * Keeps the state true while another manager has the fabric, so that listings, checks and previews
 * show what is running. A takeover reads everything again, and relies on none of it.
 */
#ifndef QSM_SM_SHADOW_H
#define QSM_SM_SHADOW_H

#include "sm/plan.h"

/* After a scouting round's plan, and off the loop: makes plan->recorded the state before, with the
 * nodes, LIDs, P_Key tables and routes that the round has read. */
void shadow_record(struct plan *plan);

#endif
