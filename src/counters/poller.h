/*
 * Reads the counters of every port with a cable. It does no I/O, and runs on the loop.
 *
 * Every few seconds it asks each switch for the sums over its ports, and reads the ports only if
 * errors have been added. A slower pass, spread over its whole period, reads everything. A device
 * has one request at a time. One that does not answer is tried again, and nothing else follows.
 */
#ifndef QSM_COUNTERS_POLLER_H
#define QSM_COUNTERS_POLLER_H

#include "base/runtime.h"
#include "counters/readings.h"

enum { POLLER_ERRORS_MS = 3000 };

struct poller;

/* Copied by poller_new(); what it points to is borrowed for the poller's life. */
struct poller_io {
    const struct runtime *runtime;
    const struct fabric *state;
    struct readings *readings; /* Nobody else may add to them meanwhile. */
    void *ctx;
    void (*send)(void *ctx, const struct mad_packet *packet, uint64_t guid);
    /* Whether a counter that has stopped at its maximum may be cleared. */
    bool (*may_clear)(void *ctx);
    /* Rows that have changed, for readings_take(). Called at least once a second. */
    void (*share)(void *ctx, const struct buffer *rows);
};

struct poller_counts {
    uint64_t gets, clears, unanswered;
    uint64_t silent_devices; /* That did not answer when they were last asked. */
};

struct poller *poller_new(const struct poller_io *io);
/* Accepts NULL. */
void poller_free(struct poller *poller);

/* Takes any packet of the performance class. */
void poller_receive(struct poller *poller, const struct mad_packet *packet);

/* Call after every turn of the loop. Returns when to call at the latest. */
uint64_t poller_step(struct poller *poller);

/* Begins a pass now, at full speed: for errors, or over all counters. Once it is no longer hurried,
 * it has read and shared all that it could. */
void poller_hurry(struct poller *poller, bool only_errors);
bool poller_is_hurried(const struct poller *poller);

struct poller_counts poller_counts(const struct poller *poller);

/* How long the slow pass takes. */
uint64_t poller_traffic_period_s(const struct fabric *fabric);

#endif
