#include "store/store.h"

#include <stdlib.h>
#include <utlist.h>

#include "store/database.h"

/* The database is written once changes pause this long, or have not paused for this long. */
enum { PAUSE_MS = 250, MAX_BEHIND_MS = 5000 };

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

    struct worker writer;
    struct database *database;
    struct version written, writing;
    uint64_t first_unwritten_us, last_unwritten_us; /* Zero if the database is level. */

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
        worker->rc = item->index == 0 ? follower_restore(&store->follower, bytes->bytes,
                                                         bytes->size, &worker->error)
                                      : follower_apply(&store->follower, item->index, bytes->bytes,
                                                       bytes->size, &worker->error);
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
    store->writer.rc =
        database_write(store->database, &store->written, &store->writing, &store->writer.error);
    version_assign(&store->written, &store->writing);
}

static void database_written(void *arg)
{
    struct store *store = arg;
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
    free(store);
    closed(arg);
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
        due_us = MIN(store->last_unwritten_us + PAUSE_MS * US_PER_MS,
                     store->first_unwritten_us + MAX_BEHIND_MS * US_PER_MS);
        if (store->closed != NULL || runtime_now_us(store->runtime) >= due_us) {
            due_us = NEVER;
            store->first_unwritten_us = 0;
            version_assign(&store->writing, &store->version);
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
