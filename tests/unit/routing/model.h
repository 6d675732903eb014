/* A test fabric as the manager's model, for what lies between that and the engine. */
#ifndef QSM_TESTS_ROUTING_MODEL_H
#define QSM_TESTS_ROUTING_MODEL_H

#include "net.h"
#include "routing/update.h"

/* The GUID of the net's switch 's'. */
#define MODEL_GUID(s) ((uint64_t)(s) + 1)

/* Takes 'net', whose switches and hosts must all be on. */
struct fabric model_new(struct net *net);

/* Adds a host at a free port, with the lowest free LID. */
void model_add_host(struct fabric *fabric, uint64_t guid, unsigned port);
/* Pulls a cable, and returns its near end as it was. */
struct fabric_port model_cut(struct fabric *fabric, uint64_t guid, unsigned port);
void model_restore(struct fabric *fabric, struct fabric_port near);
/* Returns the drain's ID. */
uint64_t model_drain(struct fabric *fabric, uint64_t guid, unsigned port);
/* Makes the tables look like a stranger's. */
void model_forget_memos(struct fabric *fabric);

/* Announces a ring of the hosts with these LIDs. Returns the job's ID. */
uint64_t model_start_job(struct fabric *fabric, const uint16_t *lids, size_t count);

struct installed {
    unsigned steps, blocks;
    unsigned paused; /* Pairs of hosts whose first hop had to be cleared. */
    unsigned cleared;
    uint64_t interrupted; /* By the engine's own account. */
    uint32_t max_load;
};

/* Routes and installs until nothing is unfinished, and has the witness verify every step. */
struct installed model_route(struct fabric *fabric, const char *anew);
/* The same, where only drains have changed. */
struct installed model_route_gently(struct fabric *fabric);
/* The same, and tenants count as jobs if their ports are as in 'earlier'. */
struct installed model_follow_tenants(struct fabric *fabric, const struct table *earlier);

/* The load of the cable at a port, in both directions; or with port 0, of all the switch's. */
uint32_t model_load(const struct fabric *fabric, uint64_t guid, unsigned port);
bool model_same_tables(const struct fabric *a, const struct fabric *b);
bool model_has_alarm(const struct fabric *fabric, const char *kind);
bool model_method_has(const struct fabric *fabric, const char *words);

#endif
