#include "sm/breaches.h"

#include "fabric/events.h"
#include "fabric/links.h"
#include "fabric/path.h"

/* So that one round does not push the history out. */
enum { MAX_EVENTS = 50 };

/* A key in 'held' that gives more than either of the others does, or zero. */
static uint16_t find_surplus(struct fabric_keys held, struct fabric_keys one,
                             struct fabric_keys other)
{
    for (size_t i = 0; i < held.count; i++) {
        uint16_t key = held.keys[i];
        if (key & MAD_PKEY_DEFAULT && key > fabric_key_in(one, key) &&
            key > fabric_key_in(other, key)) {
            return key;
        }
    }
    return 0;
}

static struct fabric_keys keys_in(const struct table *table, const struct fabric_port *port)
{
    return fabric_keys(table_get(table, port->guid));
}

static const struct finding *finding_of(const struct round *round, const struct fabric_port *port)
{
    return table_get(round->findings, fabric_port_key(port->node_guid, port->number));
}

/* 'old' and 'new' are the wanted tables before and after the round. */
static bool report_table(struct master *master, const struct fabric_port *port, const char *whose,
                         struct fabric_keys found, struct fabric_keys old, struct fabric_keys new)
{
    struct fabric *draft = &master->round.draft;
    uint16_t gained = find_surplus(found, old, new), lost = 0;
    for (size_t i = 0; i < old.count && lost == 0; i++) {
        uint16_t key = old.keys[i];
        lost = key > fabric_key_in(found, key) && key <= fabric_key_in(new, key) ? key : 0;
    }
    if (gained != 0 || lost != 0) {
        fabric_add_event(draft, round_wall_s(master), "altered", port->guid,
                         "the P_Key table of %s" GUID_FMT " (%s) was altered: it %s P_Key 0x%04x",
                         whose, port->guid, links_node_name(draft, port->node_guid).text,
                         gained != 0 ? "held" : "lacked", gained != 0 ? gained : lost);
    }
    return gained != 0 || lost != 0;
}

static bool report_alteration(struct master *master, const struct fabric_port *port)
{
    const struct round *round = &master->round;
    const struct fabric *before = &round->before;
    const struct finding *finding = finding_of(round, port);
    /* A port that was away, or that has work, may never have had what it was meant to. */
    if (finding == NULL || fabric_node_of(port)->partition_cap == 0 ||
        fabric_port_of(before, port->guid) == NULL ||
        table_get(before->work, port->node_guid) != NULL) {
        return false;
    }
    struct fabric_keys found = {finding->keys, finding->n_keys};
    struct fabric_keys reset = fabric_keys(NULL);
    if ((finding->running || find_surplus(found, reset, reset) != 0) &&
        report_table(master, port, "", found, keys_in(before->pkeys, port),
                     keys_in(round->draft.pkeys, port))) {
        return true;
    }
    const struct fabric_port *facing = fabric_peer(&round->draft, port);
    return finding->running && finding->has_switch_keys && facing != NULL &&
           table_get(before->switch_pkeys, port->guid) != NULL &&
           keys_in(before->switch_pkeys, port).count <=
               fabric_node_of(facing)->switch_info.enforcement_cap &&
           report_table(
               master, port, "the switch port of ",
               (struct fabric_keys){finding->keys + finding->n_keys, finding->n_switch_keys},
               keys_in(before->switch_pkeys, port), keys_in(round->draft.switch_pkeys, port));
}

void breaches_report_alterations(struct device *device)
{
    struct master *master = device->master;
    struct round *round = &master->round;
    const struct fabric_master *record = fabric_master(&round->draft);
    /* Other masters, a degraded one among them, have had their own idea of what is wanted. */
    if (round->findings == NULL || master->degraded ||
        (master->taking_over && !record->after_intruder &&
         (record->after_rival || master->after_degraded))) {
        return;
    }
    const struct fabric_node *node = device_node(device);
    for (unsigned i = 1; i <= node->n_ports && round->install.n_altered < MAX_EVENTS; i++) {
        const struct fabric_port *peer =
            bits_get(device->visit.done, i) ? fabric_peer(&round->draft, &node->ports[i]) : NULL;
        round->install.n_altered +=
            peer != NULL && fabric_is_end_port(peer) && report_alteration(master, peer);
    }
}

static void report_removal(struct master *master, const struct fabric_port *port)
{
    const struct round *round = &master->round;
    const struct finding *finding = finding_of(round, port);
    struct fabric_keys wanted = keys_in(round->draft.pkeys, port);
    struct fabric_keys held = finding != NULL ? (struct fabric_keys){finding->keys, finding->n_keys}
                                              : keys_in(round->before.pkeys, port);
    uint16_t key = find_surplus(held, wanted, wanted);
    /* Any other port carries no data until it has its table. */
    bool is_running = finding != NULL ? finding->running : port->info.state == MAD_PORT_ACTIVE;
    if (key != 0 && is_running) {
        round_alarm(master, ALARM_UNCONFIRMED, port->node_guid,
                    GUID_FMT " (%s) has not confirmed the removal of P_Key 0x%04x", port->guid,
                    links_node_name(&round->draft, port->node_guid).text, key);
    }
}

/* Work on a node is forgotten when it goes out of reach with its switch, but its keys are not. */
static bool may_be_running(const struct fabric *fabric, uint64_t node_guid)
{
    TABLE_FOREACH (struct fabric_address, address,
                   fabric_node(fabric, node_guid) == NULL ? fabric->addresses : NULL) {
        if (address->node_guid == node_guid && address->may_be_running) {
            return true;
        }
    }
    return false;
}

void breaches_report(struct master *master)
{
    struct round *round = &master->round;
    TABLE_FOREACH (struct fabric_alarm, alarm, round->base.alarms) {
        if (strcmp(alarm->kind, ALARM_UNCONFIRMED) == 0 &&
            table_get(round->draft.work, alarm->guid) == NULL &&
            !may_be_running(&round->draft, alarm->guid)) {
            table_remove(&round->draft.alarms, alarm->id);
        }
    }
    TABLE_FOREACH (struct fabric_work, work, round->draft.work) {
        const struct fabric_node *node = fabric_node(&round->draft, work->guid);
        for (unsigned i = 1; work->needs_reading && i <= node->n_ports; i++) {
            if (fabric_is_end_port(&node->ports[i])) {
                report_removal(master, &node->ports[i]);
            }
        }
    }
}
