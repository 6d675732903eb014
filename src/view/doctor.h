/* What is wrong with a cluster and its fabric, and what to do about it. Pure. */
#ifndef QSM_VIEW_DOCTOR_H
#define QSM_VIEW_DOCTOR_H

#include <jansson.h>

#include "base/error.h"
#include "fabric/fabric.h"

/* Returns an array of {"kind", "text", "advice"}, the gravest first. 'status' is a node's. */
json_t *doctor_examine(const struct fabric *fabric, const json_t *status, uint64_t now_s);

/* The same for what is not wrong, and could be better. */
json_t *doctor_suggest(const struct fabric *fabric);

/* Whether the master is idle and every member could take over. If not, 'why' says what lacks. */
bool doctor_is_at_rest(const json_t *status, struct error *why);

#endif
