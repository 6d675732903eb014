/*
 * A small process that keeps a descriptor open after its owner has died, and passes it to the
 * owner's successor.
 *
 * Linux refuses an SA query at a port where no program is registered for it, and rdma_cm takes that
 * as final. While the umad device stays open, queries wait in it instead.
 */
#ifndef QSM_TRANSPORT_KEEPER_H
#define QSM_TRANSPORT_KEEPER_H

struct keeper_options {
    const char *name; /* By which a successor of the same user finds it. */
    int fd;
    int token;   /* Goes with the descriptor. Not negative. */
    int keep_ms; /* How long it waits for a successor. */
    /* Runs in the keeper, with its copy of the descriptor, once the owner has died. */
    void (*orphaned)(const void *ctx, int fd);
    const void *ctx;
};

/* Call it before any thread starts. Returns the lifeline, or a negative errno. The keeper takes the
 * closing of the lifeline, also by exec, for the owner's death. */
int keeper_start(const struct keeper_options *options);

/* Closes the lifeline, and returns once the keeper has let go of the descriptor. */
void keeper_dismiss(int lifeline);

/* Puts the descriptor that a dead owner has left in the place of 'fd', and returns its token.
 * Returns -ENOENT if there is none, or its owner lives. */
int keeper_inherit(const char *name, int fd);

#endif
