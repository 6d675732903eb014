#include "exchange/cabling.h"

#include <errno.h>
#include <stdlib.h>

#include "base/log.h"
#include "exchange/cabling_parse.h"
#include "fabric/links.h"
#include "routing/update.h"

#define INVENTED_GUID UINT64_C(0x0200000000000000) /* Marked as locally administered. */

static uint64_t node_guid(const struct cabling *cabling, size_t index)
{
    uint64_t guid = cabling->nodes[index].guid;
    return guid != 0 ? guid : INVENTED_GUID + (index << 8);
}

static void describe_port(const struct cabling *cabling, const struct cabling_port *given,
                          struct fabric_port *port)
{
    port->info.capabilities = MAD_CAP_EXTENDED_SPEEDS;
    port->info.lid = given->lid;
    port->info.lmc = given->lmc;
    if (given->peer_port != 0) {
        port->peer_guid = node_guid(cabling, given->peer);
        port->peer_port = given->peer_port;
        port->info.width_active = given->width;
        port->info.speed_active = 1 << MIN(given->speed, SPEED_QDR);
        port->info.extended_speed_active =
            given->speed >= SPEED_FDR ? 1 << (given->speed - SPEED_FDR) : 0;
    }
}

static int add_node(struct fabric *fabric, const struct cabling *cabling, size_t index,
                    struct error *error)
{
    const struct cabling_node *given = &cabling->nodes[index];
    uint64_t guid = node_guid(cabling, index);
    if (fabric_node(fabric, guid) != NULL) {
        return error_set(error, -EINVAL, "two nodes have the GUID " GUID_FMT, guid);
    }
    struct fabric_node *node = fabric_put_node(fabric, guid, given->n_ports);
    node->type = given->type;
    node->vendor_id = given->vendor_id & 0xFFFFFF;
    node->device_id = (uint16_t)given->device_id;
    memcpy(node->description, given->description, sizeof(node->description));
    for (unsigned i = 0; i <= node->n_ports; i++) {
        const struct cabling_port *port = &given->ports[i];
        describe_port(cabling, port, &node->ports[i]);
        if (fabric_is_switch(node) ? i == 0 : port->peer_port != 0) {
            node->ports[i].guid = port->guid != 0 ? port->guid : guid + i;
        }
    }
    return 0;
}

static bool is_free(const struct fabric *fabric, unsigned lid, unsigned lmc)
{
    for (unsigned i = 0; i < 1U << lmc; i++) {
        if (lid == 0 || lid + i > MAD_LID_UNICAST_MAX || fabric_address_of_lid(fabric, lid + i)) {
            return false;
        }
    }
    return true;
}

/* With 'next' NULL, only the port's own LID will do, and it may go without. */
static int give_lid(struct fabric *fabric, const struct fabric_port *port, unsigned *next,
                    struct error *error)
{
    const struct fabric_address *old = fabric_address(fabric, port->guid);
    if (old != NULL) {
        return fabric_port_at(fabric, old) == port
                   ? 0
                   : error_set(error, -EINVAL, "two ports have the GUID " GUID_FMT, port->guid);
    }
    struct fabric_address address = {.guid = port->guid,
                                     .node_guid = port->node_guid,
                                     .lid = port->info.lid,
                                     .lmc = port->info.lmc,
                                     .port = port->number};
    while (next != NULL && !is_free(fabric, address.lid, address.lmc)) {
        if (*next > MAD_LID_UNICAST_MAX) {
            return error_set(error, -EINVAL, "there are not enough LIDs for all ports");
        }
        address.lid = roundup(*next, 1U << address.lmc);
        *next = address.lid + (1U << address.lmc);
    }
    if (is_free(fabric, address.lid, address.lmc)) {
        fabric_put_address(fabric, &address);
    }
    return 0;
}

static int give_lids(struct fabric *fabric, const struct cabling *cabling, unsigned *next,
                     struct error *error)
{
    int rc = 0;
    for (size_t index = 0; index < cabling->n_nodes; index++) {
        const struct fabric_node *node = fabric_node(fabric, node_guid(cabling, index));
        for (unsigned i = 0; rc == 0 && i <= node->n_ports; i++) {
            rc = fabric_is_end_port(&node->ports[i])
                     ? give_lid(fabric, &node->ports[i], next, error)
                     : 0;
        }
    }
    return rc;
}

int cabling_read_fabric(struct fabric *fabric, FILE *file, struct error *error)
{
    struct cabling cabling;
    int rc = cabling_read(&cabling, file, error);
    for (size_t i = 0; rc == 0 && i < cabling.n_nodes; i++) {
        rc = add_node(fabric, &cabling, i, error);
    }
    unsigned next = 1;
    rc = rc < 0 ? rc : give_lids(fabric, &cabling, NULL, error);
    rc = rc < 0 ? rc : give_lids(fabric, &cabling, &next, error);
    cabling_close(&cabling);
    table_put(&fabric->subnet, 0, row_new(sizeof(struct fabric_subnet)));
    rc = rc < 0 ? rc : routing_update(fabric, &(struct routing_update){0}, error);
    table_clear(&fabric->work); /* There is nothing to install. */
    return rc == 0 && fabric->routes == NULL ? error_set(error, -EINVAL, "it has no switch") : rc;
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

static void print_name(FILE *out, const struct fabric_node *node)
{
    fprintf(out, "\"%c-%016" PRIx64 "\"",
            fabric_is_switch(node)          ? 'S'
            : node->type == MAD_NODE_ROUTER ? 'R'
                                            : 'H',
            node->guid);
}

static void print_port_number(FILE *out, const struct fabric_port *port)
{
    fprintf(out, "[%u]", port->number);
    if (fabric_is_end_port(port)) {
        fprintf(out, "(%" PRIx64 ") ", port->guid);
    }
}

static void print_cable(FILE *out, const struct fabric_port *port, const struct fabric_port *peer)
{
    print_port_number(out, port);
    fputc('\t', out);
    print_name(out, fabric_node_of(peer));
    print_port_number(out, peer);
    fprintf(out, "\t\t# ");
    if (fabric_is_end_port(port)) {
        fprintf(out, "lid %u lmc %u ", port->info.lid, port->info.lmc);
    }
    fprintf(out, "\"%s\" lid %u %ux%s\n", quotable(fabric_node_of(peer)).text,
            fabric_end_port(peer)->info.lid, links_lanes(port), links_speed_name(port));
}

static void print_node(FILE *out, const struct fabric *fabric, const struct fabric_node *node)
{
    bool is_router = node->type == MAD_NODE_ROUTER;
    fprintf(out, "\nvendid=0x%x\ndevid=0x%x\nsysimgguid=0x%" PRIx64 "\n", node->vendor_id,
            node->device_id, node->system_guid);
    if (fabric_is_switch(node)) {
        fprintf(out, "switchguid=0x%" PRIx64 "(%" PRIx64 ")\nSwitch", node->guid,
                node->ports[0].guid);
    } else {
        fprintf(out, "%sguid=0x%" PRIx64 "\n%s", is_router ? "rt" : "ca", node->guid,
                is_router ? "Rt" : "Ca");
    }
    fprintf(out, "\t%u ", node->n_ports);
    print_name(out, node);
    fprintf(out, "\t\t# \"%s\"", quotable(node).text);
    if (fabric_is_switch(node)) {
        fprintf(out, " %s port 0 lid %u lmc %u",
                node->switch_info.enhanced_port0 ? "enhanced" : "base", node->ports[0].info.lid,
                node->ports[0].info.lmc);
    }
    fputc('\n', out);
    for (unsigned i = 1; i <= node->n_ports; i++) {
        const struct fabric_port *peer = fabric_peer(fabric, &node->ports[i]);
        if (peer != NULL) {
            print_cable(out, &node->ports[i], peer);
        }
    }
}

void cabling_write(const struct fabric *fabric, FILE *out)
{
    uint64_t *guids = table_sorted_keys(fabric->nodes);
    for (int switches = 1; switches >= 0; switches--) {
        for (size_t i = 0; i < table_count(fabric->nodes); i++) {
            if (fabric_is_switch(fabric_node(fabric, guids[i])) == switches) {
                print_node(out, fabric, fabric_node(fabric, guids[i]));
            }
        }
    }
    free(guids);
}
