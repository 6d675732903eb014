#include "routing/bypass.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "fabric/table.h"

struct dead_end {
    const struct route_set *routes;
    const struct switch_order *order;
    const struct destination *destination;
    uint32_t s;
    enum course worst; /* That the routes which pass through it can bear. */
};

struct bypass {
    enum course course; /* Open if it leads back to the dead end. */
    uint32_t hops;
    double price;
};

static struct dead_end describe(const struct route_set *routes, const struct switch_order *order,
                                const struct destination *destination, uint32_t s)
{
    const struct switch_graph *graph = routes->graph;
    bool sends = destination->port != 0 && graph->senders[s] != 0;
    struct dead_end end = {routes, order, destination, s, sends ? COURSE_UP : COURSE_DETOUR};
    for (unsigned port = 1; port <= graph->input->switches[s].n_ports; port++) {
        uint32_t from = column_feeder(graph, routes->tables, destination->lid, s, port);
        if (from != graph->n) {
            end.worst = MIN(end.worst, switch_order_step(order, from, s, COURSE_DOWN));
        }
    }
    return end;
}

/* Follows the route that begins with 'channel'. 'price' is by channel, or NULL. */
static struct bypass follow(const struct dead_end *end, uint32_t channel, const double *price)
{
    const struct switch_graph *graph = end->routes->graph;
    const uint32_t *place = end->order->place;
    struct bypass way = {.course = COURSE_DOWN};
    bool descended = false;
    for (uint32_t s = end->s; s != end->destination->owner; way.hops++) {
        uint32_t next = graph->peer[channel];
        if (next == graph->n || next == end->s) {
            return (struct bypass){.course = COURSE_OPEN};
        }
        if (place[next] < place[s]) {
            way.course = descended ? COURSE_DETOUR : COURSE_UP;
        } else {
            descended = true;
        }
        way.price += price != NULL ? price[channel] : 0;
        s = next;
        channel = graph->first[s] + end->routes->tables[s][end->destination->lid];
    }
    return way;
}

/* No data goes to a switch's own LID, so the routes that pass through can bear any course. */
static bool will_do(const struct dead_end *end, const struct bypass *way)
{
    return way->course != COURSE_OPEN && (way->course <= end->worst || end->destination->port == 0);
}

/* The balancer does better where data comes from other switches, or would go a long way round. */
static bool has_bypass(const struct dead_end *end, uint32_t distance)
{
    const struct switch_graph *graph = end->routes->graph;
    if (column_flow(graph, end->routes->tables, end->destination, end->s) >
        graph->senders[end->s]) {
        return false;
    }
    bool any_length = end->destination->port == 0 || end->worst == COURSE_DETOUR;
    for (uint32_t channel = graph->first[end->s]; channel < graph->first[end->s + 1]; channel++) {
        struct bypass way = follow(end, channel, NULL);
        if (will_do(end, &way) && (any_length || way.hops == distance)) {
            return true;
        }
    }
    return false;
}

void bypass_select(struct route_audit *audit, const struct route_set *routes,
                   const struct switch_order *order, uint32_t *ends)
{
    const struct switch_graph *graph = routes->graph;
    uint64_t *keys = xcalloc(graph->n_destinations, sizeof(*keys));
    uint32_t *queue = xcalloc(graph->n, sizeof(*queue));
    uint32_t *distance = xcalloc(graph->n, sizeof(*distance));
    size_t count = 0;
    for (size_t i = 0; i < graph->n_destinations; i++) {
        keys[count] = (uint64_t)ends[i] << 32 | i;
        count += ends[i] != graph->n;
    }
    qsort(keys, count, sizeof(*keys), table_compare_keys);
    for (size_t i = 0; i < count; i++) {
        uint32_t index = (uint32_t)keys[i];
        const struct destination *destination = &graph->destinations[index];
        struct dead_end end = describe(routes, order, destination, ends[index]);
        if (i == 0 || queue[0] != end.s) {
            queue[0] = end.s;
            switch_graph_search(graph, queue, 1, distance);
        }
        if (!has_bypass(&end, distance[destination->owner])) {
            route_audit_remove(audit, graph, routes->tables, destination);
            ends[index] = graph->n;
        }
    }
    free(keys);
    free(queue);
    free(distance);
}

static uint32_t cheapest(const struct dead_end *end, const struct channel_prices *prices)
{
    const struct switch_graph *graph = end->routes->graph;
    const uint32_t first = graph->first[end->s];
    const uint8_t *entry = &end->routes->tables[end->s][end->destination->lid];
    uint32_t best = first;
    double least = INFINITY;
    for (uint32_t channel = first; channel < graph->first[end->s + 1]; channel++) {
        struct bypass way = follow(end, channel, prices->price);
        double cost = way.price + way.hops * prices->hop;
        if (end->destination->offset > 0 && channel - first == entry[-1]) {
            cost += channel_prices_shun(prices, channel);
        }
        if (will_do(end, &way) && cost < least) {
            best = channel;
            least = cost;
        }
    }
    return best;
}

/* For an entry that no data takes: one of the shortest ways, within the order if there is any. */
static uint32_t shortest(const struct dead_end *end)
{
    const struct switch_graph *graph = end->routes->graph;
    uint32_t channels[NO_ROUTE];
    uint32_t count = 0;
    uint32_t least = UINT32_MAX;
    for (uint32_t channel = graph->first[end->s]; channel < graph->first[end->s + 1]; channel++) {
        struct bypass way = follow(end, channel, NULL);
        uint32_t length = way.hops + (way.course > MIN(end->worst, COURSE_UP) ? graph->n : 0);
        if (will_do(end, &way) && length <= least) {
            count = length < least ? 0 : count;
            channels[count++] = channel;
            least = length;
        }
    }
    assert(count > 0);
    return channels[idle_choice(end->destination, end->s, count)];
}

void bypass_take(struct route_set *routes, const struct switch_order *order,
                 struct channel_prices *prices, const struct destination *destination, uint32_t s)
{
    const struct switch_graph *graph = routes->graph;
    struct dead_end end = describe(routes, order, destination, s);
    channel_prices_begin_column(prices, destination);
    uint32_t flow = flow_load(destination, graph->senders[s]);
    uint8_t port = (flow != 0 ? cheapest(&end, prices) : shortest(&end)) - graph->first[s];
    route_set_edit(routes, s)[destination->lid] = port;
    while (flow != 0 && s != destination->owner) {
        uint32_t channel = graph->first[s] + routes->tables[s][destination->lid];
        channel_prices_add(prices, channel, flow);
        s = graph->peer[channel];
    }
}
