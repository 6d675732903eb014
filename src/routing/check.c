#include "routing/check.h"

#include <errno.h>
#include <stdlib.h>

#include "routing/bandwidth.h"
#include "routing/ledger.h"

enum { SAMPLED_FLOWS = 10 * 1000 }; /* Or one for each host. */

static void copy_loads(const struct route_audit *audit, struct routing_loads *loads)
{
    const struct switch_graph *graph = audit->graph;
    loads->n_switches = graph->n;
    loads->by_port = xcalloc(graph->n, sizeof(*loads->by_port));
    for (uint32_t s = 0; s < graph->n; s++) {
        size_t count = graph->first[s + 1] - graph->first[s];
        loads->by_port[s] = xmemdup(&audit->loads[graph->first[s]], count * sizeof(uint32_t));
    }
    for (uint32_t channel = 0; channel < graph->n_channels; channel++) {
        loads->max = MAX(loads->max, audit->loads[channel]);
    }
}

int routing_check(const struct routing_input *input, const uint8_t *const *tables,
                  struct routing_loads *loads, struct error *error)
{
    struct switch_graph graph;
    struct route_audit audit;
    switch_graph_init(&graph, input, true);
    route_audit_init(&audit, &graph);
    struct routing_ledger *ledger = routing_ledger_check(&audit, tables, error);
    *loads =
        (struct routing_loads){.broken_lids = audit.n_broken,
                               .longest = route_audit_longest(&audit),
                               .credit_loop = ledger == NULL && route_audit_has_credit_loop(&audit),
                               .ledger = ledger};
    copy_loads(&audit, loads);
    route_audit_close(&audit);
    switch_graph_close(&graph);
    return ledger != NULL ? 0 : -EINVAL;
}

void routing_loads_close(struct routing_loads *loads)
{
    for (size_t s = 0; s < loads->n_switches; s++) {
        free(loads->by_port[s]);
    }
    free(loads->by_port);
    routing_ledger_free(loads->ledger);
    *loads = (struct routing_loads){0};
}

struct routing_bandwidth routing_check_bandwidth(const struct routing_input *input,
                                                 const uint8_t *const *tables)
{
    struct switch_graph graph;
    switch_graph_init(&graph, input, true);
    struct routing_bandwidth shares = {bandwidth_of_pairs(&graph, tables, SAMPLED_FLOWS),
                                       bandwidth_of_rings(&graph, tables, SAMPLED_FLOWS)};
    switch_graph_close(&graph);
    return shares;
}
