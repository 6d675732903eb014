/*
 * Writes the blocks of P_Key tables that differ: an end port's, and its switch port's. One phase
 * takes keys away everywhere, and only the next gives any, so that no two ports can talk on the way
 * from one policy to another unless one of the two lets them. In between, the removals that
 * have taken effect are struck out, and a host that has one left gets no tenant's key on any port.
 */
#include "fabric/path.h"
#include "fabric/removals.h"
#include "policy/hold.h"
#include "policy/tenants.h"
#include "sm/install.h"

/* A table, and how it is to change. */
struct change {
    struct fabric_keys installed, wanted;
    bool is_unknown;  /* Then 'installed' means nothing, and all of it is written. */
    bool is_doubtful; /* An earlier Set may have been lost, so all of it is written each time. */
    size_t capacity;
    uint16_t tenant;
};

static bool has_old_removal(const struct master *master, uint64_t guid)
{
    return table_get(master->round.before.removals, guid) != NULL && !master->degraded;
}

/* 'port' is an end port, or the switch port that faces one. */
static struct change change_of(const struct master *master, const struct fabric_port *port)
{
    const struct round *round = &master->round;
    const struct fabric_port *end =
        fabric_is_end_port(port) ? port : fabric_peer(&round->draft, port);
    const struct fabric_node *node = fabric_node_of(port);
    const struct finding *finding =
        table_get(round->findings, fabric_port_key(end->node_guid, end->number));
    /* A port that was not read has what was wanted until now. */
    const struct fabric_pkeys *old =
        table_get(port == end ? round->before.pkeys : round->before.switch_pkeys, end->guid);
    const struct fabric_pkeys *new =
        table_get(port == end ? round->draft.pkeys : round->draft.switch_pkeys, end->guid);
    struct change change = {fabric_keys(old), fabric_keys(new),
                            .capacity = port == end ? node->partition_cap
                                                    : node->switch_info.enforcement_cap,
                            .tenant = tenants_key_of(&round->draft, end->guid)};
    if (finding != NULL && port == end) {
        change.installed = (struct fabric_keys){finding->keys, finding->n_keys};
    } else if (finding != NULL && finding->has_switch_keys) {
        change.installed =
            (struct fabric_keys){finding->keys + finding->n_keys, finding->n_switch_keys};
    } else if (port != end && (finding != NULL || old == NULL)) {
        change.installed = change.wanted;
        change.is_unknown = new != NULL;
    }
    /* A host that keeps silent must not keep its keys by that. */
    change.is_doubtful = port != end && (finding == NULL || !finding->has_switch_keys) &&
                         has_old_removal(master, end->guid);
    return change;
}

/* What remains of an installed key once all that is not wanted has been taken away. */
static uint16_t remainder_of(uint16_t key, struct fabric_keys wanted)
{
    return key & (fabric_key_in(wanted, key) & MAD_PKEY_FULL ? UINT16_MAX
                  : fabric_key_in(wanted, key) != 0          ? MAD_PKEY_DEFAULT
                                                             : 0);
}

/* WITHHELD takes the place of WANTED_KEYS, and lacks the key of the port's tenant. */
enum stage { INSTALLED, NARROWED, WANTED_KEYS, WITHHELD };

static void copy_block(const struct change *change, enum stage stage, size_t block,
                       uint16_t out[MAD_PKEY_BLOCK_SIZE])
{
    bool withholds = stage == WITHHELD || (stage == NARROWED && change->is_doubtful);
    struct fabric_keys keys = stage >= WANTED_KEYS ? change->wanted : change->installed;
    for (size_t i = 0, index = block * MAD_PKEY_BLOCK_SIZE; i < MAD_PKEY_BLOCK_SIZE; i++, index++) {
        out[i] = index < MIN(keys.count, change->capacity) ? keys.keys[index] : 0;
        out[i] = stage == NARROWED && out[i] != 0 ? remainder_of(out[i], change->wanted) : out[i];
        out[i] = withholds && (out[i] & MAD_PKEY_DEFAULT) == change->tenant ? 0 : out[i];
    }
}

static void fill(const struct device *device, const struct request *request, enum stage stage,
                 uint8_t *data)
{
    struct change change = change_of(device->master, install_subject(request));
    uint16_t block[MAD_PKEY_BLOCK_SIZE];
    copy_block(&change, stage, request->modifier & 0xFFFF, block);
    mad_pkey_block_encode(block, data);
}

static void fill_narrowed(void *owner, const struct request *request, uint8_t *data)
{
    fill(owner, request, NARROWED, data);
}

static void fill_wanted(void *owner, const struct request *request, uint8_t *data)
{
    fill(owner, request, WANTED_KEYS, data);
}

static void fill_withheld(void *owner, const struct request *request, uint8_t *data)
{
    fill(owner, request, WITHHELD, data);
}

static void keep_removal(struct round *round, uint64_t guid)
{
    const struct fabric_removal *removal = table_get(round->base.removals, guid);
    if (removal != NULL) {
        table_put(&round->draft.removals, guid, row_share(removal));
    }
}

/* The answer to a Set shows what the device has kept. */
static bool shows_unwanted_key(const struct master *master, const struct request *request,
                               const struct answer *answer)
{
    struct change change = change_of(master, install_subject(request));
    uint16_t block[MAD_PKEY_BLOCK_SIZE];
    size_t first = (size_t)(request->modifier & 0xFFFF) * MAD_PKEY_BLOCK_SIZE;
    mad_pkey_block_decode(answer->data, block);
    for (size_t i = 0; i < MAD_PKEY_BLOCK_SIZE && first + i < change.capacity; i++) {
        if (block[i] & MAD_PKEY_DEFAULT && remainder_of(block[i], change.wanted) != block[i]) {
            return true;
        }
    }
    return false;
}

static void done(void *owner, const struct request *request, const struct answer *answer)
{
    const struct fabric_port *port = install_subject(request);
    struct master *master = ((struct device *)owner)->master;
    struct round *round = &master->round;
    const struct fabric_port *end =
        fabric_is_end_port(port) ? port : fabric_peer(&round->draft, port);
    if (install_succeeded(request, answer) && (table_get(round->base.removals, end->guid) == NULL ||
                                               !shows_unwanted_key(master, request, answer))) {
        return;
    }
    round_leave(round, end->node_guid);
    if (port != end && request->operation->fill == fill_narrowed) {
        keep_removal(round, end->guid);
    }
}

/* Brings a table to 'stage' from the one before. */
static void write_table(struct master *master, const struct fabric_port *port, enum stage stage)
{
    static const struct operation sets[] = {
        [NARROWED] = {UMAD_METHOD_SET, UMAD_SM_ATTR_PKEY_TABLE, fill_narrowed, done},
        [WANTED_KEYS] = {UMAD_METHOD_SET, UMAD_SM_ATTR_PKEY_TABLE, fill_wanted, done},
        [WITHHELD] = {UMAD_METHOD_SET, UMAD_SM_ATTR_PKEY_TABLE, fill_withheld, done},
    };
    struct change change = change_of(master, port);
    bool is_whole = change.is_doubtful || (change.is_unknown && stage != NARROWED);
    if (!is_whole && change.installed.keys == change.wanted.keys) {
        return;
    }
    size_t count = is_whole ? SIZE_MAX : MAX(change.wanted.count, change.installed.count);
    /* From the end, so that a key which has to leave index 0 is in its new place first. */
    for (size_t block = howmany(MIN(count, change.capacity), MAD_PKEY_BLOCK_SIZE); block-- > 0;) {
        uint16_t old[MAD_PKEY_BLOCK_SIZE];
        uint16_t new[MAD_PKEY_BLOCK_SIZE];
        copy_block(&change, stage == NARROWED ? INSTALLED : NARROWED, block, old);
        copy_block(&change, stage, block, new);
        if (is_whole || memcmp(old, new, sizeof(old)) != 0) {
            install_set(master, &sets[stage], port,
                        (fabric_is_end_port(port) ? 0 : port->number << 16) | block);
        }
    }
}

static const struct fabric_port *switch_port_of(const struct round *round,
                                                const struct fabric_port *port)
{
    const struct fabric_port *facing = fabric_peer(&round->draft, port);
    return facing != NULL && !fabric_is_end_port(facing) ? facing : NULL;
}

/* Nobody knows what a port that has been mute since a hold began is running with. */
static bool needs_nothing(const struct round *round, const struct fabric_port *port)
{
    return table_get(round->findings, fabric_port_key(port->node_guid, port->number)) == NULL &&
           ((round->before.pkeys == round->draft.pkeys &&
             round->before.switch_pkeys == round->draft.switch_pkeys &&
             table_get(round->before.removals, port->guid) == NULL) ||
            (round->draft.hold != NULL && hold_is_unread(&round->draft, port->guid)));
}

static void write_tables(struct master *master, const struct fabric_port *port, enum stage stage)
{
    const struct fabric_port *facing = switch_port_of(&master->round, port);
    write_table(master, port, stage);
    if (facing != NULL) {
        write_table(master, facing, stage);
    }
}

static bool are_same(struct fabric_keys a, struct fabric_keys b)
{
    return a.count == b.count &&
           (a.count == 0 || bytes_equal(a.keys, b.keys, a.count * sizeof(a.keys[0])));
}

/* Whether a known port's table is neither what it was given nor what a reset leaves. */
static bool was_altered(const struct round *round, const struct fabric_port *port)
{
    const struct finding *finding =
        table_get(round->findings, fabric_port_key(port->node_guid, port->number));
    if (finding == NULL || fabric_node_of(port)->partition_cap == 0 ||
        fabric_port_of(&round->before, port->guid) == NULL ||
        table_get(round->before.work, port->node_guid) != NULL) {
        return false;
    }
    struct fabric_keys found = {finding->keys, finding->n_keys};
    return !are_same(found, fabric_keys(table_get(round->before.pkeys, port->guid))) &&
           (finding->running || !are_same(found, fabric_keys(NULL)));
}

/* Whoever has altered one table has probably altered others, and periodic checks would take minutes
 * to reach them. A round that has read nearly every port starts no other, so that a table which
 * never keeps its keys cannot keep the master busy. */
static void doubt_all_tables(struct master *master, const struct fabric_port *port)
{
    const struct round *round = &master->round;
    if (table_count(master->wishes.work) >= table_count(round->draft.routes) ||
        table_count(round->findings) * 10 >= table_count(round->draft.nodes) * 9) {
        return;
    }
    master_warn(master, "the P_Key table of " GUID_FMT " was altered: reading all others",
                port->guid);
    TABLE_FOREACH (struct fabric_routes, routes, round->draft.routes) {
        fabric_edit_work(&master->wishes, routes->guid);
    }
    master->wants_round = true;
}

static void take_keys(struct device *device, const struct fabric_port *port)
{
    struct master *master = device->master;
    struct round *round = &master->round;
    if (needs_nothing(round, port)) {
        return;
    }
    if (!round->install.rehearsing && was_altered(round, port)) {
        doubt_all_tables(master, port);
    }
    /* Whatever goes wrong from here on puts it back. */
    if (!round->install.rehearsing && !master->degraded) {
        table_remove(&round->draft.removals, port->guid);
    }
    write_tables(master, port, NARROWED);
}

/* Whether the switch port alone keeps the host to its table, once that has been narrowed. */
static bool is_held_by_switch(const struct master *master, const struct fabric_port *port)
{
    const struct fabric_port *facing = switch_port_of(&master->round, port);
    if (facing == NULL || !facing->info.enforce_inbound || !facing->info.enforce_outbound) {
        return false;
    }
    struct change change = change_of(master, facing);
    return change.capacity > 0 && (change.is_doubtful || !change.is_unknown);
}

static void review_removal(struct device *device, const struct fabric_port *port)
{
    struct round *round = &device->master->round;
    if (table_get(round->base.removals, port->guid) != NULL &&
        (device->visit.lost || (table_get(round->left.work, port->node_guid) != NULL &&
                                !is_held_by_switch(device->master, port)))) {
        keep_removal(round, port->guid);
        round_leave(round, port->node_guid);
    }
}

static bool lacks_tenants_key(const struct master *master, const struct fabric_port *port)
{
    struct change change = change_of(master, port);
    return change.capacity > 0 && (change.is_unknown || change.is_doubtful ||
                                   fabric_key_in(change.installed, change.tenant) == 0);
}

/* Whether the port is to get its tenant's key, and its host may still reach others. */
static bool must_wait(const struct master *master, const struct fabric_port *port)
{
    const struct round *round = &master->round;
    if (round->install.rehearsing || !tenants_host_lingers(&round->draft, port->guid)) {
        return false;
    }
    const struct fabric_port *facing = switch_port_of(round, port);
    bool was_read =
        table_get(round->findings, fabric_port_key(port->node_guid, port->number)) != NULL;
    return lacks_tenants_key(master, port) ||
           (facing != NULL && lacks_tenants_key(master, facing)) ||
           (!was_read && table_get(round->before.work, port->node_guid) != NULL);
}

static void give_keys(struct device *device, const struct fabric_port *port)
{
    struct master *master = device->master;
    if (needs_nothing(&master->round, port)) {
        return;
    }
    bool waits = must_wait(master, port);
    write_tables(master, port, waits ? WITHHELD : WANTED_KEYS);
    if (waits) {
        round_leave(&master->round, port->node_guid);
    }
}

void install_take_pkeys(struct device *device)
{
    install_each_end_port(device, take_keys);
}

void install_review_removals(struct device *device)
{
    if (device->master->round.base.removals != NULL) {
        install_each_end_port(device, review_removal);
    }
}

void install_give_pkeys(struct device *device)
{
    install_each_end_port(device, give_keys);
}
