#include "fabric/obstacles.h"

static const char *const kinds[] = {OBSTACLE_PLANES, OBSTACLE_VIRTUAL_PORTS,
                                    OBSTACLE_ADAPTIVE_ROUTING};

bool fabric_is_obstacle(const char *kind)
{
    bool found = false;
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        found |= strcmp(kind, kinds[i]) == 0;
    }
    return found;
}

const struct fabric_alarm *fabric_obstacle(const struct fabric *fabric, size_t n)
{
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        TABLE_FOREACH (struct fabric_alarm, alarm, fabric->alarms) {
            if (strcmp(alarm->kind, kinds[i]) == 0 && n-- == 0) {
                return alarm;
            }
        }
    }
    return NULL;
}
