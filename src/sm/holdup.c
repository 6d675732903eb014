/* Names what a master's round is waiting for. */
#include "sm/holdup.h"

#include "sm/state.h"

struct holdup sm_holdup(const struct sm *sm)
{
    const struct master *master = sm->master;
    if (master == NULL) {
        return (struct holdup){HOLDUP_NONE, 0, NULL};
    }
    if (master->setback.text[0] != '\0') {
        return (struct holdup){HOLDUP_SETBACK, 0, master->setback.text};
    }
    if (master->state == PLANNING) {
        return (struct holdup){HOLDUP_PLAN, 0, NULL};
    }
    /* Behind a switch, a node that has yet to name itself is known only by that switch. */
    const struct request *oldest = master->state != IDLE ? queue_oldest(sm->queue) : NULL;
    for (const struct device *device = oldest != NULL ? master->devices : NULL; device != NULL;
         device = device->hh.next) {
        if (&device->path == oldest->path) {
            return (struct holdup){HOLDUP_DEVICE, oldest->guid != 0 ? oldest->guid : device->guid,
                                   sm->io.congested(sm->io.ctx)
                                       ? "whose answers may wait behind a flood of hosts' queries"
                                       : "which is slow to answer"};
        }
    }
    return (struct holdup){HOLDUP_NONE, 0, NULL};
}
