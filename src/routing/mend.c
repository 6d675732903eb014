#include "routing/mend.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "routing/balance.h"
#include "routing/bypass.h"
#include "routing/ledger.h"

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

/* A mended column gets a second turn if it loads a channel this much more than any that stayed. */
#define OVERLOAD 1.15

static int complete(struct balancer *balancer, const struct destination *destination,
                    struct error *error)
{
    if (!balancer_complete(balancer, destination)) {
        return error_set(error, -ENETUNREACH, "the order of switches cuts a host off from LID %u",
                         destination->lid);
    }
    return 0;
}

static int mend_hosts(struct balancer *balancer, struct route_set *routes,
                      const struct switch_order *order, const bool *broken, const uint32_t *ends,
                      struct error *error)
{
    const struct switch_graph *graph = routes->graph;
    const struct destination **hosts = xcalloc(graph->n_host_lids, sizeof(*hosts));
    size_t count = 0;
    for (size_t i = 0; i < graph->n_destinations; i++) {
        if (broken[i] && graph->destinations[i].is_host) {
            hosts[count++] = &graph->destinations[i];
        }
    }
    /* Everything that stays is counted before anything moves. */
    uint8_t *before = xcalloc(count, graph->n);
    for (size_t i = 0; i < count; i++) {
        column_read(routes->tables, graph->n, hosts[i]->lid, before + i * graph->n);
        balancer_count(balancer, hosts[i]);
    }
    double limit = OVERLOAD * balancer_measure(balancer);
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++) {
        status = complete(balancer, hosts[i], error);
    }
    for (size_t i = 0; i < graph->n_destinations && status == 0; i++) {
        if (ends[i] != graph->n) {
            bypass_take(routes, order, balancer_prices(balancer), &graph->destinations[i], ends[i]);
        }
    }
    /* A channel looks idle while its own routes are broken, and so draws those of earlier columns.
     */
    bool overloaded = balancer_measure(balancer) > limit;
    for (size_t i = 0; i < count && status == 0 && overloaded; i++) {
        if (balancer_lift(balancer, hosts[i], limit)) {
            route_set_write(routes, hosts[i]->lid, before + i * graph->n);
            balancer_count(balancer, hosts[i]);
            status = complete(balancer, hosts[i], error);
        }
    }
    free(before);
    free(hosts);
    return status;
}

static void clear_ends(const struct switch_graph *graph, uint32_t *ends)
{
    for (size_t i = 0; i < graph->n_destinations; i++) {
        ends[i] = graph->n;
    }
}

/* Audits the routes that can stay. 'broken' and 'ends' are as route_audit_find_ends() has them. */
static void survey(struct route_audit *audit, const struct route_set *routes,
                   const struct switch_order *order, bool *broken, uint32_t *ends)
{
    if (routing_ledger_survey(audit, routes->tables, broken, ends)) {
        route_audit_find_ends(audit, routes->tables, broken, ends);
        if (!climbs_again(audit, order)) {
            return;
        }
        route_audit_clear(audit); /* It may be a turn that no route takes any more. */
    }
    clear_ends(routes->graph, ends);
    route_audit_survey(audit, routes->tables, broken);
    route_audit_find_ends(audit, routes->tables, broken, ends);
    if (climbs_again(audit, order)) {
        route_audit_clear(audit);
        clear_ends(routes->graph, ends);
        memset(broken, true, routes->graph->n_destinations);
    }
}

int route_set_mend(struct route_set *routes, const struct switch_order *order, double *peak,
                   struct error *error)
{
    const struct switch_graph *graph = routes->graph;
    bool *broken = xcalloc(graph->n_destinations, sizeof(*broken));
    uint32_t *ends = xcalloc(graph->n_destinations, sizeof(*ends));
    struct route_audit audit;
    route_audit_init(&audit, graph);
    survey(&audit, routes, order, broken, ends);
    bypass_select(&audit, routes, order, ends);
    for (size_t i = 0; i < graph->n_destinations; i++) {
        broken[i] &= ends[i] == graph->n;
    }

    struct balancer *balancer = balancer_new(routes, order, audit.loads);
    int status = mend_hosts(balancer, routes, order, broken, ends, error);
    *peak = balancer_measure(balancer);
    for (size_t i = 0; i < graph->n_destinations && status == 0; i++) {
        const struct destination *destination = &graph->destinations[i];
        if (broken[i] && !destination->is_host) {
            if (destination->port != 0) {
                balancer_count(balancer, destination);
            }
            status = complete(balancer, destination, error);
        } else if (ends[i] != graph->n &&
                   !route_audit_resume(&audit, routes->tables, destination, ends[i])) {
            status = error_set(error, -EINVAL, "the new route to LID %u does not arrive",
                               destination->lid);
        }
    }
    if (status == 0) {
        status = route_audit_finish(&audit, routes->tables, broken, error);
    }
    routing_ledger_free(routes->ledger);
    routes->ledger = status == 0 ? routing_ledger_new(&audit, routes->tables) : NULL;

    balancer_free(balancer);
    route_audit_close(&audit);
    free(broken);
    free(ends);
    return status;
}
