#include "ctl/fabric_file.h"

#include <errno.h>

#include "base/log.h"
#include "exchange/cabling_parse.h"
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

int fabric_file_read(struct fabric *fabric, FILE *file, struct error *error)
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
    table_free(fabric->work); /* There is nothing to install. */
    fabric->work = NULL;
    return rc == 0 && fabric->routes == NULL ? error_set(error, -EINVAL, "it has no switch") : rc;
}
