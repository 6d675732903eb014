#include "fabric/port_rules.h"

unsigned fabric_rule(const struct fabric *fabric, uint64_t node_guid, unsigned number)
{
    const struct fabric_port_rule *rule =
        table_get(fabric->port_rules, fabric_port_key(node_guid, number));
    return rule != NULL ? rule->state : 0;
}

void fabric_set_rule(struct fabric *fabric, uint64_t node_guid, unsigned number, unsigned state)
{
    uint64_t id = fabric_port_key(node_guid, number);
    if (state == 0) {
        table_remove(&fabric->port_rules, id);
        return;
    }
    struct fabric_port_rule *rule = table_add(&fabric->port_rules, id, sizeof(*rule));
    rule->node_guid = node_guid;
    rule->number = (uint8_t)number;
    rule->state = (uint8_t)state;
}
