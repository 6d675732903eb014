/* GUIDInfoRecord: a port's GUID and its aliases, in blocks of eight (IBA 15.2.5.18). */
#include "base/log.h"
#include "base/rng.h"
#include "sa/ledger.h"
#include "sa/types.h"

enum { LID, BLOCK, FIRST_GUID = 4, BLOCK_SIZE = 8, MAX_GUIDS = 256 };

/* The OpenFabrics OUI, under which OpenSM assigns aliases too. */
#define ASSIGNED_GUIDS UINT64_C(0x0014050000000000)

struct guids {
    uint64_t at[MAX_GUIDS];
};

/* The aliases by port GUID, as struct guids: of one port, or with zero of all. */
static struct table *index_aliases(const struct fabric *fabric, uint64_t port_guid)
{
    struct table *index = NULL;
    TABLE_FOREACH (struct fabric_alias, alias, fabric->aliases) {
        if (port_guid == 0 || alias->port_guid == port_guid) {
            struct guids *guids = table_obtain(&index, alias->port_guid, sizeof(*guids));
            guids->at[alias->index] = alias->guid;
        }
    }
    return index;
}

static struct guids guids_of(const struct table *index, const struct fabric_port *port)
{
    const struct guids *aliases = table_get(index, port->guid);
    struct guids guids = aliases != NULL ? *aliases : (struct guids){0};
    guids.at[0] = port->guid;
    return guids;
}

static void encode_block(const struct sa_port *end, unsigned block, const struct guids *guids,
                         uint8_t *wire)
{
    mad_guid_info_record_encode(
        &(struct mad_guid_info_record){.lid = end->address->lid, .block = block}, wire);
    for (size_t i = 0; i < BLOCK_SIZE; i++) {
        const struct mad_field *field = &mad_guid_info_record_layout.fields[FIRST_GUID + i];
        mad_set_bits(wire, field->first_bit, field->bits, guids->at[block * BLOCK_SIZE + i]);
    }
}

static void offer_blocks(struct sa_query *query, const struct sa_port *end, const void *index)
{
    struct guids guids = guids_of(index, end->port);
    for (unsigned block = 0; block * BLOCK_SIZE < end->port->info.guid_cap; block++) {
        uint8_t wire[MAD_SA_DATA_SIZE];
        encode_block(end, block, &guids, wire);
        sa_offer(query, wire);
    }
}

static enum sa_status find(struct sa_query *query)
{
    struct sa_port named = sa_port_of_lid(query->fabric, sa_field(query, LID));
    struct table *index = index_aliases(query->fabric, sa_names_lid(query) ? named.guid : 0);
    sa_each_port(query, offer_blocks, index);
    table_free(index);
    return SA_OK;
}

static bool is_taken(const struct fabric *fabric, uint64_t guid)
{
    return fabric_address(fabric, guid) != NULL || table_get(fabric->aliases, guid) != NULL;
}

/* Follows from the port and the slot, so a virtual function gets the same one after a reboot. */
static uint64_t assign_guid(const struct fabric *fabric, uint64_t port_guid, unsigned index)
{
    struct rng rng = {rng_mix(port_guid) + index};
    uint64_t guid;
    do {
        guid = ASSIGNED_GUIDS | (uint32_t)rng_next(&rng);
    } while (is_taken(fabric, guid));
    return guid;
}

/* What a slot that holds 'old' is to hold. A GUID that is taken leaves it as it is. */
static uint64_t wanted_guid(const struct sa_query *query, uint64_t port_guid, unsigned index,
                            uint64_t old)
{
    uint64_t asked = sa_field(query, FIRST_GUID + index % BLOCK_SIZE);
    if (query->header.method == UMAD_SA_METHOD_DELETE) {
        return 0;
    }
    if (asked == 0) {
        return old != 0 ? old : assign_guid(query->fabric, port_guid, index);
    }
    return is_taken(query->fabric, asked) ? old : asked;
}

static enum sa_status check_change(struct sa_query *query, const struct sa_port *end)
{
    if (!sa_has(query, LID) || !sa_has(query, BLOCK)) {
        return sa_refuse(query, SA_INSUFFICIENT, "it lacks the LID or the block number");
    }
    if (end->port == NULL || !sa_sees_port(query, end->port) ||
        sa_field(query, BLOCK) * BLOCK_SIZE >= end->port->info.guid_cap) {
        return SA_NO_RECORDS;
    }
    if (end->port != query->requester && query->trust != SA_TRUSTED) {
        return sa_refuse(query, SA_DENIED, "the aliases of port " GUID_FMT " are not its own",
                         end->guid);
    }
    if (sa_field(query, BLOCK) == 0 && sa_has(query, FIRST_GUID)) {
        return sa_refuse(query, SA_INVALID, "a port's own GUID cannot be changed");
    }
    return SA_OK;
}

static void put_alias(struct sa_ledger *ledger, uint64_t guid, uint64_t port_guid, unsigned index)
{
    struct fabric_alias *alias = row_new(sizeof(*alias));
    alias->guid = guid;
    alias->port_guid = port_guid;
    alias->index = index;
    sa_ledger_put(ledger, SA_ALIASES, alias);
}

static enum sa_status change(struct sa_query *query, struct sa_ledger *ledger)
{
    struct sa_port end = sa_port_of_lid(query->fabric, sa_field(query, LID));
    enum sa_status status = check_change(query, &end);
    if (status != SA_OK) {
        return status;
    }
    struct guids guids = {{end.guid}};
    unsigned first = sa_field(query, BLOCK) * BLOCK_SIZE;
    unsigned last = MIN(first + BLOCK_SIZE, end.port->info.guid_cap);
    for (unsigned i = MAX(first, 1); i < last; i++) {
        uint64_t old = guids.at[i] = sa_ledger_alias(ledger, end.guid, i);
        if (sa_has(query, FIRST_GUID + i - first) && wanted_guid(query, end.guid, i, old) != old &&
            sa_ledger_count(ledger, SA_JOINS_BY_GUID, old) > 0) {
            return sa_refuse(query, SA_DENIED, "alias " GUID_FMT " is in a multicast group", old);
        }
    }
    for (unsigned i = first; i < last; i++) {
        uint64_t old = guids.at[i];
        guids.at[i] =
            sa_has(query, FIRST_GUID + i - first) ? wanted_guid(query, end.guid, i, old) : old;
        if (guids.at[i] != old) {
            sa_ledger_remove(ledger, SA_ALIASES, old);
        }
        if (sa_has(query, FIRST_GUID + i - first) && guids.at[i] != 0) {
            put_alias(ledger, guids.at[i], end.guid, i);
        }
    }
    uint8_t wire[MAD_SA_DATA_SIZE];
    encode_block(&end, first / BLOCK_SIZE, &guids, wire);
    sa_add(query, wire);
    return SA_OK;
}

const struct sa_record_type sa_guid_info_record = {
    .attribute = UMAD_SA_ATTR_GUID_INFO_REC,
    .layout = &mad_guid_info_record_layout,
    .find = find,
    .set = change,
    .remove = change,
};
