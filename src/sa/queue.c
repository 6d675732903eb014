#include "sa/queue.h"

#include <assert.h>
#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

#include "base/util.h"
#include "sa/allowance.h"

/* What one port has waiting; never nothing. */
struct sa_lane {
    uint64_t port_guid;
    struct sa_link *links;
    size_t bytes;
    struct sa_lane *prev, *next;
    UT_hash_handle hh;
};

bool sa_queue_push(struct sa_queue *queue, uint64_t port_guid, struct sa_link *link)
{
    struct sa_lane *lane;
    HASH_FIND(hh, queue->lanes, &port_guid, sizeof(port_guid), lane);
    if (!sa_has_room(lane != NULL ? lane->bytes : 0, queue->bytes, queue->max_bytes)) {
        return false;
    }
    if (lane == NULL) {
        lane = xcalloc(1, sizeof(*lane));
        lane->port_guid = port_guid;
        HASH_ADD(hh, queue->lanes, port_guid, sizeof(port_guid), lane);
        DL_APPEND(queue->turns, lane);
    }
    DL_APPEND(lane->links, link);
    lane->bytes += link->bytes;
    queue->bytes += link->bytes;
    queue->count++;
    return true;
}

/* Returns whether the lane remains. */
static bool take(struct sa_queue *queue, struct sa_lane *lane, struct sa_link *link)
{
    DL_DELETE(lane->links, link);
    queue->count--;
    queue->bytes -= link->bytes;
    lane->bytes -= link->bytes;
    if (lane->links != NULL) {
        return true;
    }
    DL_DELETE(queue->turns, lane);
    HASH_DELETE(hh, queue->lanes, lane);
    free(lane);
    return false;
}

struct sa_link *sa_queue_pop(struct sa_queue *queue)
{
    struct sa_lane *lane = queue->turns;
    if (lane == NULL) {
        return NULL;
    }
    struct sa_link *link = lane->links;
    if (take(queue, lane, link)) {
        DL_DELETE(queue->turns, lane);
        DL_APPEND(queue->turns, lane);
    }
    return link;
}

void sa_queue_remove(struct sa_queue *queue, uint64_t port_guid, struct sa_link *link)
{
    struct sa_lane *lane;
    HASH_FIND(hh, queue->lanes, &port_guid, sizeof(port_guid), lane);
    assert(lane != NULL);
    take(queue, lane, link);
}
