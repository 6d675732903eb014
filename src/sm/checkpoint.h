/*
 * Lets a successor carry on with the survey of a takeover, which may take longer than a master
 * lasts. What the devices answered about each edge is replicated as the survey goes. A successor
 * walks the fabric as usual, but takes those answers in place of asking again.
 *
 * An answer holds while its switch's PortStateChange stays clear and nobody has written to the
 * fabric. So that bit is not cleared on a switch that has answers in the replica, and the answers
 * go with the round's first commit, before anything is installed.
 */
#ifndef QSM_SM_CHECKPOINT_H
#define QSM_SM_CHECKPOINT_H

#include "sm/reading.h"

/* As a round begins, and as it ends or is dropped. */
void checkpoint_begin(struct master *master);
void checkpoint_close(struct master *master);

/* Hands out answers that wait, and replicates new ones. Returns whether more wait. */
bool checkpoint_step(struct master *master);

/* The switch shows PortStateChange. Returns whether that may be cleared; if not, the switch is left
 * to be read again. */
bool checkpoint_note_change(struct device *device);

/* Sends a request of the reading, or has it answered from the replica. */
void checkpoint_ask(struct reading *reading, const struct request *request);
/* The reading's edge is done. */
void checkpoint_keep(struct reading *reading);
/* The reading is about to be freed. */
void checkpoint_forget(struct reading *reading);

#endif
