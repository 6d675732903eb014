#include "routing/prices.h"

#include <stdlib.h>

/* A hop costs as much as a channel that carries this share of the highest load. */
#define HOP_SHARE 0.5
#define TOLL_STEP 1.05

void channel_prices_init(struct channel_prices *prices, const struct switch_graph *graph,
                         const uint32_t *loads)
{
    *prices = (struct channel_prices){
        .graph = graph,
        .loads = xcalloc(graph->n_channels, sizeof(uint32_t)),
        .price = xcalloc(graph->n_channels, sizeof(double)),
        .toll = xmemdup(graph->slowness, graph->n_channels * sizeof(double)),
    };
    for (uint32_t channel = 0; channel < graph->n_channels; channel++) {
        channel_prices_add(prices, channel, loads != NULL ? loads[channel] : 0);
    }
}

void channel_prices_close(struct channel_prices *prices)
{
    free(prices->loads);
    free(prices->price);
    free(prices->toll);
}

double channel_prices_measure(struct channel_prices *prices)
{
    prices->peak = 0;
    for (uint32_t channel = 0; channel < prices->graph->n_channels; channel++) {
        prices->peak = MAX(prices->peak, prices->loads[channel] * prices->graph->slowness[channel]);
    }
    return prices->peak;
}

void channel_prices_raise_tolls(struct channel_prices *prices)
{
    double peak = channel_prices_measure(prices);
    for (uint32_t channel = 0; channel < prices->graph->n_channels; channel++) {
        if (prices->loads[channel] * prices->graph->slowness[channel] >= peak) {
            prices->toll[channel] *= TOLL_STEP;
            channel_prices_add(prices, channel, 0);
        }
    }
}

void channel_prices_begin_trial(struct channel_prices *prices)
{
    prices->hop = eighth_power(HOP_SHARE * prices->peak + 1);
    prices->strain = 0;
}
