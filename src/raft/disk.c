#include "raft/disk.h"

#include <errno.h>
#include <gnutls/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

#include "raft/cluster.h"
#include "raft/log_files.h"

enum { RETRY_MS = 250 };

struct job {
    struct job *prev, *next;
    enum { JOB_APPEND, JOB_TRUNCATE, JOB_COMPACT, JOB_INSTALL, JOB_SAVE, JOB_READ, JOB_VOTE } type;
    void *request;
    const struct raft_entry *entries;
    unsigned count;
    uint64_t index;
    uint64_t n_votes; /* So many came before it. */
    struct raft_snapshot *snapshot;
};

/* Jobs that are done in order, by one thread at a time. */
struct queue {
    struct disk *disk;
    struct job *waiting, *taken;
    uv_work_t work;
    bool busy, full;
    int rc;
};

enum { QUEUE_LOG, QUEUE_SAVE, QUEUE_READ, QUEUE_VOTE, N_QUEUES };

struct disk {
    struct raft_io *io;
    struct log_files *files;
    struct queue queues[N_QUEUES];
    uv_timer_t retry;
    uint64_t n_votes, n_votes_done;
    uint64_t next_index; /* Once every job is done. */
    int broken;          /* After a failed write to the log, no later one may follow it. */
    runtime_fn *closed;
    void *closed_arg;
};

static int raft_status(struct raft_io *io, int rc)
{
    if (rc < 0) {
        snprintf(io->errmsg, sizeof io->errmsg, "%s",
                 rc == -EBADMSG ? "a file is damaged or missing" : strerror(-rc));
    }
    return rc == 0            ? 0
           : rc == -EBADMSG   ? RAFT_CORRUPT
           : rc == -ECANCELED ? RAFT_CANCELED
                              : RAFT_IOERR;
}

/* Appends that waited together share one flush. */
static int append_all(struct log_files *files, const struct job *jobs)
{
    struct buffer entries = {0};
    for (const struct job *job = jobs; job != NULL; job = job->next) {
        buffer_put(&entries, job->entries, job->count * sizeof *job->entries);
    }
    int rc = log_files_append(files, (const void *)entries.bytes,
                              entries.size / sizeof(struct raft_entry));
    buffer_close(&entries);
    return rc;
}

static int perform(struct log_files *files, struct job *job)
{
    switch (job->type) {
    case JOB_APPEND:
        return append_all(files, job);
    case JOB_TRUNCATE:
        return log_files_truncate(files, job->index);
    case JOB_COMPACT:
        return log_files_compact(files, job->index);
    case JOB_INSTALL:
        return log_files_install_snapshot(files, job->snapshot);
    case JOB_SAVE:
        return log_files_put_snapshot(files, job->snapshot);
    case JOB_VOTE: /* Of those that waited together, the last one counts. */
        return log_files_put_term(files, &((struct vote_write *)job->prev->request)->vote);
    default: {
        int rc = log_files_get_snapshot(files, &job->snapshot);
        return rc == -ENOENT ? -EBADMSG : rc;
    }
    }
}

static void work(uv_work_t *request)
{
    struct queue *queue = CONTAINER_OF(request, struct queue, work);
    if (queue->rc == 0) {
        queue->rc = perform(queue->disk->files, queue->taken);
    }
}

static void after_work(uv_work_t *request, int status);

/* An entry must not reach the disk before its term. */
static bool may_take(const struct queue *queue, const struct job *job)
{
    const struct disk *disk = queue->disk;
    return job != NULL && (queue != disk->queues || job->n_votes <= disk->n_votes_done) &&
           (queue->taken == NULL || (job->type == queue->taken->type &&
                                     (job->type == JOB_APPEND || job->type == JOB_VOTE)));
}

static void advance(struct queue *queue)
{
    struct disk *disk = queue->disk;
    if (queue->busy) {
        return;
    }
    for (struct job *job; may_take(queue, job = queue->waiting);) {
        DL_DELETE(queue->waiting, job);
        DL_APPEND(queue->taken, job);
    }
    if (queue->taken == NULL) {
        return;
    }
    queue->rc = disk->closed != NULL ? -ECANCELED : queue == disk->queues ? disk->broken : 0;
    queue->busy = true;
    uv_queue_work(disk->retry.loop, &queue->work, work, after_work);
}

static int enqueue(struct disk *disk, int number, struct job job)
{
    struct queue *queue = &disk->queues[number];
    struct job *copy = xmemdup(&job, sizeof job);
    copy->n_votes = disk->n_votes;
    DL_APPEND(queue->waiting, copy);
    if (!queue->full) {
        advance(queue);
    }
    return 0;
}

static void complete(struct disk *disk, const struct job *job, int status)
{
    if (job->type == JOB_APPEND) {
        ((struct raft_io_append *)job->request)->cb(job->request, status);
    } else if (job->type == JOB_VOTE) {
        disk->n_votes_done++;
        ((struct vote_write *)job->request)->done(job->request, status);
    } else if (job->type == JOB_READ) {
        ((struct raft_io_snapshot_get *)job->request)->cb(job->request, job->snapshot, status);
    } else if (job->request != NULL) {
        if (job->type == JOB_SAVE && status == 0) {
            enqueue(disk, QUEUE_LOG, (struct job){.type = JOB_COMPACT, .index = job->index});
        }
        ((struct raft_io_snapshot_put *)job->request)->cb(job->request, status);
    }
}

static void on_closed(uv_handle_t *retry)
{
    struct disk *disk = CONTAINER_OF(retry, struct disk, retry);
    log_files_free(disk->files);
    disk->closed(disk->closed_arg);
    free(disk);
}

static void resume(uv_timer_t *retry)
{
    struct disk *disk = CONTAINER_OF(retry, struct disk, retry);
    bool busy = false;
    for (int i = 0; i < N_QUEUES; i++) {
        advance(&disk->queues[i]);
        busy |= disk->queues[i].busy;
    }
    if (disk->closed != NULL && !busy) {
        uv_close((uv_handle_t *)retry, on_closed);
    }
}

static void after_work(uv_work_t *request, int status)
{
    (void)status;
    struct queue *queue = CONTAINER_OF(request, struct queue, work);
    struct disk *disk = queue->disk;
    queue->full = queue->rc == -ENOSPC || queue->rc == -EDQUOT;
    disk->io->capacity = disk->queues[QUEUE_LOG].full || disk->queues[QUEUE_VOTE].full
                             ? CLUSTER_NO_ROOM
                         : disk->queues[QUEUE_SAVE].full ? CLUSTER_NO_ROOM_FOR_SNAPSHOT
                                                         : CLUSTER_ROOM;
    if ((queue == disk->queues || queue == &disk->queues[QUEUE_VOTE]) && !queue->full &&
        disk->broken == 0) {
        disk->broken = queue->rc;
    }
    for (struct job *job; !queue->full && (job = queue->taken) != NULL;) {
        DL_DELETE(queue->taken, job);
        complete(disk, job, raft_status(disk->io, queue->rc));
        free(job);
    }
    queue->busy = false;
    if (disk->closed != NULL) {
        resume(&disk->retry);
    } else if (queue->full) {
        uv_timer_start(&disk->retry, resume, RETRY_MS, 0);
    } else {
        advance(queue);
        if (!disk->queues[QUEUE_LOG].full) {
            advance(&disk->queues[QUEUE_LOG]); /* It may have waited for a vote. */
        }
    }
}

static int io_load(struct raft_io *io, raft_term *term, raft_id *vote,
                   struct raft_snapshot **snapshot, raft_index *start_index,
                   struct raft_entry *entries[], size_t *count)
{
    struct disk *disk = io->impl;
    struct log_contents contents = {0};
    struct error error;
    int status = raft_status(io, log_files_load(disk->files, &contents, &error));
    if (status != 0) {
        snprintf(io->errmsg, sizeof io->errmsg, "%.200s", error.text);
    }
    cluster_io_of(io)->promise_ms = contents.promise_ms;
    *term = contents.term;
    *vote = contents.vote;
    *snapshot = contents.snapshot;
    *start_index = contents.start_index;
    *entries = contents.entries;
    *count = contents.count;
    disk->next_index = contents.start_index + contents.count;
    return status;
}

static void io_put_vote(struct raft_io *io, struct vote_write *write)
{
    struct disk *disk = io->impl;
    disk->n_votes++;
    enqueue(disk, QUEUE_VOTE, (struct job){.type = JOB_VOTE, .request = write});
}

/* Replaces any entries that there are. */
static int io_bootstrap(struct raft_io *io, const struct raft_configuration *configuration)
{
    struct disk *disk = io->impl;
    struct raft_entry entry = {.term = 1, .type = RAFT_CHANGE};
    int status = raft_status(io, log_files_put_term(disk->files, &(struct vote){.term = 1}));
    status = status == 0 ? raft_status(io, log_files_truncate(disk->files, 1)) : status;
    status = status == 0 ? raft_configuration_encode(configuration, &entry.buf) : status;
    status = status == 0 ? raft_status(io, log_files_append(disk->files, &entry, 1)) : status;
    free(entry.buf.base);
    return status;
}

static int io_append(struct raft_io *io, struct raft_io_append *request,
                     const struct raft_entry entries[], unsigned count, raft_io_append_cb done)
{
    struct disk *disk = io->impl;
    request->cb = done;
    disk->next_index += count;
    return enqueue(
        disk, QUEUE_LOG,
        (struct job){.type = JOB_APPEND, .request = request, .entries = entries, .count = count});
}

static int io_truncate(struct raft_io *io, raft_index index)
{
    struct disk *disk = io->impl;
    if (index >= disk->next_index) {
        return 0;
    }
    disk->next_index = index;
    return enqueue(disk, QUEUE_LOG, (struct job){.type = JOB_TRUNCATE, .index = index});
}

static int io_snapshot_put(struct raft_io *io, unsigned trailing,
                           struct raft_io_snapshot_put *request,
                           const struct raft_snapshot *snapshot, raft_io_snapshot_put_cb done)
{
    struct disk *disk = io->impl;
    request->cb = done;
    if (trailing == 0) {
        disk->next_index = snapshot->index + 1;
    }
    return enqueue(disk, trailing == 0 ? QUEUE_LOG : QUEUE_SAVE,
                   (struct job){.type = trailing == 0 ? JOB_INSTALL : JOB_SAVE,
                                .request = request,
                                .index = snapshot->index - trailing,
                                .snapshot = (struct raft_snapshot *)snapshot});
}

static int io_snapshot_get(struct raft_io *io, struct raft_io_snapshot_get *request,
                           raft_io_snapshot_get_cb done)
{
    request->cb = done;
    return enqueue(io->impl, QUEUE_READ, (struct job){.type = JOB_READ, .request = request});
}

static int io_random(struct raft_io *io, int min, int max)
{
    (void)io;
    uint32_t number;
    if (gnutls_rnd(GNUTLS_RND_NONCE, &number, sizeof(number)) < 0) {
        abort();
    }
    return min + (int)(number % (uint32_t)MAX(max - min, 1));
}

int disk_open(uv_loop_t *loop, const char *directory, struct cluster_io *io, struct error *error)
{
    struct log_files *files;
    int rc = log_files_open(directory, &files);
    if (rc < 0) {
        return error_set(error, rc, "cannot keep the Raft log in %.300s: %s", directory,
                         strerror(-rc));
    }
    struct disk *disk = xmalloc(sizeof *disk);
    *disk = (struct disk){.io = &io->raft, .files = files};
    for (int i = 0; i < N_QUEUES; i++) {
        disk->queues[i].disk = disk;
    }
    uv_timer_init(loop, &disk->retry);
    io->put_vote = io_put_vote;
    io->raft = (struct raft_io){
        .impl = disk,
        .capacity = CLUSTER_ROOM,
        .load = io_load,
        .bootstrap = io_bootstrap,
        .append = io_append,
        .truncate = io_truncate,
        .snapshot_put = io_snapshot_put,
        .snapshot_get = io_snapshot_get,
        .random = io_random,
    };
    return 0;
}

void disk_close(struct raft_io *io, runtime_fn *closed, void *arg)
{
    struct disk *disk = io->impl;
    disk->closed = closed;
    disk->closed_arg = arg;
    uv_timer_stop(&disk->retry);
    resume(&disk->retry);
}
