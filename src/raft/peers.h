/* Who the members are, where they listen and what key they share, as the command line gives it. */
#ifndef QSM_RAFT_PEERS_H
#define QSM_RAFT_PEERS_H

#include <stdint.h>

#include "base/error.h"
#include "raft/cluster.h"

enum { PEERS_KEY_SIZE = 32 };

/* Indexed by member number, so sorted by name. Owns its strings. */
struct peers {
    int n_members;
    int self;
    const char *names[CLUSTER_MAX_MEMBERS]; /* Fits cluster_config.names. */
    const char *hosts[CLUSTER_MAX_MEMBERS]; /* Without brackets. NULL if there was no list. */
    uint16_t ports[CLUSTER_MAX_MEMBERS];
};

/* Reads "a=HOST:PORT,b=[IPV6]:PORT,..." for the member called 'name'. A NULL 'list' is a cluster of
 * one. Both are checked. Nothing needs closing after a failure. */
int peers_parse(const char *list, const char *name, struct peers *peers, struct error *error);
void peers_close(struct peers *peers);

/* Returns the number of the member called 'name', or CLUSTER_NOBODY. */
int peers_find(const struct peers *peers, const char *name);

/* Reads a file that holds the key in base64. */
int peers_read_key(const char *path, uint8_t key[PEERS_KEY_SIZE], struct error *error);

#endif
