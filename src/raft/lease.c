/*
 * The lease: until when no other member can lead. docs/internals/raft.md says why that holds.
 *
 * A leader's message may ask for a promise: that the receiver neither votes nor campaigns for some
 * time after it arrives. The receiver answers with the time at which the message was sent, plus two
 * thirds of what it has promised. The lease lasts while a majority's answers lie ahead. So it never
 * depends on what the two think the timers are.
 *
 * A promise must outlast a restart. Every member keeps quiet after its start for the longest that
 * it may have promised, and has that length on disk before it promises more than BASE_TIMEOUT_US.
 *
 * Release 0.1.0 knows none of this. It promises BASE_TIMEOUT_US for every entry that it receives,
 * and takes its lease from commits. We keep that promise too, and take such a lease as well.
 */
#include "raft/driver.h"

enum { RENEW_US = 25000 };

uint64_t lease_length_us(uint64_t promise_us)
{
    return promise_us * 2 / 3; /* The rest is for clocks that differ, and packets on their way. */
}

/* The longest promise that a restart would keep. */
static uint64_t allowed_us(const struct cluster *cluster)
{
    uint64_t stored_ms = MIN(cluster->votes.stored.promise_ms, cluster->votes.written.promise_ms);
    return MAX(BASE_TIMEOUT_US, stored_ms * US_PER_MS);
}

void lease_init(struct cluster *cluster)
{
    cluster->lease.quiet_us = driver_now_us(cluster) + allowed_us(cluster);
}

/* Doubles, so that it is seldom written. */
unsigned lease_promise_to_store_ms(const struct cluster *cluster)
{
    const struct lease *lease = &cluster->lease;
    uint64_t open_us = MAX(lease->quiet_us, lease_end_us(cluster)), now_us = driver_now_us(cluster);
    uint64_t needed_us = MAX(lease->wanted_promise_us, open_us > now_us ? open_us - now_us : 0);
    uint64_t promise_us = BASE_TIMEOUT_US;
    while (promise_us < needed_us) {
        promise_us *= 2;
    }
    return promise_us > BASE_TIMEOUT_US ? (unsigned)(promise_us / US_PER_MS) : 0;
}

void lease_stamp(struct cluster *cluster, struct message *message)
{
    struct lease *lease = &cluster->lease;
    const struct raft_message *raft = &message->raft;
    if (raft->type == RAFT_APPEND_ENTRIES &&
        (lease->is_asking || raft->append_entries.n_entries > 0)) {
        message->timing.promise_us = MIN(lease->wanted_promise_us, allowed_us(cluster));
    } else if (raft->type == RAFT_APPEND_ENTRIES_RESULT &&
               raft->append_entries_result.term == lease->granted_term &&
               raft->server_id == lease->granted_to) {
        message->timing.lease_end_us = lease->granted_us;
    }
}

static void promise(struct cluster *cluster, const struct message *message)
{
    struct lease *lease = &cluster->lease;
    const struct raft_append_entries *append = &message->raft.append_entries;
    uint64_t longest_us = lease->is_parting ? BASE_TIMEOUT_US : allowed_us(cluster);
    uint64_t promise_us = MIN(message->timing.promise_us, longest_us);
    uint64_t quiet_us = MAX(promise_us, append->n_entries > 0 ? BASE_TIMEOUT_US : 0);
    if (quiet_us > 0) {
        lease->quiet_us = MAX(lease->quiet_us, driver_now_us(cluster) + quiet_us);
    }
    if (promise_us > 0) {
        lease->granted_term = append->term;
        lease->granted_to = message->raft.server_id;
        lease->granted_us = message->timing.sent_us + lease_length_us(promise_us);
    }
}

void lease_hear(struct cluster *cluster, int member, const struct message *message)
{
    const struct raft_message *raft = &message->raft;
    uint64_t *promised_us = &cluster->lease.promised_us[member];
    if (raft->type == RAFT_APPEND_ENTRIES) {
        promise(cluster, message);
    } else if (raft->type == RAFT_APPEND_ENTRIES_RESULT && cluster->raft.state == RAFT_LEADER &&
               raft->append_entries_result.term == cluster->raft.current_term) {
        *promised_us = MAX(*promised_us, message->timing.lease_end_us);
    }
}

void lease_forget(struct cluster *cluster, int member)
{
    cluster->lease.promised_us[member] = 0;
}

void lease_note_commit(struct cluster *cluster, uint64_t submitted_us)
{
    cluster->lease.committed_us = submitted_us + lease_length_us(BASE_TIMEOUT_US);
}

uint64_t lease_end_us(const struct cluster *cluster)
{
    return MAX(cluster->lease.committed_us, driver_quorum_us(cluster, cluster->lease.promised_us));
}

void lease_step_down(struct cluster *cluster)
{
    struct lease *lease = &cluster->lease;
    lease->quiet_us = MAX(lease->quiet_us, lease_end_us(cluster));
    lease->committed_us = lease->void_index = 0;
    memset(lease->promised_us, 0, sizeof lease->promised_us);
}

/* An heir ignores all promises, and may act long after we have given up on it. But it wins only
 * while its log is as long as any: so until an entry commits that we submit later. */
void lease_give_up(struct cluster *cluster)
{
    cluster->lease.void_index = journal_last(&cluster->journal);
}

static bool is_void(const struct cluster *cluster)
{
    return cluster->applied_index <= cluster->lease.void_index;
}

uint64_t cluster_lease_end_us(const struct cluster *cluster)
{
    if (!cluster_is_leading(cluster)) {
        return 0;
    }
    return driver_is_sole(cluster) ? driver_now_us(cluster) + lease_length_us(BASE_TIMEOUT_US)
           : is_void(cluster)      ? 0
                                   : lease_end_us(cluster);
}

/* Whether the members that answer us, and make promises when asked, are a majority. */
static bool promises_suffice(const struct cluster *cluster, uint64_t now_us)
{
    uint64_t heard_us[PEERS_MAX] = {0};
    for (int i = 0; i < cluster->peers->count; i++) {
        const struct contact *contact = &cluster->timers.contacts[i];
        heard_us[i] = contact->last.sent_us != 0 ? contact->heard_us : 0;
    }
    uint64_t quorum_us = driver_quorum_us(cluster, heard_us);
    return quorum_us != 0 && now_us < quorum_us + cluster->timers.in_force.election_us;
}

void cluster_want_lease(struct cluster *cluster)
{
    struct lease *lease = &cluster->lease;
    uint64_t now_us = driver_now_us(cluster);
    if (now_us < lease->asked_us + RENEW_US || !cluster_is_leading(cluster) ||
        driver_is_sole(cluster)) {
        return;
    }
    lease->asked_us = now_us;
    uint64_t last = journal_last(&cluster->journal);
    if (last <= lease->void_index ||
        (last == cluster->raft.commit_index && !promises_suffice(cluster, now_us))) {
        cluster_submit_barrier(cluster);
    } else {
        lease->is_asking = true;
        election_beat_now(cluster);
        lease->is_asking = false;
    }
}

uint64_t cluster_part(struct cluster *cluster)
{
    cluster->lease.is_parting = true;
    return cluster->lease.quiet_us - MIN(cluster->lease.quiet_us, BASE_TIMEOUT_US);
}
