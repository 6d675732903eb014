/*
 * The timers of an election, which replace libraft's random ones.
 *
 * The lease rests on one rule: for TIMEOUT_US after it receives an entry, and after it starts, a
 * member neither votes nor campaigns. Only a transfer is exempt, and its leader has dropped the
 * lease. A follower gives up on its leader after TIMEOUT_US of silence, or as soon as the rule
 * allows if the leader hangs up. The followers then campaign in turn, so that votes do not split.
 */
#include <stdlib.h>

#include "raft/driver.h"
#include "raft/message.h"

enum {
    TIMEOUT_US = 150000,
    FIRST_TURN_US = 2000, /* Lets the others give up on the leader too. */
    TURN_US = 15000,
    /* A pre-vote writes nothing and disturbs nobody, so it is repeated sooner than a vote. */
    PRE_VOTE_RETRY_US = 15000,
    VOTE_RETRY_US = 100000,
    /* No timer here is this long, so such a gap means that the process did not run. */
    PAUSE_US = 300000,
    BACKLOG_US = 100000,
    /* A follower that is this late for its timer was busy, and first reads what has come since. */
    LATE_US = 20000,
};

_Static_assert(TIMEOUT_US >= CLUSTER_LEASE_MS * US_PER_MS * 3 / 2, "the lease needs its margin");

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
    election->forget_us = MAX(when_us, election->quiet_us);
    election->campaign_us = election->forget_us + FIRST_TURN_US + (uint64_t)turn * TURN_US;
}

void election_init(struct cluster *cluster)
{
    struct election *election = &cluster->election;
    election->rng.state = (uint64_t)cluster->io->random(cluster->io, 0, INT32_MAX) ^
                          rng_mix(raft_id_of(cluster, cluster->peers->self));
    election->awake_us = driver_now_us(cluster);
    election->quiet_us = election->awake_us + TIMEOUT_US;
    give_up_at(cluster, 0, CLUSTER_NOBODY);
    if (driver_is_sole(cluster)) {
        election->campaign_us = 0;
    }
}

void election_found(struct cluster *cluster)
{
    cluster->election.quiet_us = 0;
    give_up_at(cluster, driver_now_us(cluster), CLUSTER_NOBODY);
}

/* Reads the clock. What waited in a socket while we were paused says nothing about the present. */
static uint64_t wake(struct cluster *cluster)
{
    struct election *election = &cluster->election;
    uint64_t now_us = driver_now_us(cluster);
    if (now_us - election->awake_us > PAUSE_US) {
        election->stale_until_us = now_us + BACKLOG_US;
    }
    election->awake_us = now_us;
    return now_us;
}

/* libraft refuses every vote while it knows of a leader, and forgets one only by campaigning. */
static void forget_leader(struct raft *raft)
{
    if (raft->state == RAFT_FOLLOWER) {
        free(raft->follower_state.current_leader.address);
        raft->follower_state.current_leader.address = NULL;
        raft->follower_state.current_leader.id = 0;
    }
}

static void hear_leader(struct cluster *cluster, int leader, uint64_t term, uint64_t now_us)
{
    struct election *election = &cluster->election;
    give_up_at(cluster, now_us + TIMEOUT_US, leader);
    if (now_us >= election->stale_until_us) {
        election->heard_term = term;
        election->heard_us = now_us;
    }
}

static bool admit_vote_request(struct cluster *cluster, const struct raft_request_vote *request,
                               uint64_t now_us)
{
    struct raft *raft = &cluster->raft;
    if (now_us >= cluster->election.forget_us) {
        forget_leader(raft);
    }
    /* The answer to a pre-vote hides the voter's term. Without this, a member with the better log
     * and one with the higher term would refuse each other for ever. */
    if (raft->state == RAFT_CANDIDATE && raft->candidate_state.in_pre_vote && request->pre_vote &&
        request->term > raft->current_term + 1) {
        raft->current_term = request->term - 1;
        raft->voted_for = 0;
    }
    return request->disrupt_leader || now_us >= cluster->election.quiet_us;
}

bool election_admit(struct cluster *cluster, const struct raft_message *message)
{
    struct election *election = &cluster->election;
    uint64_t now_us = wake(cluster);
    int sender = member_of_id(cluster, message->server_id);
    if (message->type == MESSAGE_HANG_UP) {
        if (sender == driver_leader(cluster)) {
            give_up_at(cluster, now_us, sender);
        }
        return false;
    }
    switch (message->type) {
    case RAFT_APPEND_ENTRIES:
        if (message->append_entries.n_entries > 0) {
            election->quiet_us = now_us + TIMEOUT_US;
        }
        hear_leader(cluster, sender, message->append_entries.term, now_us);
        return true;
    case RAFT_INSTALL_SNAPSHOT:
        hear_leader(cluster, sender, message->install_snapshot.term, now_us);
        return true;
    case RAFT_APPEND_ENTRIES_RESULT:
        if (message->append_entries_result.term == cluster->raft.current_term &&
            now_us >= election->stale_until_us) {
            election->replied_us[sender] = now_us;
        }
        return true;
    case RAFT_REQUEST_VOTE:
        return admit_vote_request(cluster, &message->request_vote, now_us);
    case RAFT_REQUEST_VOTE_RESULT:
        /* In any other role libraft reads the wrong member of a union, and may raise its term. */
        return cluster->raft.state == RAFT_CANDIDATE;
    default:
        return true;
    }
}

/* The last time at which a majority was following us. */
static uint64_t quorum_us(const struct cluster *cluster)
{
    const uint64_t *replied_us = cluster->election.replied_us;
    const struct peers *peers = cluster->peers;
    uint64_t latest_us = 0;
    for (int i = 0; i < peers->count; i++) {
        int since = 0;
        for (int j = 0; j < peers->count; j++) {
            since +=
                driver_votes(cluster, j) && (j == peers->self || replied_us[j] >= replied_us[i]);
        }
        if (since > peers_count(peers, PEER_VOTER) / 2) {
            latest_us = MAX(latest_us, replied_us[i]);
        }
    }
    return latest_us;
}

static void step_down(struct cluster *cluster, uint64_t term)
{
    struct election *election = &cluster->election;
    uint64_t led_us = quorum_us(cluster);
    if (led_us >= election->elected_us && term > election->heard_term) {
        election->heard_term = term;
        election->heard_us = led_us;
    }
    election->quiet_us = MAX(election->quiet_us, cluster->lease_end_us);
    cluster->lease_end_us = 0;
}

static void retry_later(struct cluster *cluster)
{
    struct election *election = &cluster->election;
    const struct raft *raft = &cluster->raft;
    bool voting = raft->state == RAFT_CANDIDATE && !raft->candidate_state.in_pre_vote;
    uint64_t delay_us = voting ? VOTE_RETRY_US : PRE_VOTE_RETRY_US;
    election->campaign_us = driver_now_us(cluster) + delay_us + rng_below(&election->rng, delay_us);
}

void election_observe(struct cluster *cluster, int state, uint64_t term, uint64_t vote)
{
    struct raft *raft = &cluster->raft;
    if (raft->state == state && raft->current_term == term && raft->voted_for == vote) {
        return;
    }
    uint64_t now_us = driver_now_us(cluster);
    if (state == RAFT_LEADER) {
        step_down(cluster, term);
    }
    if (raft->state == RAFT_LEADER) {
        cluster->election.elected_us = now_us;
    } else if (raft->state == RAFT_CANDIDATE) {
        retry_later(cluster);
    } else {
        give_up_at(cluster, now_us + TIMEOUT_US, driver_leader(cluster));
    }
}

static void campaign(struct cluster *cluster)
{
    struct raft *raft = &cluster->raft;
    if (raft->state == RAFT_CANDIDATE) {
        /* libraft would skip the pre-vote from now on, and depose a healthy leader on its return.
         */
        raft->candidate_state.in_pre_vote = true;
        raft->candidate_state.disrupt_leader = false;
        raft->candidate_state.randomized_election_timeout = 0;
    } else {
        raft->follower_state.randomized_election_timeout = 0;
    }
    /* libraft elects a sole voter without a new term, but each spell as leader should have one. */
    if (driver_is_sole(cluster)) {
        raft->current_term++;
        raft->voted_for = raft->id;
    }
    driver_step(cluster, &(struct raft_event){.type = RAFT_TIMEOUT});
    retry_later(cluster);
}

static uint64_t lead(struct cluster *cluster, uint64_t now_us)
{
    struct raft *raft = &cluster->raft;
    if (now_us >= raft_timeout(raft) * US_PER_MS) {
        /* libraft takes a member for lost unless it has replied since this time, which would be
         * the last heartbeat: one slow write, and all that is in flight would be sent again. */
        uint64_t led_us = MIN(now_us - cluster->election.elected_us, CONTACT_MS * US_PER_MS);
        raft->election_timer_start = (now_us - led_us) / US_PER_MS;
        driver_step(cluster, &(struct raft_event){.type = RAFT_TIMEOUT});
    }
    return raft->state == RAFT_LEADER ? MAX(raft_timeout(raft) * US_PER_MS, now_us + US_PER_MS)
                                      : cluster->election.campaign_us;
}

uint64_t election_tick(struct cluster *cluster)
{
    struct election *election = &cluster->election;
    uint64_t now_us = wake(cluster);
    if (cluster->raft.state == RAFT_LEADER) {
        return cluster->raft.configuration.n > 1 ? lead(cluster, now_us) : NEVER;
    }
    if (driver_leader(cluster) != CLUSTER_NOBODY && now_us >= election->campaign_us + LATE_US &&
        election->excused_us != election->campaign_us) {
        give_up_at(cluster, now_us + LATE_US, driver_leader(cluster));
        election->excused_us = election->campaign_us;
    }
    if (now_us >= election->forget_us) {
        forget_leader(&cluster->raft);
    }
    if (cluster->join.phase != JOIN_DONE || !driver_votes(cluster, cluster->peers->self)) {
        return now_us < election->forget_us ? election->forget_us : NEVER;
    }
    if (now_us >= election->campaign_us) {
        campaign(cluster);
    }
    return election->campaign_us;
}
