/* Rows of the replicated state (fabric/fabric.h): foreign managers, and taking over from them. */
#ifndef QSM_FABRIC_MANAGERS_H
#define QSM_FABRIC_MANAGERS_H

#include "fabric/fabric.h"

/* An imported opensm.conf has options that defeat a handover. */
#define ALARM_DEAF_MANAGER "deaf_manager"
/* The last takeover was given up. */
#define ALARM_NO_HANDOVER "no_handover"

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
    char routing[96]; /* Whether the routes would be kept, and if not, why. */
};

#endif
