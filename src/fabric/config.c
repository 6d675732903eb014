#include "fabric/config.h"

#include <stdio.h>

#include "fabric/fabric.h"

void fabric_hold_keys(struct fabric *fabric, const char *reason)
{
    struct fabric_hold *hold = table_put(&fabric->config.hold, 0, row_new(sizeof(*hold)));
    snprintf(hold->reason, sizeof(hold->reason), "%s", reason);
}
