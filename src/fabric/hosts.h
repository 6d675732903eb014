/* Rows of the replicated state (fabric/fabric.h): how hosts are to hear of a new master. */
#ifndef QSM_FABRIC_HOSTS_H
#define QSM_FABRIC_HOSTS_H

#include "fabric/fabric.h"

/* What a host did after a new MasterSMLID and a change to an empty P_Key slot. Keyed by port GUID.
 * The row ends when the port's link does, since new firmware needs a reset. */
struct fabric_host {
    uint64_t guid;
    uint8_t follows; /* It asked the new address. If not, it went on asking a former master. */
};

/* An end port that has yet to get ClientReregister. Keyed by its GUID. */
struct fabric_reregistration {
    uint64_t guid;
};

bool fabric_host_follows(const struct fabric *fabric, uint64_t port_guid);
size_t fabric_count_following_hosts(const struct fabric *fabric);
void fabric_put_host(struct fabric *fabric, uint64_t port_guid, bool follows);

/* Makes the keys of 'ports' the only ones that have yet to get ClientReregister. */
void fabric_set_reregistrations(struct fabric *fabric, const struct table *ports);

#endif
