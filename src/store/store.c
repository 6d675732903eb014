#include "store/store.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "store/database.h"
#include "store/digest.h"

/* The database is written once changes pause this long, or have not paused for this long. A
 * takeover pauses while it installs, and then changes the same rows again, so it is given longer.
 */
enum { PAUSE_MS = 250, MAX_BEHIND_MS = 5000, TAKEOVER_MS = 30000 };
enum { FULL_RETRY_MS = 2000, LANDMARK_ENTRIES = 1024 };

/* An entry of the log, or a snapshot if 'index' is zero. */
struct item {
    struct item *prev, *next;
    uint64_t index;
    struct buffer bytes;
};

/* One of the two workers. While it is busy, the loop leaves its fields alone. */
struct worker {
    bool busy;
    int rc;
    struct error error;
};

struct store {
    const struct runtime *runtime;
    struct version version;
    struct item *queue;
    const char *failure;

    struct worker applier;
    struct item *batch;
    struct follower follower;
    struct version passed; /* The last landmark. */

    struct worker writer;
    struct database *database;
    struct version written, writing;
    uint64_t first_unwritten_us, last_unwritten_us; /* Zero if the database is level. */
    uint64_t full_until_us;                         /* When to try a full disk again, or zero. */
    struct version landmark, writing_landmark;
    struct store_digest landmark_digest, digests[STORE_DIGESTS];

    runtime_fn *closed;
    void *closed_arg;
};

static void free_items(struct item **items)
{
    struct item *item;
    struct item *next;
    DL_FOREACH_SAFE (*items, item, next) {
        buffer_close(&item->bytes);
        free(item);
    }
    *items = NULL;
}

static void apply_batch(void *arg)
{
    struct store *store = arg;
    struct worker *worker = &store->applier;
    for (struct item *item = store->batch; item != NULL && worker->rc == 0; item = item->next) {
        const struct buffer *bytes = &item->bytes;
        uint64_t before = store->follower.current.index;
        worker->rc = item->index == 0 ? follower_restore(&store->follower, bytes->bytes,
                                                         bytes->size, &worker->error)
                                      : follower_apply(&store->follower, item->index, bytes->bytes,
                                                       bytes->size, &worker->error);
        if (item->index != 0 &&
            before / LANDMARK_ENTRIES != store->follower.current.index / LANDMARK_ENTRIES) {
            version_assign(&store->passed, &store->follower.current);
        }
    }
    free_items(&store->batch);
}

static void finish_work(struct store *store, struct worker *worker)
{
    worker->busy = false;
    if (worker->rc < 0) {
        store->failure = worker->error.text;
    }
    store_step(store);
}

static void batch_applied(void *arg)
{
    struct store *store = arg;
    if (store->follower.current.index != store->version.index) {
        version_assign(&store->version, &store->follower.current);
        if (store->passed.index > store->landmark.index) {
            version_assign(&store->landmark, &store->passed);
            fabric_close(&store->passed.fabric);
        }
        store->last_unwritten_us = runtime_now_us(store->runtime);
        if (store->first_unwritten_us == 0) {
            store->first_unwritten_us = store->last_unwritten_us;
        }
    }
    finish_work(store, &store->applier);
}

static void write_database(void *arg)
{
    struct store *store = arg;
    const struct version *landmark = &store->writing_landmark;
    if (landmark->index > store->landmark_digest.index) {
        store->landmark_digest = (struct store_digest){
            landmark->index, digest_update(database_digest(store->database), &store->written.fabric,
                                           &landmark->fabric)};
    }
    fabric_close(&store->writing_landmark.fabric);
    store->writer.rc =
        database_write(store->database, &store->written, &store->writing, &store->writer.error);
    if (store->writer.rc == 0) {
        version_assign(&store->written, &store->writing);
    }
}

static void publish_digests(struct store *store)
{
    struct store_digest *digests = store->digests;
    digests[0] = (struct store_digest){store->written.index, database_digest(store->database)};
    if (store->landmark_digest.index > digests[1].index) {
        memmove(&digests[2], &digests[1], (STORE_DIGESTS - 2) * sizeof(*digests));
        digests[1] = store->landmark_digest;
    }
}

static void database_written(void *arg)
{
    struct store *store = arg;
    publish_digests(store);
    store->full_until_us = 0;
    if (store->writer.rc == -ENOSPC) {
        store->writer.rc = 0;
        store->first_unwritten_us = runtime_now_us(store->runtime);
        store->full_until_us = store->first_unwritten_us + FULL_RETRY_MS * US_PER_MS;
    }
    finish_work(store, &store->writer);
}

static void finish_closing(struct store *store)
{
    runtime_fn *closed = store->closed;
    void *arg = store->closed_arg;
    free_items(&store->queue);
    database_free(store->database);
    follower_close(&store->follower);
    fabric_close(&store->version.fabric);
    fabric_close(&store->written.fabric);
    fabric_close(&store->writing.fabric);
    fabric_close(&store->passed.fabric);
    fabric_close(&store->landmark.fabric);
    free(store);
    closed(arg);
}

static uint64_t write_due_us(const struct store *store)
{
    const struct fabric_master *master = fabric_master(&store->version.fabric);
    if (fabric_becomes_partitioned(&store->written.fabric, &store->version.fabric)) {
        return 0;
    }
    if (master != NULL && !master->finished) {
        return store->first_unwritten_us + TAKEOVER_MS * US_PER_MS;
    }
    return MIN(store->last_unwritten_us + PAUSE_MS * US_PER_MS,
               store->first_unwritten_us + MAX_BEHIND_MS * US_PER_MS);
}

uint64_t store_step(struct store *store)
{
    uint64_t due_us = NEVER;
    if (store->failure == NULL && store->queue != NULL && !store->applier.busy) {
        store->batch = store->queue;
        store->queue = NULL;
        store->applier.busy = true;
        runtime_offload(store->runtime, apply_batch, batch_applied, store);
    }
    if (store->failure == NULL && store->first_unwritten_us != 0 && !store->writer.busy) {
        due_us = MAX(write_due_us(store), store->full_until_us);
        if (store->closed != NULL ? store->full_until_us == 0
                                  : runtime_now_us(store->runtime) >= due_us) {
            due_us = NEVER;
            store->first_unwritten_us = 0;
            version_assign(&store->writing, &store->version);
            version_assign(&store->writing_landmark, &store->landmark);
            fabric_close(&store->landmark.fabric);
            store->writer.busy = true;
            runtime_offload(store->runtime, write_database, database_written, store);
        }
    }
    if (store->closed != NULL && !store->applier.busy && !store->writer.busy) {
        finish_closing(store);
    }
    return due_us;
}

int store_open(const char *path, const struct runtime *runtime, struct store **store,
               struct error *error)
{
    struct store *opened = xcalloc(1, sizeof(*opened));
    int rc = database_open(path, &opened->database, &opened->version, error);
    if (rc < 0) {
        free(opened);
        return rc;
    }
    opened->runtime = runtime;
    version_assign(&opened->follower.current, &opened->version);
    version_assign(&opened->written, &opened->version);
    publish_digests(opened);
    *store = opened;
    return 0;
}

void store_close(struct store *store, runtime_fn *closed, void *arg)
{
    store->closed = closed;
    store->closed_arg = arg;
    store_step(store);
}

const char *store_failure(const struct store *store)
{
    return store->failure;
}

bool store_is_damaged(const struct store *store)
{
    return store->failure == store->writer.error.text && store->writer.rc == -EUCLEAN;
}

bool store_is_stuck(const struct store *store)
{
    return store->failure == store->applier.error.text;
}

bool store_is_full(const struct store *store)
{
    return store->full_until_us != 0;
}

const struct store_digest *store_digests(const struct store *store)
{
    return store->digests;
}

const struct version *store_version(const struct store *store)
{
    return &store->version;
}

bool store_caught_up(const struct store *store)
{
    return store->queue == NULL && !store->applier.busy && store->failure == NULL;
}

static struct item *enqueue(struct store *store, uint64_t index)
{
    struct item *item = xcalloc(1, sizeof(*item));
    item->index = index;
    DL_APPEND(store->queue, item);
    return item;
}

void store_apply(struct store *store, uint64_t index, const uint8_t *entry, size_t size)
{
    if (index > store->version.index) {
        buffer_put(&enqueue(store, index)->bytes, entry, size);
    }
}

void store_restore(struct store *store, struct buffer *image)
{
    enqueue(store, 0)->bytes = *image;
    *image = (struct buffer){0};
}

struct version *store_view_new(const struct store *store)
{
    if (!store_caught_up(store) || store->follower.staged_entries > 0) {
        return NULL;
    }
    struct version *view = xcalloc(1, sizeof(*view));
    version_assign(view, &store->version);
    return view;
}

void store_view_free(struct version *view)
{
    fabric_close(&view->fabric);
    free(view);
}
