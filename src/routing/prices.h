/*
 * What it costs to send one more route over a channel.
 *
 * A channel's price rises steeply with its load over its speed, and each hop has a price too. So
 * the cheapest route is a shortest one, unless a longer one spares a channel that is among the
 * busiest.
 */
#ifndef QSM_ROUTING_PRICES_H
#define QSM_ROUTING_PRICES_H

#include "routing/graph.h"

struct channel_prices {
    const struct switch_graph *graph;
    uint32_t *loads;
    double *price; /* By channel. */
    double *toll;  /* By channel: a factor of its price. */
    double hop;
    double peak;   /* No load over speed is higher. */
    double strain; /* The sum of all prices paid, less refunds, since the last trial began. */
};

/* 'loads' are copied, and may be NULL for none. */
void channel_prices_init(struct channel_prices *prices, const struct switch_graph *graph,
                         const uint32_t *loads);
void channel_prices_close(struct channel_prices *prices);

/* Finds the highest load over speed. */
double channel_prices_measure(struct channel_prices *prices);

/* Makes the channels that carry the highest load dearer for good. */
void channel_prices_raise_tolls(struct channel_prices *prices);

/* Prices a hop by the present peak, and counts the strain from zero. */
void channel_prices_begin_trial(struct channel_prices *prices);

/* Whether the loads are more even than when the trial began, by more than rounding. */
static inline bool channel_prices_eased(const struct channel_prices *prices)
{
    return prices->strain < -prices->hop * 1e-6;
}

/* What a LID pays extra to leave by the same channel as its port's previous LID. */
static inline double channel_prices_shun(const struct channel_prices *prices, uint32_t channel)
{
    return prices->hop / 2 + prices->price[channel];
}

static inline double eighth_power(double x)
{
    x *= x;
    x *= x;
    return x * x;
}

static inline void channel_prices_add(struct channel_prices *prices, uint32_t channel,
                                      int64_t routes)
{
    double slowness = prices->graph->slowness[channel];
    /* The next route pays, so that speed counts on an idle channel too. */
    double before = prices->price[channel] * (prices->loads[channel] + 1.0);
    double load = (prices->loads[channel] += routes) + 1.0;
    double price = prices->price[channel] = eighth_power(load * slowness) * prices->toll[channel];
    prices->strain += (price * load - before) * (1.0 / 9) + prices->hop * routes; /* An integral. */
    prices->peak = MAX(prices->peak, (load - 1) * slowness);
}

#endif
