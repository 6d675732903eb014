/* The control socket's read-only commands on what hosts have registered and on paths: "groups",
 * "services", "subscriptions" and "path". Any member answers them, from its committed state. */
#ifndef QSM_DAEMON_SA_COMMANDS_H
#define QSM_DAEMON_SA_COMMANDS_H

#include "api/server.h"
#include "base/runtime.h"
#include "fabric/fabric.h"

enum { SA_COMMANDS_MAX_ROWS = 20000 }; /* A listing says how many more there are. */

struct sa_commands {
    const struct fabric *state;
    const struct runtime *runtime; /* Answers are built off the loop. */
};

/* 'commands' is borrowed for the life of the server. */
void sa_commands_register(struct api_server *server, struct sa_commands *commands);

#endif
