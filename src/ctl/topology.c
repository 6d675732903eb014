/* qsmctl topology: the cabling, as ibnetdiscover prints it or as Slurm's topology.conf. */
#include <stdlib.h>

#include "base/log.h"
#include "ctl/view.h"
#include "fabric/links.h"
#include "view/listing.h"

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
    uint64_t *guids = listing_sorted_keys(fabric->nodes);
    for (size_t i = 0; i < 2 * count; i++) {
        const struct fabric_node *node = fabric_node(fabric, guids[i < count ? i : i - count]);
        if (fabric_is_switch(node) == (i < count)) {
            topology.nodes[topology.n_nodes++] = node;
            topology.n_switches += i < count;
        }
    }
    free(guids);
    return topology;
}

/* A description with nothing that could end its quotes, or continue its line. */
static struct plain_name quotable(const struct fabric_node *node)
{
    struct plain_name name;
    fabric_describe(node, name.text);
    for (char *c = name.text; (c = strpbrk(c, "\"\\")) != NULL; c++) {
        *c = '?';
    }
    return name;
}

static const struct fabric_port *end_port_of(const struct fabric_port *port)
{
    const struct fabric_node *node = fabric_node_of(port);
    return fabric_is_switch(node) ? &node->ports[0] : port;
}

static void print_name(const struct fabric_node *node)
{
    printf("\"%c-%016" PRIx64 "\"",
           fabric_is_switch(node)          ? 'S'
           : node->type == MAD_NODE_ROUTER ? 'R'
                                           : 'H',
           node->guid);
}

static void print_port_number(const struct fabric_port *port)
{
    printf("[%u]", port->number);
    if (fabric_is_end_port(port)) {
        printf("(%" PRIx64 ") ", port->guid);
    }
}

static void print_cable(const struct fabric_port *port, const struct fabric_port *peer)
{
    print_port_number(port);
    putchar('\t');
    print_name(fabric_node_of(peer));
    print_port_number(peer);
    printf("\t\t# ");
    if (fabric_is_end_port(port)) {
        printf("lid %u lmc %u ", port->info.lid, port->info.lmc);
    }
    printf("\"%s\" lid %u %ux%s\n", quotable(fabric_node_of(peer)).text,
           end_port_of(peer)->info.lid, links_lanes(port), links_speed_name(port));
}

static void print_node(const struct fabric *fabric, const struct fabric_node *node)
{
    bool is_router = node->type == MAD_NODE_ROUTER;
    printf("\nvendid=0x%x\ndevid=0x%x\nsysimgguid=0x%" PRIx64 "\n", node->vendor_id,
           node->device_id, node->system_guid);
    if (fabric_is_switch(node)) {
        printf("switchguid=0x%" PRIx64 "(%" PRIx64 ")\nSwitch", node->guid, node->ports[0].guid);
    } else {
        printf("%sguid=0x%" PRIx64 "\n%s", is_router ? "rt" : "ca", node->guid,
               is_router ? "Rt" : "Ca");
    }
    printf("\t%u ", node->n_ports);
    print_name(node);
    printf("\t\t# \"%s\"", quotable(node).text);
    if (fabric_is_switch(node)) {
        printf(" %s port 0 lid %u lmc %u", node->switch_info.enhanced_port0 ? "enhanced" : "base",
               node->ports[0].info.lid, node->ports[0].info.lmc);
    }
    putchar('\n');
    for (unsigned i = 1; i <= node->n_ports; i++) {
        const struct fabric_port *peer = fabric_peer(fabric, &node->ports[i]);
        if (peer != NULL) {
            print_cable(&node->ports[i], peer);
        }
    }
}

/* The first word of an adapter's description, or "" if that is not a host's name. */
static struct plain_name host_name(const struct fabric_node *node)
{
    struct plain_name name;
    size_t length = strspn(fabric_describe(node, name.text), WORD);
    bool is_unset =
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
            fits = j == i || strcmp(quotable(topology->nodes[j]).text, name) != 0;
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
static bool print_branch(const struct fabric *fabric, const struct table *branches,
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
            printf("SwitchName=%s %s=", branch->name.text, level == 1 ? "Nodes" : "Switches");
        }
        printf("%s%c", children[i].text, i + 1 < count ? ',' : '\n');
    }
    return count > 0;
}

/* Slurm's tree cannot show a cable between two switches with hosts, so those get a common parent.
 */
static void print_common_parent(const struct topology *topology, const struct table *branches)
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
            printf("%s%s", count++ == 0 ? "SwitchName=sw-mesh Switches=" : ",", branch->name.text);
        }
    }
    fputs(count > 0 ? "\n" : "", stdout);
}

static void print_slurm(const struct topology *topology)
{
    struct table *branches = NULL;
    name_switches(topology, &branches);
    for (unsigned level = 1, placed = 1; placed > 0; level++) {
        placed = 0;
        for (size_t i = 0; i < topology->n_switches; i++) {
            struct branch *branch = table_edit(&branches, topology->nodes[i]->guid);
            if (branch->level == 0 &&
                print_branch(topology->fabric, branches, topology->nodes[i], level)) {
                branch->level = level;
                placed++;
            }
        }
    }
    print_common_parent(topology, branches);
    for (size_t i = topology->n_switches; i < topology->n_nodes; i++) {
        if (host_name(topology->nodes[i]).text[0] == '\0') {
            printf("# " GUID_FMT " is left out: its description names no host.\n",
                   topology->nodes[i]->guid);
        }
    }
    table_free(branches);
}

static void print_file(const struct backup *state, bool for_slurm)
{
    struct topology topology = sort_nodes(&state->fabric);
    printf("#\n# Topology file: generated by qsmctl from the state of %s\n#\n",
           view_time(state->time_s).text);
    if (for_slurm) {
        print_slurm(&topology);
    }
    for (size_t i = 0; !for_slurm && i < topology.n_nodes; i++) {
        print_node(topology.fabric, topology.nodes[i]);
    }
    free(topology.nodes);
}

static void print_json(const struct fabric *fabric)
{
    static const char *const names[] = {"nodes", "links"};
    json_t *result = json_object();
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        struct error never;
        json_t *listed =
            listing_make(listing_find(names[i]), &(struct listing_query){.fabric = fabric}, &never);
        json_object_set(result, names[i], json_object_get(listed, "rows"));
        json_decref(listed);
    }
    ctl_print_json(result);
    json_decref(result);
}

static int run(const struct ctl *ctl, int argc, char **argv)
{
    static const struct option options[] = {{"slurm", no_argument, NULL, 's'},
                                            {"backup", required_argument, NULL, 'b'},
                                            {"node-name-map", required_argument, NULL, 'n'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    const char *backup = NULL, *map = NULL;
    bool for_slurm = false, as_json = false;
    struct view view = {0};
    for (int option; (option = ctl_next_option(ctl, argc, argv, options)) != -1;) {
        if (option == '?') {
            return CTL_BAD_USAGE;
        }
        as_json |= option == 'j';
        for_slurm |= option == 's';
        backup = option == 'b' ? optarg : backup;
        map = option == 'n' ? optarg : map;
    }
    if (optind < argc) {
        return ctl_bad_usage(ctl, "unexpected argument \"%s\"", argv[optind]);
    }
    if (for_slurm && as_json) {
        return ctl_bad_usage(ctl, "give only one of --slurm and --json");
    }
    if (!view_open(ctl, backup, map, &view)) {
        return CTL_FAILED;
    }
    if (table_count(view.backup.fabric.nodes) == 0) { /* Or an empty file would pass for one. */
        view_close(&view);
        return ctl_fail("there is no topology: the cluster records one once it has been master");
    }
    if (as_json) {
        print_json(&view.backup.fabric);
    } else {
        print_file(&view.backup, for_slurm);
    }
    view_close(&view);
    return CTL_OK;
}

const struct ctl_command ctl_topology = {
    .name = "topology",
    .arguments = "[OPTION]...",
    .summary = "Print the cabling, as ibnetdiscover does or for Slurm",
    .details = "  --slurm               Print Slurm's topology.conf. A host's name is the first\n"
               "                        word of its adapter's description\n" VIEW_HELP_BACKUP
                   VIEW_HELP_NAMES VIEW_HELP_JSON,
    .run = run,
};
