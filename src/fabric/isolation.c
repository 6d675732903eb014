#include "fabric/isolation.h"

#include <stdlib.h>

#include "base/rng.h"
#include "base/util.h"
#include "fabric/path.h"

/* The hosts that have the same keys, in whichever slots. */
struct likeness {
    uint64_t guid; /* Of one of them. */
    size_t count;
};

static struct fabric_keys keys_of(const struct fabric *fabric, uint64_t guid)
{
    return fabric_keys(table_get(fabric->pkeys, guid));
}

static struct table *group_hosts(const struct fabric *fabric)
{
    struct table *groups = NULL;
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        if (!isolation_is_host(address)) {
            continue;
        }
        struct fabric_keys keys = keys_of(fabric, address->guid);
        uint64_t id = 0;
        for (size_t i = 0; i < keys.count; i++) {
            id += keys.keys[i] != 0 ? rng_mix(keys.keys[i]) : 0;
        }
        struct likeness *group = table_edit(&groups, id);
        group = group != NULL ? group : table_put(&groups, id, row_new(sizeof(*group)));
        group->guid = address->guid;
        group->count++;
    }
    return groups;
}

/* For each partition, how many of the groups are in it. The caller frees the array. */
static uint32_t *count_holders(const struct fabric *fabric, const struct table *groups)
{
    uint32_t *holders = xcalloc(MAD_PKEY_DEFAULT + 1, sizeof(*holders));
    TABLE_FOREACH (struct likeness, group, groups) {
        struct fabric_keys keys = keys_of(fabric, group->guid);
        uint8_t seen[BITS_SIZE(MAD_PKEY_DEFAULT + 1)] = {0};
        for (size_t i = 0; i < keys.count; i++) {
            uint16_t partition = keys.keys[i] & MAD_PKEY_DEFAULT;
            holders[partition] += partition != 0 && !bits_get(seen, partition);
            bits_set(seen, partition);
        }
    }
    return holders;
}

static bool misses_somebody(const struct fabric *fabric, const struct table *groups,
                            const uint32_t *holders, const struct likeness *group)
{
    struct fabric_keys keys = keys_of(fabric, group->guid);
    for (size_t i = 0; i < keys.count; i++) {
        if (keys.keys[i] & MAD_PKEY_FULL &&
            holders[keys.keys[i] & MAD_PKEY_DEFAULT] == table_count(groups)) {
            return false;
        }
    }
    TABLE_FOREACH (struct likeness, other, groups) {
        if ((other != group || group->count > 1) &&
            fabric_next_shared_key(keys, keys_of(fabric, other->guid), 0) == 0) {
            return true;
        }
    }
    return false;
}

bool isolation_exists(const struct fabric *fabric)
{
    if (fabric->pkeys == NULL) {
        return false;
    }
    struct table *groups = group_hosts(fabric);
    uint32_t *holders = count_holders(fabric, groups);
    bool found = false;
    TABLE_FOREACH (struct likeness, group, groups) {
        found = found || misses_somebody(fabric, groups, holders, group);
    }
    free(holders);
    table_free(groups);
    return found;
}
