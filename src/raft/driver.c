/*
 * The driver: each event goes through raft_step, and what libraft wants in return goes to the
 * raft_io. The term and the vote reach the disk before any message that depends on them leaves.
 */
#include "raft/driver.h"

#include <stdlib.h>

#include "raft/message.h"

enum { MAX_WINDOW_ENTRIES = 64 };

struct append {
    struct raft_io_append request;
    struct cluster *cluster;
    uint64_t index;
    struct raft_entry *entries;
    unsigned count;
};

struct send {
    struct raft_io_send request;
    struct message message;
};

void driver_fail(struct cluster *cluster, const char *what, const char *why)
{
    if (driver_running(cluster)) {
        error_format(&cluster->failure, "%s: %s", what, why);
        cluster->failed = true;
    }
}

void driver_fail_io(struct cluster *cluster, const char *what, int status)
{
    cluster->damaged |= driver_running(cluster) && status == RAFT_CORRUPT;
    driver_fail(cluster, what, cluster->io->errmsg);
}

int driver_leader(const struct cluster *cluster)
{
    switch (cluster->raft.state) {
    case RAFT_LEADER:
        return cluster->peers->self;
    case RAFT_FOLLOWER:
        return member_of_id(cluster, cluster->raft.follower_state.current_leader.id);
    default:
        return CLUSTER_NOBODY;
    }
}

/* How many entries fit in WINDOW_BYTES. */
static unsigned driver_window(const struct cluster *cluster)
{
    return WINDOW_BYTES / MAX(cluster->journal.largest, WINDOW_BYTES / MAX_WINDOW_ENTRIES);
}

uint64_t driver_match(const struct cluster *cluster, int member)
{
    raft_index match;
    return raft_match_index(&cluster->raft, raft_id_of(cluster, member), &match) == 0 ? match : 0;
}

uint64_t driver_quorum_us(const struct cluster *cluster, const uint64_t times_us[PEERS_MAX])
{
    const struct peers *peers = cluster->peers;
    uint64_t latest_us = 0;
    for (int i = 0; i < peers->count; i++) {
        int since = 0;
        for (int j = 0; j < peers->count; j++) {
            since += driver_votes(cluster, j) && (j == peers->self || times_us[j] >= times_us[i]);
        }
        if (since > peers_count(peers, PEER_VOTER) / 2) {
            latest_us = MAX(latest_us, times_us[i]);
        }
    }
    return latest_us;
}

static void on_sent(struct raft_io_send *request, int status)
{
    (void)status;
    struct send *send = CONTAINER_OF(request, struct send, request);
    const struct raft_message *message = &send->message.raft;
    if (message->type == RAFT_APPEND_ENTRIES) {
        journal_release(message->append_entries.entries, message->append_entries.n_entries);
    }
    free(send);
}

void driver_send(struct cluster *cluster, const struct raft_message *message)
{
    int member = member_of_id(cluster, message->server_id);
    struct raft_message copy = *message;
    if (!driver_running(cluster) || member == CLUSTER_NOBODY ||
        !votes_let_out(cluster, member, &copy)) {
        return;
    }
    if (message->type == RAFT_INSTALL_SNAPSHOT) {
        snapshot_send(cluster, member);
        return;
    }
    copy.server_address = cluster->peers->all[member].name;
    if (message->type == RAFT_APPEND_ENTRIES) {
        struct raft_append_entries *append = &copy.append_entries;
        append->entries =
            journal_hold(&cluster->journal, append->prev_log_index + 1, append->n_entries);
    }
    struct send *send = xmalloc(sizeof *send);
    send->message.raft = copy;
    timers_stamp(cluster, member, &send->message.timing);
    lease_stamp(cluster, &send->message);
    int status = cluster->io->send(cluster->io, &send->request, &send->message.raft, on_sent);
    if (status != 0) {
        on_sent(&send->request, status);
    }
}

/* The index of the last entry of 'append' that has not been replaced since, or zero. */
static uint64_t last_surviving(const struct append *append)
{
    for (unsigned i = append->count; i-- > 0;) {
        if (journal_get(&append->cluster->journal, append->index + i) == append->entries[i].batch) {
            return append->index + i;
        }
    }
    return 0;
}

static void on_appended(struct raft_io_append *request, int status)
{
    struct append *append = CONTAINER_OF(request, struct append, request);
    struct cluster *cluster = append->cluster;
    uint64_t index = last_surviving(append);
    journal_release(append->entries, append->count);
    free(append);
    if (driver_running(cluster)) {
        timers_write_ends(cluster);
    }

    if (status != 0) {
        driver_fail_io(cluster, "cannot write the Raft log", status);
    } else if (index > cluster->raft.last_stored) {
        driver_step(cluster, &(struct raft_event){.type = RAFT_PERSISTED_ENTRIES,
                                                  .persisted_entries.index = index});
        cluster_settle(cluster);
    }
}

static void keep_entries(struct cluster *cluster, const struct raft_update *update, uint64_t now_us)
{
    bool changes_members = update->entries.index <= cluster->membership.index;
    for (unsigned i = 0; i < update->entries.n; i++) {
        changes_members |= update->entries.batch[i].type == RAFT_CHANGE;
        struct journal_entry *entry =
            journal_put(&cluster->journal, update->entries.index + i, &update->entries.batch[i]);
        entry->submitted_us = cluster->raft.state == RAFT_LEADER ? now_us : 0;
    }
    free(update->entries.batch[0].batch);
    if (changes_members) {
        membership_refresh(cluster);
    }
}

static void write_entries(struct cluster *cluster, uint64_t index, unsigned count)
{
    struct raft_io *io = cluster->io;
    struct append *append = xmalloc(sizeof *append);
    *append = (struct append){
        .cluster = cluster,
        .index = index,
        .entries = journal_hold(&cluster->journal, index, count),
        .count = count,
    };
    timers_write_begins(cluster);
    int status = io->truncate(io, index);
    if (status == 0) {
        status = io->append(io, &append->request, append->entries, count, on_appended);
    }
    if (status != 0) {
        on_appended(&append->request, status);
    }
}

void driver_step(struct cluster *cluster, struct raft_event *event)
{
    struct raft *raft = &cluster->raft;
    if (!driver_running(cluster)) {
        return;
    }
    /* The lease counts from this reading, so it comes before anything is sent. */
    uint64_t now_us = driver_now_us(cluster);
    int state = raft->state;
    uint64_t term = raft->current_term, vote = raft->voted_for;
    struct raft_update update;
    event->time = now_us / US_PER_MS;
    raft_set_max_inflight_entries(raft, driver_window(cluster));
    int status = raft_step(raft, event, &update);
    if (status != 0) {
        driver_fail(cluster, "the Raft log contradicts the cluster's", raft_strerror(status));
        return;
    }

    votes_store(cluster);
    election_observe(cluster, state, term, vote);
    if (update.flags & RAFT_UPDATE_ENTRIES) {
        keep_entries(cluster, &update, now_us);
    }
    if (update.flags & RAFT_UPDATE_SNAPSHOT) {
        snapshot_install(cluster, &update);
    }
    for (unsigned i = 0; i < update.messages.n; i++) {
        const struct raft_message *message = &update.messages.batch[i];
        driver_send(cluster, message);
        if (message->type == RAFT_REQUEST_VOTE_RESULT && message->request_vote_result.pre_vote &&
            message->request_vote_result.vote_granted) {
            election_note_rival(cluster, &event->receive.message->request_vote);
        }
    }
    if (update.flags & RAFT_UPDATE_ENTRIES) {
        write_entries(cluster, update.entries.index, update.entries.n);
    }
}

/* Tells a leader our term, and nothing of our log. */
static void send_sign_of_life(struct cluster *cluster, raft_id leader)
{
    driver_send(cluster, &(struct raft_message){
                             .type = RAFT_APPEND_ENTRIES_RESULT,
                             .server_id = leader,
                             .append_entries_result.term = cluster->raft.current_term,
                         });
}

/* Tells a leader that has been replaced. libraft's own reply has an uninitialised log index. */
static bool refuse_old_leader(struct cluster *cluster, raft_id sender, uint64_t term)
{
    if (term < cluster->raft.current_term) {
        send_sign_of_life(cluster, sender);
    }
    return term < cluster->raft.current_term;
}

/* libraft refuses entries that follow one which our snapshot has replaced, and the leader then goes
 * further back for ever. As a heartbeat at the snapshot, the message tells it where we are. */
static void skip_compacted(const struct cluster *cluster, struct raft_message *message)
{
    struct raft_append_entries *append = &message->append_entries;
    if (append->prev_log_index <= cluster->journal.offset &&
        append->prev_log_index < cluster->snapshots.index) {
        message_discard(message);
        *append = (struct raft_append_entries){.term = append->term,
                                               .prev_log_index = cluster->snapshots.index,
                                               .prev_log_term = cluster->snapshots.term};
    }
}

/* Amends a message where libraft would misread it. Returns whether libraft may see it. */
static bool admit(struct cluster *cluster, struct raft_message *message)
{
    int sender = member_of_id(cluster, message->server_id);
    if (message->type == RAFT_APPEND_ENTRIES) {
        struct raft_append_entries *append = &message->append_entries;
        skip_compacted(cluster, message);
        /* libraft would move its commit index back to the end of a short message. */
        append->leader_commit =
            MIN(append->leader_commit, append->prev_log_index + append->n_entries);
        return !refuse_old_leader(cluster, message->server_id, append->term);
    }
    if (message->type == RAFT_INSTALL_SNAPSHOT) {
        struct raft_install_snapshot *install = &message->install_snapshot;
        install->conf_index = install->last_index;
        /* The disk takes one snapshot at a time. The leader sends this one again. */
        return !refuse_old_leader(cluster, message->server_id, install->term) &&
               !cluster->snapshots.saving && !cluster->raft.snapshot.installing &&
               install->data.len > SNAPSHOT_DIGEST_SIZE;
    }
    if (message->type == RAFT_APPEND_ENTRIES_RESULT) {
        /* These refusals count only as signs of life. One would restart a snapshot at every
         * heartbeat. The other comes from a member that lost its log, and join.c sees to that. */
        struct raft_append_entries_result *result = &message->append_entries_result;
        if (result->rejected != 0 && (snapshot_is_under_way(cluster, sender) ||
                                      result->last_log_index < driver_match(cluster, sender))) {
            result->rejected = result->last_log_index = 0;
        }
    }
    return true;
}

static void receive(struct cluster *cluster, int sender, struct raft_message *message)
{
    struct raft_event event = {.type = RAFT_RECEIVE, .receive.message = message};
    if (message->type == RAFT_REQUEST_VOTE) {
        /* A learner may not have heard that it votes, and without its vote nobody might be left to
         * tell it. libraft would refuse. */
        int role = internals_set_own_role(&cluster->raft, RAFT_VOTER);
        driver_step(cluster, &event);
        internals_set_own_role(&cluster->raft, role);
        return;
    }
    driver_step(cluster, &event);
    if (message->type == RAFT_APPEND_ENTRIES) {
        free(message->append_entries.entries);
        /* libraft answers entries only once they are on disk. */
        if (driver_now_us(cluster) >=
            cluster->timers.contacts[sender].sent_us + HEARTBEAT_MS * US_PER_MS) {
            send_sign_of_life(cluster, message->server_id);
        }
    }
}

void driver_receive(struct raft_io *io, struct raft_message *message)
{
    struct cluster *cluster = io->data;
    int sender =
        driver_running(cluster) ? member_of_id(cluster, message->server_id) : CLUSTER_NOBODY;
    if (sender != CLUSTER_NOBODY && message->type != MESSAGE_HANG_UP &&
        message->type != RAFT_INSTALL_SNAPSHOT) {
        timers_hear(cluster, sender, &message_of(message)->timing);
    }
    if (sender != CLUSTER_NOBODY && join_admit(cluster, message) && admit(cluster, message) &&
        election_admit(cluster, message)) {
        receive(cluster, sender, message);
    } else {
        message_discard(message);
    }
    cluster_settle(cluster);
}
