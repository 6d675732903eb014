/* Rows of the replicated state (fabric/fabric.h): what upgrades and backups need to remember. */
#ifndef QSM_FABRIC_UPKEEP_H
#define QSM_FABRIC_UPKEEP_H

#include "base/error.h"
#include "fabric/table.h"

/* One row, with key 0. Times are zero for what has never happened. */
struct fabric_upkeep {
    uint64_t id;
    uint64_t backup_s;      /* When a backup was last written whole, through any member. */
    uint64_t restored_s;    /* When the backup was taken that this state began from. */
    uint64_t n_link_clears; /* How often operators have had the lost links forgotten. */
    uint32_t format;        /* The newest stored format that the operator has let members write. */
};

/* A cable that was in the fabric, and whose ports have had none since. Keyed by fabric_port_key()
 * of its first end. */
struct fabric_lost_link {
    uint64_t id;
    uint64_t node_guid, peer_guid;
    uint8_t port, peer_port;
};

/* The description of a node that has left, while a LID or a lost link is its. Keyed by GUID. */
struct fabric_lost_node {
    uint64_t guid;
    char description[65];
};

struct fabric;

/* Without the row, these give one that says format 1. */
const struct fabric_upkeep *fabric_upkeep(const struct fabric *fabric);
struct fabric_upkeep *fabric_edit_upkeep(struct fabric *fabric);

/* The stored format of the state. Rows and columns of a later one are never committed. */
unsigned fabric_format(const struct fabric *fabric);

/* Returns -ENOTSUP, and says what to do, unless the state has reached 'format'. 'what' is the
 * subject of that sentence, such as "a tenant". */
int fabric_require_format(const struct fabric *fabric, unsigned format, const char *what,
                          struct error *error);

/* Whether the state holds nothing but its format, so that a backup may take its place. */
bool fabric_is_blank(const struct fabric *fabric);

/* Brings the lost links and nodes of 'fabric' up to date with what has changed since it had
 * 'old_nodes'. */
void fabric_note_lost_links(struct fabric *fabric, const struct table *old_nodes);

#endif
