/*
 * Everything in flight is a job in a queue that the net owns, and each event finishes the oldest
 * job of one queue. So order holds however the caller breaks ties, and nothing leaks when events
 * are abandoned. What the real backend cannot survive is an assertion here.
 */
#include "unit/raft/memory_io.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/rng.h"
#include "raft/io.h"
#include "raft/journal.h"
#include "raft/message.h"

enum { FULL_DISK_RETRY_US = 100000 };

/* One life of a member's process. */
struct process {
    struct cluster_io io;
    struct process *next;
    struct machine *machine;
    raft_io_recv_cb receive;
    raft_io_close_cb closed;
    uint64_t next_index;
    bool saving;
};

struct job {
    struct job *prev, *next;
    enum { JOB_MESSAGE, JOB_TRUNCATE, JOB_APPEND, JOB_PUT, JOB_PUT_DONE, JOB_GET, JOB_VOTE } type;
    struct process *process; /* It is void unless this is still the machine's process. */
    struct message message;
    void *request; /* NULL once it has been cancelled. */
    const struct raft_entry *entries;
    const struct raft_snapshot *snapshot;
    uint64_t number; /* The first index, or the trailing entries of a snapshot. */
    unsigned count;
};

struct queue {
    struct machine *machine;
    struct job *jobs;
    uint64_t due_us;
    uint64_t flush_us; /* When the last flush begins. Writes that come before then share it. */
};

/* Then two for each sender: its messages, and its snapshots. */
enum {
    QUEUE_LOG,
    QUEUE_PUT,
    QUEUE_GET,
    QUEUE_VOTE,
    QUEUE_LINKS,
    N_QUEUES = QUEUE_LINKS + 2 * CLUSTER_MAX_MEMBERS,
};

struct disk {
    struct vote vote;
    struct journal log;
    uint64_t snapshot_index, snapshot_term;
    struct buffer snapshot, configuration;
};

struct machine {
    struct memory_host host;
    struct memory_net *net;
    int member;
    raft_id id;
    struct process *process; /* NULL while it is down. */
    struct disk disk;
    struct queue queues[N_QUEUES];
};

struct memory_net {
    struct memory_net_config config;
    struct rng rng;
    struct machine machines[CLUSTER_MAX_MEMBERS];
    struct process *processes;
};

static struct process *process_of(struct raft_io *io)
{
    return CONTAINER_OF(io, struct process, io.raft);
}

static bool is_alive(const struct process *process)
{
    return process->machine->process == process;
}

static void run_oldest(void *arg);

static uint64_t draw_us(struct memory_net *net, struct memory_delay delay)
{
    return delay.min_us + rng_below(&net->rng, delay.max_us - delay.min_us + 1);
}

static void enqueue_at(struct queue *queue, uint64_t due_us, const struct job *job)
{
    const struct memory_net_config *config = &queue->machine->net->config;
    struct job *copy = xmemdup(job, sizeof *job);
    DL_APPEND(queue->jobs, copy);
    queue->due_us = MAX(queue->due_us, due_us);
    config->schedule(config->ctx, queue->machine->member,
                     queue->due_us - config->now_us(config->ctx), run_oldest, queue);
}

static void enqueue(struct queue *queue, struct memory_delay delay, const struct job *job)
{
    struct memory_net *net = queue->machine->net;
    enqueue_at(queue, net->config.now_us(net->config.ctx) + draw_us(net, delay), job);
}

static void enqueue_write(struct queue *queue, const struct job *job)
{
    struct machine *machine = queue->machine;
    struct memory_net *net = machine->net;
    uint64_t now_us = net->config.now_us(net->config.ctx);
    uint64_t ready_us = queue == &machine->queues[QUEUE_VOTE]
                            ? now_us
                            : MAX(now_us, machine->queues[QUEUE_VOTE].due_us);
    machine->host.n_writes++;
    if (queue->flush_us < ready_us || queue->due_us < now_us) {
        queue->flush_us = MAX(queue->due_us, ready_us);
        queue->due_us = queue->flush_us + draw_us(net, machine->host.disk);
    }
    enqueue_at(queue, queue->due_us, job);
}

static void transmit(struct machine *from, struct machine *to, struct message *message)
{
    message->raft.server_id = from->id;
    message->raft.server_address = "";
    if (from->host.is_old || to->host.is_old) {
        message->timing = (struct timing){0};
    }
    if (from->host.cut[to->member] || to->process == NULL) {
        message_discard(&message->raft);
        return;
    }
    int queue = QUEUE_LINKS + 2 * from->member + (message->raft.type == RAFT_INSTALL_SNAPSHOT);
    enqueue(&to->queues[queue], from->host.network,
            &(struct job){.type = JOB_MESSAGE, .process = to->process, .message = *message});
}

static void store_snapshot(struct machine *machine, const struct raft_snapshot *snapshot,
                           uint64_t trailing)
{
    struct disk *disk = &machine->disk;
    struct raft_buffer configuration;
    int status = raft_configuration_encode(&snapshot->configuration, &configuration);
    assert(status == 0);
    buffer_close(&disk->configuration);
    disk->configuration = (struct buffer){configuration.base, configuration.len, configuration.len};
    disk->snapshot_index = snapshot->index;
    disk->snapshot_term = snapshot->term;
    disk->snapshot.size = 0;
    buffer_put(&disk->snapshot, snapshot->bufs[0].base, snapshot->bufs[0].len);
    if (trailing == 0) {
        journal_reset(&disk->log, snapshot->index);
        machine->host.n_snapshots_installed++;
    } else {
        assert(journal_last(&disk->log) >= snapshot->index);
        journal_compact(&disk->log, MAX(snapshot->index - trailing, disk->log.offset));
        machine->host.n_snapshots_saved++;
    }
}

static struct raft_snapshot *load_snapshot(const struct disk *disk)
{
    if (disk->snapshot_index == 0) {
        return NULL;
    }
    struct raft_buffer data = {xmemdup(disk->snapshot.bytes, disk->snapshot.size),
                               disk->snapshot.size};
    struct raft_snapshot snapshot = {.index = disk->snapshot_index,
                                     .term = disk->snapshot_term,
                                     .configuration_index = disk->snapshot_index,
                                     .bufs = xmemdup(&data, sizeof data),
                                     .n_bufs = 1};
    int status = raft_configuration_decode(
        &(struct raft_buffer){disk->configuration.bytes, disk->configuration.size},
        &snapshot.configuration);
    assert(status == 0);
    return xmemdup(&snapshot, sizeof snapshot);
}

static void complete(struct job *job, int status)
{
    void *request = job->request;
    job->request = NULL;
    if (job->type == JOB_APPEND) {
        ((struct raft_io_append *)request)->cb(request, status);
    } else if (job->type == JOB_VOTE) {
        ((struct vote_write *)request)->done(request, status);
    } else if (job->type == JOB_GET) {
        struct raft_snapshot *snapshot =
            status == 0 ? load_snapshot(&job->process->machine->disk) : NULL;
        ((struct raft_io_snapshot_get *)request)->cb(request, snapshot, status);
    } else {
        job->process->saving = false;
        ((struct raft_io_snapshot_put *)request)->cb(request, status);
    }
}

static void run(struct machine *machine, struct job *job)
{
    switch (job->type) {
    case JOB_MESSAGE:
        job->process->receive(&job->process->io.raft, &job->message.raft);
        return;
    case JOB_TRUNCATE:
        journal_truncate(&machine->disk.log, job->number);
        return;
    case JOB_APPEND:
        for (unsigned i = 0; i < job->count; i++) {
            journal_put(&machine->disk.log, job->number + i, &job->entries[i]);
        }
        complete(job, 0);
        return;
    case JOB_PUT:
        store_snapshot(machine, job->snapshot, job->number);
        job->type = JOB_PUT_DONE;
        enqueue(&machine->queues[QUEUE_PUT], machine->host.snapshot, job);
        return;
    case JOB_VOTE:
        machine->disk.vote = ((struct vote_write *)job->request)->vote;
        complete(job, 0);
        return;
    case JOB_PUT_DONE:
    case JOB_GET:
        complete(job, 0);
        return;
    }
}

static void run_oldest(void *arg)
{
    struct queue *queue = arg;
    struct machine *machine = queue->machine;
    struct job *job = queue->jobs;
    bool alive = is_alive(job->process);
    if (alive && queue == &machine->queues[QUEUE_LOG]) {
        job->process->io.raft.capacity = machine->host.disk_full ? CLUSTER_NO_ROOM : CLUSTER_ROOM;
        if (machine->host.disk_full) {
            const struct memory_net_config *config = &machine->net->config;
            config->schedule(config->ctx, machine->member, FULL_DISK_RETRY_US, run_oldest, queue);
            return;
        }
    }
    DL_DELETE(queue->jobs, job);
    if (alive && job->process->receive != NULL) {
        run(machine, job);
    } else if (job->request != NULL) {
        complete(job, RAFT_CANCELED);
    } else {
        message_discard(&job->message.raft);
    }
    free(job);
}

static int io_load(struct raft_io *io, raft_term *term, raft_id *vote,
                   struct raft_snapshot **snapshot, raft_index *start_index,
                   struct raft_entry *entries[], size_t *count)
{
    const struct disk *disk = &process_of(io)->machine->disk;
    cluster_io_of(io)->promise_ms = disk->vote.promise_ms;
    *term = disk->vote.term;
    *vote = disk->vote.candidate;
    *snapshot = load_snapshot(disk);
    *start_index = disk->log.offset + 1;
    *count = disk->log.count;
    *entries = *count > 0 ? xcalloc(*count, sizeof **entries) : NULL;
    for (size_t i = 0; i < *count; i++) {
        struct raft_entry *entry = &(*entries)[i];
        *entry = disk->log.entries[i]->entry;
        entry->batch = entry->buf.base = xmemdup(entry->buf.base, entry->buf.len);
    }
    process_of(io)->next_index = *start_index + *count;
    return 0;
}

static int io_start(struct raft_io *io, unsigned tick_ms, raft_io_tick_cb tick,
                    raft_io_recv_cb receive)
{
    (void)tick_ms;
    assert(tick == NULL);
    process_of(io)->receive = receive;
    return 0;
}

static int io_bootstrap(struct raft_io *io, const struct raft_configuration *configuration)
{
    struct disk *disk = &process_of(io)->machine->disk;
    struct raft_entry entry = {.term = 1, .type = RAFT_CHANGE};
    if (raft_configuration_encode(configuration, &entry.buf) != 0) {
        return RAFT_CANTBOOTSTRAP;
    }
    disk->vote = (struct vote){.term = 1};
    journal_put(&disk->log, 1, &entry);
    free(entry.buf.base);
    return 0;
}

static void io_put_vote(struct raft_io *io, struct vote_write *write)
{
    enqueue_write(&process_of(io)->machine->queues[QUEUE_VOTE],
                  &(struct job){.type = JOB_VOTE, .process = process_of(io), .request = write});
}

/* The message goes through the real encoding, which also makes the receiver's copy. */
static int io_send(struct raft_io *io, struct raft_io_send *request,
                   const struct raft_message *message, raft_io_send_cb sent)
{
    struct machine *from = process_of(io)->machine;
    if (!is_alive(process_of(io))) {
        return RAFT_NOCONNECTION;
    }
    struct buffer head = {0}, body = {0};
    message_encode(message_of(message), &head, &body);
    if (message->type == RAFT_INSTALL_SNAPSHOT) {
        buffer_put(&body, message->install_snapshot.data.base, message->install_snapshot.data.len);
        from->host.n_snapshots_sent++;
    }
    struct message copy;
    int status = message_decode(head.bytes, head.size, &body, &copy);
    assert(status == 0);
    buffer_close(&head);
    transmit(from, &from->net->machines[message->server_address[0] - 'a'], &copy);
    sent(request, 0);
    return 0;
}

static void write_later(struct raft_io *io, struct job job)
{
    struct machine *machine = process_of(io)->machine;
    job.process = process_of(io);
    enqueue_write(&machine->queues[QUEUE_LOG], &job);
}

static int io_append(struct raft_io *io, struct raft_io_append *request,
                     const struct raft_entry entries[], unsigned count, raft_io_append_cb done)
{
    request->cb = done;
    write_later(io, (struct job){.type = JOB_APPEND,
                                 .request = request,
                                 .entries = entries,
                                 .count = count,
                                 .number = process_of(io)->next_index});
    process_of(io)->next_index += count;
    return 0;
}

static int io_truncate(struct raft_io *io, raft_index index)
{
    if (index < process_of(io)->next_index) {
        process_of(io)->next_index = index;
        write_later(io, (struct job){.type = JOB_TRUNCATE, .number = index});
    }
    return 0;
}

static int io_snapshot_put(struct raft_io *io, unsigned trailing,
                           struct raft_io_snapshot_put *request,
                           const struct raft_snapshot *snapshot, raft_io_snapshot_put_cb done)
{
    struct process *process = process_of(io);
    struct machine *machine = process->machine;
    assert(!process->saving);
    process->saving = true;
    request->cb = done;
    struct job job = {.type = JOB_PUT,
                      .process = process,
                      .request = request,
                      .snapshot = snapshot,
                      .number = trailing};
    if (trailing == 0) {
        process->next_index = snapshot->index + 1;
        write_later(io, job);
    } else {
        enqueue(&machine->queues[QUEUE_PUT], machine->host.snapshot, &job);
    }
    return 0;
}

static int io_snapshot_get(struct raft_io *io, struct raft_io_snapshot_get *request,
                           raft_io_snapshot_get_cb done)
{
    struct machine *machine = process_of(io)->machine;
    request->cb = done;
    enqueue(&machine->queues[QUEUE_GET], machine->host.disk,
            &(struct job){.type = JOB_GET, .process = process_of(io), .request = request});
    return 0;
}

static int io_random(struct raft_io *io, int min, int max)
{
    return min + (int)rng_below(&process_of(io)->machine->net->rng, (uint64_t)(max - min));
}

static void finish_close(void *arg)
{
    struct process *process = arg;
    for (int i = 0; i < QUEUE_LINKS; i++) {
        struct job *job;
        DL_FOREACH (process->machine->queues[i].jobs, job) {
            if (job->process == process && job->request != NULL) {
                complete(job, RAFT_CANCELED);
            }
        }
    }
    process->closed(&process->io.raft);
}

static void io_close(struct raft_io *io, raft_io_close_cb closed)
{
    struct process *process = process_of(io);
    struct machine *machine = process->machine;
    if (is_alive(process)) {
        memory_net_crash(machine->net, machine->member, true);
    }
    process->closed = closed;
    machine->net->config.schedule(machine->net->config.ctx, machine->member, 0, finish_close,
                                  process);
}

const char *memory_net_name(int member)
{
    static const char *const names[CLUSTER_MAX_MEMBERS] = {"a", "b", "c", "d", "e", "f", "g"};
    return names[member];
}

void memory_net_peers(int self, int n_listed, int n_known, struct peers *peers)
{
    char list[] = "a=a:1,b=b:1,c=c:1,d=d:1,e=e:1,f=f:1,g=g:1";
    struct error error;
    list[n_listed * strlen("a=a:1,") - 1] = '\0';
    int status = peers_parse(list, memory_net_name(self), peers, &error);
    assert(status == 0);
    for (int i = n_listed; i < n_known; i++) {
        peers_learn(peers, memory_net_name(i));
    }
}

struct memory_net *memory_net_new(const struct memory_net_config *config)
{
    struct memory_net *net = xcalloc(1, sizeof *net);
    net->config = *config;
    net->rng.state = config->seed;
    for (int member = 0; member < CLUSTER_MAX_MEMBERS; member++) {
        struct machine *machine = &net->machines[member];
        machine->net = net;
        machine->member = member;
        machine->id = raft_digest(memory_net_name(member), 0);
        machine->host = (struct memory_host){
            .network = {50, 300}, .disk = {200, 1500}, .snapshot = {1000, 5000}};
        for (int i = 0; i < N_QUEUES; i++) {
            machine->queues[i].machine = machine;
        }
    }
    return net;
}

void memory_net_free(struct memory_net *net)
{
    for (int member = 0; member < CLUSTER_MAX_MEMBERS; member++) {
        memory_net_crash(net, member, false);
        memory_net_wipe(net, member);
        for (int i = 0; i < N_QUEUES; i++) {
            struct job *job, *next;
            DL_FOREACH_SAFE (net->machines[member].queues[i].jobs, job, next) {
                message_discard(&job->message.raft);
                free(job);
            }
        }
    }
    struct process *process, *next;
    LL_FOREACH_SAFE (net->processes, process, next) {
        free(process);
    }
    free(net);
}

struct memory_host *memory_net_host(struct memory_net *net, int member)
{
    return &net->machines[member].host;
}

struct raft_io *memory_net_boot(struct memory_net *net, int member)
{
    struct machine *machine = &net->machines[member];
    assert(machine->process == NULL);
    machine->process = xcalloc(1, sizeof *machine->process);
    machine->process->machine = machine;
    machine->process->io.put_vote = io_put_vote;
    machine->process->io.raft = (struct raft_io){
        .version = 2,
        .capacity = CLUSTER_ROOM,
        .close = io_close,
        .load = io_load,
        .start = io_start,
        .bootstrap = io_bootstrap,
        .send = io_send,
        .append = io_append,
        .truncate = io_truncate,
        .snapshot_put = io_snapshot_put,
        .snapshot_get = io_snapshot_get,
        .random = io_random,
    };
    LL_PREPEND(net->processes, machine->process);
    return &machine->process->io.raft;
}

void memory_net_crash(struct memory_net *net, int member, bool hang_up)
{
    net->machines[member].process = NULL;
    for (int other = 0; hang_up && other < CLUSTER_MAX_MEMBERS; other++) {
        transmit(&net->machines[member], &net->machines[other],
                 &(struct message){.raft.type = MESSAGE_HANG_UP});
    }
}

void memory_net_wipe(struct memory_net *net, int member)
{
    struct disk *disk = &net->machines[member].disk;
    assert(net->machines[member].process == NULL);
    journal_reset(&disk->log, 0);
    buffer_close(&disk->snapshot);
    buffer_close(&disk->configuration);
    *disk = (struct disk){0};
}

bool memory_net_damage_snapshot(struct memory_net *net, int member)
{
    struct buffer *snapshot = &net->machines[member].disk.snapshot;
    if (snapshot->size > 0) {
        snapshot->bytes[1]++;
    }
    return snapshot->size > 0;
}

bool memory_net_has_history(const struct memory_net *net, int member)
{
    return (uint32_t)net->machines[member].disk.vote.term > 1; /* Without the flag for joining. */
}

size_t memory_net_log_size(const struct memory_net *net, int member)
{
    const struct journal *log = &net->machines[member].disk.log;
    size_t size = 0;
    for (size_t i = 0; i < log->count; i++) {
        size += log->entries[i]->entry.buf.len;
    }
    return size;
}
