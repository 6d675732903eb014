/* The part of the status that follows from the replicated state. docs/monitoring.md lists its
 * fields, which scripts rely on. */
#ifndef QSM_VIEW_STATUS_H
#define QSM_VIEW_STATUS_H

#include "base/json.h"
#include "fabric/fabric.h"

/* This walks every port, so it belongs off the loop. */
void status_add_state(json_t *status, const struct fabric *state);

#endif
