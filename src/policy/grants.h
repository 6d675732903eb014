/*
 * The partition policy in the replicated state, and what it gives each port.
 *
 * For each kind of subject, a blob lists pairs of a GUID (zero for a keyword) and a grant: the last
 * mention of that subject in one partition, with its place in the file. So a port's keys cost one
 * search, however large the policy. From stored format 2 on, the GUIDs are spread over many small
 * blobs, so that a change of one port rewrites little.
 */
#ifndef QSM_POLICY_GRANTS_H
#define QSM_POLICY_GRANTS_H

#include "fabric/blob.h"
#include "fabric/registry.h"
#include "policy/partitions.h"

enum { GRANTS_IPOIB_QKEY = 0x0B1B };

/* Replaces the policy in 'fabric'. After a failure, 'fabric' is only good for closing. */
int grants_store(const struct partitions *partitions, struct source *source, struct fabric *fabric);

/* Whether there is a policy. */
bool grants_exist(const struct fabric *fabric);

struct grant {
    uint32_t mention; /* One more than its index in the members, or zero if it is implied. */
    uint16_t pkey;    /* Without a membership bit. */
    uint8_t membership, subject;
    bool indx0;
};

/* The partition of a grant as it stands in a blob. */
static inline uint16_t grants_key_of(uint64_t value)
{
    return value >> 48;
}

static inline enum membership grants_membership_of(uint64_t value)
{
    return value >> 1 & MEMBERSHIP_BOTH;
}

/* Starts zeroed. */
struct grants_cursor {
    struct table_cursor at;
    const struct fabric_chunk *chunk;
    size_t index;
};

/* Gives every pair of a GUID and a grant, in no order. Returns false at the end. */
bool grants_next_named(const struct fabric *fabric, struct grants_cursor *cursor,
                       struct blob_pair *pair);
/* Those of one partition, or with a 'pkey' of zero of all, by GUID. The caller frees them. */
struct blob_pair *grants_list_named(const struct fabric *fabric, uint16_t pkey, size_t *count);
bool grants_is_named(const struct fabric *fabric, uint64_t guid);

/* Adds to 'guids' the ports to which the two policies may give different keys. Returns false if
 * that could be any port, or a great many. */
bool grants_find_changes(const struct fabric *old, const struct fabric *new, struct table **guids);

/* For policy/amend.h. Stores a mention that outranks all others, or with MEMBERSHIP_NONE drops one.
 */
void grants_name_port(struct fabric *fabric, uint64_t guid, uint16_t pkey,
                      enum membership membership, bool indx0);
/* Likewise. Returns false if other partitions have a say in the groups. */
bool grants_swap_groups(struct fabric *fabric, const struct partitions *old,
                        const struct partitions *new);

/* What the policy gives one port. Starts zeroed, and may be filled again and again. */
struct grants {
    struct grant *list; /* The default partition first. At most one has 'indx0'. */
    size_t count, capacity;
    uint16_t *places; /* By key: one more than its index in 'list', or zero. */
};

void grants_close(struct grants *grants);

/* 'type' is an enum mad_node_type. "Both" comes as "full" unless the options allow it. */
void grants_for_port(struct grants *grants, const struct fabric *fabric, uint64_t guid,
                     unsigned type);

/* The same from a P_Key table. */
void grants_of_table(struct grants *grants, struct fabric_keys keys);
/* Widens the grants so that the table may stay as it is, index 0 included. */
void grants_add_table(struct grants *grants, struct fabric_keys keys);

/* Sets what the port has in one partition, and whether that is the one for index 0. */
void grants_put(struct grants *grants, uint16_t pkey, enum membership membership, bool indx0);

enum membership grants_membership(const struct grants *grants, uint16_t pkey);
/* The partition that is to have index 0, or zero. */
uint16_t grants_first(const struct grants *grants);
/* Whether the two give the same memberships. */
bool grants_equal(const struct grants *a, const struct grants *b);

/* Whether every host, even one that is yet to come, is a full member of the default partition. */
bool grants_are_open(const struct fabric *fabric);

/* The type of node that has the address, as far as is known. 'address' may be NULL. */
unsigned grants_node_type(const struct fabric *fabric, const struct fabric_address *address);

/* How many keys fit both an end port's table and that of the switch port which faces it. */
size_t grants_room(const struct fabric *fabric, const struct fabric_port *port);

/* Refuses a stored policy that a port in the fabric has no room for, unless the policy in 'old'
 * asked as much of it. Warns of likely slips. 'ports' is keyed by the GUIDs of those to look at. */
int grants_review(const struct partitions *partitions, struct source *source,
                  const struct fabric *fabric, const struct fabric *old, const struct table *ports);

/* The groups that the policy asks for, with the SL and lifetime that the options give them, keyed
 * by ID and with no MLID. The caller frees the table. */
struct table *grants_groups(const struct fabric *fabric);

/* Whether an MGID has the signature of IPv4 or IPv6. */
bool grants_is_ipoib(const uint8_t mgid[MAD_GID_SIZE]);

void grants_broadcast_mgid(uint16_t pkey, unsigned scope, uint8_t mgid[MAD_GID_SIZE]);

bool grants_is_broadcast(const struct fabric_group *group);
/* A partition's link-local broadcast group in a table of groups, or NULL. */
const struct fabric_group *grants_find_broadcast(const struct table *groups, uint16_t pkey);

/* Returns a row for a partition's IPoIB broadcast group, as a rule with no flags makes it. */
struct fabric_group *grants_broadcast_group(uint16_t pkey, unsigned scope);

#endif
