/*
 * The wanted P_Key tables, until there is a partition policy.
 *
 * On a fabric without partitions every port is a full member of the default one. On a fabric that
 * came with partitions, the tables that were found are the wanted ones, and a port that nobody has
 * configured gets no more than limited membership of the default partition.
 */
#include "sm/plan_pkeys.h"

#include "policy/grants.h"

enum { FULL_DEFAULT = MAD_PKEY_FULL | MAD_PKEY_DEFAULT };

struct fabric_pkeys *plan_new_keys(uint64_t guid, struct fabric_keys keys, bool inbound,
                                   bool outbound)
{
    size_t size = keys.count * sizeof(keys.keys[0]);
    struct fabric_pkeys *row = row_new(offsetof(struct fabric_pkeys, keys) + size);
    row->guid = guid;
    row->enforce_inbound = inbound;
    row->enforce_outbound = outbound;
    memcpy(row->keys, keys.keys, size);
    return row;
}

static void put_keys(struct table **table, uint64_t guid, struct fabric_keys keys, bool inbound,
                     bool outbound)
{
    if (keys.count == 1 && keys.keys[0] == FULL_DEFAULT && !inbound && !outbound) {
        table_remove(table, guid);
        return;
    }
    table_put(table, guid, plan_new_keys(guid, keys, inbound, outbound));
}

/* The switch port in front of an end port, or NULL. */
static const struct fabric_port *facing_port(const struct plan *plan,
                                             const struct fabric_port *port)
{
    const struct fabric_port *peer = fabric_peer(&plan->draft, port);
    return peer != NULL && fabric_is_switch(fabric_node_of(peer)) ? peer : NULL;
}

static struct fabric_keys found_keys(const struct finding *finding)
{
    return (struct fabric_keys){finding->keys, finding->n_keys};
}

/* A LID may have been reserved for a port that was never seen. */
static bool is_new(const struct plan *plan, const struct fabric_port *port)
{
    const struct fabric_address *address = fabric_address(&plan->before, port->guid);
    return address == NULL || address->node_guid == 0;
}

/* Whether a port's table is the work of another manager, and so says what the site wants. */
static bool is_adopted(const struct plan *plan, const struct fabric_port *port,
                       const struct finding *finding)
{
    if (finding->running) {
        /* What a degraded master kept from a port is not the site's wish. */
        return (plan->full && !plan->after_degraded) || plan->degraded || is_new(plan, port);
    }
    const struct fabric_subnet *settings = fabric_subnet(&plan->before);
    return (settings == NULL || !settings->planned) &&
           fabric_keys_have_partitions(found_keys(finding));
}

static void adopt(struct plan *plan, const struct fabric_port *port, const struct finding *finding)
{
    const struct fabric_port *facing = facing_port(plan, port);
    put_keys(&plan->draft.pkeys, port->guid, found_keys(finding), false, false);
    if (facing != NULL && finding->has_switch_keys) {
        put_keys(&plan->draft.switch_pkeys, port->guid,
                 (struct fabric_keys){finding->keys + finding->n_keys, finding->n_switch_keys},
                 facing->info.enforce_inbound, facing->info.enforce_outbound);
    }
    bool partitioned = fabric_keys_have_partitions(found_keys(finding)) ||
                       (finding->n_keys == 0 && fabric_node_of(port)->partition_cap > 0);
    if (partitioned && !fabric_subnet(&plan->draft)->partitioned) {
        struct fabric_subnet *settings = table_edit(&plan->draft.subnet, 0);
        settings->partitioned = true;
    }
}

static void limit(struct plan *plan, const struct fabric_port *port)
{
    static const uint16_t limited = MAD_PKEY_DEFAULT;
    put_keys(&plan->draft.pkeys, port->guid, (struct fabric_keys){&limited, 1}, false, false);
    if (port->number != 0) {
        put_keys(&plan->draft.switch_pkeys, port->guid, (struct fabric_keys){&limited, 1}, true,
                 true);
    }
}

/* Gives a table the full default key, at the index where it has the limited one if it has. */
static void make_full(struct table **table, uint64_t guid)
{
    const struct fabric_pkeys *row = table_get(*table, guid);
    struct fabric_keys old = fabric_keys(row);
    size_t index = old.count;
    for (size_t i = old.count; i-- > 0;) {
        if (old.keys[i] == FULL_DEFAULT) {
            return;
        }
        bool found = index < old.count && old.keys[index] == MAD_PKEY_DEFAULT;
        index = old.keys[i] == MAD_PKEY_DEFAULT || (old.keys[i] == 0 && !found) ? i : index;
    }
    uint16_t keys[old.count + 1];
    memcpy(keys, old.keys, old.count * sizeof(keys[0]));
    keys[index] = FULL_DEFAULT;
    put_keys(table, guid, (struct fabric_keys){keys, MAX(old.count, index + 1)},
             row->enforce_inbound, row->enforce_outbound);
}

/* A degraded master's replica may lack the edit that took a key from a port. Only a running port
 * proves otherwise: the switch port of a host that was off has not followed edits either. */
static void witness(struct plan *plan)
{
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        const struct finding *finding = plan_finding(plan, port);
        if (finding != NULL && finding->running) {
            table_put(&plan->witnessed, port->guid,
                      plan_new_keys(port->guid, found_keys(finding), false, false));
        }
    }
}

bool plan_lacks_witness(const struct plan *plan, const struct fabric_port *port)
{
    return plan->degraded && plan_finding(plan, port) != NULL &&
           table_get(plan->witnessed, port->guid) == NULL;
}

void plan_pkeys(struct plan *plan)
{
    if (plan->degraded) {
        witness(plan);
    }
    if (grants_exist(&plan->draft)) {
        plan_policy(plan);
        return;
    }
    plan_settle_hold(plan, 0); /* Running ports keep what they have anyway. */
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        const struct finding *finding = plan_finding(plan, port);
        if (finding != NULL && is_adopted(plan, port, finding)) {
            adopt(plan, port, finding);
        }
    }
    for (size_t i = 0; fabric_subnet(&plan->draft)->partitioned && i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        const struct finding *finding = plan_finding(plan, port);
        if (plan_lacks_witness(plan, port) ||
            (is_new(plan, port) && (finding == NULL || !is_adopted(plan, port, finding)))) {
            limit(plan, port);
        }
    }
    /* Limited members can talk to full ones only, and every port must reach whoever is master. */
    TABLE_FOREACH (struct fabric_member, member, plan->draft.members) {
        make_full(&plan->draft.pkeys, member->guid);
        make_full(&plan->draft.switch_pkeys, member->guid);
    }
}
