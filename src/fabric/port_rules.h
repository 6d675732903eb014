/* Rows of the replicated state (fabric/fabric.h): rules for single ports. */
#ifndef QSM_FABRIC_PORT_RULES_H
#define QSM_FABRIC_PORT_RULES_H

#include "fabric/fabric.h"

/* What an operator or the master has ruled for a switch's port. Keyed by fabric_port_key(). */
struct fabric_port_rule {
    uint64_t id;
    uint64_t node_guid;
    uint8_t number;
    uint8_t state; /* enum fabric_rule */
    /* A quarantine's end by the wall clock, and its whole length. Zero if unknown. */
    uint64_t until_s, length_s;
};

enum fabric_rule {
    FABRIC_RULE_DISABLED = 1, /* The port is switched off. */
    FABRIC_RULE_ENABLING,     /* It is to be switched on again, and then the row goes. */
    FABRIC_RULE_QUARANTINED,  /* Its link flaps, so it is not used for a while. */
};

/* The rule for a port, or 0. Setting 0 removes it. */
unsigned fabric_rule(const struct fabric *fabric, uint64_t node_guid, unsigned number);
void fabric_set_rule(struct fabric *fabric, uint64_t node_guid, unsigned number, unsigned state);

#endif
