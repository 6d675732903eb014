#include "routing/batches.h"

#include <math.h>
#include <stdlib.h>

#include "routing/balance.h"
#include "routing/parallel.h"

struct share {
    struct route_set routes; /* The same tables, of which it writes its own columns. */
    struct balancer *balancer;
    size_t next, end; /* In host_lids. */
    bool is_cut_off;
};

static void *route_one_switch(void *context)
{
    struct share *share = context;
    const struct destination *hosts = share->routes.graph->host_lids;
    size_t first = share->next;
    while (share->next < share->end && hosts[share->next].owner == hosts[first].owner &&
           !share->is_cut_off) {
        share->is_cut_off = !balancer_complete(share->balancer, &hosts[share->next]);
        balancer_count_kin(share->balancer, &hosts[share->next], !share->is_cut_off, 1);
        share->next += !share->is_cut_off;
    }
    balancer_count_kin(share->balancer, &hosts[first], share->next - first, -1);
    return NULL;
}

/* 'pooled' has the loads with which all shares began. */
static void pool_loads(struct share *shares, size_t count, uint32_t *pooled)
{
    size_t n_channels = shares->routes.graph->n_channels;
    uint32_t *sums = balancer_prices(shares->balancer)->loads;
    for (size_t i = 1; i < count; i++) {
        const uint32_t *loads = balancer_prices(shares[i].balancer)->loads;
        for (size_t channel = 0; channel < n_channels; channel++) {
            sums[channel] += loads[channel] - pooled[channel];
        }
    }
    memcpy(pooled, sums, n_channels * sizeof(*pooled));
    for (size_t i = 0; i < count; i++) {
        memcpy(balancer_prices(shares[i].balancer)->loads, pooled, n_channels * sizeof(*pooled));
        balancer_measure(shares[i].balancer);
    }
}

double batches_route(struct route_set *routes, const struct switch_order *order, size_t count)
{
    const struct switch_graph *graph = routes->graph;
    struct share shares[PARALLEL_MAX] = {0};
    uint32_t *pooled = xcalloc(graph->n_channels, sizeof(*pooled));
    for (size_t i = 0; i < count; i++) {
        shares[i].routes = *routes;
        shares[i].balancer = balancer_new(&shares[i].routes, order, NULL);
        shares[i].next = graph->n_host_lids * i / count;
        shares[i].end = graph->n_host_lids * (i + 1) / count;
    }
    bool is_cut_off = false;
    for (bool more = true; more && !is_cut_off;) {
        parallel_run(route_one_switch, shares, sizeof(*shares), count);
        more = false;
        for (size_t i = 0; i < count; i++) {
            more |= shares[i].next < shares[i].end;
            is_cut_off |= shares[i].is_cut_off;
        }
        if (count > 1) {
            pool_loads(shares, count, pooled);
        }
    }
    double peak = is_cut_off ? INFINITY : balancer_measure(shares->balancer);
    for (size_t i = 0; i < count; i++) {
        balancer_free(shares[i].balancer);
    }
    free(pooled);
    return peak;
}
