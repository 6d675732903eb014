#include "routing/parallel.h"

#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

#include "base/util.h"

size_t parallel_width(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof(cores), &cores) != 0) {
        return PARALLEL_MAX; /* The machine has more cores than the set can hold. */
    }
    return MIN(CPU_COUNT(&cores), PARALLEL_MAX);
}

void parallel_run(void *(*work)(void *), void *items, size_t size, size_t count)
{
    pthread_t threads[PARALLEL_MAX];
    bool started[PARALLEL_MAX] = {false};
    assert(count <= PARALLEL_MAX);
    for (size_t i = 1; i < count; i++) {
        started[i] = pthread_create(&threads[i], NULL, work, (char *)items + i * size) == 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (started[i]) {
            pthread_join(threads[i], NULL);
        } else {
            work((char *)items + i * size);
        }
    }
}
