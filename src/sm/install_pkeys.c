/* Writes the blocks of P_Key tables that differ: an end port's, and its switch port's. */
#include "sm/install.h"

/* The wanted table of an end port, or of the switch port that faces one. */
static struct fabric_keys wanted_keys(const struct fabric *fabric, const struct fabric_port *port,
                                      uint64_t end_port_guid)
{
    return fabric_keys(
        table_get(fabric_is_end_port(port) ? fabric->pkeys : fabric->switch_pkeys, end_port_guid));
}

static size_t capacity(const struct fabric_port *port)
{
    const struct fabric_node *node = fabric_node_of(port);
    return fabric_is_end_port(port) ? node->partition_cap : node->switch_info.enforcement_cap;
}

static void copy_block(struct fabric_keys keys, size_t limit, size_t block,
                       uint16_t out[MAD_PKEY_BLOCK_SIZE])
{
    for (size_t i = 0, index = block * MAD_PKEY_BLOCK_SIZE; i < MAD_PKEY_BLOCK_SIZE; i++, index++) {
        out[i] = index < MIN(keys.count, limit) ? keys.keys[index] : 0;
    }
}

static void fill(void *owner, const struct request *request, uint8_t *data)
{
    const struct fabric *draft = &((struct device *)owner)->master->round.draft;
    const struct fabric_port *port = install_subject(request);
    uint64_t guid = fabric_is_end_port(port) ? port->guid : fabric_peer(draft, port)->guid;
    uint16_t block[MAD_PKEY_BLOCK_SIZE];
    copy_block(wanted_keys(draft, port, guid), capacity(port), request->modifier & 0xFFFF, block);
    mad_pkey_block_encode(block, data);
}

static void done(void *owner, const struct request *request, const struct answer *answer)
{
    const struct fabric_port *port = install_subject(request);
    struct round *round = &((struct device *)owner)->master->round;
    if (!install_succeeded(request, answer) && !fabric_is_end_port(port)) {
        round_leave(round, port->peer_guid);
    }
}

/* 'installed' is NULL if the table is unknown, and then all of it is written. */
static void write_table(struct master *master, const struct fabric_port *port, uint64_t guid,
                        const struct fabric_keys *installed)
{
    static const struct operation set = {UMAD_METHOD_SET, UMAD_SM_ATTR_PKEY_TABLE, fill, done};
    struct fabric_keys wanted = wanted_keys(&master->round.draft, port, guid);
    size_t count = installed != NULL ? MAX(wanted.count, installed->count) : SIZE_MAX;
    for (size_t block = 0; block * MAD_PKEY_BLOCK_SIZE < MIN(count, capacity(port)); block++) {
        uint16_t old[MAD_PKEY_BLOCK_SIZE];
        uint16_t new[MAD_PKEY_BLOCK_SIZE];
        copy_block(installed != NULL ? *installed : wanted, capacity(port), block, old);
        copy_block(wanted, capacity(port), block, new);
        if (installed == NULL || memcmp(old, new, sizeof(old)) != 0) {
            install_set(master, &set, port,
                        (fabric_is_end_port(port) ? 0 : port->number << 16) | block);
        }
    }
}

static void visit_end_port(struct device *device, const struct fabric_port *port)
{
    struct master *master = device->master;
    const struct round *round = &master->round;
    const struct finding *finding =
        table_get(round->findings, fabric_port_key(port->node_guid, port->number));
    if (finding == NULL && round->before.pkeys == round->draft.pkeys &&
        round->before.switch_pkeys == round->draft.switch_pkeys) {
        return;
    }
    /* A port that was not read has what was wanted until now. */
    struct fabric_keys installed = finding != NULL
                                       ? (struct fabric_keys){finding->keys, finding->n_keys}
                                       : wanted_keys(&round->before, port, port->guid);
    write_table(master, port, port->guid, &installed);

    const struct fabric_port *facing = fabric_peer(&round->draft, port);
    if (facing == NULL || fabric_is_end_port(facing)) {
        return;
    }
    if (finding != NULL && finding->has_switch_keys) {
        installed = (struct fabric_keys){finding->keys + finding->n_keys, finding->n_switch_keys};
        write_table(master, facing, port->guid, &installed);
    } else if (finding == NULL && table_get(round->before.switch_pkeys, port->guid) != NULL) {
        installed = wanted_keys(&round->before, facing, port->guid);
        write_table(master, facing, port->guid, &installed);
    } else if (table_get(round->draft.switch_pkeys, port->guid) != NULL) {
        write_table(master, facing, port->guid, NULL);
    }
}

void install_pkeys(struct device *device)
{
    install_each_end_port(device, visit_end_port);
}
