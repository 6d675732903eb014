/*
 * Reads the forwarding tables that another manager has left, so that the plan can keep them.
 *
 * It runs between the survey and the plan, and reads only if the replica has no tables, or a rival
 * has been master since they were made. What it finds replaces the draft's tables, without a memo.
 * The routing engine then checks them, and the plan writes only the blocks that it changes.
 */
#ifndef QSM_SM_ADOPT_TABLES_H
#define QSM_SM_ADOPT_TABLES_H

#include "sm/round.h"

/* Call until it returns true. It sends only Gets. */
bool adopt_tables_step(struct master *master);

#endif
