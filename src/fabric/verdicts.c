#include "fabric/verdicts.h"

struct fabric_cable fabric_cable(uint64_t guid, unsigned port, uint64_t peer_guid,
                                 unsigned peer_port)
{
    return guid < peer_guid || (guid == peer_guid && port < peer_port)
               ? (struct fabric_cable){guid, peer_guid, (uint8_t)port, (uint8_t)peer_port}
               : (struct fabric_cable){peer_guid, guid, (uint8_t)peer_port, (uint8_t)port};
}

struct fabric_cable fabric_cable_at(const struct fabric_port *port)
{
    return fabric_cable(port->node_guid, port->number, port->peer_guid, port->peer_port);
}

uint64_t fabric_cable_key(struct fabric_cable cable)
{
    return fabric_port_key(cable.guid, cable.port);
}

bool fabric_cable_equal(struct fabric_cable a, struct fabric_cable b)
{
    return a.guid == b.guid && a.port == b.port && a.peer_guid == b.peer_guid &&
           a.peer_port == b.peer_port;
}

const struct fabric_verdict *fabric_verdict(const struct fabric *fabric, struct fabric_cable cable)
{
    const struct fabric_verdict *verdict = table_get(fabric->verdicts, fabric_cable_key(cable));
    return verdict != NULL && fabric_cable_equal(verdict->cable, cable) ? verdict : NULL;
}

const struct fabric_drain *fabric_cable_drain(const struct fabric *fabric,
                                              struct fabric_cable cable)
{
    const struct fabric_drain *drain = fabric_drain(fabric, cable.guid, cable.port);
    return drain != NULL ? drain : fabric_drain(fabric, cable.peer_guid, cable.peer_port);
}

static uint32_t given_or(uint32_t given, uint32_t usual)
{
    return given != 0 ? given : usual;
}

struct fabric_cable_settings fabric_cable_settings(const struct fabric *fabric)
{
    struct fabric_cable_settings settings = fabric_settings(fabric)->cables;
    settings.errors_10min = given_or(settings.errors_10min, 100);
    settings.errors_day = given_or(settings.errors_day, 1000);
    settings.drops_10min = given_or(settings.drops_10min, 3);
    settings.drops_day = given_or(settings.drops_day, 5);
    settings.drain_limit = given_or(settings.drain_limit, 10);
    settings.clean_minutes = given_or(settings.clean_minutes, 60);
    return settings;
}

struct fabric_verdict_counts fabric_count_verdicts(const struct fabric *fabric)
{
    struct fabric_verdict_counts counts = {0};
    TABLE_FOREACH (struct fabric_verdict, verdict, fabric->verdicts) {
        if (verdict->action != FABRIC_CLEARED) {
            counts.failing++;
            counts.drained += verdict->action == FABRIC_DRAINED;
            counts.drops += verdict->drops;
        }
    }
    return counts;
}
