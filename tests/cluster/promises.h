/*
 * Checks the design's promises on every packet that a member sends and every Set that a device
 * applies, and counts the packets.
 */
#ifndef QSM_TESTS_PROMISES_H
#define QSM_TESTS_PROMISES_H

#include "cluster/world.h"

/* A test switches a check off when it breaks that promise itself, behind the manager's back. */
struct promises {
    bool lids_may_move;
    bool routes_may_loop;
    /* If not NULL, whether a port may be Active with that P_Key. */
    bool (*may_hold)(void *ctx, const struct sim_port *port, uint16_t key);
    /* If not NULL, whether an Active port may gain that key, or a port become Active with it. A
     * master without a quorum may know only a stale policy, and must give an Active port nothing.
     */
    bool (*may_gain)(void *ctx, const struct sim_port *port, uint16_t key, bool may_be_stale);
    void *ctx;

    /* Private. */
    struct table *lids; /* By port GUID: the LID that a master with a quorum gave it. */
    struct table *keys; /* By port GUID: its P_Key table after the last Set. */
    bool has_late_keys;
    uint64_t newest_term; /* In which a Set was sent. */
};

void promises_watch(struct world *world);
void promises_free(struct promises *promises);

/* For world.c. 'guid' is the node that the member says the packet is for. */
void promises_check_send(struct machine *machine, const struct mad_packet *packet, uint64_t guid);
/* The packet was checked in time, and will leave after a pause. */
void promises_excuse_late_packet(struct machine *machine, const struct mad_packet *packet);

#endif
