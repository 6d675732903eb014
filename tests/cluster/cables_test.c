/*
 * Cables that worsen or drop, among reboots, congestion, old errors, other programs' clears, lost
 * packets and crashes of members. Every failing cable must be found, no sound one condemned, and no
 * host cut off. Without arguments, the batch of seeds that CI runs. With FIRST and COUNT, others.
 */
#include "cluster/batch.h"
#include "cluster/look.h"
#include "fabric/verdicts.h"

enum { BATCH = 12, MAX_FAILING = 3, STORM_S = 150, FINDING_S = 300 };

struct trial {
    struct world *world;
    struct rng rng;
    struct sim_port *failing[MAX_FAILING];
    size_t n_failing;
};

static uint64_t below(struct trial *trial, uint64_t bound)
{
    return rng_below(&trial->rng, bound);
}

static struct fabric_cable cable_of(const struct sim_port *port)
{
    return fabric_cable(port->node->info.node_guid, port->number, port->peer->node->info.node_guid,
                        port->peer->number);
}

static bool has_member(const struct trial *trial, const struct sim_node *node)
{
    bool found = false;
    for (int i = 0; i < trial->world->n_machines; i++) {
        found |= trial->world->machines[i].port->node == node;
    }
    return found;
}

static struct sim_port *some_port(struct trial *trial)
{
    for (const struct sim *sim = trial->world->sim;;) {
        struct sim_node *node = sim_node_at(sim, below(trial, sim_node_count(sim)));
        struct sim_port *port = &node->ports[1 + below(trial, node->info.n_ports)];
        if (port->peer != NULL && (sim_is_switch(node) || below(trial, 4) == 0)) {
            return port;
        }
    }
}

static bool is_failing(const struct trial *trial, struct fabric_cable cable)
{
    bool found = false;
    for (size_t i = 0; i < trial->n_failing; i++) {
        found |= fabric_cable_equal(cable_of(trial->failing[i]), cable);
    }
    return found;
}

static void spoil_a_cable(struct trial *trial)
{
    struct sim_port *port = some_port(trial);
    if (trial->n_failing == MAX_FAILING || is_failing(trial, cable_of(port))) {
        return;
    }
    trial->failing[trial->n_failing++] = port;
    /* A fabric that loses a member's link every few seconds has other things to show. */
    bool drops = below(trial, 3) == 0 && !has_member(trial, port->node) &&
                 !has_member(trial, port->peer->node);
    log_info("cables", "%s port %u %s", port->node->name, port->number,
             drops ? "drops" : "worsens");
    if (drops) {
        sim_flap(port, (35 + below(trial, 30)) * US_PER_S, 1000);
    } else {
        sim_worsen(port, (double)(2U << below(trial, 14)), below(trial, 60) * US_PER_S);
    }
}

/* None of this is any cable's fault. */
static void disturb(struct trial *trial)
{
    struct world *world = trial->world;
    struct sim_port *port = some_port(trial);
    struct machine *machine = &world->machines[below(trial, world->n_machines)];
    switch (below(trial, 10)) {
    case 0:
    case 1:
    case 2:
        /* The same few again and again, since one reboot reaches no threshold. */
        for (size_t i = below(trial, 3), n = sim_node_count(world->sim); i < n; i += n / 2) {
            struct sim_node *node = sim_node_at(world->sim, i);
            if (!has_member(trial, node) && below(trial, 2) == 0) {
                log_info("cables", "%s reboots", node->name);
                sim_reboot(node, (10 + below(trial, 100)) * US_PER_MS << below(trial, 7));
            }
        }
        break;
    case 3:
        sim_congest(port, below(trial, 4) > 0);
        sim_load(port, 0.1);
        break;
    case 4:
        sim_clear_counters(port);
        break;
    case 5:
        sim_count(port, MAD_REMOTE_ERRORS + below(trial, 3), 1000);
        break;
    case 6:
        sim_noise(world->sim)->loss = 0.03 * (double)below(trial, 4);
        sim_noise(world->sim)->duplicate = sim_noise(world->sim)->reorder = 0.05;
        break;
    case 7:
        if (below(trial, 3) == 0) {
            world_start_all(world);
            world_crash(machine, true);
        }
        break;
    default:
        world_start_all(world);
    }
}

/* Returns how many failing cables have their verdict. */
static size_t check_verdicts(struct trial *trial)
{
    const struct machine *master = world_master(trial->world);
    size_t count = 0;
    if (master == NULL) {
        return 0;
    }
    const struct fabric *state = member_state(master->member);
    TABLE_FOREACH (struct fabric_verdict, verdict, state->verdicts) {
        count += verdict->action != FABRIC_CLEARED;
        if (!is_failing(trial, verdict->cable)) {
            world_fail(trial->world,
                       "the sound cable at " GUID_FMT " port %u is condemned for %" PRIu64
                       " errors and %" PRIu64 " drops",
                       verdict->cable.guid, verdict->cable.port, verdict->errors, verdict->drops);
        }
    }
    if (table_count(state->drains) != fabric_count_verdicts(state).drained) {
        world_fail(trial->world, "there is a drain without a verdict");
    }
    return count;
}

static void check_outcome(struct trial *trial, const struct sim_port *port)
{
    const struct fabric *state = member_state(world_master(trial->world)->member);
    const struct fabric_verdict *verdict = fabric_verdict(state, cable_of(port));
    bool is_trunk = sim_is_switch(port->node) && sim_is_switch(port->peer->node);
    unsigned action = verdict != NULL ? verdict->action : FABRIC_CLEARED;
    bool is_right = !is_trunk ? action == FABRIC_LEADS_TO_HOST
                    : action == FABRIC_DRAINED
                        ? look_routes_through(port) + look_routes_through(port->peer) == 0
                        : action == FABRIC_LAST_WAY || action == FABRIC_WOULD_OVERLOAD;
    if (!is_right) {
        world_fail(trial->world, "the cable at %s port %u has action %u, and %zu routes",
                   port->node->name, port->number, action, look_routes_through(port));
    }
}

static struct error run_seed(uint64_t seed)
{
    static const char *const fabrics[] = {"tree2:6", "tree2:8", "tree3:4", "torus:3",
                                          "irregular:8"};
    struct trial trial = {.rng = {rng_mix(seed)}};
    struct world *world = trial.world =
        world_new(&(struct world_options){.seed = seed,
                                          .fabric = fabrics[below(&trial, ARRAY_SIZE(fabrics))],
                                          .n_machines = below(&trial, 4) == 0 ? 1 : 3,
                                          .quiet_hosts = true});
    for (unsigned i = 0; i < 8; i++) {
        sim_count(some_port(&trial), below(&trial, MAD_LINK_DOWNED + 2), 1U << below(&trial, 18));
    }
    world_start_all(world);
    world_settle(world, 30 * US_PER_S);
    for (unsigned s = 0; s < STORM_S && world->failure.text[0] == '\0'; s++) {
        if (below(&trial, 60) == 0 || (trial.n_failing == 0 && s == STORM_S / 3)) {
            spoil_a_cable(&trial);
        }
        if (below(&trial, 2) == 0) {
            disturb(&trial);
        }
        world_run(world, US_PER_S);
        check_verdicts(&trial);
    }
    world_start_all(world);
    for (unsigned s = 0; s < FINDING_S && check_verdicts(&trial) < trial.n_failing; s++) {
        world_run(world, US_PER_S);
    }
    sim_heal(world->sim);
    world_run(world, 12 * US_PER_S);
    if (world_settle(world, 200 * US_PER_S) == NULL) {
        world_run(world, 12 * US_PER_S);
        check_verdicts(&trial);
        for (size_t i = 0; i < trial.n_failing; i++) {
            check_outcome(&trial, trial.failing[i]);
        }
    }
    struct error failure = world->failure;
    world_free(world);
    return failure;
}

static void a_batch_of_seeds_passes(void **state)
{
    (void)state;
    assert_int_equal(batch_run(run_seed, 1, BATCH), 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_batch_of_seeds_passes)};
    return argc == 1 ? cmocka_run_group_tests(tests, NULL, NULL) : batch_main(run_seed, argc, argv);
}
