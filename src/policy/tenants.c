#include "policy/tenants.h"

#include <infiniband/umad_sa_mcm.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "fabric/blob.h"
#include "fabric/removals.h"

enum { KEYS_SIZE = BITS_SIZE(MAD_PKEY_DEFAULT + 1) };

const struct fabric_tenant *tenants_named(const struct fabric *fabric, const char *name)
{
    TABLE_FOREACH (struct fabric_tenant, tenant, fabric->tenants) {
        if (strcmp(tenant->name, name) == 0) {
            return tenant;
        }
    }
    return NULL;
}

static void put_group(struct fabric *fabric, const struct fabric_tenant *tenant)
{
    struct fabric_group *group =
        grants_broadcast_group(tenant->pkey, UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
    group->mtu = tenant->mtu;
    group->rate = tenant->rate;
    group->sl = tenant->sl;
    if (tenant->n_ports > 0) {
        table_put(&fabric->policy_groups, group->id, group);
    } else {
        table_remove(&fabric->policy_groups, group->id);
        row_free(group);
    }
}

static void put_partition(struct fabric *fabric, const struct fabric_tenant *tenant)
{
    struct fabric_partition *row =
        table_put(&fabric->partitions, tenant->pkey, row_new(sizeof(*row)));
    row->pkey = tenant->pkey;
    row->ipoib = true;
    row->mtu = tenant->mtu;
    row->rate = tenant->rate;
    row->sl = tenant->sl;
    snprintf(row->name, sizeof(row->name), "%s", tenant->name);
    put_group(fabric, tenant);
}

void tenants_put(struct fabric *fabric, const struct fabric_tenant *tenant)
{
    struct fabric_tenant *row = row_new(sizeof(*row));
    row->pkey = tenant->pkey;
    row->n_ports = tenant->n_ports;
    row->mtu = tenant->mtu;
    row->rate = tenant->rate;
    row->sl = tenant->sl;
    snprintf(row->name, sizeof(row->name), "%s", tenant->name);
    put_partition(fabric, table_put(&fabric->tenants, row->pkey, row));
}

void tenants_delete(struct fabric *fabric, uint16_t pkey)
{
    table_remove(&fabric->tenants, pkey);
    table_remove(&fabric->partitions, pkey);
}

static void count_port(struct fabric *fabric, uint16_t pkey, int change)
{
    struct fabric_tenant *tenant = table_edit(&fabric->tenants, pkey);
    if (tenant != NULL) {
        tenant->n_ports += change;
        put_group(fabric, tenant);
    }
}

void tenants_assign(struct fabric *fabric, uint64_t guid, uint16_t pkey)
{
    if (tenants_key_of(fabric, guid) == pkey) {
        return;
    }
    count_port(fabric, tenants_key_of(fabric, guid), -1);
    count_port(fabric, pkey, 1);
    table_remove(&fabric->tenant_ports, guid);
    if (pkey != 0) {
        struct fabric_tenant_port *row = table_add(&fabric->tenant_ports, guid, sizeof(*row));
        row->pkey = pkey;
    }
}

void tenants_share(struct fabric *fabric, uint64_t guid, bool is_shared)
{
    if (!is_shared) {
        table_remove(&fabric->shared_ports, guid);
    } else if (!tenants_is_service(fabric, guid)) {
        table_add(&fabric->shared_ports, guid, sizeof(struct fabric_shared_port));
    }
}

/* From the top down, since the file's rules without a key take the lowest. */
uint16_t tenants_take_key(struct fabric *fabric)
{
    uint8_t in_use[KEYS_SIZE] = {0};
    TABLE_FOREACH (struct fabric_pkeys, row, fabric->pkeys) {
        struct fabric_keys keys = fabric_keys(row);
        for (size_t i = 0; i < keys.count; i++) {
            bits_set(in_use, keys.keys[i] & MAD_PKEY_DEFAULT);
        }
    }
    TABLE_FOREACH (struct fabric_removal, row, fabric->removals) {
        for (size_t i = 0; i < removals_keys(row).count; i++) {
            bits_set(in_use, row->keys[i] & MAD_PKEY_DEFAULT);
        }
    }
    const struct fabric_tenancy *old = table_get(fabric->tenancy, 0);
    uint16_t pkey = old != NULL ? old->last_pkey & MAD_PKEY_DEFAULT : 0;
    for (unsigned tries = 1; tries < MAD_PKEY_DEFAULT; tries++) {
        pkey = pkey > 1 ? pkey - 1 : MAD_PKEY_DEFAULT - 1;
        if (!bits_get(in_use, pkey) && fabric_partition(fabric, pkey) == NULL) {
            struct fabric_tenancy *row = table_put(&fabric->tenancy, 0, row_new(sizeof(*row)));
            return row->last_pkey = pkey;
        }
    }
    return 0;
}

int tenants_restore(const struct partitions *partitions, struct source *source,
                    struct fabric *fabric)
{
    for (size_t i = 0; fabric->tenants != NULL && i < partitions->n_rules; i++) {
        const struct fabric_tenant *tenant = table_get(fabric->tenants, partitions->rules[i].pkey);
        if (tenant != NULL) {
            return source_fail(source, partitions->rules[i].at,
                               "the key 0x%04x belongs to tenant %s, which only qsmctl tenant "
                               "changes",
                               partitions->rules[i].pkey, tenant->name);
        }
    }
    TABLE_FOREACH (struct fabric_tenant, tenant, fabric->tenants) {
        put_partition(fabric, tenant);
    }
    return 0;
}

static void add_port(struct host_ports *ports, uint64_t guid)
{
    bool is_new = guid != 0 && ports->count < INVENTORY_MAX_PORTS;
    for (size_t i = 0; i < ports->count; i++) {
        is_new &= ports->guids[i] != guid;
    }
    if (is_new) {
        ports->guids[ports->count++] = guid;
    }
}

struct host_ports tenants_host_of(const struct fabric *fabric, uint64_t guid)
{
    const char *name = inventory_name_of(fabric, guid);
    const struct fabric_address *address = fabric_address(fabric, guid);
    const struct fabric_node *node =
        address != NULL ? fabric_node(fabric, address->node_guid) : NULL;
    struct host_ports ports = inventory_ports(fabric, name != NULL ? name : "");
    add_port(&ports, guid);
    for (unsigned i = 1; node != NULL && i <= node->n_ports; i++) {
        add_port(&ports, node->ports[i].guid);
    }
    return ports;
}

bool tenants_host_lingers(const struct fabric *fabric, uint64_t guid)
{
    uint16_t own = fabric->removals != NULL ? tenants_key_of(fabric, guid) : 0;
    struct host_ports ports = own != 0 ? tenants_host_of(fabric, guid) : (struct host_ports){0};
    for (size_t i = 0; i < ports.count; i++) {
        struct fabric_keys keys = removals_keys(table_get(fabric->removals, ports.guids[i]));
        for (size_t j = 0; j < keys.count; j++) {
            if ((keys.keys[j] & MAD_PKEY_DEFAULT) != own) {
                return true;
            }
        }
    }
    return false;
}

bool tenants_may_reach(const struct fabric *fabric, uint64_t guid)
{
    return tenants_is_service(fabric, guid) || table_get(fabric->members, guid) != NULL ||
           !inventory_is_host_port(fabric, guid);
}

static void note_full_members(const struct grants *grants, uint8_t exposed[KEYS_SIZE])
{
    for (size_t i = 0; i < grants->count; i++) {
        if (grants->list[i].membership > MEMBERSHIP_LIMITED) {
            bits_set(exposed, grants->list[i].pkey);
        }
    }
}

/* The file's partitions in which some host is a full member that is no shared service. */
static void find_exposed(const struct fabric *fabric, uint8_t exposed[KEYS_SIZE])
{
    struct grants grants = {0};
    for (unsigned type = MAD_NODE_ADAPTER; type <= MAD_NODE_ROUTER; type++) {
        if (type != MAD_NODE_SWITCH) {
            grants_for_port(&grants, fabric, 0, type);
            note_full_members(&grants, exposed);
        }
    }
    grants_close(&grants);
    struct grants_cursor cursor = {0};
    for (struct blob_pair pair; grants_next_named(fabric, &cursor, &pair);) {
        uint16_t pkey = grants_key_of(pair.value) & MAD_PKEY_DEFAULT;
        if (grants_membership_of(pair.value) > MEMBERSHIP_LIMITED && !bits_get(exposed, pkey) &&
            !tenants_may_reach(fabric, pair.key)) {
            bits_set(exposed, pkey);
        }
    }
}

bool tenants_are_exposed(const struct fabric *fabric)
{
    uint8_t exposed[KEYS_SIZE] = {0};
    find_exposed(fabric, exposed);
    return !grants_exist(fabric) || bits_get(exposed, MAD_PKEY_DEFAULT);
}

struct check {
    const struct fabric *fabric;
    uint8_t exposed[KEYS_SIZE];
    struct grants grants;
    struct error *error;
    int rc;
};

static void check_port(void *ctx, uint64_t guid, const void *old, const void *new)
{
    struct check *check = ctx;
    const struct fabric *fabric = check->fabric;
    const struct fabric_tenant *tenant = tenants_of(fabric, guid);
    (void)old;
    if (new == NULL || tenant == NULL || check->rc < 0) {
        return;
    }
    grants_for_port(&check->grants, fabric, guid,
                    grants_node_type(fabric, fabric_address(fabric, guid)));
    for (size_t i = 0; check->rc == 0 && i < check->grants.count; i++) {
        const struct grant *grant = &check->grants.list[i];
        bool is_full = grant->membership > MEMBERSHIP_LIMITED && grant->pkey != MAD_PKEY_DEFAULT;
        if (grant->pkey != tenant->pkey && (is_full || bits_get(check->exposed, grant->pkey))) {
            check->rc = error_set(
                check->error, -EPERM,
                "tenant %s would not be isolated: %s (" GUID_FMT ") would be %s partition 0x%04x%s",
                tenant->name, inventory_label(fabric, guid).text, guid,
                is_full ? "a full member of" : "in", grant->pkey,
                is_full ? ". Remove it from that, or make it a limited member"
                        : " with full members that are no shared services. Make those limited, "
                          "or name them with qsmctl tenant share");
        }
    }
}

static void check_host(void *ctx, uint64_t guid, const void *old, const void *new)
{
    struct check *check = ctx;
    const struct fabric *fabric = check->fabric;
    struct host_ports ports =
        new != NULL && check->rc == 0 ? tenants_host_of(fabric, guid) : (struct host_ports){0};
    const struct fabric_tenant *own = NULL;
    bool is_shared = false;
    (void)old;
    for (size_t i = 0; check->rc == 0 && i < ports.count; i++) {
        const struct fabric_tenant *other = tenants_of(fabric, ports.guids[i]);
        own = own != NULL ? own : other;
        is_shared |= tenants_is_service(fabric, ports.guids[i]);
        if (own != NULL && (is_shared || (other != NULL && other != own))) {
            check->rc =
                error_set(check->error, -EINVAL,
                          "%s would have ports in both %s and %s, and a host has one tenant",
                          inventory_label(fabric, guid).text, own->name,
                          is_shared ? "the shared services" : other->name);
        }
    }
}

int tenants_check(const struct fabric *fabric, const struct fabric *old, struct error *error)
{
    if (fabric->tenant_ports != NULL &&
        fabric_settings(old)->enforcement & ~fabric_settings(fabric)->enforcement) {
        return error_set(error, -EPERM,
                         "without part_enforce, a tenant's host could give itself another's key: "
                         "remove the tenants' hosts first");
    }
    if (fabric->tenant_ports == NULL) {
        return 0;
    }
    struct check check = {fabric, .error = error};
    table_diff(old->tenant_ports, fabric->tenant_ports, check_host, &check);
    table_diff(old->shared_ports, fabric->shared_ports, check_host, &check);
    table_diff(old->named_ports, fabric->named_ports, check_host, &check);
    bool is_all = !table_equal(old->grants, fabric->grants) ||
                  !table_equal(old->shared_ports, fabric->shared_ports);
    if (!is_all && old->tenant_ports == fabric->tenant_ports) {
        return check.rc;
    }
    find_exposed(fabric, check.exposed);
    table_diff(is_all ? NULL : old->tenant_ports, fabric->tenant_ports, check_port, &check);
    grants_close(&check.grants);
    return check.rc;
}

static void print_port(const struct fabric *fabric, uint64_t guid, bool is_last, struct buffer *out)
{
    policy_print(out, "\t" GUID_FMT "%c # %s\n", guid, is_last ? ';' : ',',
                 inventory_label(fabric, guid).text);
}

static void print_default(const struct fabric *fabric, const struct table *ports,
                          const char *membership, struct buffer *out)
{
    const struct fabric_partition *partition = fabric_partition(fabric, MAD_PKEY_DEFAULT);
    uint64_t *guids = table_sorted_keys(ports);
    for (size_t i = 0; i < table_count(ports); i++) {
        if (i == 0) { /* A partition's last rule gives its SL. */
            policy_print(out, "Default=0x7fff, sl=%u, defmember=%s:\n",
                         partition != NULL ? partition->sl : 0, membership);
        }
        print_port(fabric, guids[i], i + 1 == table_count(ports), out);
    }
    free(guids);
}

void tenants_print(const struct fabric *fabric, struct buffer *out)
{
    if (fabric->tenants == NULL && fabric->shared_ports == NULL) {
        return;
    }
    struct blob_pair *pairs = xcalloc(table_count(fabric->tenant_ports) + 1, sizeof(*pairs));
    uint64_t *keys = table_sorted_keys(fabric->tenants);
    size_t count = 0;
    TABLE_FOREACH (struct fabric_tenant_port, port, fabric->tenant_ports) {
        pairs[count++] = (struct blob_pair){port->pkey, port->guid};
    }
    qsort(pairs, count, sizeof(*pairs), blob_compare_pairs);
    policy_print(out, TENANTS_BEGIN ": only qsmctl tenant changes these\n");
    print_default(fabric, fabric->shared_ports, "full", out);
    for (size_t i = 0, at = 0; i < table_count(fabric->tenants); i++) {
        const struct fabric_tenant *tenant = table_get(fabric->tenants, keys[i]);
        policy_print(out, "%s=0x%04x, ipoib, indx0, mtu=%u, rate=%u, sl=%u, defmember=full:%s\n",
                     tenant->name, (unsigned)tenant->pkey, tenant->mtu, tenant->rate, tenant->sl,
                     pairs[at].key == tenant->pkey ? "" : ";");
        for (; at < count && pairs[at].key == tenant->pkey; at++) {
            print_port(fabric, pairs[at].value, pairs[at + 1].key != tenant->pkey, out);
        }
    }
    policy_print(out, TENANTS_END "\n");
    free(pairs);
    free(keys);
}

static bool say_the_same(struct span a, struct span b)
{
    for (struct span one, other;;) {
        bool has_one = span_take_line(&a, &one), has_other = span_take_line(&b, &other);
        if (!has_one || !has_other) {
            return has_one == has_other;
        }
        if (one.size != other.size || !bytes_equal(one.at, other.at, one.size)) {
            return false;
        }
    }
}

/* It must begin a line, since hosts choose the descriptions that end an export's lines. */
static char *find_mark(const struct buffer *text, size_t from, const char *mark)
{
    char *start = (char *)text->bytes, *at = start + from;
    while ((at = memmem(at, start + text->size - at, mark, strlen(mark))) != NULL && at > start &&
           at[-1] != '\n' && at[-1] != '\r') {
        at++;
    }
    return at;
}

bool tenants_strip(const struct fabric *fabric, struct buffer *text)
{
    /* A cluster that has never had tenants takes another's as plain partitions. */
    if (text->size == 0 ||
        (fabric->tenancy == NULL && fabric->tenants == NULL && fabric->shared_ports == NULL)) {
        return true;
    }
    char *begin = find_mark(text, 0, TENANTS_BEGIN);
    char *end = begin != NULL ? find_mark(text, begin - (char *)text->bytes, TENANTS_END) : NULL;
    if (end == NULL) {
        return true;
    }
    struct buffer own = {0};
    tenants_print(fabric, &own);
    bool is_same = say_the_same((struct span){begin, end - begin},
                                (struct span){own.size > 0 ? (char *)own.bytes : "", own.size});
    for (char *at = begin; at < end; at++) {
        *at = *at == '\n' || *at == '\r' ? *at : ' ';
    }
    buffer_close(&own);
    return is_same;
}
