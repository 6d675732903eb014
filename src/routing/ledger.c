#include "routing/ledger.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/rng.h"
#include "routing/route_set.h"
#include "routing/wiring.h"

enum { BLOCK = 64, LANES = BLOCK / sizeof(uint64_t) };

struct routing_ledger {
    atomic_uint shares;        /* Beside the first. */
    struct switch_graph graph; /* Only what it takes to follow a column. */
    size_t table_size;
    uint64_t *fingerprints; /* By switch. */
    /*
     * Shares of the rows that are known to have those fingerprints, or NULL; a shared row never
     * changes. These and the wiring are kept only once the model is at rest, for they would be a
     * second copy of one that is still coming up.
     */
    void **rows;
    struct routing_wiring *wiring;
    uint32_t *loads;
    uint8_t *turns, *lengths;
};

/* The lanes do not wait for each other, so this goes as fast as the tables can be read. */
static uint64_t take_fingerprint(const uint8_t *table, size_t size)
{
    uint64_t lanes[LANES] = {0};
    for (size_t lid = 0; lid < size; lid += BLOCK) {
#pragma GCC unroll 8
        for (size_t i = 0; i < LANES; i++) {
            uint64_t word;
            memcpy(&word, table + lid + i * sizeof(word), sizeof(word));
            word = (lanes[i] ^ word) * UINT64_C(0xbf58476d1ce4e5b9);
            lanes[i] = (word ^ word >> 32) + 1;
        }
    }
    uint64_t fingerprint = 0;
    for (size_t i = 0; i < LANES; i++) {
        fingerprint = rng_mix(fingerprint + lanes[i]);
    }
    return fingerprint;
}

struct routing_ledger *routing_ledger_new(const struct route_audit *audit,
                                          const uint8_t *const *tables)
{
    const struct switch_graph *graph = audit->graph;
    struct routing_ledger *ledger = xmalloc(sizeof(*ledger));
    *ledger = (struct routing_ledger){
        .graph =
            {
                .n = graph->n,
                .first = xmemdup(graph->first, (graph->n + 1) * sizeof(uint32_t)),
                .peer = xmemdup(graph->peer, graph->n_channels * sizeof(uint32_t)),
                .senders = xmemdup(graph->senders, graph->n * sizeof(uint32_t)),
                .destinations = xmemdup(graph->destinations,
                                        graph->n_destinations * sizeof(struct destination)),
                .n_destinations = graph->n_destinations,
            },
        .table_size = graph->input->table_size,
        .fingerprints = xcalloc(graph->n, sizeof(uint64_t)),
        .rows = xcalloc(graph->n, sizeof(void *)),
        .wiring = audit->has_ledger ? routing_wiring_share(graph->input->wiring) : NULL,
        .loads = xmemdup(audit->loads, graph->n_channels * sizeof(uint32_t)),
        .turns = xmemdup(audit->turns, graph->n_channels * audit->turns_size),
        .lengths = xmemdup(audit->lengths, graph->input->table_size),
    };
    for (uint32_t s = 0; s < graph->n; s++) {
        const struct routing_switch *sw = &graph->input->switches[s];
        bool is_kept =
            audit->has_ledger && tables[s] == sw->old_table && sw->old_size == ledger->table_size;
        ledger->fingerprints[s] = is_kept ? graph->input->ledger->fingerprints[s]
                                          : take_fingerprint(tables[s], ledger->table_size);
        ledger->rows[s] = is_kept && sw->old_row != NULL ? row_share(sw->old_row) : NULL;
    }
    return ledger;
}

const struct routing_wiring *routing_ledger_wiring(const struct routing_ledger *ledger)
{
    return ledger->wiring;
}

const uint32_t *routing_ledger_loads(const struct routing_ledger *ledger)
{
    return ledger->loads;
}

struct routing_ledger *routing_ledger_share(struct routing_ledger *ledger)
{
    if (ledger != NULL) {
        atomic_fetch_add(&ledger->shares, 1);
    }
    return ledger;
}

void routing_ledger_free(struct routing_ledger *ledger)
{
    if (ledger != NULL && atomic_fetch_sub(&ledger->shares, 1) == 0) {
        for (uint32_t s = 0; s < ledger->graph.n; s++) {
            row_free(ledger->rows[s]);
        }
        free(ledger->rows);
        routing_wiring_free(ledger->wiring);
        switch_graph_close(&ledger->graph);
        free(ledger->fingerprints);
        free(ledger->loads);
        free(ledger->turns);
        free(ledger->lengths);
        free(ledger);
    }
}

/*
 * What has become of the column of one LID, unless it is the only switch at which it now ends. For
 * a while it may also be MOVED plus the only switch whose entry differs.
 */
enum { MOVED = 1 << 30, KEPT = INT32_MAX - 1, CHANGED };

/* The ledger's table set beside the one in hand. */
struct comparison {
    const struct switch_graph *before, *graph;
    const uint8_t **old;
    const uint8_t *const *tables;
    size_t size;        /* Of the part that both have. */
    uint32_t *fates;    /* By LID. */
    uint32_t recounted; /* Switches whose number of hosts has changed. */
};

/* Lists the input's old tables, and returns whether the ledger is about those. */
static bool fits(const struct routing_ledger *ledger, const struct switch_graph *graph,
                 const uint8_t **old)
{
    if (ledger->graph.n != graph->n ||
        memcmp(ledger->graph.first, graph->first, (graph->n + 1) * sizeof(uint32_t)) != 0) {
        return false;
    }
    for (uint32_t s = 0; s < graph->n; s++) {
        const struct routing_switch *sw = &graph->input->switches[s];
        bool is_known = sw->old_row != NULL && sw->old_row == ledger->rows[s];
        old[s] = sw->old_table;
        if (old[s] == NULL || sw->old_size != ledger->table_size ||
            (!is_known && take_fingerprint(old[s], sw->old_size) != ledger->fingerprints[s])) {
            return false;
        }
    }
    return true;
}

/* Keeps the LIDs that lead to the same port as before. */
static void compare_destinations(struct comparison *c)
{
    const struct destination *old = c->before->destinations;
    const struct destination *end = old + c->before->n_destinations;
    for (size_t i = 0; i < c->graph->n_destinations; i++) {
        const struct destination *now = &c->graph->destinations[i];
        while (old < end && old->lid < now->lid) {
            old++;
        }
        if (old < end && old->lid == now->lid && old->owner == now->owner &&
            old->port == now->port && old->is_host == now->is_host) {
            c->fates[now->lid] = KEPT;
        }
    }
}

static void compare_entries(struct comparison *c, uint32_t s)
{
    const uint8_t *old = c->old[s];
    const uint8_t *table = c->tables[s];
    for (size_t from = 0; table != old && from < c->size; from += BLOCK) {
        if (memcmp(old + from, table + from, BLOCK) != 0) {
            for (size_t lid = from; lid < from + BLOCK; lid++) {
                if (old[lid] != table[lid]) {
                    c->fates[lid] = c->fates[lid] == KEPT ? MOVED + s : CHANGED;
                }
            }
        }
    }
}

static void compare_cables(struct comparison *c, uint32_t s)
{
    const struct switch_graph *graph = c->graph;
    for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
        bool is_cut = graph->peer[channel] == graph->n && c->recounted == 0;
        for (size_t lid = 0; c->before->peer[channel] != graph->peer[channel] && lid < c->size;
             lid++) {
            if (c->old[s][lid] == channel - graph->first[s]) {
                c->fates[lid] = is_cut && c->fates[lid] == KEPT ? s : CHANGED;
            }
        }
    }
}

/* An entry that no data takes adds no load and no turn, so its route only has to deliver. */
static bool is_idle_move(const struct comparison *c, const struct destination *to, uint32_t s)
{
    if (c->recounted != 0 || s == to->owner) {
        return false;
    }
    for (uint32_t at = s; at != to->owner;) {
        at = switch_graph_peer(c->graph, at, c->tables[at][to->lid]);
        if (at == s || at == c->graph->n) {
            return false;
        }
    }
    return column_flow(c->graph, c->tables, to, s) == 0;
}

/* Fills 'fates'. Returns whether enough has stayed the same to make the ledger worth using. */
static bool compare(struct comparison *c)
{
    size_t kept = 0;
    for (uint32_t s = 0; s < c->graph->n; s++) {
        c->recounted += c->before->senders[s] != c->graph->senders[s];
    }
    compare_destinations(c);
    for (uint32_t s = 0; s < c->graph->n; s++) {
        compare_entries(c, s);
        compare_cables(c, s);
    }
    for (size_t i = 0; i < c->graph->n_destinations; i++) {
        const struct destination *to = &c->graph->destinations[i];
        uint32_t *fate = &c->fates[to->lid];
        if (*fate >= MOVED && *fate < KEPT) {
            *fate = is_idle_move(c, to, *fate - MOVED) ? KEPT : CHANGED;
        }
    }
    for (size_t lid = 0; lid < c->size; lid++) {
        kept += c->fates[lid] != CHANGED;
    }
    return kept > c->before->n_destinations / 2 && c->recounted <= c->graph->n / 8 + 1;
}

/* Takes back what no longer arrives: whole columns, or what lies behind a column's one dead end. */
static void remove_routes(struct route_audit *audit, const struct comparison *c)
{
    for (size_t i = 0; i < c->before->n_destinations; i++) {
        const struct destination *destination = &c->before->destinations[i];
        uint32_t s = c->fates[destination->lid];
        if (s == CHANGED) {
            route_audit_remove(audit, c->before, c->old, destination);
        } else if (s != KEPT) {
            uint32_t flow = flow_load(destination, column_flow(c->graph, c->old, destination, s));
            while (s != destination->owner) {
                uint32_t channel = c->before->first[s] + c->old[s][destination->lid];
                audit->loads[channel] -= flow;
                s = c->before->peer[channel];
            }
        }
    }
}

static void recount_hosts(struct route_audit *audit, const struct comparison *c)
{
    const struct switch_graph *graph = c->graph;
    for (uint32_t s = 0; s < graph->n; s++) {
        uint32_t before = c->before->senders[s];
        for (size_t i = 0; before != graph->senders[s] && i < graph->n_destinations; i++) {
            const struct destination *to = &graph->destinations[i];
            if (to->port != 0 && c->fates[to->lid] == KEPT) {
                route_audit_send(
                    audit, c->tables, to, s,
                    (int32_t)(flow_load(to, graph->senders[s]) - flow_load(to, before)));
            }
        }
    }
}

bool routing_ledger_survey(struct route_audit *audit, const uint8_t *const *tables, bool *broken,
                           uint32_t *ends)
{
    const struct switch_graph *graph = audit->graph;
    const struct routing_ledger *ledger = graph->input->ledger;
    if (ledger == NULL) {
        return false;
    }
    size_t n_lids = MAX(ledger->table_size, graph->input->table_size);
    struct comparison c = {
        .before = &ledger->graph,
        .graph = graph,
        .old = xcalloc(graph->n, sizeof(*c.old)),
        .tables = tables,
        .size = MIN(ledger->table_size, graph->input->table_size),
        .fates = xcalloc(n_lids, sizeof(*c.fates)),
    };
    for (size_t lid = 0; lid < n_lids; lid++) {
        c.fates[lid] = CHANGED;
    }
    audit->has_ledger = fits(ledger, graph, c.old);
    bool useful = audit->has_ledger && compare(&c);
    if (useful) {
        memcpy(audit->loads, ledger->loads, graph->n_channels * sizeof(*audit->loads));
        memcpy(audit->turns, ledger->turns, graph->n_channels * audit->turns_size);
        memcpy(audit->lengths, ledger->lengths, c.size);
        remove_routes(audit, &c);
        recount_hosts(audit, &c);
        for (size_t i = 0; i < graph->n_destinations; i++) {
            uint32_t fate = c.fates[graph->destinations[i].lid];
            broken[i] = fate != KEPT;
            ends[i] = MIN(fate, graph->n);
        }
    }
    free(c.old);
    free(c.fates);
    return useful;
}

struct routing_ledger *routing_ledger_check(struct route_audit *audit, const uint8_t *const *tables,
                                            struct error *error)
{
    size_t count = audit->graph->n_destinations;
    bool *broken = xcalloc(count, sizeof(*broken));
    uint32_t *ends = xcalloc(count, sizeof(*ends));
    struct error doubt; /* It may be about a turn that no route takes any more. */
    bool sound = routing_ledger_survey(audit, tables, broken, ends) &&
                 route_audit_finish(audit, tables, broken, &doubt) == 0;
    audit->n_broken = 0;
    if (!sound) {
        route_audit_clear(audit);
        sound = route_audit_all(audit, tables, error) == 0;
    }
    free(broken);
    free(ends);
    return sound ? routing_ledger_new(audit, tables) : NULL;
}
