/*
 * An order of the switches, from the top down. A route that obeys it climbs and then descends, and
 * never climbs again. Such routes cannot wait for each other in a circle.
 */
#ifndef QSM_ROUTING_ORDER_H
#define QSM_ROUTING_ORDER_H

#include "base/rng.h"
#include "routing/graph.h"

struct order_exit {
    uint32_t peer;
    uint32_t channel;
};

struct switch_order {
    uint32_t *switches; /* From the top. */
    uint32_t *place;    /* By switch: its index in 'switches'. */
    /* Switch s climbs by the exits from up[s] to down[s], and descends by those up to up[s + 1]. */
    struct order_exit *exits;
    uint32_t *up, *down;
};

/* What the route from a switch does. */
enum course {
    COURSE_OPEN,   /* There is none. */
    COURSE_DOWN,   /* It only descends. */
    COURSE_UP,     /* It climbs first, and obeys the order. */
    COURSE_DETOUR, /* It leaves the order, so only management packets may take it. */
};

/* The lowest key is the top. */
void switch_order_init(struct switch_order *order, const struct switch_graph *graph,
                       const uint64_t *keys);
void switch_order_close(struct switch_order *order);

/* Whether every switch with senders can climb and then descend to 'owner'. */
bool switch_order_reaches(const struct switch_order *order, const struct switch_graph *graph,
                          uint32_t owner);

/*
 * Traces 'column' and gives each switch its course; 'courses' has n + 1 entries. A route that does
 * not deliver, or that would take one host to another by a detour, counts as open.
 */
void switch_order_classify(const struct switch_order *order, const struct switch_graph *graph,
                           const struct destination *destination, const uint8_t *column,
                           struct column_trace *trace, uint8_t *courses);

/* The course of 's' if it forwards to 'next', whose course is 'onward'. */
static inline enum course switch_order_step(const struct switch_order *order, uint32_t s,
                                            uint32_t next, enum course onward)
{
    if (onward == COURSE_OPEN || onward == COURSE_DETOUR) {
        return onward;
    }
    if (order->place[next] < order->place[s]) {
        return COURSE_UP;
    }
    return onward == COURSE_DOWN ? COURSE_DOWN : COURSE_DETOUR;
}

/*
 * Which of 'count' equally short ways 's' takes while no data passes it. Prices would give all LIDs
 * the same, and hosts that start later would crowd onto one cable.
 */
static inline uint32_t idle_choice(const struct destination *destination, uint32_t s,
                                   uint32_t count)
{
    uint32_t turn = rng_mix((uint64_t)s << 32 | destination->owner) >> 40;
    return (turn + destination->port + destination->offset) % count;
}

#endif
