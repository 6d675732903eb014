/* What tests read from the simulated devices, to compare before and after. */
#ifndef QSM_TESTS_LOOK_H
#define QSM_TESTS_LOOK_H

#include "check.h"
#include "cluster/promises.h"

/* A world whose members run and have settled, with its counts at zero. */
struct world *look_boot(const char *fabric);

/* Digests of every end port's LID, and of every switch's routes. */
uint64_t look_lids(const struct world *world);
uint64_t look_routes(const struct world *world);

struct sim_node *look_node(const struct world *world, const char *name);
struct sim_port *look_host(const struct world *world, const char *name);
/* The 'n'th port of that switch that leads to another switch. */
struct sim_port *look_trunk(const struct world *world, const char *name, unsigned n);

/* How many hosts' LIDs leave a switch by that port. */
size_t look_routes_through(const struct sim_port *port);

/* A running member other than 'member'. */
struct machine *look_other(struct machine *machine);
size_t look_count_masters(const struct world *world);

/* Whether the member's status has an alarm of that kind, whose text holds 'words'. */
bool look_has_alarm(const struct machine *machine, const char *kind, const char *words);

/* Runs a command that must succeed. Takes 'request'. */
void look_order(struct machine *machine, json_t *request);

#endif
