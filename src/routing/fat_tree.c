/*
 * Take away the leaves of a fat tree, and it falls apart into planes, each a fat tree again. A
 * switch has one neighbour in each plane above it. Planes are found from the cabling alone, so port
 * numbers do not matter, and a missing cable leaves a gap instead of shifting the other choices.
 */
#include "routing/fat_tree.h"

#include <math.h>
#include <stdlib.h>

#define UNNUMBERED UINT32_MAX

/* The parallel cables from a switch to its parent in one plane. */
struct bundle {
    uint32_t parent;
    bool cabled;
    uint8_t count; /* Without those that are slower than the switch's fastest upward cable. */
    uint8_t start; /* In the switch's part of 'ports'. */
};

struct tree_switch {
    uint32_t plane;   /* Its own, named by a switch of its level. */
    uint32_t slot;    /* Which of the planes above the next lower one that is. */
    uint32_t width;   /* The number of planes directly above its own. */
    uint32_t divisor; /* The product of the widths below. */
    struct bundle *bundles;
};

struct fat_tree {
    const struct switch_graph *graph;
    const uint32_t *levels;
    uint32_t top; /* The level at which all leaves meet. What lies beyond, as an empty pod, is left
                     out. */
    struct tree_switch *switches;
    uint32_t *by_level; /* Lowest first. */
    uint32_t *by_pod;   /* Leaves that meet at a lower level stand closer together. */
    uint8_t *ports;     /* By channel: each switch's upward ports, bundle by bundle. */
};

static uint32_t parent_at(const struct fat_tree *tree, uint32_t s, uint32_t channel)
{
    uint32_t peer = tree->graph->peer[channel];
    bool climbs = peer != tree->graph->n && tree->levels[peer] > tree->levels[s];
    return climbs && tree->levels[peer] <= tree->top ? peer : tree->graph->n;
}

static uint32_t find_set(uint32_t *sets, uint32_t s)
{
    while (sets[s] != s) {
        s = sets[s] = sets[sets[s]];
    }
    return s;
}

/* Joins the level by_level[from..end) to the planes above, which the next level up names. */
static void join_level(struct fat_tree *tree, uint32_t *sets, uint32_t from, uint32_t end)
{
    const struct switch_graph *graph = tree->graph;
    for (uint32_t i = from; i < end; i++) {
        uint32_t s = tree->by_level[i];
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            if (parent_at(tree, s, channel) != graph->n) {
                sets[find_set(sets, graph->peer[channel])] = find_set(sets, s);
            }
        }
    }
    uint32_t above = tree->levels[tree->by_level[from]] + 1;
    for (uint32_t i = from; i < graph->n && tree->levels[tree->by_level[i]] <= above; i++) {
        uint32_t s = tree->by_level[i];
        if (i < end) {
            tree->switches[s].plane = find_set(sets, s);
        } else if (tree->switches[s].plane == s && above <= tree->top) {
            tree->switches[s].slot = tree->switches[find_set(sets, s)].width++;
        }
    }
}

static void find_planes(struct fat_tree *tree)
{
    uint32_t n = tree->graph->n;
    uint32_t *sets = xcalloc(n, sizeof(*sets));
    for (uint32_t s = 0; s < n; s++) {
        sets[s] = s;
    }
    for (uint32_t end = n, from = n; end > 0; end = from) {
        while (from > 0 &&
               tree->levels[tree->by_level[from - 1]] == tree->levels[tree->by_level[end - 1]]) {
            from--;
        }
        join_level(tree, sets, from, end);
    }
    for (uint32_t s = 0; s < n; s++) {
        tree->switches[s].slot = tree->switches[tree->switches[s].plane].slot;
        tree->switches[s].width = tree->switches[tree->switches[s].plane].width;
        tree->switches[s].divisor = 1;
    }
    free(sets);
}

static double least_slowness_up(const struct fat_tree *tree, uint32_t s)
{
    const struct switch_graph *graph = tree->graph;
    double least = INFINITY;
    for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
        if (parent_at(tree, s, channel) != graph->n) {
            least = MIN(least, graph->slowness[channel]);
        }
    }
    return least;
}

/*
 * Sorts the upward cables of 's' by plane. Returns false if they do not fit a fat tree. A slow one
 * leaves a gap as a missing one does, and mending then gives it what it can bear.
 */
static bool bundle_cables(struct fat_tree *tree, uint32_t s)
{
    const struct switch_graph *graph = tree->graph;
    struct tree_switch *sw = &tree->switches[s];
    if (sw->width > graph->max_ports) {
        return false;
    }
    sw->bundles = xcalloc(sw->width, sizeof(*sw->bundles));
    double usual = least_slowness_up(tree, s);
    uint8_t used = 0;
    for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
        uint32_t parent = parent_at(tree, s, channel);
        if (parent == graph->n) {
            continue;
        }
        struct bundle *bundle = &sw->bundles[tree->switches[parent].slot];
        if (bundle->cabled) {
            if (bundle->parent != parent) {
                return false;
            }
            continue;
        }
        *bundle = (struct bundle){.parent = parent, .cabled = true, .start = used};
        for (uint32_t other = channel; other < graph->first[s + 1]; other++) {
            if (graph->peer[other] == parent && graph->slowness[other] <= usual) {
                tree->ports[graph->first[s] + used++] = other - graph->first[s];
                bundle->count++;
            }
        }
        tree->switches[parent].divisor = MIN(sw->divisor * sw->width, UINT16_MAX + 1);
    }
    return true;
}

/* Any fabric would be a fat tree if enough of its cables could count as missing. */
static bool is_mostly_cabled(const struct fat_tree *tree)
{
    size_t wanted = 0;
    size_t present = 0;
    for (uint32_t s = 0; s < tree->graph->n; s++) {
        wanted += tree->switches[s].width;
        for (uint32_t slot = 0; slot < tree->switches[s].width; slot++) {
            present += tree->switches[s].bundles[slot].cabled;
        }
    }
    return present * 4 >= wanted * 3;
}

static bool has_level_cables(const struct switch_graph *graph, const uint32_t *levels)
{
    for (uint32_t s = 0; s < graph->n; s++) {
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            if (graph->peer[channel] != graph->n && levels[graph->peer[channel]] == levels[s]) {
                return true;
            }
        }
    }
    return false;
}

/* Joins the switches level by level, until all below are one. Fills 'top' and 'by_pod'. */
static void find_pods(struct fat_tree *tree)
{
    uint32_t *sorted = tree->by_pod;
    const struct switch_graph *graph = tree->graph;
    uint32_t *sets = xcalloc(graph->n, sizeof(*sets));
    uint64_t *keys = xcalloc(graph->n, sizeof(*keys));
    for (uint32_t s = 0; s < graph->n; s++) {
        sets[s] = sorted[s] = s;
    }
    for (uint32_t i = 0; i < graph->n; i++) {
        uint32_t s = tree->by_level[i];
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            if (parent_at(tree, s, channel) != graph->n) {
                uint32_t a = find_set(sets, s);
                uint32_t b = find_set(sets, graph->peer[channel]);
                sets[MAX(a, b)] = MIN(a, b);
            }
        }
        if (i + 1 == graph->n || tree->levels[tree->by_level[i + 1]] != tree->levels[s]) {
            for (uint32_t place = 0; place < graph->n; place++) {
                keys[sorted[place]] = (uint64_t)find_set(sets, sorted[place]) << 32 | place;
            }
            sort_by_key(keys, graph->n, sorted);
            uint32_t joined = 0;
            while (joined <= i && find_set(sets, tree->by_level[joined]) == find_set(sets, s)) {
                joined++;
            }
            if (joined > i) {
                tree->top = tree->levels[s] + 1;
                break;
            }
        }
    }
    free(sets);
    free(keys);
}

/*
 * How many hosts of a leaf get a number. With a few more hosts than ways up,
 * numbering them all would double the load of some cables.
 */
static uint32_t count_places(const struct fat_tree *tree)
{
    const struct switch_graph *graph = tree->graph;
    uint32_t ways = 0;
    for (uint32_t s = 0; s < graph->n; s++) {
        uint32_t count = 0;
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            count += tree->levels[s] == 0 && parent_at(tree, s, channel) != graph->n;
        }
        ways = MAX(ways, count);
    }
    uint32_t surplus = ways > 0 && graph->most_hosts > ways ? graph->most_hosts % ways : 0;
    return graph->most_hosts - (surplus * 4 <= ways ? surplus : 0);
}

/* A leaf with cables to few planes would get most of its routes wherever its numbers fall. */
static bool is_narrow(const struct tree_switch *sw)
{
    uint32_t cabled = 0;
    for (uint32_t slot = 0; slot < sw->width; slot++) {
        cabled += sw->bundles[slot].cabled;
    }
    return cabled < sw->width && 2 * cabled <= sw->width;
}

/* Numbers host_lids. A port's further LIDs take its neighbours' ways, so each has its own. */
static void number_hosts(const struct fat_tree *tree, uint32_t *numbers)
{
    const struct switch_graph *graph = tree->graph;
    uint32_t *next = xcalloc(graph->n, sizeof(*next));
    uint32_t *end = xcalloc(graph->n, sizeof(*end));
    uint32_t full = count_places(tree);
    for (uint32_t i = 0, count = 0; i < graph->n; i++) {
        uint32_t s = tree->by_pod[i];
        uint32_t hosts =
            tree->levels[s] == 0 && !is_narrow(&tree->switches[s]) ? graph->hosts[s] : 0;
        next[s] = count;
        /* A few empty ports keep their numbers, so that they shift no other leaf's routes. */
        count += hosts * 4 >= full * 3 ? full : hosts;
        end[s] = count;
    }
    for (size_t i = 0; i < graph->n_host_lids; i++) {
        const struct destination *host = &graph->host_lids[i];
        if (host->offset == 0) {
            numbers[i] = next[host->owner] < end[host->owner] ? next[host->owner]++ : UNNUMBERED;
        } else {
            numbers[i] = numbers[i - 1] != UNNUMBERED ? numbers[i - 1] + 1 : UNNUMBERED;
        }
    }
    free(next);
    free(end);
}

/* The cable of 'bundle' that 's' and its parent both use for the host with this number. */
static uint8_t pick_cable(const struct fat_tree *tree, uint32_t s, const struct bundle *bundle,
                          uint32_t number)
{
    const struct tree_switch *sw = &tree->switches[s];
    uint32_t index = bundle->count > 1 ? number / sw->divisor / sw->width % bundle->count : 0;
    return tree->ports[tree->graph->first[s] + bundle->start + index];
}

static bool descends_slowly(const struct fat_tree *tree, uint32_t s, uint32_t number)
{
    while (number != UNNUMBERED && tree->switches[s].width > 0) {
        const struct tree_switch *sw = &tree->switches[s];
        const struct bundle *bundle = &sw->bundles[number / sw->divisor % sw->width];
        if (bundle->count == 0) {
            return bundle->cabled;
        }
        s = bundle->parent;
    }
    return false;
}

/* One digit of every host's number. Switches of one level mostly read the same, so it is kept. */
struct digits {
    uint32_t divisor, width;
    uint8_t *of;
};

static void route_up(const struct fat_tree *tree, uint32_t s, const uint32_t *numbers,
                     struct digits *digits, uint8_t *table)
{
    const struct switch_graph *graph = tree->graph;
    const struct tree_switch *sw = &tree->switches[s];
    if (sw->width == 0) {
        return;
    }
    if (digits->divisor != sw->divisor || digits->width != sw->width) {
        *digits = (struct digits){sw->divisor, sw->width, digits->of};
        for (size_t i = 0; i < graph->n_host_lids; i++) {
            digits->of[i] = numbers[i] / sw->divisor % sw->width;
        }
    }
    for (size_t i = 0; i < graph->n_host_lids; i++) {
        const struct bundle *bundle = &sw->bundles[digits->of[i]];
        if (bundle->count > 0 && numbers[i] != UNNUMBERED) {
            table[graph->host_lids[i].lid] = pick_cable(tree, s, bundle, numbers[i]);
        }
    }
}

/* Each ancestor of a leaf is reached in one way only, so this visits it once. */
static void route_down(const struct fat_tree *tree, const struct destination *host, uint32_t number,
                       uint32_t *queue, struct route_set *routes)
{
    routes->owned[host->owner][host->lid] = host->port;
    queue[0] = host->owner;
    for (uint32_t i = 0, count = 1; i < count; i++) {
        uint32_t s = queue[i];
        const struct routing_link *links = tree->graph->input->switches[s].links;
        for (uint32_t slot = 0; slot < tree->switches[s].width; slot++) {
            const struct bundle *bundle = &tree->switches[s].bundles[slot];
            if (bundle->count > 0) {
                uint8_t port = pick_cable(tree, s, bundle, number);
                routes->owned[bundle->parent][host->lid] = links[port].peer_port;
                queue[count++] = bundle->parent;
            }
        }
    }
}

static void route_hosts(const struct fat_tree *tree, struct route_set *routes)
{
    const struct switch_graph *graph = tree->graph;
    uint32_t *numbers = xcalloc(graph->n_host_lids, sizeof(*numbers));
    uint32_t *queue = xcalloc(graph->n, sizeof(*queue));
    number_hosts(tree, numbers);
    for (size_t i = 0; i < graph->n_host_lids; i++) {
        if (descends_slowly(tree, graph->host_lids[i].owner, numbers[i])) {
            numbers[i] = UNNUMBERED; /* Mending would keep every route that still arrives. */
        }
    }
    route_set_init_empty(routes, graph);
    struct digits digits = {.of = xcalloc(graph->n_host_lids, 1)};
    for (uint32_t i = 0; i < graph->n; i++) {
        route_up(tree, tree->by_level[i], numbers, &digits, routes->owned[tree->by_level[i]]);
    }
    free(digits.of);
    for (size_t i = 0; i < graph->n_host_lids; i++) {
        if (numbers[i] != UNNUMBERED) {
            route_down(tree, &graph->host_lids[i], numbers[i], queue, routes);
        }
    }
    free(numbers);
    free(queue);
}

bool fat_tree_route(const struct switch_graph *graph, const uint32_t *levels,
                    struct route_set *routes)
{
    if (has_level_cables(graph, levels)) {
        return false;
    }
    struct fat_tree tree = {
        .graph = graph,
        .levels = levels,
        .switches = xcalloc(graph->n, sizeof(struct tree_switch)),
        .by_level = xcalloc(graph->n, sizeof(uint32_t)),
        .top = UINT32_MAX,
        .by_pod = xcalloc(graph->n, sizeof(uint32_t)),
        .ports = xmalloc(graph->n_channels),
    };
    uint64_t *keys = xcalloc(graph->n, sizeof(*keys));
    for (uint32_t s = 0; s < graph->n; s++) {
        keys[s] = levels[s];
    }
    sort_by_key(keys, graph->n, tree.by_level);
    free(keys);

    find_pods(&tree);
    find_planes(&tree);
    bool fits = true;
    for (uint32_t i = 0; i < graph->n && fits; i++) {
        fits = bundle_cables(&tree, tree.by_level[i]);
    }
    fits = fits && is_mostly_cabled(&tree);
    if (fits) {
        route_hosts(&tree, routes);
    }

    for (uint32_t s = 0; s < graph->n; s++) {
        free(tree.switches[s].bundles);
    }
    free(tree.switches);
    free(tree.by_level);
    free(tree.by_pod);
    free(tree.ports);
    return fits;
}
