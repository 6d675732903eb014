/*
 * What hosts have registered with the administrator, and the multicast tables that follow from it:
 * rows of the replicated state (fabric/fabric.h). The administrator writes all but the trees.
 *
 * A row whose name is longer than 64 bits is keyed by a hash of it, its 'id'. The hash is part of
 * the stored format. 'port_guid' is always a port's own GUID, also where a host used an alias, and
 * 'registrar' is the port that asked.
 */
#ifndef QSM_FABRIC_REGISTRY_H
#define QSM_FABRIC_REGISTRY_H

#include "fabric/fabric.h"

enum {
    FABRIC_MLID_FIRST = 0xC000,
    FABRIC_MLID_BLOCK_SIZE = 32, /* MLIDs in a block of a multicast forwarding table. */
    FABRIC_MASK_PORTS = 16,      /* Ports in one of its masks. */
    FABRIC_SERVICE_KEY_SIZE = 16,
    FABRIC_SERVICE_NAME_SIZE = 64,
    FABRIC_SERVICE_DATA_SIZE = 64,
};

#define FABRIC_LEASE_FOREVER UINT32_MAX

/* The bits of a join state. */
enum {
    FABRIC_JOIN_FULL = 1,
    FABRIC_JOIN_NON_MEMBER = 2,
    FABRIC_JOIN_SEND_ONLY = 4,
    FABRIC_JOIN_SEND_ONLY_FULL = 8,
    FABRIC_JOIN_RECEIVES = FABRIC_JOIN_FULL | FABRIC_JOIN_NON_MEMBER,
    FABRIC_JOIN_KEEPS_GROUP = FABRIC_JOIN_FULL | FABRIC_JOIN_SEND_ONLY_FULL,
};

/* A multicast group. Several may have the same MLID. */
struct fabric_group {
    uint64_t id;
    uint64_t registrar; /* Zero if the manager made it, and then it stays while it is empty. */
    uint8_t mgid[MAD_GID_SIZE];
    uint32_t qkey, flow_label;
    uint16_t mlid, pkey;
    uint8_t mtu, rate, lifetime, sl, traffic_class, hop_limit, scope;
};

/* One GID in one group. A port can have several rows for one MLID. */
struct fabric_membership {
    uint64_t id;
    uint64_t group_id;
    uint64_t guid; /* Of the GID that joined: the port's, or an alias. */
    uint64_t port_guid, registrar;
    uint16_t mlid;
    uint8_t join_state;
    uint8_t forgotten; /* The join states that its host has not repeated. See sa/renewals.h. */
};

struct fabric_service {
    uint64_t id;
    uint64_t service_id;
    uint8_t gid[MAD_GID_SIZE];
    uint64_t port_guid; /* Zero if 'gid' named no port of this subnet. */
    uint64_t registrar;
    /* Each member counts the lease on its own clock, from when it saw the row change. */
    uint32_t lease_s, renewals;
    uint16_t pkey;
    uint8_t key[FABRIC_SERVICE_KEY_SIZE];
    uint8_t name[FABRIC_SERVICE_NAME_SIZE]; /* Whatever the host said; may have no NUL. */
    uint8_t data[FABRIC_SERVICE_DATA_SIZE];
};

/* An InformInfo, and where its Reports go. */
struct fabric_subscription {
    uint64_t id;
    uint64_t guid; /* Of the subscriber's GID: the port's, or an alias. */
    uint64_t port_guid;
    uint8_t gid[MAD_GID_SIZE]; /* What it wants to hear about; if zero, the LIDs say. */
    uint32_t producer, qp;
    uint16_t first_lid, last_lid, type, trap;
    uint8_t is_generic, response_time, sl, has_grh;
    uint8_t trusted; /* It may hear of key violations. */
    uint16_t pkey;   /* The partition that it came through, or zero for the default one. */
};

/* An entry of a port's GUIDInfo other than the first. Keyed by the alias. */
struct fabric_alias {
    uint64_t guid;
    uint64_t port_guid;
    uint8_t index;
};

/* A switch's wanted multicast forwarding table, in whole blocks. Keyed by GUID. */
struct fabric_tree {
    uint64_t guid;
    uint16_t masks[]; /* [(MLID - FABRIC_MLID_FIRST) * positions + position] */
};

/* How many masks a switch has for each MLID. */
static inline unsigned fabric_tree_positions(const struct fabric_node *node)
{
    return node->n_ports / FABRIC_MASK_PORTS + 1;
}

/* The number of masks. 'tree' may be NULL. */
size_t fabric_tree_size(const struct fabric_tree *tree);

uint64_t fabric_group_id(const uint8_t mgid[MAD_GID_SIZE]);
uint64_t fabric_membership_id(uint64_t group_id, uint64_t guid);
/* These hash the fields that tell one row from another. */
uint64_t fabric_service_id(const struct fabric_service *service);
uint64_t fabric_subscription_id(const struct fabric_subscription *subscription);

/* Look-ups return NULL for what is not there. */
const struct fabric_group *fabric_group(const struct fabric *fabric,
                                        const uint8_t mgid[MAD_GID_SIZE]);
const struct fabric_membership *fabric_membership(const struct fabric *fabric,
                                                  const struct fabric_group *group, uint64_t guid);
/* The address of the port that has 'guid', as its own or as an alias. */
const struct fabric_address *fabric_address_of_guid(const struct fabric *fabric, uint64_t guid);

#endif
