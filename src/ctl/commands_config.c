#include "ctl/edit.h"

const struct ctl_command *const ctl_config_commands[] = {
    &ctl_partition, &ctl_qos,    &ctl_settings, &ctl_lid,
    &ctl_replace,   &ctl_import, &ctl_export,   NULL};
