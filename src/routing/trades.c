#include "routing/trades.h"

#include <stdlib.h>

#include "mad/smp.h"
#include "routing/mend.h"

/* A trade can change a block on every switch, and edits wait for the install. The rest is for
 * later.
 */
enum { MAX_BLOCKS = 4096 };

struct trader {
    const struct switch_graph *graph;
    const struct switch_order *order;
    struct route_set routes;
    const struct destination **hosts;     /* By LID. */
    const struct routing_guess **guesses; /* By LID: those that may be traded. */
    uint32_t *flows;                      /* By channel: the steps that cross it. */
    size_t blocks;                        /* That have changed, at most. */
    uint8_t *columns[2], *courses[2];
    struct column_trace trace;
};

struct way {
    uint32_t hops;
    bool is_shared; /* With the steps that were counted before. */
    double slowness;
};

/* Adds 'flows' to the way from the switch of the host 'from' to 'lid'. */
static struct way add_flow(struct trader *t, uint16_t from, uint16_t lid, int flows)
{
    struct way way = {0};
    for (uint32_t s = t->hosts[from]->owner; s != t->hosts[lid]->owner; way.hops++) {
        uint32_t channel = t->graph->first[s] + t->routes.tables[s][lid];
        way.is_shared |= t->flows[channel] > (flows > 0 ? 0 : 1);
        way.slowness = MAX(way.slowness, t->graph->slowness[channel]);
        t->flows[channel] += flows;
        s = t->graph->peer[channel];
    }
    return way;
}

static unsigned count_lids(const struct trader *t, uint16_t first)
{
    unsigned count = 1;
    while (first + count < t->graph->input->table_size && t->hosts[first + count] != NULL &&
           t->hosts[first + count]->offset == count) {
        count++;
    }
    return count;
}

/* Entries that keep their switches' courses may be written in any sequence (routing/transition.c).
 */
static bool mix_safely(struct trader *t, const uint16_t lids[2], unsigned offset)
{
    for (int i = 0; i < 2; i++) {
        column_read(t->routes.tables, t->graph->n, lids[i] + offset, t->columns[i]);
        switch_order_classify(t->order, t->graph, t->hosts[lids[i] + offset], t->columns[i],
                              &t->trace, t->courses[i]);
    }
    for (uint32_t s = 0; s < t->graph->n; s++) {
        if (t->courses[0][s] != t->courses[1][s] ||
            (t->courses[0][s] == COURSE_DETOUR && t->columns[0][s] != t->columns[1][s])) {
            return false;
        }
    }
    return true;
}

static bool are_alike(struct trader *t, const uint16_t lids[2])
{
    unsigned count = count_lids(t, lids[0]);
    bool alike = count == count_lids(t, lids[1]) &&
                 switch_graph_port_slowness(t->graph, t->hosts[lids[0]]) ==
                     switch_graph_port_slowness(t->graph, t->hosts[lids[1]]);
    for (unsigned offset = 0; alike && offset < count; offset++) {
        alike = mix_safely(t, lids, offset);
    }
    return alike;
}

static void exchange_columns(struct trader *t, const uint16_t lids[2])
{
    unsigned count = count_lids(t, lids[0]);
    for (uint32_t s = 0; s < t->graph->n; s++) {
        const uint8_t *old = t->routes.tables[s];
        if (s == t->hosts[lids[0]]->owner || bytes_equal(old + lids[0], old + lids[1], count)) {
            continue;
        }
        uint8_t *table = route_set_edit(&t->routes, s);
        for (unsigned offset = 0; offset < count; offset++) {
            uint8_t port = table[lids[0] + offset];
            table[lids[0] + offset] = table[lids[1] + offset];
            table[lids[1] + offset] = port;
        }
        t->blocks += lids[0] / MAD_LFT_BLOCK_SIZE == lids[1] / MAD_LFT_BLOCK_SIZE ? 1 : 2;
    }
}

static bool try_trade(struct trader *t, const struct routing_guess *a,
                      const struct routing_guess *b)
{
    const uint16_t from[] = {a->from_lid, b->from_lid};
    const uint16_t lids[] = {a->lid, b->lid};
    struct way old[2];
    bool gains = true;
    for (int i = 0; i < 2; i++) {
        old[i] = add_flow(t, from[i], lids[i], -1);
    }
    for (int i = 0; i < 2; i++) {
        struct way way = add_flow(t, from[i], lids[!i], 1);
        gains &= !way.is_shared && way.hops <= old[i].hops && way.slowness <= old[i].slowness;
    }
    if (gains && are_alike(t, lids)) {
        exchange_columns(t, lids);
        return true;
    }
    for (int i = 0; i < 2; i++) {
        add_flow(t, from[i], lids[!i], -1);
        add_flow(t, from[i], lids[i], 1);
    }
    return false;
}

/* Looks among the ports on its switch, which stand together in host_lids, for one to trade with. */
static void find_partner(struct trader *t, const struct routing_guess *guess)
{
    const struct destination *first = t->graph->host_lids;
    const struct destination *own = t->hosts[guess->lid];
    const struct destination *it = own;
    while (it > first && it[-1].owner == own->owner) {
        it--;
    }
    for (; it < first + t->graph->n_host_lids && it->owner == own->owner; it++) {
        const struct routing_guess *other = t->guesses[it->lid];
        if (other != NULL && other != guess && other->tenant == guess->tenant &&
            try_trade(t, guess, other)) {
            return;
        }
    }
}

static void count_steps(struct trader *t, const struct routing_step *steps)
{
    const struct routing_input *input = t->graph->input;
    for (size_t i = 0; i < t->graph->n_host_lids; i++) {
        t->hosts[t->graph->host_lids[i].lid] = &t->graph->host_lids[i];
    }
    for (size_t i = 0; i < input->n_guesses; i++) {
        const struct routing_guess *guess = &input->guesses[i];
        add_flow(t, guess->from_lid, guess->lid, 1);
        t->guesses[guess->lid] = guess->is_still ? guess : NULL;
    }
    for (size_t i = 0; i < input->n_steps; i++) {
        if (steps[i].from_lid != 0) {
            add_flow(t, steps[i].from_lid, steps[i].lid, 1);
        }
        /* An ended job's changes must stay where they were noted, so that they can be undone. */
        if (steps[i].from_lid != 0 || steps[i].n_replaced > 0) {
            t->guesses[steps[i].lid] = NULL;
        }
    }
}

int trades_make(struct route_plan *plan, const struct routing_step *steps, struct error *error)
{
    const struct switch_graph *graph = plan->routes.graph;
    const struct routing_input *input = graph->input;
    struct trader t = {
        .graph = graph,
        .order = &plan->order,
        .hosts = xcalloc(input->table_size, sizeof(*t.hosts)),
        .guesses = xcalloc(input->table_size, sizeof(*t.guesses)),
        .flows = xcalloc(graph->n_channels, sizeof(*t.flows)),
        .columns = {xmalloc(graph->n), xmalloc(graph->n)},
        .courses = {xmalloc(graph->n + 1), xmalloc(graph->n + 1)},
    };
    route_set_init_like(&t.routes, &plan->routes);
    column_trace_init(&t.trace, graph);
    count_steps(&t, steps);
    for (size_t i = 0; i < input->n_guesses && t.blocks < MAX_BLOCKS; i++) {
        const struct routing_guess *guess = &input->guesses[i];
        if (t.guesses[guess->lid] != NULL &&
            add_flow(&t, guess->from_lid, guess->lid, 0).is_shared) {
            find_partner(&t, guess);
        }
    }
    if (t.blocks > 0) {
        route_set_absorb(&plan->routes, &t.routes);
    }
    route_set_close(&t.routes);
    column_trace_close(&t.trace);
    free(t.hosts);
    free(t.guesses);
    free(t.flows);
    for (int i = 0; i < 2; i++) {
        free(t.columns[i]);
        free(t.courses[i]);
    }
    return t.blocks > 0 ? route_set_mend(&plan->routes, &plan->order, &plan->peak, error) : 0;
}
