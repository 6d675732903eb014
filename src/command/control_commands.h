/* Operators' commands (command/command.h) on single ports and on the fabric's keys. */
#ifndef QSM_COMMAND_CONTROL_COMMANDS_H
#define QSM_COMMAND_CONTROL_COMMANDS_H

#include "command/command.h"

int control_list_ports(struct command_run *run);
/* Does the request's "action" (disable, enable or release) to its "switch" and "port". */
int control_rule_port(struct command_run *run);

/* Says which keys there are, and never what they are. */
int control_show_keys(struct command_run *run);
int control_set_keys(struct command_run *run);

#endif
