/* The cabling as Slurm's topology.conf. */
#include "exchange/cabling.h"

#include <stdlib.h>

#include "base/log.h"
#include "fabric/links.h"
#include "fabric/sharp.h"

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

struct topology {
    const struct fabric *fabric;
    const struct fabric_node **nodes; /* Switches first, and each kind by GUID. */
    size_t n_nodes, n_switches;
};

static struct topology sort_nodes(const struct fabric *fabric)
{
    size_t count = table_count(fabric->nodes);
    struct topology topology = {fabric, xcalloc(count + 1, sizeof(*topology.nodes)), 0, 0};
    uint64_t *guids = table_sorted_keys(fabric->nodes);
    for (size_t i = 0; i < 2 * count; i++) {
        const struct fabric_node *node = fabric_node(fabric, guids[i < count ? i : i - count]);
        if (fabric_is_switch(node) == (i < count) && !fabric_is_aggregation_node(node)) {
            topology.nodes[topology.n_nodes++] = node;
            topology.n_switches += i < count;
        }
    }
    free(guids);
    return topology;
}

/* The first word of an adapter's description, or "" if that is not a host's name. */
static struct plain_name host_name(const struct fabric_node *node)
{
    struct plain_name name;
    size_t length = strspn(fabric_describe(node, name.text), WORD);
    bool is_unset =
        fabric_is_aggregation_node(node) ||
        strstr(name.text, "Mellanox Technologies") != NULL; /* As the firmware has it. */
    bool is_whole = name.text[length] == '\0' || name.text[length] == ' ';
    name.text[node->type == MAD_NODE_ADAPTER && is_whole && !is_unset ? length : 0] = '\0';
    /* A host that has yet to get its name, and Slurm's word for every host. */
    if (strcmp(name.text, "localhost") == 0 || strcasecmp(name.text, "ALL") == 0) {
        name.text[0] = '\0';
    }
    return name;
}

/* A switch's place in Slurm's tree. */
struct branch {
    unsigned level; /* 1 for a switch with hosts, and 0 until it is known. */
    struct plain_name name;
};

static void name_switches(const struct topology *topology, struct table **branches)
{
    for (size_t i = 0; i < topology->n_switches; i++) {
        const struct fabric_node *node = topology->nodes[i];
        struct branch *branch = table_put(branches, node->guid, row_new(sizeof(*branch)));
        const char *name = fabric_describe(node, branch->name.text);
        bool fits = name[0] != '\0' && name[strspn(name, WORD)] == '\0';
        for (size_t j = 0; fits && j < topology->n_switches; j++) {
            fits =
                j == i ||
                strcmp(links_node_name(topology->fabric, topology->nodes[j]->guid).text, name) != 0;
        }
        if (!fits) {
            snprintf(branch->name.text, sizeof(branch->name.text), "sw-%016" PRIx64, node->guid);
        }
    }
}

/* The name of what hangs on a port at the level below 'level', or "". */
static struct plain_name child_name(const struct fabric *fabric, const struct table *branches,
                                    const struct fabric_port *port, unsigned level)
{
    const struct fabric_node *peer = fabric_node(fabric, port->peer_guid);
    const struct branch *branch = table_get(branches, port->peer_guid);
    return level == 1 && peer != NULL                                  ? host_name(peer)
           : level > 1 && branch != NULL && branch->level == level - 1 ? branch->name
                                                                       : (struct plain_name){""};
}

/* Prints the switch's line if it has children for that level. */
static bool print_branch(FILE *out, const struct fabric *fabric, const struct table *branches,
                         const struct fabric_node *node, unsigned level)
{
    const struct branch *branch = table_get(branches, node->guid);
    struct plain_name children[MAD_MAX_PORTS + 1];
    size_t count = 0;
    for (unsigned i = 1; i <= node->n_ports; i++) {
        children[count] = child_name(fabric, branches, &node->ports[i], level);
        bool is_new = children[count].text[0] != '\0';
        for (size_t j = 0; is_new && j < count; j++) {
            is_new = strcmp(children[j].text, children[count].text) != 0;
        }
        count += is_new;
    }
    for (size_t i = 0; i < count; i++) {
        if (i == 0) {
            fprintf(out, "SwitchName=%s %s=", branch->name.text, level == 1 ? "Nodes" : "Switches");
        }
        fprintf(out, "%s%c", children[i].text, i + 1 < count ? ',' : '\n');
    }
    return count > 0;
}

/* Slurm's tree cannot show a cable between two switches with hosts, so those get a common parent.
 */
static void print_common_parent(FILE *out, const struct topology *topology,
                                const struct table *branches)
{
    size_t count = 0;
    for (size_t i = 0; i < topology->n_switches; i++) {
        const struct fabric_node *node = topology->nodes[i];
        const struct branch *branch = table_get(branches, node->guid);
        bool has_sibling = false;
        for (unsigned port = 1; branch->level == 1 && port <= node->n_ports; port++) {
            const struct branch *peer = table_get(branches, node->ports[port].peer_guid);
            has_sibling |= peer != NULL && peer->level == 1;
        }
        if (has_sibling) {
            fprintf(out, "%s%s", count++ == 0 ? "SwitchName=sw-mesh Switches=" : ",",
                    branch->name.text);
        }
    }
    fputs(count > 0 ? "\n" : "", out);
}

void slurm_write_topology(const struct fabric *fabric, FILE *out)
{
    struct topology sorted = sort_nodes(fabric), *topology = &sorted;
    struct table *branches = NULL;
    name_switches(topology, &branches);
    for (unsigned level = 1, placed = 1; placed > 0; level++) {
        placed = 0;
        for (size_t i = 0; i < topology->n_switches; i++) {
            struct branch *branch = table_edit(&branches, topology->nodes[i]->guid);
            if (branch->level == 0 &&
                print_branch(out, topology->fabric, branches, topology->nodes[i], level)) {
                branch->level = level;
                placed++;
            }
        }
    }
    print_common_parent(out, topology, branches);
    for (size_t i = topology->n_switches; i < topology->n_nodes; i++) {
        if (host_name(topology->nodes[i]).text[0] == '\0') {
            fprintf(out, "# " GUID_FMT " is left out: its description names no host.\n",
                    topology->nodes[i]->guid);
        }
    }
    table_free(branches);
    free(sorted.nodes);
}
