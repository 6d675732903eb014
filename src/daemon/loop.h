/* The runtime on libuv, and a step function that runs after every turn of the loop. */
#ifndef QSM_DAEMON_LOOP_H
#define QSM_DAEMON_LOOP_H

#include <stdbool.h>
#include <uv.h>

#include "base/runtime.h"
#include "fabric/table.h"

struct loop {
    uv_loop_t uv;
    struct runtime runtime;
    uv_prepare_t prepare;
    uv_timer_t timer;
    uint64_t (*step)(void *arg); /* Returns when to be called again at the latest, or NEVER. */
    void *arg;
    uint64_t busy_us;          /* A clock that stands still while the loop sleeps. */
    uint64_t longest_pause_us; /* Of any one turn. */
    /* The same in the processor time of the loop's thread, which other programs do not stretch. */
    uint64_t worked_us, longest_work_us;
    struct table_litter litter;
};

void loop_init(struct loop *loop);
void loop_start_stepping(struct loop *loop, uint64_t (*step)(void *arg), void *arg);
void loop_stop_stepping(struct loop *loop);

/* Before stepping has begun: turns the loop once, waiting until 'until_us' at most. */
void loop_turn(struct loop *loop, uint64_t until_us);

/* Runs until every handle is closed and all work has come back, and closes the loop. */
void loop_run_out(struct loop *loop);

#endif
