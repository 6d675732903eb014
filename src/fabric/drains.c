#include "fabric/drains.h"

#include "base/util.h"
#include "fabric/fabric.h"

enum fabric_engine fabric_engine(const struct fabric *fabric)
{
    const struct fabric_engine_choice *choice = table_get(fabric->engine, 0);
    return choice != NULL && fabric_engine_name(choice->engine) != NULL ? choice->engine
                                                                        : FABRIC_ENGINE_AUTO;
}

const char *fabric_engine_name(unsigned engine)
{
    static const char *const names[] = {"auto", "fat-tree", "weighted"};
    return engine < ARRAY_SIZE(names) ? names[engine] : NULL;
}

const struct fabric_drain *fabric_drain(const struct fabric *fabric, uint64_t guid, unsigned port)
{
    return table_get(fabric->drains, fabric_port_key(guid, port));
}

const struct fabric_drain *fabric_add_drain(struct fabric *fabric, uint64_t guid, unsigned port,
                                            uint64_t now_s)
{
    uint64_t turn = 0;
    TABLE_FOREACH (struct fabric_drain, other, fabric->drains) {
        turn = MAX(turn, other->turn + 1);
    }
    struct fabric_drain *drain =
        table_add(&fabric->drains, fabric_port_key(guid, port), sizeof(*drain));
    drain->guid = guid;
    drain->port = (uint8_t)port;
    drain->since_s = now_s;
    drain->turn = turn;
    return drain;
}

static bool is_honoured(const struct fabric *fabric, uint64_t guid, unsigned port)
{
    const struct fabric_drain *drain = fabric_drain(fabric, guid, port);
    return drain != NULL && !drain->in_use;
}

bool fabric_is_drained(const struct fabric *fabric, const struct fabric_port *port)
{
    return fabric->drains != NULL && (is_honoured(fabric, port->node_guid, 0) ||
                                      is_honoured(fabric, port->node_guid, port->number) ||
                                      is_honoured(fabric, port->peer_guid, 0) ||
                                      is_honoured(fabric, port->peer_guid, port->peer_port));
}
