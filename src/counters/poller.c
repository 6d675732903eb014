#include "counters/poller.h"

#include <stdlib.h>

#include "base/util.h"
#include "counters/visit.h"

enum {
    TICK_MS = 1000,
    MIN_TRAFFIC_PERIOD_S = 30,
    NODES_PER_S = 60, /* In the slow pass of a large fabric: about 300 ports. */
    MAX_BUSY = 256,
    /* However many hosts keep silent, the rest of the queue's slots are left to switches. */
    MAX_BUSY_ADAPTERS = QUEUE_SLOTS / 2,
    MAX_NEWS = 32 << 10,
};

/* Goes through the nodes that the fabric had when it began. */
struct pass {
    enum errand errand;
    struct table *nodes; /* NULL once all have had their turn. */
    struct table_cursor at;
    size_t n_begun;
    uint64_t began_us, spread_us, due_us;
};

struct poller {
    struct visits visits;
    struct pass errors, traffic;
    uint64_t tick_us;
};

static bool may_set(void *ctx, const struct request *request)
{
    (void)ctx, (void)request;
    return true; /* The visit has asked. */
}

static void send_request(void *ctx, const struct request *request, const struct mad_packet *packet)
{
    const struct poller_io *io = ctx;
    io->send(io->ctx, packet, request->guid);
}

struct poller *poller_new(const struct poller_io *io)
{
    struct poller *poller = xcalloc(1, sizeof(*poller));
    poller->visits.io = *io;
    poller->visits.queue = queue_new(
        io->runtime, QUEUE_COUNTERS,
        &(struct queue_hooks){.ctx = &poller->visits.io, .may_set = may_set, .send = send_request});
    poller->visits.nodes = table_share(io->state->nodes);
    poller->visits.rules = table_share(io->state->port_rules);
    poller->errors.errand = ERRAND_ERRORS;
    poller->traffic.errand = ERRAND_EVERYTHING;
    return poller;
}

void poller_free(struct poller *poller)
{
    if (poller != NULL) {
        visits_forget(&poller->visits, true);
        queue_free(poller->visits.queue);
        buffer_close(&poller->visits.news);
        table_free(poller->visits.nodes);
        table_free(poller->visits.rules);
        table_free(poller->errors.nodes);
        table_free(poller->traffic.nodes);
        free(poller);
    }
}

void poller_receive(struct poller *poller, const struct mad_packet *packet)
{
    queue_receive(poller->visits.queue, packet);
}

uint64_t poller_traffic_period_s(const struct fabric *fabric)
{
    uint64_t given_s = fabric_settings(fabric)->cables.traffic_interval;
    return given_s != 0 ? given_s
                        : MAX(MIN_TRAFFIC_PERIOD_S, table_count(fabric->nodes) / NODES_PER_S);
}

static void begin_pass(struct poller *poller, struct pass *pass, bool is_spread)
{
    const struct poller_io *io = &poller->visits.io;
    uint64_t now_us = runtime_now_us(io->runtime);
    uint64_t period_us = pass->errand == ERRAND_ERRORS
                             ? POLLER_ERRORS_MS * US_PER_MS
                             : poller_traffic_period_s(io->state) * US_PER_S;
    table_free(pass->nodes);
    *pass = (struct pass){.errand = pass->errand,
                          .nodes = table_share(io->state->nodes),
                          .began_us = now_us,
                          .spread_us = is_spread ? period_us : 0,
                          .due_us = now_us + period_us};
}

/* Nodes take their turns in batches, since each waking costs more than a Get. */
static void continue_pass(struct poller *poller, struct pass *pass)
{
    struct visits *visits = &poller->visits;
    size_t due =
        pass->spread_us != 0
            ? table_count(pass->nodes) * (poller->tick_us - pass->began_us) / pass->spread_us + 1
            : SIZE_MAX;
    while (pass->nodes != NULL && pass->n_begun < due && visits->n_busy < MAX_BUSY &&
           (pass->errand == ERRAND_ERRORS || visits->n_busy_adapters < MAX_BUSY_ADAPTERS)) {
        const struct fabric_node *old = table_next(pass->nodes, &pass->at);
        pass->n_begun++;
        if (old == NULL) {
            table_clear(&pass->nodes);
        } else if (pass->errand == ERRAND_EVERYTHING || fabric_is_switch(old)) {
            const struct fabric_node *node = fabric_node(visits->io.state, old->guid);
            if (node != NULL) {
                visit_node(visits, node, pass->errand);
            }
        }
    }
}

static void share(struct visits *visits)
{
    visits->io.share(visits->io.ctx, &visits->news);
    visits->news.size = 0;
    visits->has_trouble = false;
}

static void tick(struct poller *poller, uint64_t now_us)
{
    uint64_t soon_us = now_us + TICK_MS * US_PER_MS / 2;
    poller->tick_us = now_us + TICK_MS * US_PER_MS;
    share(&poller->visits);
    if (poller->visits.is_hurried) {
        return;
    }
    if (poller->errors.nodes == NULL && soon_us >= poller->errors.due_us) {
        begin_pass(poller, &poller->errors, false);
    }
    if (poller->traffic.nodes == NULL && soon_us >= poller->traffic.due_us) {
        visits_forget(&poller->visits, false);
        begin_pass(poller, &poller->traffic, true);
    }
}

uint64_t poller_step(struct poller *poller)
{
    struct visits *visits = &poller->visits;
    uint64_t now_us = runtime_now_us(visits->io.runtime);
    visits_note_links(visits);
    if (now_us >= poller->tick_us) {
        tick(poller, now_us);
    }
    continue_pass(poller, &poller->errors);
    continue_pass(poller, &poller->traffic);
    size_t n_busy = visits->n_busy;
    uint64_t due_us = queue_step(visits->queue);
    bool has_hurried = poller->visits.is_hurried && visits->n_busy == 0 &&
                       poller->errors.nodes == NULL &&
                       (poller->traffic.nodes == NULL || poller->traffic.spread_us != 0);
    poller->visits.is_hurried &= !has_hurried;
    if (has_hurried || visits->news.size >= MAX_NEWS ||
        (visits->has_trouble && visits->n_busy == 0)) {
        share(visits);
    }
    /* Giving up on a device may have made room for others. */
    return visits->n_busy < n_busy ? now_us : MIN(due_us, poller->tick_us);
}

void poller_hurry(struct poller *poller, bool only_errors)
{
    begin_pass(poller, only_errors ? &poller->errors : &poller->traffic, false);
    poller->visits.is_hurried = true;
}

bool poller_is_hurried(const struct poller *poller)
{
    return poller->visits.is_hurried;
}

struct poller_counts poller_counts(const struct poller *poller)
{
    return poller->visits.counts;
}
