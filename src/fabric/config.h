/* Rows of the replicated state (fabric/fabric.h): what operators have configured: policies,
 * settings and their history. */
#ifndef QSM_FABRIC_CONFIG_H
#define QSM_FABRIC_CONFIG_H

#include "fabric/table.h"

/* Nothing but tables, as in struct fabric. */
struct fabric_config_tables {
    struct table *rows;
};

#endif
