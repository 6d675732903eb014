/* A bounded queue in which ports take turns, so that one port's flood delays and drops only its own
 * requests. */
#ifndef QSM_SA_QUEUE_H
#define QSM_SA_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Lies inside whatever waits. */
struct sa_link {
    struct sa_link *prev, *next;
    size_t bytes; /* The memory that it takes. */
};

/* Starts zeroed but for the limit, and holds no memory while it is empty. */
struct sa_queue {
    size_t max_bytes;
    size_t count, bytes;
    struct sa_lane *lanes, *turns;
};

/* Returns false if there is no room. */
bool sa_queue_push(struct sa_queue *queue, uint64_t port_guid, struct sa_link *link);
/* Returns the oldest of the port whose turn it is, or NULL. */
struct sa_link *sa_queue_pop(struct sa_queue *queue);
void sa_queue_remove(struct sa_queue *queue, uint64_t port_guid, struct sa_link *link);

#endif
