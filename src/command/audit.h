/*
 * The audit trail. An edit's entry commits with the edit. What changes no state (an order, an
 * export of keys, a failure) is reported by the member that was asked, with "audit-note".
 */
#ifndef QSM_COMMAND_AUDIT_H
#define QSM_COMMAND_AUDIT_H

#include "command/command.h"

/* Whether the run's request, whose command is known, belongs in the trail. */
bool audit_concerns(const struct command_run *run);

/* The entry's text (fabric/access.h), for the caller to free. 'failure' is NULL after success. */
char *audit_describe(const struct command_run *run, const char *failure);

/* For command_execute(): records an edit that has run, if it changes anything. */
void audit_add_edit(struct command_run *run);

#endif
