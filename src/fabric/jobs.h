/* Rows of the replicated state (fabric/fabric.h): the jobs that a scheduler has announced. */
#ifndef QSM_FABRIC_JOBS_H
#define QSM_FABRIC_JOBS_H

#include "fabric/fabric.h"

enum {
    FABRIC_MAX_JOBS = 16384,
    FABRIC_MAX_REPLACED = 8, /* Entries that may change for one step of a ring. */
    FABRIC_REPLACED_SIZE = 9,
};

/* Keyed by 'id', which rises with each job and is never 0. */
struct fabric_job {
    uint64_t id;
    uint64_t since_s, until_s; /* The latter is 0 if it has no lifetime. */
    uint32_t n_ports, n_rings;
    char name[FABRIC_NAME_SIZE];
};

/*
 * The step of a ring that leads to a port. Keyed by that port's GUID, so a port follows one job at
 * a time. The row outlives the job for as long as entries that were changed for it stand.
 */
struct fabric_job_port {
    uint64_t guid;
    uint64_t job;      /* It has ended if there is no such job. 0 once the master has seen that. */
    uint64_t sender;   /* The GUID of the port before it in the ring. */
    uint8_t is_routed; /* The master has chosen its way. */
    /* For each entry that was changed: the switch's GUID, big-endian, and its port before. */
    uint8_t replaced[FABRIC_MAX_REPLACED * FABRIC_REPLACED_SIZE];
};

/* As fabric_orders.needs_plan: nothing but the routes can be out of date. */
enum { FABRIC_NEEDS_ROUTES = 2 };

/* Asks the master for that part of a plan, or for a whole one if it has been asked for another. */
void fabric_order_part(struct fabric *fabric, uint8_t part);

/* Returns NULL if no job has that name. */
const struct fabric_job *fabric_job_named(const struct fabric *fabric, const char *name);

/* The running job that a port follows, or NULL. */
const struct fabric_job *fabric_job_of(const struct fabric *fabric, uint64_t port_guid);

/* Adds a job without ports. 'name' must fit. */
struct fabric_job *fabric_add_job(struct fabric *fabric, const char *name, uint64_t now_s);

/* Adds a ring of ports to a job. Returns how many of them stay with an earlier job. */
size_t fabric_add_ring(struct fabric *fabric, uint64_t job, const uint64_t *ports, size_t count);

/* Ends the jobs whose lifetime is over. Returns whether there were any. */
bool fabric_expire_jobs(struct fabric *fabric, uint64_t now_s);

#endif
