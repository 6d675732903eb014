#include "fabric/isolation.h"

#include <stdlib.h>

#include "base/rng.h"
#include "base/util.h"
#include "fabric/path.h"
#include "fabric/sharp.h"

enum { MANY_PAIRS = 100, FEW_PAIRS = 3, LARGE_SHARE = 3 /* A third. */ };
enum { MAX_COMPARED = 1 << 20 };

/* The hosts that have the same keys, in whichever slots. */
struct group {
    uint64_t guid; /* Of one of them. */
    uint64_t count;
    const struct group *met; /* The last that was compared with it. */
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
            struct group *group = table_obtain(&groups, id, sizeof(*group));
            *group = (struct group){address->guid, group->count + 1, NULL};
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

static bool reaches_all(const struct table *tables, const struct table *groups,
                        const uint32_t *holders, const struct group *group)
{
    struct fabric_keys keys = keys_of(tables, group->guid);
    bool reaches = false;
    for (size_t i = 0; i < keys.count; i++) {
        reaches |= keys.keys[i] & MAD_PKEY_FULL &&
                   holders[keys.keys[i] & MAD_PKEY_DEFAULT] == table_count(groups);
    }
    return reaches;
}

/* The pairs of hosts that are kept apart, counted until there are 'enough'. */
static uint64_t count_closed(const struct table *tables, const struct table *groups,
                             uint64_t enough)
{
    uint32_t *holders = count_holders(tables, groups);
    uint64_t ends = 0;
    TABLE_FOREACH (struct group, group, groups) {
        bool is_done = ends / 2 >= enough || reaches_all(tables, groups, holders, group);
        TABLE_FOREACH (struct group, other, is_done ? NULL : groups) {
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

/* A pair can come to talk only through a key that one of the two gains. */
struct opening {
    const struct table *old, *new;
    struct key_holders {
        struct group **groups;
        size_t count, capacity;
    } * by_key; /* In the new tables, with the membership bit. */
    uint64_t ends, n_compared;
};

static bool is_gained(const struct opening *opening, const struct group *group, uint16_t key)
{
    return key & MAD_PKEY_DEFAULT && key > fabric_key_in(keys_of(opening->old, group->guid), key);
}

static bool gains_way_to(const struct opening *opening, const struct group *group,
                         const struct group *other)
{
    struct fabric_keys keys = keys_of(opening->new, group->guid);
    bool gains = false;
    for (size_t i = 0; i < keys.count && !gains; i++) {
        uint16_t theirs = fabric_key_in(keys_of(opening->new, other->guid), keys.keys[i]);
        gains = theirs != 0 && (theirs | keys.keys[i]) & MAD_PKEY_FULL &&
                is_gained(opening, group, keys.keys[i]);
    }
    return gains;
}

static void meet_holders(struct opening *opening, const struct group *group, uint16_t key)
{
    const struct key_holders *holders = &opening->by_key[key];
    for (size_t i = 0; i < holders->count; i++) {
        struct group *other = holders->groups[i];
        if (other->met != group && !can_talk(opening->old, group, other)) {
            opening->ends +=
                count_pairs(group, other) * (gains_way_to(opening, other, group) ? 1 : 2);
        }
        other->met = group;
    }
    opening->n_compared += holders->count;
}

/* Sets 'is_partial' if it gives up, which it does only once it has found many. */
static uint64_t count_opened(const struct table *old, const struct table *new, struct table *groups,
                             bool *is_partial)
{
    struct opening opening = {old, new, .by_key = xcalloc(UINT16_MAX + 1, sizeof(*opening.by_key))};
    uint32_t *old_holders = count_holders(old, groups);
    TABLE_FOREACH (struct group, group, groups) {
        struct fabric_keys keys = keys_of(new, group->guid);
        for (size_t i = 0; i < keys.count; i++) {
            struct key_holders *holders = &opening.by_key[keys.keys[i]];
            holders->groups =
                xgrow(holders->groups, holders->count, &holders->capacity, sizeof(struct group *));
            holders->groups[holders->count++] = (struct group *)group;
        }
    }
    TABLE_FOREACH (struct group, group, groups) {
        struct fabric_keys keys = keys_of(new, group->guid);
        *is_partial = opening.n_compared > MAX_COMPARED && opening.ends / 2 >= MANY_PAIRS;
        if (*is_partial) {
            break;
        }
        for (size_t i = reaches_all(old, groups, old_holders, group) ? 0 : keys.count; i-- > 0;) {
            if (is_gained(&opening, group, keys.keys[i])) {
                meet_holders(&opening, group, keys.keys[i] | MAD_PKEY_FULL);
                if (keys.keys[i] & MAD_PKEY_FULL) {
                    meet_holders(&opening, group, keys.keys[i] & MAD_PKEY_DEFAULT);
                }
            }
        }
    }
    for (size_t key = 0; key <= UINT16_MAX; key++) {
        free(opening.by_key[key].groups);
    }
    free(opening.by_key);
    free(old_holders);
    return opening.ends / 2;
}

struct isolation_change isolation_compare(const struct fabric *fabric, const struct table *old,
                                          const struct table *new)
{
    struct table *groups = group_hosts(fabric, old, new);
    bool is_partial = false;
    uint64_t opened = count_opened(old, new, groups, &is_partial);
    uint64_t closed =
        opened > 0 ? count_closed(old, groups, (uint64_t)MANY_PAIRS * LARGE_SHARE) : 0;
    table_free(groups);
    return (struct isolation_change){opened,
                                     opened >= MANY_PAIRS ||
                                         (opened > FEW_PAIRS && opened * LARGE_SHARE >= closed) ||
                                         (opened > 0 && opened == closed),
                                     is_partial};
}
