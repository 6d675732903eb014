/* Has the routing engine bring the draft's forwarding tables up to date. */
#include "fabric/jobs.h"
#include "routing/update.h"
#include "sm/plan.h"

int plan_routes(struct plan *plan)
{
    struct routing_update update = {.now_s = plan->now_s, .ledger = &plan->ledger};
    int rc = routing_update(&plan->draft, &update, &plan->error);
    if (rc == 0 && update.unfinished) {
        fabric_order_part(&plan->draft, FABRIC_NEEDS_ROUTES);
    }
    return rc;
}
