#include "routing/balance.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The rest of a route, as seen from one switch. */
struct way {
    double cost; /* INFINITY if there is none. */
    uint32_t hops;
    uint32_t channel;
};

struct balancer {
    const struct switch_graph *graph;
    const struct switch_order *order;
    struct route_set *routes;
    struct channel_prices prices;
    const struct destination *kin; /* While refining: the LIDs that count as kin. */
    size_t n_kin;

    /* The column in hand. All but 'open' and 'path' are by switch. */
    const struct destination *destination;
    uint8_t *column;
    uint8_t *before;  /* The entries that it had. */
    uint8_t *sibling; /* The entries of the same port's previous LID. */
    double loyalty;   /* An old entry stays unless it costs this many times as much as the best. */
    uint8_t *courses;
    struct way *ways;     /* For a route that may still climb. */
    struct way *descents; /* For one that may not. */
    uint32_t *open;       /* The switches that had no route, from the top. */
    uint32_t n_open;
    uint32_t *expected; /* Hosts that used to climb through an open switch, its own included. */
    uint32_t *carrier;  /* The open switch that carries them until this one chooses. */
    uint32_t *path;
    bool *is_idle;
    struct column_trace trace;
};

static const struct way no_way = {.cost = INFINITY};

struct balancer *balancer_new(struct route_set *routes, const struct switch_order *order,
                              const uint32_t *loads)
{
    const struct switch_graph *graph = routes->graph;
    struct balancer *b = xmalloc(sizeof(*b));
    *b = (struct balancer){
        .graph = graph,
        .order = order,
        .routes = routes,
        .column = xmalloc(graph->n),
        .before = xmalloc(graph->n),
        .sibling = xmalloc(graph->n),
        .courses = xmalloc(graph->n + 1),
        .ways = xcalloc(graph->n, sizeof(struct way)),
        .descents = xcalloc(graph->n, sizeof(struct way)),
        .open = xcalloc(graph->n, sizeof(uint32_t)),
        .expected = xcalloc(graph->n + 1, sizeof(uint32_t)),
        .carrier = xcalloc(graph->n, sizeof(uint32_t)),
        .path = xcalloc(graph->n, sizeof(uint32_t)),
        .is_idle = xcalloc(graph->n + 1, sizeof(bool)),
    };
    column_trace_init(&b->trace, graph);
    channel_prices_init(&b->prices, graph, loads);
    return b;
}

void balancer_free(struct balancer *b)
{
    if (b == NULL) {
        return;
    }
    column_trace_close(&b->trace);
    channel_prices_close(&b->prices);
    free(b->column);
    free(b->before);
    free(b->sibling);
    free(b->courses);
    free(b->ways);
    free(b->descents);
    free(b->open);
    free(b->expected);
    free(b->carrier);
    free(b->path);
    free(b->is_idle);
    free(b);
}

struct channel_prices *balancer_prices(struct balancer *b)
{
    return &b->prices;
}

double balancer_measure(struct balancer *b)
{
    return channel_prices_measure(&b->prices);
}

static void classify(struct balancer *b)
{
    switch_order_classify(b->order, b->graph, b->destination, b->column, &b->trace, b->courses);
}

/* What 's' sends to the column in hand. Routes to aggregation nodes are spread as if they weighed.
 */
static uint32_t weight_of(const struct balancer *b, uint32_t s)
{
    uint32_t flow = b->destination->port != 0 ? b->graph->senders[s] : 0;
    return flow % FLOW_INNER + (b->destination->is_host ? 0 : flow / FLOW_INNER);
}

static void take_column(struct balancer *b, const struct destination *destination)
{
    b->destination = destination;
    channel_prices_begin_column(&b->prices, destination);
    column_read(b->routes->tables, b->graph->n, destination->lid, b->column);
    b->column[destination->owner] = destination->port;
    memcpy(b->before, b->column, b->graph->n);
    if (destination->offset > 0) {
        column_read(b->routes->tables, b->graph->n, destination->lid - 1, b->sibling);
    }
    classify(b);
}

enum weighing { REMOVE = -1, CLAIM, ADD };

/* Weighs the routes that classify() accepted. Only a load that is there can be claimed. */
static void weigh_column(struct balancer *b, enum weighing how)
{
    const struct switch_graph *graph = b->graph;
    uint32_t *flow = b->trace.flow;
    if (b->destination->port == 0) {
        return;
    }
    for (uint32_t s = 0; s < graph->n; s++) {
        flow[s] = weight_of(b, s);
    }
    for (uint32_t i = 0; i < b->trace.length; i++) {
        uint32_t s = b->trace.sequence[i];
        if (flow[s] != 0 && b->courses[s] != COURSE_OPEN && s != b->destination->owner) {
            flow[b->trace.next[s]] += flow[s];
            uint32_t channel = graph->first[s] + b->column[s];
            if (how == CLAIM) {
                channel_prices_claim(&b->prices, channel, flow[s]);
            } else {
                channel_prices_add(&b->prices, channel, how * (int64_t)flow[s]);
            }
        }
    }
}

static struct way way_by(const struct balancer *b, uint32_t channel, const struct way *rest)
{
    return (struct way){b->prices.hop + b->prices.price[channel] + rest->cost, rest->hops + 1,
                        channel};
}

/* Prices the route that 's' has, from that of its next switch. */
static void price_route(struct balancer *b, uint32_t s)
{
    uint32_t channel = b->graph->first[s] + b->column[s];
    b->ways[s] = way_by(b, channel, &b->ways[b->graph->peer[channel]]);
    b->descents[s] = b->courses[s] == COURSE_DOWN ? b->ways[s] : no_way;
}

/* The cheapest of the exits from 'from' to 'end', given the 'rest' of the way from each peer. */
static struct way cheapest(const struct balancer *b, uint32_t s, uint32_t from, uint32_t end,
                           const struct way *rest)
{
    const struct order_exit *exits = b->order->exits;
    uint32_t shunned = b->destination->offset > 0 ? b->graph->first[s] + b->sibling[s] : UINT32_MAX;
    double least = INFINITY;
    uint32_t best = end;
    for (uint32_t i = from; i < end; i++) {
        double cost = b->prices.price[exits[i].channel] + rest[exits[i].peer].cost;
        if (exits[i].channel == shunned) {
            cost += channel_prices_shun(&b->prices, shunned);
        }
        best = cost < least ? i : best;
        least = cost < least ? cost : least;
    }
    return best == end ? no_way : way_by(b, exits[best].channel, &rest[exits[best].peer]);
}

static struct way way_through(const struct balancer *b, uint32_t s, unsigned port, bool may_climb)
{
    uint32_t peer = switch_graph_peer(b->graph, s, port);
    if (peer == b->graph->n) {
        return no_way;
    }
    if (b->order->place[peer] > b->order->place[s]) {
        return way_by(b, b->graph->first[s] + port, &b->descents[peer]);
    }
    return may_climb ? way_by(b, b->graph->first[s] + port, &b->ways[peer]) : no_way;
}

static struct way choose(const struct balancer *b, uint32_t s, bool may_climb)
{
    const struct switch_order *order = b->order;
    struct way best = cheapest(b, s, order->down[s], order->up[s + 1], b->descents);
    if (may_climb) {
        struct way up = cheapest(b, s, order->up[s], order->down[s], b->ways);
        best = up.cost < best.cost ? up : best;
    }
    /* A route that was mended further on needs no new entry here, and each entry costs a packet. */
    struct way kept = way_through(b, s, b->before[s], may_climb);
    return kept.cost < INFINITY && kept.cost <= best.cost * b->loyalty && kept.hops <= best.hops
               ? kept
               : best;
}

/* Sends 'hosts' more along the route from 's', and brings the prices on it up to date. */
static void send(struct balancer *b, uint32_t s, int64_t hosts)
{
    uint32_t length = 0;
    while (s != b->destination->owner) {
        uint32_t channel = b->graph->first[s] + b->column[s];
        if (hosts != 0) {
            channel_prices_add(&b->prices, channel, hosts);
        }
        b->path[length++] = s;
        s = b->graph->peer[channel];
    }
    while (length > 0) {
        price_route(b, b->path[--length]);
    }
}

/* Gives 's' a route. One that descends binds the switches below, which may then not climb. */
static void route_from(struct balancer *b, uint32_t s)
{
    struct way way = choose(b, s, true);
    while (way.cost < INFINITY) {
        uint32_t next = b->graph->peer[way.channel];
        b->column[s] = way.channel - b->graph->first[s];
        b->courses[s] = b->order->place[next] < b->order->place[s] ? COURSE_UP : COURSE_DOWN;
        if (b->courses[next] != COURSE_OPEN) {
            return;
        }
        s = next;
        way = choose(b, s, false);
    }
}

/* Lists the open switches, and prices the others' routes and every possible descent. */
static void price_column(struct balancer *b)
{
    uint32_t owner = b->destination->owner;
    b->n_open = 0;
    for (uint32_t i = 0; i < b->graph->n; i++) {
        uint32_t s = b->order->switches[i];
        b->ways[s] = b->descents[s] = no_way;
        b->open[b->n_open] = s;
        b->n_open += b->courses[s] == COURSE_OPEN;
    }
    b->ways[owner] = b->descents[owner] = (struct way){0};
    for (uint32_t i = b->trace.length; i-- > 0;) {
        uint32_t s = b->trace.sequence[i];
        if (s != owner && (b->courses[s] == COURSE_DOWN || b->courses[s] == COURSE_UP)) {
            price_route(b, s);
        }
    }
    for (uint32_t i = b->n_open; i-- > 0;) {
        if (b->order->place[b->open[i]] < b->order->place[owner]) {
            b->descents[b->open[i]] = choose(b, b->open[i], false);
        }
    }
}

/* The switch that 's' used to climb to, or "no switch". */
static uint32_t old_parent(const struct balancer *b, uint32_t s)
{
    uint32_t next = b->trace.next[s];
    return next != b->graph->n && b->order->place[next] < b->order->place[s] ? next : b->graph->n;
}

/*
 * A switch chooses before those below it, so it cannot know what they will send. It carries what
 * they sent before until each of them chooses, or all spines would pick the same idle channel.
 */
static void expect_old_flows(struct balancer *b)
{
    for (uint32_t i = 0; i < b->n_open; i++) {
        uint32_t s = b->open[i];
        b->expected[s] = weight_of(b, s);
    }
    for (uint32_t i = b->n_open; i-- > 0;) {
        uint32_t s = b->open[i];
        uint32_t parent = old_parent(b, s);
        b->carrier[s] = b->courses[parent] == COURSE_OPEN ? parent : b->graph->n;
        b->expected[b->carrier[s]] += b->expected[s];
    }
}

/* Goes from the top, so that what lies above a switch is settled, and nothing below it climbs. */
static bool route_open_switches(struct balancer *b)
{
    bool connected = true;
    price_column(b);
    expect_old_flows(b);
    for (uint32_t i = 0; i < b->n_open; i++) {
        uint32_t s = b->open[i];
        if (b->expected[s] != 0 && b->courses[b->carrier[s]] != COURSE_OPEN) {
            send(b, b->carrier[s], -(int64_t)b->expected[s]);
        }
        if (b->courses[s] == COURSE_OPEN) {
            route_from(b, s);
        }
        if (b->courses[s] != COURSE_OPEN) {
            send(b, s, b->expected[s]);
        } else if (b->destination->port != 0 && b->graph->senders[s] != 0) {
            connected = false;
        }
    }
    return connected;
}

/* Spreads the new entries of switches that climb and carry no data over their shortest ways. */
static void spread_idle_entries(struct balancer *b)
{
    const struct switch_order *order = b->order;
    bool traced = false;
    for (uint32_t i = 0; b->destination->is_host && i < b->n_open; i++) {
        uint32_t s = b->open[i];
        if (b->graph->hosts[s] != 0 || b->courses[s] != COURSE_UP || b->column[s] == b->before[s]) {
            continue;
        }
        if (!traced) {
            column_trace_follow(&b->trace, b->graph, b->destination, b->column);
            traced = true;
        }
        uint8_t ports[NO_ROUTE];
        uint32_t count = 0;
        for (uint32_t j = order->up[s]; b->trace.flow[s] % FLOW_INNER == 0 && j < order->down[s];
             j++) {
            if (b->ways[order->exits[j].peer].hops + 1 == b->ways[s].hops &&
                b->ways[order->exits[j].peer].cost < INFINITY) {
                ports[count++] = order->exits[j].channel - b->graph->first[s];
            }
        }
        if (count > 0) {
            b->column[s] = ports[idle_choice(b->destination, s, count)];
        }
    }
}

/* Marks the switches with a new route that no data passes, whichever entries are old or new. */
static void find_idle(struct balancer *b)
{
    const struct switch_graph *graph = b->graph;
    uint32_t count = 0;
    memset(b->is_idle, false, graph->n + 1);
    for (uint32_t i = 0; i < b->n_open; i++) {
        uint32_t s = b->open[i];
        /* A switch at the bottom may get hosts later. */
        bool sends = b->destination->port != 0 &&
                     (graph->senders[s] != 0 || b->order->down[s] == b->order->up[s + 1]);
        b->is_idle[s] = !sends && b->courses[s] != COURSE_OPEN;
        b->path[count] = s;
        count += sends;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t s = b->path[i];
        uint32_t nexts[] = {switch_graph_peer(graph, s, b->before[s]),
                            switch_graph_peer(graph, s, b->column[s])};
        for (size_t j = 0; j < ARRAY_SIZE(nexts); j++) {
            if (b->is_idle[nexts[j]]) {
                b->is_idle[nexts[j]] = false;
                b->path[count++] = nexts[j];
            }
        }
    }
}

/*
 * A new entry that no data needs costs a packet for nothing. This opens those switches again, so
 * that they keep their old entries, and the dead ends behind them take a detour.
 */
static void spare_idle_entries(struct balancer *b)
{
    find_idle(b);
    for (bool more = true; more;) {
        more = false;
        for (uint32_t i = 0; i < b->n_open; i++) {
            uint32_t s = b->open[i];
            if (b->is_idle[s] && !b->is_idle[switch_graph_peer(b->graph, s, b->column[s])] &&
                (b->column[s] == b->before[s] ||
                 switch_graph_peer(b->graph, s, b->before[s]) == b->graph->n)) {
                b->is_idle[s] = false;
                more = true;
            }
        }
    }
    for (uint32_t i = 0; i < b->n_open; i++) {
        if (b->is_idle[b->open[i]]) {
            b->courses[b->open[i]] = COURSE_OPEN;
        }
    }
}

/* The first port of 's' toward a switch that has a route. */
static unsigned find_detour(const struct balancer *b, uint32_t s)
{
    const struct switch_graph *graph = b->graph;
    for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
        if (b->courses[graph->peer[channel]] != COURSE_OPEN) {
            return channel - graph->first[s];
        }
    }
    return NO_ROUTE;
}

/* Each changed entry costs a packet, so those that must change go before those that need not. */
enum joining { BY_OLD_ENTRY, AT_DEAD_ENDS, ONE_MORE };

/* Gives a detour to one ring of open switches. Returns whether there were any. */
static bool join_ring(struct balancer *b, enum joining how)
{
    uint32_t left = 0;
    uint32_t joined = 0;
    for (uint32_t i = 0; i < b->n_open; i++) {
        uint32_t s = b->open[i];
        if (b->courses[s] != COURSE_OPEN) {
            continue;
        }
        uint32_t next = switch_graph_peer(b->graph, s, b->before[s]);
        if (how == BY_OLD_ENTRY) {
            b->column[s] = b->courses[next] != COURSE_OPEN ? b->before[s] : NO_ROUTE;
        } else if (how == ONE_MORE ? joined == 0 : next == b->graph->n) {
            b->column[s] = find_detour(b, s);
        }
        if (b->column[s] == NO_ROUTE) {
            b->open[left++] = s;
        } else {
            b->path[joined++] = s;
        }
    }
    b->n_open = left;
    for (uint32_t i = 0; i < joined; i++) {
        b->courses[b->path[i]] = COURSE_DETOUR;
    }
    return joined > 0;
}

/* Joins the switches to which the order offers no way to the others. */
static void add_detours(struct balancer *b)
{
    while (join_ring(b, BY_OLD_ENTRY) || join_ring(b, AT_DEAD_ENDS) || join_ring(b, ONE_MORE)) {
    }
}

/* Takes back every route that classify() accepted, and routes the whole column again. */
static bool route_anew(struct balancer *b)
{
    weigh_column(b, REMOVE);
    memset(b->courses, COURSE_OPEN, b->graph->n);
    b->courses[b->destination->owner] = COURSE_DOWN;
    b->trace.length = 0;
    return route_open_switches(b);
}

void balancer_count(struct balancer *b, const struct destination *destination)
{
    take_column(b, destination);
    weigh_column(b, ADD);
}

bool balancer_complete(struct balancer *b, const struct destination *destination)
{
    take_column(b, destination);
    weigh_column(b, CLAIM);
    b->loyalty = INFINITY;
    if (!route_open_switches(b)) {
        /* The only descent may lead through a switch that climbs, and that one must yield. */
        for (uint32_t s = 0; s < b->graph->n; s++) {
            b->column[s] = b->courses[s] == COURSE_OPEN ? NO_ROUTE : b->column[s];
        }
        classify(b);
        if (!route_anew(b)) {
            return false;
        }
    }
    spread_idle_entries(b);
    if (b->routes->is_installed) {
        spare_idle_entries(b);
    }
    add_detours(b);
    route_set_write(b->routes, destination->lid, b->column);
    return true;
}

void balancer_count_kin(struct balancer *b, const struct destination *hosts, size_t count, int sign)
{
    const struct switch_graph *graph = b->graph;
    for (size_t i = 0; i < count; i++) {
        const struct destination *host = &hosts[i];
        column_read(b->routes->tables, graph->n, host->lid, b->column);
        column_trace_follow(&b->trace, graph, host, b->column);
        for (uint32_t s = 0; s < graph->n; s++) {
            if (s != host->owner && flow_load(host, b->trace.flow[s]) != 0) {
                channel_prices_add_kin(&b->prices, graph->first[s] + b->column[s], sign);
            }
        }
    }
}

static bool exceeds(const struct balancer *b, double limit)
{
    for (uint32_t s = 0; s < b->graph->n; s++) {
        if (s != b->destination->owner && b->trace.flow[s] % FLOW_INNER != 0) {
            uint32_t channel = b->graph->first[s] + b->column[s];
            if (b->prices.loads[channel] * b->graph->slowness[channel] > limit) {
                return true;
            }
        }
    }
    return false;
}

bool balancer_lift(struct balancer *b, const struct destination *destination, double limit)
{
    take_column(b, destination);
    if (!exceeds(b, limit)) {
        return false;
    }
    weigh_column(b, REMOVE);
    return true;
}

/* Routes the column in hand anew, and keeps that if it is cheaper. Returns whether it did. */
static bool improve_column(struct balancer *b)
{
    double peak = b->prices.peak;
    weigh_column(b, CLAIM);
    route_anew(b);
    spread_idle_entries(b);
    add_detours(b);
    b->prices.peak = peak;
    if (channel_prices_eased(&b->prices)) {
        route_set_write(b->routes, b->destination->lid, b->column);
        return true;
    }
    classify(b);
    weigh_column(b, REMOVE);
    b->prices.peak = peak;
    balancer_count(b, b->destination);
    b->prices.peak = peak;
    return false;
}

static bool improve_among_kin(struct balancer *b, const struct destination *host)
{
    const struct destination *first = b->graph->host_lids;
    const struct destination *end = first + b->graph->n_host_lids;
    if (b->n_kin == 0 || b->kin->owner != host->owner) {
        balancer_count_kin(b, b->kin, b->n_kin, -1);
        for (b->kin = host; b->kin > first && b->kin[-1].owner == host->owner;) {
            b->kin--;
        }
        for (b->n_kin = 0; b->kin + b->n_kin < end && b->kin[b->n_kin].owner == host->owner;) {
            b->n_kin++;
        }
        balancer_count_kin(b, b->kin, b->n_kin, 1);
    }
    balancer_count_kin(b, host, 1, -1);
    take_column(b, host);
    bool moved = improve_column(b);
    balancer_count_kin(b, host, 1, 1);
    return moved;
}

size_t balancer_refine(struct balancer *b, struct refinement how)
{
    const struct switch_graph *graph = b->graph;
    b->loyalty = how.loyalty;
    /* Counting the kin of a few scattered columns would cost far more than routing them. */
    bool takes_all = how.chosen == NULL && how.only_above == 0 && how.floor == 0;
    bool moved = true;
    size_t routed = 0;
    size_t end = how.end != 0 ? how.end : graph->n_host_lids;
    for (unsigned pass = 0; pass < how.passes && moved && balancer_measure(b) > how.goal; pass++) {
        double limit = MAX(how.only_above * b->prices.peak, how.floor);
        moved = false;
        for (size_t i = how.first; i < end && routed < how.columns; i++) {
            const struct destination *host = &graph->host_lids[i];
            if (how.chosen != NULL && !how.chosen[i]) {
                continue;
            }
            take_column(b, host);
            if (exceeds(b, limit)) {
                moved |= takes_all ? improve_among_kin(b, host) : improve_column(b);
                routed++;
            }
        }
    }
    balancer_count_kin(b, b->kin, b->n_kin, -1);
    b->n_kin = 0;
    return routed;
}
