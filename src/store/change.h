/*
 * Changes and snapshots as bytes. docs/internals/storage.md gives the format.
 *
 * A change is one or more entries of compressed records, and takes effect with the last. A snapshot
 * is the change that leads from nothing to a state. Nothing here is tied to a thread.
 */
#ifndef QSM_STORE_CHANGE_H
#define QSM_STORE_CHANGE_H

#include "base/buffer.h"
#include "base/error.h"
#include "fabric/fabric.h"

/* A state, and how far into the log it is. Starts zeroed. */
struct version {
    struct fabric fabric;
    uint64_t index;  /* Of the last entry of its last change. */
    uint64_t change; /* That change's ID. IDs only ever rise. */
};

void version_assign(struct version *version, const struct version *other);

/* Appends the entries that turn 'old' into 'new' to 'entries', each after its length. They
 * are in the format that 'new' names. */
void change_encode(const struct fabric *old, const struct fabric *new, uint64_t id,
                   struct buffer *entries);

/* Takes the next entry of such a series. Returns NULL at the end. */
const uint8_t *change_next_entry(struct reader *entries, size_t *size);

void change_encode_snapshot(const struct version *version, struct buffer *image);

/* Follows the log. Starts zeroed. */
struct follower {
    struct version current;
    struct fabric staged; /* 'current' with the entries so far of an unfinished change. */
    uint64_t staged_change, staged_entries;
};

void follower_close(struct follower *follower);

/* These skip what 'current' already holds. They return 0, or -EBADMSG and leave it as it was. */
int follower_apply(struct follower *follower, uint64_t index, const uint8_t *entry, size_t size,
                   struct error *error);
int follower_restore(struct follower *follower, const uint8_t *image, size_t size,
                     struct error *error);

#endif
