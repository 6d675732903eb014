/* A third of the storms have floating_lid, and a third have hosts that were probed as in a drill.
 * The audit then finds any host that was left with the address of a former master. */
#include "cluster/hosts.h"
#include "cluster/storm_part.h"

struct takeovers {
    bool floats, has_begun;
};

static bool prepare(struct storm *storm, void *own)
{
    struct takeovers *takeovers = own;
    const struct sim *sim = storm->world->sim;
    uint64_t kind = storm_below(storm, 3);
    takeovers->floats = kind == 1;
    if (takeovers->floats) {
        hosts_clear_members(storm->world);
    }
    for (size_t i = 0; i < sim_node_count(sim); i++) {
        sim_node_at(sim, i)->hides_pkey_change = kind == 2 && storm_below(storm, 4) == 0;
    }
    storm->starts_settled |= kind != 0;
    return kind != 0;
}

static void forget_outcome(void *arg, json_t *result, const char *error)
{
    (void)arg, (void)error;
    json_decref(result);
}

/* Hosts that restart are probed again, and the next fault comes in the middle of that. */
static void work(struct storm *storm, void *own)
{
    struct takeovers *takeovers = own;
    struct machine *master = world_master(storm->world);
    if (master == NULL || master->paused_until_us > world_now_us(storm->world)) {
        return;
    }
    if (!takeovers->has_begun || (!takeovers->floats && storm_below(storm, 4) == 0)) {
        json_t *request =
            takeovers->floats ? hosts_floating_request("TRUE") : hosts_probe_request(master, true);
        world_send(master, request, forget_outcome, NULL);
        json_decref(request);
        storm_pass_time(storm, storm_below(storm, 2) * US_PER_S); /* A probe waits for quiet. */
        storm_pass_time(storm, takeovers->has_begun || storm_below(storm, 4) == 0
                                   ? storm_some_time_us(storm)
                                   : 3 * US_PER_S);
    }
    takeovers->has_begun = true;
}

/* More takeovers than the cluster's own faults bring. */
static void strike(struct storm *storm, void *own)
{
    struct machine *machine = storm_pick_machine(storm);
    (void)own;
    world_crash(machine, storm_below(storm, 2));
    world_set_fuse(storm_pick_machine(storm), storm_below(storm, 2) * storm_below(storm, 40), 0);
    storm_pass_time(storm, storm_some_time_us(storm));
    world_start_all(storm->world);
}

const struct storm_part storm_takeovers = {.name = "takeovers",
                                           .size = sizeof(struct takeovers),
                                           .prepare = prepare,
                                           .work = work,
                                           .weight = 5,
                                           .strike = strike};
