/*
 * Whether and how one port reaches another: the partitions that they share, and the route that the
 * forwarding tables give. Results point into the model, and last as long as it does.
 */
#ifndef QSM_FABRIC_PATH_H
#define QSM_FABRIC_PATH_H

#include "fabric/fabric.h"

enum { FABRIC_PATH_MAX_LINKS = 64 };

enum fabric_path_outcome {
    FABRIC_PATH_ARRIVES,
    FABRIC_PATH_NO_ROUTE, /* A switch has no entry for the LID. */
    FABRIC_PATH_NO_LINK,  /* The entry names a port without a cable. */
    FABRIC_PATH_STRAYS,   /* It ends at a port that does not have the LID. */
    FABRIC_PATH_LOOPS,
};

struct fabric_path {
    enum fabric_path_outcome outcome;
    const struct fabric_port *end; /* Where it got to. */
    uint8_t mtu;                   /* The least on the way, as a code. */
    uint32_t mbps;                 /* Likewise. */
    unsigned n_links;
    const struct fabric_port *exits[FABRIC_PATH_MAX_LINKS]; /* By which it enters each link. */
};

/*
 * Remembers in a compact form each link that it has crossed. A path through the model itself misses
 * the processor's cache a dozen times for each hop, and through this two or three times.
 * Starts zeroed but for 'fabric'. Reset it when the fabric's nodes or routes change, and at the
 * end.
 */
struct fabric_tracer {
    const struct fabric *fabric;
    struct table *stations;
};

void fabric_tracer_reset(struct fabric_tracer *tracer);

/* Follows the tables between two end ports, out to 'dlid' and back to 'slid'. */
void fabric_trace(struct fabric_tracer *tracer, const struct fabric_port *from,
                  const struct fabric_port *to, unsigned slid, unsigned dlid,
                  struct fabric_path *out, struct fabric_path *back);

/* What a port can carry: an MTU code and Mb/s. Zero if it does not say. */
uint8_t fabric_port_mtu(const struct fabric_port *port);
uint32_t fabric_port_mbps(const struct fabric_port *port);

/* The P_Key table of any port. */
struct fabric_keys fabric_port_keys(const struct fabric *fabric, const struct fabric_port *port);

/* The table's key for the partition of 'pkey', the full one if it has both. Zero if it has none. */
uint16_t fabric_key_in(struct fabric_keys keys, uint16_t pkey);

/* Our key for the lowest partition above that of 'after' which is in both tables, and in which at
 * least one of the two is a full member. Zero if there is none. */
uint16_t fabric_next_shared_key(struct fabric_keys ours, struct fabric_keys theirs, uint16_t after);

/* The same between two ports. A port shares every one of its partitions with itself. */
uint16_t fabric_next_path_key(const struct fabric *fabric, const struct fabric_port *from,
                              const struct fabric_port *to, uint16_t after);

#endif
