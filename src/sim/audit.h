/*
 * Whether a fabric is right, judged from its devices alone.
 *
 * An island is what working links and answering devices hold together. Each island that has a port
 * with IsSM is judged by itself. Other islands, mute devices and impostors are beyond any manager,
 * so their end ports are only counted.
 */
#ifndef QSM_SIM_AUDIT_H
#define QSM_SIM_AUDIT_H

#include "sim/hosts.h"

enum { SIM_ASK_US = 1000000 };

/* Forgets what managers have said, and sends SMInfo Gets to each port with IsSM, from that port and
 * with its M_Key. Advance the clock until sim_asking() is false, for SIM_ASK_US at most. */
void sim_ask_managers(struct sim *sim);
bool sim_asking(const struct sim *sim);
/* What the manager on 'port' answered, or NULL if it did not or has gone. */
const struct mad_sm_info *sim_manager_info(const struct sim_port *port);

struct sim_audit {
    bool ok;          /* There is a master, and every count of faults below is zero. */
    char reason[256]; /* The first fault found, or empty. */

    size_t islands, end_ports; /* Judged. */
    size_t unmanaged_ports;    /* End ports with a link that are not judged. */
    size_t managers, masters;
    const struct sim_port *master; /* That of the largest island with one, or NULL. */
    size_t multicast_groups;       /* MLIDs that a table or a host holds. */
    struct sim_host_report hosts;  /* For information: refused joins are no fault. */

    /* Faults. */
    size_t islands_without_one_master;
    size_t inactive_ports;   /* With a link, or an enhanced port 0, and not Active. */
    size_t mismatched_links; /* The ends differ in NeighborMTU or OperationalVLs. */
    size_t bad_lids;         /* End ports with no LID, or with another port's. */
    size_t wrong_sm_lids;    /* End ports whose MasterSMLID is not their master's LID. */
    size_t cut_off_from_sa;  /* End ports whose P_Keys do not let them query their master. */
    size_t stale_hosts;      /* Running hosts that hold another address than MasterSMLID. */
    size_t broken_routes;    /* Pairs of a switch and a LID that it cannot reach. */
    size_t credit_loops;     /* 1 if routes between hosts can deadlock on one virtual lane. */
    size_t multicast_loops;  /* MLIDs whose tables bring a packet to a switch twice. */
    size_t broken_groups;    /* MLIDs that do not connect the hosts whose joins were confirmed. */
};

/* Takes no simulated time. Managers' states are those of the last sim_ask_managers(). */
void sim_audit(const struct sim *sim, struct sim_audit *audit);

/* Only the check for credit loops, over the whole fabric: it can hold while tables are changing.
 * Unlike the audit, it leaves out the routes to ports that carry no data. */
bool sim_has_credit_loop(const struct sim *sim);

/* Returns a P_Key with which two end ports can exchange data both ways, through the tables and the
 * switches' enforcement, without its membership bit. Returns 0 if there is none. */
uint16_t sim_can_talk(const struct sim_port *a, const struct sim_port *b);

typedef void sim_reached_fn(void *ctx, struct sim_port *port);

/* Follows a packet from 'from' to 'mlid' through the tables, and calls 'reached' for each end port
 * that gets it. Returns false if it came to a switch twice, which it then does not follow again. */
bool sim_multicast(const struct sim_port *from, uint16_t mlid, sim_reached_fn *reached, void *ctx);

#endif
