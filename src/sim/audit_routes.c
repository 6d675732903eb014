/*
 * Judges the unicast tables. Routes depend only on the destination, so for each LID every switch is
 * looked at once: the cost is switches times LIDs, not pairs times hops.
 */
#include "sim/survey.h"

#include <stdlib.h>

#include "base/bits.h"

/* The port by which a packet for 'lid' enters the switch after 'node', or NULL. */
static const struct sim_port *next_switch(const struct sim_node *node, uint16_t lid)
{
    const struct sim_port *out = route_exit(node, lid);
    return out != NULL && sim_link_up(out) && sim_is_switch(out->peer->node) ? out->peer : NULL;
}

static bool delivers(const struct sim_node *node, uint16_t lid, const struct sim_port *destination)
{
    const struct sim_port *out = route_exit(node, lid);
    return out != NULL && (out == destination || (sim_link_up(out) && out->peer == destination));
}

struct reach {
    uint32_t round; /* One for each LID. */
    struct verdict {
        uint32_t round;
        bool arrives;
    } * verdicts; /* By node. */
    struct verdict **trail;
};

static bool arrives(struct reach *reach, const struct sim_node *node, uint16_t lid,
                    const struct sim_port *destination)
{
    size_t length = 0;
    bool result;
    for (;;) {
        struct verdict *verdict = &reach->verdicts[node->index];
        if (verdict->round == reach->round) {
            result = verdict->arrives; /* Still false if it is on this trail, which is a circle. */
            break;
        }
        *verdict = (struct verdict){.round = reach->round};
        reach->trail[length++] = verdict;
        const struct sim_port *next = next_switch(node, lid);
        if (next == NULL) {
            result = delivers(node, lid, destination);
            break;
        }
        node = next->node;
    }
    while (length > 0) {
        reach->trail[--length]->arrives = result;
    }
    return result;
}

void audit_routes(const struct sim *sim, const struct island *island, struct sim_audit *audit)
{
    struct reach reach = {.verdicts = xcalloc(sim->n_nodes, sizeof(*reach.verdicts)),
                          .trail = xcalloc(sim->n_nodes, sizeof(*reach.trail))};
    const struct sim_node **switches = xcalloc(island->size, sizeof(*switches));
    size_t n_switches = 0;
    for (size_t i = 0; i < island->size; i++) {
        if (island->ports[i]->number == 0) {
            switches[n_switches++] = island->ports[i]->node;
        }
    }
    for (size_t i = 0; i < island->size; i++) {
        const struct sim_port *port = island->ports[i];
        for (uint16_t lid = port->info.lid; has_lid(port, lid); lid++) {
            reach.round++;
            for (size_t j = 0; j < n_switches; j++) {
                if (!arrives(&reach, switches[j], lid, port)) {
                    audit_fault(audit, &audit->broken_routes,
                                "%s has no working route to LID %u (" PORT_FMT ")",
                                switches[j]->name, lid, PORT_ARGS(port));
                }
            }
        }
    }
    free(switches);
    free(reach.verdicts);
    free(reach.trail);
}

/*
 * The channel dependency graph. A channel is a trunk in one direction, named by the port that it
 * enters. It depends on each trunk by which some route that came in on it leaves.
 */
enum mark { UNSEEN, ON_PATH, CLEARED };

struct channel {
    uint8_t exits[BITS_SIZE(MAD_MAX_PORTS + 1)];
    uint8_t mark, next_exit;
};

struct graph {
    const struct sim *sim;
    struct channel *channels;
    size_t n_channels;
    size_t *first_channel; /* By node. */
    uint32_t round, *rounds;
};

static struct channel *channel_of(const struct graph *graph, const struct sim_port *port)
{
    return &graph->channels[graph->first_channel[port->node->index] + port->number];
}

/* Data waits for credits only on a link that may send it. */
static const struct sim_port *next_active_switch(const struct sim_node *node, uint16_t lid)
{
    const struct sim_port *in = next_switch(node, lid);
    return in != NULL && in->peer->info.state == MAD_PORT_ACTIVE ? in : NULL;
}

static void add_route(struct graph *graph, const struct sim_node *node, uint16_t lid)
{
    const struct sim_port *in = next_active_switch(node, lid);
    while (in != NULL && graph->rounds[node->index] != graph->round) {
        graph->rounds[node->index] = graph->round;
        node = in->node;
        const struct sim_port *next = next_active_switch(node, lid);
        if (next != NULL && next->peer != in) {
            bits_set(channel_of(graph, in)->exits, next->peer->number);
        }
        in = next;
    }
}

static bool is_linked_host(const struct sim_port *port)
{
    return !sim_is_switch(port->node) && sim_link_up(port) && port->info.lid != 0;
}

static void add_routes(struct graph *graph)
{
    const struct sim *sim = graph->sim;
    const struct sim_node **leaves = xcalloc(sim->n_nodes, sizeof(*leaves));
    size_t n_leaves = 0;
    for (size_t i = 0; i < sim->n_nodes; i++) {
        bool is_leaf = false;
        PORT_FOREACH (port, sim->nodes[i]) {
            is_leaf |=
                sim_is_switch(port->node) && port->peer != NULL && is_linked_host(port->peer);
        }
        leaves[n_leaves] = sim->nodes[i];
        n_leaves += is_leaf;
    }
    for (size_t i = 0; i < sim->n_end_ports; i++) {
        const struct sim_port *port = sim->end_ports[i];
        for (uint16_t lid = port->info.lid; is_linked_host(port) && has_lid(port, lid); lid++) {
            graph->round++;
            for (size_t j = 0; j < n_leaves; j++) {
                add_route(graph, leaves[j], lid);
            }
        }
    }
    free(leaves);
}

/* Depth first from 'start'. Returns a channel that depends on itself, or NULL. */
static const struct sim_port *search(const struct graph *graph, const struct sim_port *start,
                                     const struct sim_port **path)
{
    size_t depth = 0;
    path[depth++] = start;
    while (depth > 0) {
        const struct sim_node *node = path[depth - 1]->node;
        struct channel *channel = channel_of(graph, path[depth - 1]);
        channel->mark = ON_PATH;
        if (channel->next_exit == node->info.n_ports) {
            channel->mark = CLEARED;
            depth--;
        } else if (bits_get(channel->exits, ++channel->next_exit)) {
            const struct sim_port *next = node->ports[channel->next_exit].peer;
            if (channel_of(graph, next)->mark == ON_PATH) {
                return next;
            }
            if (channel_of(graph, next)->mark == UNSEEN) {
                path[depth++] = next;
            }
        }
    }
    return NULL;
}

const struct sim_port *find_credit_loop(const struct sim *sim)
{
    struct graph graph = {.sim = sim,
                          .first_channel = xcalloc(sim->n_nodes, sizeof(size_t)),
                          .rounds = xcalloc(sim->n_nodes, sizeof(uint32_t))};
    for (size_t i = 0; i < sim->n_nodes; i++) {
        graph.first_channel[i] = graph.n_channels;
        graph.n_channels += sim_is_switch(sim->nodes[i]) ? sim->nodes[i]->info.n_ports + 1 : 0;
    }
    graph.channels = xcalloc(graph.n_channels + 1, sizeof(*graph.channels));
    add_routes(&graph);

    const struct sim_port **path = xcalloc(graph.n_channels + 1, sizeof(*path)), *loop = NULL;
    for (size_t i = 0; i < sim->n_nodes && loop == NULL; i++) {
        PORT_FOREACH (port, sim->nodes[i]) {
            if (loop == NULL && sim_is_switch(port->node) &&
                channel_of(&graph, port)->mark == UNSEEN) {
                loop = search(&graph, port, path);
            }
        }
    }
    free(path);
    free(graph.channels);
    free(graph.first_channel);
    free(graph.rounds);
    return loop;
}

bool sim_has_credit_loop(const struct sim *sim)
{
    return find_credit_loop(sim) != NULL;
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
