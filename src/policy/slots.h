/*
 * Chooses the index of each key in a P_Key table. Hosts refer to keys by index, so a key that is
 * there stays where it is, and a slot is emptied in one change and filled only in a later one.
 * Index 0 is the exception: hosts use it unless told otherwise, so the default key fills it.
 */
#ifndef QSM_POLICY_SLOTS_H
#define QSM_POLICY_SLOTS_H

#include "policy/grants.h"

enum { SLOTS_MAX = 1024 };

struct slots_request {
    const struct grants *grants;
    struct fabric_keys present; /* What the table holds. */
    struct fabric_keys earlier; /* What it was last meant to hold. */
    size_t size;                /* Of the table. */
    size_t room;                /* How many of its slots may be filled. */
    bool in_use;                /* The port is running, so the indices mean something. */

    /* If not NULL, the table gets no key that this one lacks, and no better membership. */
    const struct fabric_keys *ceiling;
    bool needs_full_default; /* But for this key. */
};

struct slots {
    uint16_t keys[SLOTS_MAX];
    size_t count;      /* Up to the last key. */
    size_t n_surplus;  /* Keys for which there is no room. */
    size_t n_withheld; /* Because of the ceiling. */
    size_t n_deferred; /* Keys that wait for a slot which is being emptied. */
};

void slots_choose(const struct slots_request *request, struct slots *slots);

#endif
