/*
 * The switches, cables and LIDs of a model, as the engine needs them. Reading them from a large
 * model costs as much as a repair, so a ledger carries them to the next run. They never change.
 */
#ifndef QSM_ROUTING_WIRING_H
#define QSM_ROUTING_WIRING_H

#include <stdatomic.h>

#include "fabric/fabric.h"
#include "routing/routing.h"

struct routing_wiring {
    atomic_uint shares;                          /* Beside the first. */
    struct table *model_nodes, *model_addresses; /* Shares of what it was read from. */
    size_t n_switches, n_targets, table_size;
    uint64_t *guids;                /* Of the switches, rising. */
    uint32_t *first;                /* By switch, and one more: where its links begin. */
    struct routing_link *links;     /* None is drained. */
    struct routing_target *targets; /* By LID. */
};

/* 'earlier' may be NULL, or that of any model. It only saves time. */
struct routing_wiring *routing_wiring_new(const struct fabric *fabric,
                                          const struct routing_wiring *earlier);

/* Each share is freed. Both accept NULL. */
struct routing_wiring *routing_wiring_share(struct routing_wiring *wiring);
void routing_wiring_free(struct routing_wiring *wiring);

/* The index of a switch, or ROUTING_NO_SWITCH. */
uint32_t routing_wiring_find(const struct routing_wiring *wiring, uint64_t guid);

#endif
