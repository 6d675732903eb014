#include "routing/check.h"

#include <stdlib.h>

#include "routing/audit.h"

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
    int status = route_audit_all(&audit, tables, error);
    *loads = (struct routing_loads){.broken_lids = audit.n_broken,
                                    .credit_loop = route_audit_has_credit_loop(&audit)};
    copy_loads(&audit, loads);
    route_audit_close(&audit);
    switch_graph_close(&graph);
    return status;
}

void routing_loads_close(struct routing_loads *loads)
{
    for (size_t s = 0; s < loads->n_switches; s++) {
        free(loads->by_port[s]);
    }
    free(loads->by_port);
    *loads = (struct routing_loads){0};
}
