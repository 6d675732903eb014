/* What is wrong with a cluster and its fabric, and what to do about it. Pure. */
#ifndef QSM_API_DOCTOR_H
#define QSM_API_DOCTOR_H

#include <jansson.h>

#include "fabric/fabric.h"

/* Returns an array of {"kind", "text", "advice"}, the gravest first. 'status' is a node's. */
json_t *doctor_examine(const struct fabric *fabric, const json_t *status, uint64_t now_s);

/* Only what leaves the cluster short of a master with every member ready to take over. */
json_t *doctor_examine_cluster(const json_t *status);

#endif
