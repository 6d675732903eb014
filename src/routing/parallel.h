/* Runs independent pieces of one computation side by side. */
#ifndef QSM_ROUTING_PARALLEL_H
#define QSM_ROUTING_PARALLEL_H

#include <stddef.h>

enum { PARALLEL_MAX = 8 };

/* The cores that the calling thread may use, from 1 to PARALLEL_MAX. No result may depend on it. */
size_t parallel_width(void);

/* Calls 'work' on each of up to PARALLEL_MAX 'items' of 'size' bytes, and waits for all. */
void parallel_run(void *(*work)(void *), void *items, size_t size, size_t count);

#endif
