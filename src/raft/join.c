/*
 * A member with an empty directory cannot tell a new cluster from a lost disk, and in the second
 * case it has forgotten its votes and what it acknowledged. So it first asks the others:
 *
 * - If every one of them answers, and none has a log, the cluster is new and it votes at once.
 * - Otherwise it waits for enough voters to include one of every majority that it may have been in.
 *   It takes their highest term, so that it follows no replaced leader, and votes again only when
 *   it holds all that the leader held when it asked.
 *
 * Questions and answers are one kind of message, a report: a RequestVote with no candidate. In
 * place of its last term stands 0 if the sender knows of no log, and otherwise one more than the
 * number of voters in it, plus LEARNER for each learner but the receiver. Our own list of members
 * may be an old one, so theirs decide what is enough.
 */
#include "base/log.h"
#include "raft/driver.h"

enum { MAX_BATCH = 1024 }; /* Entries in answer to one question. */
enum { LEARNER = 256 };
enum { ASK_US = 20000, FIRST_COMPLAINT_US = 2000000, COMPLAINT_US = 60000000 };

static bool knows_of_history(const struct cluster *cluster)
{
    return cluster->join.history || journal_last(&cluster->journal) > FIRST_INDEX;
}

bool join_is_under_way(const struct cluster *cluster)
{
    return cluster->join.phase != JOIN_DONE || cluster->votes.stored.term & STORED_TERM_JOINING;
}

bool join_is_report(const struct raft_message *message)
{
    return message->type == RAFT_REQUEST_VOTE && message->request_vote.candidate_id == 0;
}

static void send_report(struct cluster *cluster, int member, bool is_question)
{
    bool joining = join_is_under_way(cluster);
    uint64_t count = 1;
    for (int i = 0; i < cluster->peers->count && !joining; i++) {
        bool learns = cluster->peers->all[i].role == PEER_LEARNER && i != member;
        count += learns ? LEARNER : driver_votes(cluster, i);
    }
    driver_send(
        cluster,
        &(struct raft_message){
            .type = RAFT_REQUEST_VOTE,
            .server_id = raft_id_of(cluster, member),
            .request_vote = {.term = cluster->raft.current_term,
                             .last_log_index = journal_last(&cluster->journal),
                             .last_log_term = knows_of_history(cluster) ? count : 0,
                             .pre_vote = joining || !driver_votes(cluster, cluster->peers->self),
                             .disrupt_leader = is_question},
        });
}

void join_tell(struct cluster *cluster, int member)
{
    send_report(cluster, member, false);
}

void join_init(struct cluster *cluster, uint64_t stored_term)
{
    cluster->join.history = cluster->config.has_history;
    if (stored_term & STORED_TERM_JOINING ||
        (stored_term == FIRST_TERM && !driver_is_sole(cluster))) {
        cluster->join.phase = JOIN_ASKING;
        cluster->join.complain_us = driver_now_us(cluster) + FIRST_COMPLAINT_US;
    }
}

static void decide(struct cluster *cluster)
{
    struct join *join = &cluster->join;
    struct raft *raft = &cluster->raft;
    unsigned others = 0;
    for (int i = 0; i < cluster->peers->count; i++) {
        others |= (unsigned)(i != cluster->peers->self && driver_votes(cluster, i)) << i;
    }
    bool history = knows_of_history(cluster);
    bool all = (join->answered & others) == others &&
               __builtin_popcount(join->answered) >= join->n_voters - 1;
    bool enough = join->n_voters > 0 &&
                  __builtin_popcount(join->voters) >= join->n_voters - join->n_voters / 2;
    /* Half of an even number of voters can give a learner its vote, and commit with it, unknown to
     * the other half. So if only half have answered, the learners must too. */
    bool may_have_grown =
        join->n_voters % 2 == 0 && __builtin_popcount(join->voters) <= join->n_voters / 2 &&
        __builtin_popcount(join->answered) < join->n_voters / 2 + join->n_learners;
    if ((!all && !enough) || may_have_grown) {
        return;
    }
    /* We may have voted in that term, and forgotten. */
    internals_set_vote(raft, MAX(raft->current_term, join->highest_term), raft->id);
    if (history) {
        log_info("raft", "the cluster has a log that we lack; catching up before we vote");
        join->phase = JOIN_CATCHING_UP;
    } else {
        log_info("raft", "no member has a log; forming a new cluster");
        join->phase = JOIN_DONE;
        election_found(cluster);
    }
    votes_store(cluster);
}

static void note_report(struct cluster *cluster, int member, const struct raft_request_vote *report)
{
    struct join *join = &cluster->join;
    if (join->phase == JOIN_ASKING) {
        join->answered |= 1U << member;
        join->voters |= (unsigned)!report->pre_vote << member;
        join->history |= report->last_log_term > 0;
        join->n_voters = MAX(join->n_voters, (int)(report->last_log_term % LEARNER) - 1);
        join->n_learners = MAX(join->n_learners, (uint8_t)(report->last_log_term / LEARNER));
        join->highest_term = MAX(join->highest_term, report->term);
        decide(cluster);
    } else if (member == driver_leader(cluster) && report->term == cluster->raft.current_term &&
               join->goal_term != report->term) {
        join->goal_term = report->term;
        join->goal_index = report->last_log_index;
    }
}

static unsigned count_batch(const struct cluster *cluster, uint64_t first, uint64_t last)
{
    unsigned count = 0;
    for (size_t bytes = 0;
         first + count <= last && count < MAX_BATCH && bytes < WINDOW_BYTES / 2;) {
        bytes += journal_get(&cluster->journal, first + count++)->entry.buf.len;
    }
    return count;
}

/* libraft never sends again what a member has acknowledged, so we do. */
static void resend(struct cluster *cluster, int member, uint64_t has)
{
    uint64_t match = driver_match(cluster, member);
    const struct journal_entry *previous = journal_get(&cluster->journal, has);
    if (has >= match) {
        return;
    }
    if (previous == NULL && has < cluster->snapshots.index) {
        snapshot_send(cluster, member);
        return;
    }
    driver_send(cluster,
                &(struct raft_message){
                    .type = RAFT_APPEND_ENTRIES,
                    .server_id = raft_id_of(cluster, member),
                    .append_entries = {.term = cluster->raft.current_term,
                                       .prev_log_index = has,
                                       .prev_log_term = previous != NULL ? previous->entry.term
                                                                         : cluster->snapshots.term,
                                       .leader_commit = cluster->raft.commit_index,
                                       .n_entries = count_batch(cluster, has + 1, match)},
                });
}

bool join_admit(struct cluster *cluster, const struct raft_message *message)
{
    const struct raft_request_vote *report = &message->request_vote;
    int sender = member_of_id(cluster, message->server_id);
    if (!join_is_report(message)) {
        /* Of two voters, each holds all that has committed, and cannot lead without the other. */
        bool is_vote = message->type == RAFT_TIMEOUT_NOW ||
                       (message->type == RAFT_REQUEST_VOTE &&
                        (cluster->join.n_voters != 2 || cluster->join.voters != 1U << sender));
        return cluster->join.phase == JOIN_DONE ||
               (cluster->join.phase == JOIN_CATCHING_UP && !is_vote);
    }
    if (report->disrupt_leader) {
        cluster->join.asked_us[sender] = driver_now_us(cluster);
        lease_forget(cluster, sender);
        send_report(cluster, sender, false);
        if (report->term == cluster->raft.current_term) {
            resend(cluster, sender, report->last_log_index);
        }
    }
    if (cluster->join.phase != JOIN_DONE) {
        note_report(cluster, sender, report);
    }
    return false;
}

static void ask(struct cluster *cluster, uint64_t now_us)
{
    struct join *join = &cluster->join;
    bool complain = join->phase == JOIN_ASKING && now_us >= join->complain_us;
    for (int i = 0; i < cluster->peers->count; i++) {
        if (i == cluster->peers->self) {
            continue;
        }
        send_report(cluster, i, true);
        if (complain && driver_votes(cluster, i) && !(join->answered >> i & 1)) {
            log_warn("raft", "waiting for %s: a member with no log must hear from the others first",
                     cluster->peers->all[i].name);
            join->complain_us = now_us + COMPLAINT_US;
        }
    }
    join->ask_us = now_us + ASK_US;
}

uint64_t join_tick(struct cluster *cluster)
{
    struct join *join = &cluster->join;
    const struct raft *raft = &cluster->raft;
    if (join->phase == JOIN_CATCHING_UP && join->goal_term == raft->current_term &&
        MIN(raft->last_stored, raft->commit_index) >= join->goal_index) {
        log_info("raft", "caught up at index %" PRIu64 "; voting from now on", join->goal_index);
        join->phase = JOIN_DONE;
        votes_store(cluster);
    }
    if (join->phase == JOIN_DONE) {
        return NEVER;
    }
    uint64_t now_us = driver_now_us(cluster);
    if (now_us >= join->ask_us) {
        ask(cluster, now_us);
    }
    return join->ask_us;
}
