/*
 * Hosts that use the SA as Linux does. Each adapter port can run one, and none runs at first.
 *
 * A host caches the SM's address, and reads it again only at a port event. A query stays with the
 * address that it was first sent to, through all its tries and any event.
 *
 *   Event                                   IPoIB flushes              ClassPortInfo, 1 s later
 *   Active, a new LID, ClientReregister     yes                        yes
 *   SM_CHANGE                               no                         yes
 *   PKEY_CHANGE                             if its own key changed     no
 *
 * Only adapters that lack ClientReregister raise SM_CHANGE. After a flush, the host joins IPoIB's
 * broadcast and all-hosts groups, and asks for a path to each of its peers, which it then keeps.
 *
 * It also asks for a path now and then as rdma_cm does, to another host or, after a failure, to
 * itself. It is unserved from first sending a query until it gets a right answer, while its port is
 * Active.
 */
#ifndef QSM_SIM_HOSTS_H
#define QSM_SIM_HOSTS_H

#include "sim/sim.h"

enum { SIM_HOST_GROUPS = 2, SIM_HOST_PEERS = 3 };

/* Starts the host on an adapter's port afresh. Between path queries it waits about 'interval_us';
 * with NEVER it asks only after events. */
void sim_host_start(struct sim_port *port, uint64_t interval_us);
void sim_host_stop(struct sim_port *port);

/* The same for every cabled adapter port. */
void sim_hosts_start(struct sim *sim, uint64_t interval_us);
void sim_hosts_stop(struct sim *sim);

struct sim_service {
    uint64_t answered, refused, timed_out;
    uint64_t wrong;       /* Answered with a record that contradicts the query or the fabric. */
    uint64_t unserved_us; /* The present wait, or zero. */
    uint64_t longest_us;  /* The longest wait, the present one included. */
};

/* One host, or the sums and the longest waits of all. */
struct sim_host_report {
    size_t running;
    size_t active;      /* Its port is Active. Only these count below. */
    size_t stale;       /* The SM's address that it holds is not its port's MasterSMLID. */
    size_t served;      /* It has a path to each peer, and its last query did not fail. */
    size_t joined;      /* It has joined every group since its last flush. */
    size_t misdirected; /* It keeps a path to a LID that its peer no longer has. */
    uint64_t reregistrations, flushes;
    struct sim_service paths, joins;
};

void sim_host_report(const struct sim_port *port, struct sim_host_report *report);
void sim_hosts_report(const struct sim *sim, struct sim_host_report *report);

/* The MLID that the SA has confirmed for a host's group (0 is broadcast), or 0. */
uint16_t sim_host_mlid(const struct sim_port *port, unsigned group);

#endif
