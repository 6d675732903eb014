/* Whatever weakens the isolation of hosts that partitions keep apart. */
#include "fabric/guard.h"
#include "fabric/keys.h"
#include "fabric/links.h"
#include "view/doctor.h"

size_t isolation_ports_behind(const struct fabric *fabric, const struct fabric_port **example)
{
    const struct fabric_secrets *secrets = table_get(fabric->secrets, 0);
    bool is_per_port = guard_wants_keys(fabric);
    size_t count = 0;
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        const struct fabric_port *port = fabric_port_at(fabric, address);
        if (port == NULL || (is_per_port ? port->info.m_key == guard_port_key(fabric, port->guid)
                                         : secrets == NULL || !secrets->sets_m_key ||
                                               port->info.m_key == secrets->m_key)) {
            continue;
        }
        if (count++ == 0 && example != NULL) {
            *example = port;
        }
    }
    return count;
}

static void examine_keys(json_t *findings, const struct fabric *fabric, enum guard_state state)
{
    static const char *const advice[GUARD_ON + 1] = {
        [GUARD_OLD_FORMAT] = "Finish the upgrade with \"qsmctl upgrade --confirm\".",
        [GUARD_OFF] = "Unless you trust every host's root, run \"qsmctl keys --guard on\".",
        [GUARD_SHARED_KEY] = "Give each port its own with \"qsmctl keys --guard on\".",
        [GUARD_WAITING] = "Stop it once you trust qsm. The ports then get their keys.",
        [GUARD_LEVEL_0] = "Run \"qsmctl keys --protection 1\".",
    };
    const struct fabric_port *port = NULL;
    if (state == GUARD_WAITING) {
        const struct fabric_address *address =
            fabric_address(fabric, guard_keyless_manager(fabric));
        doctor_find(findings, "unguarded", advice[state], "%s (it runs on %s)",
                    guard_state_text(state),
                    links_node_name(fabric, address != NULL ? address->node_guid : 0).text);
    } else if (advice[state] != NULL) {
        doctor_find(findings, "unguarded", advice[state], "%s", guard_state_text(state));
    }
    size_t count = state == GUARD_ON ? isolation_ports_behind(fabric, &port) : 0;
    if (port != NULL) {
        doctor_find(
            findings, "m_key_missing",
            "If this lasts, see the alarms. A device that keeps no M_Key is open to any host.",
            "%zu ports are unguarded, since they lack their M_Keys: one is on %s", count,
            links_node_name(fabric, port->node_guid).text);
    }
}

/* The first port of a switch that lets a host send or receive with any P_Key, or zero. */
static unsigned find_lax_port(const struct fabric *fabric, const struct fabric_node *node)
{
    for (unsigned i = 1; fabric_is_switch(node) && i <= node->n_ports; i++) {
        const struct fabric_port *port = &node->ports[i], *peer = fabric_peer(fabric, port);
        if (peer != NULL && fabric_is_end_port(peer) && port->info.state == MAD_PORT_ACTIVE &&
            table_get(fabric->members, peer->guid) == NULL &&
            !(port->info.enforce_inbound && port->info.enforce_outbound)) {
            return i;
        }
    }
    return 0;
}

static void examine_enforcement(json_t *findings, const struct fabric *fabric)
{
    static const char *const words[] = {"off", "in", "out"};
    unsigned enforcement = fabric_settings(fabric)->enforcement;
    if (enforcement < ARRAY_SIZE(words)) {
        doctor_find(findings, "not_enforced", "Run \"qsmctl settings set part_enforce both\".",
                    "part_enforce is %s, so switches do not fully hold hosts to their partitions",
                    words[enforcement]);
        return;
    }
    size_t count = 0;
    TABLE_FOREACH (struct fabric_node, node, fabric->nodes) {
        const struct mad_switch_info *able = &node->switch_info;
        unsigned number = find_lax_port(fabric, node);
        bool is_able =
            able->enforcement_cap > 0 && able->can_enforce_inbound && able->can_enforce_outbound;
        if (number != 0 && ++count <= DOCTOR_MAX_PER_KIND) {
            doctor_find(findings, "not_enforced",
                        is_able ? "If this lasts, see the alarms, or apply a partition policy."
                                : "Put only hosts that you trust behind that switch.",
                        "the switch %s %s enforce partitions, as on port %u",
                        links_node_name(fabric, node->guid).text, is_able ? "does not" : "cannot",
                        number);
        }
    }
    if (count > DOCTOR_MAX_PER_KIND) {
        doctor_find(findings, "not_enforced", "Put only hosts that you trust behind them.",
                    "%zu more switches do not enforce partitions", count - DOCTOR_MAX_PER_KIND);
    }
}

void isolation_examine(json_t *findings, const struct fabric *fabric)
{
    enum guard_state state = guard_state(fabric);
    if (state != GUARD_OPEN && fabric_orders(fabric)->mode == FABRIC_COMPETING) {
        examine_keys(findings, fabric, state);
        examine_enforcement(findings, fabric);
    }
}
