/* Rows of the replicated state (fabric/fabric.h): what operators have asked of routing. */
#ifndef QSM_FABRIC_STEERING_H
#define QSM_FABRIC_STEERING_H

#include "fabric/table.h"

/* Nothing but tables, as in struct fabric. */
struct fabric_steering_tables {
    struct table *rows;
};

#endif
