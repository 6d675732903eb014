/*
 * Turns what a survey found into what the fabric should be: LIDs, P_Keys, routes and multicast
 * trees. A plan owns all that it touches, so it runs off the loop.
 */
#ifndef QSM_SM_PLAN_H
#define QSM_SM_PLAN_H

#include "base/error.h"
#include "routing/routing.h"
#include "sm/round.h"

struct place {
    uint64_t node_guid;
    uint8_t number;
};

struct plan {
    struct master *master; /* Only for the loop. NULL once nobody waits for the result. */

    struct fabric before;             /* The state that the survey began from. */
    struct fabric draft;              /* The survey's result, and then the plan's. */
    struct fabric surveyed, recorded; /* Only for a scout: see sm/shadow.h. */
    struct table *findings;
    struct table *to_reregister, *witnessed; /* See struct master. The plan adds to them. */
    struct table *to_tell, *strays;          /* With 'announces', see struct announcement. */
    bool announces;
    struct place own;
    uint64_t *switches; /* Those reached, and mute ones that stay. Sorted by the plan. */
    size_t n_switches;
    bool full;     /* Somebody else may have been master, so ports that are running are right. */
    bool degraded; /* There is no quorum, and the replica may be behind. Implies 'full' at first. */
    bool after_rival;    /* A foreign manager has been master since our last plan. */
    bool after_intruder; /* Only one that was not allowed has. Implies the next. */
    bool after_degraded; /* Running ports may have LIDs from a degraded master, which give way. */
    bool forgets_unreachable; /* Ports that went out of reach have had long enough to return. */
    bool wake_all;            /* Every end port must register again. */
    bool memberships_changed;
    int lmc;
    uint64_t now_s;
    struct routing_ledger *ledger; /* The master's, for as long as the plan runs. */
    struct ring_review review;     /* Likewise. */
    bool is_routine;               /* No edit and no work has asked for this round. */

    struct place *end_ports; /* Nearest first, and those of one switch together. */
    size_t n_end_ports, end_ports_capacity;

    int rc;
    struct error error;
    size_t without_lid;
    bool touches_ports; /* Some port may need a Set. */
};

void plan_make(struct plan *plan);
void plan_free(struct plan *plan);

/* The steps of a plan, in their order. */

/* Drops what is no longer connected to our port, and lists the end ports. */
void plan_prune(struct plan *plan);
/* Takes out the cables that an enforced cabling plan lacks. */
void plan_cabling(struct plan *plan);
void plan_settings(struct plan *plan);
void plan_pkeys(struct plan *plan);
void plan_lids(struct plan *plan);
void plan_guard(struct plan *plan);
/* Returns whether a LID has moved. */
bool plan_floating(struct plan *plan);
void plan_hosts(struct plan *plan);
int plan_routes(struct plan *plan);
/* Only if nothing else has changed the routes. */
int plan_tenant_rings(struct plan *plan);
void plan_trees(struct plan *plan);
/* Records what came and went. */
void plan_events(struct plan *plan);

/* For the steps. */

/* The index of a GUID in 'switches', or SIZE_MAX. */
size_t plan_switch_index(const struct plan *plan, uint64_t guid);
const struct fabric_port *plan_end_port(const struct plan *plan, size_t index);
/* What this round read of a port, or NULL. */
const struct finding *plan_finding(const struct plan *plan, const struct fabric_port *port);

#endif
