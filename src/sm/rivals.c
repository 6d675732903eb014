#include "sm/rivals.h"

void rivals_forget(struct rivals *rivals, uint64_t port_guid)
{
    for (size_t i = 0; i < rivals->count; i++) {
        if (rivals->infos[i].guid == port_guid) {
            rivals->count--;
            rivals->infos[i] = rivals->infos[rivals->count];
            rivals->lanes[i] = rivals->lanes[rivals->count];
            return;
        }
    }
}

void rivals_note(struct rivals *rivals, uint64_t port_guid, const struct mad_sm_info *info,
                 const struct request *request)
{
    rivals_forget(rivals, port_guid);
    if (info->guid != port_guid) {
        return;
    }
    if (rivals->count == SM_MAX_FOREIGN) {
        if (info->state != MAD_SM_MASTER) {
            return;
        }
        rivals->count--; /* A master matters more than any other. */
    }
    struct lane *lane = &rivals->lanes[rivals->count];
    rivals->infos[rivals->count++] = *info;
    *lane = (struct lane){.hops = request->lane->hops};
    memcpy(lane->path, request->lane->path, sizeof(lane->path));
    if (request->exit != 0) {
        lane->path[++lane->hops] = request->exit;
    }
}

int rivals_master(const struct rivals *rivals)
{
    for (size_t i = 0; i < rivals->count; i++) {
        if (rivals->infos[i].state == MAD_SM_MASTER) {
            return (int)i;
        }
    }
    return -1;
}
