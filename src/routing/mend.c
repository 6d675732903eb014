#include "routing/mend.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "routing/audit.h"
#include "routing/balance.h"

/* Routes that work can still leave the order: a cable was moved, or a host came to a detour. */
static bool climbs_again(const struct route_audit *audit, const struct switch_order *order)
{
    const struct switch_graph *graph = audit->graph;
    for (uint32_t s = 0; s < graph->n; s++) {
        for (uint32_t i = order->down[s]; i < order->up[s + 1]; i++) {
            const struct order_exit *in = &order->exits[i];
            for (uint32_t j = order->up[in->peer]; j < order->down[in->peer]; j++) {
                unsigned port = order->exits[j].channel - graph->first[in->peer];
                if (route_audit_turns(audit, in->channel, port)) {
                    return true;
                }
            }
        }
    }
    return false;
}

static int mend_columns(struct balancer *balancer, const struct switch_graph *graph,
                        const bool *broken, struct error *error)
{
    /* Everything that stays is counted before anything moves. */
    for (size_t i = 0; i < graph->n_destinations; i++) {
        if (broken[i] && graph->destinations[i].port != 0) {
            balancer_count(balancer, &graph->destinations[i]);
        }
    }
    for (size_t i = 0; i < graph->n_destinations; i++) {
        if (broken[i] && !balancer_complete(balancer, &graph->destinations[i])) {
            return error_set(error, -ENETUNREACH,
                             "the order of switches cuts a host off from LID %u",
                             graph->destinations[i].lid);
        }
    }
    return 0;
}

int route_set_mend(struct route_set *routes, const struct switch_order *order, double *peak,
                   struct error *error)
{
    const struct switch_graph *graph = routes->graph;
    bool *broken = xcalloc(graph->n_destinations, sizeof(*broken));
    struct route_audit audit;
    route_audit_init(&audit, graph);
    route_audit_survey(&audit, routes->tables, broken);
    if (climbs_again(&audit, order)) {
        route_audit_close(&audit);
        route_audit_init(&audit, graph);
        memset(broken, true, graph->n_destinations);
    }

    struct balancer *balancer = balancer_new(routes, order, audit.loads);
    int status = mend_columns(balancer, graph, broken, error);
    if (status == 0) {
        status = route_audit_finish(&audit, routes->tables, broken, error);
    }
    *peak = balancer_measure(balancer);

    balancer_free(balancer);
    route_audit_close(&audit);
    free(broken);
    return status;
}
