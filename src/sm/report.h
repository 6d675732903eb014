/* What a master writes to the log about its decisions. */
#ifndef QSM_SM_REPORT_H
#define QSM_SM_REPORT_H

#include "sm/plan.h"

void report_plan(struct master *master, const struct plan *plan);
void report_takeover(const struct fabric *fabric);

#endif
