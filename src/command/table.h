/* Every command, and the one way to run a query or an edit. */
#ifndef QSM_COMMAND_TABLE_H
#define QSM_COMMAND_TABLE_H

#include "command/command.h"

/* Every command in turn, and then NULL. */
const struct command *command_at(size_t index);
const struct command *command_find(const char *name);

/* Finds the request's command, and checks the caller's right and the arguments. */
int command_admit(struct command_run *run);

/* Runs a query or an edit that has been admitted, on any thread. Only an edit that is to be
 * committed leaves a 'next' that differs from 'state'. */
int command_execute(struct command_run *run);

/* Moves the outcome out of the run. */
struct command_answer command_answer(struct command_run *run, int rc);

#endif
