#include "routing/plan.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "routing/audit.h"
#include "routing/balance.h"
#include "routing/bandwidth.h"
#include "routing/batches.h"
#include "routing/fat_tree.h"
#include "routing/inner.h"
#include "routing/levels.h"
#include "routing/mend.h"
#include "routing/parallel.h"
#include "routing/roots.h"

/*
 * Effort is counted in passes, each of which routes every host once. It follows from the fabric's
 * size and never from a clock, so that the result repeats.
 */
enum {
    WORK_LIMIT = 40 * 1000 * 1000, /* Channels looked at, in all passes. */
    MAX_PASSES = 64,
    MAX_REFINING_PASSES = 16,
    MANY_LEAVES =
        256, /* From here on, eight of them can be routed without knowing of each other. */
    SAMPLED_FLOWS = 30 * 1000,
};
enum { CLOSED, WEIGHTED, N_ENGINES };

/* The closed form also avoids contention, which is worth this much more cost. */
#define EXACT_MARGIN 1.01
#define NOISE 1.003 /* Within this the earlier order stays, so that one host seldom changes it. */
#define POOR 2.5    /* Times the floor. */
#define PROMISING 1.08 /* Times the least cost so far. */

struct search;

/* One way to route. Each leaves its best plan in the search, and the best of those wins. */
struct engine {
    enum fabric_engine choice;
    double margin; /* It wins unless another's cost is lower by this factor. */
    /* If 'rooted', search->keys give the order. */
    void (*propose)(struct search *search, bool rooted);
    /* Makes checked tables of the winner. */
    int (*finish)(struct search *search, struct route_plan *plan, struct error *error);
    const char *misfit; /* Why it has no plan, if that can be. */
};

/* One order to route the hosts in. */
struct trial {
    const struct search *search;
    struct route_plan plan;
    double first_cost; /* Before it was refined. */
    bool refined;
    bool is_luxury; /* It counts only while there are trials left for every switch. */
};

struct search {
    const struct switch_graph *graph;
    /* A switch with few hosts may be a spine with a service node, or a nearly empty leaf. */
    uint32_t *levels[2]; /* By either reading. */
    size_t n_readings;
    struct route_plan best[N_ENGINES];
    unsigned trials_left;
    unsigned refining_passes, haggling_passes;
    bool refines_trials; /* A first pass says only roughly how good an order is. */
    double mean;         /* Routes with this peak are perfect. */
    double floor;        /* No routes can have a lower peak. */
    bool has_no_time, gave_up;
    struct trial waiting[PARALLEL_MAX];
    size_t n_waiting, width;
    size_t shares; /* Into which the weighted form of one order is split. */
    uint64_t *keys;
};

void route_plan_close(struct route_plan *plan)
{
    switch_order_close(&plan->order);
    route_set_close(&plan->routes);
    plan->peak = plan->cost = INFINITY;
}

/* Bandwidth is the goal, and the peak a bound: 1% of the one is worth 8% of the other. */
static double cost_of(const struct route_set *routes, double peak)
{
    return sqrt(sqrt(sqrt(peak + 1))) /
           bandwidth_of_pairs(routes->graph, routes->tables, SAMPLED_FLOWS);
}

/* Moves the better of the two into 'best', and closes the other. */
static void keep_better(struct route_plan *best, struct route_plan *rival)
{
    if (rival->cost * NOISE < best->cost) {
        route_plan_close(best);
        *best = *rival;
        *rival = (struct route_plan){0};
    }
    route_plan_close(rival);
}

/* Whatever the routes, a switch's cables carry everything that comes to its hosts. */
static void find_floor(struct search *search)
{
    const struct switch_graph *graph = search->graph;
    double all_routes = 0;
    double all_speed = 0;
    for (size_t i = 0, end = 0; i < graph->n_host_lids; i = end) {
        uint32_t s = graph->host_lids[i].owner;
        double speed = 0;
        while (end < graph->n_host_lids && graph->host_lids[end].owner == s) {
            end++;
        }
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            speed += graph->peer[channel] != graph->n ? 1 / graph->slowness[channel] : 0;
        }
        if (speed > 0) {
            double routes = (double)(end - i) * (graph->n_hosts - graph->hosts[s]);
            search->floor = MAX(search->floor, routes / speed);
            all_routes += routes;
            all_speed += speed;
            search->mean = all_routes / all_speed;
        }
    }
}

static void set_effort(struct search *search, bool hurried)
{
    const struct switch_graph *graph = search->graph;
    size_t affordable = WORK_LIMIT / (graph->n_host_lids * graph->n_cabled + 1);
    /* Few switches have few orders that differ. */
    size_t useful = MIN((size_t)graph->n * 2 + 2, MAX_PASSES);
    size_t passes = MIN(affordable, useful);
    search->refining_passes = MIN(passes * 2 / 5, MAX_REFINING_PASSES);
    search->trials_left = passes - search->refining_passes;
    search->haggling_passes = MIN(affordable - passes, passes / 2);
    size_t leaves = 0;
    for (uint32_t s = 0; s < graph->n; s++) {
        leaves += graph->hosts[s] != 0;
    }
    search->shares = affordable == 0 || leaves >= MANY_LEAVES ? PARALLEL_MAX : 1;
    search->has_no_time = hurried && affordable == 0;
    search->refines_trials = affordable >= 4 * passes;
}

static double least_cost(const struct search *search)
{
    return MIN(search->best[CLOSED].cost / EXACT_MARGIN, search->best[WEIGHTED].cost);
}

static double least_peak(const struct search *search)
{
    return MIN(search->best[CLOSED].peak / EXACT_MARGIN, search->best[WEIGHTED].peak);
}

static bool worth_trying(const struct search *search)
{
    double peak = least_peak(search);
    return !search->gave_up &&
           (peak == INFINITY || (search->trials_left > 0 && peak > search->mean));
}

/*
 * Where no single column can move without loading another channel as much, the busiest channels
 * get dearer round by round, until their routes push others aside.
 */
static size_t haggle(struct balancer *balancer, struct refinement how)
{
    channel_prices_raise_tolls(balancer_prices(balancer));
    how.passes = 1;
    how.only_above = 1 - 1e-9;
    return balancer_refine(balancer, how);
}

/* Refines a draft of the plan's routes, and takes the best that it meets. Returns if it gained. */
static bool refine(struct route_plan *plan, struct refinement how, size_t shares,
                   size_t haggling_passes)
{
    const struct switch_graph *graph = plan->routes.graph;
    double first_cost = plan->cost;
    if (plan->peak <= how.goal || how.passes == 0) {
        return false;
    }
    struct route_set draft;
    route_set_init_like(&draft, &plan->routes);
    uint32_t *loads = route_audit_loads(graph, draft.tables);
    if (shares > 1) {
        batches_refine(&draft, &plan->order, shares, loads, how);
    }
    struct balancer *balancer = balancer_new(&draft, &plan->order, loads);
    free(loads);
    if (shares == 1) {
        balancer_refine(balancer, how);
    }
    for (size_t effort = 0;; effort += haggle(balancer, how) + graph->n_host_lids / 4 + 1) {
        double peak = balancer_measure(balancer);
        double cost = effort == 0 || peak < plan->peak ? cost_of(&draft, peak) : INFINITY;
        if (cost < plan->cost) {
            route_set_absorb(&plan->routes, &draft);
            plan->peak = peak;
            plan->cost = cost;
        }
        if (plan->peak <= how.goal || effort >= haggling_passes * graph->n_host_lids) {
            break;
        }
    }
    balancer_free(balancer);
    route_set_close(&draft);
    return plan->cost < first_cost;
}

static struct refinement thorough(const struct search *search, unsigned passes)
{
    return (struct refinement){
        .goal = search->mean, .loyalty = 1, .passes = passes, .columns = SIZE_MAX};
}

/* Whether the routes between hosts above the leaves would weigh on the one leaf where they turn. */
static bool needs_room_to_turn(const struct switch_graph *graph, const uint32_t *levels)
{
    uint64_t above = 0;
    uint32_t height = 0;
    for (uint32_t s = 0; s < graph->n; s++) {
        above += levels[s] > 0 ? graph->hosts[s] : 0;
        height = MAX(height, levels[s]);
    }
    return height > 1 && above * above > graph->n_hosts;
}

/* Erases the routes within the top pod that break its order, or mending would visit every LID. */
static void open_top_pod(struct route_plan *plan)
{
    const struct switch_graph *graph = plan->routes.graph;
    uint8_t *column = xmalloc(graph->n);
    uint8_t *courses = xmalloc(graph->n + 1);
    struct column_trace trace;
    column_trace_init(&trace, graph);
    for (size_t i = 0; i < graph->n_host_lids; i++) {
        const struct destination *host = &graph->host_lids[i];
        if (plan->order.place[host->owner] < 2 * graph->max_ports) {
            column_read(plan->routes.tables, graph->n, host->lid, column);
            switch_order_classify(&plan->order, graph, host, column, &trace, courses);
            for (uint32_t s = 0; s < graph->n; s++) {
                column[s] = courses[s] == COURSE_OPEN ? NO_ROUTE : column[s];
            }
            route_set_write(&plan->routes, host->lid, column);
        }
    }
    column_trace_close(&trace);
    free(column);
    free(courses);
}

/*
 * Mends the closed form. A column that it left empty is routed twice, since spines can spread
 * their routes only once they know what the leaves send them.
 */
static int fill_gaps(const struct search *search, struct route_plan *plan)
{
    const struct switch_graph *graph = search->graph;
    struct error ignored; /* The weighted form takes over. */
    bool *empty = xcalloc(graph->n_host_lids, sizeof(*empty));
    for (size_t i = 0; i < graph->n_host_lids; i++) {
        const struct destination *host = &graph->host_lids[i];
        empty[i] = plan->routes.tables[host->owner][host->lid] == NO_ROUTE;
    }
    bool any = memchr(empty, true, graph->n_host_lids) != NULL;
    struct refinement how = thorough(search, 1);
    how.chosen = empty;
    int status = route_set_mend(&plan->routes, &plan->order, &plan->peak, &ignored);
    plan->cost = status == 0 ? cost_of(&plan->routes, plan->peak) : INFINITY;
    if (status == 0 && any && refine(plan, how, 1, 0)) {
        status = route_set_mend(&plan->routes, &plan->order, &plan->peak, &ignored);
    }
    free(empty);
    return status;
}

static void try_closed_form(struct search *search, const uint32_t *levels, bool rooted)
{
    struct route_plan plan = {.method = rooted ? "closed form for a fat tree, under the named roots"
                                               : "closed form for a fat tree"};
    if (!fat_tree_route(search->graph, levels, &plan.routes)) {
        return;
    }
    bool from_pod = !rooted && needs_room_to_turn(search->graph, levels);
    if (from_pod) {
        levels_order_from_pod(search->graph, levels, search->keys);
    } else if (!rooted) {
        levels_order_from_leaf(search->graph, levels, search->keys);
    }
    switch_order_init(&plan.order, search->graph, search->keys);
    if (from_pod) {
        open_top_pod(&plan);
    }
    if (fill_gaps(search, &plan) != 0) {
        plan.peak = plan.cost = INFINITY;
    }
    keep_better(&search->best[CLOSED], &plan);
}

static bool is_promising(const struct trial *trial)
{
    return trial->search->refines_trials &&
           trial->first_cost < PROMISING * least_cost(trial->search);
}

/* Aggregation nodes are routed once the hosts have settled, so a trial must ask beforehand. */
static bool reaches_inner_nodes(const struct switch_graph *graph, const struct switch_order *order)
{
    bool reached = true;
    for (uint32_t s = 0; s < graph->n && reached; s++) {
        reached = graph->senders[s] < FLOW_INNER || switch_order_reaches(order, graph, s);
    }
    return reached;
}

static void *run_trial(void *context)
{
    struct trial *trial = context;
    struct route_plan *plan = &trial->plan;
    const struct switch_graph *graph = trial->search->graph;
    route_set_init_empty(&plan->routes, graph);
    plan->peak = reaches_inner_nodes(graph, &plan->order)
                     ? batches_route(&plan->routes, &plan->order, trial->search->shares)
                     : INFINITY;
    plan->cost = plan->peak < INFINITY ? cost_of(&plan->routes, plan->peak) : INFINITY;
    trial->first_cost = plan->cost;
    trial->refined = is_promising(trial);
    if (trial->refined) {
        refine(plan, thorough(trial->search, 2), trial->search->shares, 0);
    }
    return NULL;
}

static bool is_wanted(const struct search *search, bool is_luxury)
{
    return worth_trying(search) && (!is_luxury || search->graph->n <= search->trials_left);
}

/*
 * Runs the waiting trials side by side, and then judges them in turn. Work that would not have been
 * done after the earlier results is thrown away, so the number of cores makes no difference.
 */
static void finish_trials(struct search *search)
{
    parallel_run(run_trial, search->waiting, sizeof(struct trial), search->n_waiting);
    for (size_t i = 0; i < search->n_waiting; i++) {
        struct trial *trial = &search->waiting[i];
        if (is_wanted(search, trial->is_luxury)) {
            search->trials_left -= trial->first_cost < INFINITY && search->trials_left > 0;
            if (is_promising(trial) || !trial->refined) {
                keep_better(&search->best[WEIGHTED], &trial->plan);
            }
        }
        route_plan_close(&trial->plan);
    }
    search->n_waiting = 0;
}

/* Routes the hosts in the order that search->keys gives: now, or by the next finish_trials(). */
static void try_order(struct search *search, const char *method, bool is_luxury)
{
    if (search->has_no_time) {
        search->gave_up = true;
        return;
    }
    struct trial *trial = &search->waiting[search->n_waiting++];
    *trial = (struct trial){.search = search, .plan.method = method, .is_luxury = is_luxury};
    switch_order_init(&trial->plan.order, search->graph, search->keys);
    if (search->n_waiting >= MIN(search->width, search->trials_left)) {
        finish_trials(search);
    }
}

static void try_levels(struct search *search, const uint32_t *levels)
{
    if (worth_trying(search)) {
        levels_order_from_leaf(search->graph, levels, search->keys);
        try_order(search, "weighted, in order from a leaf", false);
    }
    if (worth_trying(search)) {
        levels_order_by_height(search->graph, levels, search->keys);
        try_order(search, "weighted, in order of height", false);
    }
}

/* These orders connect every pair on any fabric. The most central roots go first. */
static void try_roots(struct search *search)
{
    const struct switch_graph *graph = search->graph;
    uint32_t *roots = xcalloc(graph->n, sizeof(*roots));
    roots_sort(graph, roots);
    for (uint32_t i = 0; i < graph->n && worth_trying(search); i++) {
        roots_order_by_growth(graph, roots[i], search->keys);
        try_order(search, "weighted, grown from the centre", false);
        if (is_wanted(search, i % 4 != 0)) {
            roots_order_by_distance(graph, roots[i], search->keys);
            try_order(search, "weighted, from the centre out", i % 4 != 0);
        }
    }
    finish_trials(search);
    free(roots);
}

static void propose_closed_form(struct search *search, bool rooted)
{
    for (size_t i = 0; i < search->n_readings && search->best[CLOSED].peak == INFINITY; i++) {
        try_closed_form(search, search->levels[i], rooted);
    }
}

/* Where the weighted form was too slow to compete, moves few entries off the busiest channels. */
static int finish_closed_form(struct search *search, struct route_plan *plan, struct error *error)
{
    struct refinement how = {
        .goal = search->floor * EXACT_MARGIN,
        .only_above = 0.95,
        .loyalty = 1.01,
        .passes = search->best[WEIGHTED].peak == INFINITY ? 2 : 0,
        .columns = WORK_LIMIT / (search->graph->n_cabled + 1),
    };
    plan->why = "";
    return refine(plan, how, 1, 0) ? route_set_mend(&plan->routes, &plan->order, &plan->peak, error)
                                   : 0;
}

static void propose_weighted(struct search *search, bool rooted)
{
    if (rooted && worth_trying(search)) {
        try_order(search, "weighted, under the named roots", false);
    }
    for (size_t i = search->n_readings; !rooted && i-- > 0;) {
        try_levels(search, search->levels[i]);
    }
    finish_trials(search);
    /* A poor result, as when a whole plane of a tree is slow, earns a trial at any size. */
    bool is_poor = least_peak(search) > POOR * search->floor;
    if (!rooted && is_poor) {
        search->trials_left = MAX(search->trials_left, 1);
        search->refining_passes = MAX(search->refining_passes, 1);
    }
    if (!rooted && (is_poor || search->best[CLOSED].cost == INFINITY) && worth_trying(search)) {
        try_roots(search);
    }
    /* The first hosts were routed without knowing the later ones, so all get more turns. */
    if (search->best[WEIGHTED].peak < INFINITY) {
        refine(&search->best[WEIGHTED], thorough(search, search->refining_passes), search->shares,
               search->haggling_passes);
    }
}

static int finish_weighted(struct search *search, struct route_plan *plan, struct error *error)
{
    plan->why = search->best[CLOSED].peak < INFINITY ? ", which suits this tree better"
                                                     : ", as this is no fat tree";
    if (search->shares > 1) {
        uint32_t *loads = route_audit_loads(search->graph, plan->routes.tables);
        batches_route_switches(&plan->routes, &plan->order, search->shares, loads);
        free(loads);
    }
    return route_set_mend(&plan->routes, &plan->order, &plan->peak, error);
}

static const struct engine engines[N_ENGINES] = {
    [CLOSED] = {FABRIC_ENGINE_FAT_TREE, EXACT_MARGIN, propose_closed_form, finish_closed_form,
                "the fabric is no fat tree"},
    [WEIGHTED] = {FABRIC_ENGINE_WEIGHTED, 1, propose_weighted, finish_weighted, NULL},
};

/* The chosen engine goes first, and alone if it has a plan. Returns the winner, or N_ENGINES. */
static size_t compete(struct search *search, bool rooted, const char **unheeded)
{
    size_t winner = N_ENGINES;
    double least = INFINITY;
    for (size_t i = 0; i < 2 * N_ENGINES && !(i == N_ENGINES && least < INFINITY); i++) {
        const struct engine *engine = &engines[i % N_ENGINES];
        if ((engine->choice == search->graph->input->engine) == (i < N_ENGINES)) {
            engine->propose(search, rooted);
            double cost = search->best[i % N_ENGINES].cost / engine->margin;
            *unheeded = i < N_ENGINES && cost == INFINITY ? engine->misfit : *unheeded;
            winner = cost < least ? i % N_ENGINES : winner;
            least = MIN(least, cost);
        }
    }
    return winner;
}

int route_plan_init(struct route_plan *plan, const struct switch_graph *graph, bool hurried,
                    struct error *error)
{
    struct search search = {
        .graph = graph,
        .levels = {xcalloc(graph->n, sizeof(uint32_t)), xcalloc(graph->n, sizeof(uint32_t))},
        .best = {{.peak = INFINITY, .cost = INFINITY}, {.peak = INFINITY, .cost = INFINITY}},
        .width = parallel_width(),
        .keys = xcalloc(graph->n, sizeof(uint64_t)),
    };
    find_floor(&search);
    set_effort(&search, hurried);
    levels_find(graph, graph->most_hosts / 4 + 1, search.levels[0]);
    levels_find(graph, 1, search.levels[1]);
    search.n_readings =
        1 + (memcmp(search.levels[0], search.levels[1], graph->n * sizeof(uint32_t)) != 0);
    const char *unheeded = NULL;
    bool rooted = roots_order_by_name(graph, search.keys);
    size_t winner = compete(&search, rooted, &unheeded);
    if (rooted && winner == N_ENGINES) {
        unheeded = "routes that climb to the named roots and descend do not connect all hosts";
        winner = compete(&search, false, &unheeded);
    }
    int status = -EAGAIN;
    *plan = search.gave_up ? (struct route_plan){0} : search.best[winner];
    if (!search.gave_up) {
        status = engines[winner].finish(&search, plan, error);
        status = status == 0 ? inner_routes_spare(plan, WORK_LIMIT / (graph->n_cabled + 1), error)
                             : status;
        plan->why = engines[winner].choice == graph->input->engine ? ", as chosen" : plan->why;
        plan->unheeded = unheeded;
        search.best[winner] = (struct route_plan){0};
    }
    for (size_t i = 0; i < N_ENGINES; i++) {
        route_plan_close(&search.best[i]);
    }
    free(search.levels[0]);
    free(search.levels[1]);
    free(search.keys);
    return status;
}
