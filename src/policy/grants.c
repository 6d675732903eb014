#include "policy/grants.h"

#include <infiniband/umad_sa_mcm.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/rng.h"
#include "fabric/sections.h"
#include "policy/tenants.h"

enum {
    SIGNATURE_IPV4 = 0x401B,
    SIGNATURE_IPV6 = 0x601B,
    MAX_GROUPS = 0xFFFF - FABRIC_MLID_FIRST,
    N_BUCKETS = 4096,
    MAX_CHANGED_PORTS = 4096,
};

/* A grant in a blob. Sorting by it puts the mentions of one partition together, the last one last.
 */
static uint64_t pack(const struct grant *grant)
{
    return (uint64_t)grant->pkey << 48 | (uint64_t)grant->mention << 8 | grant->membership << 1 |
           grant->indx0;
}

static struct grant unpack(uint64_t value, enum subject subject)
{
    return (struct grant){.mention = (uint32_t)(value >> 8),
                          .pkey = grants_key_of(value),
                          .membership = grants_membership_of(value),
                          .subject = subject,
                          .indx0 = value & 1};
}

/* It is part of the stored format. */
static uint64_t bucket_of(uint64_t guid)
{
    return SUBJECT_GUID + 1 + rng_mix(guid) % N_BUCKETS;
}

static int by_bucket(const void *a, const void *b)
{
    uint64_t x = bucket_of(((const struct blob_pair *)a)->key);
    uint64_t y = bucket_of(((const struct blob_pair *)b)->key);
    return x != y ? order_of(x, y) : blob_compare_pairs(a, b);
}

static void store_subject(const struct partitions *partitions, enum subject subject,
                          struct blob_pair *pairs, struct fabric *fabric)
{
    size_t count = 0, kept = 0;
    for (size_t i = 0; i < partitions->n_members; i++) {
        const struct partition_member *member = &partitions->members[i];
        const struct partition_rule *rule = &partitions->rules[member->rule];
        struct grant grant = {i + 1, rule->pkey, member->membership, subject, rule->indx0};
        if (member->subject == subject) {
            pairs[count++] = (struct blob_pair){member->guid, pack(&grant)};
        }
    }
    bool spreads = subject == SUBJECT_GUID && fabric_format(fabric) >= SECTIONS_FORMAT;
    qsort(pairs, count, sizeof(*pairs), spreads ? by_bucket : blob_compare_pairs);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 == count || pairs[i + 1].key != pairs[i].key ||
            grants_key_of(pairs[i + 1].value) != grants_key_of(pairs[i].value)) {
            pairs[kept++] = pairs[i];
        }
    }
    for (size_t i = 0, end = 0; i < kept; i = end) {
        uint64_t blob = spreads ? bucket_of(pairs[i].key) : subject;
        while (end < kept && (!spreads || bucket_of(pairs[end].key) == blob)) {
            end++;
        }
        blob_put_pairs(&fabric->grants, blob, pairs + i, end - i);
    }
}

void grants_name_port(struct fabric *fabric, uint64_t guid, uint16_t pkey,
                      enum membership membership, bool indx0)
{
    struct blob_pair *pairs = NULL;
    size_t count = 0, capacity = 0;
    struct blob_cursor cursor = blob_seek(fabric->grants, bucket_of(guid), 0);
    for (struct blob_pair pair; blob_next(&cursor, &pair);) {
        if (pair.key != guid || grants_key_of(pair.value) != pkey) {
            ARRAY_APPEND(pairs, count, capacity, pair);
        }
    }
    if (membership != MEMBERSHIP_NONE) {
        struct grant grant = {UINT32_MAX, pkey, membership, SUBJECT_GUID, indx0};
        ARRAY_APPEND(pairs, count, capacity, (struct blob_pair){guid, pack(&grant)});
    }
    sort_array(pairs, count, sizeof(*pairs), blob_compare_pairs);
    blob_remove(&fabric->grants, bucket_of(guid));
    blob_put_pairs(&fabric->grants, bucket_of(guid), pairs, count);
    free(pairs);
}

static size_t count_pairs(const struct fabric_chunk *chunk)
{
    return chunk != NULL ? blob_chunk_size(chunk) / sizeof(struct blob_pair) : 0;
}

bool grants_next_named(const struct fabric *fabric, struct grants_cursor *cursor,
                       struct blob_pair *pair)
{
    while (cursor->index == count_pairs(cursor->chunk) ||
           blob_of_chunk(cursor->chunk->id) < SUBJECT_GUID) {
        cursor->index = 0;
        if ((cursor->chunk = table_next(fabric->grants, &cursor->at)) == NULL) {
            return false;
        }
    }
    *pair = blob_pair_at(cursor->chunk, cursor->index++);
    return true;
}

struct blob_pair *grants_list_named(const struct fabric *fabric, uint16_t pkey, size_t *count)
{
    struct blob_pair *pairs = NULL, pair;
    size_t capacity = *count = 0;
    for (struct grants_cursor cursor = {0}; grants_next_named(fabric, &cursor, &pair);) {
        if (pkey == 0 || grants_key_of(pair.value) == pkey) {
            ARRAY_APPEND(pairs, *count, capacity, pair);
        }
    }
    sort_array(pairs, *count, sizeof(*pairs), blob_compare_pairs);
    return pairs;
}

/* A policy that was stored in format 1 has all GUIDs in one blob. */
static struct blob_cursor seek(const struct fabric *fabric, enum subject subject, uint64_t guid)
{
    struct blob_cursor cursor = blob_seek(fabric->grants, subject, guid);
    return subject == SUBJECT_GUID && cursor.chunk == NULL
               ? blob_seek(fabric->grants, bucket_of(guid), guid)
               : cursor;
}

bool grants_is_named(const struct fabric *fabric, uint64_t guid)
{
    struct blob_cursor cursor = seek(fabric, SUBJECT_GUID, guid);
    struct blob_pair pair;
    return blob_next(&cursor, &pair) && pair.key == guid;
}

struct changes {
    struct table **guids;
    bool are_few;
};

static void note_port(void *ctx, uint64_t guid, const void *old, const void *new)
{
    struct changes *changes = ctx;
    (void)old, (void)new;
    changes->are_few &= table_count(*changes->guids) < MAX_CHANGED_PORTS;
    if (changes->are_few) {
        table_mark(changes->guids, guid);
    }
}

static void note_chunk(void *ctx, uint64_t id, const void *old, const void *new)
{
    static const struct blob_pair past = {UINT64_MAX, UINT64_MAX};
    struct changes *changes = ctx;
    size_t n_old = count_pairs(old), n_new = count_pairs(new);
    changes->are_few &= blob_of_chunk(id) >= SUBJECT_GUID;
    for (size_t i = 0, j = 0; changes->are_few && (i < n_old || j < n_new);) {
        struct blob_pair a = i < n_old ? blob_pair_at(old, i) : past;
        struct blob_pair b = j < n_new ? blob_pair_at(new, j) : past;
        int order = blob_compare_pairs(&a, &b);
        if (order != 0) {
            note_port(changes, order < 0 ? a.key : b.key, NULL, NULL);
        }
        i += order <= 0;
        j += order >= 0;
    }
}

bool grants_find_changes(const struct fabric *old, const struct fabric *new, struct table **guids)
{
    struct changes changes = {guids, grants_exist(old) && grants_exist(new) &&
                                         table_equal(old->settings, new->settings) &&
                                         table_equal(old->members, new->members)};
    table_diff(old->grants, new->grants, note_chunk, &changes);
    table_diff(old->tenant_ports, new->tenant_ports, note_port, &changes);
    table_diff(old->shared_ports, new->shared_ports, note_port, &changes);
    return changes.are_few;
}

bool grants_is_ipoib(const uint8_t mgid[MAD_GID_SIZE])
{
    unsigned signature = mad_get_bits(mgid, 16, 16);
    return signature == SIGNATURE_IPV4 || signature == SIGNATURE_IPV6;
}

/* RFC 4391, section 4. The scope and the key are left to make_group(). */
static const uint8_t broadcast_mgid[MAD_GID_SIZE] = {0xFF, 0x12,        0x40, 0x1B, 0xFF,
                                                     0xFF, [12] = 0xFF, 0xFF, 0xFF, 0xFF};

static struct fabric_group *make_group(const uint8_t *mgid, uint16_t pkey, unsigned scope,
                                       const struct group_flags *flags)
{
    struct fabric_group *group = row_new(sizeof(*group));
    memcpy(group->mgid, mgid, MAD_GID_SIZE);
    mad_set_bits(group->mgid, 12, 4, scope);
    group->pkey = pkey | MAD_PKEY_FULL;
    group->qkey = flags->qkey;
    if (grants_is_ipoib(mgid)) {
        mad_set_bits(group->mgid, 32, 16, group->pkey);
        group->qkey = flags->qkey != 0 ? flags->qkey : GRANTS_IPOIB_QKEY;
    }
    group->id = fabric_group_id(group->mgid);
    group->flow_label = flags->flow_label;
    group->mtu = flags->mtu;
    group->rate = flags->rate;
    group->sl = flags->sl;
    group->traffic_class = flags->traffic_class;
    group->scope = (uint8_t)scope;
    group->hop_limit = scope == UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL ? 0 : UINT8_MAX;
    return group;
}

void grants_broadcast_mgid(uint16_t pkey, unsigned scope, uint8_t mgid[MAD_GID_SIZE])
{
    memcpy(mgid, broadcast_mgid, MAD_GID_SIZE);
    mad_set_bits(mgid, 12, 4, scope);
    mad_set_bits(mgid, 32, 16, pkey | MAD_PKEY_FULL);
}

bool grants_is_broadcast(const struct fabric_group *group)
{
    uint8_t mgid[MAD_GID_SIZE];
    grants_broadcast_mgid(group->pkey, group->scope, mgid);
    return bytes_equal(mgid, group->mgid, MAD_GID_SIZE);
}

const struct fabric_group *grants_find_broadcast(const struct table *groups, uint16_t pkey)
{
    uint8_t mgid[MAD_GID_SIZE];
    grants_broadcast_mgid(pkey, UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL, mgid);
    return table_get(groups, fabric_group_id(mgid));
}

struct fabric_group *grants_broadcast_group(uint16_t pkey, unsigned scope)
{
    return make_group(broadcast_mgid, pkey, scope, &partitions_default_flags);
}

/* One group for each scope. The first definition of an MGID counts. */
static void add_groups(struct table **groups, const uint8_t *mgid, uint16_t pkey,
                       const struct group_flags *flags)
{
    unsigned scopes = flags->scopes != 0 ? flags->scopes : 1 << UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL;
    for (unsigned scope = 0; scopes >> scope != 0; scope++) {
        struct fabric_group *group =
            scopes >> scope & 1 ? make_group(mgid, pkey, scope, flags) : NULL;
        if (group != NULL && table_get(*groups, group->id) == NULL) {
            table_put(groups, group->id, group);
        } else {
            row_free(group);
        }
    }
}

/* What keeps an IPoIB group from working beside its partition's broadcast group, or NULL. */
static const char *ipoib_conflict(const struct partition_mgid *entry,
                                  const struct partition_rule *rule)
{
    unsigned pkey = mad_get_bits(entry->mgid, 32, 16);
    if (!grants_is_ipoib(entry->mgid)) {
        return NULL;
    }
    if (pkey != 0 && pkey != (rule->pkey | MAD_PKEY_FULL) &&
        !bytes_equal(entry->mgid, broadcast_mgid, MAD_GID_SIZE)) {
        return "key";
    }
    return entry->flags.mtu != rule->flags.mtu     ? "MTU"
           : entry->flags.rate != rule->flags.rate ? "rate"
                                                   : NULL;
}

static int store_groups(const struct partitions *partitions, struct source *source,
                        struct table **groups)
{
    for (size_t i = 0, next = 0; i < partitions->n_rules; i++) {
        const struct partition_rule *rule = &partitions->rules[i];
        if (rule->ipoib) {
            add_groups(groups, broadcast_mgid, rule->pkey, &rule->flags);
        }
        for (; next < partitions->n_mgids && partitions->mgids[next].rule == i &&
               table_count(*groups) <= MAX_GROUPS;
             next++) {
            const struct partition_mgid *entry = &partitions->mgids[next];
            const char *conflict = ipoib_conflict(entry, rule);
            if (conflict != NULL) {
                source_warn(source, entry->at,
                            "this IPoIB group is not made, because its %s is not its partition's",
                            conflict);
            } else {
                add_groups(groups, entry->mgid, rule->pkey, &entry->flags);
            }
        }
        if (table_count(*groups) > MAX_GROUPS) {
            return source_fail(source, rule->at, "a subnet has room for only %d multicast groups",
                               MAX_GROUPS);
        }
    }
    return 0;
}

static void swap_group(void *ctx, uint64_t id, const void *old, const void *new)
{
    (void)old;
    if (new != NULL) {
        table_put(ctx, id, row_share(new));
    } else {
        table_remove(ctx, id);
    }
}

bool grants_swap_groups(struct fabric *fabric, const struct partitions *old,
                        const struct partitions *new)
{
    struct table *before = NULL, *after = NULL;
    struct error error;
    struct source source = {.text = span_of(""), .error = &error};
    store_groups(old, &source, &before);
    bool is_possible = store_groups(new, &source, &after) == 0 &&
                       (old->n_mgids + new->n_mgids == 0 || table_equal(before, after));
    table_diff(before, after, swap_group, &fabric->policy_groups);
    table_free(before);
    table_free(after);
    return is_possible && table_count(fabric->policy_groups) <= MAX_GROUPS;
}

int grants_store(const struct partitions *partitions, struct source *source, struct fabric *fabric)
{
    table_free(fabric->partitions);
    table_free(fabric->grants);
    table_free(fabric->policy_groups);
    fabric->grants = fabric->policy_groups = NULL;
    fabric->partitions = table_share(partitions->by_key);
    if (!grants_exist(fabric)) {
        struct fabric_partition *row =
            table_put(&fabric->partitions, MAD_PKEY_DEFAULT, row_new(sizeof(*row)));
        row->pkey = MAD_PKEY_DEFAULT;
        snprintf(row->name, sizeof(row->name), "Default");
    }
    struct blob_pair *pairs = xcalloc(partitions->n_members + 1, sizeof(*pairs));
    for (enum subject subject = SUBJECT_ALL; subject <= SUBJECT_GUID; subject++) {
        store_subject(partitions, subject, pairs, fabric);
    }
    free(pairs);
    int rc = store_groups(partitions, source, &fabric->policy_groups);
    return rc < 0 ? rc : tenants_restore(partitions, source, fabric);
}

bool grants_exist(const struct fabric *fabric)
{
    return fabric_partition(fabric, MAD_PKEY_DEFAULT) != NULL;
}

struct table *grants_groups(const struct fabric *fabric)
{
    const struct fabric_settings *options = fabric_settings(fabric);
    struct table *groups = NULL;
    TABLE_FOREACH (struct fabric_group, stored, fabric->policy_groups) {
        struct fabric_group *group = table_put(&groups, stored->id, row_copy(stored));
        group->lifetime = options->ports.subnet_timeout;
        group->sl = options->qos != FABRIC_QOS_OFF ? group->sl : 0;
    }
    return groups;
}

void grants_close(struct grants *grants)
{
    free(grants->list);
    free(grants->places);
}

static void empty(struct grants *grants)
{
    if (grants->places == NULL) {
        grants->places = xcalloc(MAD_PKEY_DEFAULT + 1, sizeof(*grants->places));
    }
    while (grants->count > 0) {
        grants->places[grants->list[--grants->count].pkey] = 0;
    }
}

static struct grant *obtain(struct grants *grants, uint16_t pkey)
{
    if (grants->places[pkey] == 0) {
        ARRAY_APPEND(grants->list, grants->count, grants->capacity, (struct grant){.pkey = pkey});
        grants->places[pkey] = (uint16_t)grants->count;
    }
    return &grants->list[grants->places[pkey] - 1];
}

static void gather(struct grants *grants, const struct fabric *fabric, enum subject subject,
                   uint64_t guid)
{
    struct blob_cursor cursor = seek(fabric, subject, guid);
    for (struct blob_pair pair; blob_next(&cursor, &pair) && pair.key == guid;) {
        struct grant grant = unpack(pair.value, subject);
        struct grant *known = obtain(grants, grant.pkey & MAD_PKEY_DEFAULT);
        *known = grant.mention > known->mention ? grant : *known;
    }
}

void grants_for_port(struct grants *grants, const struct fabric *fabric, uint64_t guid,
                     unsigned type)
{
    empty(grants);
    obtain(grants, MAD_PKEY_DEFAULT)->membership = MEMBERSHIP_LIMITED;
    gather(grants, fabric, SUBJECT_GUID, guid);
    gather(grants, fabric, type, 0);
    gather(grants, fabric, SUBJECT_ALL, 0);
    uint16_t tenant = tenants_key_of(fabric, guid);
    if (tenant != 0) {
        grants->list[0].membership = MEMBERSHIP_LIMITED;
    }
    bool is_member = table_get(fabric->members, guid) != NULL;
    if (is_member) {
        gather(grants, fabric, SUBJECT_SELF, 0);
    }
    if (is_member || tenants_is_service(fabric, guid)) {
        /* Limited members can talk to full ones only, and every port must reach the master. */
        grants->list[0].membership = MAX(grants->list[0].membership, MEMBERSHIP_FULL);
    }
    unsigned most = fabric_settings(fabric)->allow_both_pkeys ? MEMBERSHIP_BOTH : MEMBERSHIP_FULL;
    uint32_t last_indx0 = 0;
    for (size_t i = 0; i < grants->count; i++) {
        last_indx0 = grants->list[i].indx0 ? MAX(last_indx0, grants->list[i].mention) : last_indx0;
    }
    for (size_t i = 0; i < grants->count; i++) {
        grants->list[i].membership = MIN(grants->list[i].membership, most);
        grants->list[i].indx0 &= grants->list[i].mention == last_indx0;
    }
    if (tenant != 0) {
        grants_put(grants, tenant, MEMBERSHIP_FULL, true);
    }
}

void grants_of_table(struct grants *grants, struct fabric_keys keys)
{
    empty(grants);
    grants_add_table(grants, keys);
}

void grants_add_table(struct grants *grants, struct fabric_keys keys)
{
    for (size_t i = 0; i < grants->count; i++) {
        grants->list[i].indx0 = false;
    }
    for (size_t i = 0; i < keys.count; i++) {
        if (keys.keys[i] & MAD_PKEY_DEFAULT) {
            obtain(grants, keys.keys[i] & MAD_PKEY_DEFAULT)->membership |=
                keys.keys[i] & MAD_PKEY_FULL ? MEMBERSHIP_FULL : MEMBERSHIP_LIMITED;
        }
    }
}

enum membership grants_membership(const struct grants *grants, uint16_t pkey)
{
    unsigned place = grants->places[pkey & MAD_PKEY_DEFAULT];
    return place != 0 ? grants->list[place - 1].membership : MEMBERSHIP_NONE;
}

void grants_put(struct grants *grants, uint16_t pkey, enum membership membership, bool indx0)
{
    for (size_t i = 0; indx0 && i < grants->count; i++) {
        grants->list[i].indx0 = false;
    }
    obtain(grants, pkey)->membership = membership;
    obtain(grants, pkey)->indx0 = indx0;
}

uint16_t grants_first(const struct grants *grants)
{
    for (size_t i = 0; i < grants->count; i++) {
        if (grants->list[i].indx0) {
            return grants->list[i].pkey;
        }
    }
    return 0;
}

static bool is_part_of(const struct grants *a, const struct grants *b)
{
    for (size_t i = 0; i < a->count; i++) {
        if (a->list[i].membership != grants_membership(b, a->list[i].pkey)) {
            return false;
        }
    }
    return true;
}

bool grants_equal(const struct grants *a, const struct grants *b)
{
    return is_part_of(a, b) && is_part_of(b, a);
}

bool grants_are_open(const struct fabric *fabric)
{
    if (!grants_exist(fabric)) {
        return fabric->pkeys == NULL;
    }
    struct grants grants = {0};
    struct grants_cursor cursor = {0};
    grants_for_port(&grants, fabric, 0, MAD_NODE_ADAPTER);
    bool are_open = grants.list[0].membership != MEMBERSHIP_LIMITED;
    for (struct blob_pair pair; are_open && grants_next_named(fabric, &cursor, &pair);) {
        struct grant grant = unpack(pair.value, SUBJECT_GUID);
        are_open = grant.pkey != MAD_PKEY_DEFAULT || grant.membership != MEMBERSHIP_LIMITED ||
                   grant.mention < grants.list[0].mention;
    }
    grants_close(&grants);
    return are_open;
}

unsigned grants_node_type(const struct fabric *fabric, const struct fabric_address *address)
{
    if (address == NULL) {
        return MAD_NODE_ADAPTER;
    }
    const struct fabric_node *node = fabric_node(fabric, address->node_guid);
    return node != NULL                                    ? node->type
           : address->node_guid != 0 && address->port == 0 ? MAD_NODE_SWITCH
                                                           : MAD_NODE_ADAPTER;
}

size_t grants_room(const struct fabric *fabric, const struct fabric_port *port)
{
    enum { MOST_THAT_ARE_READ = 1024 };
    const struct fabric_port *peer = fabric_peer(fabric, port);
    size_t room = MIN(MAX(fabric_node_of(port)->partition_cap, 1), MOST_THAT_ARE_READ);
    size_t facing = peer != NULL ? fabric_node_of(peer)->switch_info.enforcement_cap : 0;
    return facing > 0 && fabric_settings(fabric)->enforcement != 0 ? MIN(room, facing) : room;
}
