/* Promise 5: whatever the storm has left behind, any one member keeps the fabric running. */
#include "cluster/storm_part.h"

static bool prepare(struct storm *storm, void *own)
{
    (void)own;
    return storm_below(storm, 8) == 0;
}

/* The audit wants a master, routes between all, and every host served and joined. */
static void check(struct storm *storm, void *own)
{
    struct world *world = storm->world;
    struct machine *last = storm_pick_machine(storm);
    struct error what;
    (void)own;
    if (last->member == NULL) {
        return;
    }
    log_info("storm", "%s is the last member", world_name(last->number));
    for (int i = 0; i < world->n_machines; i++) {
        if (i != last->number) {
            world_crash(&world->machines[i], storm_below(storm, 2));
        }
    }
    storm->was_degraded = true;
    storm_pass_time(storm, storm_some_time_us(storm));
    if (sim_random_fault(world->sim, SIM_FAULT_REBOOT_SWITCH | SIM_FAULT_REBOOT_HOST, &what) != 0) {
        log_info("storm", "%s", what.text);
    }
    storm_pass_time(storm, SM_DEGRADE_MS * US_PER_MS);
    sim_heal(world->sim);
    world_settle(world, STORM_CALM_S * US_PER_S);
    world_start_all(world);
    world_settle(world, STORM_CALM_S * US_PER_S);
}

const struct storm_part storm_last_member = {
    .name = "a last member", .prepare = prepare, .check = check};
