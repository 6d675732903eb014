/* Routes a fabric from nothing: tries the closed form and several orders, and keeps the best. */
#ifndef QSM_ROUTING_PLAN_H
#define QSM_ROUTING_PLAN_H

#include "routing/order.h"
#include "routing/route_set.h"

struct route_plan {
    struct switch_order order;
    struct route_set routes;
    double peak; /* The highest load over speed. */
    double cost; /* Falls as the bandwidth rises; the search keeps the lowest. */
    /* Static text, for people: the form, why it was this one, and what stood against a choice. */
    const char *method, *why, *unheeded;
};

/*
 * Old tables and memos play no part. Returns 0 or -EINVAL; or, if 'hurried', -EAGAIN where the
 * weighted form would take seconds. 'plan' must be closed either way.
 */
int route_plan_init(struct route_plan *plan, const struct switch_graph *graph, bool hurried,
                    struct error *error);
void route_plan_close(struct route_plan *plan);

#endif
