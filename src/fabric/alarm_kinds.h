/* The one table of alarms. The status, the doctor and the manual's page all come from it. */
#ifndef QSM_FABRIC_ALARM_KINDS_H
#define QSM_FABRIC_ALARM_KINDS_H

#include <stddef.h>

/* Whether jobs or the cluster suffer now, so that somebody should be woken. */
enum alarm_severity { ALARM_CRITICAL, ALARM_WARNING };

struct alarm_kind {
    const char *name; /* At most 23 characters. */
    enum alarm_severity severity;
    const char *meaning, *advice; /* Whole sentences. The doctor prints the advice. */
};

/* By name, and then NULL. */
const struct alarm_kind *alarm_kind_at(size_t index);

/* Returns NULL for a name that only another release knows. */
const struct alarm_kind *alarm_kind(const char *name);

const char *alarm_severity_name(enum alarm_severity severity);

#endif
