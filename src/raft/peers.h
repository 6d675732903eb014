/*
 * Who the members are, where they listen and what key they share.
 *
 * The list starts as the command line gives it. From then on the log says who is a member, and the
 * list follows. A member's number is its place here. It means nothing to another process, and does
 * not change while this one runs; so former members stay listed, until their place is needed.
 */
#ifndef QSM_RAFT_PEERS_H
#define QSM_RAFT_PEERS_H

#include <stdint.h>

#include "base/error.h"

enum {
    CLUSTER_MAX_MEMBERS = 7,
    CLUSTER_NAME_SIZE = 64,
    CLUSTER_NOBODY = -1,
    PEERS_MAX = 16,
    PEERS_ADDRESS_SIZE = 320,
    PEERS_KEY_SIZE = 32,
    PEERS_MAX_KEYS = 2,
};

enum peer_role {
    PEER_OUTSIDER,
    PEER_LEARNER, /* It was added, and votes once it has caught up. */
    PEER_VOTER,
};

/* Addresses are HOST:PORT or [IPV6]:PORT, and empty if there is none. */
struct peer {
    char name[CLUSTER_NAME_SIZE];
    uint64_t id; /* For Raft. It follows from the name. */
    enum peer_role role;
    char address[PEERS_ADDRESS_SIZE];
    char listed[PEERS_ADDRESS_SIZE]; /* What the command line says. */
    char former[PEERS_ADDRESS_SIZE]; /* Where it was before an operator replaced it. */
};

struct peers {
    struct peer all[PEERS_MAX];
    int count, self;
    int next_reused;
    uint64_t cluster_id; /* Random, and zero until we have seen it committed. */
    uint64_t revision;   /* Rises with every change. */
};

/* The first is the one to dial with. There are two while the key is being changed. */
struct peers_keys {
    uint8_t keys[PEERS_MAX_KEYS][PEERS_KEY_SIZE];
    int count;
};

/* Reads "a=HOST:PORT,b=[IPV6]:PORT,..." for the member called 'name', and numbers the members in
 * the order of their names. A NULL 'list' is a cluster of one. Both are checked. */
int peers_parse(const char *list, const char *name, struct peers *peers, struct error *error);

/* The same for somebody who is no member. Errors say that the list came from 'source'. */
int peers_parse_list(const char *list, const char *source, struct peers *peers,
                     struct error *error);

/* Reads one NAME=HOST:PORT. */
int peers_parse_one(const char *text, struct peer *peer, struct error *error);

/* The ID of the member of that name, or zero if no member can have the name. */
uint64_t peers_id_of(const char *name);

/* These return a number, or CLUSTER_NOBODY. */
int peers_find(const struct peers *peers, const char *name);
int peers_find_id(const struct peers *peers, uint64_t id);

/* Returns the number of 'name', which is listed as an outsider if it is new. */
int peers_learn(struct peers *peers, const char *name);

/* How many have at least that role. */
int peers_count(const struct peers *peers, enum peer_role role);

/* The members in the form of --peers. The caller frees it. */
char *peers_format(const struct peers *peers);

/* Whether the command line names other members, or an address that has been replaced. */
bool peers_list_is_stale(const struct peers *peers);

/* Reads a file that holds each key in base64, on a line of its own. */
int peers_read_keys(const char *path, struct peers_keys *keys, struct error *error);

#endif
