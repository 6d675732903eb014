/* A host's program that registers services, subscriptions, aliases and groups, and remembers which
 * were confirmed. */
#ifndef QSM_TESTS_REGISTRAR_H
#define QSM_TESTS_REGISTRAR_H

#include "cluster/world.h"

enum { REGISTRAR_MAX = 16 };
enum registration {
    REGISTER_SERVICE,
    REGISTER_SUBSCRIPTION,
    REGISTER_ALIAS,
    REGISTER_GROUP,
    REGISTER_KINDS
};

struct registrar {
    struct world *world;
    struct sim_port *port;
    struct sim_client *client;
    size_t count;
    enum registration kinds[REGISTRAR_MAX];
    bool confirmed[REGISTRAR_MAX];
};

void registrar_init(struct registrar *registrar, struct world *world, struct sim_port *port);

/* Sends one more request to the port's master, with the kernel's retries. */
void registrar_add(struct registrar *registrar, enum registration kind);

/* Sends each request again, or with 'ends' one that takes it back. That one then counts as lost. */
void registrar_ask_all(struct registrar *registrar, bool ends);

size_t registrar_count_confirmed(const struct registrar *registrar);
/* How many that were confirmed are not in 'state'. */
size_t registrar_count_lost(const struct registrar *registrar, const struct fabric *state);

#endif
