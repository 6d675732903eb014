/*
 * The order that outlives a run, as the ranks in the switches' memos. Switches that took part in
 * the last full routing are settled. Later ones are guests, and rank below them all.
 */
#ifndef QSM_ROUTING_RANKS_H
#define QSM_ROUTING_RANKS_H

#include "routing/order.h"
#include "routing/route_set.h"

#define GUEST_RANK (UINT32_C(1) << 24)

static inline bool is_settled(const struct routing_memo *memo)
{
    return memo->rank != 0 && memo->rank < GUEST_RANK;
}

/* To the memos a drained cable has failed, so that it returns when it is undrained. */
static inline bool is_cabled(const struct switch_graph *graph, uint32_t s, unsigned port)
{
    return switch_graph_peer(graph, s, port) != graph->n &&
           !graph->input->switches[s].links[port].drained;
}

/*
 * Keeps the old ranks, and hangs the switches that have none below them, nearest first. With
 * 'rerank_guests' all guests go by nearness, and then by age. Fills the ranks in 'memos'.
 */
void ranks_extend(const struct switch_graph *graph, bool rerank_guests, struct routing_memo *memos,
                  struct switch_order *order);

/* Lowers the switches that have no way up to the top, by the ranks in 'memos', until they do. */
void ranks_rejoin(const struct switch_graph *graph, struct routing_memo *memos,
                  struct switch_order *order);

/*
 * Drops the routes from and to each guest that has a new cable upward, and the guests below it, so
 * that they spread over the cables that are there now.
 */
void ranks_release_guests(struct route_set *routes, const struct switch_order *order);

#endif
