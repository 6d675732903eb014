/* Rows of the replicated state (fabric/fabric.h): what is wrong just now. */
#ifndef QSM_FABRIC_ALARMS_H
#define QSM_FABRIC_ALARMS_H

#include "base/util.h"
#include "fabric/fabric.h"

/* Something that is wrong until it is cleared. Keyed by a hash of its kind and subject. */
struct fabric_alarm {
    uint64_t id;
    uint64_t guid; /* Of the port or node that it concerns, or zero. */
    uint64_t since_s;
    char kind[24];  /* Such as "duplicate_guid". */
    char text[232]; /* Plain ASCII. */
};

/* Changes nothing if the alarm stands already with this text. A new one is an event too. Like
 * events, alarms are written only by the master's rounds and by operators' edits. */
void fabric_raise_alarm(struct fabric *fabric, uint64_t time_s, const char *kind, uint64_t guid,
                        const char *format, ...) PRINTF_LIKE(5, 6);
/* Returns NULL unless it stands. */
const struct fabric_alarm *fabric_alarm(const struct fabric *fabric, const char *kind,
                                        uint64_t guid);
bool fabric_has_alarm(const struct fabric *fabric, const char *kind, uint64_t guid);
void fabric_clear_alarm(struct fabric *fabric, const char *kind, uint64_t guid);

#endif
