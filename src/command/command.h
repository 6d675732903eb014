/*
 * Operators' commands on the replicated state. Each is a pure function, and runs off the loop.
 *
 * A query runs on the member that was asked. An edit runs on the leader, whichever member was
 * asked, one at a time and between the master's rounds, so it may change any table but those of the
 * administrator. Its caller is answered once the change has committed, and the master then plans
 * afresh. The fabric has the change when the state no longer needs a plan, and lists no work.
 */
#ifndef QSM_COMMAND_COMMAND_H
#define QSM_COMMAND_COMMAND_H

#include <jansson.h>

#include "base/error.h"
#include "fabric/fabric.h"

struct command_run {
    const json_t *request;
    struct fabric state;    /* As committed. */
    uint64_t index, change; /* How far into the log that is: see struct version. */
    uint64_t now_s;         /* The wall clock. */
    unsigned
        formats; /* The newest stored format that every member reads; 0 if one is unreachable. */
    unsigned priority; /* That this member shows to other managers. */
    bool has_master;   /* A member of the cluster is master of the fabric. */

    struct fabric next; /* Starts as a copy of 'state'. What an edit leaves here is committed. */
    json_t *result; /* Owned. An edit's, if it is an object, gains the change's ID as "change". */
    struct error error;
};

struct command {
    const char *name;
    /* Returns 0, or a negative errno and describes it; then nothing changes. */
    int (*run)(struct command_run *run);
    bool edits;
};

/* Each list ends with a command that has no name. */
extern const struct command commands_config[], commands_steering[], commands_operations[],
    commands_control[];

/* Every command in turn, and then NULL. */
const struct command *command_at(size_t index);
/* 'name' may be NULL. */
const struct command *command_find(const char *name);

#endif
