/* Rows of the replicated state (fabric/fabric.h): what operators have configured: policies,
 * settings and their history. */
#ifndef QSM_FABRIC_CONFIG_H
#define QSM_FABRIC_CONFIG_H

#include "fabric/table.h"

/* What holds for the whole fabric. One row, with key 0, from the first plan on. */
struct fabric_settings {
    uint64_t id;
    uint64_t prefix;
    uint8_t lmc;
    uint8_t has_priority, priority; /* The cluster's, if an operator has set one. */
    uint8_t partitioned; /* The fabric came with partitions, which are kept as they were found. */
    char routing[96];    /* How the routes were made, for people. */
};

/* While there is this row, with key 0, no running port gains a P_Key: the policy may be stale. */
struct fabric_hold {
    uint64_t id;
    char reason[96];
};

/* Nothing but tables, as in struct fabric. */
struct fabric_config_tables {
    struct table *hold; /* struct fabric_hold */
};

struct fabric;

/* Holds keys back until the operator confirms, or until a master has read the fabric and found that
 * no port lacks one. 'reason' completes "keys are held back because ...". */
void fabric_hold_keys(struct fabric *fabric, const char *reason);

#endif
