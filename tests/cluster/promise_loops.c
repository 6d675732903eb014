/* Promise 7: no credit loops, also while tables change. */
#include "cluster/promises.h"

static void applied(struct world *world, const struct sim_port *from, const struct sim_port *to,
                    const struct mad_smp *set)
{
    (void)from;
    if ((set->attribute == UMAD_SM_ATTR_LINEAR_FT || (promises_activates(set) && to->guid == 0)) &&
        !world->promises->routes_may_loop && sim_has_credit_loop(world->sim)) {
        world_fail(world, "no credit loops: there is one after a Set to %s", to->node->name);
    }
}

const struct promise_check promise_loops = {.applied = applied};
