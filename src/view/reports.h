/* A state, and a member's status, as the reports that are no listings. All of these are pure. */
#ifndef QSM_VIEW_REPORTS_H
#define QSM_VIEW_REPORTS_H

#include <stdio.h>

#include "base/json.h"
#include "fabric/fabric.h"

/* Adds what follows from the replicated state. This walks every port, so it belongs off the loop.
 */
void status_add_state(json_t *status, const struct fabric *state);

/* In Prometheus's text format. */
void metrics_write(const struct fabric *fabric, const json_t *status, FILE *out);

/* The way between two ports, link by link. Its "problem" says why there is no path, or is null. */
json_t *path_describe(const struct fabric *fabric, const struct fabric_port *from, unsigned slid,
                      const struct fabric_port *to, unsigned dlid);

#endif
