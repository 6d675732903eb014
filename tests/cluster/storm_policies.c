/* Partition policies that come during faults. */
#include "cluster/editor.h"
#include "cluster/storm_part.h"

static bool prepare(struct storm *storm, void *own)
{
    if (storm->owns_keys || storm_below(storm, 4) > 0) {
        return false;
    }
    storm->owns_keys = true;
    editor_init(own, storm->world, storm->seed);
    return true;
}

/* The fault comes while the edit is being committed, or installed, or soon after. */
static void work(struct storm *storm, void *own)
{
    if (storm_below(storm, 3) > 0) {
        editor_apply(own, storm_pick_machine(storm));
        storm_pass_time(storm, (100 + storm_below(storm, 100)) << storm_below(storm, 8));
    }
}

static void check(struct storm *storm, void *own)
{
    /* What a degraded master did before it died looks like the work of a foreign one, and so does
     * that of a master that has been removed. */
    bool may_hold = storm->may_drift || storm->was_degraded;
    for (int i = 0; i < storm->world->n_machines; i++) {
        may_hold |= storm->world->machines[i].removed;
    }
    editor_check(own, storm->may_drift ? STORM_CALM_S * US_PER_S : 0, may_hold);
}

const struct storm_part storm_policies = {.name = "policies",
                                          .size = sizeof(struct editor),
                                          .prepare = prepare,
                                          .work = work,
                                          .check = check};
