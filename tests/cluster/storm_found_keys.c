/* A fabric that is partitioned already, and has no policy. Nobody may gain a key. */
#include "cluster/storm_part.h"

enum { SECRET_KEY = 0x8123 };

static bool is_insider(const struct sim_port *port)
{
    return port->node->index % 2 == 0;
}

static bool may_hold(void *ctx, const struct sim_port *port, uint16_t key)
{
    return key == MAD_PKEY_DEFAULT || (key == SECRET_KEY && is_insider(port)) ||
           (key == 0xFFFF && storm_is_member_port(ctx, port));
}

/* As another manager might have left it: all are limited, and half the hosts share a partition. */
static bool prepare(struct storm *storm, void *own)
{
    struct world *world = storm->world;
    (void)own;
    if (storm->owns_keys || storm_below(storm, 4) > 0) {
        return false;
    }
    storm->owns_keys = storm->starts_settled = true;
    for (size_t i = 0; i < sim_end_port_count(world->sim); i++) {
        struct sim_port *port = sim_end_port_at(world->sim, i);
        port->pkeys[0] = MAD_PKEY_DEFAULT;
        if (port->number != 0 && is_insider(port)) {
            port->pkeys[STORM_SECRET_INDEX] = SECRET_KEY;
        }
    }
    world->promises->may_hold = may_hold;
    world->promises->ctx = world;
    return true;
}

const struct storm_part storm_found_keys = {.name = "keys that were found", .prepare = prepare};
