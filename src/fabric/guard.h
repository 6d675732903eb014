/*
 * Rows of the replicated state (fabric/fabric.h): what keeps hosts from undoing their partitions.
 *
 * Once any two hosts are kept apart, every port gets an M_Key of its own, and only managers that
 * the operator has allowed can have the fabric. Keys and the seed are never shown or logged.
 */
#ifndef QSM_FABRIC_GUARD_H
#define QSM_FABRIC_GUARD_H

#include "fabric/fabric.h"

enum {
    GUARD_FORMAT = 2,
    GUARD_SEED_SIZE = 32,
    GUARD_PROTECTION = 1, /* Anybody may read, and nobody sees the key. */
    GUARD_LEASE_S = 120,
};

enum guard_choice {
    GUARD_AS_NEEDED,
    GUARD_KEEP_KEYS, /* Ports have keys of their own even while nobody is kept apart. */
    GUARD_TURNED_OFF,
};

/* One row, with key 0. */
struct fabric_guard {
    uint64_t id;
    uint64_t heir_guid; /* The manager that the fabric was last released to, or zero. */
    uint8_t seed[GUARD_SEED_SIZE];
    uint16_t lease_s;
    uint8_t protection;
    uint8_t choice;     /* enum guard_choice */
    uint8_t isolates;   /* The last plan kept some two hosts apart. */
    uint8_t gives_keys; /* The last plan gave every port its own key. */
};

/* The M_Key that an end port has whenever ports have their own. Keyed by its GUID. */
struct fabric_port_m_key {
    uint64_t guid;
    uint64_t m_key, old_m_key;
    uint8_t is_ignored; /* The port acknowledged its key, and did not keep it. */
};

/* A foreign manager that may have the fabric. Keyed by its port's GUID. */
struct fabric_allowed_manager {
    uint64_t guid;
    uint8_t is_permanent;  /* An operator has named it. */
    uint8_t until_stopped; /* The fabric was taken over from it, or released to it. */
    uint8_t has_keys;      /* It gave the ports the keys that they have. */
};

/* The end port behind a port, whose key is needed before it says who it is. Kept only at
 * protection level 2 and above. Keyed by fabric_port_key() of the near end port's GUID. */
struct fabric_neighbour {
    uint64_t id;
    uint64_t guid;
};

/* The row, or the defaults. */
const struct fabric_guard *fabric_guard(const struct fabric *fabric);
/* Returns the row, adding one with a random seed if need be. */
struct fabric_guard *fabric_edit_guard(struct fabric *fabric);

/* The first of these that is true. */
enum guard_state {
    GUARD_OPEN, /* Nobody is kept apart. */
    GUARD_OLD_FORMAT,
    GUARD_OFF,
    GUARD_IN_SHADOW,
    GUARD_SHARED_KEY,
    GUARD_WAITING, /* For the manager of guard_keyless_manager() to stop. */
    GUARD_LEVEL_0,
    GUARD_ON,
};

enum guard_state guard_state(const struct fabric *fabric);
/* One word, and a sentence without its full stop. */
const char *guard_state_name(enum guard_state state);
const char *guard_state_text(enum guard_state state);

/* Whether every port is to have its own key. */
bool guard_wants_keys(const struct fabric *fabric);
/* A manager that would be locked out by that, and so holds it up. Zero if there is none. */
uint64_t guard_keyless_manager(const struct fabric *fabric);

/* Whether only some managers may have the fabric, and whether the one on that port may. */
bool guard_screens_managers(const struct fabric *fabric);
bool fabric_allows_manager(const struct fabric *fabric, uint64_t port_guid);
/* Returns the row, adding one that allows nothing yet if need be. */
struct fabric_allowed_manager *fabric_edit_allowed(struct fabric *fabric, uint64_t port_guid);
/* Allows the manager that the fabric passes from or to, for as long as it runs. */
void guard_allow_until_stopped(struct fabric *fabric, uint64_t port_guid);

/* The key that the seed gives a port: its first, or the one that follows 'exposed'. Never zero. */
uint64_t guard_derive_key(const struct fabric_guard *guard, uint64_t port_guid, uint64_t exposed);
/* The key that a port has or would get. Zero if there is no seed yet. */
uint64_t guard_port_key(const struct fabric *fabric, uint64_t port_guid);
/* Makes 'm_key' the port's, and remembers the one before. */
void guard_put_port_key(struct fabric *fabric, uint64_t port_guid, uint64_t m_key);
/* Draws a new seed, and derives every port's key from it. */
void guard_rotate_keys(struct fabric *fabric);

void guard_put_neighbour(struct fabric *fabric, uint64_t near_guid, unsigned near_port,
                         uint64_t far_guid);

#endif
