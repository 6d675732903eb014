/* What other commands need of those for tenants. */
#ifndef QSM_COMMAND_TENANTS_H
#define QSM_COMMAND_TENANTS_H

#include "command/command.h"

/* Puts a port in a tenant, or with a 'pkey' of zero in none, and has the answer wait for that. */
int tenants_place_port(struct command_run *run, uint64_t guid, uint16_t pkey);

/* The ports that a list of the request names, which must be hosts'. The caller frees the list. */
int tenants_find_ports(struct command_run *run, const char *argument, struct found_ports *ports);

#endif
