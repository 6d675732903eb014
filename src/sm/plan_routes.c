/* Has the routing engine bring the draft's forwarding tables up to date. */
#include "fabric/jobs.h"
#include "routing/update.h"
#include "sm/plan.h"

enum { STILL_S = 9 }; /* Just under the time between two periodic checks. */

/* Then only a choice, such as a drain, can move routes. */
static bool is_unhurt(const struct plan *plan)
{
    return !plan->full && !plan->degraded && !plan->after_rival &&
           table_equal(plan->before.nodes, plan->draft.nodes) &&
           table_equal(plan->before.addresses, plan->draft.addresses) &&
           table_equal(plan->before.routes, plan->draft.routes);
}

/* Every host then has other LIDs, so no old route is worth keeping. */
static bool has_set_lmc(const struct plan *plan)
{
    return !plan->full && plan->before.routes != NULL && plan->before.next_routes == NULL &&
           fabric_subnet(&plan->before)->lmc != fabric_subnet(&plan->draft)->lmc;
}

int plan_routes(struct plan *plan)
{
    struct routing_update update = {.now_s = plan->now_s,
                                    .anew = has_set_lmc(plan) ? "the LMC has changed" : NULL,
                                    .is_unhurt = is_unhurt(plan),
                                    .ledger = &plan->ledger};
    int rc = routing_update(&plan->draft, &update, &plan->error);
    if (rc == 0 && update.unfinished) {
        fabric_order_part(&plan->draft, FABRIC_NEEDS_ROUTES);
    }
    return rc;
}

void ring_review_assign(struct ring_review *review, const struct ring_review *other)
{
    ring_review_close(review);
    *review = (struct ring_review){other->at_s, table_share(other->tenant_ports),
                                   table_share(other->jobs), table_share(other->routes),
                                   other->was_restless};
}

void ring_review_close(struct ring_review *review)
{
    table_free(review->tenant_ports);
    table_free(review->jobs);
    table_free(review->routes);
}

/* This never runs in a round that an edit waits for, and costs nothing while nothing changes. */
int plan_tenant_rings(struct plan *plan)
{
    struct fabric *draft = &plan->draft;
    const struct ring_review *last = &plan->review;
    if (!plan->is_routine || plan->degraded || draft->work != NULL || draft->next_routes != NULL ||
        plan->now_s - last->at_s < STILL_S) {
        return 0;
    }
    if (last->at_s == 0) {
        routing_prepare(draft, &plan->ledger); /* Or the first repair pays for a whole check. */
    }
    struct ring_review now = {0};
    ring_review_assign(
        &now, &(struct ring_review){plan->now_s, draft->tenant_ports, draft->jobs,
                                    draft->tenants != NULL ? draft->routes : NULL,
                                    !table_equal(last->tenant_ports, draft->tenant_ports)});
    bool has_news = last->was_restless || now.was_restless || !table_equal(last->jobs, now.jobs) ||
                    !table_equal(last->routes, now.routes);
    int rc = 0;
    if (has_news && last->tenant_ports != NULL && now.routes != NULL) {
        struct routing_update update = {
            .now_s = plan->now_s, .ledger = &plan->ledger, .earlier_tenants = last->tenant_ports};
        rc = routing_update(draft, &update, &plan->error);
    }
    ring_review_close(&plan->review);
    plan->review = now;
    return rc;
}
