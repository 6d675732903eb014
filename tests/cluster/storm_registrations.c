/* A host that registers things during faults. What was confirmed must stay. */
#include "cluster/registrar.h"
#include "cluster/storm_part.h"
#include "fabric/events.h"
#include "sa/limits.h"

static struct sim_port *pick_plain_host(const struct world *world)
{
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        struct sim_port *port = sim_end_port_at(world->sim, i);
        if (port->number != 0 && port->peer != NULL && !storm_is_member_port(world, port)) {
            return port;
        }
    }
    return NULL;
}

static bool prepare(struct storm *storm, void *own)
{
    struct sim_port *port = pick_plain_host(storm->world);
    if (port != NULL) {
        registrar_init(own, storm->world, port);
    }
    return port != NULL;
}

static void work(struct storm *storm, void *own)
{
    if (storm_below(storm, 2) == 0) {
        registrar_add(own, storm_below(storm, REGISTER_KINDS));
    }
}

static bool has_ever_left(const struct fabric *state, const struct sim_port *port)
{
    bool left = false;
    TABLE_FOREACH (struct fabric_event, event, state->events) {
        left |= event->guid == port->guid && strstr(event->text, "has left") != NULL;
        left |= strcmp(event->kind, "switch") == 0 && strstr(event->text, "has left") != NULL;
        left |= strcmp(event->kind, "fabric") == 0 && strstr(event->text, " 0 left") == NULL;
    }
    return left;
}

/* Registrations go with a port that leaves, and a degraded master's may be lost. */
static void check(struct storm *storm, void *own)
{
    struct registrar *registrar = own;
    /* Our host does not join again when it is told to, and such joins end after a while. */
    bool joins_may_end = storm->world->counts.reregistrations > 0 &&
                         sim_now_us(storm->world->sim) >= SA_RENEWAL_S * US_PER_S;
    for (size_t i = 0; joins_may_end && i < registrar->count; i++) {
        registrar->confirmed[i] &= registrar->kinds[i] != REGISTER_GROUP;
    }
    const struct fabric *state = member_state(world_master(storm->world)->member);
    size_t lost = registrar_count_lost(registrar, state);
    if (lost > 0 && !storm->was_degraded && !storm->may_lose_registrations &&
        !has_ever_left(state, registrar->port)) {
        world_fail(storm->world, "%zu confirmed registrations are lost", lost);
    }
}

const struct storm_part storm_registrations = {.name = "registrations",
                                               .size = sizeof(struct registrar),
                                               .prepare = prepare,
                                               .work = work,
                                               .check = check};
