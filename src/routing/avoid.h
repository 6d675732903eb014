/* Keeps routes off cables and switches that work, as far as that leaves every host connected. */
#ifndef QSM_ROUTING_AVOID_H
#define QSM_ROUTING_AVOID_H

#include "routing/view.h"

struct avoidance {
    uint64_t guid;
    uint8_t port;       /* 0 for the whole switch. */
    uint16_t stranding; /* Set if it cannot be avoided: the LID of a host that needs it. */
};

/* Marks the view's links as drained, and as lifelines. Earlier entries take precedence. */
void routing_avoid(struct routing_view *view, struct avoidance *list, size_t count);

#endif
