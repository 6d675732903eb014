/*
 * Writes the blocks of P_Key tables that differ: an end port's, and its switch port's. One phase
 * takes keys away everywhere, and only the next gives any, so that no two ports can talk on the way
 * from one policy to another unless one of the two lets them.
 */
#include "fabric/path.h"
#include "policy/hold.h"
#include "sm/install.h"

/* A table, and how it is to change. */
struct change {
    struct fabric_keys installed, wanted;
    bool is_unknown; /* Then 'installed' means nothing, and all of it is written. */
    size_t capacity;
};

/* 'port' is an end port, or the switch port that faces one. */
static struct change change_of(const struct round *round, const struct fabric_port *port)
{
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
                                                    : node->switch_info.enforcement_cap};
    if (finding != NULL && port == end) {
        change.installed = (struct fabric_keys){finding->keys, finding->n_keys};
    } else if (finding != NULL && finding->has_switch_keys) {
        change.installed =
            (struct fabric_keys){finding->keys + finding->n_keys, finding->n_switch_keys};
    } else if (port != end && (finding != NULL || old == NULL)) {
        change.installed = change.wanted;
        change.is_unknown = new != NULL;
    }
    return change;
}

/* What remains of an installed key once all that is not wanted has been taken away. */
static uint16_t remainder_of(uint16_t key, struct fabric_keys wanted)
{
    return key & (fabric_key_in(wanted, key) & MAD_PKEY_FULL ? UINT16_MAX
                  : fabric_key_in(wanted, key) != 0          ? MAD_PKEY_DEFAULT
                                                             : 0);
}

enum stage { INSTALLED, NARROWED, WANTED_KEYS };

static void copy_block(const struct change *change, enum stage stage, size_t block,
                       uint16_t out[MAD_PKEY_BLOCK_SIZE])
{
    struct fabric_keys keys = stage == WANTED_KEYS ? change->wanted : change->installed;
    for (size_t i = 0, index = block * MAD_PKEY_BLOCK_SIZE; i < MAD_PKEY_BLOCK_SIZE; i++, index++) {
        out[i] = index < MIN(keys.count, change->capacity) ? keys.keys[index] : 0;
        out[i] = stage == NARROWED && out[i] != 0 ? remainder_of(out[i], change->wanted) : out[i];
    }
}

static void fill(const struct device *device, const struct request *request, enum stage stage,
                 uint8_t *data)
{
    struct change change = change_of(&device->master->round, install_subject(request));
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

static void done(void *owner, const struct request *request, const struct answer *answer)
{
    const struct fabric_port *port = install_subject(request);
    struct round *round = &((struct device *)owner)->master->round;
    if (!install_succeeded(request, answer) && !fabric_is_end_port(port)) {
        round_leave(round, port->peer_guid);
    }
}

/* Brings a table to 'stage' from the one before. */
static void write_table(struct master *master, const struct fabric_port *port, enum stage stage)
{
    static const struct operation sets[] = {
        [NARROWED] = {UMAD_METHOD_SET, UMAD_SM_ATTR_PKEY_TABLE, fill_narrowed, done},
        [WANTED_KEYS] = {UMAD_METHOD_SET, UMAD_SM_ATTR_PKEY_TABLE, fill_wanted, done},
    };
    struct change change = change_of(&master->round, port);
    if (!change.is_unknown && change.installed.keys == change.wanted.keys) {
        return;
    }
    size_t count = change.is_unknown ? SIZE_MAX : MAX(change.wanted.count, change.installed.count);
    /* From the end, so that a key which has to leave index 0 is in its new place first. */
    for (size_t block = howmany(MIN(count, change.capacity), MAD_PKEY_BLOCK_SIZE); block-- > 0;) {
        uint16_t old[MAD_PKEY_BLOCK_SIZE];
        uint16_t new[MAD_PKEY_BLOCK_SIZE];
        copy_block(&change, stage - 1, block, old);
        copy_block(&change, stage, block, new);
        if ((change.is_unknown && stage == WANTED_KEYS) || memcmp(old, new, sizeof(old)) != 0) {
            install_set(master, &sets[stage], port,
                        (fabric_is_end_port(port) ? 0 : port->number << 16) | block);
        }
    }
}

static void write_tables(struct master *master, const struct fabric_port *port, enum stage stage)
{
    const struct round *round = &master->round;
    /* Nobody knows what a port that has been mute since a hold began is running with. */
    if (table_get(round->findings, fabric_port_key(port->node_guid, port->number)) == NULL &&
        ((round->before.pkeys == round->draft.pkeys &&
          round->before.switch_pkeys == round->draft.switch_pkeys) ||
         (round->draft.hold != NULL && hold_is_unread(&round->draft, port->guid)))) {
        return;
    }
    const struct fabric_port *facing = fabric_peer(&round->draft, port);
    write_table(master, port, stage);
    if (facing != NULL && !fabric_is_end_port(facing)) {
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
    struct install *install = &device->master->round.install;
    if (!install->rehearsing && was_altered(&device->master->round, port)) {
        doubt_all_tables(device->master, port);
    }
    write_tables(device->master, port, NARROWED);
}

static void give_keys(struct device *device, const struct fabric_port *port)
{
    write_tables(device->master, port, WANTED_KEYS);
}

void install_take_pkeys(struct device *device)
{
    install_each_end_port(device, take_keys);
}

void install_give_pkeys(struct device *device)
{
    install_each_end_port(device, give_keys);
}
