/*
 * The wanted P_Key tables, until there is a partition policy.
 *
 * On a fabric without partitions every port is a full member of the default one. On a fabric that
 * came with partitions, the tables that were found are the wanted ones, and a port that nobody has
 * configured gets no more than limited membership of the default partition.
 */
#include "sm/plan_pkeys.h"

#include "fabric/path.h"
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

void plan_keep_tables(struct fabric *fabric, const struct fabric_port *port,
                      const struct finding *finding)
{
    const struct fabric_port *facing = fabric_peer(fabric, port);
    put_keys(&fabric->pkeys, port->guid, found_keys(finding), false, false);
    if (facing != NULL && !fabric_is_end_port(facing) && finding->has_switch_keys) {
        put_keys(&fabric->switch_pkeys, port->guid,
                 (struct fabric_keys){finding->keys + finding->n_keys, finding->n_switch_keys},
                 facing->info.enforce_inbound, facing->info.enforce_outbound);
    }
}

static void adopt(struct plan *plan, const struct fabric_port *port, const struct finding *finding)
{
    plan_keep_tables(&plan->draft, port, finding);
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

static bool is_running(const struct plan *plan, const struct fabric_port *port)
{
    const struct finding *finding = port != NULL ? plan_finding(plan, port) : NULL;
    return finding != NULL && finding->running;
}

/* Whether the fabric shows that nobody has given it partitions: by a running host, or by a running
 * switch that could enforce them and does not. */
static bool is_plainly_open(const struct plan *plan)
{
    bool host_tells = false, switch_tells = false, is_enforced = false;
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i), *facing = facing_port(plan, port);
        const struct finding *finding = plan_finding(plan, port);
        host_tells |= port->number != 0 && is_running(plan, port) &&
                      table_get(plan->draft.members, port->guid) == NULL;
        if (facing != NULL && finding != NULL) {
            switch_tells |= is_running(plan, &fabric_node_of(facing)->ports[0]) &&
                            fabric_node_of(facing)->switch_info.enforcement_cap > 0;
            is_enforced |= facing->info.enforce_inbound || facing->info.enforce_outbound ||
                           fabric_keys_have_partitions((struct fabric_keys){
                               finding->keys + finding->n_keys, finding->n_switch_keys});
        }
    }
    return !fabric_subnet(&plan->draft)->partitioned &&
           (host_tells || (switch_tells && !is_enforced));
}

/* Whether the fabric has a known host that is not running, and so cannot show what it may have. If
 * the fabric has turned out to have partitions, one that knows of none is taken for limited. */
static bool review_hosts_that_are_off(struct plan *plan)
{
    static const uint16_t limited = MAD_PKEY_DEFAULT;
    bool found = false;
    TABLE_FOREACH (struct fabric_address, address, plan->before.addresses) {
        if (address->node_guid == 0 || table_get(plan->draft.members, address->guid) != NULL ||
            is_running(plan, fabric_port_at(&plan->draft, address))) {
            continue;
        }
        found |= address->port != 0;
        if (fabric_subnet(&plan->draft)->partitioned && plan->before.pkeys == NULL) {
            put_keys(&plan->draft.pkeys, address->guid, (struct fabric_keys){&limited, 1}, false,
                     false);
        }
    }
    return found;
}

/* The tables are all that says what a host which is off may have. They become the first policy, so
 * that the operator can still confirm them once the host has been given less. */
static void make_policy_of_tables(struct plan *plan)
{
    struct fabric known = {0};
    struct buffer text = {0};
    struct partitions partitions = {0};
    fabric_assign(&known, &plan->draft);
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        if (is_new(plan, port) && is_running(plan, port)) {
            struct fabric_address *address =
                table_add(&known.addresses, port->guid, sizeof(*address));
            address->node_guid = port->node_guid;
        }
    }
    partitions_print_tables(&known, &text);
    struct error error;
    struct source source = {"", {(const char *)text.bytes, text.size}, .error = &error};
    fabric_assign(&known, &plan->draft);
    if (partitions_parse(&partitions, &source) == 0 &&
        grants_store(&partitions, &source, &known) == 0) {
        fabric_add_revision(&known,
                            &(struct fabric_revision){.time_s = plan->now_s,
                                                      .document = FABRIC_PARTITIONS,
                                                      .who = "qsm",
                                                      .what = "as it was found"},
                            &text);
        fabric_assign(&plan->draft, &known);
    }
    partitions_close(&partitions);
    buffer_close(&text);
    fabric_close(&known);
}

static void adopt_tables(struct plan *plan, bool is_in_doubt)
{
    const struct fabric_subnet *old = fabric_subnet(&plan->before);
    if (plan->full && !plan->degraded && plan->before.pkeys == NULL && old != NULL &&
        old->partitioned) {
        fabric_edit_subnet(&plan->draft)->partitioned = false; /* The first policy never came. */
    }
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        const struct finding *finding = plan_finding(plan, port);
        if (finding != NULL &&
            (is_adopted(plan, port, finding) || (is_in_doubt && finding->running))) {
            adopt(plan, port, finding);
        }
    }
    bool is_known = old != NULL && (old->planned || old->partitioned);
    if (is_in_doubt && is_known && !is_plainly_open(plan) && review_hosts_that_are_off(plan)) {
        make_policy_of_tables(plan);
    }
}

/* A policy says that the fabric is open only while no running host shows otherwise. */
static void look_for_partitions(struct plan *plan)
{
    for (size_t i = 0; i < plan->n_end_ports; i++) {
        const struct fabric_port *port = plan_end_port(plan, i);
        if (port->number != 0 && is_running(plan, port) &&
            fabric_key_in(found_keys(plan_finding(plan, port)), FULL_DEFAULT) != FULL_DEFAULT) {
            fabric_edit_subnet(&plan->draft)->partitioned = true;
        }
    }
}

void plan_pkeys(struct plan *plan)
{
    const char *doubt = plan_find_doubt(plan);
    table_clear(&plan->draft.unplanned_ports);
    if (plan->degraded) {
        witness(plan);
    }
    if (!grants_exist(&plan->draft)) {
        adopt_tables(plan, doubt != NULL);
    } else if (plan->degraded) {
        look_for_partitions(plan);
    }
    if (grants_exist(&plan->draft)) {
        plan_policy(plan, doubt);
        return;
    }
    plan_settle_hold(plan, 0);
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
