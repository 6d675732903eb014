/*
 * What each port had counted at times in the past, in a database of its own beside the replica.
 *
 * A snapshot has every port's totals. One is kept for every five minutes of the last six hours, and
 * for every hour of the last eight days, so the size depends only on the number of ports. Each call
 * opens the file for itself, and blocks. Any thread may call, but only one may save at a time.
 */
#ifndef QSM_COUNTERS_HISTORY_H
#define QSM_COUNTERS_HISTORY_H

#include "base/error.h"
#include "counters/readings.h"

enum { HISTORY_STEP_S = 300, HISTORY_STEPS = 72, HISTORY_HOURS = 8 * 24 };

/* Adds a snapshot, or replaces one of the same five minutes. A damaged file is begun anew. */
int history_save(const char *path, const struct readings *readings, uint64_t now_s,
                 struct error *error);

/* Gives empty readings the totals and the troubles that were saved last, if there are any. */
void history_load(const char *path, struct readings *readings);

struct history_step {
    uint64_t from_s, to_s;
    uint64_t added[MEASURES];
};

/* Returns a port's steps up to its present reading, oldest first, for the caller to free. 'path'
 * may be NULL. */
struct history_step *history_of_port(const char *path, const struct port_reading *reading,
                                     size_t *count);

#endif
