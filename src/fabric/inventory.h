/*
 * Rows of the replicated state (fabric/fabric.h): the names of hosts and switches.
 *
 * A host is a name with the ports of all of its adapters, and is remembered while it is off.
 * Whoever rents a host can change its descriptions. So a description names a port only once, and
 * from then on only an operator does.
 */
#ifndef QSM_FABRIC_INVENTORY_H
#define QSM_FABRIC_INVENTORY_H

#include "fabric/links.h"

enum { INVENTORY_MAX_PORTS = 64 }; /* Of one host. */

enum inventory_source {
    INVENTORY_DESCRIBED,
    INVENTORY_GIVEN,       /* By an operator. */
    INVENTORY_UNCONFIRMED, /* The port asks for that name, and is not among the host's. */
};

/* Keyed by the port's GUID. */
struct fabric_named_port {
    uint64_t guid;
    uint8_t source; /* enum inventory_source */
    char name[MAD_SMP_DATA_SIZE + 1];
};

/* The same by name. Keyed by inventory_id(). */
struct fabric_name {
    uint64_t id;
    char name[MAD_SMP_DATA_SIZE + 1];
    uint8_t ports[]; /* GUIDs, big-endian and rising. */
};

struct host_ports {
    uint64_t guids[INVENTORY_MAX_PORTS];
    size_t count;
};

/* It is part of the stored format. */
uint64_t inventory_id(const char *name);

/* None if nothing has that name. */
struct host_ports inventory_ports(const struct fabric *fabric, const char *name);
/* The name that the port belongs to, or NULL. */
const char *inventory_name_of(const struct fabric *fabric, uint64_t guid);
/* That, or else its description or its GUID. */
struct plain_name inventory_label(const struct fabric *fabric, uint64_t guid);

/* Takes the port from any other name. Returns false, and changes nothing, if there is no room. */
bool inventory_put(struct fabric *fabric, uint64_t guid, const char *name,
                   enum inventory_source source);
void inventory_remove(struct fabric *fabric, uint64_t guid);

/* Whether that can be a host's name: one word, which no command would read as something else. */
bool inventory_is_host_name(const char *name);
/* The host that a description names, which is empty for a factory's description. */
struct plain_name inventory_host_in(const char *description);

/* Whether it is a port of an adapter or a router, as far as is known, and no part of a switch. */
bool inventory_is_host_port(const struct fabric *fabric, uint64_t guid);

/* For the master: names a port in the fabric that has no name yet. */
void inventory_learn(struct fabric *fabric, const struct fabric_port *port, uint64_t now_s);

#endif
