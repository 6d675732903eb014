/* A takeover in which the successor takes its predecessor's LID (fabric/floating.h). */
#ifndef QSM_SM_FLOATING_H
#define QSM_SM_FLOATING_H

#include "sm/round.h"

/* Whether a master that trusts its replica may take the LID of the recorded one. */
bool floating_is_possible(const struct master *master);

/* Adds the swap to 'next', which records the takeover, and then proposes both. The tables are
 * copied off the loop, and 'master->floating.swap' is not NULL until then. */
void floating_propose(struct master *master, const struct fabric *next);

/* As a survey reaches a switch, and before it asks anything: writes the blocks that the swap has
 * changed. So they are written outward from our port, and only over links that are known. */
void floating_write(struct device *device);

/* What is not written by the end of the survey is left to the install. */
void floating_close(struct master *master);

#endif
