#include "transport/adapter.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "mad/smp.h"

/* How well a port suits a manager, worst first. */
enum fitness { ABSENT, ETHERNET, SM_DISABLED, UNLINKED, LINKED };

struct choice {
    enum fitness fitness;
    struct adapter_port port;
    struct adapter_links *links; /* Gains every port with a link, unless it is NULL. */
};

static enum fitness fitness_of(const umad_port_t *port)
{
    /* libibumad says "IB" when the kernel does not name the link layer. */
    if (strcmp(port->link_layer, "InfiniBand") != 0 && strcmp(port->link_layer, "IB") != 0) {
        return ETHERNET;
    }
    if (be32toh(port->capmask) & MAD_CAP_SM_DISABLED) {
        return SM_DISABLED;
    }
    return port->state >= MAD_PORT_INIT ? LINKED : UNLINKED;
}

/* Improves 'best' from one adapter's ports. A 'number' or 'guid' of zero stands for any. */
static void consider(const char *adapter, unsigned number, uint64_t guid, struct choice *best)
{
    umad_ca_t ca = {0};
    if (strlen(adapter) >= UMAD_CA_NAME_LEN || umad_get_ca(adapter, &ca) < 0) {
        return;
    }
    for (unsigned i = 0; i < UMAD_CA_MAX_PORTS; i++) {
        const umad_port_t *port = ca.ports[i];
        if (port == NULL || (number != 0 && number != i) ||
            (guid != 0 && guid != be64toh(port->port_guid))) {
            continue;
        }
        struct adapter_port found = {.number = (int)i,
                                     .guid = be64toh(port->port_guid),
                                     .has_manager = be32toh(port->capmask) & MAD_CAP_IS_SM};
        snprintf(found.adapter, sizeof(found.adapter), "%s", adapter);
        if (fitness_of(port) > best->fitness) {
            best->fitness = fitness_of(port);
            best->port = found;
        }
        if (fitness_of(port) == LINKED && best->links != NULL &&
            best->links->count < ADAPTER_MAX_LINKS) {
            best->links->ports[best->links->count++] = found;
        }
    }
    umad_release_ca(&ca);
}

/* Likewise, and 'adapter' may be NULL for any. */
static void consider_any(const char *adapter, unsigned number, uint64_t guid, struct choice *best)
{
    if (adapter != NULL) {
        consider(adapter, number, guid, best);
        return;
    }
    struct umad_device_node *list = umad_get_ca_device_list();
    umad_sort_ca_device_list(&list, 0);
    for (const struct umad_device_node *node = list; node != NULL; node = node->next) {
        consider(node->ca_name, number, guid, best);
    }
    umad_free_ca_device_list(list);
}

static uint64_t ask_neighbour(const struct adapter_port *port)
{
    enum { TIMEOUT_MS = 100, RETRIES = 1, PATIENCE_MS = 1000 };
    int fd = umad_open_port(port->adapter, port->number);
    if (fd < 0) {
        return 0;
    }
    int agent = umad_register(fd, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL), size = MAD_SIZE;
    void *umad = xcalloc(1, umad_size() + MAD_SIZE);
    struct mad_packet packet = {.bytes = umad_get_mad(umad), .size = MAD_SIZE};
    struct mad_node_info info = {0};
    struct mad_smp smp = {.base_version = UMAD_BASE_VERSION,
                          .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                          .class_version = 1,
                          .method = UMAD_METHOD_GET,
                          .tid = 1,
                          .attribute = UMAD_SM_ATTR_NODE_INFO,
                          .hop_count = 1,
                          .dr_slid = MAD_LID_PERMISSIVE,
                          .dr_dlid = MAD_LID_PERMISSIVE,
                          .initial_path = {0, (uint8_t)port->number}};
    mad_smp_encode(&smp, umad_get_mad(umad));
    umad_set_addr(umad, MAD_LID_PERMISSIVE, 0, 0, 0);
    if (agent >= 0 && umad_send(fd, agent, umad, MAD_SIZE, TIMEOUT_MS, RETRIES) == 0 &&
        umad_recv(fd, umad, &size, PATIENCE_MS) >= 0 && umad_status(umad) == 0 &&
        mad_parse_smp(&packet, &smp) == 0) {
        mad_node_info_decode(smp.data, &info);
    }
    free(umad);
    umad_close_port(fd);
    return info.port_guid;
}

void adapter_find_links(const char *adapter, struct adapter_links *links)
{
    links->count = 0;
    consider_any(adapter, 0, 0, &(struct choice){.links = links});
    for (size_t i = 0; i < links->count; i++) {
        links->ports[i].neighbour_guid = ask_neighbour(&links->ports[i]);
    }
}

bool adapter_find_guid(const char *adapter, uint64_t guid, struct adapter_port *found)
{
    struct choice best = {0};
    consider_any(adapter, 0, guid, &best);
    *found = best.port;
    return best.fitness >= UNLINKED;
}

/* Each port of an XDR adapter's SMI device is one plane, and they all have the same GUID. */
static int refuse_planes(const struct adapter_port *port, struct error *error)
{
    unsigned planes = 0;
    umad_ca_t ca = {0};
    if (umad_get_ca(port->adapter, &ca) == 0) {
        for (unsigned i = 0; i < UMAD_CA_MAX_PORTS; i++) {
            planes += ca.ports[i] != NULL && be64toh(ca.ports[i]->port_guid) == port->guid;
        }
        umad_release_ca(&ca);
    }
    return planes <= 1 ? 0
                       : error_set(error, -EOPNOTSUPP,
                                   "%s has %u planes, as on an XDR fabric, and qsm can manage only "
                                   "a fabric of one plane",
                                   port->adapter, planes);
}

int adapter_find_smi(const char *adapter, unsigned number, struct adapter_port *found,
                     struct error *error)
{
    struct choice best = {0};
    consider_any(adapter, number, 0, &best);
    *found = best.port;
    if (best.fitness >= UNLINKED) {
        return refuse_planes(found, error);
    }
    if (best.fitness != ABSENT) {
        return error_set(error, -ENODEV, "no InfiniBand port to manage from: %s port %d %s",
                         found->adapter, found->number,
                         best.fitness == ETHERNET ? "is Ethernet"
                                                  : "may not run a subnet manager (IsSMDisabled)");
    }
    char numbered[16] = "";
    if (number != 0) {
        snprintf(numbered, sizeof(numbered), " %u", number);
    }
    return error_set(error, -ENODEV, "no InfiniBand port%s found on %s%s", numbered,
                     adapter != NULL ? "adapter " : "this machine", adapter != NULL ? adapter : "");
}

static void find_other_half(const struct adapter_port *smi, struct adapter_port *found)
{
    struct umad_device_node *list = umad_get_ca_device_list();
    *found = *smi;
    for (const struct umad_device_node *node = list; node != NULL; node = node->next) {
        struct choice other = {0};
        consider(node->ca_name, 0, smi->guid, &other);
        *found = other.fitness == SM_DISABLED ? other.port : *found;
    }
    umad_free_ca_device_list(list);
}

int adapter_find_gsi(const char *adapter, const struct adapter_port *smi,
                     struct adapter_port *found, struct error *error)
{
    struct choice best = {0};
    if (adapter == NULL) {
        find_other_half(smi, found);
        return 0;
    }
    consider(adapter, 0, smi->guid, &best);
    *found = best.port;
    if (best.fitness < SM_DISABLED) {
        return error_set(error, -ENODEV, "no InfiniBand port with GUID " GUID_FMT " on adapter %s",
                         smi->guid, adapter);
    }
    return 0;
}

uint16_t adapter_default_pkey_index(const struct adapter_port *port)
{
    umad_port_t now = {0};
    if (umad_get_port(port->adapter, port->number, &now) < 0) {
        return 0;
    }
    uint16_t index = 0, best_key = 0;
    for (unsigned i = 0; i < now.pkeys_size; i++) {
        if ((now.pkeys[i] & MAD_PKEY_DEFAULT) == MAD_PKEY_DEFAULT && now.pkeys[i] > best_key) {
            best_key = now.pkeys[i];
            index = (uint16_t)i;
        }
    }
    umad_release_port(&now);
    return index;
}
