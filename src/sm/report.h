/* What a master writes to the log about its decisions. */
#ifndef QSM_SM_REPORT_H
#define QSM_SM_REPORT_H

#include "sm/plan.h"

void report_plan(struct master *master, const struct plan *plan);

/* Adds it to the history, unless it is NULL. */
void report_interregnum(struct fabric *next, uint64_t now_s, const struct sm_interregnum *gap);

/* Adds the takeover that the draft records to its history. */
void report_takeover(struct master *master);

/* Logs the events that the draft has gained since the last commit. */
void report_events(struct master *master);

#endif
