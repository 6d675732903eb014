#include "routing/avoid.h"

#include <stdlib.h>

#include "routing/graph.h"

static struct routing_link *far_end(const struct routing_view *view,
                                    const struct routing_link *link)
{
    return &view->links[link->peer][link->peer_port];
}

static void drain(struct routing_view *view, const struct avoidance *what)
{
    uint32_t s = routing_view_find(view, what->guid);
    for (unsigned port = 1; s != ROUTING_NO_SWITCH && port <= view->switches[s].n_ports; port++) {
        struct routing_link *link = &view->links[s][port];
        if (what->port == 0 || what->port == port) {
            link->drained = true;
            (link->peer != ROUTING_NO_SWITCH ? far_end(view, link) : link)->drained = true;
        }
    }
}

/* Drains just those entries that strand nobody so far. Returns the LID of a host that is cut off.
 */
static uint16_t attempt(struct routing_view *view, const struct avoidance *list, size_t count,
                        uint32_t *parts)
{
    for (size_t s = 0; s < view->input.n_switches; s++) {
        for (unsigned port = 1; port <= view->switches[s].n_ports; port++) {
            view->links[s][port].drained = false;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (list[i].stranding == 0) {
            drain(view, &list[i]);
        }
    }
    uint32_t largest = routing_view_parts(view, parts);
    for (size_t i = 0; i < view->input.n_targets; i++) {
        const struct routing_target *target = &view->targets[i];
        if (routing_is_host(target) &&
            (parts[target->owner] != largest || view->links[target->owner][target->port].drained)) {
            return target->lid;
        }
    }
    return 0;
}

/*
 * One cable to each part that is cut off. A route that entered by it could not leave again. The
 * highest switches offer theirs first, so that a drained switch keeps a way up in the order.
 */
static void add_lifelines(struct routing_view *view, uint32_t *parts)
{
    uint32_t n = view->input.n_switches;
    uint64_t *ranks = xcalloc(n, sizeof(*ranks));
    uint32_t *sorted = xcalloc(n, sizeof(*sorted));
    for (uint32_t s = 0; s < n; s++) {
        ranks[s] = view->switches[s].old_memo.rank - 1; /* One without a rank goes last. */
    }
    sort_by_key(ranks, n, sorted);
    for (uint32_t i = 0; i < n; i++) {
        uint32_t s = sorted[i];
        for (unsigned port = 1; port <= view->switches[s].n_ports; port++) {
            struct routing_link *link = &view->links[s][port];
            if (link->peer == ROUTING_NO_SWITCH || parts[link->peer] == parts[s]) {
                continue;
            }
            link->lifeline = far_end(view, link)->lifeline = true;
            uint32_t joined = parts[link->peer];
            for (uint32_t other = 0; other < n; other++) {
                parts[other] = parts[other] == joined ? parts[s] : parts[other];
            }
        }
    }
    free(ranks);
    free(sorted);
}

void routing_avoid(struct routing_view *view, struct avoidance *list, size_t count)
{
    if (count == 0 || view->input.n_switches == 0) {
        return;
    }
    uint32_t *parts = xcalloc(view->input.n_switches, sizeof(*parts));
    if (attempt(view, list, count, parts) != 0) {
        for (size_t i = 0; i < count; i++) {
            list[i].stranding = attempt(view, list, i + 1, parts);
        }
        attempt(view, list, count, parts);
    }
    add_lifelines(view, parts);
    free(parts);
}
