/* For tests of what hosts notice of a takeover. */
#ifndef QSM_TESTS_HOSTS_H
#define QSM_TESTS_HOSTS_H

#include "cluster/world.h"

/* Requests, for world_call() and the like. The first is for the member that is master. */
json_t *hosts_probe_request(const struct machine *master, bool start);
json_t *hosts_floating_request(const char *value);

/* Has the master probe its hosts as a drill does, and waits for the end. */
void hosts_probe(struct world *world);

/* Before any member runs: takes IPoIB from the members' ports. */
void hosts_clear_members(struct world *world);

/* What all hosts have noticed so far. */
struct sim_host_report hosts_report(const struct world *world);
/* The queries and joins among that which have failed. */
uint64_t hosts_failures(const struct world *world);

enum ending { ENDING_HANDOVER, ENDING_HANG, ENDING_POWER, ENDINGS };

/* Ends the master's mastership that way, and returns it once a successor has taken over. */
struct machine *hosts_end_master(struct world *world, enum ending ending);

#endif
