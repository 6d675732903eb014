/* What the master waits for just now, apart from the cluster. It is a stall only if it lasts. */
#ifndef QSM_SM_HOLDUP_H
#define QSM_SM_HOLDUP_H

#include "sm/sm.h"

struct holdup {
    enum holdup_kind { HOLDUP_NONE, HOLDUP_DEVICE, HOLDUP_PLAN, HOLDUP_SETBACK } kind;
    uint64_t guid; /* Of the device whose answer has been due the longest. */
    const char
        *reason; /* Why it waits, or why the last round was given up. Valid until the next step. */
};

struct holdup sm_holdup(const struct sm *sm);

#endif
