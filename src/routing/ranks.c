#include "routing/ranks.h"

#include <stdlib.h>
#include <string.h>

void ranks_extend(const struct switch_graph *graph, bool rerank_guests, struct routing_memo *memos,
                  struct switch_order *order)
{
    const struct routing_switch *switches = graph->input->switches;
    uint32_t *queue = xcalloc(graph->n, sizeof(*queue));
    uint32_t *distance = xcalloc(graph->n, sizeof(*distance));
    uint64_t *keys = xcalloc(graph->n, sizeof(*keys));
    uint32_t count = 0;
    uint32_t last = GUEST_RANK - 1;
    for (uint32_t s = 0; s < graph->n; s++) {
        const struct routing_memo *old = &switches[s].old_memo;
        if (is_settled(old) || (old->rank != 0 && !rerank_guests)) {
            memos[s].rank = old->rank;
            last = MAX(last, old->rank);
            queue[count++] = s;
        }
    }
    switch_graph_search(graph, queue, count, distance);
    for (uint32_t s = 0; s < graph->n; s++) {
        uint32_t rank = switches[s].old_memo.rank;
        keys[s] = (uint64_t)distance[s] << 32 | (rank != 0 ? rank : UINT32_MAX);
    }
    switch_order_init(order, graph, keys);
    for (uint32_t i = count; i < graph->n; i++) {
        memos[order->switches[i]].rank = ++last;
    }
    free(queue);
    free(distance);
    free(keys);
}

/* Takes the switches by rank, but each only after a neighbour. 'top' is the first. */
static void place_from(const struct switch_graph *graph, const struct routing_memo *memos,
                       uint32_t top, uint64_t *places)
{
    bool *seen = xcalloc(graph->n + 1, sizeof(*seen));
    uint32_t *rim = xcalloc(graph->n, sizeof(*rim));
    rim[0] = top;
    seen[top] = seen[graph->n] = true;
    for (uint32_t place = 0, count = 1; count > 0; place++) {
        uint32_t best = 0;
        for (uint32_t i = 1; i < count; i++) {
            best = memos[rim[i]].rank < memos[rim[best]].rank ? i : best;
        }
        uint32_t s = rim[best];
        rim[best] = rim[--count];
        places[s] = place;
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            if (!seen[graph->peer[channel]]) {
                seen[graph->peer[channel]] = true;
                rim[count++] = graph->peer[channel];
            }
        }
    }
    free(seen);
    free(rim);
}

/* Two switches may each have lost their way to the other. The one with more below it stays. */
static uint32_t choose_top(const struct switch_graph *graph, const struct switch_order *order)
{
    uint32_t *tops = xcalloc(graph->n, sizeof(*tops));
    uint32_t *below = xcalloc(graph->n, sizeof(*below));
    uint32_t best = order->switches[0];
    for (uint32_t i = 0; i < graph->n; i++) {
        uint32_t s = order->switches[i];
        tops[s] = order->up[s] == order->down[s] ? s : tops[order->exits[order->up[s]].peer];
        best = ++below[tops[s]] > below[best] ? tops[s] : best;
    }
    free(tops);
    free(below);
    return best;
}

void ranks_rejoin(const struct switch_graph *graph, struct routing_memo *memos,
                  struct switch_order *order)
{
    uint64_t *keys = xcalloc(graph->n, sizeof(*keys));
    for (uint32_t s = 0; s < graph->n; s++) {
        keys[s] = memos[s].rank;
    }
    switch_order_init(order, graph, keys);
    place_from(graph, memos, choose_top(graph, order), keys);
    switch_order_close(order);
    switch_order_init(order, graph, keys);
    /* Whatever now hangs from a guest is one too, but the top is always settled. */
    for (uint32_t i = 0, last = 0; i < graph->n; i++) {
        struct routing_memo *memo = &memos[order->switches[i]];
        memo->rank = last = MAX(last + 1, i == 0 || is_settled(memo) ? 0 : GUEST_RANK);
    }
    free(keys);
}

static bool has_new_way_up(const struct switch_graph *graph, const struct switch_order *order,
                           uint32_t s, const bool *released)
{
    const struct routing_memo *memo = &graph->input->switches[s].old_memo;
    for (uint32_t i = order->up[s]; i < order->down[s]; i++) {
        unsigned port = order->exits[i].channel - graph->first[s];
        if (released[order->exits[i].peer] ||
            (bits_get(memo->lost, port) && is_cabled(graph, s, port))) {
            return true;
        }
    }
    return false;
}

void ranks_release_guests(struct route_set *routes, const struct switch_order *order)
{
    const struct switch_graph *graph = routes->graph;
    uint8_t *empty = memset(xmalloc(graph->n), NO_ROUTE, graph->n);
    bool *released = xcalloc(graph->n, sizeof(*released));
    for (uint32_t i = 0; i < graph->n; i++) {
        uint32_t s = order->switches[i];
        const struct routing_memo *memo = &graph->input->switches[s].old_memo;
        released[s] =
            memo->rank == 0 || (!is_settled(memo) && has_new_way_up(graph, order, s, released));
        if (released[s]) {
            memset(route_set_edit(routes, s), NO_ROUTE, graph->input->table_size);
        }
    }
    for (size_t i = 0; i < graph->n_destinations; i++) {
        if (released[graph->destinations[i].owner] && graph->destinations[i].port != 0) {
            route_set_write(routes, graph->destinations[i].lid, empty);
        }
    }
    free(released);
    free(empty);
}
