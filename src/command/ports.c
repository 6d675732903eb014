/* Disables and enables switches' ports, and releases them from quarantine. */
#include <errno.h>
#include <stdlib.h>

#include "base/log.h"
#include "command/control_commands.h"
#include "fabric/events.h"
#include "fabric/port_rules.h"
#include "routing/report.h"

int control_list_ports(struct command_run *run)
{
    static const char *const states[] = {"", "disabled", "being enabled", "in quarantine"};
    run->result = json_array();
    TABLE_FOREACH (struct fabric_port_rule, rule, run->state.port_rules) {
        const struct fabric_node *node = fabric_node(&run->state, rule->node_guid);
        char description[MAD_SMP_DATA_SIZE + 1];
        json_array_append_new(
            run->result,
            json_pack("{s:o, s:s, s:i, s:s}", "switch", json_sprintf(GUID_FMT, rule->node_guid),
                      "description", node != NULL ? fabric_describe(node, description) : "", "port",
                      rule->number, "state", states[rule->state % ARRAY_SIZE(states)]));
    }
    return 0;
}

/* A link that an operator has just disabled is in the state until the master has acted. */
static bool will_stay(const struct fabric *fabric, const struct fabric_port *port)
{
    return port->peer_guid != 0 &&
           fabric_rule(fabric, port->node_guid, port->number) != FABRIC_RULE_DISABLED &&
           fabric_rule(fabric, port->peer_guid, port->peer_port) != FABRIC_RULE_DISABLED;
}

/* Whether the far end of a link between switches can be reached without that link. */
static bool has_other_way(const struct fabric *fabric, const struct fabric_port *link)
{
    uint64_t *queue = xcalloc(table_count(fabric->nodes), sizeof(*queue));
    struct table *seen = NULL;
    size_t count = 0;
    table_put(&seen, queue[count++] = link->node_guid, row_new(0));
    for (size_t i = 0; i < count; i++) {
        const struct fabric_node *node = fabric_node(fabric, queue[i]);
        for (unsigned number = 1; fabric_is_switch(node) && number <= node->n_ports; number++) {
            const struct fabric_port *port = &node->ports[number];
            if (port != link && will_stay(fabric, port) &&
                table_get(seen, port->peer_guid) == NULL) {
                table_put(&seen, queue[count++] = port->peer_guid, row_new(0));
            }
        }
    }
    bool found = table_get(seen, link->peer_guid) != NULL;
    table_free(seen);
    free(queue);
    return found;
}

/* A port must stay within reach of whoever is master, or nobody could enable it again. */
static int check_disabling(struct command_run *run, const struct fabric_port *port)
{
    const struct fabric_port *peer = fabric_peer(&run->state, port);
    if (peer != NULL && table_get(run->state.members, peer->guid) != NULL) {
        return error_set(&run->error, -EPERM, "that port leads to a member of the cluster");
    }
    if (peer != NULL && !fabric_is_end_port(peer) && !has_other_way(&run->state, port)) {
        return error_set(&run->error, -EPERM,
                         "that link is the only way between two parts of the fabric");
    }
    return 0;
}

int control_rule_port(struct command_run *run)
{
    const char *action = "";
    const char *name = "";
    int number = 0;
    json_unpack((json_t *)run->request, "{s:s, s:s, s:i}", "action", &action, "switch", &name,
                "port", &number);
    const struct fabric_node *node = routing_find_switch(&run->state, name, 0, &run->error);
    if (node == NULL) {
        return -ENOENT;
    }
    if (number < 1 || number > node->n_ports) {
        return error_set(&run->error, -EINVAL, "that switch has ports 1 to %u", node->n_ports);
    }
    const struct fabric_port *port = &node->ports[number];
    unsigned rule = fabric_rule(&run->state, node->guid, number);
    if (strcmp(action, "disable") == 0) {
        if (check_disabling(run, port) < 0) {
            return -EPERM;
        }
        rule = FABRIC_RULE_DISABLED;
    } else if (strcmp(action, "enable") == 0 ||
               (strcmp(action, "release") == 0 && rule == FABRIC_RULE_QUARANTINED)) {
        rule = FABRIC_RULE_ENABLING;
    } else {
        return error_set(&run->error, -EINVAL, "that port is not in quarantine");
    }
    fabric_set_rule(&run->next, node->guid, number, rule);
    fabric_add_event(&run->next, run->now_s, "link", node->guid,
                     "an operator has %sd " GUID_FMT " port %d", action, node->guid, number);
    run->result = json_object();
    return 0;
}
