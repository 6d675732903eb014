/*
 * Stores the term and the vote off the loop, and keeps back what must not be said before they are
 * on disk. A follower goes on answering its leader meanwhile, but acknowledges nothing.
 */
#include <stdlib.h>

#include "raft/driver.h"

struct write {
    struct vote_write request;
    struct cluster *cluster;
};

static uint64_t term_to_store(const struct cluster *cluster)
{
    return cluster->raft.current_term |
           (cluster->join.phase != JOIN_DONE ? STORED_TERM_JOINING : 0);
}

static bool is_current(const struct cluster *cluster, const struct vote *vote)
{
    return vote->term == term_to_store(cluster) && vote->candidate == cluster->raft.voted_for;
}

bool votes_are_stored(const struct cluster *cluster)
{
    return is_current(cluster, &cluster->votes.stored);
}

static bool votes_term_is_stored(const struct cluster *cluster)
{
    return (cluster->votes.stored.term & ~STORED_TERM_JOINING) == cluster->raft.current_term;
}

static void send_held(struct cluster *cluster)
{
    for (int i = 0; i < cluster->peers->count; i++) {
        struct raft_message message = cluster->votes.held[i];
        cluster->votes.held[i].server_id = 0;
        if (message.server_id != 0) {
            driver_send(cluster, &message);
        }
    }
}

static void on_stored(struct vote_write *request, int status)
{
    struct write *write = CONTAINER_OF(request, struct write, request);
    struct cluster *cluster = write->cluster;
    struct vote vote = request->vote;
    free(write);
    if (status != 0) {
        driver_fail_io(cluster, "cannot store the Raft term", status);
    }
    if (!driver_running(cluster)) {
        return;
    }
    bool was_stored = votes_are_stored(cluster);
    cluster->votes.stored = vote;
    cluster->votes.n_writes--;
    timers_write_ends(cluster);
    if (!was_stored && votes_are_stored(cluster)) {
        election_note_stored(cluster);
        send_held(cluster);
    }
}

void votes_store(struct cluster *cluster)
{
    struct votes *votes = &cluster->votes;
    /* With one change at a time, the disk holds either the old length or the new one. */
    unsigned promise_ms =
        votes->n_writes == 0 ? lease_promise_to_store_ms(cluster) : votes->written.promise_ms;
    if (!driver_running(cluster) ||
        (is_current(cluster, &votes->written) && promise_ms == votes->written.promise_ms)) {
        return;
    }
    votes->written = (struct vote){term_to_store(cluster), cluster->raft.voted_for, promise_ms};
    votes->n_writes++;
    struct write *write = xmalloc(sizeof *write);
    *write = (struct write){{votes->written, on_stored}, cluster};
    timers_write_begins(cluster);
    cluster_io_of(cluster->io)->put_vote(cluster->io, &write->request);
}

bool votes_let_out(struct cluster *cluster, int member, struct raft_message *message)
{
    switch (message->type) {
    case RAFT_REQUEST_VOTE:
    case RAFT_REQUEST_VOTE_RESULT:
        if (votes_are_stored(cluster) || join_is_report(message)) {
            return true;
        }
        cluster->votes.held[member] = *message;
        return false;
    case RAFT_APPEND_ENTRIES_RESULT:
        if (votes_term_is_stored(cluster)) {
            return true;
        }
        /* A leader that we are about to replace keeps the others in step until we can. */
        message->append_entries_result.rejected = message->append_entries_result.last_log_index = 0;
        return member == driver_leader(cluster);
    default:
        return votes_term_is_stored(cluster); /* Only a sole voter leads before that. */
    }
}
