#include "daemon/command.h"

const struct command commands_operations[] = {{0}};
