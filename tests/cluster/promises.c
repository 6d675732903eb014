#include "cluster/promises.h"

#include <stdlib.h>

#include "base/log.h"
#include "fabric/path.h"

static void count(struct world *world, const struct mad_smp *smp)
{
    struct mad_port_info info;
    bool is_set = smp->method == UMAD_METHOD_SET;
    (is_set ? world->counts.sets : world->counts.gets)[smp->attribute % WORLD_ATTRIBUTES]++;
    world->counts.smps += smp->attribute != UMAD_SM_ATTR_SM_INFO;
    if (is_set && smp->attribute == UMAD_SM_ATTR_PORT_INFO) {
        mad_port_info_decode(smp->data, &info);
        world->counts.reregistrations += info.client_reregister;
    }
}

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

/* Promise 2: what a Set carries is in the committed state. */
static void check_committed(struct machine *machine, const struct fabric *state, uint64_t guid,
                            const struct mad_smp *smp)
{
    const char *what = NULL;
    if (smp->attribute == UMAD_SM_ATTR_PORT_INFO && !is_committed_address(state, guid, smp)) {
        what = "a LID";
    } else if (smp->attribute == UMAD_SM_ATTR_LINEAR_FT && !is_committed_block(state, guid, smp)) {
        what = "a route";
    } else if (smp->attribute == UMAD_SM_ATTR_SWITCH_INFO &&
               !is_committed_clearing(state, guid, smp)) {
        what = "the clearing of PortStateChange";
    }
    if (what != NULL) {
        world_fail(machine->world, "commit, then act: %s for " GUID_FMT " was not committed", what,
                   guid);
    }
}

void promises_check_send(struct machine *machine, const struct mad_packet *packet, uint64_t guid)
{
    struct mad_smp smp;
    if (mad_parse_smp(packet, &smp) < 0 || smp.method > UMAD_METHOD_SET) {
        return;
    }
    count(machine->world, &smp);
    if (smp.method == UMAD_METHOD_SET && smp.attribute != UMAD_SM_ATTR_SM_INFO &&
        !member_sm_status(machine->member).degraded) {
        check_one_writer(machine, member_state(machine->member));
        if (fabric_master(member_state(machine->member)) != NULL) {
            check_committed(machine, member_state(machine->member), guid, &smp);
        }
    }
}

void promises_excuse_late_packet(struct machine *machine, const struct mad_packet *packet)
{
    struct mad_header header;
    mad_header_decode(packet->bytes, &header);
    /* The design lets this one out, and has the next master read it back. */
    machine->world->promises->routes_may_loop |= header.attribute == UMAD_SM_ATTR_LINEAR_FT;
    machine->world->promises->has_late_keys |= header.attribute == UMAD_SM_ATTR_PKEY_TABLE;
}

static bool is_degraded(const struct world *world, const struct sim_port *from)
{
    for (int i = 0; i < world->n_machines; i++) {
        const struct machine *machine = &world->machines[i];
        if (machine->port == from && machine->member != NULL) {
            return member_sm_status(machine->member).degraded ||
                   member_sm_status(machine->member).stage != SM_MASTER;
        }
    }
    return true;
}

/* Whether the sender is surely a degraded master. */
static bool is_alone(const struct world *world, const struct sim_port *from)
{
    for (int i = 0; i < world->n_machines; i++) {
        const struct machine *machine = &world->machines[i];
        if (machine->port == from && machine->member != NULL) {
            return member_sm_status(machine->member).degraded;
        }
    }
    return false;
}

/* A device that is swapped while a Set is on its way can get another's LID, but not run with it. */
static bool is_running(const struct sim_port *port)
{
    bool running = port->number != 0 && port->info.state == MAD_PORT_ACTIVE;
    for (unsigned i = 1; port->number == 0 && i <= port->node->info.n_ports; i++) {
        running |= port->node->ports[i].info.state == MAD_PORT_ACTIVE;
    }
    return running;
}

/* Promise 3. */
static void check_lid(struct world *world, const struct sim_port *from, const struct sim_port *port)
{
    struct promises *promises = world->promises;
    const uint16_t *given = table_get(promises->lids, port->guid);
    if (promises->lids_may_move || port->node->impostor || !is_running(port)) {
        return;
    }
    if (given != NULL && *given != port->info.lid) {
        world_fail(world, "LIDs stay: %s had %u, and was given %u", port->node->name, *given,
                   port->info.lid);
    } else if (given == NULL && !is_degraded(world, from)) {
        *(uint16_t *)table_put(&promises->lids, port->guid, row_new(sizeof(uint16_t))) =
            port->info.lid;
    }
}

/* Promise 6. */
static void check_keys(struct world *world, const struct sim_port *port)
{
    const struct promises *promises = world->promises;
    for (size_t i = 0; promises->may_hold != NULL && i < port->n_pkeys; i++) {
        if (port->pkeys[i] & MAD_PKEY_DEFAULT &&
            !promises->may_hold(promises->ctx, port, port->pkeys[i])) {
            world_fail(world, "partitions fail closed: %s is Active with P_Key %#06x",
                       port->node->name, port->pkeys[i]);
        }
    }
}

static void check_gains(struct world *world, const struct sim_port *from,
                        const struct sim_port *port, bool activates)
{
    struct promises *promises = world->promises;
    const uint16_t *row = table_get(promises->keys, port->guid);
    struct fabric_keys had = {row, row != NULL && !activates ? port->n_pkeys : 0};
    bool may_be_stale = is_degraded(world, from) || promises->has_late_keys;
    bool gives_nothing = !activates && !promises->has_late_keys && is_alone(world, from);
    for (size_t i = 0; port->info.state == MAD_PORT_ACTIVE && i < port->n_pkeys; i++) {
        uint16_t key = port->pkeys[i];
        if (key > fabric_key_in(had, key) &&
            (gives_nothing || !promises->may_gain(promises->ctx, port, key, may_be_stale))) {
            world_fail(world, "partitions fail closed: %s %s P_Key %#06x", port->node->name,
                       activates ? "becomes Active with" : "gains", key);
        }
    }
    size_t size = port->n_pkeys * sizeof(*row);
    memcpy(table_put(&promises->keys, port->guid, row_new(size)), port->pkeys, size);
}

static void applied(void *ctx, const struct sim_port *from, const struct sim_port *to,
                    const struct mad_smp *set)
{
    struct world *world = ctx;
    bool is_port_info = set->attribute == UMAD_SM_ATTR_PORT_INFO;
    struct mad_port_info info;
    mad_port_info_decode(set->data, &info);
    bool activates = is_port_info && info.state == MAD_PORT_ACTIVE;
    if (is_port_info && to->guid != 0) {
        check_lid(world, from, to);
    }
    if (to->guid != 0 && to->number != 0 && !to->node->impostor && activates) {
        check_keys(world, to);
    }
    if (to->guid != 0 && to->number != 0 && !to->node->impostor &&
        world->promises->may_gain != NULL &&
        (activates || set->attribute == UMAD_SM_ATTR_PKEY_TABLE)) {
        check_gains(world, from, to, activates);
    }
    /* Promise 7, also while tables change. */
    if ((set->attribute == UMAD_SM_ATTR_LINEAR_FT || (activates && to->guid == 0)) &&
        !world->promises->routes_may_loop && sim_has_credit_loop(world->sim)) {
        world_fail(world, "no credit loops: there is one after a Set to %s", to->node->name);
    }
}

void promises_watch(struct world *world)
{
    world->promises = xcalloc(1, sizeof(*world->promises));
    /* Looking for loops after every block is too slow on a large fabric. The audit still does. */
    world->promises->routes_may_loop = sim_node_count(world->sim) > 200;
    sim_observe(world->sim, &(struct sim_observer){.ctx = world, .applied = applied});
}

void promises_free(struct promises *promises)
{
    table_free(promises->lids);
    table_free(promises->keys);
    free(promises);
}
