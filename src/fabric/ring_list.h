/* The ports of hosts that send round a ring. Where hosts have several, each rail is a ring. */
#ifndef QSM_FABRIC_RING_LIST_H
#define QSM_FABRIC_RING_LIST_H

#include "fabric/fabric.h"

/* Starts zeroed. */
struct ring_list {
    struct ring_place *places;
    size_t count, capacity;
    bool has_rails; /* Some host has several ports. */
};

/* Hosts come in the order of the ring. 'first' is the list's count before the port's host. */
void ring_list_add(struct ring_list *list, const struct fabric_port *port, size_t first);

/* Calls 'visit' with the GUIDs of each ring, even one of a single port. Nothing may be added later.
 */
void ring_list_each(struct ring_list *list,
                    void (*visit)(void *ctx, const uint64_t *ports, size_t count), void *ctx);

void ring_list_close(struct ring_list *list);

#endif
