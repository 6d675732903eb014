#include "routing/inner.h"

#include <stdlib.h>

#include "routing/audit.h"
#include "routing/balance.h"
#include "routing/mend.h"

#define ALLOWED 1.25   /* Times the peak of the hosts' own routes. */
#define WORTHWHILE 0.9 /* The share of the peak that may be left, for hosts to give way at all. */

/* 'all' counts every port as a host. Returns whether routes moved. */
static bool make_way(struct route_plan *plan, const struct switch_graph *all, size_t columns)
{
    struct route_set draft;
    route_set_init_like(&draft, &plan->routes);
    draft.graph = all;
    uint32_t *loads = route_audit_loads(all, draft.tables);
    struct balancer *balancer = balancer_new(&draft, &plan->order, loads);
    double goal = ALLOWED * MAX(plan->peak, all->n_hosts);
    balancer_prices(balancer)->free = 0.96 * goal;
    balancer_prices(balancer)->severity = 16;
    double before = balancer_measure(balancer);
    balancer_refine(
        balancer,
        (struct refinement){
            .goal = goal, .floor = goal, .loyalty = 1.05, .passes = 3, .columns = columns});
    bool moved = balancer_measure(balancer) < WORTHWHILE * before;
    if (moved) {
        route_set_absorb(&plan->routes, &draft);
    }
    balancer_free(balancer);
    free(loads);
    route_set_close(&draft);
    return moved;
}

int inner_routes_spare(struct route_plan *plan, size_t columns, struct error *error)
{
    struct routing_input input = *plan->routes.graph->input;
    struct routing_target *targets = xmemdup(input.targets, input.n_targets * sizeof(*targets));
    bool any = false;
    bool moved = false;
    for (size_t i = 0; i < input.n_targets; i++) {
        any |= targets[i].is_inner;
        targets[i].is_inner = false;
    }
    if (any) {
        struct switch_graph all;
        input.targets = targets;
        switch_graph_init(&all, &input, false);
        moved = make_way(plan, &all, columns);
        switch_graph_close(&all);
    }
    free(targets);
    return moved ? route_set_mend(&plan->routes, &plan->order, &plan->peak, error) : 0;
}
