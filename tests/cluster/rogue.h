/* A manager that a tenant runs on a simulated host. It knows only its own port's M_Key. */
#ifndef QSM_TESTS_ROGUE_H
#define QSM_TESTS_ROGUE_H

#include "cluster/world.h"

struct rogue {
    struct world *world;
    struct sim_port *port;
    struct sim_client *client; /* NULL while it does not run. */
    struct mad_sm_info info;   /* What it says of itself. */
    unsigned n_handovers;      /* That it was sent. Each makes it master. */
    unsigned n_obeyed;         /* Its Sets that were accepted. */
    unsigned n_leaks;          /* Packets that brought it another port's M_Key. */
    uint64_t tid;
};

/* With priority 15 and the default SM_Key. */
void rogue_start(struct rogue *rogue, struct world *world, struct sim_port *port, unsigned state);
void rogue_stop(struct rogue *rogue);

/* Tries to make that end port a full member of the default partition. */
void rogue_open_port(struct rogue *rogue, const struct sim_port *port);
/* Sends the manager on that port a Set of SMInfo, as a master would. */
void rogue_command(struct rogue *rogue, const struct sim_port *port, enum mad_sm_command command);
/* Sends its master a trap in another port's name. */
void rogue_forge_trap(struct rogue *rogue, const struct sim_port *issuer);

#endif
