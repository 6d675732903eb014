/* A tenant runs a manager on a guarded fabric, and changes nothing. */
#include "cluster/rogue.h"
#include "cluster/storm_part.h"
#include "fabric/alarms.h"
#include "fabric/guard.h"

/* It takes part where the fabric came with hosts kept apart, and so is guarded from the start. */
static bool prepare(struct storm *storm, void *own)
{
    struct rogue *rogue = own;
    size_t n_hosts = 0, n_outsiders = 0;
    for (size_t i = 0; i < sim_end_port_count(storm->world->sim); i++) {
        struct sim_port *port = sim_end_port_at(storm->world->sim, i);
        if (port->number != 0 && port->peer != NULL && !storm_is_member_port(storm->world, port)) {
            rogue->port = port;
            n_hosts++;
            n_outsiders += port->pkeys[STORM_SECRET_INDEX] == 0;
        }
    }
    return storm->starts_settled && n_hosts > 1 && n_outsiders > 0 &&
           rogue->port->pkeys[0] == MAD_PKEY_DEFAULT;
}

static void strike(struct storm *storm, void *own)
{
    struct rogue *rogue = own;
    struct sim *sim = storm->world->sim;
    if (rogue->client != NULL && storm_below(storm, 4) == 0) {
        log_info("storm", "the rogue manager stops");
        rogue_stop(rogue);
        return;
    }
    if (rogue->port->node->impostor) {
        return;
    }
    if (rogue->client == NULL) {
        rogue_start(rogue, storm->world, rogue->port, MAD_SM_STANDBY);
    }
    log_info("storm", "a rogue manager is at work on %s", rogue->port->node->name);
    rogue->info.state = (uint8_t)(MAD_SM_DISCOVERING + storm_below(storm, 3));
    rogue->info.sm_key = storm_below(storm, 2);
    for (size_t i = 0; i < sim_end_port_count(sim); i++) {
        const struct sim_port *port = sim_end_port_at(sim, i);
        if (port->info.lid == 0 || port->info.lid == rogue->port->info.lid) {
            continue;
        }
        if (storm_is_member_port(storm->world, port)) {
            rogue_command(rogue, port, storm_below(storm, 2) ? MAD_SM_DISABLE : MAD_SM_HANDOVER);
        }
        (storm_below(storm, 8) == 0 ? rogue_forge_trap : rogue_open_port)(rogue, port);
    }
}

/* The audit allows one master. */
static void calm(struct storm *storm, void *own)
{
    (void)storm;
    ((struct rogue *)own)->info.state = MAD_SM_STANDBY;
}

static const char *find_fault(struct world *world, const struct rogue *rogue)
{
    const struct fabric *state = member_state(world_master(world)->member);
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        const struct sim_port *port = sim_end_port_at(world->sim, i);
        if ((port->number == 0 || port->peer != NULL) &&
            (port->info.m_key != guard_port_key(state, port->guid) ||
             port->info.m_key_protection != GUARD_PROTECTION)) {
            return "a port lacks its M_Key";
        }
    }
    return fabric_has_alarm(state, "manager_not_allowed", rogue->port->guid) !=
                   (rogue->client != NULL)
               ? "the alarm does not tell whether the rogue manager runs"
               : NULL;
}

static void check(struct storm *storm, void *own)
{
    struct rogue *rogue = own;
    struct world *world = storm->world;
    /* The trap that tells of a manager can be lost, or go to a master that dies. */
    for (unsigned s = 0; s < STORM_CALM_S && find_fault(world, rogue) != NULL; s += 10) {
        world_run(world, 10 * US_PER_S);
    }
    if (find_fault(world, rogue) != NULL) {
        world_fail(world, "%s", find_fault(world, rogue));
    }
    if (rogue->n_handovers + rogue->n_obeyed + rogue->n_leaks > 0) {
        world_fail(world, "a rogue manager got %u handovers and %u keys, and %u Sets through",
                   rogue->n_handovers, rogue->n_leaks, rogue->n_obeyed);
    }
    if (rogue->client != NULL) {
        rogue_stop(rogue);
        world_settle(world, STORM_CALM_S * US_PER_S);
    }
}

const struct storm_part storm_rogue = {.name = "a rogue manager",
                                       .size = sizeof(struct rogue),
                                       .prepare = prepare,
                                       .weight = 10,
                                       .strike = strike,
                                       .calm = calm,
                                       .check = check};
