/* What comes of a round that only reads: who else manages the fabric, and what we would change. */
#ifndef QSM_SM_SCOUT_H
#define QSM_SM_SCOUT_H

#include "sm/round.h"

/* After the survey: whether the cluster is, or will be, in shadow mode, so that the round should go
 * on to a plan and its rehearsal. */
bool scout_wants_preview(const struct master *master);

/* Makes 'next' the round's base, with what the round has learnt and the mode that follows. */
void scout_report(const struct master *master, struct fabric *next);

#endif
