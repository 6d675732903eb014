#include "routing/audit.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "routing/parallel.h"
#include "routing/route_set.h"

enum {
    ENTRIES_PER_THREAD = 1 << 20, /* Below this a thread costs more than it saves. */
    BLOCK = 64,
};

void route_audit_init(struct route_audit *audit, const struct switch_graph *graph)
{
    audit->graph = graph;
    audit->has_ledger = false;
    audit->turns_size = BITS_SIZE(graph->max_ports + 1);
    audit->loads = xcalloc(graph->n_channels, sizeof(*audit->loads));
    audit->turns = xcalloc(graph->n_channels, audit->turns_size);
    audit->lengths = xcalloc(graph->input->table_size, 1);
    audit->column = xmalloc(graph->n);
    column_trace_init(&audit->trace, graph);
}

void route_audit_close(struct route_audit *audit)
{
    free(audit->loads);
    free(audit->turns);
    free(audit->lengths);
    free(audit->column);
    column_trace_close(&audit->trace);
}

void route_audit_clear(struct route_audit *audit)
{
    memset(audit->loads, 0, audit->graph->n_channels * sizeof(*audit->loads));
    memset(audit->turns, 0, audit->graph->n_channels * audit->turns_size);
}

static uint8_t measure_length(struct route_audit *audit)
{
    uint32_t longest = 0;
    column_trace_measure(&audit->trace, audit->graph);
    for (uint32_t s = 0; s < audit->graph->n; s++) {
        longest = MAX(longest, audit->graph->hosts[s] != 0 ? audit->trace.depth[s] + 1 : 0);
    }
    return MIN(longest, UINT8_MAX);
}

/* Adds the column that was traced last, which delivers. 'length' is 0 if it is not known. */
static void add_column(struct route_audit *audit, const struct destination *destination,
                       const uint8_t *column, uint8_t length)
{
    audit->lengths[destination->lid] = length != 0 ? length : measure_length(audit);
    const uint32_t load_mask = flow_load(destination, UINT32_MAX);
    const struct route_audit local = *audit; /* Stores below cannot alias a copy. */
    const uint32_t *first = local.graph->first;
    const uint32_t n = destination->port != 0 ? local.graph->n : 0;
    local.trace.flow[destination->owner] = 0;
    for (uint32_t s = 0; s < n; s++) {
        if (local.trace.flow[s] != 0) {
            uint32_t channel = first[s] + column[s];
            local.loads[channel] += local.trace.flow[s] & load_mask;
            bits_set(local.turns + channel * local.turns_size, column[local.trace.next[s]]);
        }
    }
}

/* One thread's share of a survey. */
struct share {
    struct route_audit *audit;
    const uint8_t *const *tables;
    bool *broken;
    size_t from, end;
};

/* Exchanges the bits of 'b' under 'mask' with those of 'a' that lie 'shift' higher. */
static inline void exchange(uint64_t *a, uint64_t *b, unsigned shift, uint64_t mask)
{
    uint64_t difference = (*a >> shift ^ *b) & mask;
    *a ^= difference << shift;
    *b ^= difference;
}

/* Copies 8 entries from 'lid' on, of 8 tables, into 8 columns. */
static void transpose_square(const uint8_t *const *tables, size_t lid, uint8_t *columns,
                             size_t stride)
{
    uint64_t rows[8];
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) {
        memcpy(&rows[i], tables[i] + lid, 8);
        rows[i] = le64toh(rows[i]);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        exchange(&rows[i], &rows[i + 4], 32, UINT64_C(0x00000000FFFFFFFF));
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        exchange(&rows[i + (i & 2)], &rows[i + (i & 2) + 2], 16, UINT64_C(0x0000FFFF0000FFFF));
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        exchange(&rows[2 * i], &rows[2 * i + 1], 8, UINT64_C(0x00FF00FF00FF00FF));
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) {
        rows[i] = htole64(rows[i]);
        memcpy(columns + i * stride, &rows[i], 8);
    }
}

/* Reads the columns of one block of LIDs: a cache line of each table. */
static void read_block(const uint8_t *const *tables, uint32_t n, size_t block, uint8_t *columns,
                       size_t stride)
{
    uint32_t squares = n - n % 8;
    for (uint32_t s = 0; s < squares; s += 8) {
        for (size_t i = 0; i < BLOCK; i += 8) {
            transpose_square(tables + s, block * BLOCK + i, columns + i * stride + s, stride);
        }
    }
    for (size_t i = 0; i < BLOCK; i++) {
        column_read(tables + squares, n - squares, block * BLOCK + i,
                    columns + i * stride + squares);
    }
}

static void *survey_share(void *context)
{
    const struct share *share = context;
    const struct switch_graph *graph = share->audit->graph;
    struct column_trace *trace = &share->audit->trace;
    const size_t stride = graph->n | BLOCK; /* No large power of two, which caches handle badly. */
    uint8_t *columns = xcalloc(BLOCK, stride);
    bool sorted = false;
    for (size_t i = share->from; i < share->end; i++) {
        const struct destination *destination = &graph->destinations[i];
        const uint8_t *column = columns + destination->lid % BLOCK * stride;
        if (i == share->from || destination[-1].lid / BLOCK != destination->lid / BLOCK) {
            read_block(share->tables, graph->n, destination->lid / BLOCK, columns, stride);
        }
        bool repeated = sorted && column_trace_repeat(trace, graph, destination, column);
        share->broken[i] = !repeated && !column_trace_follow(trace, graph, destination, column);
        if (!share->broken[i]) {
            add_column(share->audit, destination, column,
                       repeated ? share->audit->lengths[destination[-1].lid] : 0);
        }
        sorted =
            !share->broken[i] && i + 1 < share->end && destination[1].owner == destination->owner;
        if (sorted && !repeated) {
            column_trace_sort(trace, graph);
        }
    }
    free(columns);
    return NULL;
}

static void merge(struct route_audit *audit, const struct route_audit *part)
{
    for (uint32_t channel = 0; channel < audit->graph->n_channels; channel++) {
        audit->loads[channel] += part->loads[channel];
    }
    for (size_t i = 0; i < audit->graph->n_channels * audit->turns_size; i++) {
        audit->turns[i] |= part->turns[i];
    }
    for (size_t lid = 0; lid < audit->graph->input->table_size; lid++) {
        audit->lengths[lid] = part->lengths[lid] != 0 ? part->lengths[lid] : audit->lengths[lid];
    }
}

/* Sums and unions do not depend on how the work is split, so neither does the result. */
void route_audit_survey(struct route_audit *audit, const uint8_t *const *tables, bool *broken)
{
    size_t total = audit->graph->n_destinations;
    size_t count = total * audit->graph->n / ENTRIES_PER_THREAD;
    count = count > 1 ? MIN(count, parallel_width()) : 1;

    struct route_audit parts[PARALLEL_MAX];
    struct share shares[PARALLEL_MAX];
    for (size_t i = 0; i < count; i++) {
        if (i > 0) {
            route_audit_init(&parts[i], audit->graph);
        }
        shares[i] = (struct share){i > 0 ? &parts[i] : audit, tables, broken, total * i / count,
                                   total * (i + 1) / count};
    }
    parallel_run(survey_share, shares, sizeof(*shares), count);
    for (size_t i = 1; i < count; i++) {
        merge(audit, &parts[i]);
        route_audit_close(&parts[i]);
    }
}

/* The one switch at which the column that was traced last fails, by a port; or "no switch". */
static uint32_t find_only_end(const struct route_audit *audit,
                              const struct destination *destination)
{
    const uint32_t n = audit->graph->n;
    uint32_t end = n;
    uint32_t count = 0;
    for (uint32_t s = 0; s < n; s++) {
        if (audit->trace.next[s] == n && s != destination->owner) {
            end = s;
            count++;
        }
    }
    bool is_only_fault = count == 1 && audit->trace.length == n &&
                         audit->column[destination->owner] == destination->port;
    return is_only_fault && audit->column[end] != NO_ROUTE ? end : n;
}

void route_audit_find_ends(struct route_audit *audit, const uint8_t *const *tables, bool *broken,
                           uint32_t *ends)
{
    const struct switch_graph *graph = audit->graph;
    for (size_t i = 0; i < graph->n_destinations; i++) {
        const struct destination *destination = &graph->destinations[i];
        if (!broken[i] || ends[i] != graph->n ||
            tables[destination->owner][destination->lid] != destination->port) {
            continue;
        }
        column_read(tables, graph->n, destination->lid, audit->column);
        broken[i] = !column_trace_follow(&audit->trace, graph, destination, audit->column);
        ends[i] = find_only_end(audit, destination);
        if (ends[i] != graph->n) {
            audit->trace.flow[ends[i]] = 0;
            audit->column[ends[i]] = 0; /* A turn to port 0 leads nowhere. */
        }
        if (!broken[i] || ends[i] != graph->n) {
            add_column(audit, destination, audit->column, 0);
        }
    }
}

void route_audit_send(struct route_audit *audit, const uint8_t *const *tables,
                      const struct destination *destination, uint32_t s, int32_t routes)
{
    uint8_t *length = &audit->lengths[destination->lid];
    for (unsigned switches = 2; s != destination->owner; switches++) {
        *length = routes > 0 ? MAX(*length, MIN(switches, UINT8_MAX)) : *length;
        uint32_t channel = audit->graph->first[s] + tables[s][destination->lid];
        s = audit->graph->peer[channel];
        audit->loads[channel] += routes;
        bits_set(audit->turns + channel * audit->turns_size, tables[s][destination->lid]);
    }
}

bool route_audit_resume(struct route_audit *audit, const uint8_t *const *tables,
                        const struct destination *destination, uint32_t s)
{
    const struct switch_graph *graph = audit->graph;
    const uint16_t lid = destination->lid;
    /* Every other route either delivers or comes to 's'. */
    for (uint32_t at = s; at != destination->owner;) {
        at = switch_graph_peer(graph, at, tables[at][lid]);
        if (at == s || at == graph->n) {
            return false;
        }
    }
    uint32_t flow = column_flow(graph, tables, destination, s);
    if (flow != 0) {
        route_audit_send(audit, tables, destination, s, (int32_t)flow_load(destination, flow));
    }
    return flow <= graph->senders[s];
}

void route_audit_remove(struct route_audit *audit, const struct switch_graph *graph,
                        const uint8_t *const *tables, const struct destination *destination)
{
    if (!destination->is_host) {
        return;
    }
    column_read(tables, graph->n, destination->lid, audit->column);
    column_trace_follow(&audit->trace, graph, destination, audit->column);
    for (uint32_t s = 0; s < graph->n; s++) {
        if (audit->trace.next[s] != graph->n) {
            audit->loads[graph->first[s] + audit->column[s]] -=
                flow_load(destination, audit->trace.flow[s]);
        }
    }
}

/* Names the fault of the column that was traced last. */
static int explain(const struct route_audit *audit, const struct destination *destination,
                   const uint8_t *column, struct error *error)
{
    const struct switch_graph *graph = audit->graph;
    uint32_t s = destination->owner;
    for (uint32_t i = 0; i < graph->n; i++) {
        if (audit->trace.waiting[i] != 0) {
            return error_set(error, -EINVAL,
                             "the route to LID %u loops through switch 0x%016" PRIx64,
                             destination->lid, graph->input->switches[i].guid);
        }
        if (audit->trace.next[i] == graph->n && i != destination->owner) {
            s = i;
        }
    }
    return error_set(error, -EINVAL,
                     "the route to LID %u has a dead end at switch 0x%016" PRIx64 ", port %u",
                     destination->lid, graph->input->switches[s].guid, column[s]);
}

/* The first port that is in both sets, or NO_ROUTE. */
static unsigned first_shared(const uint8_t *a, const uint8_t *b, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if ((a[i] & b[i]) != 0) {
            return 8 * i + __builtin_ctz(a[i] & b[i]);
        }
    }
    return NO_ROUTE;
}

/* Searches depth first along the turns. Returns a channel of a credit loop, or n_channels. */
static uint32_t find_credit_loop(const struct route_audit *audit)
{
    const struct switch_graph *graph = audit->graph;
    const size_t size = audit->turns_size;
    uint8_t *suspects = xcalloc(graph->n, size); /* By switch: ports that may lead to a loop. */
    bool *entered = xcalloc(graph->n_channels, sizeof(*entered));
    struct routing_exit *path = xcalloc(graph->n_channels, sizeof(*path));
    uint32_t found = graph->n_channels;
    for (uint32_t s = 0; s < graph->n; s++) {
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            if (graph->peer[channel] != graph->n) {
                bits_set(suspects + s * size, channel - graph->first[s]);
            }
        }
    }
    for (uint32_t s = 0, depth = 0; s < graph->n && found == graph->n_channels;) {
        uint32_t at = s;
        const uint8_t *turns = suspects + s * size; /* A path may begin with any. */
        if (depth > 0) {
            uint32_t channel = graph->first[path[depth - 1].from] + path[depth - 1].port;
            at = graph->peer[channel];
            turns = audit->turns + channel * size;
        }
        unsigned port = first_shared(turns, suspects + at * size, size);
        if (port == NO_ROUTE && depth == 0) {
            s++;
        } else if (port == NO_ROUTE) {
            depth--;
            bits_clear(suspects + path[depth].from * size, path[depth].port);
        } else if (entered[graph->first[at] + port]) {
            found = graph->first[at] + port;
        } else {
            entered[graph->first[at] + port] = true;
            path[depth++] = (struct routing_exit){at, port};
        }
    }
    free(suspects);
    free(entered);
    free(path);
    return found;
}

int route_audit_finish(struct route_audit *audit, const uint8_t *const *tables, const bool *pending,
                       struct error *error)
{
    const struct switch_graph *graph = audit->graph;
    uint8_t *column = audit->column;
    int status = 0;
    for (size_t i = 0; i < graph->n_destinations && status == 0; i++) {
        if (pending[i]) {
            column_read(tables, graph->n, graph->destinations[i].lid, column);
            if (column_trace_follow(&audit->trace, graph, &graph->destinations[i], column)) {
                add_column(audit, &graph->destinations[i], column, 0);
            } else {
                status = explain(audit, &graph->destinations[i], column, error);
            }
        }
    }
    uint32_t channel = status == 0 ? find_credit_loop(audit) : graph->n_channels;
    if (channel != graph->n_channels) {
        return error_set(error, -EINVAL,
                         "routes between hosts form a credit loop through switch 0x%016" PRIx64,
                         graph->input->switches[graph->peer[channel]].guid);
    }
    return status;
}

int route_audit_all(struct route_audit *audit, const uint8_t *const *tables, struct error *error)
{
    bool *broken = xcalloc(audit->graph->n_destinations, sizeof(*broken));
    route_audit_survey(audit, tables, broken);
    int status = route_audit_finish(audit, tables, broken, error);
    audit->n_broken = 0;
    for (size_t i = 0; i < audit->graph->n_destinations; i++) {
        audit->n_broken += broken[i];
    }
    free(broken);
    return status;
}

uint32_t *route_audit_loads(const struct switch_graph *graph, const uint8_t *const *tables)
{
    struct route_audit audit;
    bool *broken = xcalloc(graph->n_destinations, sizeof(*broken));
    route_audit_init(&audit, graph);
    route_audit_survey(&audit, tables, broken);
    uint32_t *loads = audit.loads;
    audit.loads = NULL;
    route_audit_close(&audit);
    free(broken);
    return loads;
}

unsigned route_audit_longest(const struct route_audit *audit)
{
    unsigned longest = 0;
    for (size_t i = 0; i < audit->graph->n_host_lids; i++) {
        longest = MAX(longest, audit->lengths[audit->graph->host_lids[i].lid]);
    }
    return longest;
}

bool route_audit_has_credit_loop(const struct route_audit *audit)
{
    return find_credit_loop(audit) != audit->graph->n_channels;
}
