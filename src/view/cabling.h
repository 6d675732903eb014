/* What is wrong with the cabling, as findings (view/doctor.h) with the ends of each cable. Pure. */
#ifndef QSM_VIEW_CABLING_H
#define QSM_VIEW_CABLING_H

#include "base/error.h"
#include "base/json.h"
#include "fabric/cable_plan.h"

/* Returns {"planned", "right", "counts", "problems", "replaced"}: two numbers of cables, that of
 * each problem, and two lists of findings. What the plan does not cover, which may be everything,
 * is judged without it. */
json_t *cabling_check(const struct cable_plan *plan, const struct fabric *fabric);

/* Only the "counts", by the plan in force. */
json_t *cabling_count(const struct fabric *fabric);

/* The findings for the doctor, by the plan in force, and without what other findings tell. */
void cabling_examine(json_t *findings, const struct fabric *fabric);

/* A device for people to find: its description, and its GUID if others are described alike. */
struct error cabling_device_name(const struct fabric *fabric, uint64_t guid);

/* In symmetry.c and rails.c. These need no plan. */
void symmetry_examine(json_t *findings, const struct fabric *fabric);
void rails_examine(json_t *findings, const struct fabric *fabric);

#endif
