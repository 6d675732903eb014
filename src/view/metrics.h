/* A member's status and state in Prometheus's text format. Pure. */
#ifndef QSM_VIEW_METRICS_H
#define QSM_VIEW_METRICS_H

#include <jansson.h>
#include <stdio.h>

#include "fabric/fabric.h"

void metrics_write(const struct fabric *fabric, const json_t *status, FILE *out);

#endif
