/*
 * Simulated time: heaps of timers, each of which knows its place so that it can be stopped. Most
 * timers are packets on their way, which last microseconds. They have a small heap of their own, so
 * that they need not pass the waits of tens of thousands of hosts.
 */
#include "sim/core.h"

#include <stdlib.h>

enum { SHORT_US = 2000 };

/* Times are kept here, so that comparing them does not reach into the timers. */
struct heap_entry {
    uint64_t due_us, order;
    struct timer *timer;
};

static bool is_earlier(const struct heap_entry *a, const struct heap_entry *b)
{
    return a->due_us != b->due_us ? a->due_us < b->due_us : a->order < b->order;
}

static void place(struct heap *heap, struct heap_entry entry, size_t slot)
{
    heap->entries[slot] = entry;
    entry.timer->slot = slot;
}

/* Puts 'entry' where it belongs, starting from the empty 'slot'. */
static void settle(struct heap *heap, struct heap_entry entry, size_t slot)
{
    const struct heap_entry *entries = heap->entries;
    for (; slot > 1 && is_earlier(&entry, &entries[slot / 2]); slot /= 2) {
        place(heap, entries[slot / 2], slot);
    }
    for (size_t child; (child = slot * 2) <= heap->size; slot = child) {
        child += child < heap->size && is_earlier(&entries[child + 1], &entries[child]);
        if (!is_earlier(&entries[child], &entry)) {
            break;
        }
        place(heap, entries[child], slot);
    }
    place(heap, entry, slot);
}

void timer_stop(struct sim *sim, struct timer *timer)
{
    if (timer->slot == 0) {
        return;
    }
    struct heap *heap = &sim->heaps[timer->is_short];
    struct heap_entry last = heap->entries[heap->size--];
    if (last.timer != timer) {
        settle(heap, last, timer->slot);
    }
    timer->slot = 0;
}

void timer_start(struct sim *sim, struct timer *timer, uint64_t delay_us, timer_fn *fire)
{
    timer_stop(sim, timer);
    if (delay_us >= NEVER - sim->now_us) {
        return;
    }
    timer->fire = fire;
    timer->is_short = delay_us < SHORT_US;
    struct heap *heap = &sim->heaps[timer->is_short];
    heap->entries = xgrow(heap->entries, ++heap->size, &heap->capacity, sizeof(*heap->entries));
    settle(heap, (struct heap_entry){sim->now_us + delay_us, sim->timers_started++, timer},
           heap->size);
}

void timers_close(struct sim *sim)
{
    for (struct heap *heap = sim->heaps; heap < sim->heaps + ARRAY_SIZE(sim->heaps); heap++) {
        for (size_t slot = 1; slot <= heap->size; slot++) {
            if (heap->entries[slot].timer->heads_block) {
                free(heap->entries[slot].timer);
            }
        }
        free(heap->entries);
    }
}

/* NULL if no timer runs. */
static const struct heap_entry *earliest(const struct sim *sim)
{
    const struct heap_entry *first = NULL;
    for (const struct heap *heap = sim->heaps; heap < sim->heaps + ARRAY_SIZE(sim->heaps); heap++) {
        if (heap->size > 0 && (first == NULL || is_earlier(&heap->entries[1], first))) {
            first = &heap->entries[1];
        }
    }
    return first;
}

uint64_t sim_now_us(const struct sim *sim)
{
    return sim->now_us;
}

uint64_t sim_next_us(const struct sim *sim)
{
    const struct heap_entry *next = earliest(sim);
    return next != NULL ? next->due_us : NEVER;
}

void sim_advance(struct sim *sim, uint64_t until_us)
{
    for (const struct heap_entry *next; (next = earliest(sim)) && next->due_us <= until_us;) {
        struct timer *timer = next->timer;
        sim->now_us = next->due_us;
        timer_stop(sim, timer);
        timer->fire(timer);
    }
    sim->now_us = MAX(sim->now_us, until_us);
}
