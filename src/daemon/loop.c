#include "daemon/loop.h"

#include <malloc.h>
#include <stdlib.h>
#include <time.h>

#include "base/util.h"

enum { ROWS_FREED_PER_TURN = 1024 };

struct job {
    uv_work_t request;
    runtime_fn *work, *done;
    void *arg;
};

static uint64_t read_clock_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * US_PER_S + now.tv_nsec / 1000;
}

/* This clock counts the time that the machine is suspended, which the lease must. */
static uint64_t now_us(void *ctx)
{
    (void)ctx;
    return read_clock_us(CLOCK_BOOTTIME);
}

static uint64_t wall_s(void *ctx)
{
    (void)ctx;
    return time(NULL);
}

static void do_work(uv_work_t *request)
{
    struct job *job = CONTAINER_OF(request, struct job, request);
    job->work(job->arg);
}

static void finish_work(uv_work_t *request, int status)
{
    struct job *job = CONTAINER_OF(request, struct job, request);
    (void)status;
    job->done(job->arg);
    free(job);
}

static void offload(void *ctx, runtime_fn *work, runtime_fn *done, void *arg)
{
    struct job *job = xcalloc(1, sizeof(*job));
    job->work = work;
    job->done = done;
    job->arg = arg;
    uv_queue_work(&((struct loop *)ctx)->uv, &job->request, do_work, finish_work);
}

void loop_init(struct loop *loop)
{
    /* libraft's disk writes share the pool, and must not wait behind routing or a snapshot. */
    setenv("UV_THREADPOOL_SIZE", "16", 0);
    /* With an arena each, every thread would keep as much memory as the largest job has needed. */
    mallopt(M_ARENA_MAX, 2);
    /* Or one malloc() on the loop has to merge all the small blocks that a worker has freed. */
    mallopt(M_MXFAST, 0);
    /* Left alone, these rise with the largest block, and then its memory is never given back. A
     * listing or a snapshot that grew in the heap would leave holes there of its own size. */
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    *loop = (struct loop){.runtime = {loop, now_us, wall_s, offload}};
    uv_loop_init(&loop->uv);
    uv_loop_configure(&loop->uv, UV_METRICS_IDLE_TIME);
    uv_prepare_init(&loop->uv, &loop->prepare);
    uv_timer_init(&loop->uv, &loop->timer);
}

static void wake(uv_timer_t *timer)
{
    (void)timer;
}

static void wake_at(struct loop *loop, uint64_t due_us, uint64_t now)
{
    uv_update_time(&loop->uv);
    uv_timer_start(&loop->timer, wake, due_us > now ? (due_us - now) / US_PER_MS + 1 : 0, 0);
}

static void close_litter(void *litter)
{
    table_litter_close(litter);
}

/* The loop is often the last to hold an old state. */
static void clear_litter(struct loop *loop)
{
    if (loop->litter.count > 0) {
        offload(loop, close_litter, free, xmemdup(&loop->litter, sizeof(loop->litter)));
    }
    loop->litter = (struct table_litter){.allowance = ROWS_FREED_PER_TURN};
}

static void before_sleep(uv_prepare_t *prepare)
{
    struct loop *loop = CONTAINER_OF(prepare, struct loop, prepare);
    uint64_t due_us = loop->step(loop->arg);
    clear_litter(loop);
    uint64_t now = now_us(NULL);
    uint64_t busy_us = now - uv_metrics_idle_time(&loop->uv) / 1000;
    if (loop->busy_us != 0 && busy_us > loop->busy_us) {
        loop->longest_pause_us = MAX(loop->longest_pause_us, busy_us - loop->busy_us);
    }
    loop->busy_us = busy_us;
    uint64_t worked_us = read_clock_us(CLOCK_THREAD_CPUTIME_ID);
    if (loop->worked_us != 0) {
        loop->longest_work_us = MAX(loop->longest_work_us, worked_us - loop->worked_us);
    }
    loop->worked_us = worked_us;
    if (due_us != NEVER && uv_is_active((uv_handle_t *)prepare)) {
        wake_at(loop, due_us, now);
    }
}

void loop_turn(struct loop *loop, uint64_t until_us)
{
    wake_at(loop, until_us, now_us(NULL));
    /* If it is due before the loop sleeps, the repeat still ends that sleep. */
    uv_timer_set_repeat(&loop->timer, 1);
    uv_run(&loop->uv, UV_RUN_ONCE);
    uv_timer_stop(&loop->timer);
}

void loop_start_stepping(struct loop *loop, uint64_t (*step)(void *arg), void *arg)
{
    loop->step = step;
    loop->arg = arg;
    table_use_litter(&loop->litter);
    uv_prepare_start(&loop->prepare, before_sleep);
}

void loop_stop_stepping(struct loop *loop)
{
    table_use_litter(NULL);
    table_litter_close(&loop->litter);
    uv_close((uv_handle_t *)&loop->prepare, NULL);
    uv_close((uv_handle_t *)&loop->timer, NULL);
}

void loop_run_out(struct loop *loop)
{
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    uv_loop_close(&loop->uv);
}
