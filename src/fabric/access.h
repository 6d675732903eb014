/* Rows of the replicated state (fabric/fabric.h): who may use the API, and who has done what. */
#ifndef QSM_FABRIC_ACCESS_H
#define QSM_FABRIC_ACCESS_H

#include "fabric/fabric.h"

enum {
    FABRIC_MAX_TOKENS = 1000,
    FABRIC_TOKEN_NAME_SIZE = 24, /* With an address, a name must fit that of a caller. */
    FABRIC_TOKEN_HASH_SIZE = 32,
    FABRIC_MAX_AUDIT_ENTRIES = 1000000,
};

#define ALARM_TOKENS_SUSPENDED "tokens_suspended"

/* Keyed by the first 8 bytes of 'hash'. */
struct fabric_token {
    uint64_t id;
    uint64_t since_s, until_s; /* The latter is 0 if it never expires. */
    char name[FABRIC_TOKEN_NAME_SIZE];
    char role[16];
    uint8_t hash[FABRIC_TOKEN_HASH_SIZE]; /* SHA-256 of the secret. */
    uint8_t takes_certificate;            /* A client certificate with its name stands for it. */
    uint8_t is_suspended; /* It comes from a backup, and may have been revoked since. */
};

/* Keyed by 'number', which counts from 1. */
struct fabric_audit_entry {
    uint64_t number, time_s;
    char text[]; /* Who, from where, what and the outcome, with tabs between them and no NUL. */
};

/* One row, with key 0. */
struct fabric_audit_count {
    uint64_t id;
    uint64_t n_entries; /* Ever recorded. */
};

#endif
