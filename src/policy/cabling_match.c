#include "policy/cabling_match.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/rng.h"
#include "fabric/inventory.h"

enum { MAX_HOST_CABLES = 32 };

struct matching {
    const struct cable_plan *plan;
    const struct fabric *fabric;
    struct cabling_match match;
    struct table *taken_nodes, *taken_ports;
};

/* What has a name. The GUID is zero if several have. */
struct bearer {
    uint64_t guid;
};

uint64_t cabling_name_key(const char *name)
{
    char lower[2 * MAD_SMP_DATA_SIZE + 2];
    size_t size = 0;
    for (name += strspn(name, " "); name[size] != '\0' && size < sizeof(lower); size++) {
        lower[size] = (char)tolower((unsigned char)name[size]);
    }
    while (size > 0 && lower[size - 1] == ' ') {
        size--;
    }
    return rng_hash(lower, size);
}

/* Plans and descriptions differ in whether they give a host's domain. */
static struct plain_name without_domain(struct plain_name host)
{
    host.text[strcspn(host.text, ".")] = '\0';
    return host;
}

static struct plain_name planned_host(const struct planned_device *device)
{
    return without_domain(inventory_host_in(device->name));
}

static struct plain_name host_of(const struct fabric *fabric, const struct fabric_port *port)
{
    const char *known = inventory_name_of(fabric, port->guid);
    return without_domain(
        inventory_host_in(known != NULL ? known : links_node_name(fabric, port->node_guid).text));
}

/* For an adapter that is described as "HOST DEVICE". */
static uint64_t adapter_key(const char *host, const char *description)
{
    char name[2 * MAD_SMP_DATA_SIZE + 2];
    description += strspn(description, " ");
    snprintf(name, sizeof(name), "%s%s", host, description + strcspn(description, " "));
    return cabling_name_key(name);
}

static void take_node(struct matching *all, size_t device, const struct fabric_node *node)
{
    all->match.devices[device].node = node;
    table_mark(&all->taken_nodes, node->guid);
}

static size_t match_guids(struct matching *all)
{
    size_t n_left = 0;
    for (size_t i = 0; i < all->plan->n_devices; i++) {
        uint64_t guid = all->plan->devices[i].guid;
        const struct fabric_address *port = fabric_address(all->fabric, guid);
        const struct fabric_node *node = fabric_node(all->fabric, guid);
        node = node == NULL && port != NULL ? fabric_node(all->fabric, port->node_guid) : node;
        all->match.devices[i].node = node;
        n_left += node == NULL;
    }
    for (size_t i = 0; n_left > 0 && i < all->plan->n_devices; i++) {
        if (all->match.devices[i].node != NULL) {
            take_node(all, i, all->match.devices[i].node);
        }
    }
    return n_left;
}

static void add_bearer(struct table **names, uint64_t key, uint64_t guid)
{
    const struct bearer *old = table_get(*names, key);
    guid = old == NULL || old->guid == guid ? guid : 0;
    ((struct bearer *)table_obtain(names, key, sizeof(*old)))->guid = guid;
}

static uint64_t bearer_of(const struct table *names, uint64_t key)
{
    const struct bearer *bearer = table_get(names, key);
    return bearer != NULL ? bearer->guid : 0;
}

/* A port's GUID is in the table too, since a port that has never had a LID has no address. */
static void index_node(const struct fabric *fabric, const struct fabric_node *node,
                       struct table **names)
{
    struct plain_name description = links_node_name(fabric, node->guid);
    for (const struct fabric_port *port = node->ports; port <= node->ports + node->n_ports;
         port++) {
        if (!fabric_is_end_port(port)) {
            continue;
        }
        add_bearer(names, port->guid, node->guid);
        struct plain_name host = host_of(fabric, port);
        if (host.text[0] != '\0' && !fabric_is_switch(node)) {
            add_bearer(names, adapter_key(host.text, description.text), node->guid);
        }
    }
    if (fabric_is_switch(node)) {
        const char *given = inventory_name_of(fabric, node->ports[0].guid);
        char *own = strchr(description.text, ';'); /* As in "MF0;NAME:MODEL/U1". */
        add_bearer(names, cabling_name_key(description.text), node->guid);
        if (own != NULL) {
            own[strcspn(own, ":")] = '\0';
            add_bearer(names, cabling_name_key(own + 1), node->guid);
        }
        if (given != NULL) {
            add_bearer(names, cabling_name_key(given), node->guid);
        }
    }
}

static void match_names(struct matching *all)
{
    const struct cable_plan *plan = all->plan;
    struct table *names = NULL, *planned = NULL;
    TABLE_FOREACH (struct fabric_node, node, all->fabric->nodes) {
        if (table_get(all->taken_nodes, node->guid) == NULL) {
            index_node(all->fabric, node, &names);
        }
    }
    for (size_t i = 0; names != NULL && i < plan->n_devices; i++) {
        add_bearer(&planned, cabling_name_key(plan->devices[i].name), i + 1);
    }
    for (size_t i = 0; names != NULL && i < plan->n_devices; i++) {
        const struct planned_device *device = &plan->devices[i];
        uint64_t key = cabling_name_key(device->name), guid = bearer_of(names, device->guid);
        if (guid == 0 && bearer_of(planned, key) != 0) {
            guid = bearer_of(names, key);
            guid = guid != 0
                       ? guid
                       : bearer_of(names, adapter_key(planned_host(device).text, device->name));
            guid = table_get(all->taken_nodes, guid) == NULL ? guid : 0;
        }
        const struct fabric_node *node = fabric_node(all->fabric, guid);
        if (all->match.devices[i].node == NULL && node != NULL &&
            (fabric_is_switch(node) || all->match.devices[i].n_cables <= node->n_ports)) {
            take_node(all, i, node);
        }
    }
    table_free(names);
    table_free(planned);
}

static void find_ends(struct matching *all)
{
    for (size_t i = 0; i < 2 * all->plan->n_cables; i++) {
        const struct planned_cable *cable = &all->plan->cables[i / 2];
        const struct fabric_node *node = all->match.devices[cable->devices[i % 2]].node;
        if (node != NULL && cable->ports[i % 2] <= node->n_ports) {
            all->match.ends[i / 2][i % 2] = &node->ports[cable->ports[i % 2]];
        }
    }
}

/* For an end that is not found, counting both ends of each cable: what the other end leads to. */
static const struct fabric_port *in_place_of(const struct matching *all, size_t end)
{
    const struct fabric_port *const *ends = all->match.ends[end / 2];
    return ends[end % 2] == NULL && ends[1 - end % 2] != NULL
               ? fabric_peer(all->fabric, ends[1 - end % 2])
               : NULL;
}

struct ballot {
    const struct fabric_node *leader;
    uint32_t lead, votes, voters;
};

/* Boyer and Moore's majority vote: one pass finds the leader, and the next counts its votes. */
static void vote(const struct matching *all, struct ballot *ballots, bool is_count)
{
    for (size_t i = 0; i < 2 * all->plan->n_cables; i++) {
        const struct fabric_port *found = in_place_of(all, i);
        struct ballot *ballot = &ballots[all->plan->cables[i / 2].devices[i % 2]];
        const struct fabric_node *node = found != NULL ? fabric_node_of(found) : NULL;
        if (node != NULL && is_count) {
            ballot->voters++;
            ballot->votes += ballot->leader == node;
        } else if (node != NULL) {
            ballot->leader = ballot->lead == 0 ? node : ballot->leader;
            ballot->lead += ballot->leader == node ? 1 : -1;
        }
    }
}

static bool match_switches_by_place(struct matching *all)
{
    struct ballot *ballots = xcalloc(all->plan->n_devices, sizeof(*ballots));
    bool has_found = false;
    vote(all, ballots, false);
    vote(all, ballots, true);
    for (size_t i = 0; i < all->plan->n_devices; i++) {
        const struct fabric_node *node = ballots[i].leader;
        const struct matched_device *device = &all->match.devices[i];
        /* A switch that is plugged into a host's place is not that host. */
        if (device->node == NULL && node != NULL && fabric_is_switch(node) &&
            2 * ballots[i].votes > ballots[i].voters &&
            (ballots[i].votes > 1 || device->n_cables > 2) &&
            table_get(all->taken_nodes, node->guid) == NULL) {
            take_node(all, i, node);
            has_found = true;
        }
    }
    free(ballots);
    return has_found;
}

static bool is_spare(const struct matching *all, const struct fabric_port *port)
{
    return port != NULL && port->peer_guid != 0 && !fabric_is_switch(fabric_node_of(port)) &&
           table_get(all->taken_nodes, port->node_guid) == NULL &&
           table_get(all->taken_ports, fabric_port_key(port->node_guid, port->number)) == NULL;
}

static void take_port(struct matching *all, size_t end, const struct fabric_port *port)
{
    all->match.ends[end / 2][end % 2] = port;
    table_mark(&all->taken_ports, fabric_port_key(port->node_guid, port->number));
}

/* The device at an end that is not found, if that could be a host. */
static const struct planned_device *lacking_host(const struct matching *all, size_t end)
{
    size_t index = all->plan->cables[end / 2].devices[end % 2];
    const struct matched_device *device = &all->match.devices[index];
    return all->match.ends[end / 2][end % 2] == NULL && device->node == NULL &&
                   device->n_cables <= MAX_HOST_CABLES
               ? &all->plan->devices[index]
               : NULL;
}

/* An adapter in the right place is the right one, unless it says that it is another host's. */
static void match_adapters_by_place(struct matching *all)
{
    for (size_t i = 0; i < 2 * all->plan->n_cables; i++) {
        const struct planned_device *device = lacking_host(all, i);
        const struct fabric_port *port = device != NULL ? in_place_of(all, i) : NULL;
        if (is_spare(all, port)) {
            struct plain_name wanted = planned_host(device), found = host_of(all->fabric, port);
            if (wanted.text[0] == '\0' || found.text[0] == '\0' ||
                strcasecmp(wanted.text, found.text) == 0) {
                take_port(all, i, port);
            }
        }
    }
}

/* The ports of one host that no planned cable has. */
struct spares {
    size_t count;
    struct {
        uint64_t node_guid;
        uint8_t number;
    } ports[MAX_HOST_CABLES];
};

/* A host's remaining ports are taken for its remaining cables, which have then been moved. */
static void match_adapters_by_host(struct matching *all)
{
    struct table *hosts = NULL;
    TABLE_FOREACH (struct fabric_node, node, all->fabric->nodes) {
        for (unsigned i = 1; !fabric_is_switch(node) && i <= node->n_ports; i++) {
            struct plain_name host = is_spare(all, &node->ports[i])
                                         ? host_of(all->fabric, &node->ports[i])
                                         : (struct plain_name){""};
            struct spares *spares =
                host.text[0] != '\0'
                    ? table_obtain(&hosts, cabling_name_key(host.text), sizeof(*spares))
                    : NULL;
            if (spares != NULL && spares->count < MAX_HOST_CABLES) {
                spares->ports[spares->count].node_guid = node->guid;
                spares->ports[spares->count++].number = (uint8_t)i;
            }
        }
    }
    for (size_t i = 0; hosts != NULL && i < 2 * all->plan->n_cables; i++) {
        const struct planned_device *device = lacking_host(all, i);
        struct spares *spares =
            device != NULL ? table_edit(&hosts, cabling_name_key(planned_host(device).text)) : NULL;
        if (spares != NULL && spares->count > 0) {
            spares->count--;
            take_port(all, i,
                      fabric_port(all->fabric, spares->ports[spares->count].node_guid,
                                  spares->ports[spares->count].number));
        }
    }
    table_free(hosts);
}

struct cabling_match cabling_match(const struct cable_plan *plan, const struct fabric *fabric)
{
    struct matching all = {.plan = plan, .fabric = fabric};
    all.match.devices = xcalloc(plan->n_devices + 1, sizeof(*all.match.devices));
    all.match.ends = xcalloc(plan->n_cables + 1, sizeof(*all.match.ends));
    for (size_t i = 0; i < 2 * plan->n_cables; i++) {
        all.match.devices[plan->cables[i / 2].devices[i % 2]].n_cables++;
    }
    if (match_guids(&all) == 0) {
        find_ends(&all);
    } else {
        match_names(&all);
        do {
            find_ends(&all);
        } while (match_switches_by_place(&all));
        match_adapters_by_place(&all);
        match_adapters_by_host(&all);
    }
    for (size_t i = 0; i < 2 * plan->n_cables; i++) {
        struct matched_device *device = &all.match.devices[plan->cables[i / 2].devices[i % 2]];
        device->is_found |= device->node != NULL || all.match.ends[i / 2][i % 2] != NULL;
    }
    table_free(all.taken_nodes);
    table_free(all.taken_ports);
    return all.match;
}

void cabling_match_close(struct cabling_match *match)
{
    free(match->devices);
    free(match->ends);
}
