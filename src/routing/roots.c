#include "routing/roots.h"

#include <stdlib.h>

enum { SAMPLES = 64 }; /* Hosts whose distances stand for those of all. */

static void measure_from(const struct switch_graph *graph, uint32_t root, uint64_t *sums)
{
    uint32_t *queue = xcalloc(graph->n, sizeof(*queue));
    uint32_t *distance = xcalloc(graph->n, sizeof(*distance));
    queue[0] = root;
    switch_graph_search(graph, queue, 1, distance);
    for (uint32_t s = 0; s < graph->n; s++) {
        sums[s] += distance[s];
    }
    free(queue);
    free(distance);
}

void roots_sort(const struct switch_graph *graph, uint32_t *roots)
{
    uint64_t *remoteness = xcalloc(graph->n, sizeof(*remoteness));
    size_t count = MIN(graph->n_host_lids, MIN(graph->n, SAMPLES));
    for (size_t i = 0; i < count; i++) {
        measure_from(graph, graph->host_lids[i * graph->n_host_lids / count].owner, remoteness);
    }
    sort_by_key(remoteness, graph->n, roots);
    free(remoteness);
}

void roots_order_by_distance(const struct switch_graph *graph, uint32_t root, uint64_t *keys)
{
    for (uint32_t s = 0; s < graph->n; s++) {
        keys[s] = 0;
    }
    measure_from(graph, root, keys);
}

void roots_order_by_growth(const struct switch_graph *graph, uint32_t root, uint64_t *keys)
{
    /* A switch's cables to those above, and to break ties, how lately it gained one. */
    uint64_t *pull = xcalloc(graph->n + 1, sizeof(*pull));
    uint32_t *rim = xcalloc(graph->n, sizeof(*rim));
    uint32_t count = 1;
    uint32_t clock = 0;
    rim[0] = root;
    pull[root] = pull[graph->n] = 1;
    for (uint32_t place = 0; count > 0; place++) {
        uint32_t best = 0;
        for (uint32_t i = 1; i < count; i++) {
            best = pull[rim[i]] > pull[rim[best]] ? i : best;
        }
        uint32_t s = rim[best];
        rim[best] = rim[--count];
        keys[s] = place;
        for (uint32_t channel = graph->first[s + 1]; channel-- > graph->first[s];) {
            uint32_t peer = graph->peer[channel];
            if (pull[peer] == 0) {
                rim[count++] = peer;
            }
            pull[peer] = ((pull[peer] >> 32) + 1) << 32 | ++clock;
        }
    }
    free(pull);
    free(rim);
}

bool roots_order_by_name(const struct switch_graph *graph, uint64_t *keys)
{
    uint32_t *queue = xcalloc(graph->n, sizeof(*queue));
    uint32_t *distance = xcalloc(graph->n, sizeof(*distance));
    uint32_t count = 0;
    for (uint32_t s = 0; s < graph->n; s++) {
        if (graph->input->switches[s].is_root) {
            queue[count++] = s;
        }
    }
    if (count > 0) {
        switch_graph_search(graph, queue, count, distance);
    }
    for (uint32_t s = 0; s < graph->n; s++) {
        keys[s] = distance[s];
    }
    free(queue);
    free(distance);
    return count > 0;
}
