/* How each cable is doing, by its counters and its verdict. Any thread may call these. */
#ifndef QSM_VIEW_CABLES_H
#define QSM_VIEW_CABLES_H

#include <stdio.h>

#include "base/json.h"
#include "counters/readings.h"
#include "fabric/links.h"

struct cables {
    const struct fabric *fabric;
    const struct readings *readings;
    uint64_t now_s;
};

enum cable_health { CABLE_SOUND, CABLE_HAS_ERRORS, CABLE_FAILING, CABLE_DRAINED };

/* Its first end is a switch's, if it has one. Rates are for the way out of each end, and negative
 * while they are unknown. */
struct cable {
    struct link link;
    enum cable_health health;
    const struct fabric_verdict *verdict; /* NULL unless it stands. */
    const struct trouble *trouble;
    struct cable_tally minutes, day;
    double load[2], wait[2];
    uint64_t discards; /* Between the last two readings. */
    bool is_congested, is_stuck;
};

/* Every cable, failed ones too. The caller frees them. */
struct cable *cables_list(const struct cables *cables, size_t *count);
/* One cable, which need not be in the fabric now. */
struct cable cables_find(const struct cables *cables, struct fabric_cable ends);

/* Whether it could slow a job down. */
bool cable_is_suspect(const struct cable *cable);
/* These order cables for qsort(), with the gravest first. */
int cable_by_health(const void *a, const void *b);
int cable_by_load(const void *a, const void *b);
int cable_by_wait(const void *a, const void *b);

json_t *cable_describe(const struct cables *cables, const struct cable *cable);
/* Gives each of the "links" of path_describe() its "health", "congested" and "problem". */
void cables_mark_path(const struct cables *cables, json_t *path);
/* For the map: {GUID: [PORT, LEVEL, ...]} by each cable's first end, unless its level is zero. That
 * is its enum cable_health, or with 'of_load' its load in percent, and 101 if it is congested. */
json_t *cables_levels(const struct cables *cables, bool of_load);

/* In suspects.c: of the cables between those end ports, the suspect ones. 'guids' is a set. */
json_t *suspects_describe(const struct cables *cables, const struct table *guids);

/* In port_metrics.c: every port's counters, in Prometheus's text format. */
void port_metrics_write(const struct cables *cables, FILE *out);

#endif
