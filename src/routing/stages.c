/*
 * The channels are numbered so that every turn in use goes up, and as many of the goal's as can.
 * An entry may then change if every turn that it opens goes up too, since such turns form no
 * circle. Each stage frees turns that old routes held, and so lets more entries change in the next.
 * If that would come to a halt before the goal, the stages lead to waypoints first.
 */
#include "routing/stages.h"

#include <stdlib.h>

#include "routing/audit.h"
#include "routing/route_set.h"
#include "routing/waypoint.h"

/* Waypoints take tens of stages, and each of those most of a full routing. */
enum { MAX_ENTRIES_FOR_WAYPOINTS = 1 << 20 };

struct numbering {
    uint32_t *hard,
        *soft;          /* By channel: unnumbered channels that turn to it now, and in the goal. */
    uint32_t *natural;  /* By channel: its place in a sequence that suits the goal. */
    uint32_t *channels; /* By that place. */
    uint64_t *heap;     /* Places that may come next; those that the goal would delay, last. */
    size_t n_heap;
};

static void push(struct numbering *n, uint32_t channel)
{
    uint64_t key = (uint64_t)(n->soft[channel] > 0) << 32 | n->natural[channel];
    size_t at = n->n_heap++;
    for (; at > 0 && n->heap[(at - 1) / 2] > key; at = (at - 1) / 2) {
        n->heap[at] = n->heap[(at - 1) / 2];
    }
    n->heap[at] = key;
}

static uint32_t pop(struct numbering *n)
{
    uint32_t channel = n->channels[(uint32_t)n->heap[0]];
    uint64_t key = n->heap[--n->n_heap];
    size_t at = 0;
    for (size_t child = 1; child < n->n_heap; at = child, child = 2 * at + 1) {
        child += child + 1 < n->n_heap && n->heap[child + 1] < n->heap[child];
        if (key <= n->heap[child]) {
            break;
        }
        n->heap[at] = n->heap[child];
    }
    n->heap[at] = key;
    return channel;
}

/* Channels that climb come first, from the bottom up; then those that descend, from the top. */
static void sort_naturally(struct numbering *n, const struct switch_graph *graph,
                           const uint32_t *ranks)
{
    uint64_t *keys = xcalloc(graph->n_channels, sizeof(*keys));
    for (uint32_t s = 0; s < graph->n; s++) {
        uint64_t rank = ranks[s];
        for (uint32_t channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
            uint32_t peer = graph->peer[channel];
            bool climbs = peer != graph->n && ranks[peer] < rank;
            keys[channel] = climbs ? UINT32_MAX - rank : UINT32_MAX + rank;
        }
    }
    sort_by_key(keys, graph->n_channels, n->channels);
    for (uint32_t i = 0; i < graph->n_channels; i++) {
        n->natural[n->channels[i]] = i;
    }
    free(keys);
}

/* Counts the turns from 'channel', or with 'change' -1 takes them back and offers what they held.
 */
static void count_turns(struct numbering *n, const struct route_audit *now,
                        const struct route_audit *goal, uint32_t channel, int change)
{
    const struct switch_graph *graph = now->graph;
    uint32_t s = graph->peer[channel];
    for (unsigned port = 1; s != graph->n && port <= graph->input->switches[s].n_ports; port++) {
        uint32_t next = graph->first[s] + port;
        bool hard = route_audit_turns(now, channel, port);
        bool soft = route_audit_turns(goal, channel, port);
        n->hard[next] += hard * change;
        n->soft[next] += soft * change;
        if (change < 0 && n->hard[next] == 0 && (hard || (soft && n->soft[next] == 0))) {
            push(n, next);
        }
    }
}

/* Returns the numbers, from 1 on, by channel. The turns of 'now' must form no circle. */
static uint32_t *number_channels(const struct route_audit *now, const struct route_audit *goal,
                                 const uint32_t *ranks)
{
    size_t count = now->graph->n_channels;
    uint32_t *numbers = xcalloc(count, sizeof(*numbers));
    struct numbering n = {
        .hard = xcalloc(count, sizeof(uint32_t)),
        .soft = xcalloc(count, sizeof(uint32_t)),
        .natural = xcalloc(count, sizeof(uint32_t)),
        .channels = xcalloc(count, sizeof(uint32_t)),
        .heap = xcalloc(2 * count, sizeof(uint64_t)),
    };
    sort_naturally(&n, now->graph, ranks);
    for (uint32_t channel = 0; channel < count; channel++) {
        count_turns(&n, now, goal, channel, 1);
    }
    for (uint32_t channel = 0; channel < count; channel++) {
        if (n.hard[channel] == 0) {
            push(&n, channel);
        }
    }
    for (uint32_t last = 0; n.n_heap > 0;) {
        uint32_t channel = pop(&n);
        if (numbers[channel] == 0) {
            numbers[channel] = ++last;
            count_turns(&n, now, goal, channel, -1);
        }
    }
    free(n.hard);
    free(n.soft);
    free(n.natural);
    free(n.channels);
    free(n.heap);
    return numbers;
}

/* One column within a stage. The arrays are by switch. */
struct mixture {
    const struct switch_graph *graph;
    const uint32_t *numbers;
    const struct destination *to;
    uint8_t *ports[2]; /* Before the stage and after it. */
    uint8_t *goal;
    bool *carries;     /* Data may pass it. */
    uint32_t *arrival; /* The highest number of a channel by which data may come. */
    uint32_t *seen, search;
    uint32_t *queue;
};

/*
 * Follows every way on from giving 's' its goal. Returns whether none comes back, and all turns go
 * up. Once that is known, 'commit' records where data may then flow.
 */
static bool explore(struct mixture *m, uint32_t s, bool commit)
{
    const struct switch_graph *graph = m->graph;
    bool data = m->carries[s];
    uint32_t count = 1;
    m->queue[0] = s;
    m->seen[m->to->owner] = ++m->search;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = m->queue[i];
        for (int side = 0; side < (i == 0 ? 1 : 2); side++) {
            uint32_t channel = graph->first[at] + (i == 0 ? m->goal[at] : m->ports[side][at]);
            uint32_t next = graph->peer[channel];
            uint32_t number = m->numbers[channel];
            const uint32_t *onward = m->numbers + graph->first[next];
            if (next == s ||
                (data && next != m->to->owner &&
                 number >= MIN(onward[m->ports[0][next]], onward[m->ports[1][next]]))) {
                return false;
            }
            if (commit && data) {
                m->carries[next] = true;
                m->arrival[next] = MAX(m->arrival[next], number);
            }
            if (m->seen[next] != m->search) {
                m->seen[next] = m->search;
                m->queue[count++] = next;
            }
        }
    }
    return true;
}

static void advance_column(struct mixture *m, struct column_trace *trace)
{
    const struct switch_graph *graph = m->graph;
    column_trace_follow(trace, graph, m->to, m->ports[0]);
    memset(m->arrival, 0, graph->n * sizeof(*m->arrival));
    for (uint32_t s = 0; s < graph->n; s++) {
        m->carries[s] = m->to->port != 0 && trace->flow[s] != 0;
        if (m->carries[s] && s != m->to->owner) {
            uint32_t *arrival = &m->arrival[trace->next[s]];
            *arrival = MAX(*arrival, m->numbers[graph->first[s] + m->ports[0][s]]);
        }
    }
    column_trace_follow(trace, graph, m->to, m->goal);
    for (uint32_t i = graph->n; i-- > 0;) {
        uint32_t s = trace->sequence[i];
        if (m->ports[1][s] != m->goal[s] &&
            m->numbers[graph->first[s] + m->goal[s]] > m->arrival[s] && explore(m, s, false)) {
            explore(m, s, true);
            m->ports[1][s] = m->goal[s];
        }
    }
}

/* The hosts whose route meets an entry that is not yet the goal's. */
static uint64_t count_interrupted(const struct mixture *m, struct column_trace *trace)
{
    uint64_t count = 0;
    column_trace_follow(trace, m->graph, m->to, m->ports[0]);
    m->carries[m->graph->n] = false; /* Here it says that the route pauses. */
    for (uint32_t i = trace->length; m->to->is_host && i-- > 0;) {
        uint32_t s = trace->sequence[i];
        m->carries[s] = m->ports[0][s] != m->goal[s] || m->carries[trace->next[s]];
        count += m->carries[s] ? m->graph->hosts[s] : 0;
    }
    return count;
}

/* By LID: whether any entry differs. Reading tables is far cheaper than reading columns. */
static bool *find_differences(const struct route_set *routes, const uint8_t *const *goal)
{
    size_t size = routes->graph->input->table_size;
    bool *differs = xcalloc(size, sizeof(*differs));
    for (uint32_t s = 0; s < routes->graph->n; s++) {
        size_t end = bytes_equal(routes->tables[s], goal[s], size) ? 0 : size;
        for (size_t lid = 0; lid < end; lid++) {
            differs[lid] |= routes->tables[s][lid] != goal[s][lid];
        }
    }
    return differs;
}

/* Without 'numbers' it moves nothing. Returns whether any entry moved. */
static bool advance(struct routing_stage *stage, struct route_set *routes,
                    const uint8_t *const *goal, const uint32_t *numbers, struct column_trace *trace)
{
    const struct switch_graph *graph = routes->graph;
    const uint32_t n = graph->n;
    struct mixture m = {
        .graph = graph,
        .numbers = numbers,
        .ports = {xmalloc(n), xmalloc(n)},
        .goal = xmalloc(n),
        .carries = xcalloc(n + 1, sizeof(bool)),
        .arrival = xcalloc(n, sizeof(uint32_t)),
        .seen = xcalloc(n, sizeof(uint32_t)),
        .queue = xcalloc(n, sizeof(uint32_t)),
    };
    bool moved = false;
    bool *differs = find_differences(routes, goal);
    for (m.to = graph->destinations; m.to < graph->destinations + graph->n_destinations; m.to++) {
        if (!differs[m.to->lid]) {
            continue;
        }
        column_read(routes->tables, n, m.to->lid, m.ports[0]);
        column_read(goal, n, m.to->lid, m.goal);
        memcpy(m.ports[1], m.ports[0], n);
        if (numbers != NULL) {
            advance_column(&m, trace);
        }
        stage->is_last &= bytes_equal(m.ports[1], m.goal, n);
        if (!bytes_equal(m.ports[1], m.ports[0], n)) {
            route_set_write(routes, m.to->lid, m.ports[1]);
            moved = true;
        } else if (!moved) {
            stage->interrupted += count_interrupted(&m, trace);
        }
    }
    free(differs);
    free(m.ports[0]);
    free(m.ports[1]);
    free(m.goal);
    free(m.carries);
    free(m.arrival);
    free(m.seen);
    free(m.queue);
    return moved;
}

/* Tables to reach, and an order that they obey. */
struct aim {
    const struct switch_graph *graph;
    const uint8_t *const *tables;
    const uint32_t *ranks;
    struct route_audit audit;
    bool is_sound;
};

static void aim_init(struct aim *aim, const struct switch_graph *graph,
                     const uint8_t *const *tables, const uint32_t *ranks)
{
    struct error ignored;
    *aim = (struct aim){.graph = graph, .tables = tables, .ranks = ranks};
    route_audit_init(&aim->audit, graph);
    aim->is_sound = route_audit_all(&aim->audit, tables, &ignored) == 0;
}

/* Makes 'routes' the next stage on the way to 'aim', and says in 'stage' how that ends. */
static void step_toward(struct routing_stage *stage, struct route_set *routes,
                        const struct aim *aim)
{
    struct route_audit audit;
    struct error ignored; /* The fabric has changed on the way, and its repair cannot wait. */
    route_audit_init(&audit, aim->graph);
    bool sound = aim->is_sound && route_audit_all(&audit, routes->tables, &ignored) == 0;
    uint32_t *numbers = sound ? number_channels(&audit, &aim->audit, aim->ranks) : NULL;
    *stage = (struct routing_stage){.n_switches = aim->graph->n, .is_last = true};
    bool moved = advance(stage, routes, aim->tables, numbers, &audit.trace);
    stage->must_clear = !sound || (!moved && !stage->is_last);
    stage->is_last |= stage->must_clear;
    stage->interrupted = stage->must_clear ? stage->interrupted : 0;
    free(numbers);
    route_audit_close(&audit);
}

static void take_stage(struct routing_stage *stage, const struct route_set *now,
                       const struct aim *aim)
{
    struct route_set routes;
    route_set_init_like(&routes, now);
    step_toward(stage, &routes, aim);
    stage->tables = routes.owned;
    routes.owned = NULL;
    route_set_close(&routes);
}

static bool comes_to_a_halt(const struct route_set *now, const struct aim *aim)
{
    struct routing_stage stage = {0};
    struct route_set routes;
    route_set_init_like(&routes, now);
    while (!stage.is_last) {
        step_toward(&stage, &routes, aim);
    }
    route_set_close(&routes);
    return stage.must_clear;
}

/* Stages that go straight for the goal carry its ranks, so that they are not tried out again. */
static bool needs_waypoint(const struct route_set *now, const uint32_t *ranks,
                           const struct aim *goal)
{
    const struct switch_graph *graph = goal->graph;
    for (uint32_t s = 0; s < graph->n; s++) {
        if (ranks[s] == 0 || goal->ranks[s] == 0) {
            return false;
        }
    }
    return graph->n * graph->n_destinations <= MAX_ENTRIES_FOR_WAYPOINTS &&
           !bytes_equal(ranks, goal->ranks, graph->n * sizeof(*ranks)) &&
           comes_to_a_halt(now, goal);
}

/* Returns false, and leaves 'stage' closed, if no safe one leads toward a waypoint. */
static bool go_by_waypoint(struct routing_stage *stage, const struct route_set *now,
                           const uint32_t *ranks)
{
    const struct switch_graph *graph = now->graph;
    struct waypoint waypoint;
    bool found = waypoint_init(&waypoint, graph->input, ranks);
    if (found) {
        struct aim aim;
        aim_init(&aim, graph, (const uint8_t *const *)waypoint.tables, ranks);
        take_stage(stage, now, &aim);
        stage->ranks = xmemdup(stage->is_last ? waypoint.ranks : ranks, graph->n * sizeof(*ranks));
        stage->is_last = false;
        found = !stage->must_clear;
        if (!found) {
            routing_stage_close(stage);
        }
        route_audit_close(&aim.audit);
    }
    waypoint_close(&waypoint);
    return found;
}

void routing_stage_init(struct routing_stage *stage, const struct routing_input *input,
                        const uint8_t *const *now, const uint32_t *ranks)
{
    struct switch_graph graph;
    struct route_set wanted;
    struct route_set routes;
    struct aim goal;
    switch_graph_init(&graph, input, true);
    uint32_t *goal_ranks = xcalloc(graph.n, sizeof(*goal_ranks));
    for (uint32_t s = 0; s < graph.n; s++) {
        goal_ranks[s] = input->switches[s].old_memo.rank;
    }
    route_set_init_old(&wanted, &graph);
    route_set_init_like(&routes, &wanted);
    memcpy(routes.tables, now, graph.n * sizeof(*now));
    aim_init(&goal, &graph, wanted.tables, goal_ranks);
    if (!needs_waypoint(&routes, ranks, &goal) || !go_by_waypoint(stage, &routes, ranks)) {
        take_stage(stage, &routes, &goal);
    }
    route_audit_close(&goal.audit);
    route_set_close(&routes);
    route_set_close(&wanted);
    switch_graph_close(&graph);
    free(goal_ranks);
}

void routing_stage_close(struct routing_stage *stage)
{
    for (size_t s = 0; s < stage->n_switches; s++) {
        free(stage->tables[s]);
    }
    free(stage->tables);
    free(stage->ranks);
}
