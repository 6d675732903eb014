#include "witness.h"

#include <stdlib.h>

#include "check.h"

enum { PORTS = 256, NONE = 0xFF };

/* A directed graph. Taking away edges whose tail nothing points to leaves only cycles. */
struct digraph {
    struct edge {
        uint32_t from, to;
    } * edges;
    size_t count, capacity;
};

static void add_edge(struct digraph *graph, uint32_t from, uint32_t to)
{
    graph->edges = xgrow(graph->edges, graph->count, &graph->capacity, sizeof(*graph->edges));
    graph->edges[graph->count++] = (struct edge){from, to};
}

/* Consumes the graph. */
static bool has_cycle(struct digraph *graph, size_t nodes)
{
    uint32_t *incoming = xcalloc(nodes, sizeof(*incoming));
    size_t left = graph->count;
    for (size_t i = 0; i < left; i++) {
        incoming[graph->edges[i].to]++;
    }
    for (size_t before = 0; before != left;) {
        before = left;
        left = 0;
        for (size_t i = 0; i < before; i++) {
            if (incoming[graph->edges[i].from] == 0) {
                incoming[graph->edges[i].to]--;
            } else {
                graph->edges[left++] = graph->edges[i];
            }
        }
    }
    free(incoming);
    free(graph->edges);
    return left > 0;
}

static uint32_t peer_of(const struct routing_input *input, uint32_t s, unsigned port)
{
    return port <= input->switches[s].n_ports ? input->switches[s].links[port].peer
                                              : ROUTING_NO_SWITCH;
}

static unsigned old_port(const struct routing_input *input, uint32_t s, unsigned lid)
{
    return lid < input->switches[s].old_size ? input->switches[s].old_table[lid] : NONE;
}

static uint32_t *count_hosts(const struct routing_input *input, bool with_inner)
{
    uint32_t *hosts = xcalloc(input->n_switches, sizeof(*hosts));
    for (size_t i = 0; i < input->n_targets; i++) {
        hosts[input->targets[i].owner] +=
            input->targets[i].port != 0 && (with_inner || !input->targets[i].is_inner);
    }
    return hosts;
}

/* The target of each LID, or NULL. */
static const struct routing_target **map_lids(const struct routing_input *input)
{
    const struct routing_target **targets = xcalloc(input->table_size, sizeof(*targets));
    for (size_t i = 0; i < input->n_targets; i++) {
        for (unsigned j = 0; j < 1U << input->targets[i].lmc; j++) {
            targets[input->targets[i].lid + j] = &input->targets[i];
        }
    }
    return targets;
}

/* Sends a packet from 's' by 'tables', or by the old ones if that is NULL. 'loads' may be NULL. */
static bool delivers(const struct routing_input *input, const uint8_t *const *tables, uint32_t s,
                     unsigned lid, const struct routing_target *target, uint32_t weight,
                     uint32_t *loads)
{
    for (size_t hops = 0; hops < input->n_switches && s != ROUTING_NO_SWITCH; hops++) {
        unsigned port = tables != NULL ? tables[s][lid] : old_port(input, s, lid);
        if (s == target->owner && port == target->port) {
            return true;
        }
        if (loads != NULL) {
            loads[s * PORTS + port] += weight;
        }
        s = peer_of(input, s, port);
    }
    return false;
}

/* Both ports that each switch may use for one LID, and the switches that hosts' packets reach. */
struct choices {
    uint8_t (*ports)[2];
    bool *reached;
};

static void add_waits(const struct routing_input *input, struct choices *choices, uint32_t s,
                      struct digraph *waits)
{
    if (choices->reached[s]) {
        return;
    }
    choices->reached[s] = true;
    const uint8_t *ports = choices->ports[s];
    for (int i = 0; i < 1 + (ports[0] != ports[1]); i++) {
        uint32_t next = peer_of(input, s, ports[i]);
        if (next != ROUTING_NO_SWITCH) {
            const uint8_t *onward = choices->ports[next];
            for (int j = 0; j < 1 + (onward[0] != onward[1]); j++) {
                add_edge(waits, s * PORTS + ports[i], next * PORTS + onward[j]);
            }
            add_waits(input, choices, next, waits);
        }
    }
}

/* With 'cleared' NULL, only the new entries count. */
static void refuse_loops(const struct routing_input *input, const uint8_t *const *tables,
                         const bool *cleared)
{
    size_t n = input->n_switches;
    const struct routing_target **targets = map_lids(input);
    uint32_t *hosts = count_hosts(input, true);
    struct choices choices = {xcalloc(n, sizeof(*choices.ports)), xcalloc(n, sizeof(bool))};
    struct digraph waits = {0};
    for (unsigned lid = 0; lid < input->table_size; lid++) {
        struct digraph hops = {0};
        for (uint32_t s = 0; targets[lid] != NULL && s < n; s++) {
            choices.ports[s][0] = tables[s][lid];
            choices.ports[s][1] = cleared == NULL || cleared[s] ? NONE : old_port(input, s, lid);
            choices.reached[s] = false;
            for (int i = 0; i < 2; i++) {
                if (peer_of(input, s, choices.ports[s][i]) != ROUTING_NO_SWITCH) {
                    add_edge(&hops, s, peer_of(input, s, choices.ports[s][i]));
                }
            }
        }
        if (has_cycle(&hops, n)) {
            fail_msg("forwarding loop for LID %u", lid);
        }
        for (uint32_t s = 0; targets[lid] != NULL && targets[lid]->port != 0 && s < n; s++) {
            if (hosts[s] > 0) {
                add_waits(input, &choices, s, &waits);
            }
        }
    }
    if (has_cycle(&waits, n * PORTS)) {
        fail_msg("credit loop");
    }
    free(targets);
    free(hosts);
    free(choices.ports);
    free(choices.reached);
}

uint32_t witness_verify(const struct routing_input *input, const uint8_t *const *tables)
{
    const struct routing_target **targets = map_lids(input);
    uint32_t *hosts = count_hosts(input, false);
    uint32_t *loads = xcalloc(input->n_switches * PORTS, sizeof(*loads));
    for (unsigned lid = 0; lid < input->table_size; lid++) {
        const struct routing_target *target = targets[lid];
        for (uint32_t s = 0; s < input->n_switches; s++) {
            if (target == NULL) {
                assert_int_equal(tables[s][lid], NONE);
            } else if (!delivers(input, tables, s, lid, target,
                                 target->port && !target->is_inner ? hosts[s] : 0, loads)) {
                fail_msg("switch %u does not reach LID %u", s, lid);
            }
        }
    }
    uint32_t max = 0;
    for (size_t i = 0; i < input->n_switches * PORTS; i++) {
        max = MAX(max, loads[i]);
    }
    free(targets);
    free(hosts);
    free(loads);
    refuse_loops(input, tables, NULL);
    return max;
}

void witness_verify_mixtures(const struct routing_input *input, const uint8_t *const *tables,
                             const bool *cleared)
{
    refuse_loops(input, tables, cleared);
}

unsigned witness_count_bystanders(const struct routing_input *input, const uint8_t *const *tables)
{
    const struct routing_target **targets = map_lids(input);
    unsigned count = 0;
    for (unsigned lid = 0; lid < input->table_size; lid++) {
        for (uint32_t s = 0; targets[lid] != NULL && s < input->n_switches; s++) {
            count += tables[s][lid] != old_port(input, s, lid) &&
                     delivers(input, NULL, s, lid, targets[lid], 0, NULL);
        }
    }
    free(targets);
    return count;
}
