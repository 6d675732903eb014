#include "ctl/ctl.h"

const struct ctl_command *const ctl_config_commands[] = {NULL};
