/* Finds the port to use among this machine's RDMA devices. It only reads sysfs. */
#ifndef QSM_TRANSPORT_ADAPTER_H
#define QSM_TRANSPORT_ADAPTER_H

#include <infiniband/umad.h>

#include "base/error.h"

struct adapter_port {
    char adapter[UMAD_CA_NAME_LEN];
    int number;
    uint64_t guid;
};

/* Chooses a port that can send SMPs, a linked one if there is any. 'adapter' may be NULL and
 * 'number' zero, for any. */
int adapter_find_smi(const char *adapter, unsigned number, struct adapter_port *found,
                     struct error *error);

/* Finds the other half of a split port: the two share their GUID. */
int adapter_find_gsi(const char *adapter, uint64_t guid, struct adapter_port *found,
                     struct error *error);

/* Where the port's table has the default P_Key, a full member's before a limited one's; else 0. */
uint16_t adapter_default_pkey_index(const struct adapter_port *port);

#endif
