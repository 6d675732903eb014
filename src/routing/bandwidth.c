#include "routing/bandwidth.h"

#include <stdlib.h>
#include <string.h>

#include "base/rng.h"

enum { RING_SIZE = 32, ROUNDS_PER_HOST = 4 };

#define END_OF_WAY UINT32_MAX
#define LOST (UINT32_MAX - 1) /* Ends a way that does not arrive. */

struct traffic {
    const struct switch_graph *graph;
    const uint8_t *const *tables;
    uint32_t *hosts; /* Indexes of host_lids. */
    uint32_t *flows; /* By channel. */
    uint32_t *ways;  /* The channels of each flow in turn. */
    size_t length, capacity;
};

static void append(struct traffic *t, uint32_t channel)
{
    t->ways = xgrow(t->ways, t->length, &t->capacity, sizeof(*t->ways));
    t->ways[t->length++] = channel;
}

static void send_flow(struct traffic *t, uint32_t from, uint32_t to)
{
    const struct switch_graph *graph = t->graph;
    const struct destination *target = &graph->host_lids[to];
    uint32_t s = graph->host_lids[from].owner;
    for (uint32_t hops = 0; s != target->owner && hops < graph->n; hops++) {
        unsigned port = t->tables[s][target->lid];
        uint32_t next = switch_graph_peer(graph, s, port);
        if (next == graph->n) {
            break;
        }
        t->flows[graph->first[s] + port]++;
        append(t, graph->first[s] + port);
        s = next;
    }
    append(t, s == target->owner ? END_OF_WAY : LOST);
}

/* The share of the flow from host 'from' whose way begins at '*way', which moves on to the next. */
static double share_of(const struct traffic *t, uint32_t from, const uint32_t **way)
{
    const struct switch_graph *graph = t->graph;
    double own = switch_graph_port_slowness(graph, &graph->host_lids[from]);
    double worst = own;
    for (; **way < LOST; ++*way) {
        worst = MAX(worst, t->flows[**way] * graph->slowness[**way]);
    }
    return *(*way)++ == LOST ? 0 : own / worst;
}

static int by_value(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* Cuts the first 'count' hosts into rings. Returns the sum of the shares of their flows. */
static double run_round(struct traffic *t, uint32_t count, uint32_t size, bool in_step)
{
    t->length = 0;
    memset(t->flows, 0, t->graph->n_channels * sizeof(*t->flows));
    for (uint32_t *ring = t->hosts; ring < t->hosts + count; ring += size) {
        if (in_step) {
            qsort(ring, size, sizeof(*ring), by_value);
        }
        for (uint32_t i = 0; i < size; i++) {
            send_flow(t, ring[i], ring[(i + 1) % size]);
        }
    }
    double sum = 0;
    const uint32_t *way = t->ways;
    for (const uint32_t *ring = t->hosts; ring < t->hosts + count; ring += size) {
        double least = 1;
        for (uint32_t i = 0; i < size; i++) {
            double share = share_of(t, ring[i], &way);
            least = MIN(least, share);
            sum += in_step ? 0 : share;
        }
        sum += in_step ? least * size : 0;
    }
    return sum;
}

static double sample(const struct switch_graph *graph, const uint8_t *const *tables, size_t flows,
                     uint32_t busy, uint32_t size, bool in_step)
{
    if (size < 2 || busy < size) {
        return 1;
    }
    struct traffic t = {
        .graph = graph,
        .tables = tables,
        .hosts = xcalloc(graph->n_hosts, sizeof(uint32_t)),
        .flows = xcalloc(graph->n_channels, sizeof(uint32_t)),
    };
    for (uint32_t i = 0, count = 0; i < graph->n_host_lids; i++) {
        if (graph->host_lids[i].offset == 0) {
            t.hosts[count++] = i;
        }
    }
    struct rng rng = {1};
    uint32_t count = busy - busy % size;
    size_t rounds = MIN(flows / count + 1, (size_t)ROUNDS_PER_HOST * graph->n_hosts);
    double sum = 0;
    for (size_t round = 0; round < rounds; round++) {
        for (uint32_t i = graph->n_hosts - 1; i > 0; i--) {
            uint32_t j = rng_below(&rng, i + 1);
            uint32_t other = t.hosts[j];
            t.hosts[j] = t.hosts[i];
            t.hosts[i] = other;
        }
        sum += run_round(&t, count, size, in_step);
    }
    free(t.hosts);
    free(t.flows);
    free(t.ways);
    return sum / (double)(rounds * count);
}

double bandwidth_of_pairs(const struct switch_graph *graph, const uint8_t *const *tables,
                          size_t flows)
{
    return sample(graph, tables, flows, graph->n_hosts, 2, false);
}

double bandwidth_of_rings(const struct switch_graph *graph, const uint8_t *const *tables,
                          size_t flows)
{
    uint32_t busy = graph->n_hosts - graph->n_hosts / 10;
    return sample(graph, tables, flows, busy, MIN(busy, RING_SIZE), true);
}
