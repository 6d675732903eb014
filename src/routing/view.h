/* The model of a fabric as the engine's input. Any thread may use one. */
#ifndef QSM_ROUTING_VIEW_H
#define QSM_ROUTING_VIEW_H

#include "fabric/fabric.h"
#include "routing/routing.h"

/* Borrows the fabric's nodes and tables. No link is drained until routing/avoid.h marks it. */
struct routing_view {
    struct routing_input input;
    struct routing_switch *switches;
    const struct routing_target *targets;
    struct routing_step *steps;       /* See routing/job_steps.h. */
    struct routing_guess *guesses;    /* Likewise. */
    const struct fabric_node **nodes; /* By switch. */
    struct routing_link **links;      /* By switch and port. */
    struct routing_link *all_links;
};

void routing_view_init(struct routing_view *view, const struct fabric *fabric);
/* The same, but quicker with a ledger, which may be NULL. The input borrows that. */
void routing_view_init_from(struct routing_view *view, const struct fabric *fabric,
                            const struct routing_ledger *ledger);
void routing_view_close(struct routing_view *view);

/* The index of a switch, or ROUTING_NO_SWITCH. */
uint32_t routing_view_find(const struct routing_view *view, uint64_t guid);

/*
 * Numbers the parts that the usable cables connect, each by one of its switches, in
 * 'parts'. Returns the part with the most hosts. There must be a switch.
 */
uint32_t routing_view_parts(const struct routing_view *view, uint32_t *parts);

#endif
