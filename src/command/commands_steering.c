#include "command/route_commands.h"

const struct command commands_steering[] = {
    {"routes_show", routes_show, false},
    {"routes_check", routes_check, false},
    {"routes_dump", routes_dump, false},
    {"routes_what_if", routes_what_if, false},
    {"routes_preview", routes_change, false},
    {"routes_change", routes_change, true},
    {0},
};
