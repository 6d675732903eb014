/*
 * A member as its owner sees it: start and stop, entries in and out, and transfers. driver.h lists
 * the other parts.
 *
 * An entry in the log is its length and its bytes, so that none is empty.
 */
#include "raft/cluster.h"

#include <errno.h>
#include <stdlib.h>

#include "raft/driver.h"

enum {
    APPLY_BYTES = 8 << 20, /* In one go, so that a long log does not hold the loop. */
    /* How long a commit may wait before the log counts as stalled, beyond what the timers allow. */
    FULL_STALL_US = 2000000,
    STALL_US = 10000000,
    UNUSED_TICK_MS = 3600000,
};

static int read_disk(struct raft_io *io, struct log_contents *stored)
{
    int status = io->load(io, &stored->term, &stored->vote, &stored->snapshot, &stored->start_index,
                          &stored->entries, &stored->count);
    if (status != 0) {
        *stored = (struct log_contents){0};
    }
    return status;
}

static int refuse_log(const struct raft_io *io, int status, struct error *error)
{
    return status == RAFT_CORRUPT
               ? error_set(error, -EBADMSG, "the Raft log is damaged: %s", io->errmsg)
               : error_set(error, -EIO, "cannot load the Raft log: %s", io->errmsg);
}

/* Until we take part in a cluster, the first entry is only what an earlier command line said. */
static bool is_blank(const struct log_contents *stored)
{
    bool has_no_term = (stored->term & ~STORED_TERM_JOINING) == FIRST_TERM;
    return stored->snapshot == NULL && (stored->count == 0 || (stored->count == 1 && has_no_term));
}

/* Loads the log, after giving a blank one its first entry. */
static int load(struct cluster *cluster, struct log_contents *stored, struct error *error)
{
    struct raft_io *io = cluster->io;
    int status = read_disk(io, stored);
    if (status != 0 || !is_blank(stored)) {
        return status == 0 ? 0 : refuse_log(io, status, error);
    }
    if (cluster->config.has_history && driver_is_sole(cluster)) {
        return error_set(error, -EINVAL,
                         "the Raft log is gone, and --peers names no other member to copy it from");
    }
    struct raft_configuration members;
    membership_describe(cluster->peers, 0, &members);
    log_contents_close(stored);
    status = io->bootstrap(io, &members);
    raft_configuration_close(&members);
    status = status == 0 ? read_disk(io, stored) : status;
    return status == 0 ? 0 : refuse_log(io, status, error);
}

static int check_stored(const struct log_contents *stored, struct error *error)
{
    if (stored->term == 0) {
        return error_set(error, -EBADMSG, "the Raft log is damaged: its term is missing");
    }
    if (stored->snapshot != NULL && !snapshot_is_intact(&stored->snapshot->bufs[0])) {
        return error_set(error, -EBADMSG, "the Raft snapshot is damaged: wrong checksum");
    }
    return 0;
}

static void start(struct cluster *cluster, struct log_contents *stored)
{
    struct raft_event event = {
        .type = RAFT_START,
        .start = {.term = stored->term & ~STORED_TERM_JOINING,
                  .voted_for = stored->vote,
                  .start_index = stored->start_index,
                  .entries = stored->entries,
                  .n_entries = (unsigned)stored->count},
    };
    cluster->votes.stored = cluster->votes.written =
        (struct vote){stored->term, stored->vote, cluster_io_of(cluster->io)->promise_ms};
    cluster->timers.due_us = NEVER;
    cluster->timers.woke_us = driver_now_us(cluster);
    timers_tick(cluster);
    lease_init(cluster);

    journal_reset(&cluster->journal, stored->start_index - 1);
    for (size_t i = 0; i < stored->count; i++) {
        journal_put(&cluster->journal, stored->start_index + i, &stored->entries[i]);
    }
    struct raft_snapshot *snapshot = stored->snapshot;
    struct raft_snapshot_metadata metadata;
    if (snapshot != NULL) {
        metadata = (struct raft_snapshot_metadata){.index = snapshot->index,
                                                   .term = snapshot->term,
                                                   .configuration_index = snapshot->index};
        membership_copy(&snapshot->configuration, &metadata.configuration);
        event.start.metadata = &metadata;
        snapshot_restore(cluster, snapshot, snapshot->bufs[0]);
        snapshot->bufs[0].base = NULL;
    }
    membership_refresh(cluster);
    join_init(cluster, stored->term);
    /* libraft would elect a sole voter here, even one that is only catching up on an old list. */
    internals_set_id(&cluster->raft, 0);
    driver_step(cluster, &event);
    internals_set_id(&cluster->raft, raft_id_of(cluster, cluster->peers->self));
    membership_refresh(cluster);
    election_init(cluster);
}

static int open_log(struct cluster *cluster, struct error *error)
{
    struct raft_io *io = cluster->io;
    struct log_contents stored = {0};
    int status = load(cluster, &stored, error);
    status = status == 0 ? check_stored(&stored, error) : status;
    if (status == 0 && membership_is_foreign(cluster->peers, &stored)) {
        status =
            error_set(error, -EINVAL, "cannot use the Raft log: it is that of another cluster");
    }
    if (status == 0 && io->start(io, UNUSED_TICK_MS, NULL, driver_receive) != 0) {
        status = error_set(error, -EIO, "cannot start Raft: %s", io->errmsg);
    }
    if (status == 0) {
        start(cluster, &stored);
    }
    log_contents_close(&stored);
    return status;
}

void cluster_release(struct cluster *cluster)
{
    if (--cluster->holds > 0) {
        return;
    }
    runtime_fn *closed = cluster->closed;
    void *arg = cluster->closed_arg;
    raft_close(&cluster->raft, NULL);
    raft_configuration_close(&cluster->membership.applied);
    journal_reset(&cluster->journal, 0);
    free(cluster);
    if (closed != NULL) {
        closed(arg);
    }
}

int cluster_new(const struct cluster_config *config, struct raft_io *io,
                const struct runtime *runtime, const struct cluster_hooks *hooks,
                struct cluster **cluster, struct error *error)
{
    struct cluster *new = xmalloc(sizeof *new);
    *new = (struct cluster){
        .io = io,
        .runtime = runtime,
        .hooks = *hooks,
        .config = *config,
        .peers = config->peers,
        .transfer.heir = CLUSTER_NOBODY,
        .holds = 1,
    };
    const struct peer *self = &config->peers->all[config->peers->self];
    if (raft_init(&new->raft, NULL, NULL, self->id, self->name) != 0) {
        abort(); /* Out of memory. */
    }
    raft_set_heartbeat_timeout(&new->raft, HEARTBEAT_MS);
    raft_set_pre_vote(&new->raft, true);

    io->data = new;
    int status = open_log(new, error);
    if (status != 0) {
        cluster_release(new);
        return status;
    }
    *cluster = new;
    return 0;
}

static void on_io_closed(struct raft_io *io)
{
    cluster_release(io->data);
}

void cluster_close(struct cluster *cluster, runtime_fn *closed, void *arg)
{
    cluster->closing = true;
    cluster->closed = closed;
    cluster->closed_arg = arg;
    cluster->io->close(cluster->io, on_io_closed);
}

static bool is_leader(const struct cluster *cluster)
{
    return driver_running(cluster) && cluster->raft.state == RAFT_LEADER;
}

/* Earlier terms' entries are known to have committed only once one of ours has. */
bool cluster_is_leading(const struct cluster *cluster)
{
    return is_leader(cluster) && cluster->applied_term == cluster->raft.current_term &&
           cluster->transfer.heir == CLUSTER_NOBODY;
}

static void submit(struct cluster *cluster, enum raft_entry_type type, const uint8_t *bytes,
                   size_t size)
{
    struct buffer body = {0};
    buffer_put_number(&body, size);
    buffer_put(&body, bytes, size);
    struct raft_entry entry = {
        cluster->raft.current_term, type, {body.bytes, body.size}, body.bytes};
    driver_step(cluster, &(struct raft_event){.type = RAFT_SUBMIT, .submit = {&entry, 1}});
}

void cluster_submit_barrier(struct cluster *cluster)
{
    submit(cluster, RAFT_BARRIER, NULL, 0);
}

static void apply_command(struct cluster *cluster, const struct journal_entry *entry)
{
    struct reader reader = {.next = entry->bytes, .left = entry->entry.buf.len};
    size_t size = reader_number(&reader);
    const uint8_t *bytes = reader_take(&reader, size);
    if (bytes == NULL) {
        driver_fail(cluster, "the Raft log is damaged", "an entry is shorter than it says");
        return;
    }
    cluster->hooks.apply(cluster->hooks.ctx, cluster->applied_index, bytes, size);
}

static bool can_apply(const struct cluster *cluster)
{
    return driver_running(cluster) && !cluster->raft.snapshot.installing &&
           cluster->applied_index < cluster->raft.commit_index;
}

static void apply_committed(struct cluster *cluster)
{
    for (size_t bytes = 0; bytes < APPLY_BYTES && can_apply(cluster);) {
        const struct journal_entry *entry =
            journal_get(&cluster->journal, ++cluster->applied_index);
        cluster->applied_term = entry->entry.term;
        cluster->snapshots.bytes_since += entry->entry.buf.len;
        bytes += entry->entry.buf.len;
        if (cluster_is_leading(cluster)) {
            lease_note_commit(cluster, entry->submitted_us);
        }
        if (entry->entry.type == RAFT_COMMAND) {
            apply_command(cluster, entry);
        } else if (entry->entry.type == RAFT_CHANGE) {
            membership_apply_entry(cluster, &entry->entry);
        }
    }
}

static uint64_t transfer_step_end_us(const struct cluster *cluster)
{
    return driver_now_us(cluster) + driver_contact_us(cluster) +
           3 * cluster->timers.in_force.commit_us;
}

static void advance_transfer(struct cluster *cluster)
{
    int heir = cluster->transfer.heir;
    bool late = driver_now_us(cluster) >= cluster->transfer.end_us;
    bool over;
    if (cluster->raft.state != RAFT_LEADER ||
        cluster->raft.current_term != cluster->transfer.term) {
        over = late || driver_leader(cluster) != CLUSTER_NOBODY;
    } else if (cluster->transfer.started) {
        over = late && raft_transferee(&cluster->raft) == 0;
    } else if (driver_match(cluster, heir) == journal_last(&cluster->journal)) {
        lease_give_up(cluster);
        /* Left to wait by itself, libraft calls on the heir too early, and only once. */
        driver_step(cluster, &(struct raft_event){.type = RAFT_TRANSFER,
                                                  .transfer.server_id = raft_id_of(cluster, heir)});
        cluster->transfer.started = true;
        cluster->transfer.end_us = transfer_step_end_us(cluster);
        over = false;
    } else {
        over = late;
    }
    if (over) {
        cluster->transfer.heir = CLUSTER_NOBODY;
    }
}

/* The newest entry, if it is of this term. */
static const struct journal_entry *own_last_entry(const struct cluster *cluster)
{
    const struct journal_entry *last =
        journal_get(&cluster->journal, journal_last(&cluster->journal));
    return last != NULL && last->entry.term == cluster->raft.current_term ? last : NULL;
}

void cluster_settle(struct cluster *cluster)
{
    if (is_leader(cluster)) {
        membership_lead(cluster);
    }
    if (is_leader(cluster) && own_last_entry(cluster) == NULL) {
        cluster_submit_barrier(cluster);
    }
    if (driver_running(cluster) && cluster->transfer.heir != CLUSTER_NOBODY) {
        advance_transfer(cluster);
    }
    apply_committed(cluster);
}

uint64_t cluster_step(struct cluster *cluster)
{
    if (!driver_running(cluster)) {
        return NEVER;
    }
    timers_tick(cluster);
    votes_store(cluster);
    uint64_t join_us = join_tick(cluster);
    uint64_t election_us = election_tick(cluster);
    cluster_settle(cluster);
    if (driver_running(cluster)) {
        snapshot_take_if_due(cluster);
    }
    return timers_sleep(cluster,
                        can_apply(cluster) ? driver_now_us(cluster) : MIN(join_us, election_us));
}

const char *cluster_failure(const struct cluster *cluster)
{
    return cluster->failed ? cluster->failure.text : NULL;
}

bool cluster_is_damaged(const struct cluster *cluster)
{
    return cluster->damaged;
}

uint64_t cluster_commit_wait_us(const struct cluster *cluster)
{
    const struct journal_entry *next =
        journal_get(&cluster->journal, cluster->raft.commit_index + 1);
    return is_leader(cluster) && next != NULL
               ? driver_now_us(cluster) - MAX(next->submitted_us, cluster->election.elected_us)
               : 0;
}

static bool is_stalled(const struct cluster *cluster)
{
    uint64_t wait_us = cluster_commit_wait_us(cluster);
    bool some_are_full = cluster->io->capacity == CLUSTER_NO_ROOM;
    for (int i = 0; i < cluster->peers->count; i++) {
        some_are_full |= driver_votes(cluster, i) && cluster->timers.contacts[i].last.is_full;
    }
    return wait_us >=
           (some_are_full ? FULL_STALL_US : STALL_US) + 4 * cluster->timers.in_force.commit_us;
}

bool cluster_can_commit(const struct cluster *cluster)
{
    return is_leader(cluster) && cluster->applied_term == cluster->raft.current_term &&
           !is_stalled(cluster);
}

static bool is_established(const struct cluster *cluster)
{
    int leader = driver_running(cluster) ? driver_leader(cluster) : CLUSTER_NOBODY;
    if (leader == CLUSTER_NOBODY || leader == cluster->peers->self) {
        return cluster_can_commit(cluster);
    }
    const struct timing *last = &cluster->timers.contacts[leader].last;
    return last->sent_us == 0 || last->has_committed;
}

struct cluster_state cluster_state(const struct cluster *cluster)
{
    return (struct cluster_state){
        .leader = driver_running(cluster) ? driver_leader(cluster) : CLUSTER_NOBODY,
        .term = cluster->raft.current_term,
        .leading = cluster_is_leading(cluster),
        .transferring = cluster->transfer.heir != CLUSTER_NOBODY,
        .established = is_established(cluster),
        .commit_index = cluster->raft.commit_index,
        .heard_term = cluster->election.heard_term,
        .heard_us = cluster->election.heard_us,
        .joining = join_is_under_way(cluster),
        .rejoining = cluster->join.phase != JOIN_DONE &&
                     (cluster->join.history || cluster->join.phase == JOIN_CATCHING_UP),
        .disk_full = cluster->io->capacity < CLUSTER_ROOM,
        .stalled = is_stalled(cluster),
        .members_settled = membership_is_settled(cluster),
    };
}

int cluster_submit(struct cluster *cluster, const uint8_t *bytes, size_t size)
{
    if (!cluster_is_leading(cluster)) {
        return -EPERM;
    }
    if (size > CLUSTER_MAX_ENTRY_SIZE) {
        return -EMSGSIZE;
    }
    if (is_stalled(cluster)) {
        return -ENOSPC;
    }
    submit(cluster, RAFT_COMMAND, bytes, size);
    return 0;
}

int cluster_transfer(struct cluster *cluster, int member)
{
    if (member < 0 || member >= cluster->peers->count || member == cluster->peers->self ||
        !driver_votes(cluster, member)) {
        return -EINVAL;
    }
    if (!cluster_is_leading(cluster)) {
        return -EPERM;
    }
    cluster->transfer.heir = member;
    cluster->transfer.started = false;
    cluster->transfer.term = cluster->raft.current_term;
    cluster->transfer.end_us = transfer_step_end_us(cluster);
    advance_transfer(cluster);
    return 0;
}
