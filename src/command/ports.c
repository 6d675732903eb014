/* Disables and enables switches' ports, and releases them from quarantine. */
#include <stdlib.h>

#include "command/edit.h"
#include "fabric/links.h"
#include "fabric/port_rules.h"

static int list_ports(struct command_run *run)
{
    static const char *const states[] = {"", "disabled", "being enabled", "in quarantine"};
    run->result = json_array();
    TABLE_FOREACH (struct fabric_port_rule, rule, run->state.port_rules) {
        const struct fabric_node *node = fabric_node(&run->state, rule->node_guid);
        char description[MAD_SMP_DATA_SIZE + 1];
        json_array_append_new(
            run->result,
            json_pack("{s:o, s:s, s:i, s:s}", "switch", json_of_guid(rule->node_guid),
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
    table_mark(&seen, queue[count++] = link->node_guid);
    for (size_t i = 0; i < count; i++) {
        const struct fabric_node *node = fabric_node(fabric, queue[i]);
        for (unsigned number = 1; fabric_is_switch(node) && number <= node->n_ports; number++) {
            const struct fabric_port *port = &node->ports[number];
            if (port != link && will_stay(fabric, port) &&
                table_get(seen, port->peer_guid) == NULL) {
                table_mark(&seen, queue[count++] = port->peer_guid);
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

static void tell_of_disabling(struct command_run *run, const struct fabric_port *port)
{
    const struct fabric_port *peer = fabric_peer(&run->state, port);
    struct plain_name name = links_node_name(&run->state, port->node_guid);
    if (peer == NULL || !will_stay(&run->state, port)) {
        return;
    }
    struct plain_name peer_name = links_node_name(&run->state, peer->node_guid);
    command_say(run->notes, "This switches off the link from %s port %u to %s port %u.", name.text,
                port->number, peer_name.text, peer->number);
    if (fabric_is_end_port(peer)) {
        command_say(run->warnings, "%s port %u is cut off from the fabric until \"port enable\"",
                    peer_name.text, peer->number);
    }
}

/* The command's variant is the rule to set, or the one to end. */
static int rule_port(struct command_run *run)
{
    unsigned number = command_number(run, "port"), rule = run->command->variant;
    const struct fabric_node *node = command_switch(run, command_text(run, "switch"), number);
    if (node == NULL) {
        return -ENOENT;
    }
    if (rule == FABRIC_RULE_DISABLED && check_disabling(run, &node->ports[number]) < 0) {
        return -EPERM;
    }
    if (rule == FABRIC_RULE_QUARANTINED && fabric_rule(&run->state, node->guid, number) != rule) {
        return command_refuse(run, "that port is not in quarantine");
    }
    if (rule == FABRIC_RULE_DISABLED) {
        tell_of_disabling(run, &node->ports[number]);
    }
    fabric_set_rule(&run->next, node->guid, number,
                    rule == FABRIC_RULE_DISABLED ? rule : FABRIC_RULE_ENABLING);
    edit_add_event(run, "link", node->guid, "%sd " GUID_FMT " port %u",
                   strchr(run->command->name, ' ') + 1, node->guid, number);
    return 0;
}

static const struct listing rule_rows = {
    .fields = FIELDS({"switch"}, {"description"}, {"port"}, {"state"})};

#define SWITCH_PORT                                       \
    ARGUMENTS({"switch", ARG_SWITCH, ARG_WORD, "SWITCH"}, \
              {"port", ARG_NUMBER, ARG_WORD, "NUMBER", .min = 1, .max = MAD_MAX_PORTS})

const struct command ports_commands[] = {
    {"port list", "List switches' ports that are disabled or in quarantine", NULL, COMMAND_QUERY,
     RIGHT_READ, list_ports, COMMAND_ON_BACKUP, &rule_rows},
    {"port disable", "Move routes off a switch's port, and switch it off", SWITCH_PORT,
     COMMAND_EDIT, RIGHT_OPERATE, rule_port, .variant = FABRIC_RULE_DISABLED},
    {"port enable", "Switch a disabled port on", SWITCH_PORT, COMMAND_EDIT, RIGHT_OPERATE,
     rule_port, .variant = FABRIC_RULE_ENABLING},
    {"port release", "Use a link again that was flapping", SWITCH_PORT, COMMAND_EDIT, RIGHT_OPERATE,
     rule_port, .variant = FABRIC_RULE_QUARANTINED},
    {0},
};
