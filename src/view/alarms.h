/* Alarms as people are shown them: by name, with advice, and one for one cause. Pure. */
#ifndef QSM_VIEW_ALARMS_H
#define QSM_VIEW_ALARMS_H

#include "base/json.h"
#include "fabric/fabric.h"

/* Returns [{"kind", "severity", "since", "guid", "name", "text", "advice"}], the gravest first and
 * then the oldest. They are those of the member's 'status', or without one those of the state, and
 * those that follow from the state. */
json_t *alarms_describe(const struct fabric *fabric, const json_t *status);

#endif
