/* Finds the port to use among this machine's RDMA devices. It changes nothing. */
#ifndef QSM_TRANSPORT_ADAPTER_H
#define QSM_TRANSPORT_ADAPTER_H

#include <infiniband/umad.h>

#include "base/error.h"

struct adapter_port {
    char adapter[UMAD_CA_NAME_LEN];
    int number;
    uint64_t guid;
    uint64_t neighbour_guid; /* Of the end port that answers across its cable, or zero. */
    bool has_manager;        /* One runs on it. */
};

enum { ADAPTER_MAX_LINKS = 64 };

struct adapter_links {
    struct adapter_port ports[ADAPTER_MAX_LINKS];
    size_t count;
};

/* Lists the ports that can send SMPs and have a link, and asks each one's neighbour for its
 * NodeInfo. 'adapter' may be NULL, for any. */
void adapter_find_links(const char *adapter, struct adapter_links *links);

/* Returns whether a port with that GUID can send SMPs, with a link or without. */
bool adapter_find_guid(const char *adapter, uint64_t guid, struct adapter_port *found);

/* Chooses a port that can send SMPs, a linked one if there is any. 'adapter' may be NULL and
 * 'number' zero, for any. */
int adapter_find_smi(const char *adapter, unsigned number, struct adapter_port *found,
                     struct error *error);

/* Finds the port with QP 1. That is 'smi' itself unless the port is split: then another device has
 * the same GUID, and shows IsSMDisabled. 'adapter' may be NULL, for any. */
int adapter_find_gsi(const char *adapter, const struct adapter_port *smi,
                     struct adapter_port *found, struct error *error);

/* Where the port's table has the default P_Key, a full member's before a limited one's; else 0. */
uint16_t adapter_default_pkey_index(const struct adapter_port *port);

#endif
