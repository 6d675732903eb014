#include "ctl/routes.h"

const struct ctl_command *const ctl_steering_commands[] = {&ctl_routes, &ctl_drain, &ctl_undrain,
                                                           NULL};
