/*
 * The timers of an election, which replace libraft's random ones.
 *
 * A follower gives up on its leader after the election timeout, or at once if the leader hangs up,
 * but never before its promises have run out (lease.c). The followers then campaign in turn, so
 * that votes do not split. Where a round trip or a flush takes longer than a turn, they give way to
 * the first whose pre-vote they grant.
 */
#include "raft/driver.h"

enum {
    FIRST_TURN_US = 2000, /* Lets the others give up on the leader too. */
    TURN_US = 15000,
    /* A pre-vote writes nothing and disturbs nobody, so it is repeated sooner than a vote. */
    PRE_VOTE_RETRY_US = 15000,
    VOTE_RETRY_US = 100000,
    /* Tries that fail are repeated ever more slowly, up to these many doublings. */
    PRE_VOTE_DOUBLINGS = 2,
    VOTE_DOUBLINGS = 4,
    PRE_VOTES_PER_DOUBLING = 16,
    /* A follower that is this late for its timer was busy, and first reads what has come since. */
    LATE_US = 20000,
};

/* How long a vote takes from one disk to the other and back. */
static uint64_t vote_us(const struct cluster *cluster)
{
    return VOTE_RETRY_US + 2 * cluster->timers.in_force.commit_us;
}

/* Turns go by name, and start with the voter after 'leader'. */
static int count_turn(const struct cluster *cluster, int leader)
{
    const struct peers *peers = cluster->peers;
    const char *first = leader != CLUSTER_NOBODY ? peers->all[leader].name : "";
    const char *own = peers->all[peers->self].name;
    int turn = 0;
    for (int i = 0; i < peers->count; i++) {
        bool after = strcmp(peers->all[i].name, first) > 0;
        bool before = strcmp(peers->all[i].name, own) < 0;
        turn += driver_votes(cluster, i) &&
                (strcmp(first, own) < 0 ? after && before : after || before);
    }
    return turn;
}

static void give_up_at(struct cluster *cluster, uint64_t when_us, int leader)
{
    struct election *election = &cluster->election;
    int turn = count_turn(cluster, leader);
    election->forget_us = MAX(when_us, cluster->lease.quiet_us);
    election->campaign_us = election->forget_us + FIRST_TURN_US + (uint64_t)turn * TURN_US;
}

void election_init(struct cluster *cluster)
{
    struct election *election = &cluster->election;
    election->rng.state = (uint64_t)cluster->io->random(cluster->io, 0, INT32_MAX) ^
                          rng_mix(raft_id_of(cluster, cluster->peers->self));
    give_up_at(cluster, 0, CLUSTER_NOBODY);
    if (driver_is_sole(cluster)) {
        election->campaign_us = 0;
    }
}

void election_found(struct cluster *cluster)
{
    cluster->lease.quiet_us = 0;
    give_up_at(cluster, driver_now_us(cluster), CLUSTER_NOBODY);
}

static void hear_leader(struct cluster *cluster, int leader, uint64_t term, uint64_t now_us)
{
    struct election *election = &cluster->election;
    give_up_at(cluster, now_us + cluster->timers.in_force.election_us, leader);
    election->n_pre_votes = election->n_votes = 0;
    election->has_yielded = false;
    /* What waited in a socket while we were paused says nothing about the present. */
    if (now_us >= cluster->timers.stale_until_us) {
        election->heard_term = term;
        election->heard_us = now_us;
    }
}

static bool is_asking_for_votes(const struct raft *raft)
{
    return raft->state == RAFT_CANDIDATE && !raft->candidate_state.in_pre_vote;
}

static bool admit_vote_request(struct cluster *cluster, const struct raft_request_vote *request,
                               uint64_t now_us)
{
    struct raft *raft = &cluster->raft;
    if (now_us >= cluster->election.forget_us) {
        internals_forget_leader(raft);
    }
    /* The answer to a pre-vote hides the voter's term. Without this, a member with the better log
     * and one with the higher term would refuse each other for ever. */
    if (raft->state == RAFT_CANDIDATE && raft->candidate_state.in_pre_vote && request->pre_vote &&
        request->term > raft->current_term + 1) {
        internals_set_vote(raft, request->term - 1, 0);
        votes_store(cluster);
    }
    /* A vote that is under way is left to end. */
    if (request->pre_vote && raft->current_term > FIRST_TERM &&
        (is_asking_for_votes(raft) || !votes_are_stored(cluster))) {
        return false;
    }
    return request->disrupt_leader || now_us >= cluster->lease.quiet_us;
}

bool election_admit(struct cluster *cluster, const struct raft_message *message)
{
    struct election *election = &cluster->election;
    uint64_t now_us = timers_wake(cluster);
    int sender = member_of_id(cluster, message->server_id);
    if (message->type == MESSAGE_HANG_UP) {
        if (sender == driver_leader(cluster)) {
            give_up_at(cluster, now_us, sender);
        }
        return false;
    }
    lease_hear(cluster, sender, message_of(message));
    switch (message->type) {
    case RAFT_APPEND_ENTRIES:
        hear_leader(cluster, sender, message->append_entries.term, now_us);
        return true;
    case RAFT_INSTALL_SNAPSHOT:
        hear_leader(cluster, sender, message->install_snapshot.term, now_us);
        return true;
    case RAFT_APPEND_ENTRIES_RESULT:
        if (message->append_entries_result.term == cluster->raft.current_term &&
            now_us >= cluster->timers.stale_until_us) {
            election->replied_us[sender] = now_us;
        }
        return true;
    case RAFT_REQUEST_VOTE:
        return admit_vote_request(cluster, &message->request_vote, now_us);
    case RAFT_REQUEST_VOTE_RESULT:
        /* In any other role libraft reads the wrong member of a union, and may raise its term. */
        return cluster->raft.state == RAFT_CANDIDATE &&
               !(election->has_yielded && message->request_vote_result.pre_vote);
    default:
        return true;
    }
}

static void step_down(struct cluster *cluster, uint64_t term)
{
    struct election *election = &cluster->election;
    uint64_t led_us = driver_quorum_us(cluster, election->replied_us);
    if (led_us >= election->elected_us && term > election->heard_term) {
        election->heard_term = term;
        election->heard_us = led_us;
    }
    lease_step_down(cluster);
}

static void retry_later(struct cluster *cluster)
{
    struct election *election = &cluster->election;
    unsigned doublings = MIN(election->n_pre_votes / PRE_VOTES_PER_DOUBLING, PRE_VOTE_DOUBLINGS);
    uint64_t delay_us = (PRE_VOTE_RETRY_US << doublings) + cluster->timers.in_force.round_trip_us;
    if (is_asking_for_votes(&cluster->raft)) {
        delay_us = vote_us(cluster) + (VOTE_RETRY_US << MIN(election->n_votes, VOTE_DOUBLINGS)) -
                   VOTE_RETRY_US;
    }
    election->campaign_us = driver_now_us(cluster) + delay_us + rng_below(&election->rng, delay_us);
}

/* Our term or our vote has changed, or reached the disk. The others get time to store theirs. */
static void await_outcome(struct cluster *cluster)
{
    int leader = driver_leader(cluster);
    uint64_t wait_us =
        MAX(cluster->timers.in_force.election_us, leader == CLUSTER_NOBODY ? vote_us(cluster) : 0);
    if (cluster->raft.state == RAFT_CANDIDATE) {
        retry_later(cluster);
    } else {
        give_up_at(cluster, driver_now_us(cluster) + wait_us, leader);
    }
}

void election_note_stored(struct cluster *cluster)
{
    bool is_founding = cluster->raft.current_term == FIRST_TERM;
    if (driver_leader(cluster) == CLUSTER_NOBODY && !is_founding) {
        await_outcome(cluster);
    }
}

/* Of two that ask at once, the one with the worse log or else the higher ID gives way. It does so
 * once for each try of its own, since the other may be unable to win. */
void election_note_rival(struct cluster *cluster, const struct raft_request_vote *request)
{
    struct election *election = &cluster->election;
    const struct raft *raft = &cluster->raft;
    bool goes_first = raft->state == RAFT_CANDIDATE && raft->id < request->candidate_id &&
                      request->last_log_index == journal_last(&cluster->journal) &&
                      request->term == raft->current_term + 1;
    if (!goes_first && !election->has_yielded) {
        election->has_yielded = true;
        election->campaign_us =
            MAX(election->campaign_us, driver_now_us(cluster) + vote_us(cluster));
    }
}

void election_observe(struct cluster *cluster, int state, uint64_t term, uint64_t vote)
{
    struct raft *raft = &cluster->raft;
    if (raft->state == state && raft->current_term == term && raft->voted_for == vote) {
        return;
    }
    if (state == RAFT_LEADER) {
        step_down(cluster, term);
    }
    if (raft->state == RAFT_LEADER) {
        cluster->election.elected_us = driver_now_us(cluster);
        cluster->election.n_pre_votes = cluster->election.n_votes = 0;
    } else {
        await_outcome(cluster);
    }
}

static void campaign(struct cluster *cluster)
{
    struct election *election = &cluster->election;
    struct raft *raft = &cluster->raft;
    election->n_votes += is_asking_for_votes(raft);
    election->n_pre_votes++;
    election->has_yielded = false;
    internals_expire_election(raft);
    /* libraft elects a sole voter without a new term, but each spell as leader should have one. */
    if (driver_is_sole(cluster)) {
        internals_set_vote(raft, raft->current_term + 1, raft->id);
    }
    driver_step(cluster, &(struct raft_event){.type = RAFT_TIMEOUT});
    retry_later(cluster);
}

static void beat(struct cluster *cluster, uint64_t now_us)
{
    uint64_t led_us = MIN(now_us - cluster->election.elected_us, driver_contact_us(cluster));
    internals_expect_replies_since(&cluster->raft, (now_us - led_us) / US_PER_MS);
    driver_step(cluster, &(struct raft_event){.type = RAFT_TIMEOUT});
}

void election_beat_now(struct cluster *cluster)
{
    raft_set_heartbeat_timeout(&cluster->raft, 0);
    beat(cluster, timers_wake(cluster));
    raft_set_heartbeat_timeout(&cluster->raft, HEARTBEAT_MS);
}

static uint64_t lead(struct cluster *cluster, uint64_t now_us)
{
    struct raft *raft = &cluster->raft;
    if (now_us >= raft_timeout(raft) * US_PER_MS) {
        beat(cluster, now_us);
    }
    return raft->state == RAFT_LEADER ? MAX(raft_timeout(raft) * US_PER_MS, now_us + US_PER_MS)
                                      : cluster->election.campaign_us;
}

uint64_t election_tick(struct cluster *cluster)
{
    struct election *election = &cluster->election;
    uint64_t now_us = timers_wake(cluster);
    if (cluster->raft.state == RAFT_LEADER) {
        return cluster->raft.configuration.n > 1 ? lead(cluster, now_us) : NEVER;
    }
    if (driver_leader(cluster) != CLUSTER_NOBODY && now_us >= election->campaign_us + LATE_US &&
        election->excused_us != election->campaign_us) {
        give_up_at(cluster, now_us + LATE_US, driver_leader(cluster));
        election->excused_us = election->campaign_us;
    }
    if (now_us >= election->forget_us) {
        internals_forget_leader(&cluster->raft);
    }
    if (cluster->join.phase != JOIN_DONE || !driver_votes(cluster, cluster->peers->self) ||
        !votes_are_stored(cluster)) {
        return now_us < election->forget_us ? election->forget_us : NEVER;
    }
    if (now_us >= election->campaign_us) {
        campaign(cluster);
    }
    return election->campaign_us;
}
