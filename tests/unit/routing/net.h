/* A fabric for routing tests. It keeps tables and memos from run to run, as the manager does. */
#ifndef QSM_TESTS_ROUTING_NET_H
#define QSM_TESTS_ROUTING_NET_H

#include "base/rng.h"
#include "routing/routing.h"

enum {
    NET_SWITCHES = 256,
    NET_PORTS = 255,
    NET_CABLES = 4096,
    NET_HOSTS = 2048,
    NET_MBPS = 100000
};

struct net_switch {
    bool off;
    uint16_t lid;
    unsigned n_ports;
    uint8_t *table; /* NULL while the switch is not part of the fabric. */
    size_t size;
    struct routing_memo memo;
};

struct net_cable {
    bool off;
    unsigned ends[2];
    uint8_t ports[2];
    uint32_t mbps;
};

struct net_host {
    bool is_inner; /* An aggregation node. */
    bool off;
    unsigned sw;
    uint8_t port;
    uint8_t lmc;
    uint16_t lid;
};

struct net {
    struct net_switch switches[NET_SWITCHES];
    struct net_cable cables[NET_CABLES];
    struct net_host hosts[NET_HOSTS];
    unsigned n_switches, n_cables, n_hosts;
    unsigned next_lid;
    struct routing_ledger *ledger;
    enum fabric_engine engine;
    uint8_t lmc; /* For hosts that are added from now on. */

    /* The last run's input: the part that can be reached from the first switch that is on. */
    struct routing_input input;
    struct routing_switch members[NET_SWITCHES];
    const uint8_t *tables[NET_SWITCHES]; /* By member. */
    struct routing_link links[NET_SWITCHES][NET_PORTS];
    struct routing_target targets[NET_SWITCHES + NET_HOSTS];
};

struct outcome {
    uint32_t max_load;
    unsigned tables;     /* That were not NULL. */
    unsigned blocks;     /* Of 64 entries, that changed. */
    unsigned bystanders; /* Entries that changed although their route still delivered. */
    unsigned cleared;    /* Switches that had to be cleared first. */
    bool reordered;
    char method[96];
};

struct net *net_new(void);
void net_free(struct net *net);

/* Each returns the index of what it added. Ports are taken in rising order. */
unsigned net_add_switch(struct net *net, unsigned hosts);
unsigned net_add_host(struct net *net, unsigned sw);
unsigned net_add_cable(struct net *net, unsigned a, unsigned b);

/* Leaves come first, then spines. Cables are numbered spine by spine. */
struct net *net_two_levels(unsigned leaves, unsigned hosts, unsigned spines, unsigned parallel);
struct net *net_three_levels(unsigned radix);
struct net *net_torus(unsigned side);
struct net *net_ring_with_chords(struct rng *rng, unsigned switches, unsigned chords);

/* Shuffles the LIDs, the switches' GUIDs and each switch's port numbers. LMC must be 0. */
void net_scramble(struct net *net, struct rng *rng);

/* Brings 'input' and 'tables' up to date. */
void net_describe(struct net *net);

/*
 * Routes, has the witness verify the result and the way to it, and installs it. The last run's
 * ledger must make no difference.
 */
struct outcome net_route(struct net *net);

uint64_t net_digest(const struct net *net);

#endif
