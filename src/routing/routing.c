/* Decides between mending the old routes and routing anew, and keeps the memos that tell which. */
#include "routing/routing.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "routing/foreign.h"
#include "routing/mend.h"
#include "routing/plan.h"
#include "routing/ranks.h"
#include "routing/refill.h"
#include "routing/rings.h"
#include "routing/trades.h"
#include "routing/transition.h"

#define FEW_ENTRIES 4096 /* So few may always move, whatever their share of all. */

/* How many times the best peak load is accepted: on a whole fabric, and while cables are out. */
#define NEARLY 1.2
#define TOLERABLE 2.0

/* Whether a switch stood behind 'port', to judge by the old entries that name it. */
static bool led_to_switch(const struct routing_switch *sw, unsigned port, const bool *is_target)
{
    const uint8_t *first = memchr(sw->old_table, (int)port, sw->old_size);
    if (first == NULL) {
        return false;
    }
    /* A host that left had one aligned run of LIDs, and nobody has them now. */
    size_t lid = first - sw->old_table;
    size_t count = (const uint8_t *)memrchr(first, (int)port, sw->old_size - lid) - first + 1;
    return lid > UINT16_MAX || is_target[lid] || (count & (count - 1)) != 0 || lid % count != 0 ||
           memcmp(first, first + 1, count - 1) != 0;
}

/* Fills the memos' spare and lost ports. One stays lost until a cable or a host is there again. */
static void note_ports(const struct switch_graph *graph, struct routing_memo *memos)
{
    bool *is_target = xcalloc(UINT16_MAX + 1, sizeof(*is_target));
    bool *has_host = xcalloc(graph->n_channels, sizeof(*has_host));
    for (size_t i = 0; i < graph->n_destinations; i++) {
        const struct destination *destination = &graph->destinations[i];
        is_target[destination->lid] = true;
        has_host[graph->first[destination->owner] + destination->port] = true;
    }
    for (uint32_t s = 0; s < graph->n; s++) {
        const struct routing_switch *sw = &graph->input->switches[s];
        for (unsigned port = 1; port <= sw->n_ports; port++) {
            if (is_cabled(graph, s, port)) {
                continue;
            }
            bits_set(memos[s].spare, port);
            if (has_host[graph->first[s] + port]) {
                continue;
            }
            /* A guest awaits a cable on every free port. */
            if (!is_settled(&memos[s]) ||
                (is_settled(&sw->old_memo) && bits_get(sw->old_memo.lost, port)) ||
                (sw->old_table != NULL && led_to_switch(sw, port, is_target))) {
                bits_set(memos[s].lost, port);
            }
        }
    }
    free(is_target);
    free(has_host);
}

/* What has happened since the memos were written. */
struct news {
    uint32_t settled;              /* Switches that took part in the last full routing. */
    struct routing_exit *returned; /* Their lost ports that have a cable again. Owned. */
    size_t n_returned;
    bool still_lost;     /* Others have not. */
    bool guest_returned; /* One of them leads to a guest. */
    bool guest_cabled;   /* A guest has another cable. */
    bool foreign;        /* Some old table obeys no order that we know. */
    bool draining;       /* A cable that was in use has been drained. */
};

/* A new cable between settled switches was most likely down at first, so it counts as returned. */
static bool is_late_cable(const struct switch_graph *graph, uint32_t s, unsigned port)
{
    const struct routing_switch *switches = graph->input->switches;
    return bits_get(switches[s].old_memo.spare, port) && is_cabled(graph, s, port) &&
           is_settled(&switches[s].old_memo) &&
           is_settled(&switches[switch_graph_peer(graph, s, port)].old_memo);
}

static struct news read_memos(const struct switch_graph *graph)
{
    struct news news = {0};
    size_t capacity = 0;
    for (uint32_t s = 0; s < graph->n; s++) {
        const struct routing_switch *sw = &graph->input->switches[s];
        bool settled = is_settled(&sw->old_memo);
        news.settled += settled;
        news.foreign |= sw->old_table != NULL && sw->old_memo.rank == 0;
        for (unsigned port = 1; port <= sw->n_ports; port++) {
            news.draining |= sw->links[port].drained && !bits_get(sw->old_memo.spare, port);
            if (!bits_get(sw->old_memo.lost, port) && !is_late_cable(graph, s, port)) {
                continue;
            }
            if (!is_cabled(graph, s, port)) {
                news.still_lost |= settled;
            } else if (!settled) {
                news.guest_cabled = true;
            } else {
                ARRAY_APPEND(news.returned, news.n_returned, capacity,
                             (struct routing_exit){s, port});
                uint32_t peer = switch_graph_peer(graph, s, port);
                news.guest_returned |= !is_settled(&graph->input->switches[peer].old_memo);
            }
        }
    }
    return news;
}

static int mend_old_routes(const struct switch_graph *graph, const struct news *news,
                           struct route_plan *plan, struct routing_memo *memos, struct error *error)
{
    ranks_extend(graph, news->guest_cabled, memos, &plan->order);
    route_set_init_old(&plan->routes, graph);
    if (news->guest_cabled) {
        ranks_release_guests(&plan->routes, &plan->order);
    }
    return route_set_mend(&plan->routes, &plan->order, &plan->peak, error);
}

/* Whether some cable that the old routes could use now runs the other way in the order. */
static bool order_changed(const struct switch_graph *graph, const struct switch_order *order)
{
    const struct routing_switch *switches = graph->input->switches;
    for (uint32_t s = 0; s < graph->n; s++) {
        uint32_t rank = switches[s].old_memo.rank;
        for (uint32_t i = order->up[s]; switches[s].old_table != NULL && i < order->down[s]; i++) {
            const struct routing_switch *above = &switches[order->exits[i].peer];
            if (above->old_table != NULL && (rank == 0 || above->old_memo.rank > rank)) {
                return true;
            }
        }
    }
    return false;
}

/* 'adopted' says that the plan grew out of foreign routes, and has their order, if any. */
static void hand_over(struct route_plan *plan, bool adopted, struct routing_output *output)
{
    const struct switch_graph *graph = plan->routes.graph;
    size_t size = graph->input->table_size;
    /* Packets under way, and the entries of LIDs that left, still follow the old order. */
    bool ordered = plan->order.place != NULL;
    bool everywhere = !adopted && (!ordered || order_changed(graph, &plan->order));
    if (ordered && !everywhere) {
        transition_find_conflicts(&plan->routes, &plan->order, output->clear_first);
    }
    output->ledger = plan->routes.ledger;
    plan->routes.ledger = NULL;
    for (uint32_t s = 0; s < graph->n; s++) {
        const struct routing_switch *sw = &graph->input->switches[s];
        uint8_t *table = plan->routes.owned[s];
        if (table != NULL && (sw->old_table == NULL || sw->old_size != size ||
                              memcmp(sw->old_table, table, size) != 0)) {
            output->tables[s] = table;
            plan->routes.owned[s] = NULL;
            output->clear_first[s] |= everywhere && sw->old_table != NULL;
        }
    }
    output->pauses_data = transition_pauses_data(&plan->routes, output->clear_first);
}

static size_t count_moved_entries(const struct route_set *routes)
{
    const struct switch_graph *graph = routes->graph;
    size_t count = 0;
    for (uint32_t s = 0; s < graph->n; s++) {
        const struct routing_switch *sw = &graph->input->switches[s];
        size_t size = sw->old_table != NULL ? MIN(sw->old_size, graph->input->table_size) : 0;
        size = size > 0 && bytes_equal(sw->old_table, routes->tables[s], size) ? 0 : size;
        for (size_t lid = 0; lid < size; lid++) {
            count += sw->old_table[lid] != routes->tables[s][lid];
        }
    }
    return count;
}

/* Whether 'fresh' moves about as many entries as the failures of the returned cables did. */
static bool is_in_proportion(const struct route_set *fresh, const struct news *news)
{
    const struct switch_graph *graph = fresh->graph;
    size_t entries = graph->n * graph->n_destinations;
    size_t allowed = news->still_lost ? 0 : entries / 8;
    allowed =
        MAX(allowed, entries * MIN(16 * news->n_returned, graph->n_cabled / 4) / graph->n_cabled);
    return count_moved_entries(fresh) <= MAX(allowed, FEW_ENTRIES);
}

static bool carries_through(const struct route_set *routes, uint32_t s)
{
    const struct switch_graph *graph = routes->graph;
    for (size_t i = 0; i < graph->n_host_lids; i++) {
        const struct destination *host = &graph->host_lids[i];
        if (host->owner != s &&
            flow_load(host, column_flow(graph, routes->tables, host, s)) > graph->hosts[s]) {
            return true;
        }
    }
    return false;
}

/* Whether a guest has returned that belongs between other hosts, as a spine does. */
static bool lifts_guest(const struct switch_graph *graph, const struct news *news,
                        const struct route_set *fresh)
{
    bool *tried = xcalloc(graph->n, sizeof(*tried));
    bool lifts = false;
    for (size_t i = 0; i < news->n_returned && !lifts; i++) {
        uint32_t s = switch_graph_peer(graph, news->returned[i].from, news->returned[i].port);
        lifts = !tried[s] && !is_settled(&graph->input->switches[s].old_memo) &&
                carries_through(fresh, s);
        tried[s] = true;
    }
    free(tried);
    return lifts;
}

/* Leaves the 'old' plan in the place of the 'fresh' one if it is 'good', and closes the other. */
static bool prefer_old(bool good, struct route_plan *old, struct route_plan *fresh)
{
    route_plan_close(good ? fresh : old);
    if (good) {
        *fresh = *old;
    }
    return good;
}

/* Makes a plan of the old routes, some moved to the returned cables. Returns whether it could. */
static bool refill(const struct switch_graph *graph, const struct news *news, double goal,
                   struct route_plan *plan, struct routing_memo *memos)
{
    struct error ignored; /* A fresh plan takes its place. */
    if (mend_old_routes(graph, news, plan, memos, &ignored) != 0) {
        return false;
    }
    route_set_refill(&plan->routes, &plan->order, news->returned, news->n_returned, goal);
    return route_set_mend(&plan->routes, &plan->order, &plan->peak, &ignored) == 0;
}

/*
 * A fresh plan restores the tables from before a failure. But if hosts have come or gone since, or
 * other cables are still out, it moves nearly every route. Then this puts the refilled routes in
 * its place, and returns true: if they are nearly as good.
 */
static bool refill_instead(const struct switch_graph *graph, const struct news *news,
                           struct route_plan *fresh, struct routing_memo *memos)
{
    if (lifts_guest(graph, news, &fresh->routes) || is_in_proportion(&fresh->routes, news)) {
        return false;
    }
    struct route_plan old = {0};
    bool good = refill(graph, news, fresh->peak, &old, memos) &&
                old.peak <= (news->still_lost ? TOLERABLE : NEARLY) * fresh->peak;
    return prefer_old(good, &old, fresh);
}

/*
 * When a switch has lost its last way up, a few cables can turn round in the order, and most routes
 * stay. This puts those in the place of the 'fresh' plan, and returns true, if they are tolerable.
 */
static bool reorder_instead(const struct switch_graph *graph, struct route_plan *fresh,
                            struct routing_memo *memos)
{
    for (uint32_t s = 0; s < graph->n; s++) {
        if (graph->input->switches[s].is_root) {
            return false; /* The order is not ours to bend. */
        }
    }
    struct route_plan old = {0};
    struct error ignored; /* The fresh plan stands. */
    ranks_rejoin(graph, memos, &old.order);
    route_set_init_old(&old.routes, graph);
    bool good = route_set_mend(&old.routes, &old.order, &old.peak, &ignored) == 0 &&
                old.peak <= TOLERABLE * fresh->peak &&
                count_moved_entries(&old.routes) <= count_moved_entries(&fresh->routes);
    return prefer_old(good, &old, fresh);
}

static void take_order(const struct route_plan *plan, struct routing_output *output)
{
    for (size_t s = 0; s < output->n_switches; s++) {
        output->memos[s].rank = plan->order.place != NULL ? plan->order.place[s] + 1 : 0;
    }
}

static void take_foreign(const struct route_plan *plan, struct routing_output *output)
{
    take_order(plan, output);
    snprintf(output->method, sizeof(output->method), "%s", plan->method);
}

static bool is_mostly_new(const struct switch_graph *graph, const struct news *news)
{
    return news->settled < graph->n - news->settled;
}

/* Makes a plan of the old routes, with 'status' as its outcome; or returns the reason not to. */
static const char *keep_old_routes(const struct switch_graph *graph, const struct news *news,
                                   struct route_plan *plan, struct routing_output *output,
                                   int *status, struct error *error)
{
    if (news->foreign) {
        const char *objection = foreign_adopt(plan, graph);
        if (objection == NULL) {
            take_foreign(plan, output);
        }
        return objection;
    }
    if (news->settled == 0) {
        return "first routing";
    }
    if (is_mostly_new(graph, news)) {
        return "most switches are new";
    }
    if (news->n_returned > 0) {
        return "a cable returned";
    }
    *status = mend_old_routes(graph, news, plan, output->memos, error);
    if (*status != -ENETUNREACH) {
        return NULL;
    }
    route_plan_close(plan);
    return "the old order cut hosts apart";
}

static int route(const struct switch_graph *graph, const struct news *news, struct route_plan *plan,
                 struct routing_output *output, struct error *error)
{
    const struct routing_input *input = graph->input;
    if (input->has_loaded && foreign_load(plan, graph, &output->misfit) == 0) {
        take_foreign(plan, output);
        output->anew = true;
        return 0;
    }
    int status = 0;
    const char *reason = input->anew != NULL
                             ? input->anew
                             : keep_old_routes(graph, news, plan, output, &status, error);
    if (reason == NULL) {
        return status;
    }
    bool stranded = status == -ENETUNREACH;
    bool returned = input->anew == NULL && !news->foreign && news->n_returned > 0 &&
                    !is_mostly_new(graph, news);
    /* No failure is repaired while this runs, so a mere cable does not get a long search. */
    status = route_plan_init(plan, graph, input->is_hurried || (returned && !news->guest_returned),
                             error);
    if (status == -EAGAIN && input->is_hurried) {
        return status;
    }
    if (status == -EAGAIN) {
        route_plan_close(plan);
        if (refill(graph, news, INFINITY, plan, output->memos)) {
            return 0;
        }
        route_plan_close(plan);
        status = route_plan_init(plan, graph, false, error);
    }
    if (status == 0 && stranded && reorder_instead(graph, plan, output->memos)) {
        return 0;
    }
    if (status == 0 && returned && refill_instead(graph, news, plan, output->memos)) {
        return 0;
    }
    take_order(plan, output);
    output->anew = true;
    output->unheeded = plan->unheeded;
    snprintf(output->method, sizeof(output->method), "%s: %s%s", reason, plan->method, plan->why);
    return status;
}

int routing_compute(const struct routing_input *input, struct routing_output *output,
                    struct error *error)
{
    *output = (struct routing_output){
        .n_switches = input->n_switches,
        .tables = xcalloc(input->n_switches, sizeof(*output->tables)),
        .memos = xcalloc(input->n_switches, sizeof(*output->memos)),
        .clear_first = xcalloc(input->n_switches, sizeof(*output->clear_first)),
    };
    if (input->n_steps > 0) {
        output->steps = xmemdup(input->steps, input->n_steps * sizeof(*input->steps));
    }
    if (input->n_switches == 0) {
        return 0;
    }
    struct switch_graph graph;
    struct route_plan plan = {0};
    struct switch_graph whole = {0};
    switch_graph_init(&graph, input, false);
    struct news news = read_memos(&graph);
    int status = route(&graph, &news, &plan, output, error);
    /* Loaded tables have no ledger, and foreign ones that obey no order. They stay as they are. */
    if (status == 0 && input->n_steps > 0 && plan.routes.ledger != NULL) {
        status = rings_route(&plan, output->steps, output->anew, error);
    }
    if (status == 0 && input->n_guesses > 0 && plan.routes.ledger != NULL) {
        status = trades_make(&plan, output->steps, error);
    }
    if (status == 0) {
        note_ports(&graph, output->memos);
        if (news.draining && !output->anew) {
            switch_graph_init(&whole, input, true);
            output->unfinished = transition_hold_back(&plan.routes, &whole);
        }
        hand_over(&plan, !output->anew && news.foreign, output);
    } else {
        routing_output_close(output);
    }
    free(news.returned);
    route_plan_close(&plan);
    switch_graph_close(&graph);
    switch_graph_close(&whole);
    return status;
}

void routing_output_close(struct routing_output *output)
{
    for (size_t s = 0; s < output->n_switches; s++) {
        free(output->tables[s]);
    }
    free(output->tables);
    free(output->memos);
    free(output->steps);
    routing_ledger_free(output->ledger);
    free(output->clear_first);
    *output = (struct routing_output){0};
}
