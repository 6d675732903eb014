#include "daemon/command.h"

const struct command commands_steering[] = {{0}};
