/*
 * The last part of a survey: looks at what another manager may have left. It looks for adaptive
 * routing, virtual ports and several planes (fabric/obstacles.h), and keeps the LIDs of virtual
 * ports from being given out.
 */
#ifndef QSM_SM_OBSTACLES_H
#define QSM_SM_OBSTACLES_H

#include "sm/round.h"

/* Call when nothing is in flight. Returns false while it has more to ask. */
bool obstacles_step(struct master *master);

bool obstacles_found(const struct round *round);

/* For shadow mode: makes the alarms of 'fabric' say what a takeover would cost. */
void obstacles_foretell(const struct master *master, struct fabric *fabric);

#endif
