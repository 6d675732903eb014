/* Promises 1 and 2: one writer, and commit, then act. */
#include "base/log.h"
#include "cluster/promises.h"
#include "fabric/path.h"
#include "fabric/registry.h"

/* Promise 1: once a master has written, none of an earlier term does. */
static void check_one_writer(struct machine *machine, const struct fabric *state)
{
    struct promises *promises = machine->world->promises;
    const struct fabric_master *master = fabric_master(state);
    if (master == NULL || master->guid != machine->port->guid) {
        world_fail(machine->world,
                   "commit, then act: a Set before its sender was recorded as master");
    } else if (master->term < promises->newest_term) {
        world_fail(machine->world,
                   "one writer: a Set from term %" PRIu64 " after one from term %" PRIu64,
                   master->term, promises->newest_term);
    } else {
        promises->newest_term = master->term;
    }
}

static bool is_committed_address(const struct fabric *state, uint64_t guid,
                                 const struct mad_smp *smp)
{
    const struct fabric_node *node = fabric_node(state, guid);
    struct mad_port_info info;
    mad_port_info_decode(smp->data, &info);
    const struct fabric_address *address = fabric_address_of_lid(state, info.lid);
    bool is_external = node != NULL && fabric_is_switch(node) && (smp->modifier & 0xFF) != 0;
    return is_external || (address != NULL && address->node_guid == guid);
}

static bool is_committed_block(const struct fabric *state, uint64_t guid, const struct mad_smp *smp)
{
    const struct fabric_routes *routes = fabric_routes(state, guid);
    for (unsigned i = 0; i < MAD_LFT_BLOCK_SIZE; i++) {
        if (smp->data[i] != MAD_LFT_NO_ROUTE &&
            smp->data[i] != fabric_exit_port(routes, smp->modifier * MAD_LFT_BLOCK_SIZE + i)) {
            return false;
        }
    }
    return routes != NULL;
}

/* Once PortStateChange is cleared, only the replica can send a successor to that switch. */
static bool is_committed_clearing(const struct fabric *state, uint64_t guid,
                                  const struct mad_smp *smp)
{
    const struct fabric_work *work = table_get(state->work, guid);
    struct mad_switch_info info;
    mad_switch_info_decode(smp->data, &info);
    return !info.port_state_change || fabric_node(state, guid) == NULL ||
           fabric_master(state)->needs_full_read || (work != NULL && work->needs_reading);
}

static bool are_all_in(const struct fabric_pkeys *row, const uint8_t *block)
{
    uint16_t keys[MAD_PKEY_BLOCK_SIZE];
    bool found = true;
    mad_pkey_block_decode(block, keys);
    for (size_t i = 0; i < MAD_PKEY_BLOCK_SIZE; i++) {
        found &= (keys[i] & MAD_PKEY_DEFAULT) == 0 ||
                 keys[i] <= fabric_key_in(fabric_keys(row), keys[i]);
    }
    return found;
}

/* A Set for an adapter does not name its port, so any of them will do. */
static bool are_committed_keys(const struct fabric *state, uint64_t guid, const struct mad_smp *smp)
{
    const struct fabric_node *node = fabric_node(state, guid);
    bool found = false;
    for (unsigned i = 0; node != NULL && i <= node->n_ports; i++) {
        const struct fabric_port *port = &node->ports[i], *peer = fabric_peer(state, port);
        if (fabric_is_switch(node) ? i != smp->modifier >> 16 : port->guid == 0) {
            continue;
        }
        found |=
            fabric_is_end_port(port)
                ? are_all_in(table_get(state->pkeys, port->guid), smp->data)
                : peer != NULL && are_all_in(table_get(state->switch_pkeys, peer->guid), smp->data);
    }
    return found;
}

static bool are_committed_branches(const struct fabric *state, uint64_t guid,
                                   const struct mad_smp *smp)
{
    const struct fabric_node *node = fabric_node(state, guid);
    const struct fabric_tree *tree = table_get(state->trees, guid);
    bool found = node != NULL;
    for (size_t i = 0; found && i < FABRIC_MLID_BLOCK_SIZE; i++) {
        size_t mlid = (size_t)(smp->modifier & 0x1FF) * FABRIC_MLID_BLOCK_SIZE + i;
        size_t index = mlid * fabric_tree_positions(node) + (smp->modifier >> 28);
        unsigned wanted = index < fabric_tree_size(tree) ? tree->masks[index] : 0;
        found = (mad_get_bits(smp->data, i * 16, 16) & ~wanted) == 0;
    }
    return found;
}

/* Promise 2: what a Set carries is in the committed state. */
static void check_committed(struct machine *machine, const struct fabric *state, uint64_t guid,
                            const struct mad_smp *smp)
{
    const char *what = NULL;
    if (smp->attribute == UMAD_SM_ATTR_PORT_INFO && !is_committed_address(state, guid, smp)) {
        what = "a LID";
    } else if (smp->attribute == UMAD_SM_ATTR_LINEAR_FT && !is_committed_block(state, guid, smp)) {
        what = "a route";
    } else if (smp->attribute == UMAD_SM_ATTR_PKEY_TABLE && !are_committed_keys(state, guid, smp)) {
        what = "a P_Key";
    } else if (smp->attribute == UMAD_SM_ATTR_MCAST_FT &&
               !are_committed_branches(state, guid, smp)) {
        what = "a multicast route";
    } else if (smp->attribute == UMAD_SM_ATTR_SWITCH_INFO &&
               !is_committed_clearing(state, guid, smp)) {
        what = "the clearing of PortStateChange";
    }
    if (what != NULL) {
        world_fail(machine->world, "commit, then act: %s for " GUID_FMT " was not committed", what,
                   guid);
    }
}

static void sent(struct machine *machine, uint64_t guid, const struct mad_smp *smp)
{
    if (smp->method == UMAD_METHOD_SET && smp->attribute != UMAD_SM_ATTR_SM_INFO &&
        !member_sm_status(machine->member).degraded) {
        check_one_writer(machine, member_state(machine->member));
        if (fabric_master(member_state(machine->member)) != NULL) {
            check_committed(machine, member_state(machine->member), guid, smp);
        }
    }
}

const struct promise_check promise_writes = {.sent = sent};
