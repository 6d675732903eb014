#include "sa/ledger.h"

#include "base/util.h"
#include "sa/allowance.h"
#include "sa/limits.h"

static struct table **table_of(struct fabric *fabric, enum sa_table table)
{
    struct table **tables[SA_TABLES] = {&fabric->groups, &fabric->memberships, &fabric->services,
                                        &fabric->subscriptions, &fabric->aliases};
    return tables[table];
}

/* A view, which owns nothing: 'rest' with our tables from 'ours'. */
static struct fabric overlay(struct fabric rest, struct fabric ours)
{
    for (enum sa_table table = 0; table < SA_TABLES; table++) {
        *table_of(&rest, table) = *table_of(&ours, table);
    }
    return rest;
}

size_t sa_ledger_count(const struct sa_ledger *ledger, enum sa_tally tally, uint64_t key)
{
    return sa_count(ledger->tallies[tally], key);
}

static void add(struct sa_ledger *ledger, enum sa_tally tally, uint64_t key, int amount)
{
    sa_count_add(&ledger->tallies[tally], key, amount);
}

/* In a change of several rows, another may have taken the key before this one lets go of it. */
static void index_row(struct table **index, uint64_t key, const void *row, int sign)
{
    if (sign > 0) {
        table_put(index, key, row_share(row));
    } else if (row_equal(table_get(*index, key), row)) {
        table_remove(index, key);
    }
}

bool sa_is_solicited_node(const uint8_t mgid[MAD_GID_SIZE])
{
    /* ff12:601b:PPPP::1:ffXX:XXXX (RFC 4391, section 4). */
    return (mad_gid_prefix(mgid) & UINT64_C(0xffffffff0000ffff)) == UINT64_C(0xff12601b00000000) &&
           mad_gid_guid(mgid) >> 24 == 0x1ff;
}

static void tally_row(struct sa_ledger *ledger, enum sa_table table, const void *row, int sign)
{
    if (row == NULL) {
        return;
    }
    if (table == SA_GROUPS) {
        const struct fabric_group *group = row;
        add(ledger, SA_GROUPS_BY_MLID, group->mlid, sign);
        if (sign < 0 && sa_ledger_count(ledger, SA_GROUPS_BY_MLID, group->mlid) == 0) {
            ledger->n_taken = MIN(ledger->n_taken, (unsigned)group->mlid - FABRIC_MLID_FIRST);
        }
        if (!sa_is_solicited_node(group->mgid)) {
            add(ledger, SA_MLIDS_BY_REGISTRAR, group->registrar, sign);
        }
    } else if (table == SA_MEMBERSHIPS) {
        const struct fabric_membership *member = row;
        add(ledger, SA_JOINS_BY_REGISTRAR, member->registrar, sign);
        add(ledger, SA_JOINS_BY_GUID, member->guid, sign);
        add(ledger, SA_MEMBERS_BY_GROUP, member->group_id, sign);
        if (member->join_state & FABRIC_JOIN_KEEPS_GROUP) {
            add(ledger, SA_KEEPERS_BY_GROUP, member->group_id, sign);
        } else {
            index_row(&ledger->guests, member->id, row, sign);
        }
    } else if (table == SA_SERVICES) {
        const struct fabric_service *service = row;
        add(ledger, SA_SERVICES_BY_REGISTRAR, service->registrar, sign);
    } else if (table == SA_SUBSCRIPTIONS) {
        const struct fabric_subscription *subscription = row;
        add(ledger, SA_SUBSCRIPTIONS_BY_PORT, subscription->port_guid, sign);
    } else {
        const struct fabric_alias *alias = row;
        index_row(&ledger->slots, fabric_port_key(alias->port_guid, alias->index), row, sign);
    }
}

struct recount {
    struct sa_ledger *ledger;
    enum sa_table table;
};

static void recount(void *ctx, uint64_t key, const void *old, const void *new)
{
    const struct recount *at = ctx;
    (void)key;
    tally_row(at->ledger, at->table, new, 1);
    tally_row(at->ledger, at->table, old, -1);
}

void sa_ledger_close(struct sa_ledger *ledger)
{
    fabric_close(&ledger->draft);
    fabric_close(&ledger->base);
    table_free(ledger->guests);
    table_free(ledger->slots);
    table_free(ledger->put_us);
    sa_renewals_close(&ledger->renewals);
    for (size_t i = 0; i < SA_TALLIES; i++) {
        table_free(ledger->tallies[i]);
    }
}

static void rebase(struct sa_ledger *ledger)
{
    struct fabric ours = overlay((struct fabric){0}, ledger->draft);
    fabric_assign(&ledger->base, &ours);
}

bool sa_ledger_follow(struct sa_ledger *ledger, size_t *budget)
{
    const struct replica *replica = ledger->replica;
    if (ledger->committed_edits < ledger->proposed_edits &&
        replica->committed(replica->ctx, ledger->ticket)) {
        ledger->committed_edits = ledger->proposed_edits;
    }
    bool is_settled = ledger->committed_edits == ledger->edits;
    struct fabric next = is_settled ? *replica->state : overlay(*replica->state, ledger->draft);
    if (bytes_equal(&next, &ledger->draft, sizeof(next))) {
        return true;
    }
    for (enum sa_table table = 0; table < SA_TABLES; table++) {
        if (!table_approach(table_of(&ledger->draft, table), *table_of(&next, table), budget,
                            recount, &(struct recount){ledger, table})) {
            return false;
        }
    }
    if (next.nodes != ledger->draft.nodes) {
        ledger->n_mlids = 0;
    }
    fabric_assign(&ledger->draft, &next);
    if (is_settled) {
        rebase(ledger);
    }
    return true;
}

void sa_ledger_propose(struct sa_ledger *ledger)
{
    if (ledger->committed_edits < ledger->proposed_edits ||
        ledger->proposed_edits == ledger->edits) {
        return;
    }
    /* The upkeep says in which stored format the rows are written. */
    struct fabric rest = {.upkeep = ledger->draft.upkeep};
    struct fabric base = overlay(rest, ledger->base), next = overlay(rest, ledger->draft);
    ledger->ticket = ledger->replica->propose(ledger->replica->ctx, &base, &next);
    ledger->proposed_edits = ledger->edits;
    rebase(ledger);
}

void sa_ledger_forget(struct sa_ledger *ledger)
{
    ledger->committed_edits = ledger->proposed_edits = ledger->edits;
    sa_renewals_close(&ledger->renewals);
    rebase(ledger);
}

/* Returns false if 'row', which may be NULL, is what the table has already. */
static bool begin_edit(struct sa_ledger *ledger, enum sa_table table, uint64_t key, const void *row)
{
    const void *old = table_get(*table_of(&ledger->draft, table), key);
    if (row_equal(old, row)) {
        return false;
    }
    recount(&(struct recount){ledger, table}, key, old, row);
    ledger->edits++;
    return true;
}

void sa_ledger_put(struct sa_ledger *ledger, enum sa_table table, void *row)
{
    uint64_t key = *(const uint64_t *)row;
    *(uint64_t *)table_put(&ledger->put_us, key, row_new(sizeof(uint64_t))) = ledger->now_us;
    if (begin_edit(ledger, table, key, row)) {
        table_put(table_of(&ledger->draft, table), key, row);
    } else {
        row_free(row);
    }
}

void sa_ledger_remove(struct sa_ledger *ledger, enum sa_table table, uint64_t key)
{
    table_remove(&ledger->put_us, key);
    if (begin_edit(ledger, table, key, NULL)) {
        table_remove(table_of(&ledger->draft, table), key);
    }
}

bool sa_ledger_prune(struct sa_ledger *ledger, enum sa_table table, sa_stale_fn *is_stale,
                     const void *ctx, struct sa_scan *scan, size_t *budget)
{
    const void *row;
    while ((row = sa_scan_next(scan, *table_of(&ledger->draft, table), budget)) != NULL) {
        if (is_stale(ledger, row, ctx)) {
            sa_ledger_remove(ledger, table, scan->at.key);
        }
    }
    return sa_scan_has_ended(scan);
}

void sa_ledger_end_group(struct sa_ledger *ledger, uint64_t id)
{
    sa_ledger_remove(ledger, SA_GROUPS, id);
    if (sa_ledger_count(ledger, SA_MEMBERS_BY_GROUP, id) == 0) {
        return;
    }
    struct table *guests = table_share(ledger->guests);
    TABLE_FOREACH (struct fabric_membership, guest, guests) {
        if (guest->group_id == id) {
            sa_ledger_remove(ledger, SA_MEMBERSHIPS, guest->id);
        }
    }
    table_free(guests);
}

uint64_t sa_ledger_alias(const struct sa_ledger *ledger, uint64_t port_guid, unsigned index)
{
    const struct fabric_alias *alias = table_get(ledger->slots, fabric_port_key(port_guid, index));
    return alias != NULL && alias->port_guid == port_guid ? alias->guid : 0;
}

unsigned sa_ledger_mlids(struct sa_ledger *ledger)
{
    if (ledger->n_mlids == 0) {
        ledger->n_mlids = SA_MAX_MLIDS;
        TABLE_FOREACH (struct fabric_node, node, ledger->draft.nodes) {
            /* Multicast is optional, and a switch without it must not forbid it to the rest. */
            if (fabric_is_switch(node) && node->switch_info.multicast_cap != 0) {
                ledger->n_mlids = MIN(ledger->n_mlids, node->switch_info.multicast_cap);
            }
        }
    }
    return ledger->n_mlids;
}

uint16_t sa_ledger_free_mlid(struct sa_ledger *ledger)
{
    for (; ledger->n_taken < sa_ledger_mlids(ledger); ledger->n_taken++) {
        if (sa_ledger_count(ledger, SA_GROUPS_BY_MLID, FABRIC_MLID_FIRST + ledger->n_taken) == 0) {
            return FABRIC_MLID_FIRST + ledger->n_taken;
        }
    }
    return 0;
}
