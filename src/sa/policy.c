#include "sa/policy.h"

#include <infiniband/umad_sa_mcm.h>

enum {
    LONGEST_LIFETIME = UMAD_SA_RATE_MTU_PKT_LIFE_MASK,
    IPOIB_QKEY = 0x0B1B,
    IPOIB_MTU = 4,  /* 2,048 bytes */
    IPOIB_RATE = 3, /* 10 Gb/s */
};

void sa_policy_path(const struct sa_query *query, unsigned n_links, struct sa_terms *terms)
{
    unsigned lifetime = query->io->link_lifetime;
    for (unsigned covered = 1; covered < n_links; covered *= 2) {
        lifetime++;
    }
    terms->lifetime = n_links == 0                    ? 0
                      : query->io->link_lifetime == 0 ? SA_SUBNET_LIFETIME
                                                      : MIN(lifetime, LONGEST_LIFETIME);
}

void sa_broadcast_mgid(uint16_t pkey, unsigned scope, uint8_t mgid[MAD_GID_SIZE])
{
    /* RFC 4391, section 4. */
    uint64_t prefix = UINT64_C(0xff10401b00000000) | (uint64_t)scope << 48;
    mad_gid_make(prefix | (uint64_t)(pkey | MAD_PKEY_FULL) << 16, UINT32_MAX, mgid);
}

static void add_broadcast(struct table **groups, uint16_t pkey)
{
    struct fabric_group *group = row_new(sizeof(*group));
    group->scope = UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL;
    sa_broadcast_mgid(pkey, group->scope, group->mgid);
    group->id = fabric_group_id(group->mgid);
    group->pkey = pkey | MAD_PKEY_FULL;
    group->qkey = IPOIB_QKEY;
    group->mtu = IPOIB_MTU;
    group->rate = IPOIB_RATE;
    group->lifetime = SA_SUBNET_LIFETIME;
    table_put(groups, group->id, group);
}

struct table *sa_policy_groups(const struct fabric *fabric, size_t room)
{
    const struct fabric_settings *settings = fabric_settings(fabric);
    struct table *groups = NULL;
    if (settings == NULL) {
        return NULL;
    }
    add_broadcast(&groups, MAD_PKEY_DEFAULT);
    if (!settings->partitioned) {
        return groups;
    }
    /* The tables do not say which partitions ran IPoIB, so every one gets its group. */
    uint8_t found[BITS_SIZE(MAD_PKEY_DEFAULT + 1)] = {0};
    TABLE_FOREACH (struct fabric_pkeys, row, fabric->pkeys) {
        struct fabric_keys keys = fabric_keys(row);
        for (size_t i = 0; i < keys.count; i++) {
            bits_set(found, keys.keys[i] & MAD_PKEY_DEFAULT);
        }
    }
    for (unsigned pkey = 1; pkey < MAD_PKEY_DEFAULT && table_count(groups) < room; pkey++) {
        if (bits_get(found, pkey)) {
            add_broadcast(&groups, pkey);
        }
    }
    return groups;
}
