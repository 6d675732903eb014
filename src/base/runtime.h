/*
 * What code without I/O of its own is given: clocks, and a way to get work off the loop. The daemon
 * fills this in from libuv, and a simulation from its own clock and event queue.
 */
#ifndef QSM_BASE_RUNTIME_H
#define QSM_BASE_RUNTIME_H

#include <stdint.h>

typedef void runtime_fn(void *arg);

struct runtime {
    void *ctx;
    /* Monotonic, never zero, and read afresh on every call: the lease depends on that. */
    uint64_t (*now_us)(void *ctx);
    /* Seconds since 1970, only ever to show to people. */
    uint64_t (*wall_s)(void *ctx);
    /* Runs 'work' on another thread, then 'done' on the loop. Both always run; 'done' never before
     * this call has returned. */
    void (*offload)(void *ctx, runtime_fn *work, runtime_fn *done, void *arg);
};

static inline uint64_t runtime_now_us(const struct runtime *runtime)
{
    return runtime->now_us(runtime->ctx);
}

static inline void runtime_offload(const struct runtime *runtime, runtime_fn *work,
                                   runtime_fn *done, void *arg)
{
    runtime->offload(runtime->ctx, work, done, arg);
}

#endif
