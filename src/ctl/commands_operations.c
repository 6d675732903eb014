#include "ctl/ctl.h"

const struct ctl_command *const ctl_operations_commands[] = {NULL};
