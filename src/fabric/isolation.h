/* Which hosts their P_Key tables keep apart. */
#ifndef QSM_FABRIC_ISOLATION_H
#define QSM_FABRIC_ISOLATION_H

#include "fabric/fabric.h"

/* Whether the address is that of an adapter or router that has been seen, present or not. */
static inline bool isolation_is_host(const struct fabric_address *address)
{
    return address->node_guid != 0 && address->port != 0;
}

/* Whether the wanted tables of some two hosts share no partition in which either is full. */
bool isolation_exists(const struct fabric *fabric);

#endif
