/*
 * The checker's working state. It follows columns as the switches would, and collects the load of
 * each channel and the turns that routes between hosts take. It knows nothing of how they were
 * made. A repair feeds it the columns that it keeps and then those that it mends, so that each is
 * followed once.
 */
#ifndef QSM_ROUTING_AUDIT_H
#define QSM_ROUTING_AUDIT_H

#include "routing/graph.h"

struct route_audit {
    const struct switch_graph *graph;
    uint32_t *loads;   /* By channel: pairs of a host and a host's LID. */
    uint8_t *turns;    /* By channel: the set of ports by which its routes leave the next switch. */
    size_t turns_size; /* Of one such set. */
    uint8_t *lengths;  /* By LID: the switches on the longest route from a host, at most 255. */
    bool has_ledger;   /* The input's ledger has been found to be about its old tables. */
    size_t n_broken;   /* After route_audit_all(): columns that do not deliver. */
    struct column_trace trace;
    uint8_t *column;
};

void route_audit_init(struct route_audit *audit, const struct switch_graph *graph);
void route_audit_close(struct route_audit *audit);

/* Forgets every column that was added. */
void route_audit_clear(struct route_audit *audit);

/* Adds every column that delivers from every switch, and marks the other destinations 'broken'. */
void route_audit_survey(struct route_audit *audit, const uint8_t *const *tables, bool *broken);

/*
 * Looks again at each broken column for which 'ends' names no switch. If it delivers, it is added
 * and no longer broken. If its only fault is one entry whose port leads nowhere, it is added as far
 * as its routes get, and 'ends' names that entry's switch.
 */
void route_audit_find_ends(struct route_audit *audit, const uint8_t *const *tables, bool *broken,
                           uint32_t *ends);

/*
 * Adds the rest of such a column, once 's' has a new entry. Returns false if it does not deliver,
 * or if data from other switches takes it, whose turns this does not add.
 */
bool route_audit_resume(struct route_audit *audit, const uint8_t *const *tables,
                        const struct destination *destination, uint32_t s);

/* Adds the turns of the route from 's', which must deliver, and 'routes' to its load. */
void route_audit_send(struct route_audit *audit, const uint8_t *const *tables,
                      const struct destination *destination, uint32_t s, int32_t routes);

/* Takes back the load of a column that was added when the cabling was 'graph'. Its turns stay. */
void route_audit_remove(struct route_audit *audit, const struct switch_graph *graph,
                        const uint8_t *const *tables, const struct destination *destination);

/*
 * Adds the columns marked 'pending', which completes the table set. Returns 0, or -EINVAL for a
 * dead end, a forwarding loop or a credit loop.
 */
int route_audit_finish(struct route_audit *audit, const uint8_t *const *tables, const bool *pending,
                       struct error *error);

/* Adds a whole table set. Returns as route_audit_finish() does. */
int route_audit_all(struct route_audit *audit, const uint8_t *const *tables, struct error *error);

/* The load of the columns that deliver from every switch, by channel. The caller frees it. */
uint32_t *route_audit_loads(const struct switch_graph *graph, const uint8_t *const *tables);

/* The switches on the longest route between hosts. */
unsigned route_audit_longest(const struct route_audit *audit);

/* Among the columns that have been added. */
bool route_audit_has_credit_loop(const struct route_audit *audit);

static inline bool route_audit_turns(const struct route_audit *audit, uint32_t channel,
                                     unsigned port)
{
    return bits_get(audit->turns + channel * audit->turns_size, port);
}

#endif
