/* Operators' commands on routes (command/command.h). docs/routing.md describes them. */
#ifndef QSM_COMMAND_ROUTE_COMMANDS_H
#define QSM_COMMAND_ROUTE_COMMANDS_H

#include "command/command.h"

/* Queries. A switch is a request's "switch", and a cable has a "port" too. */
int routes_show(struct command_run *run);
int routes_check(struct command_run *run); /* Of the request's "tables", if it has any. */
int routes_dump(struct command_run *run);
int routes_what_if(struct command_run *run);

/* Does the request's "action", and reports the change. As a query, it is the preview. */
int routes_change(struct command_run *run);

/* Fails while the master has made no routes. */
int routes_require(struct command_run *run);

#endif
