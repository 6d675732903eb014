/* Rows of the replicated state (fabric/fabric.h): what upgrades and backups need to remember. */
#ifndef QSM_FABRIC_OPERATIONS_H
#define QSM_FABRIC_OPERATIONS_H

#include "fabric/table.h"

/* Nothing but tables, as in struct fabric. */
struct fabric_operations_tables {
    struct table *rows;
};

#endif
