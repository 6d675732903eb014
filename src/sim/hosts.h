/*
 * Hosts that use the SA as Linux does. Each adapter port can run one, and none runs at first.
 *
 * A host caches the SM's address, and reads it again only on ClientReregister or a port event: the
 * port becomes Active, or its LID or P_Keys change. A new MasterSMLID is an event only on the few
 * adapters that lack ClientReregister. After an event the host asks for a path, joins IPoIB's
 * broadcast and all-hosts groups, and a second later asks for ClassPortInfo.
 *
 * It also asks for a path now and then, to another host or, after a failure, to itself. It is
 * unserved from first sending a query until it gets a right answer, while its port is Active.
 */
#ifndef QSM_SIM_HOSTS_H
#define QSM_SIM_HOSTS_H

#include "sim/sim.h"

enum { SIM_HOST_GROUPS = 2 };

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
    size_t active; /* Its port is Active. Only these count below. */
    size_t stale;  /* The SM's address that it holds is not its port's MasterSMLID. */
    size_t served; /* It has had a path since its last event, and its last query did not fail. */
    size_t joined; /* It has joined every group since its last event. */
    uint64_t reregistrations;
    struct sim_service paths, joins;
};

void sim_host_report(const struct sim_port *port, struct sim_host_report *report);
void sim_hosts_report(const struct sim *sim, struct sim_host_report *report);

/* The MLID that the SA has confirmed for a host's group (0 is broadcast), or 0. */
uint16_t sim_host_mlid(const struct sim_port *port, unsigned group);

#endif
