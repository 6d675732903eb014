#include "daemon/command.h"

const struct command commands_config[] = {{0}};
