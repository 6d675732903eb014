#include "fabric/isolation.h"

#include <stdlib.h>

#include "base/rng.h"
#include "base/util.h"
#include "fabric/path.h"
#include "fabric/sharp.h"

enum { MANY_PAIRS = 100, FEW_PAIRS = 3, LARGE_SHARE = 3 /* A third. */ };

/* The hosts that have the same keys, in whichever slots. */
struct group {
    uint64_t guid; /* Of one of them. */
    uint64_t count;
    bool changes;
};

/* An adapter or router that has been seen, whether or not it is there now. */
static bool is_host(const struct fabric *fabric, const struct fabric_address *address)
{
    const struct fabric_node *node = fabric_node(fabric, address->node_guid);
    return address->node_guid != 0 && address->port != 0 &&
           (node == NULL || !fabric_is_aggregation_node(node));
}

static struct fabric_keys keys_of(const struct table *tables, uint64_t guid)
{
    return fabric_keys(table_get(tables, guid));
}

static uint64_t digest(struct fabric_keys keys)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < keys.count; i++) {
        sum += keys.keys[i] != 0 ? rng_mix(keys.keys[i]) : 0;
    }
    return sum;
}

static struct table *group_hosts(const struct fabric *fabric, const struct table *old,
                                 const struct table *new)
{
    struct table *groups = NULL;
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        if (is_host(fabric, address)) {
            uint64_t before = digest(keys_of(old, address->guid));
            uint64_t after = new == old ? before : digest(keys_of(new, address->guid));
            uint64_t id = rng_mix(before) + after;
            struct group *group = table_edit(&groups, id);
            group = group != NULL ? group : table_put(&groups, id, row_new(sizeof(*group)));
            *group = (struct group){address->guid, group->count + 1, before != after};
        }
    }
    return groups;
}

static bool can_talk(const struct table *tables, const struct group *a, const struct group *b)
{
    return fabric_next_shared_key(keys_of(tables, a->guid), keys_of(tables, b->guid), 0) != 0;
}

/* Each pair counts from both of its ends. */
static uint64_t count_pairs(const struct group *a, const struct group *b)
{
    return a->count * (b->count - (a == b));
}

/* For each partition, how many of the groups are in it. The caller frees the array. */
static uint32_t *count_holders(const struct table *tables, const struct table *groups)
{
    uint32_t *holders = xcalloc(MAD_PKEY_DEFAULT + 1, sizeof(*holders));
    TABLE_FOREACH (struct group, group, groups) {
        struct fabric_keys keys = keys_of(tables, group->guid);
        uint8_t seen[BITS_SIZE(MAD_PKEY_DEFAULT + 1)] = {0};
        for (size_t i = 0; i < keys.count; i++) {
            uint16_t partition = keys.keys[i] & MAD_PKEY_DEFAULT;
            holders[partition] += partition != 0 && !bits_get(seen, partition);
            bits_set(seen, partition);
        }
    }
    return holders;
}

/* The pairs of hosts that are kept apart, counted until there are 'enough'. */
static uint64_t count_closed(const struct table *tables, const struct table *groups,
                             uint64_t enough)
{
    uint32_t *holders = count_holders(tables, groups);
    uint64_t ends = 0;
    TABLE_FOREACH (struct group, group, groups) {
        struct fabric_keys keys = keys_of(tables, group->guid);
        bool reaches_all = false;
        for (size_t i = 0; i < keys.count; i++) {
            reaches_all |= keys.keys[i] & MAD_PKEY_FULL &&
                           holders[keys.keys[i] & MAD_PKEY_DEFAULT] == table_count(groups);
        }
        TABLE_FOREACH (struct group, other, reaches_all || ends / 2 >= enough ? NULL : groups) {
            ends += can_talk(tables, group, other) ? 0 : count_pairs(group, other);
        }
    }
    free(holders);
    return ends / 2;
}

bool isolation_exists(const struct fabric *fabric)
{
    if (fabric->pkeys == NULL) {
        return false;
    }
    struct table *groups = group_hosts(fabric, fabric->pkeys, fabric->pkeys);
    bool exists = count_closed(fabric->pkeys, groups, 1) > 0;
    table_free(groups);
    return exists;
}

struct isolation_change isolation_compare(const struct fabric *fabric, const struct table *old,
                                          const struct table *new)
{
    struct table *groups = group_hosts(fabric, old, new);
    uint64_t ends = 0;
    TABLE_FOREACH (struct group, group, groups) {
        TABLE_FOREACH (struct group, other, group->changes ? groups : NULL) {
            if (!can_talk(old, group, other) && can_talk(new, group, other)) {
                ends += count_pairs(group, other) * (other->changes ? 1 : 2);
            }
        }
    }
    uint64_t opened = ends / 2;
    uint64_t closed =
        opened > 0 ? count_closed(old, groups, (uint64_t)MANY_PAIRS * LARGE_SHARE) : 0;
    table_free(groups);
    return (struct isolation_change){
        opened, opened >= MANY_PAIRS || (opened > FEW_PAIRS && opened * LARGE_SHARE >= closed) ||
                    (opened > 0 && opened == closed)};
}
