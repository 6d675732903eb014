/*
 * A member's replica: follows the log, keeps the model in memory, and trails it with SQLite.
 *
 * Entries are applied off the loop, and the loop sees each change whole. The database is written
 * off the loop too, once changes pause, so that it never competes with a takeover. After a restart
 * the state comes from the database, and the log supplies the rest. Call everything on the loop.
 */
#ifndef QSM_STORE_STORE_H
#define QSM_STORE_STORE_H

#include "base/runtime.h"
#include "store/change.h"

struct store;

enum { STORE_DIGESTS = 4 };

/* The digest (store/digest.h) of the state at an index, or zeros. */
struct store_digest {
    uint64_t index, value;
};

/* Blocks while it reads the database, and returns -EUCLEAN if that is damaged. 'runtime' is
 * borrowed. */
int store_open(const char *path, const struct runtime *runtime, struct store **store,
               struct error *error);

/* Writes what was applied to the database, frees the store, and calls 'closed'. */
void store_close(struct store *store, runtime_fn *closed, void *arg);

/* Returns when to call again at the latest, or NEVER. */
uint64_t store_step(struct store *store);

/* Why the replica cannot go on, or NULL. */
const char *store_failure(const struct store *store);
/* Whether that is damage to the database. */
bool store_is_damaged(const struct store *store);
/* Or whether it is an entry that does not fit the state. */
bool store_is_stuck(const struct store *store);

/* Whether the database waits for room on the disk. The model in memory goes on. */
bool store_is_full(const struct store *store);

/* Newest first: that of the database, and then those of the last landmarks. A landmark is the first
 * state after a round number of entries, so members share some even if changes never pause. */
const struct store_digest *store_digests(const struct store *store);

/* The pointer stays the same for the store's life. */
const struct version *store_version(const struct store *store);

/* Whether store_version() holds everything that was handed over. */
bool store_caught_up(const struct store *store);

void store_apply(struct store *store, uint64_t index, const uint8_t *entry, size_t size);
/* Takes the bytes of 'image'. */
void store_restore(struct store *store, struct buffer *image);

/* The state after the last entry, or NULL if that is still being applied or ends no change. */
struct version *store_view_new(const struct store *store);
void store_view_free(struct version *view);

#endif
