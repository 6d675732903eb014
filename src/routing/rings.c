#include "routing/rings.h"

#include <math.h>
#include <stdlib.h>

#include "routing/ledger.h"
#include "routing/mend.h"

/* What a way costs. Sharing a cable outweighs a hop, and a hop the traffic that an entry moves. */
#define HOP 1e5
#define SHARING (16 * HOP)
#define HARMING 16     /* Times as much, if that would slow a running job. */
#define LEFT_OVER 1.25 /* An ended job's entry stays unless its way is this much busier. */

struct ring_router {
    const struct switch_graph *graph;
    const struct switch_order *order;
    struct route_set *routes;
    struct routing_step *steps;
    const struct destination **by_lid;
    uint32_t *flows; /* By channel: the steps that cross it. */
    uint32_t *user;  /* By channel: the job of the first of those. */
    uint32_t *crowd; /* By job: the most steps on any of its channels. */

    /* The column in hand. The arrays are by switch. */
    const struct routing_step *step;
    const struct destination *to;
    uint32_t source;  /* The switch at which the step begins, if it runs. */
    uint32_t longest; /* The most hops from any host. */
    uint8_t *column, *courses;
    struct column_trace trace;
    double *costs; /* Negative until it is known. */
    uint8_t *exits;
};

static uint32_t source_of(const struct ring_router *r, const struct routing_step *step)
{
    return r->by_lid[step->from_lid]->owner;
}

static void add_flow(struct ring_router *r, const struct routing_step *step)
{
    for (uint32_t s = source_of(r, step); s != r->by_lid[step->lid]->owner;) {
        uint32_t channel = r->graph->first[s] + r->routes->tables[s][step->lid];
        uint32_t flows = ++r->flows[channel];
        r->user[channel] = flows == 1 ? step->job : r->user[channel];
        r->crowd[r->user[channel]] = MAX(r->crowd[r->user[channel]], flows);
        r->crowd[step->job] = MAX(r->crowd[step->job], flows);
        s = r->graph->peer[channel];
    }
}

static void take_column(struct ring_router *r, const struct routing_step *step)
{
    r->step = step;
    r->to = r->by_lid[step->lid];
    column_read(r->routes->tables, r->graph->n, step->lid, r->column);
    switch_order_classify(r->order, r->graph, r->to, r->column, &r->trace, r->courses);
    column_trace_measure(&r->trace, r->graph);
    r->source = step->from_lid != 0 ? source_of(r, step) : r->graph->n;
    r->longest = 0;
    for (uint32_t s = 0; s < r->graph->n; s++) {
        r->longest = MAX(r->longest, r->graph->hosts[s] != 0 ? r->trace.depth[s] : 0);
    }
}

/* Each hop gets nearer, but the first may begin a way as long as that of the farthest host. */
static bool may_leave_by(const struct ring_router *r, uint32_t s, unsigned port)
{
    uint32_t next = switch_graph_peer(r->graph, s, port);
    return next != r->graph->n &&
           r->trace.depth[next] < (s == r->source ? r->longest : r->trace.depth[s]) &&
           r->courses[s] != COURSE_DETOUR &&
           switch_order_step(r->order, s, next, r->courses[next]) == r->courses[s];
}

/* Returns false if the step has no room to note another change. */
static bool set_entry(struct ring_router *r, struct routing_step *step, uint32_t s, uint8_t port)
{
    uint8_t old = r->routes->tables[s][step->lid];
    size_t i = 0;
    while (i < step->n_replaced && step->replaced[i].from != s) {
        i++;
    }
    if (old == port || i == ARRAY_SIZE(step->replaced)) {
        return old == port;
    }
    if (i == step->n_replaced) {
        step->replaced[step->n_replaced++] = (struct routing_exit){s, old};
    } else if (step->replaced[i].port == port) {
        step->replaced[i] = step->replaced[--step->n_replaced];
    }
    route_set_edit(r->routes, s)[step->lid] = r->column[s] = port;
    return true;
}

/* Puts back the entries of the column in hand, but for those that a failure has overtaken. */
static void restore(struct ring_router *r, struct routing_step *step)
{
    while (step->n_replaced > 0) {
        struct routing_exit was = step->replaced[--step->n_replaced];
        if (r->column[was.from] != was.port && may_leave_by(r, was.from, was.port)) {
            route_set_edit(r->routes, was.from)[step->lid] = r->column[was.from] = was.port;
        }
    }
}

static double sharing_cost(const struct ring_router *r, uint32_t channel)
{
    uint32_t flows = r->flows[channel];
    double excess =
        (flows + 1) * r->graph->slowness[channel] / switch_graph_port_slowness(r->graph, r->to) - 1;
    if (excess <= 0) {
        return 0;
    }
    uint32_t user = r->user[channel];
    bool harms = flows > 0 && user != r->step->job && flows >= r->crowd[user];
    return SHARING * excess * (harms ? HARMING : 1);
}

/* The cost of the cheapest way from 's'. The order bounds the recursion. */
static double find_way(struct ring_router *r, uint32_t s) /* NOLINT(misc-no-recursion) */
{
    const struct switch_graph *graph = r->graph;
    if (r->costs[s] >= 0) {
        return r->costs[s];
    }
    double least = INFINITY;
    for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
        unsigned port = channel - graph->first[s];
        if (may_leave_by(r, s, port)) {
            double cost = HOP + sharing_cost(r, channel) + find_way(r, graph->peer[channel]) +
                          (port != r->column[s] ? 1 + flow_load(r->to, r->trace.flow[s]) : 0);
            r->exits[s] = cost < least ? port : r->exits[s];
            least = MIN(least, cost);
        }
    }
    return r->costs[s] = least;
}

static void place(struct ring_router *r, struct routing_step *step)
{
    take_column(r, step);
    if (step->n_replaced > 0) {
        restore(r, step);
        take_column(r, step);
    }
    for (uint32_t s = 0; s < r->graph->n; s++) {
        r->costs[s] = s == r->to->owner ? 0 : -1;
    }
    uint32_t s = source_of(r, step);
    find_way(r, s);
    while (s != r->to->owner && set_entry(r, step, s, r->exits[s])) {
        s = switch_graph_peer(r->graph, s, r->exits[s]);
    }
    add_flow(r, step);
}

static unsigned old_entry(const struct ring_router *r, uint32_t s, uint16_t lid)
{
    const struct routing_switch *sw = &r->graph->input->switches[s];
    return lid < sw->old_size ? sw->old_table[lid] : NO_ROUTE;
}

/* Gives a running step the way that it had, if that is still to be had. */
static bool keep_way(struct ring_router *r, struct routing_step *step)
{
    uint32_t owner = r->by_lid[step->lid]->owner;
    uint32_t s = source_of(r, step);
    for (bool taken = false; s != owner;) {
        unsigned port = old_entry(r, s, step->lid);
        if (port != r->routes->tables[s][step->lid]) {
            if (!taken) {
                take_column(r, step);
                taken = true;
            }
            if (!may_leave_by(r, s, port) || !set_entry(r, step, s, port)) {
                return false;
            }
        }
        s = switch_graph_peer(r->graph, s, port);
    }
    return true;
}

/* The highest load over speed on the way that leaves 's' by 'port', with 'more' on it. */
static double bottleneck(const struct ring_router *r, const uint32_t *loads, uint32_t s,
                         unsigned port, uint32_t more)
{
    double worst = r->graph->n_hosts;
    for (; s != r->to->owner; port = r->column[s]) {
        uint32_t channel = r->graph->first[s] + port;
        worst = MAX(worst, (loads[channel] + more) * r->graph->slowness[channel]);
        s = r->graph->peer[channel];
    }
    return worst;
}

static void tidy_up(struct ring_router *r, struct routing_step *step, const uint32_t *loads)
{
    take_column(r, step);
    for (size_t i = 0; i < step->n_replaced; i++) {
        struct routing_exit was = step->replaced[i];
        if (may_leave_by(r, was.from, was.port) &&
            bottleneck(r, loads, was.from, r->column[was.from], 0) >
                LEFT_OVER * bottleneck(r, loads, was.from, was.port,
                                       flow_load(r->to, r->trace.flow[was.from]))) {
            restore(r, step);
        }
    }
}

static void route_steps(struct ring_router *r, size_t n_steps, const uint32_t *loads, bool anew)
{
    struct routing_step **open = xcalloc(n_steps, sizeof(*open));
    size_t n_open = 0;
    for (struct routing_step *step = r->steps; step < r->steps + n_steps; step++) {
        step->n_replaced = anew ? 0 : step->n_replaced;
        if (step->from_lid == 0) {
            if (step->is_new && step->n_replaced > 0) {
                tidy_up(r, step, loads);
            }
        } else if (!step->is_new && keep_way(r, step)) {
            add_flow(r, step);
        } else {
            open[n_open++] = step;
        }
    }
    for (size_t i = 0; i < n_open; i++) {
        place(r, open[i]);
    }
    free(open);
}

int rings_route(struct route_plan *plan, struct routing_step *steps, bool anew, struct error *error)
{
    const struct switch_graph *graph = plan->routes.graph;
    size_t n_steps = graph->input->n_steps;
    struct route_set draft;
    route_set_init_like(&draft, &plan->routes);
    struct ring_router r = {
        .graph = graph,
        .order = &plan->order,
        .routes = &draft,
        .steps = steps,
        .by_lid = xcalloc(graph->input->table_size, sizeof(*r.by_lid)),
        .flows = xcalloc(graph->n_channels, sizeof(uint32_t)),
        .user = xcalloc(graph->n_channels, sizeof(uint32_t)),
        .crowd = xcalloc(n_steps, sizeof(uint32_t)),
        .column = xmalloc(graph->n),
        .courses = xmalloc(graph->n + 1),
        .costs = xcalloc(graph->n, sizeof(double)),
        .exits = xmalloc(graph->n),
    };
    column_trace_init(&r.trace, graph);
    for (size_t i = 0; i < graph->n_host_lids; i++) {
        r.by_lid[graph->host_lids[i].lid] = &graph->host_lids[i];
    }
    route_steps(&r, n_steps, routing_ledger_loads(plan->routes.ledger), anew);
    bool changed = false;
    for (uint32_t s = 0; s < graph->n; s++) {
        changed |= draft.owned[s] != NULL;
    }
    if (changed) {
        route_set_absorb(&plan->routes, &draft);
    }
    route_set_close(&draft);
    column_trace_close(&r.trace);
    free(r.by_lid);
    free(r.flows);
    free(r.user);
    free(r.crowd);
    free(r.column);
    free(r.courses);
    free(r.costs);
    free(r.exits);
    return changed ? route_set_mend(&plan->routes, &plan->order, &plan->peak, error) : 0;
}
