#include "routing/prices.h"

#include <stdlib.h>

#define HOP_PRICE 0.5 /* Times the bound. */
#define KIN_PRICE 0.5 /* Times a hop. */
#define SEVERITY 2
#define TOLL_STEP 1.1

/* How far a load lies toward the bound. */
static double excess(const struct channel_prices *prices, uint32_t channel)
{
    double load = prices->loads[channel] * prices->graph->slowness[channel];
    return MAX(load - prices->free, 0) * prices->per_span;
}

static double surcharge(const struct channel_prices *prices, uint32_t channel, double x)
{
    return prices->severity * prices->bound * prices->toll[channel] * (x * x) * (x * x);
}

/* Routes to one port do hinder each other on a cable that is slower than its own. */
static double discount(const struct channel_prices *prices, uint32_t channel)
{
    double slowness = prices->graph->slowness[channel];
    return slowness <= prices->port_slowness ? slowness : 0;
}

/* The next route pays, so that speed counts on an idle channel too. */
static void set_price(struct channel_prices *prices, uint32_t channel)
{
    prices->price[channel] = prices->graph->slowness[channel] * (prices->loads[channel] + 1.0) -
                             discount(prices, channel) * prices->own[channel] +
                             KIN_PRICE * prices->hop * prices->kin[channel] +
                             surcharge(prices, channel, excess(prices, channel));
}

/* The integral of the price, up to the channel's load. */
static double paid(const struct channel_prices *prices, uint32_t channel)
{
    double slowness = prices->graph->slowness[channel];
    double load = prices->loads[channel];
    double own = prices->own[channel];
    double x = excess(prices, channel);
    return (slowness * load * load - discount(prices, channel) * own * own) / 2 +
           prices->hop * (1 + KIN_PRICE * prices->kin[channel]) * load +
           (x > 0 ? surcharge(prices, channel, x) * x / (5 * prices->per_span * slowness) : 0);
}

void channel_prices_init(struct channel_prices *prices, const struct switch_graph *graph,
                         const uint32_t *loads)
{
    size_t count = graph->n_channels;
    *prices = (struct channel_prices){
        .graph = graph,
        .severity = SEVERITY,
        .free = graph->n_hosts,
        .loads =
            loads != NULL ? xmemdup(loads, count * sizeof(*loads)) : xcalloc(count, sizeof(*loads)),
        .price = xcalloc(count, sizeof(double)),
        .toll = xmemdup(graph->slowness, count * sizeof(double)),
        .kin = xcalloc(count, sizeof(uint16_t)),
        .own = xcalloc(count, sizeof(int32_t)),
        .is_listed = xcalloc(count, sizeof(bool)),
        .touched = xcalloc(count, sizeof(uint32_t)),
        .paid_before = xcalloc(count, sizeof(double)),
        .tried = xcalloc(count, sizeof(uint32_t)),
    };
    for (size_t channel = 0; channel < count; channel++) {
        prices->paid_before[channel] = -1;
    }
    channel_prices_measure(prices);
}

void channel_prices_close(struct channel_prices *prices)
{
    free(prices->loads);
    free(prices->price);
    free(prices->toll);
    free(prices->own);
    free(prices->kin);
    free(prices->is_listed);
    free(prices->touched);
    free(prices->paid_before);
    free(prices->tried);
}

double channel_prices_measure(struct channel_prices *prices)
{
    const struct switch_graph *graph = prices->graph;
    prices->peak = 0;
    for (uint32_t channel = 0; channel < graph->n_channels; channel++) {
        prices->peak = MAX(prices->peak, prices->loads[channel] * graph->slowness[channel]);
    }
    prices->bound = MAX(prices->peak, prices->free + graph->n_hosts / 4.0 + 1);
    prices->per_span = 1 / (prices->bound - prices->free);
    prices->hop = HOP_PRICE * prices->bound;
    for (uint32_t channel = 0; channel < graph->n_channels; channel++) {
        if (graph->peer[channel] != graph->n) {
            set_price(prices, channel);
        }
    }
    return prices->peak;
}

void channel_prices_raise_tolls(struct channel_prices *prices)
{
    double peak = channel_prices_measure(prices);
    for (uint32_t channel = 0; channel < prices->graph->n_channels; channel++) {
        if (prices->loads[channel] * prices->graph->slowness[channel] >= peak) {
            prices->toll[channel] *= TOLL_STEP;
            set_price(prices, channel);
        }
    }
}

void channel_prices_begin_column(struct channel_prices *prices,
                                 const struct destination *destination)
{
    while (prices->n_touched > 0) {
        uint32_t channel = prices->touched[--prices->n_touched];
        prices->own[channel] = 0;
        set_price(prices, channel);
        prices->is_listed[channel] = false;
    }
    if (prices->peak > 1.1 * prices->bound) {
        channel_prices_measure(prices);
    }
    prices->port_slowness = switch_graph_port_slowness(prices->graph, destination);
    channel_prices_begin_trial(prices);
}

void channel_prices_begin_trial(struct channel_prices *prices)
{
    while (prices->n_tried > 0) {
        prices->paid_before[prices->tried[--prices->n_tried]] = -1;
    }
}

bool channel_prices_eased(const struct channel_prices *prices)
{
    double strain = 0;
    for (uint32_t i = 0; i < prices->n_tried; i++) {
        strain += paid(prices, prices->tried[i]) - prices->paid_before[prices->tried[i]];
    }
    return strain < -prices->hop * 1e-6;
}

void channel_prices_add_kin(struct channel_prices *prices, uint32_t channel, int count)
{
    prices->kin[channel] += count;
    set_price(prices, channel);
}

void channel_prices_claim(struct channel_prices *prices, uint32_t channel, int64_t routes)
{
    if (!prices->is_listed[channel]) {
        prices->is_listed[channel] = true;
        prices->touched[prices->n_touched++] = channel;
    }
    prices->own[channel] += routes;
    prices->price[channel] -= discount(prices, channel) * routes;
}

void channel_prices_add(struct channel_prices *prices, uint32_t channel, int64_t routes)
{
    if (prices->paid_before[channel] < 0) {
        prices->paid_before[channel] = MAX(paid(prices, channel), 0);
        prices->tried[prices->n_tried++] = channel;
    }
    channel_prices_claim(prices, channel, routes);
    prices->loads[channel] += routes;
    set_price(prices, channel);
    prices->peak = MAX(prices->peak, prices->loads[channel] * prices->graph->slowness[channel]);
}
