/*
 * Judges cables by their trouble, drains those that may be drained, and lets them back. A pure
 * function of the state, the readings and the time, which any thread may call.
 */
#ifndef QSM_COUNTERS_VERDICTS_H
#define QSM_COUNTERS_VERDICTS_H

#include "base/error.h"
#include "counters/readings.h"

/* Whether the trouble has reached a threshold. If so, fills in the evidence of 'verdict'. */
bool verdicts_condemn(const struct fabric *fabric, const struct trouble *trouble, uint64_t now_s,
                      struct fabric_verdict *verdict);

/* Brings the verdicts up to date, with their drains, alarms and events. */
void verdicts_review(struct fabric *fabric, const struct readings *readings, uint64_t now_s);

/* Stored format 1 has no verdicts, so there the failing cables get only these alarms, which the
 * caller frees. Each lasts until a clean spell. */
struct table *verdicts_unstored_alarms(const struct fabric *fabric, const struct readings *readings,
                                       uint64_t now_s);

/* The cable has been mended: its drain ends, and its past is forgotten. */
void verdicts_mend(struct fabric *fabric, struct fabric_cable cable, uint64_t now_s);

/* When a failing cable returns, if it has no more trouble. */
uint64_t verdicts_return_s(const struct fabric *fabric, const struct readings *readings,
                           const struct fabric_verdict *verdict);

/* Such as "412 errors within 10 minutes", and "drained". */
struct error verdicts_describe_evidence(const struct fabric_verdict *verdict);
const char *verdicts_describe_action(const struct fabric_verdict *verdict);

#endif
