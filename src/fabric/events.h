/* The replicated history of who was master, what came and went, and what operators did. Only the
 * master's rounds and operators' edits add to it, and those never overlap. */
#ifndef QSM_FABRIC_EVENTS_H
#define QSM_FABRIC_EVENTS_H

#include "base/util.h"
#include "fabric/fabric.h"

enum { FABRIC_MAX_EVENTS = 10000, FABRIC_OLD_MASTER_EVENTS = 1000 };

/* The kind of those that say who was master, and when there was no quorum. */
#define FABRIC_EVENT_MASTER "master"

/* Keyed by 'number', which counts from 1 to the orders' n_events. */
struct fabric_event {
    uint64_t number, time_s;
    uint64_t guid;  /* Of the port or node that it concerns, or zero. */
    char kind[16];  /* One word, such as "master", "port" or "link". */
    char text[192]; /* Plain ASCII. */
};

/* Also drops the oldest, once there are FABRIC_MAX_EVENTS. Up to FABRIC_OLD_MASTER_EVENTS of the
 * kind FABRIC_EVENT_MASTER stay beyond that. */
const struct fabric_event *fabric_add_event(struct fabric *fabric, uint64_t time_s,
                                            const char *kind, uint64_t guid, const char *format,
                                            ...) PRINTF_LIKE(5, 6);

#endif
