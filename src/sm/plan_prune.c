/* Leaves in the draft only links that both ends agree on, and what they connect to our port. */
#include <stdlib.h>

#include "fabric/alarms.h"
#include "sm/plan.h"

struct pruning {
    struct plan *plan;
    struct fabric seen; /* The draft as the survey left it. */
    bool *connected;    /* By index of switch. */
    size_t *queue, n_queued;
};

static const struct fabric_port *agreed_peer(const struct fabric *seen,
                                             const struct fabric_port *port)
{
    const struct fabric_port *peer = fabric_peer(seen, port);
    return peer != NULL && peer->peer_guid == port->node_guid && peer->peer_port == port->number
               ? peer
               : NULL;
}

static void list_end_port(struct plan *plan, const struct fabric_port *port)
{
    ARRAY_APPEND(plan->end_ports, plan->n_end_ports, plan->end_ports_capacity,
                 (struct place){port->node_guid, port->number});
}

static bool is_own(const struct plan *plan, const struct fabric_port *port)
{
    return port->node_guid == plan->own.node_guid && port->number == plan->own.number;
}

static void arrive(struct pruning *pruning, const struct fabric_port *port)
{
    if (port == NULL) {
        return;
    }
    if (!fabric_is_switch(fabric_node_of(port))) {
        list_end_port(pruning->plan, port);
        return;
    }
    size_t index = plan_switch_index(pruning->plan, port->node_guid);
    if (index != SIZE_MAX && !pruning->connected[index]) {
        pruning->connected[index] = true;
        pruning->queue[pruning->n_queued++] = index;
    }
}

static void spread(struct pruning *pruning)
{
    struct plan *plan = pruning->plan;
    const struct fabric_port *own =
        fabric_port(&pruning->seen, plan->own.node_guid, plan->own.number);
    arrive(pruning, own);
    arrive(pruning, agreed_peer(&pruning->seen, own));
    for (size_t i = 0; i < pruning->n_queued; i++) {
        const struct fabric_node *node =
            fabric_node(&pruning->seen, plan->switches[pruning->queue[i]]);
        for (unsigned number = 1; number <= node->n_ports; number++) {
            const struct fabric_port *peer = agreed_peer(&pruning->seen, &node->ports[number]);
            arrive(pruning, peer != NULL && !is_own(plan, peer) ? peer : NULL);
        }
    }
    /* Switches come last, so that a block of a forwarding table holds the hosts of few leaves. */
    for (size_t i = 0; i < pruning->n_queued; i++) {
        list_end_port(plan, fabric_port(&pruning->seen, plan->switches[pruning->queue[i]], 0));
    }
}

/* Whether packets from our port can leave through this one. */
static bool leads_on(const struct pruning *pruning, const struct fabric_port *port)
{
    if (!fabric_is_switch(fabric_node_of(port))) {
        return is_own(pruning->plan, port);
    }
    size_t index = plan_switch_index(pruning->plan, port->node_guid);
    return index != SIZE_MAX && pruning->connected[index];
}

static bool is_linked(const struct pruning *pruning, const struct fabric_port *port)
{
    const struct fabric_port *peer = agreed_peer(&pruning->seen, port);
    if (peer == NULL) {
        return false;
    }
    bool near = leads_on(pruning, port);
    bool far = leads_on(pruning, peer);
    return (near || !fabric_is_switch(fabric_node_of(port))) &&
           (far || !fabric_is_switch(fabric_node_of(peer))) && (near || far);
}

/* A port that leads to a switch which, where we reach it, is cabled otherwise has found its twin.
 */
static void note_impostor(struct pruning *pruning, const struct fabric_port *port)
{
    const struct fabric_port *peer = fabric_peer(&pruning->seen, port);
    /* A link that came up between the readings of its ends looks the same, but only once. */
    if (peer == NULL || table_get(pruning->plan->before.work, port->node_guid) == NULL ||
        port->info.state != MAD_PORT_INIT || !fabric_is_switch(fabric_node_of(peer)) ||
        !leads_on(pruning, peer)) {
        return;
    }
    const struct fabric_node *twin = fabric_node_of(peer);
    for (unsigned i = 1; i <= twin->n_ports; i++) {
        const struct fabric_port *place = agreed_peer(&pruning->seen, &twin->ports[i]);
        if (place != NULL && place->info.state == MAD_PORT_ACTIVE) {
            fabric_raise_alarm(&pruning->plan->draft, pruning->plan->now_s, ALARM_DUPLICATE,
                               port->node_guid, ALARM_DUPLICATE_FMT, twin->guid, place->node_guid,
                               place->number, port->node_guid, port->number);
            return;
        }
    }
}

static void prune_node(struct pruning *pruning, const struct fabric_node *node)
{
    struct fabric *draft = &pruning->plan->draft;
    bool stays = fabric_is_switch(node) && leads_on(pruning, &node->ports[0]);
    for (unsigned i = 1; i <= node->n_ports; i++) {
        const struct fabric_port *port = &node->ports[i];
        bool linked = port->peer_guid != 0 && is_linked(pruning, port);
        bool present = linked || fabric_is_switch(node) || is_own(pruning->plan, port);
        stays |= present && !fabric_is_switch(node);
        if (!linked && stays && fabric_is_switch(node)) {
            note_impostor(pruning, port);
        }
        if (!linked && (port->peer_guid != 0 || (!present && port->guid != 0))) {
            struct fabric_port *edited = fabric_edit_port(draft, node->guid, i);
            edited->peer_guid = edited->peer_port = 0;
            if (!present) {
                edited->guid = 0;
                memset(&edited->info, 0, sizeof(edited->info));
            }
        }
    }
    if (!stays) {
        table_remove(&draft->nodes, node->guid);
    }
    if (!stays || !fabric_is_switch(node)) {
        table_remove(&draft->routes, node->guid);
        table_remove(&draft->trees, node->guid);
    }
}

void plan_prune(struct plan *plan)
{
    struct pruning pruning = {
        .plan = plan,
        .connected = xcalloc(plan->n_switches, sizeof(*pruning.connected)),
        .queue = xcalloc(plan->n_switches, sizeof(*pruning.queue)),
    };
    fabric_assign(&pruning.seen, &plan->draft);
    spread(&pruning);
    TABLE_FOREACH (struct fabric_node, node, pruning.seen.nodes) {
        prune_node(&pruning, node);
    }
    size_t kept = 0;
    for (size_t i = 0; i < plan->n_switches; i++) {
        plan->switches[kept] = plan->switches[i];
        kept += pruning.connected[i];
    }
    plan->n_switches = kept;
    fabric_close(&pruning.seen);
    free(pruning.connected);
    free(pruning.queue);
}
