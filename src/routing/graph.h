/*
 * The input of a routing run, laid out for the inner loops.
 *
 * A channel is one direction of a cable, numbered first[switch] + port. A column is one LID's exit
 * port on every switch. Nothing changes after init, so threads share a graph freely.
 */
#ifndef QSM_ROUTING_GRAPH_H
#define QSM_ROUTING_GRAPH_H

#include "routing/routing.h"

#define NO_ROUTE 0xFF

/* One LID of a target. */
struct destination {
    uint32_t owner;
    uint16_t lid;
    uint8_t port;   /* 0 for a switch. Any other target gets data. */
    uint8_t offset; /* From the target's first LID. */
    bool is_host;   /* Neither a switch nor an aggregation node. */
};

/* A flow counts the ports that send data: hosts in its low half, aggregation nodes in its high. */
enum { FLOW_INNER = 1 << 16 };

/* The load that a flow to 'destination' makes. */
static inline uint32_t flow_load(const struct destination *destination, uint32_t flow)
{
    return destination->is_host ? flow % FLOW_INNER : 0;
}

struct switch_graph {
    const struct routing_input *input;
    uint32_t n; /* Switches. As an index, it means "no switch". */
    uint32_t n_channels;
    uint32_t n_cabled; /* Channels that lead to another switch. */
    unsigned max_ports;
    uint32_t *first;   /* n + 1 entries. */
    uint32_t *peer;    /* By channel. A cable from a switch to itself leads nowhere. */
    double *slowness;  /* By channel: the fastest cable's speed over this one's. */
    uint32_t fastest;  /* In Mb/s. */
    uint32_t *hosts;   /* By switch. */
    uint32_t *senders; /* By switch: the flow that begins there. */
    uint32_t n_hosts;
    uint32_t most_hosts;              /* On one switch. */
    struct destination *destinations; /* By LID. */
    size_t n_destinations;
    struct destination *host_lids; /* By switch, port and LID. */
    size_t n_host_lids;
};

/* Unless 'with_drained', a drained cable that is no lifeline leads nowhere. */
void switch_graph_init(struct switch_graph *graph, const struct routing_input *input,
                       bool with_drained);
void switch_graph_close(struct switch_graph *graph);

/* The switch behind 'port', which may be any table entry. */
static inline uint32_t switch_graph_peer(const struct switch_graph *graph, uint32_t s,
                                         unsigned port)
{
    uint32_t channel = graph->first[s] + port;
    return channel < graph->first[s + 1] ? graph->peer[channel] : graph->n;
}

/* The slowness of a port's own link: at least 1, which also stands for a speed that is unknown. */
static inline double switch_graph_port_slowness(const struct switch_graph *graph,
                                                const struct destination *destination)
{
    uint32_t mbps = graph->input->switches[destination->owner].links[destination->port].mbps;
    return mbps != 0 && mbps < graph->fastest ? (double)graph->fastest / mbps : 1;
}

/*
 * Searches breadth first from the 'count' switches in 'queue', and appends all others to it.
 * 'distance' gets each switch's hops from the nearest of those.
 */
void switch_graph_search(const struct switch_graph *graph, uint32_t *queue, uint32_t count,
                         uint32_t *distance);

/* Fills 'sorted' with 0 to count - 1, by rising key and then by number. */
void sort_by_key(const uint64_t *keys, uint32_t count, uint32_t *sorted);

/* Where one column leads. */
struct column_trace {
    uint32_t *next;     /* By switch. "No switch" at the owner and at dead ends. */
    uint32_t *flow;     /* By switch: the senders whose route passes it, its own too. */
    uint32_t *sequence; /* Each switch before its next one, without those that lie on a loop. */
    uint32_t length;
    uint32_t *waiting; /* By switch: not zero if it lies on a loop. */
    uint32_t *depth;   /* By switch, once it is measured: its hops to the owner. */
};

void column_trace_init(struct column_trace *trace, const struct switch_graph *graph);
void column_trace_close(struct column_trace *trace);

/* Returns whether 'column' delivers from every switch. */
bool column_trace_follow(struct column_trace *trace, const struct switch_graph *graph,
                         const struct destination *destination, const uint8_t *column);

/* Fills 'depth' for the switches in the sequence. */
void column_trace_measure(struct column_trace *trace, const struct switch_graph *graph);

/* Sorts the trace of a column that delivers, farthest switch first, for column_trace_repeat(). */
void column_trace_sort(struct column_trace *trace, const struct switch_graph *graph);

/*
 * A faster column_trace_follow() for another LID on the sorted trace's switch. It returns true only
 * if every hop gets nearer by the same distances, as in a regular fabric; else the trace is spoilt.
 */
bool column_trace_repeat(struct column_trace *trace, const struct switch_graph *graph,
                         const struct destination *destination, const uint8_t *column);

#endif
