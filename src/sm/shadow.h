/*
 * Keeps the state true while another manager has the fabric, so that listings, checks and previews
 * show what is running. A takeover reads everything again, and relies on none of it.
 */
#ifndef QSM_SM_SHADOW_H
#define QSM_SM_SHADOW_H

#include "sm/round.h"

/* Puts into 'next' the nodes, LIDs, P_Key tables and routes that a scouting round has read. */
void shadow_record(const struct master *master, struct fabric *next);

#endif
