/*
 * An operator who moves hosts between partitions, through the cluster or through a foreign manager,
 * and who restores old backups. No Set of the cluster's may give a host access that the operator
 * last forbade, or take from a running host any that nobody took away.
 */
#ifndef QSM_TESTS_TENANCY_H
#define QSM_TESTS_TENANCY_H

#include "cluster/promises.h"
#include "store/backup.h"

/* Three partitions from that key on, and then the default one. */
enum { TENANCY_FIRST_KEY = 0x10, TENANCY_DEFAULT = 3, TENANCY_KEYS, TENANCY_MAX_HOSTS = 128 };

struct tenancy {
    struct world *world;
    size_t count;
    struct tenancy_host {
        struct sim_port *port;
        uint64_t guid; /* Its own, whatever a fault gives it. */
        bool is_member;
        /* Each is a key as it belongs in a table, or zero. */
        uint16_t wish[TENANCY_KEYS];
        uint16_t former[TENANCY_KEYS]; /* Still right while a change is under way. */
        uint16_t had[TENANCY_KEYS];    /* After the last Set. */
    } hosts[TENANCY_MAX_HOSTS];
    struct backup saved, restored;
};

/* Wishes for an open fabric. The tenancy must outlive the world. */
void tenancy_init(struct tenancy *tenancy, struct world *world);
void tenancy_close(struct tenancy *tenancy);

struct tenancy_host *tenancy_host(struct tenancy *tenancy, const struct sim_port *port);
uint16_t tenancy_pkey(unsigned partition);
/* What the host and its switch port together let it use. */
uint16_t tenancy_access(const struct sim_port *port, unsigned partition);

/* Random wishes. With 'is_closed', only members are full members of the default partition. */
void tenancy_draw(struct tenancy *tenancy, struct rng *rng, bool is_closed);
/* The wishes, as a request for "partition apply". */
json_t *tenancy_request(const struct tenancy *tenancy);
/* Runs an edit that leads to the wishes, and waits for the fabric. Takes 'request'. */
void tenancy_order(struct tenancy *tenancy, json_t *request);
/* Does what a master with that LID would do with the wishes. */
void tenancy_act_as(struct tenancy *tenancy, uint16_t lid);
/* Fails the world unless every running host has just what is wished. */
void tenancy_check(struct tenancy *tenancy);

void tenancy_save(struct tenancy *tenancy);
/* Wipes every member, and starts them all from what was saved. */
void tenancy_restore(struct tenancy *tenancy);

#endif
