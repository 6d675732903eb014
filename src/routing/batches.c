#include "routing/batches.h"

#include <math.h>
#include <stdlib.h>

#include "routing/parallel.h"

enum { MIN_COLUMNS = 8 }; /* In a share's batch, so that it is worth a thread. */

struct share {
    struct route_set routes; /* The same tables, of which it writes its own columns. */
    struct balancer *balancer;
    const uint32_t *pooled; /* The loads with which each batch begins; NULL if it works alone. */
    size_t next, end;       /* In host_lids, or among the switches. */
    struct refinement how;
    bool is_cut_off;
};

static void open_shares(struct share *shares, size_t count, struct route_set *routes,
                        const struct switch_order *order, const uint32_t *loads)
{
    for (uint32_t s = 0; s < routes->graph->n; s++) {
        route_set_edit(routes, s); /* Now, since two threads must not both copy a table. */
    }
    for (size_t i = 0; i < count; i++) {
        shares[i] = (struct share){.routes = *routes, .pooled = count > 1 ? loads : NULL};
        shares[i].balancer = balancer_new(&shares[i].routes, order, loads);
    }
}

static void close_shares(struct share *shares, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        balancer_free(shares[i].balancer);
    }
}

static void divide(struct share *shares, size_t count, size_t total)
{
    for (size_t i = 0; i < count; i++) {
        shares[i].next = total * i / count;
        shares[i].end = total * (i + 1) / count;
    }
}

/* The end of the share's hosts on the same switch as the one at 'first'. */
static size_t end_of_switch(const struct share *share, size_t first)
{
    const struct destination *hosts = share->routes.graph->host_lids;
    size_t end = first;
    while (end < share->end && hosts[end].owner == hosts[first].owner) {
        end++;
    }
    return end;
}

/* Takes the pooled loads, and returns the end of the batch. */
static size_t begin_batch(struct share *share)
{
    size_t end = share->next;
    while (end < MIN(share->next + MIN_COLUMNS, share->end)) {
        end = end_of_switch(share, end);
    }
    if (share->pooled != NULL) {
        memcpy(balancer_prices(share->balancer)->loads, share->pooled,
               share->routes.graph->n_channels * sizeof(*share->pooled));
        balancer_measure(share->balancer);
    }
    return end;
}

static void *route_batch(void *context)
{
    struct share *share = context;
    const struct destination *hosts = share->routes.graph->host_lids;
    for (size_t end = begin_batch(share); share->next < end && !share->is_cut_off;) {
        size_t first = share->next;
        for (size_t last = end_of_switch(share, first); share->next < last && !share->is_cut_off;) {
            share->is_cut_off = !balancer_complete(share->balancer, &hosts[share->next]);
            balancer_count_kin(share->balancer, &hosts[share->next], !share->is_cut_off, 1);
            share->next += !share->is_cut_off;
        }
        balancer_count_kin(share->balancer, &hosts[first], share->next - first, -1);
    }
    return NULL;
}

static void *refine_batch(void *context)
{
    struct share *share = context;
    share->how.first = share->next;
    share->how.end = share->next = begin_batch(share);
    if (share->how.first < share->how.end) {
        balancer_refine(share->balancer, share->how);
    }
    return NULL;
}

static void pool_loads(const struct share *shares, size_t count, uint32_t *pooled)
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
}

/* One pass over all hosts. Returns the highest load over speed, or INFINITY. */
static double run_pass(struct share *shares, size_t count, void *(*work)(void *), uint32_t *pooled)
{
    bool is_cut_off = false;
    /* Shares begin with a switch, since each reads the columns of all hosts on its switches. */
    divide(shares, count, shares->routes.graph->n_host_lids);
    for (size_t i = 1; i < count; i++) {
        shares[i].next = MAX(shares[i].next, shares[i - 1].next);
        shares[i - 1].end = shares->routes.graph->n_host_lids;
        shares[i - 1].end = shares[i].next = end_of_switch(&shares[i - 1], shares[i].next);
    }
    for (bool more = true; more && !is_cut_off;) {
        parallel_run(work, shares, sizeof(*shares), count);
        more = false;
        for (size_t i = 0; i < count; i++) {
            more |= shares[i].next < shares[i].end;
            is_cut_off |= shares[i].is_cut_off;
        }
        pool_loads(shares, count, pooled);
    }
    return is_cut_off ? INFINITY : balancer_measure(shares->balancer);
}

double batches_route(struct route_set *routes, const struct switch_order *order, size_t count)
{
    struct share shares[PARALLEL_MAX] = {0};
    uint32_t *pooled = xcalloc(routes->graph->n_channels, sizeof(*pooled));
    open_shares(shares, count, routes, order, pooled);
    double peak = run_pass(shares, count, route_batch, pooled);
    close_shares(shares, count);
    free(pooled);
    return peak;
}

void batches_refine(struct route_set *routes, const struct switch_order *order, size_t count,
                    uint32_t *loads, struct refinement how)
{
    struct share shares[PARALLEL_MAX] = {0};
    open_shares(shares, count, routes, order, loads);
    for (size_t i = 0; i < count; i++) {
        shares[i].how = how;
        shares[i].how.passes = 1;
    }
    for (unsigned pass = 0;
         pass < how.passes && run_pass(shares, count, refine_batch, loads) > how.goal;) {
        pass++;
    }
    close_shares(shares, count);
}

static void *route_switches(void *context)
{
    struct share *share = context;
    const struct switch_graph *graph = share->routes.graph;
    for (size_t i = 0; i < graph->n_destinations; i++) {
        const struct destination *destination = &graph->destinations[i];
        if (destination->port == 0 && destination->owner >= share->next &&
            destination->owner < share->end) {
            balancer_complete(share->balancer, destination); /* Detours reach every switch. */
        }
    }
    return NULL;
}

void batches_route_switches(struct route_set *routes, const struct switch_order *order,
                            size_t count, const uint32_t *loads)
{
    struct share shares[PARALLEL_MAX] = {0};
    open_shares(shares, count, routes, order, loads);
    divide(shares, count, routes->graph->n);
    parallel_run(route_switches, shares, sizeof(*shares), count);
    close_shares(shares, count);
}
