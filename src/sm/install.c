#include "sm/install.h"

#include <infiniband/umad_str.h>

#include "fabric/removals.h"
#include "sm/adaptive.h"
#include "sm/breaches.h"
#include "sm/probe.h"
#include "sm/tuning.h"

enum {
    DEVICES_PER_STEP = 512,
    STEP_US = 2000,
    /* Devices are taken in hand only while fewer requests than this wait. */
    MAX_QUEUED = 4096,
};

static const struct phase {
    void (*visit)(struct device *device);
    enum {
        REHEARSED = 1,
        PERFORMED = 2,
        BOTH = REHEARSED | PERFORMED,
        EVEN_IF_LOST = 4,
        OF_PORTS = 8, /* It walks every port, and a round that only moves routes leaves it out. */
    } when;
} phases[] = {
    {install_note_tables, REHEARSED},
    {adaptive_note_tables, REHEARSED},
    {install_start_leases, PERFORMED},
    {install_take_pkeys, BOTH | OF_PORTS},
    {install_review_removals, PERFORMED | OF_PORTS | EVEN_IF_LOST},
    {install_give_pkeys, BOTH | OF_PORTS},
    {install_addresses, BOTH | OF_PORTS},
    {tuning_read_samples, PERFORMED | OF_PORTS},
    {tuning_write, BOTH | OF_PORTS},
    {install_clear_routes, PERFORMED},
    {install_routes, PERFORMED},
    {adaptive_confirm, PERFORMED},
    {adaptive_switch_off, PERFORMED},
    {adaptive_confirm, PERFORMED},
    {adaptive_report, PERFORMED},
    {install_read_tree, PERFORMED},
    {install_cut_branches, PERFORMED},
    {install_add_branches, PERFORMED},
    {install_aliases, BOTH},
    {install_arm, BOTH},
    {install_check_steady, PERFORMED},
    {install_activate, BOTH},
    {tuning_record, PERFORMED | OF_PORTS},
    {install_rules, BOTH},
    {install_tell_peers, PERFORMED},
    {install_end_leases, PERFORMED},
    {install_note_leftovers, PERFORMED | OF_PORTS},
    {install_settle_routes, PERFORMED | EVEN_IF_LOST},
    {breaches_report_alterations, PERFORMED | EVEN_IF_LOST},
};

/* Whether the round has only to change a few ports' keys or some routes, and to do its work. */
static bool is_narrow(const struct master *master)
{
    const struct round *round = &master->round;
    const struct fabric *before = &round->before, *draft = &round->draft;
    bool only_keys = fabric_orders(before)->needs_plan == FABRIC_NEEDS_KEYS &&
                     table_equal(before->routes, draft->routes);
    return (only_keys || round->only_routes) && !round->full && !round->check_all &&
           round->findings == NULL && round->install.alias_ports == NULL && !master->taking_over &&
           master->to_reregister == NULL && master->announcement.to_tell == NULL &&
           !probe_is_busy(master) && table_equal(before->nodes, draft->nodes) &&
           table_equal(before->addresses, draft->addresses) &&
           table_equal(before->port_rules, draft->port_rules) &&
           table_equal(before->guard, draft->guard) &&
           table_equal(before->port_m_keys, draft->port_m_keys);
}

struct scope {
    const struct fabric *draft;
    struct table *guids;
};

/* An adapter is reached through the far ends of its links. */
static void add_node(struct scope *scope, uint64_t guid)
{
    const struct fabric_node *node = fabric_node(scope->draft, guid);
    table_mark(&scope->guids, guid);
    for (unsigned i = 1; node != NULL && !fabric_is_switch(node) && i <= node->n_ports; i++) {
        table_mark(&scope->guids, node->ports[i].peer_guid);
    }
}

static void add_port(void *ctx, uint64_t guid, const void *old, const void *new)
{
    struct scope *scope = ctx;
    const struct fabric_port *port = fabric_port_of(scope->draft, guid);
    (void)old, (void)new;
    if (port != NULL) {
        add_node(scope, port->node_guid);
    }
}

/* Lists the devices that the phases visit, in the order in which they were reached. */
static void choose_devices(struct master *master)
{
    struct round *round = &master->round;
    struct scope scope = {.draft = &round->draft};
    bool is_all = !is_narrow(master);
    if (!is_all) {
        table_diff(round->before.pkeys, round->draft.pkeys, add_port, &scope);
        table_diff(round->before.switch_pkeys, round->draft.switch_pkeys, add_port, &scope);
        TABLE_FOREACH (struct fabric_work, work, round->draft.work) {
            add_node(&scope, work->guid);
        }
    }
    round->install.first = NULL;
    for (size_t i = round->n_reached; i-- > 0;) {
        struct device *device = round->reached[i];
        if (is_all || device == master->root || device->visit.check != UNWANTED ||
            table_get(scope.guids, device->guid) != NULL) {
            device->visit.next_to_install = round->install.first;
            round->install.first = device;
        }
    }
    table_free(scope.guids);
}

void install_begin(struct master *master, bool rehearsing)
{
    struct install *install = &master->round.install;
    choose_devices(master);
    install->rehearsing = rehearsing;
    install->phase = 0;
    install->next = install->first;
    for (struct device *device = install->first; rehearsing && device != NULL;
         device = device->visit.next_to_install) {
        memset(device->visit.trunks, 0, sizeof(port_set));
    }
}

enum install_state install_step(struct master *master)
{
    struct round *round = &master->round;
    struct install *install = &round->install;
    size_t budget = DEVICES_PER_STEP;
    uint64_t end_us = runtime_now_us(master->io->runtime) + STEP_US;
    for (; install->phase < ARRAY_SIZE(phases); install->phase++, install->next = install->first) {
        const struct phase *phase = &phases[install->phase];
        if (!(phase->when & (install->rehearsing ? REHEARSED : PERFORMED)) ||
            (phase->when & OF_PORTS && round->only_routes)) {
            continue;
        }
        while (install->next != NULL) {
            if (queue_length(master->queue) >= MAX_QUEUED) {
                return INSTALL_WAITING;
            }
            if (budget-- == 0 ||
                (budget % 8 == 0 && runtime_now_us(master->io->runtime) >= end_us)) {
                return INSTALL_BUSY;
            }
            struct device *device = install->next;
            install->next = device->visit.next_to_install;
            if ((!device->visit.lost || phase->when & EVEN_IF_LOST) &&
                device_node(device) != NULL) {
                phase->visit(device);
            }
        }
        if (queue_length(master->queue) > 0) {
            return INSTALL_WAITING;
        }
    }
    return INSTALL_DONE;
}

void install_each_end_port(struct device *device,
                           void (*visit)(struct device *device, const struct fabric_port *port))
{
    const struct master *master = device->master;
    const struct fabric_node *node = device_node(device);
    bool is_switch = fabric_is_switch(node);
    unsigned own = is_switch ? 0 : master->own.local_port;
    visit(device, &node->ports[own]);
    for (unsigned i = MAX(own, 1); i <= (is_switch ? node->n_ports : own); i++) {
        if (bits_get(device->visit.trunks, i)) {
            continue;
        }
        const struct fabric_port *peer = fabric_peer(&master->round.draft, &node->ports[i]);
        if (peer != NULL && fabric_is_switch(fabric_node_of(peer))) {
            bits_set(device->visit.trunks, i);
        } else if (peer != NULL && fabric_is_end_port(peer) &&
                   peer->guid != master->own.port_guid) {
            visit(device, peer);
        }
    }
}

void install_set(struct master *master, const struct operation *operation,
                 const struct fabric_port *port, uint32_t modifier)
{
    struct round *round = &master->round;
    if (round->install.rehearsing) {
        *(operation->attribute == UMAD_SM_ATTR_PORT_INFO    ? &round->install.port_sets
          : operation->attribute == UMAD_SM_ATTR_PKEY_TABLE ? &round->install.pkey_sets
                                                            : &round->install.other_sets) += 1;
        /* A switch's port is read again with the adapter behind it, which costs less. */
        const struct fabric_port *peer = fabric_peer(&round->draft, port);
        bool faces_adapter = peer != NULL && fabric_is_end_port(peer) && !fabric_is_end_port(port);
        fabric_edit_work(&round->draft, faces_adapter ? peer->node_guid : port->node_guid)
            ->needs_reading = true;
    } else if (!round_request(master, operation, port, modifier)) {
        round_leave(round, port->node_guid);
    }
}

const struct fabric_port *install_subject(const struct request *request)
{
    const struct device *device = request->owner;
    return fabric_port(&device->master->round.draft, request->guid, request->port);
}

/* The device that the port lies on, or NULL if it is an adapter's that is reached from outside. */
static struct device *edge_of(const struct master *master, const struct fabric_port *port)
{
    return port != NULL &&
                   (fabric_is_switch(fabric_node_of(port)) || port->guid == master->own.port_guid)
               ? device_find(master, port->node_guid)
               : NULL;
}

bool install_is_sound(const struct master *master, const struct fabric_port *port)
{
    const struct fabric_port *ends[] = {port, fabric_peer(&master->round.draft, port)};
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        const struct device *device = edge_of(master, ends[i]);
        if (device != NULL &&
            (device->visit.lost || bits_get(device->visit.failed, ends[i]->number) ||
             bits_get(device->visit.blocked, ends[i]->number))) {
            return false;
        }
    }
    return true;
}

/* What was waiting in a failed path is never sent, so all that it led to must be read again. */
static void leave_end_port(struct device *device, const struct fabric_port *port)
{
    round_leave(&device->master->round, port->node_guid);
}

struct mad_port_info install_echo(const struct fabric_port *port)
{
    struct mad_port_info info = port->info;
    info.state = info.physical_state = info.link_down_default = 0;
    info.width_enabled = info.speed_enabled = info.extended_speed_enabled = 0;
    info.reserved1 = info.reserved2 = info.extended_speeds2 = info.reserved4 = 0;
    return info;
}

bool install_succeeded(const struct request *request, const struct answer *answer)
{
    struct device *device = request->owner;
    struct master *master = device->master;
    if (answer->outcome == ANSWER_OK) {
        master->last_set_us = request->operation->method == UMAD_METHOD_SET
                                  ? runtime_now_us(master->io->runtime)
                                  : master->last_set_us;
        return true;
    }
    const char *attribute =
        umad_attribute_str(UMAD_CLASS_SUBN_DIRECTED_ROUTE, htobe16(request->operation->attribute));
    bits_set(device->visit.failed, request->exit != 0 ? request->exit : request->port);
    round_leave(&master->round, request->guid);
    if (answer->outcome == ANSWER_REFUSED) {
        master_warn(master, GUID_FMT " port %u refuses %s with status %#06x", request->guid,
                    request->port, attribute, answer->status);
        return false;
    }
    round_alarm(master, ALARM_SILENT, request->guid,
                GUID_FMT " does not answer, or rejects our M_Key", request->guid);
    master->round.trunks_changed = true; /* Or so it may be: have every switch asked. */
    if (request->exit == 0) {
        device->visit.lost = true;
        queue_cancel(master->queue, &device->path);
        install_each_end_port(device, leave_end_port);
    }
    return false;
}
