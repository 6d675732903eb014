#include "routing/graph.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void number_channels(struct switch_graph *graph, bool with_drained)
{
    const struct routing_switch *switches = graph->input->switches;
    graph->first = xcalloc(graph->n + 1, sizeof(*graph->first));
    for (uint32_t s = 0; s < graph->n; s++) {
        assert(switches[s].n_ports < NO_ROUTE);
        graph->first[s + 1] = graph->first[s] + switches[s].n_ports + 1;
        graph->max_ports = MAX(graph->max_ports, switches[s].n_ports);
    }
    graph->n_channels = graph->first[graph->n];
    graph->peer = xcalloc(graph->n_channels, sizeof(*graph->peer));
    graph->slowness = xcalloc(graph->n_channels, sizeof(*graph->slowness));
    for (uint32_t s = 0, channel = 0; s < graph->n; s++) {
        for (unsigned port = 0; port <= switches[s].n_ports; port++, channel++) {
            const struct routing_link *link = &switches[s].links[port];
            graph->peer[channel] = graph->n;
            if (port != 0 && link->peer != ROUTING_NO_SWITCH && link->peer != s &&
                (with_drained || !link->drained || link->lifeline)) {
                assert(link->peer < graph->n && link->mbps != 0);
                graph->peer[channel] = link->peer;
                graph->slowness[channel] = link->mbps;
                graph->n_cabled++;
                graph->fastest = MAX(graph->fastest, link->mbps);
            }
        }
    }
    for (uint32_t channel = 0; channel < graph->n_channels; channel++) {
        if (graph->peer[channel] != graph->n) {
            graph->slowness[channel] = graph->fastest / graph->slowness[channel];
        }
    }
}

/* A counting sort by channel, which leaves the LIDs of one port in their order. */
static void list_host_lids(struct switch_graph *graph)
{
    const struct destination *end = graph->destinations + graph->n_destinations;
    uint32_t *starts = xcalloc(graph->n_channels + 1, sizeof(*starts));
    for (const struct destination *it = graph->destinations; it < end; it++) {
        starts[graph->first[it->owner] + it->port + 1] += it->is_host;
    }
    for (uint32_t channel = 0; channel < graph->n_channels; channel++) {
        starts[channel + 1] += starts[channel];
    }
    graph->n_host_lids = starts[graph->n_channels];
    graph->host_lids = xcalloc(graph->n_host_lids, sizeof(*graph->host_lids));
    for (const struct destination *it = graph->destinations; it < end; it++) {
        if (it->is_host) {
            graph->host_lids[starts[graph->first[it->owner] + it->port]++] = *it;
        }
    }
    free(starts);
}

static void list_destinations(struct switch_graph *graph)
{
    const struct routing_input *input = graph->input;
    size_t count = 0;
    for (size_t i = 0; i < input->n_targets; i++) {
        count += 1U << input->targets[i].lmc;
    }
    graph->destinations = xcalloc(count, sizeof(*graph->destinations));
    graph->hosts = xcalloc(graph->n, sizeof(*graph->hosts));
    graph->senders = xcalloc(graph->n, sizeof(*graph->senders));
    /* Hosts that are cabled back to back have no switch, and need no route. */
    for (size_t i = 0; graph->n > 0 && i < input->n_targets; i++) {
        const struct routing_target *target = &input->targets[i];
        assert(target->owner < graph->n && target->port <= input->switches[target->owner].n_ports);
        assert(target->lid + (1U << target->lmc) <= input->table_size);
        bool is_host = routing_is_host(target);
        graph->hosts[target->owner] += is_host;
        graph->senders[target->owner] += target->is_inner ? FLOW_INNER : is_host;
        graph->most_hosts = MAX(graph->most_hosts, graph->hosts[target->owner]);
        graph->n_hosts += is_host;
        for (unsigned offset = 0; offset < 1U << target->lmc; offset++) {
            graph->destinations[graph->n_destinations++] = (struct destination){
                target->owner, target->lid + offset, target->port, offset, is_host};
        }
    }
}

void switch_graph_init(struct switch_graph *graph, const struct routing_input *input,
                       bool with_drained)
{
    *graph = (struct switch_graph){.input = input, .n = input->n_switches};
    number_channels(graph, with_drained);
    list_destinations(graph);
    list_host_lids(graph);
}

void switch_graph_close(struct switch_graph *graph)
{
    free(graph->first);
    free(graph->peer);
    free(graph->slowness);
    free(graph->hosts);
    free(graph->senders);
    free(graph->destinations);
    free(graph->host_lids);
}

void switch_graph_search(const struct switch_graph *graph, uint32_t *queue, uint32_t count,
                         uint32_t *distance)
{
    memset(distance, 0xFF, graph->n * sizeof(*distance));
    for (uint32_t i = 0; i < count; i++) {
        distance[queue[i]] = 0;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t s = queue[i];
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            uint32_t peer = graph->peer[channel];
            if (peer != graph->n && distance[peer] == UINT32_MAX) {
                distance[peer] = distance[s] + 1;
                queue[count++] = peer;
            }
        }
    }
    assert(count == graph->n);
}

static int by_key(const void *left, const void *right, void *context)
{
    const uint64_t *keys = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    if (keys[a] != keys[b]) {
        return keys[a] < keys[b] ? -1 : 1;
    }
    return (a > b) - (a < b);
}

void sort_by_key(const uint64_t *keys, uint32_t count, uint32_t *sorted)
{
    for (uint32_t i = 0; i < count; i++) {
        sorted[i] = i;
    }
    qsort_r(sorted, count, sizeof(*sorted), by_key, (void *)keys);
}

void column_trace_init(struct column_trace *trace, const struct switch_graph *graph)
{
    *trace = (struct column_trace){
        .next = xcalloc(graph->n + 1, sizeof(uint32_t)),
        .flow = xcalloc(graph->n + 1, sizeof(uint32_t)),
        .sequence = xcalloc(graph->n + 1, sizeof(uint32_t)),
        .depth = xcalloc(graph->n + 1, sizeof(uint32_t)),
        .waiting = xcalloc(graph->n + 1, sizeof(uint32_t)),
    };
}

void column_trace_close(struct column_trace *trace)
{
    free(trace->next);
    free(trace->flow);
    free(trace->sequence);
    free(trace->waiting);
    free(trace->depth);
}

/* A topological sort. It runs for every entry of every table, so its loops do not branch. */
bool column_trace_follow(struct column_trace *trace, const struct switch_graph *graph,
                         const struct destination *destination, const uint8_t *column)
{
    const struct switch_graph local = *graph; /* Stores below cannot alias a copy. */
    const uint32_t n = local.n;
    const uint32_t owner = destination->owner;
    uint32_t *next = trace->next;
    uint32_t *flow = trace->flow;
    uint32_t *sequence = trace->sequence;
    uint32_t *waiting = trace->waiting;

    memset(waiting, 0, n * sizeof(*waiting));
    memcpy(flow, local.senders, n * sizeof(*flow));
    waiting[n] = 1; /* Never reaches zero, so "no switch" stays out of the sequence. */
    for (uint32_t s = 0; s < n; s++) {
        next[s] = s == owner ? n : switch_graph_peer(&local, s, column[s]);
        waiting[next[s]]++;
    }
    uint32_t ends = waiting[n] - 1;
    uint32_t length = 0;
    for (uint32_t s = 0; s < n; s++) {
        sequence[length] = s;
        length += waiting[s] == 0;
    }
    for (uint32_t i = 0; i < length; i++) {
        uint32_t s = sequence[i];
        uint32_t to = next[s];
        flow[to] += flow[s];
        sequence[length] = to;
        length += --waiting[to] == 0;
    }
    trace->length = length;
    return length == n && ends == 1 && column[owner] == destination->port;
}

void column_trace_measure(struct column_trace *trace, const struct switch_graph *graph)
{
    uint32_t *depth = trace->depth;
    depth[graph->n] = UINT32_MAX;
    for (uint32_t i = trace->length; i-- > 0;) {
        uint32_t s = trace->sequence[i];
        depth[s] = depth[trace->next[s]] + 1; /* The owner's wraps to zero. */
    }
}

void column_trace_sort(struct column_trace *trace, const struct switch_graph *graph)
{
    const uint32_t n = graph->n;
    uint32_t *depth = trace->depth;
    uint32_t *starts = trace->waiting; /* All zero after a column that delivers. */
    column_trace_measure(trace, graph);
    for (uint32_t s = 0; s < n; s++) {
        starts[depth[s]]++;
    }
    for (uint32_t hops = 0, start = n; start > 0; hops++) {
        start = starts[hops] = start - starts[hops];
    }
    for (uint32_t s = 0; s < n; s++) {
        trace->sequence[starts[depth[s]]++] = s;
    }
}

bool column_trace_repeat(struct column_trace *trace, const struct switch_graph *graph,
                         const struct destination *destination, const uint8_t *column)
{
    const struct switch_graph local = *graph;
    const struct column_trace t = *trace;
    memcpy(t.flow, local.senders, local.n * sizeof(*t.flow));
    for (uint32_t i = 0; i + 1 < local.n; i++) {
        uint32_t s = t.sequence[i];
        uint32_t to = t.next[s] = switch_graph_peer(&local, s, column[s]);
        if (t.depth[to] + 1 != t.depth[s] || to == local.n) {
            return false;
        }
        t.flow[to] += t.flow[s];
    }
    return t.depth[destination->owner] == 0 && column[destination->owner] == destination->port;
}
