/* Rows of the replicated state (fabric/fabric.h): keys, rules for single ports, and alarms. */
#ifndef QSM_FABRIC_CONTROL_H
#define QSM_FABRIC_CONTROL_H

#include "base/util.h"
#include "fabric/fabric.h"

/* OpenSM's default, which it demands of every other manager. */
#define FABRIC_DEFAULT_SM_KEY UINT64_C(1)

/* One row, with key 0. Without it, ports' M_Keys are left as they are. Never shown or logged. */
struct fabric_secrets {
    uint64_t id;
    uint64_t sm_key;
    uint64_t m_key; /* With the next two, what every end port should have. */
    uint16_t m_key_lease_s;
    uint8_t m_key_protection;
    uint8_t sets_m_key; /* Without this, those three mean nothing. */
};

/* An M_Key that some port may still have, and so is tried on one that does not answer. Keyed by it.
 */
struct fabric_old_key {
    uint64_t m_key;
};

/* What an operator or the master has ruled for a switch's port. Keyed by fabric_port_key(). */
struct fabric_port_rule {
    uint64_t id;
    uint64_t node_guid;
    uint8_t number;
    uint8_t state; /* enum fabric_rule */
};

enum fabric_rule {
    FABRIC_RULE_DISABLED = 1, /* The port is switched off. */
    FABRIC_RULE_ENABLING,     /* It is to be switched on again, and then the row goes. */
    FABRIC_RULE_QUARANTINED,  /* Its link flaps, so it is not used for a while. */
};

/* Something that is wrong until it is cleared. Keyed by a hash of its kind and subject. */
struct fabric_alarm {
    uint64_t id;
    uint64_t guid; /* Of the port or node that it concerns, or zero. */
    uint64_t since_s;
    char kind[24];  /* Such as "duplicate_guid". */
    char text[232]; /* Plain ASCII. */
};

/* A manager outside the cluster, as the leader last saw it. Keyed by its port's GUID. */
struct fabric_manager {
    uint64_t guid;
    uint8_t priority, state;
    uint8_t has_our_key;
};

/* What taking the fabric over would change, as shadow mode last found. One row, with key 0. */
struct fabric_preview {
    uint64_t id;
    uint64_t time_s;
    uint64_t switches, end_ports;
    uint64_t unreadable_nodes; /* They are silent, or reject every M_Key that we have. */
    uint64_t moved_lids;       /* Running ports that would get other LIDs or another GID. */
    uint64_t port_sets;        /* Beside the one for each end port that names its new master. */
    uint64_t pkey_blocks, route_blocks, other_sets;
};

/* Returns the row, adding one with the default SM_Key if need be. */
struct fabric_secrets *fabric_edit_secrets(struct fabric *fabric);
uint64_t fabric_sm_key(const struct fabric *fabric);
void fabric_add_old_key(struct fabric *fabric, uint64_t m_key);

/* The rule for a port, or 0. Setting 0 removes it. */
unsigned fabric_rule(const struct fabric *fabric, uint64_t node_guid, unsigned number);
void fabric_set_rule(struct fabric *fabric, uint64_t node_guid, unsigned number, unsigned state);

/* Changes nothing if the alarm stands already with this text. A new one is an event too. Like
 * events, alarms are written only by the master's rounds and by operators' edits. */
void fabric_raise_alarm(struct fabric *fabric, uint64_t time_s, const char *kind, uint64_t guid,
                        const char *format, ...) PRINTF_LIKE(5, 6);
bool fabric_has_alarm(const struct fabric *fabric, const char *kind, uint64_t guid);
void fabric_clear_alarm(struct fabric *fabric, const char *kind, uint64_t guid);

#endif
