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
    bool swaps_devices; /* A place in the fabric may show another GUID from one moment to the next.
                         */
    /* If not NULL, whether a port may be Active with that P_Key. */
    bool (*may_hold)(void *ctx, const struct sim_port *port, uint16_t key);
    /* If not NULL, whether an Active port may gain that key, or a port become Active with it. A
     * master without a quorum may know only a stale policy, and must give an Active port nothing.
     */
    bool (*may_gain)(void *ctx, const struct sim_port *port, uint16_t key, bool may_be_stale);
    /* If not NULL, hears of each Set that may change what an Active host has access to. */
    void (*check_access)(void *ctx, const struct sim_port *host, bool activates);
    void *ctx;

    /* Private. */
    struct table *lids; /* By port GUID: the LID that a master with a quorum gave it. */
    struct table *keys; /* By port GUID: its P_Key table after the last Set. */
    bool has_late_keys;
    uint64_t degraded_set_us; /* When a degraded master last wrote, or zero. */
    uint64_t newest_term;     /* In which a Set was sent. */
};

/* Each stands in a promise_*.c of its own, and in the table of promises.c. Either may be NULL. */
struct promise_check {
    /* A member sends a Get or a Set, which it says is for the node 'guid'. */
    void (*sent)(struct machine *machine, uint64_t guid, const struct mad_smp *smp);
    /* See struct sim_observer. */
    void (*applied)(struct world *world, const struct sim_port *from, const struct sim_port *to,
                    const struct mad_smp *set);
};

/* Whether the sender of a Set that arrives now is surely a degraded master, and whether it may have
 * been one. */
bool promises_is_degraded(const struct world *world, const struct sim_port *from);
bool promises_may_be_degraded(const struct world *world, const struct sim_port *from);
/* Whether the Set makes a port Active. */
bool promises_activates(const struct mad_smp *set);

void promises_watch(struct world *world);
void promises_free(struct promises *promises);

/* For machine.c. 'guid' is the node that the member says the packet is for. */
void promises_check_send(struct machine *machine, const struct mad_packet *packet, uint64_t guid);
/* The packet was checked in time, and will leave after a pause. */
void promises_excuse_late_packet(struct machine *machine, const struct mad_packet *packet);

#endif
