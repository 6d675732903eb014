/* The help, made from the commands. The manual page and the completion are made from it in turn. */
#ifndef QSM_CTL_HELP_H
#define QSM_CTL_HELP_H

#include "ctl/ctl.h"

void help_print_all(const struct ctl_command *commands, size_t count);
/* For one command, or for all that begin with the same word. */
void help_print(const struct ctl_command *commands, size_t count);

#endif
