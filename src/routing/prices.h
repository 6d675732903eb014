/*
 * What it costs to send one more route over a channel.
 *
 * A flow is slowed by the flows that it meets, but routes to one LID never slow each other more
 * than that port's own link does. So a channel costs what it carries to other LIDs, and the routes
 * to one LID gather on few cables. A surcharge near the highest load keeps that in bounds. A hop
 * costs so much that a route is a shortest one, unless that crosses the very busiest channels.
 * Neighbours on a switch are often in one job, so their routes also pay to share a channel.
 */
#ifndef QSM_ROUTING_PRICES_H
#define QSM_ROUTING_PRICES_H

#include "routing/graph.h"

struct channel_prices {
    const struct switch_graph *graph;
    uint32_t *loads;
    double *price; /* By channel. */
    double *toll;  /* By channel: a factor of its surcharge. */
    uint16_t *kin; /* By channel: the other LIDs on the switch in hand whose routes cross it. */
    double hop;
    double peak;     /* No load over speed is higher. */
    double bound;    /* The peak that the surcharge was scaled for. */
    double free;     /* No load up to this is surcharged. At first one port's worth. */
    double severity; /* The surcharge at the bound, over the bound. */
    double per_span; /* One over the range of loads that are surcharged. */

    double *paid_before; /* By channel: as the trial began; negative if its load has not changed. */
    uint32_t *tried;     /* The channels whose load has. */
    uint32_t n_tried;

    double port_slowness; /* Of the LID in hand. */
    int32_t *own;         /* By channel: the part of its load that goes to the LID in hand. */
    bool *is_listed;      /* By channel: whether it is among 'touched'. */
    uint32_t *touched;    /* The channels that may have such a part. */
    uint32_t n_touched;
};

/* 'loads' are copied, and may be NULL for none. */
void channel_prices_init(struct channel_prices *prices, const struct switch_graph *graph,
                         const uint32_t *loads);
void channel_prices_close(struct channel_prices *prices);

/* Finds the highest load over speed, and scales the prices for it. */
double channel_prices_measure(struct channel_prices *prices);

/* Makes the channels that carry the highest load dearer for good. */
void channel_prices_raise_tolls(struct channel_prices *prices);

/* Turns to another LID, which owns no load so far, and begins a trial. */
void channel_prices_begin_column(struct channel_prices *prices,
                                 const struct destination *destination);

/* Adds to the count of a channel's kin. */
void channel_prices_add_kin(struct channel_prices *prices, uint32_t channel, int count);

/* Says that 'routes' of the load that 'channel' already has go to the LID in hand. */
void channel_prices_claim(struct channel_prices *prices, uint32_t channel, int64_t routes);

/* Adds routes to the LID in hand, or takes them back. */
void channel_prices_add(struct channel_prices *prices, uint32_t channel, int64_t routes);

/* Until the trial has been judged, loads may change but nothing may be claimed. */
void channel_prices_begin_trial(struct channel_prices *prices);

/* Whether the routes are cheaper than when the trial began, by more than rounding. */
bool channel_prices_eased(const struct channel_prices *prices);

/* What a LID pays extra to leave by the same channel as its port's previous LID. */
static inline double channel_prices_shun(const struct channel_prices *prices, uint32_t channel)
{
    return prices->hop / 2 + prices->price[channel];
}

#endif
