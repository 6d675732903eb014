/*
 * An operator who applies random partition policies during a storm, and holds the cluster to them:
 * no host gains a key that no policy in force gives it, and no confirmed edit is lost.
 */
#ifndef QSM_TESTS_EDITOR_H
#define QSM_TESTS_EDITOR_H

#include "cluster/promises.h"

enum { EDITOR_MAX_EDITS = 16, EDITOR_MAX_PORTS = 128 };

struct editor {
    struct world *world;
    uint64_t seed;
    uint64_t guids[EDITOR_MAX_PORTS]; /* Of the end ports, before a fault gave any another's. */
    size_t count;
    struct attempt {
        struct editor *editor;
        uint64_t begun_us, answered_us; /* NEVER until it is answered. */
        uint64_t replaced_us;           /* When a later edit was confirmed, or NEVER. */
        uint64_t revision;              /* Zero unless it was confirmed. */
    } attempts[EDITOR_MAX_EDITS];
};

/* The editor must outlive the world. */
void editor_init(struct editor *editor, struct world *world, uint64_t seed);

/* Sends the next policy through the member, if that is awake, and does not wait. */
void editor_apply(struct editor *editor, struct machine *machine);

/* For a world that has settled: fails it if a confirmed edit is lost, or unless every port has just
 * what the last policy gives once the master's work is done, or else 'patience_us' later. Only
 * with 'may_hold' does the operator confirm keys that are held. */
void editor_check(const struct editor *editor, uint64_t patience_us, bool may_hold);

#endif
