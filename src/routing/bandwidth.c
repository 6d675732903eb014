#include "routing/bandwidth.h"

#include <stdlib.h>
#include <string.h>

#include "base/rng.h"

enum { RING_SIZE = 32, ROUNDS_PER_HOST = 4, LOOK_AHEAD = 16 };

/* A flow on a channel. */
struct crossing {
    uint32_t flow, channel;
};

struct flow {
    uint32_t at, owner; /* Switches. */
    uint16_t lid;
    double own, worst; /* The slowness of its host's link, and of its most crowded channel. */
};

struct traffic {
    const struct switch_graph *graph;
    const uint8_t *const *tables;
    uint32_t *hosts;    /* Indexes of host_lids. */
    struct flow *flows; /* The one that each of those sends. */
    uint32_t *crowds;   /* By channel: its flows. */
    struct crossing *crossings;
    size_t n_crossings, capacity;
};

/* Takes every flow one hop further. Returns whether any has moved. */
static bool advance(struct traffic *t, uint32_t count)
{
    const struct switch_graph *graph = t->graph;
    size_t before = t->n_crossings;
    for (uint32_t i = 0; i < count; i++) {
        struct flow *flow = &t->flows[i];
        const struct flow *later = &t->flows[MIN(i + LOOK_AHEAD, count - 1)];
        if (later->at != later->owner && later->at != graph->n) {
            __builtin_prefetch(&t->tables[later->at][later->lid]);
        }
        if (flow->at == flow->owner || flow->at == graph->n) {
            continue;
        }
        unsigned port = t->tables[flow->at][flow->lid];
        uint32_t channel = graph->first[flow->at] + port;
        flow->at = switch_graph_peer(graph, flow->at, port);
        if (flow->at != graph->n) {
            t->crowds[channel]++;
            t->crossings = xgrow(t->crossings, t->n_crossings, &t->capacity, sizeof(*t->crossings));
            t->crossings[t->n_crossings++] = (struct crossing){i, channel};
        }
    }
    return t->n_crossings > before;
}

/* The flows go side by side, since each entry of a large fabric's tables is a cache miss. */
static void send_flows(struct traffic *t, uint32_t count)
{
    const struct switch_graph *graph = t->graph;
    t->n_crossings = 0;
    memset(t->crowds, 0, graph->n_channels * sizeof(*t->crowds));
    for (uint32_t hops = 0; hops < graph->n && advance(t, count);) {
        hops++;
    }
    for (size_t i = 0; i < t->n_crossings; i++) {
        struct flow *flow = &t->flows[t->crossings[i].flow];
        uint32_t channel = t->crossings[i].channel;
        flow->worst = MAX(flow->worst, t->crowds[channel] * graph->slowness[channel]);
    }
}

static int by_value(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* Cuts the first 'count' hosts into rings. Returns the sum of the shares of their flows. */
static double run_round(struct traffic *t, uint32_t count, uint32_t size, bool in_step)
{
    for (uint32_t first = 0; first < count; first += size) {
        uint32_t *ring = t->hosts + first;
        if (in_step) {
            qsort(ring, size, sizeof(*ring), by_value);
        }
        for (uint32_t i = 0; i < size; i++) {
            const struct destination *from = &t->graph->host_lids[ring[i]];
            const struct destination *to = &t->graph->host_lids[ring[(i + 1) % size]];
            double own = switch_graph_port_slowness(t->graph, from);
            t->flows[first + i] = (struct flow){from->owner, to->owner, to->lid, own, own};
        }
    }
    send_flows(t, count);
    double sum = 0;
    for (const struct flow *ring = t->flows; ring < t->flows + count; ring += size) {
        double least = 1;
        for (uint32_t i = 0; i < size; i++) {
            double share = ring[i].at == ring[i].owner ? ring[i].own / ring[i].worst : 0;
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
        .flows = xcalloc(graph->n_hosts, sizeof(struct flow)),
        .crowds = xcalloc(graph->n_channels, sizeof(uint32_t)),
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
    free(t.crowds);
    free(t.crossings);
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
