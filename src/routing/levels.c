#include "routing/levels.h"

#include <stdlib.h>

static bool touches_leaf(const struct switch_graph *graph, const bool *is_leaf, uint32_t s)
{
    for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
        if (is_leaf[graph->peer[channel]]) {
            return true;
        }
    }
    return false;
}

/* Whether every neighbour of 's' is one of 'leaf' too. 'marks' remembers the last leaf's. */
static bool cabled_like(const struct switch_graph *graph, uint32_t s, uint32_t leaf,
                        uint32_t *marks)
{
    for (uint32_t channel = graph->first[leaf]; channel < graph->first[leaf + 1]; channel++) {
        marks[graph->peer[channel]] = leaf + 1;
    }
    for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
        if (marks[graph->peer[channel]] != leaf + 1) {
            return false;
        }
    }
    return true;
}

static bool is_twin_of_leaf(const struct switch_graph *graph, const bool *is_leaf, uint32_t s,
                            uint32_t *marks)
{
    uint32_t parent = graph->n;
    for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
        parent = MIN(parent, graph->peer[channel]);
    }
    for (unsigned port = 1; parent != graph->n && port <= graph->max_ports; port++) {
        uint32_t other = switch_graph_peer(graph, parent, port);
        if (is_leaf[other] && cabled_like(graph, s, other, marks)) {
            return true;
        }
    }
    return false;
}

/* Most hosts first, and then most ports that a host could yet be cabled to. */
static void sort_by_fullness(const struct switch_graph *graph, uint32_t *sorted)
{
    uint64_t *keys = xcalloc(graph->n, sizeof(*keys));
    for (uint32_t s = 0; s < graph->n; s++) {
        keys[s] = UINT64_MAX - ((uint64_t)graph->hosts[s] << 8);
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            keys[s] -= graph->peer[channel] == graph->n;
        }
    }
    sort_by_key(keys, graph->n, sorted);
    free(keys);
}

void levels_find(const struct switch_graph *graph, uint32_t min_hosts, uint32_t *levels)
{
    uint32_t *sorted = xcalloc(graph->n, sizeof(*sorted));
    uint32_t *queue = xcalloc(graph->n, sizeof(*queue));
    uint32_t *marks = xcalloc(graph->n + 1, sizeof(*marks));
    bool *is_leaf = xcalloc(graph->n + 1, sizeof(*is_leaf));
    uint32_t count = 0;
    sort_by_fullness(graph, sorted);
    for (uint32_t i = 0; i < graph->n; i++) {
        uint32_t s = sorted[i];
        if (!touches_leaf(graph, is_leaf, s) &&
            (i == 0 || graph->hosts[s] >= min_hosts || is_twin_of_leaf(graph, is_leaf, s, marks))) {
            is_leaf[s] = true;
            queue[count++] = s;
        }
    }
    switch_graph_search(graph, queue, count, levels);
    free(sorted);
    free(queue);
    free(marks);
    free(is_leaf);
}

void levels_order_by_height(const struct switch_graph *graph, const uint32_t *levels,
                            uint64_t *keys)
{
    for (uint32_t s = 0; s < graph->n; s++) {
        keys[s] = UINT32_MAX - levels[s];
    }
}

/* Lists 'leaf' and every switch that it can climb to. 'seen' comes and leaves all false. */
static uint32_t list_ancestors(const struct switch_graph *graph, const uint32_t *levels,
                               uint32_t leaf, bool *seen, uint32_t *list)
{
    uint32_t count = 1;
    list[0] = leaf;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t s = list[i];
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            uint32_t peer = graph->peer[channel];
            if (peer != graph->n && levels[peer] > levels[s] && !seen[peer]) {
                seen[peer] = true;
                list[count++] = peer;
            }
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        seen[list[i]] = false;
    }
    return count;
}

/*
 * Routes between the switches above all turn at the top leaf, so that should have every cable and
 * room to spare. One host more or less seldom changes the choice, and with it the whole order.
 */
static uint32_t room_to_turn(const struct switch_graph *graph, uint32_t leaf)
{
    uint32_t cables = 0;
    for (uint32_t channel = graph->first[leaf]; channel < graph->first[leaf + 1]; channel++) {
        cables += graph->peer[channel] != graph->n;
    }
    return 2 * cables + (graph->hosts[leaf] * 4 < cables * 3);
}

void levels_order_from_leaf(const struct switch_graph *graph, const uint32_t *levels,
                            uint64_t *keys)
{
    bool *seen = xcalloc(graph->n, sizeof(*seen));
    uint32_t *list = xcalloc(graph->n, sizeof(*list));
    uint32_t best = 0;
    uint64_t most = 0;
    bool any_turn = false;
    for (uint32_t s = 0; s < graph->n; s++) {
        any_turn |= levels[s] > 0 && graph->senders[s] != 0;
    }
    for (uint32_t s = 0; s < graph->n; s++) {
        uint64_t count = levels[s] == 0 ? list_ancestors(graph, levels, s, seen, list) : 0;
        count = count << 32 | (any_turn ? room_to_turn(graph, s) : 0);
        best = count > most ? s : best;
        most = MAX(most, count);
    }
    levels_order_by_height(graph, levels, keys);
    for (uint32_t i = list_ancestors(graph, levels, best, seen, list); i-- > 0;) {
        keys[list[i]] = levels[list[i]];
    }
    free(seen);
    free(list);
}

/* Gives every other key from 'key' on to the neighbours of 's' at 'level' that have none so low. */
static void deal_keys(const struct switch_graph *graph, const uint32_t *levels, uint32_t s,
                      uint32_t level, uint64_t key, uint64_t *keys)
{
    for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
        uint32_t peer = graph->peer[channel];
        if (peer != graph->n && levels[peer] == level && keys[peer] > key) {
            keys[peer] = key;
            key += 2;
        }
    }
}

void levels_order_from_pod(const struct switch_graph *graph, const uint32_t *levels, uint64_t *keys)
{
    uint32_t leaf = 0;
    levels_order_from_leaf(graph, levels, keys);
    for (uint32_t s = 0; s < graph->n; s++) {
        leaf = keys[s] == 0 ? s : leaf;
        keys[s] *= 2 * (graph->max_ports + 1);
    }
    deal_keys(graph, levels, leaf, 1, 1, keys);
    for (uint32_t s = 0; s < graph->n; s++) {
        if (keys[s] == 1) {
            deal_keys(graph, levels, s, 0, 2, keys);
        }
    }
}
