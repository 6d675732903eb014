/*
 * For each host LID, the switch at an idle channel is offered that channel. If it accepts, each of
 * its neighbours is offered the way through it, and so on outward. A switch accepts if that evens
 * the loads, or if it carries no host's route and gets a shorter one.
 */
#include "routing/refill.h"

#include <stdlib.h>

#include "routing/audit.h"
#include "routing/prices.h"

struct refill {
    const struct switch_graph *graph;
    const struct switch_order *order;
    struct channel_prices prices;
    double goal;
    bool urgent; /* Only routes that then no longer exceed the goal may move. */

    /* The column in hand. The flows in 'trace' follow its changes. */
    uint32_t owner;
    uint8_t *column;
    uint8_t *courses;
    struct column_trace trace;
    uint32_t *queue;
    bool *queued;
};

/* Adds 'routes' to every channel from 's' to the destination. Returns their number. */
static uint32_t load_path(struct refill *r, uint32_t s, int64_t routes)
{
    uint32_t hops = 0;
    for (; s != r->owner; hops++) {
        uint32_t channel = r->graph->first[s] + r->column[s];
        s = r->graph->peer[channel];
        if (routes != 0) {
            channel_prices_add(&r->prices, channel, routes);
            r->trace.flow[s] += routes;
        }
    }
    return hops;
}

/* The highest load over speed on the route from 's'. */
static double bottleneck(const struct refill *r, uint32_t s)
{
    double worst = 0;
    while (s != r->owner) {
        uint32_t channel = r->graph->first[s] + r->column[s];
        worst = MAX(worst, r->prices.loads[channel] * r->graph->slowness[channel]);
        s = r->graph->peer[channel];
    }
    return worst;
}

/* Returns by how many hops the route from 's' grew. */
static int64_t redirect(struct refill *r, uint32_t s, uint8_t port)
{
    int64_t flow = r->trace.flow[s];
    int64_t before = load_path(r, s, -flow);
    r->column[s] = port;
    return load_path(r, s, flow) - before;
}

static void try_port(struct refill *r, uint32_t s, uint8_t port)
{
    uint8_t old = r->column[s];
    bool carries = r->trace.flow[s] != 0;
    double before = bottleneck(r, s);
    if (carries && r->urgent && before <= r->goal) {
        return;
    }
    double peak = r->prices.peak;
    channel_prices_begin_trial(&r->prices);
    bool better = redirect(r, s, port) < 0;
    if (carries) {
        better =
            channel_prices_eased(&r->prices) && bottleneck(r, s) <= (r->urgent ? r->goal : before);
    }
    if (!better) {
        redirect(r, s, old);
    }
    r->prices.peak = peak;
}

/* Returns whether 's' leaves by 'port' afterwards. */
static bool offer(struct refill *r, uint32_t s, uint8_t port)
{
    uint32_t next = switch_graph_peer(r->graph, s, port);
    enum course course = switch_order_step(r->order, s, next, r->courses[next]);
    /* If no course ever rises, the routes through 's' keep to the order, and none can loop. */
    if (s == r->owner || course == COURSE_DETOUR || course > r->courses[s]) {
        return false;
    }
    if (r->column[s] != port) {
        try_port(r, s, port);
    }
    if (r->column[s] == port) {
        r->courses[s] = course;
    }
    return r->column[s] == port;
}

static void offer_outward(struct refill *r, const struct routing_exit *idle)
{
    if (!offer(r, idle->from, idle->port)) {
        return;
    }
    uint32_t count = 1;
    r->queue[0] = idle->from;
    r->queued[idle->from] = true;
    for (uint32_t i = 0; i < count; i++) {
        const struct routing_switch *sw = &r->graph->input->switches[r->queue[i]];
        for (unsigned port = 1; port <= sw->n_ports; port++) {
            uint32_t peer = switch_graph_peer(r->graph, r->queue[i], port);
            if (peer != r->graph->n && !r->queued[peer] &&
                offer(r, peer, sw->links[port].peer_port)) {
                r->queued[peer] = true;
                r->queue[count++] = peer;
            }
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        r->queued[r->queue[i]] = false;
    }
}

static void offer_columns(struct refill *r, struct route_set *routes,
                          const struct routing_exit *idle, size_t n_idle)
{
    const struct switch_graph *graph = r->graph;
    for (size_t i = 0; i < graph->n_host_lids; i++) {
        const struct destination *host = &graph->host_lids[i];
        r->owner = host->owner;
        column_read(routes->tables, graph->n, host->lid, r->column);
        switch_order_classify(r->order, graph, host, r->column, &r->trace, r->courses);
        channel_prices_begin_column(&r->prices, host);
        for (uint32_t s = 0; s < graph->n; s++) {
            r->trace.flow[s] = flow_load(host, r->trace.flow[s]);
            if (s != host->owner && r->trace.flow[s] != 0) {
                channel_prices_claim(&r->prices, graph->first[s] + r->column[s], r->trace.flow[s]);
            }
        }
        for (size_t j = 0; j < n_idle; j++) {
            offer_outward(r, &idle[j]);
        }
        route_set_write(routes, host->lid, r->column);
    }
}

void route_set_refill(struct route_set *routes, const struct switch_order *order,
                      const struct routing_exit *idle, size_t n_idle, double goal)
{
    const struct switch_graph *graph = routes->graph;
    struct refill r = {
        .graph = graph,
        .order = order,
        .goal = goal,
        .column = xmalloc(graph->n),
        .courses = xmalloc(graph->n + 1),
        .queue = xcalloc(graph->n, sizeof(uint32_t)),
        .queued = xcalloc(graph->n, sizeof(bool)),
    };
    column_trace_init(&r.trace, graph);
    uint32_t *loads = route_audit_loads(graph, routes->tables);
    channel_prices_init(&r.prices, graph, loads);
    free(loads);
    r.urgent = true;
    offer_columns(&r, routes, idle, n_idle);
    r.urgent = false;
    offer_columns(&r, routes, idle, n_idle);
    channel_prices_close(&r.prices);
    column_trace_close(&r.trace);
    free(r.column);
    free(r.courses);
    free(r.queue);
    free(r.queued);
}
