/*
 * Judges the unicast tables. Routes depend only on the destination, so for each LID every switch is
 * looked at once: the cost is switches times LIDs, not pairs times hops.
 */
#include "sim/survey.h"

#include <stdlib.h>

#include "base/bits.h"
#include "sim/route_map.h"

static int compare_lids(const void *a, const void *b)
{
    const struct sim_port *x = *(struct sim_port *const *)a, *y = *(struct sim_port *const *)b;
    return x->info.lid != y->info.lid ? x->info.lid - y->info.lid
                                      : (int)x->endpoint->index - (int)y->endpoint->index;
}

/* The caller frees the copy. */
static struct sim_port **sort_by_lid(struct sim_port *const *end_ports, size_t count)
{
    struct sim_port **sorted = xmemdup(end_ports, count * sizeof(*sorted));
    qsort(sorted, count, sizeof(*sorted), compare_lids);
    return sorted;
}

static bool delivers(const struct sim_node *node, uint16_t lid, const struct sim_port *destination)
{
    const struct sim_port *out = route_exit(node, lid);
    return out != NULL && (out == destination || (sim_link_up(out) && out->peer == destination));
}

enum verdict { UNTRIED, LOST, ARRIVES };

struct reach {
    struct route_map map;
    uint32_t *next;    /* By switch: the one after it, for the followed LID. */
    uint8_t *verdicts; /* By switch. */
    uint32_t *trail;
};

static void start_lid(struct reach *reach, uint16_t lid)
{
    route_map_follow(&reach->map, lid);
    memset(reach->verdicts, UNTRIED, reach->map.n_switches);
    for (uint32_t i = 0; i < reach->map.n_switches; i++) {
        reach->next[i] = reach->map.leads_to[route_map_exit(&reach->map, i)];
    }
}

static bool arrives(const struct reach *reach, uint32_t at, const struct sim_port *destination)
{
    uint8_t *verdicts = reach->verdicts;
    size_t length = 0;
    while (verdicts[at] == UNTRIED) {
        if (reach->next[at] == NO_SWITCH) {
            bool is_there = delivers(reach->map.switches[at], reach->map.lid, destination);
            verdicts[at] = is_there ? ARRIVES : LOST;
            break;
        }
        verdicts[at] = LOST; /* Which stands if the trail comes back here, in a circle. */
        reach->trail[length++] = at;
        at = reach->next[at];
    }
    uint8_t verdict = verdicts[at];
    while (length > 0) {
        verdicts[reach->trail[--length]] = verdict;
    }
    return verdict == ARRIVES;
}

void audit_routes(const struct sim *sim, const struct island *island, struct sim_audit *audit)
{
    struct reach reach = {.next = xcalloc(sim->n_nodes, sizeof(*reach.next)),
                          .verdicts = xcalloc(sim->n_nodes, sizeof(*reach.verdicts)),
                          .trail = xcalloc(sim->n_nodes, sizeof(*reach.trail))};
    route_map_init(&reach.map, sim, MAD_PORT_INIT);
    uint32_t *switches = xcalloc(island->size, sizeof(*switches));
    size_t n_switches = 0;
    for (size_t i = 0; i < island->size; i++) {
        if (island->ports[i]->number == 0) {
            switches[n_switches++] = reach.map.numbers[island->ports[i]->node->index];
        }
    }
    struct sim_port **destinations = sort_by_lid(island->ports, island->size);
    for (size_t i = 0; i < island->size; i++) {
        const struct sim_port *port = destinations[i];
        for (uint16_t lid = port->info.lid; has_lid(port, lid); lid++) {
            start_lid(&reach, lid);
            for (size_t j = 0; j < n_switches; j++) {
                if (!arrives(&reach, switches[j], port)) {
                    audit_fault(audit, &audit->broken_routes,
                                "%s has no working route to LID %u (" PORT_FMT ")",
                                reach.map.switches[switches[j]]->name, lid, PORT_ARGS(port));
                }
            }
        }
    }
    free(destinations);
    free(switches);
    route_map_close(&reach.map);
    free(reach.next);
    free(reach.verdicts);
    free(reach.trail);
}

/*
 * The channel dependency graph. A channel depends on each trunk by which some route that came in on
 * it leaves the next switch. Data waits for credits only on a link that may send it.
 */
struct graph {
    struct route_map map;
    uint8_t *exits; /* By channel: a set of the next switch's ports, of 'set_size' bytes. */
    size_t set_size;
    uint32_t *leaving; /* By switch: its channel for the followed LID. */
    uint8_t *passed;   /* By switch, for the followed LID. */
};

static uint8_t *exits_of(const struct graph *graph, uint32_t channel)
{
    return graph->exits + channel * graph->set_size;
}

static void add_lid(struct graph *graph, uint16_t lid, const uint32_t *leaves, size_t n_leaves)
{
    route_map_follow(&graph->map, lid);
    const struct graph g = *graph; /* A copy, which writing to the sets cannot alter. */
    memset(g.passed, false, g.map.n_switches);
    for (uint32_t i = 0; i < g.map.n_switches; i++) {
        g.leaving[i] = route_map_exit(&g.map, i);
    }
    for (size_t i = 0; i < n_leaves; i++) {
        for (uint32_t at = leaves[i], next; !g.passed[at]; at = next) {
            g.passed[at] = true;
            next = g.map.leads_to[g.leaving[at]];
            if (next == NO_SWITCH) {
                break;
            }
            bits_set(exits_of(&g, g.leaving[at]), g.leaving[next] - g.map.first_channel[next]);
        }
    }
}

static bool is_linked_host(const struct sim_port *port)
{
    return !sim_is_switch(port->node) && sim_link_up(port) && port->info.lid != 0;
}

static void add_routes(struct graph *graph, const struct sim *sim, bool only_data)
{
    uint32_t *leaves = xcalloc(sim->n_nodes, sizeof(*leaves));
    size_t n_leaves = 0;
    for (uint32_t i = 0; i < graph->map.n_switches; i++) {
        bool is_leaf = false;
        PORT_FOREACH (port, graph->map.switches[i]) {
            is_leaf |= port->peer != NULL && is_linked_host(port->peer);
        }
        leaves[n_leaves] = i;
        n_leaves += is_leaf;
    }
    struct sim_port **destinations = sort_by_lid(sim->end_ports, sim->n_end_ports);
    for (size_t i = 0; i < sim->n_end_ports; i++) {
        const struct sim_port *port = destinations[i];
        if (only_data && port->carries_no_data) {
            continue;
        }
        for (uint16_t lid = port->info.lid; is_linked_host(port) && has_lid(port, lid); lid++) {
            add_lid(graph, lid, leaves, n_leaves);
        }
    }
    free(destinations);
    free(leaves);
}

enum mark { UNSEEN, ON_PATH, CLEARED };

struct visit {
    const struct sim_port *in; /* Where the channel enters the next switch. */
    uint32_t channel;
    uint8_t last_exit;
};

static bool is_trunk(const struct route_map *map, const struct sim_port *out, uint32_t channel)
{
    return out->peer != NULL && map->leads_to[channel] != NO_SWITCH;
}

/* Depth first from path[0]. Returns the end of a channel that depends on itself, or NULL. */
static const struct sim_port *search(const struct graph *graph, struct visit *path, uint8_t *marks)
{
    const struct route_map *map = &graph->map;
    for (size_t depth = 1; depth > 0;) {
        struct visit *visit = &path[depth - 1];
        const struct sim_node *node = visit->in->node;
        marks[visit->channel] = ON_PATH;
        if (visit->last_exit == node->info.n_ports) {
            marks[visit->channel] = CLEARED;
            depth--;
            continue;
        }
        const struct sim_port *out = &node->ports[++visit->last_exit];
        uint32_t next = map->first_channel[map->leads_to[visit->channel]] + out->number;
        /* A switch drops what would leave by the port that it came in by. */
        if (!bits_get(exits_of(graph, visit->channel), out->number) || out == visit->in ||
            !is_trunk(map, out, next) || marks[next] == CLEARED) {
            continue;
        }
        if (marks[next] == ON_PATH) {
            return out->peer;
        }
        path[depth++] = (struct visit){.in = out->peer, .channel = next};
    }
    return NULL;
}

static const struct sim_port *find_cycle(const struct graph *graph)
{
    const struct route_map *map = &graph->map;
    struct visit *path = xcalloc(map->n_channels + 1, sizeof(*path));
    uint8_t *marks = xcalloc(map->n_channels + 1, sizeof(*marks));
    const struct sim_port *loop = NULL;
    for (uint32_t i = 0; i < map->n_switches; i++) {
        PORT_FOREACH (port, map->switches[i]) {
            uint32_t channel = map->first_channel[i] + port->number;
            if (loop == NULL && is_trunk(map, port, channel) && marks[channel] == UNSEEN) {
                path[0] = (struct visit){.in = port->peer, .channel = channel};
                loop = search(graph, path, marks);
            }
        }
    }
    free(marks);
    free(path);
    return loop;
}

static const struct sim_port *find_loop(const struct sim *sim, bool only_data)
{
    struct graph graph = {.set_size = 1,
                          .leaving = xcalloc(sim->n_nodes, sizeof(*graph.leaving)),
                          .passed = xcalloc(sim->n_nodes, sizeof(*graph.passed))};
    route_map_init(&graph.map, sim, MAD_PORT_ACTIVE);
    for (uint32_t i = 0; i < graph.map.n_switches; i++) {
        size_t n_ports = graph.map.switches[i]->info.n_ports;
        graph.set_size = MAX(graph.set_size, BITS_SIZE(n_ports + 1));
    }
    graph.exits = xcalloc(graph.map.n_channels + 1, graph.set_size);
    add_routes(&graph, sim, only_data);
    const struct sim_port *loop = find_cycle(&graph);
    route_map_close(&graph.map);
    free(graph.exits);
    free(graph.leaving);
    free(graph.passed);
    return loop;
}

const struct sim_port *find_credit_loop(const struct sim *sim)
{
    return find_loop(sim, false);
}

bool sim_has_credit_loop(const struct sim *sim)
{
    return find_loop(sim, true) != NULL;
}

static bool can_send(const struct sim_port *from, const struct sim_port *to, uint16_t pkey)
{
    struct trip trip = {.at = end_port_of(from), .is_data = true, .pkey = pkey};
    return from->info.state == MAD_PORT_ACTIVE && pkey_match(to, pkey) >= 0 &&
           route_by_lid(&trip, to->info.lid) && end_port_of(trip.at) == to;
}

uint16_t sim_can_talk(const struct sim_port *a, const struct sim_port *b)
{
    for (unsigned i = 0; i < a->n_pkeys; i++) {
        int index = pkey_match(b, a->pkeys[i]);
        if (index >= 0 && can_send(a, b, a->pkeys[i]) && can_send(b, a, b->pkeys[index])) {
            return a->pkeys[i] & MAD_PKEY_DEFAULT;
        }
    }
    return 0;
}
