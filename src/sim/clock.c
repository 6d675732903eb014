/* Simulated time: a binary heap of timers, each of which knows its place so that it can be stopped.
 */
#include "sim/core.h"

#include <stdlib.h>

static bool is_earlier(const struct timer *a, const struct timer *b)
{
    return a->due_us != b->due_us ? a->due_us < b->due_us : a->order < b->order;
}

static void place(struct sim *sim, struct timer *timer, size_t slot)
{
    sim->heap[slot] = timer;
    timer->slot = slot;
}

/* Puts 'timer' where it belongs, starting from the empty 'slot'. */
static void settle(struct sim *sim, struct timer *timer, size_t slot)
{
    for (; slot > 1 && is_earlier(timer, sim->heap[slot / 2]); slot /= 2) {
        place(sim, sim->heap[slot / 2], slot);
    }
    for (size_t child; (child = slot * 2) <= sim->n_timers; slot = child) {
        child += child < sim->n_timers && is_earlier(sim->heap[child + 1], sim->heap[child]);
        if (!is_earlier(sim->heap[child], timer)) {
            break;
        }
        place(sim, sim->heap[child], slot);
    }
    place(sim, timer, slot);
}

void timer_stop(struct sim *sim, struct timer *timer)
{
    if (timer->slot == 0) {
        return;
    }
    struct timer *last = sim->heap[sim->n_timers--];
    if (last != timer) {
        settle(sim, last, timer->slot);
    }
    timer->slot = 0;
}

void timer_start(struct sim *sim, struct timer *timer, uint64_t delay_us, timer_fn *fire)
{
    timer_stop(sim, timer);
    if (delay_us >= NEVER - sim->now_us) {
        return;
    }
    timer->due_us = sim->now_us + delay_us;
    timer->order = sim->timers_started++;
    timer->fire = fire;
    sim->heap = xgrow(sim->heap, ++sim->n_timers, &sim->heap_capacity, sizeof(*sim->heap));
    settle(sim, timer, sim->n_timers);
}

void timers_close(struct sim *sim)
{
    for (size_t slot = 1; slot <= sim->n_timers; slot++) {
        if (sim->heap[slot]->heads_block) {
            free(sim->heap[slot]);
        }
    }
    free(sim->heap);
}

uint64_t sim_now_us(const struct sim *sim)
{
    return sim->now_us;
}

uint64_t sim_next_us(const struct sim *sim)
{
    return sim->n_timers > 0 ? sim->heap[1]->due_us : NEVER;
}

void sim_advance(struct sim *sim, uint64_t until_us)
{
    while (sim->n_timers > 0 && sim->heap[1]->due_us <= until_us) {
        struct timer *timer = sim->heap[1];
        timer_stop(sim, timer);
        sim->now_us = timer->due_us;
        timer->fire(timer);
    }
    sim->now_us = MAX(sim->now_us, until_us);
}
