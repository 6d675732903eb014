/*
 * Finds the devices that operators name. Every command takes the same names:
 *
 *   a GUID of a port or a node: 0x2c9…, 0002c903…, 0002:c903:…, H-0002c903… or S-…
 *   a LID, also one above the base, or of a port that is off; or a GID
 *   a name from the inventory (fabric/inventory.h)
 *   a description or a name from the node-name map, perhaps with /P2 after it; or its first word
 *
 * Hosts choose their own descriptions. So a name that is spelled as a GUID or a GID never matches
 * one, and a name that fits several adapters in any way is refused.
 */
#ifndef QSM_FABRIC_FIND_H
#define QSM_FABRIC_FIND_H

#include "base/host_list.h"
#include "fabric/fabric.h"

/* Starts zeroed but for what the comments name, and owns all that it holds. */
struct finder {
    struct fabric fabric; /* A copy of the state. */
    struct table *names;  /* The node-name map (exchange/node_names.h), or NULL. */
    bool takes_aliases;   /* Hosts choose those too, so only a question may take them. */
    struct finder_entry *index;
    size_t n_indexed;
};

/* An end port. For a GUID that nobody has seen, only 'guid' is set. */
struct found_port {
    uint64_t guid, node_guid;
    uint16_t lid; /* The one that was named, or else the base. */
    bool is_present, is_switch;
};

/* The GUID that a text spells, if it can be nothing else. Otherwise zero. */
uint64_t finder_read_guid(const char *text);

void finder_close(struct finder *finder);

/* Returns every known port that the name fits, in the order of GUIDs, for the caller to free. */
struct found_port *finder_match(struct finder *finder, const char *name, size_t *count);

/* These want just one, and otherwise list the matches. Ports that are present outrank absent ones,
 * and a GUID need not be known. */
int finder_port(struct finder *finder, const char *name, struct found_port *port,
                struct error *error);

/* Starts zeroed. The caller frees the list. */
struct found_ports {
    struct found_port *list;
    size_t count, capacity;
};

/* For a command that takes several ports. Appends all of a host's, or of a list of hosts such as
 * gpu[01-16,20], or else one. A description counts only while it agrees with the inventory. */
int finder_ports(struct finder *finder, const char *name, struct found_ports *ports,
                 struct error *error);

/* Gives 'take' each name of such a list, or the one name that is none. */
int finder_each_name(const char *list, host_list_fn *take, void *ctx, struct error *error);

/* Gives the node's GUID. */
int finder_switch(struct finder *finder, const char *name, uint64_t *guid, struct error *error);

#endif
