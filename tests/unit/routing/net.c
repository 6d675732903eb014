#include "net.h"

#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "witness.h"

struct net *net_new(void)
{
    struct net *net = xcalloc(1, sizeof(*net));
    net->next_lid = 1;
    return net;
}

void net_free(struct net *net)
{
    for (unsigned s = 0; s < net->n_switches; s++) {
        free(net->switches[s].table);
    }
    routing_ledger_free(net->ledger);
    free(net);
}

static uint8_t take_port(struct net *net, unsigned sw)
{
    assert_true(net->switches[sw].n_ports + 1 < NET_PORTS);
    return ++net->switches[sw].n_ports;
}

unsigned net_add_host(struct net *net, unsigned sw)
{
    unsigned lid = roundup(net->next_lid, 1U << net->lmc);
    net->next_lid = lid + (1U << net->lmc);
    assert_true(net->n_hosts < NET_HOSTS);
    net->hosts[net->n_hosts] =
        (struct net_host){.sw = sw, .port = take_port(net, sw), .lmc = net->lmc, .lid = lid};
    return net->n_hosts++;
}

unsigned net_add_switch(struct net *net, unsigned hosts)
{
    assert_true(net->n_switches < NET_SWITCHES);
    net->switches[net->n_switches].lid = net->next_lid++;
    for (unsigned i = 0; i < hosts; i++) {
        net_add_host(net, net->n_switches);
    }
    return net->n_switches++;
}

unsigned net_add_cable(struct net *net, unsigned a, unsigned b)
{
    assert_true(net->n_cables < NET_CABLES);
    struct net_cable *cable = &net->cables[net->n_cables];
    *cable = (struct net_cable){.ends = {a, b}, .mbps = NET_MBPS};
    cable->ports[0] = take_port(net, a);
    cable->ports[1] = take_port(net, b);
    return net->n_cables++;
}

struct net *net_two_levels(unsigned leaves, unsigned hosts, unsigned spines, unsigned parallel)
{
    struct net *net = net_new();
    for (unsigned i = 0; i < leaves; i++) {
        net_add_switch(net, hosts);
    }
    for (unsigned i = 0; i < spines; i++) {
        unsigned spine = net_add_switch(net, 0);
        for (unsigned j = 0; j < leaves * parallel; j++) {
            net_add_cable(net, j / parallel, spine);
        }
    }
    return net;
}

struct net *net_three_levels(unsigned radix)
{
    struct net *net = net_new();
    unsigned half = radix / 2;
    for (unsigned i = 0; i < radix * half + half * half; i++) {
        net_add_switch(net, i < radix * half ? half : 0);
    }
    for (unsigned i = 0; i < radix * half; i++) {
        unsigned middle = net_add_switch(net, 0);
        for (unsigned j = 0; j < half; j++) {
            net_add_cable(net, i / half * half + j, middle);
            net_add_cable(net, middle, radix * half + i % half * half + j);
        }
    }
    return net;
}

struct net *net_torus(unsigned side)
{
    struct net *net = net_new();
    for (unsigned s = 0; s < side * side; s++) {
        net_add_switch(net, 2);
    }
    for (unsigned s = 0; s < side * side; s++) {
        net_add_cable(net, s, (s + side) % (side * side));
        net_add_cable(net, s, s / side * side + (s + 1) % side);
    }
    return net;
}

struct net *net_ring_with_chords(struct rng *rng, unsigned switches, unsigned chords)
{
    struct net *net = net_new();
    for (unsigned s = 0; s < switches; s++) {
        net_add_switch(net, rng_below(rng, 4));
    }
    for (unsigned s = 0; s < switches; s++) {
        net_add_cable(net, s, (s + 1) % switches);
    }
    for (unsigned i = 0; i < chords && switches > 0; i++) {
        unsigned from = rng_below(rng, switches);
        net_add_cable(net, from, rng_below(rng, switches));
    }
    return net;
}

static void shuffle(struct rng *rng, unsigned *numbers, unsigned count, unsigned first)
{
    for (unsigned i = 0; i < count; i++) {
        unsigned j = rng_below(rng, i + 1);
        numbers[i] = j < i ? numbers[j] : 0;
        numbers[j] = first + i;
    }
}

void net_scramble(struct net *net, struct rng *rng)
{
    unsigned lids[NET_SWITCHES + NET_HOSTS] = {0};
    unsigned places[NET_SWITCHES] = {0};
    unsigned(*ports)[NET_PORTS] = xcalloc(NET_SWITCHES, sizeof(*ports));
    struct net_switch *old = xmemdup(net->switches, sizeof(net->switches));
    shuffle(rng, lids, net->n_switches + net->n_hosts, 1);
    shuffle(rng, places, net->n_switches, 0);
    for (unsigned s = 0; s < net->n_switches; s++) {
        shuffle(rng, ports[s] + 1, old[s].n_ports, 1);
        old[s].lid = lids[s];
        net->switches[places[s]] = old[s];
    }
    for (unsigned i = 0; i < net->n_hosts; i++) {
        struct net_host *host = &net->hosts[i];
        host->lid = lids[net->n_switches + i];
        host->port = ports[host->sw][host->port];
        host->sw = places[host->sw];
    }
    for (unsigned i = 0; i < 2 * net->n_cables; i++) {
        struct net_cable *cable = &net->cables[i / 2];
        cable->ports[i % 2] = ports[cable->ends[i % 2]][cable->ports[i % 2]];
        cable->ends[i % 2] = places[cable->ends[i % 2]];
    }
    free(ports);
    free(old);
}

static void find_members(const struct net *net, bool *is_member)
{
    for (unsigned s = 0; s < net->n_switches; s++) {
        if (!net->switches[s].off) {
            is_member[s] = true;
            break;
        }
    }
    for (bool grew = true; grew;) {
        grew = false;
        for (unsigned i = 0; i < 2 * net->n_cables; i++) {
            const struct net_cable *cable = &net->cables[i / 2];
            unsigned far = cable->ends[1 - i % 2];
            if (!cable->off && is_member[cable->ends[i % 2]] && !is_member[far] &&
                !net->switches[far].off) {
                grew = is_member[far] = true;
            }
        }
    }
}

static int by_lid(const void *a, const void *b)
{
    return ((const struct routing_target *)a)->lid - ((const struct routing_target *)b)->lid;
}

static uint32_t describe_switch(struct net *net, unsigned s)
{
    const struct net_switch *sw = &net->switches[s];
    uint32_t member = net->input.n_switches++;
    for (unsigned port = 0; port <= sw->n_ports; port++) {
        net->links[member][port] = (struct routing_link){.peer = ROUTING_NO_SWITCH};
    }
    net->members[member] = (struct routing_switch){.guid = s,
                                                   .n_ports = sw->n_ports,
                                                   .links = net->links[member],
                                                   .old_table = sw->table,
                                                   .old_size = sw->size,
                                                   .old_memo = sw->memo};
    net->tables[member] = sw->table;
    net->targets[net->input.n_targets++] = (struct routing_target){.owner = member, .lid = sw->lid};
    return member;
}

void net_describe(struct net *net)
{
    bool is_member[NET_SWITCHES] = {false};
    uint32_t member[NET_SWITCHES] = {0};
    find_members(net, is_member);
    net->input = (struct routing_input){
        .switches = net->members, .targets = net->targets, .engine = net->engine};
    for (unsigned s = 0; s < net->n_switches; s++) {
        struct net_switch *sw = &net->switches[s];
        if (is_member[s]) {
            member[s] = describe_switch(net, s);
        } else {
            free(sw->table);
            *sw = (struct net_switch){.off = sw->off, .lid = sw->lid, .n_ports = sw->n_ports};
        }
    }
    for (unsigned i = 0; i < 2 * net->n_cables; i++) {
        const struct net_cable *cable = &net->cables[i / 2];
        unsigned near = i % 2;
        if (!cable->off && is_member[cable->ends[0]] && is_member[cable->ends[1]]) {
            net->links[member[cable->ends[near]]][cable->ports[near]] =
                (struct routing_link){.peer = member[cable->ends[1 - near]],
                                      .mbps = cable->mbps,
                                      .peer_port = cable->ports[1 - near]};
        }
    }
    for (const struct net_host *host = net->hosts; host < net->hosts + net->n_hosts; host++) {
        if (!host->off && is_member[host->sw]) {
            net->targets[net->input.n_targets++] = (struct routing_target){
                member[host->sw], host->lid, host->lmc, host->port, host->is_inner};
        }
    }
    qsort(net->targets, net->input.n_targets, sizeof(*net->targets), by_lid);
    net->input.table_size = 64;
    if (net->input.n_targets > 0) {
        const struct routing_target *last = &net->targets[net->input.n_targets - 1];
        net->input.table_size = roundup(last->lid + (1U << last->lmc), 64);
    }
}

static unsigned count_changed_blocks(const struct net_switch *sw, const uint8_t *table, size_t size)
{
    unsigned count = 0;
    for (size_t lid = 0; lid < size; lid += 64) {
        count += lid >= sw->size || memcmp(sw->table + lid, table + lid, 64) != 0;
    }
    return count;
}

/* Takes the ledger of a run that had one, so that a fault in one would be handed down. */
static void expect_same_with_ledger(struct net *net, const struct routing_output *expected)
{
    struct routing_input input = net->input;
    struct routing_output output;
    struct error error;
    input.ledger = net->ledger;
    if (routing_compute(&input, &output, &error) != 0) {
        fail_msg("%s", error.text);
    }
    for (size_t i = 0; i < output.n_switches; i++) {
        assert_int_equal(output.tables[i] != NULL, expected->tables[i] != NULL);
        if (output.tables[i] != NULL) {
            assert_memory_equal(output.tables[i], expected->tables[i], input.table_size);
        }
    }
    routing_ledger_free(net->ledger);
    net->ledger = output.ledger;
    output.ledger = NULL;
    routing_output_close(&output);
}

struct outcome net_route(struct net *net)
{
    struct routing_output output;
    struct error error;
    net_describe(net);
    if (routing_compute(&net->input, &output, &error) != 0) {
        fail_msg("%s", error.text);
    }
    assert_int_equal(output.n_switches, net->input.n_switches);
    if (output.anew) {
        routing_ledger_free(net->ledger);
        net->ledger = output.ledger;
        output.ledger = NULL;
    } else {
        expect_same_with_ledger(net, &output);
    }
    for (size_t i = 0; i < output.n_switches; i++) {
        assert_true(output.tables[i] != NULL || net->members[i].old_size == net->input.table_size);
        net->tables[i] = output.tables[i] != NULL ? output.tables[i] : net->tables[i];
    }
    struct outcome outcome = {
        .max_load = witness_verify(&net->input, net->tables),
        .bystanders = witness_count_bystanders(&net->input, net->tables),
    };
    witness_verify_mixtures(&net->input, net->tables, output.clear_first);
    memcpy(outcome.method, output.method, sizeof(outcome.method));
    for (size_t i = 0; i < output.n_switches; i++) {
        struct net_switch *sw = &net->switches[net->members[i].guid];
        sw->memo = output.memos[i];
        outcome.cleared += output.clear_first[i];
        if (output.tables[i] != NULL) {
            outcome.tables++;
            outcome.blocks += count_changed_blocks(sw, output.tables[i], net->input.table_size);
            free(sw->table);
            sw->table = output.tables[i];
            sw->size = net->input.table_size;
            output.tables[i] = NULL;
        }
    }
    outcome.reordered = outcome.cleared > 0;
    routing_output_close(&output);
    net_describe(net);
    return outcome;
}

uint64_t net_digest(const struct net *net)
{
    uint64_t digest = 0;
    for (const struct net_switch *sw = net->switches; sw < net->switches + net->n_switches; sw++) {
        for (size_t lid = 0; lid < sw->size; lid++) {
            digest = rng_mix(digest + sw->table[lid] + 1);
        }
    }
    return digest;
}
