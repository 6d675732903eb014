#include "routing/order.h"

#include <stdlib.h>
#include <string.h>

static uint32_t list_exits(struct switch_order *order, const struct switch_graph *graph, uint32_t s,
                           bool climbing, uint32_t count)
{
    for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
        uint32_t peer = graph->peer[channel];
        if (peer != graph->n && (order->place[peer] < order->place[s]) == climbing) {
            order->exits[count++] = (struct order_exit){peer, channel};
        }
    }
    return count;
}

void switch_order_init(struct switch_order *order, const struct switch_graph *graph,
                       const uint64_t *keys)
{
    *order = (struct switch_order){
        .switches = xcalloc(graph->n, sizeof(uint32_t)),
        .place = xcalloc(graph->n, sizeof(uint32_t)),
        .exits = xcalloc(graph->n_cabled, sizeof(struct order_exit)),
        .up = xcalloc(graph->n + 1, sizeof(uint32_t)),
        .down = xcalloc(graph->n, sizeof(uint32_t)),
    };
    sort_by_key(keys, graph->n, order->switches);
    for (uint32_t i = 0; i < graph->n; i++) {
        order->place[order->switches[i]] = i;
    }
    for (uint32_t s = 0; s < graph->n; s++) {
        order->down[s] = list_exits(order, graph, s, true, order->up[s]);
        order->up[s + 1] = list_exits(order, graph, s, false, order->down[s]);
    }
}

void switch_order_close(struct switch_order *order)
{
    free(order->switches);
    free(order->place);
    free(order->exits);
    free(order->up);
    free(order->down);
    *order = (struct switch_order){0};
}

bool switch_order_reaches(const struct switch_order *order, const struct switch_graph *graph,
                          uint32_t owner)
{
    bool *reaches = xcalloc(graph->n, sizeof(*reaches));
    bool all = true;
    reaches[owner] = true;
    for (uint32_t i = order->place[owner] + 1; i-- > 0;) {
        uint32_t s = order->switches[i];
        for (uint32_t j = order->up[s]; reaches[s] && j < order->down[s]; j++) {
            reaches[order->exits[j].peer] = true;
        }
    }
    for (uint32_t i = 0; i < graph->n && all; i++) {
        uint32_t s = order->switches[i];
        for (uint32_t j = order->up[s]; !reaches[s] && j < order->down[s]; j++) {
            reaches[s] = reaches[order->exits[j].peer];
        }
        all = reaches[s] || graph->senders[s] == 0;
    }
    free(reaches);
    return all;
}

void switch_order_classify(const struct switch_order *order, const struct switch_graph *graph,
                           const struct destination *destination, const uint8_t *column,
                           struct column_trace *trace, uint8_t *courses)
{
    column_trace_follow(trace, graph, destination, column);
    memset(courses, COURSE_OPEN, graph->n + 1);
    courses[destination->owner] = COURSE_DOWN;
    for (uint32_t i = trace->length; i-- > 0;) {
        uint32_t s = trace->sequence[i];
        uint32_t next = trace->next[s];
        if (next != graph->n) {
            enum course course = switch_order_step(order, s, next, courses[next]);
            bool barred =
                course == COURSE_DETOUR && destination->port != 0 && graph->senders[s] != 0;
            courses[s] = barred ? COURSE_OPEN : course;
        }
    }
}
