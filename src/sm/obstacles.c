#include "sm/obstacles.h"

#include "fabric/obstacles.h"
#include "mad/mellanox.h"
#include "sm/adaptive.h"
#include "sm/install.h"
#include "sm/rejoins.h"

enum { DEVICES_PER_STEP = 128, MAX_QUEUED = 4096 };

static void count_virtual_ports(const struct request *request, unsigned count)
{
    struct obstacles *found = &((struct device *)request->owner)->master->round.obstacles;
    if (count > 0) {
        found->n_virtual_ports += count;
        found->n_virtual_hosts++;
        /* The lowest, so that the text is the same each time. */
        found->virtual_guid =
            found->virtual_guid != 0 ? MIN(found->virtual_guid, request->guid) : request->guid;
    }
}

/* What cannot be read may be up. */
static void got_states(void *owner, const struct request *request, const struct answer *answer)
{
    (void)owner;
    count_virtual_ports(request,
                        answer->outcome == ANSWER_OK ? mad_vport_count_up(answer->data) : 1);
}

/* How a later block is asked for is not public. */
static void got_first_states(void *owner, const struct request *request,
                             const struct answer *answer)
{
    (void)owner;
    count_virtual_ports(
        request, answer->outcome == ANSWER_OK ? MAX(mad_vport_count_up(answer->data), 1) : 1);
}

static void got_virtualization(void *owner, const struct request *request,
                               const struct answer *answer)
{
    static const struct operation get_all = {UMAD_METHOD_GET, MAD_ATTR_VPORT_STATE, NULL,
                                             got_states};
    static const struct operation get_first = {UMAD_METHOD_GET, MAD_ATTR_VPORT_STATE, NULL,
                                               got_first_states};
    struct device *device = owner;
    unsigned top = answer->outcome == ANSWER_OK ? mad_virtualization_top(answer->data) : 0;
    device->master->round.obstacles.is_unsure |= answer->outcome == ANSWER_SILENT;
    if (top > 0) {
        device_request(device, top < MAD_VPORT_BLOCK_SIZE ? &get_all : &get_first, request->exit,
                       install_subject(request), 0);
    }
}

/* The ports that an XDR adapter has in each plane share one GUID. */
static bool is_one_of_several_planes(const struct fabric_port *port)
{
    const struct fabric_node *node = fabric_node_of(port);
    for (unsigned i = 1; i < port->number; i++) {
        if (node->ports[i].guid == port->guid) {
            return true;
        }
    }
    return false;
}

static void examine_port(struct device *device, const struct fabric_port *port)
{
    static const struct operation get = {UMAD_METHOD_GET, MAD_ATTR_VIRTUALIZATION_INFO, NULL,
                                         got_virtualization};
    struct obstacles *found = &device->master->round.obstacles;
    if (is_one_of_several_planes(port)) {
        found->planes_guid = MAX(found->planes_guid, port->node_guid);
    }
    if (port->number != 0 && port->info.state == MAD_PORT_ACTIVE &&
        mad_capabilities(&port->info) & MAD_CAP2_VIRTUAL_PORTS) {
        round_request(device->master, &get, port, 0);
    }
}

static bool may_have_missed_some(const struct master *master)
{
    const struct round *round = &master->round;
    bool missed = round->obstacles.is_unsure || round->n_locked > 0 || master->degraded;
    TABLE_FOREACH (struct fabric_address, address, round->before.addresses) {
        missed |= address->may_be_running;
    }
    return missed;
}

/* A virtual port's LID is in no PortInfo. It had a route, so it is not above every LinearFDBTop. */
static void reserve_lids(struct master *master)
{
    struct round *round = &master->round;
    unsigned old = fabric_orders(&round->draft)->virtual_top, top = old;
    if (round->obstacles.n_virtual_ports == 0) {
        top = old != 0 && may_have_missed_some(master) ? old : 0;
    } else if (old == 0 || master->after_rival) {
        TABLE_FOREACH (struct fabric_node, node, round->draft.nodes) {
            top = MAX(top, switch_info_echo(node).linear_top);
        }
    }
    if (top != old) {
        fabric_edit_orders(&round->draft)->virtual_top = (uint16_t)top;
    }
}

static void tell_of_planes(const struct master *master, struct fabric *fabric)
{
    const struct fabric_node *node =
        fabric_node(&master->round.draft, master->round.obstacles.planes_guid);
    char name[MAD_SMP_DATA_SIZE + 1];
    if (node == NULL) {
        fabric_clear_alarm(fabric, OBSTACLE_PLANES, 0);
        return;
    }
    fabric_raise_alarm(fabric, round_wall_s(master), OBSTACLE_PLANES, 0,
                       "%s has several ports with one GUID, as on an XDR fabric of several planes. "
                       "qsm can manage only one plane, and the others stay down",
                       fabric_describe(node, name));
}

static void tell_of_virtual_ports(const struct master *master, struct fabric *fabric,
                                  const char *cost)
{
    const struct obstacles *found = &master->round.obstacles;
    const struct fabric_node *node = fabric_node(&master->round.draft, found->virtual_guid);
    char name[MAD_SMP_DATA_SIZE + 1];
    if (node != NULL) {
        fabric_raise_alarm(fabric, round_wall_s(master), OBSTACLE_VIRTUAL_PORTS, 0,
                           "%zu virtual %s up on %zu %s, such as %.40s. %s", found->n_virtual_ports,
                           found->n_virtual_ports == 1 ? "port is" : "ports are",
                           found->n_virtual_hosts,
                           found->n_virtual_hosts == 1 ? "adapter" : "adapters",
                           fabric_describe(node, name), cost);
    } else if (fabric_orders(&master->round.draft)->virtual_top == 0) {
        fabric_clear_alarm(fabric, OBSTACLE_VIRTUAL_PORTS, 0);
    }
}

void obstacles_foretell(const struct master *master, struct fabric *fabric)
{
    size_t n_adaptive = master->round.obstacles.n_adaptive;
    tell_of_planes(master, fabric);
    tell_of_virtual_ports(
        master, fabric,
        "qsm does not serve them: after a takeover they lose their routes and paths, and "
        "new ones stay down");
    if (n_adaptive == 0) {
        fabric_clear_alarm(fabric, OBSTACLE_ADAPTIVE_ROUTING, 0);
        return;
    }
    fabric_raise_alarm(
        fabric, round_wall_s(master), OBSTACLE_ADAPTIVE_ROUTING, 0,
        "%zu %s adaptively. A takeover ends that and rewrites the tables, which "
        "loses packets for a moment. Under random traffic, fixed routes give little more than "
        "half of a tree's bandwidth",
        n_adaptive, n_adaptive == 1 ? "switch routes" : "switches route");
}

bool obstacles_found(const struct round *round)
{
    const struct obstacles *found = &round->obstacles;
    return found->n_adaptive > 0 || found->n_virtual_ports > 0 || found->planes_guid != 0;
}

static void conclude(struct master *master)
{
    struct round *round = &master->round;
    round->obstacles.n_adaptive = 0;
    for (size_t i = 0; i < round->n_reached; i++) {
        round->obstacles.n_adaptive += round->reached[i]->visit.is_adaptive;
    }
    reserve_lids(master);
    if (!master->scouting) {
        tell_of_planes(master, &round->draft);
        tell_of_virtual_ports(
            master, &round->draft,
            "They have no routes, and their LIDs are held back. Once they are down, "
            "run \"qsmctl rescan\"");
        fabric_clear_alarm(&round->draft, OBSTACLE_ADAPTIVE_ROUTING, 0);
    }
}

bool obstacles_step(struct master *master)
{
    struct round *round = &master->round;
    size_t *next = &round->obstacles.next;
    enum fabric_mode mode = fabric_orders(&round->draft)->mode;
    if (master->scouting ? mode != FABRIC_UNDECIDED && mode != FABRIC_SHADOW
                         : round->findings == NULL && round->draft.alarms == NULL) {
        return true;
    }
    for (size_t n = 0; n < DEVICES_PER_STEP && queue_length(master->queue) < MAX_QUEUED &&
                       *next < round->n_reached;
         n++) {
        struct device *device = round->reached[(*next)++];
        adaptive_ask(device);
        rejoins_ask(device);
        if (round->full) {
            install_each_end_port(device, examine_port);
        }
    }
    if (*next < round->n_reached || queue_length(master->queue) > 0) {
        return false;
    }
    if (round->full) {
        conclude(master);
    }
    return true;
}
