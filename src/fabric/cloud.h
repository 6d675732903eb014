/* Rows of the replicated state (fabric/fabric.h): what UFM's clients expect to be remembered. */
#ifndef QSM_FABRIC_CLOUD_H
#define QSM_FABRIC_CLOUD_H

#include "fabric/fabric.h"

enum { FABRIC_MAX_NEUTRON_ROWS = 200000 };

/* A partition that was made for its first member, and goes with its last. Keyed by 'pkey'. */
struct fabric_passing_partition {
    uint64_t pkey;
};

/* In these two, 'id' is the key, and a hash of Neutron's ID. */
struct fabric_neutron_network {
    uint64_t id;
    char uuid[FABRIC_NAME_SIZE];
    uint16_t pkey;         /* Zero if it has none. */
    uint8_t is_superseded; /* A newer network has its key, so it is about to be deleted. */
};

struct fabric_neutron_port {
    uint64_t id;
    char uuid[FABRIC_NAME_SIZE];
    uint64_t guid;
    uint16_t pkey;
};

#endif
