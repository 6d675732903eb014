/*
 * A kind of fault, or of user, and what must hold of it afterwards. Each stands in a storm_*.c of
 * its own, and in the table of storm.c.
 */
#ifndef QSM_TESTS_STORM_PART_H
#define QSM_TESTS_STORM_PART_H

#include "base/log.h"
#include "cluster/promises.h"

/* Drift is found by periodic checks, which take up to ten minutes to cover a fabric. */
enum { STORM_CALM_S = 700 };
/* Where some hosts have a key before the cluster starts, if the fabric came with partitions. */
enum { STORM_SECRET_INDEX = 3 };

struct storm {
    struct world *world;
    uint64_t seed;
    struct rng rng;
    bool starts_settled; /* No fault comes before the fabric is up. A part may insist on that. */
    bool owns_keys;      /* A part decides and checks the P_Keys, so no other may change them. */
    bool has_operator;   /* Any setting or policy may change. */
    bool was_degraded;   /* Some member has been a degraded master. */
    bool may_lose_registrations; /* The cluster's state has been lost, or ignored for a while. */
    unsigned n_unanswered;       /* Commands of the operator's. */
    bool may_drift; /* A device may differ from the state until a periodic check finds it. */
};

/* Any function may be NULL. 'own' is 'size' bytes that start as zeros, and outlive the world. */
struct storm_part {
    const char *name; /* Seeds what 'prepare' draws, so that no other part changes that. */
    size_t size;
    /* Before any member runs. Returns whether the part has a share in this storm. */
    bool (*prepare)(struct storm *storm, void *own);
    /* Before each fault, whoever's it is: starts what that should disturb. */
    void (*work)(struct storm *storm, void *own);
    /* One fault. The parts are drawn by their weights, of which the cluster and the fabric have 10
     * each. */
    unsigned weight;
    void (*strike)(struct storm *storm, void *own);
    /* Ends its faults. */
    void (*calm)(struct storm *storm, void *own);
    /* Once the world has settled. Reports with world_fail(). */
    void (*check)(struct storm *storm, void *own);
    /* Once the world has been freed. */
    void (*close)(void *own);
};

static inline uint64_t storm_below(struct storm *storm, uint64_t bound)
{
    return rng_below(&storm->rng, bound);
}

/* From 100 microseconds to several seconds, with short times as likely as long ones. */
uint64_t storm_some_time_us(struct storm *storm);
void storm_pass_time(struct storm *storm, uint64_t duration_us);

/* Ends every part's faults. */
void storm_calm(struct storm *storm);

/* Most often the master. It may be down. */
struct machine *storm_pick_machine(struct storm *storm);
/* Whether it can be sent a request. */
bool storm_is_awake(const struct machine *machine);
bool storm_is_member_port(const struct world *world, const struct sim_port *port);

#endif
