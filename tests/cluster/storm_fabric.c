/* The faults of sim/faults.h. */
#include "cluster/storm_part.h"

static bool prepare(struct storm *storm, void *own)
{
    unsigned *kinds = own;
    *kinds = SIM_FAULT_ANY & ~(SIM_FAULT_ALTER_ROUTE | SIM_FAULT_ALTER_PKEY);
    if (!storm->owns_keys && storm_below(storm, 16) == 0) {
        *kinds |= SIM_FAULT_ALTER_ROUTE;
    }
    return true;
}

static void strike(struct storm *storm, void *own)
{
    struct world *world = storm->world;
    struct error what;
    unsigned kind = sim_random_fault(world->sim, *(unsigned *)own, &what);
    if (kind != 0) {
        log_info("storm", "%s", what.text);
    }
    /* A Set can come after its repetition and the next Set, or go to a port's twin. */
    storm->may_drift |= kind == SIM_FAULT_NOISE || kind == SIM_FAULT_DUPLICATE_GUID;
    world->promises->swaps_devices |= kind == SIM_FAULT_DUPLICATE_GUID;
    /* Nobody can keep a table in step that was altered. */
    world->promises->routes_may_loop |= kind == SIM_FAULT_ALTER_ROUTE;
}

static void calm(struct storm *storm, void *own)
{
    (void)own;
    sim_heal(storm->world->sim);
}

const struct storm_part storm_fabric = {.name = "fabric faults",
                                        .size = sizeof(unsigned),
                                        .prepare = prepare,
                                        .weight = 10,
                                        .strike = strike,
                                        .calm = calm};
