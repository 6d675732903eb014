#include "ctl/ctl.h"

const struct ctl_command *const ctl_steering_commands[] = {NULL};
