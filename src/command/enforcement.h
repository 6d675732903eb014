/*
 * Whether the fabric enforces an edit that has committed. It goes by the replicated state alone, so
 * any member can tell, and under any master.
 */
#ifndef QSM_COMMAND_ENFORCEMENT_H
#define QSM_COMMAND_ENFORCEMENT_H

#include "command/command.h"

/* Starts zeroed. */
struct enforcement {
    bool is_for_ports; /* Otherwise the master must have nothing left to do anywhere. */
    uint64_t *ports;   /* Those that are still open. */
    size_t n_open;     /* Ports, or else nodes. */
};

/* For an edit: only this port, and others that are named so, need to have their keys. With a GUID
 * of zero, only those others do. */
void enforcement_await_port(struct command_run *run, uint64_t guid);

/* Takes those ports out of the edit's result. */
void enforcement_begin(struct enforcement *enforcement, json_t *result);
void enforcement_close(struct enforcement *enforcement);

/* Whether a master has yet to act on what operators have changed. */
bool enforcement_is_unplanned(const struct fabric *state);
/* Whether the port has confirmed what the policy gives it, or is off. */
bool enforcement_holds_at(const struct fabric *state, uint64_t guid);
/* 'state' must hold the edit. */
bool enforcement_is_complete(struct enforcement *enforcement, const struct fabric *state);
/* Says what is open, and returns -EINPROGRESS. */
int enforcement_describe(const struct enforcement *enforcement, const struct fabric *state,
                         struct error *error);

#endif
