/* What libibumad would read from sysfs. Every call asks the simulator, so the answer is current. */
#include "sim/preload/preload.h"

#include <stdio.h>
#include <unistd.h>

int preload_connect(enum frame_type type, int port, bool wait, int *result)
{
    const char *socket = getenv(SOCKET_VARIABLE), *host = getenv(HOST_VARIABLE);
    return socket != NULL && host != NULL ? channel_open(socket, type, host, port, wait, result)
                                          : -ENODEV;
}

static int describe(const char *ca_name, struct adapter *adapter)
{
    if (ca_name != NULL && strcmp(ca_name, ADAPTER_NAME) != 0) {
        return -ENODEV;
    }
    int result, fd = preload_connect(FRAME_DESCRIBE, 0, false, &result);
    if (fd < 0) {
        return -ENODEV;
    }
    result = channel_read(fd, adapter, sizeof(*adapter));
    close(fd);
    return result < 0 ? -ENODEV : 0;
}

static int first_port(const struct adapter *adapter)
{
    return adapter->ca.node_type == MAD_NODE_SWITCH ? 0 : 1;
}

/* An Active port is the best, and one with a link the next best. */
static int merit(const umad_port_t *port)
{
    return (port->state == MAD_PORT_ACTIVE) + (port->phys_state == MAD_PHYSICAL_UP);
}

static int describe_port(const char *ca_name, int wanted, struct adapter *adapter)
{
    if (describe(ca_name, adapter) < 0 || wanted < 0 || wanted > adapter->ca.numports) {
        return -ENODEV;
    }
    int best = first_port(adapter);
    for (int i = best; i <= adapter->ca.numports; i++) {
        best = merit(&adapter->ports[i]) > merit(&adapter->ports[best]) ? i : best;
    }
    return wanted != UMAD_ANY_PORT ? wanted : best;
}

int preload_resolve_port(const char *ca_name, int port)
{
    struct adapter adapter;
    return describe_port(ca_name, port, &adapter);
}

/* libibumad's umad_release_port() and umad_release_ca() free what these allocate. */
static int copy_port(const struct adapter *adapter, int number, umad_port_t *port)
{
    *port = adapter->ports[number];
    port->pkeys = malloc(sizeof(adapter->pkeys[number]));
    if (port->pkeys == NULL) {
        return -ENOMEM;
    }
    memcpy(port->pkeys, adapter->pkeys[number], sizeof(adapter->pkeys[number]));
    return 0;
}

int umad_init(void)
{
    return 0;
}

int umad_get_port(const char *ca_name, int portnum, umad_port_t *port)
{
    struct adapter adapter;
    int number = describe_port(ca_name, portnum, &adapter);
    return number < 0 ? number : copy_port(&adapter, number, port);
}

int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
    struct adapter adapter;
    if (describe(ca_name, &adapter) < 0) {
        return -ENODEV;
    }
    *ca = adapter.ca;
    for (int i = first_port(&adapter); i <= ca->numports; i++) {
        ca->ports[i] = calloc(1, sizeof(*ca->ports[i]));
        if (ca->ports[i] == NULL || copy_port(&adapter, i, ca->ports[i]) < 0) {
            umad_release_ca(ca);
            return -ENOMEM;
        }
    }
    return 0;
}

int umad_get_ca_portguids(const char *ca_name, __be64 *portguids, int max)
{
    struct adapter adapter;
    if (describe(ca_name, &adapter) < 0) {
        return -ENODEV;
    }
    if (portguids == NULL) {
        return 0;
    }
    if (adapter.ca.numports >= max) {
        return -ENOMEM;
    }
    for (int i = 0; i <= adapter.ca.numports; i++) {
        portguids[i] = adapter.ports[i].port_guid;
    }
    return adapter.ca.numports + 1;
}

int umad_get_cas_names(char cas[][UMAD_CA_NAME_LEN], int max)
{
    if (max < 1) {
        return 0;
    }
    snprintf(cas[0], UMAD_CA_NAME_LEN, "%s", ADAPTER_NAME);
    return 1;
}

struct umad_device_node *umad_get_ca_device_list(void)
{
    struct umad_device_node *node = calloc(1, sizeof(*node));
    if (node != NULL) {
        node->ca_name = ADAPTER_NAME;
    }
    return node;
}

void umad_free_ca_device_list(struct umad_device_node *head)
{
    free(head);
}
