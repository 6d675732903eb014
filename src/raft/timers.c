#include "raft/timers.h"

#include "raft/driver.h"

enum {
    PERIOD_US = 30000000,
    /* What a member last told us counts for this long. */
    MEMORY_US = 2 * PERIOD_US,
    SAMPLING_US = 100000,
    /* We never sleep longer than this, so that being late shows nearly all of a pause. */
    MAX_SLEEP_US = 100000,
    PAUSE_US = 50000,
    BACKLOG_US = 100000,
    PROBE_US = 1000000, /* Between followers, which have nothing else to say to each other. */
    /* A pause this long is an outage, which an election mends, unless it keeps coming back. */
    LONG_PAUSE_US = 1000000,
    MAX_ROUND_TRIP_US = 3000000,
    MAX_FLUSH_US = 30000000,
    MAX_TIMEOUT_US = 5000000,
    /* libraft can miss that a snapshot was lost. One that is still on its way is not sent twice. */
    SNAPSHOT_RETRY_US = 2000000,
};

static void raise_to(struct slowness *worst, const struct slowness *other)
{
    worst->round_trip_us = MAX(worst->round_trip_us, MIN(other->round_trip_us, MAX_ROUND_TRIP_US));
    worst->flush_us = MAX(worst->flush_us, MIN(other->flush_us, MAX_FLUSH_US));
    worst->pause_us = MAX(worst->pause_us, MIN(other->pause_us, MAX_TIMEOUT_US));
    worst->floor_us = MAX(worst->floor_us, MIN(other->floor_us, CLUSTER_MAX_FLOOR_MS * US_PER_MS));
}

static struct slowness own_worst(const struct cluster *cluster)
{
    struct slowness worst = {.floor_us = cluster->config.election_floor_ms * US_PER_MS};
    raise_to(&worst, &cluster->timers.recent);
    raise_to(&worst, &cluster->timers.earlier);
    return worst;
}

static void derive(struct cluster *cluster, uint64_t now_us)
{
    struct timers *timers = &cluster->timers;
    struct slowness worst = timers->told = own_worst(cluster);
    for (int i = 0; i < cluster->peers->count; i++) {
        if (now_us < timers->contacts[i].heard_us + MEMORY_US) {
            raise_to(&worst, &timers->contacts[i].last.worst);
        }
    }
    /* If followers passed on what they are told, it would go round for ever. */
    if (cluster->raft.state == RAFT_LEADER) {
        timers->told = worst;
    }
    uint64_t promise_us = MAX(BASE_TIMEOUT_US, 3 * worst.round_trip_us);
    /* An election costs flushes too, so on a slow disk it pays to wait a little longer. */
    uint64_t silence_us =
        MAX(worst.pause_us * 3 / 2 + HEARTBEAT_MS * US_PER_MS, worst.flush_us / 2);
    timers->in_force = (struct cluster_timers){
        .round_trip_us = worst.round_trip_us,
        .flush_us = worst.flush_us,
        .pause_us = worst.pause_us,
        .commit_us = worst.round_trip_us + worst.flush_us,
        .election_us = MAX(MIN(MAX(promise_us, silence_us), MAX_TIMEOUT_US), worst.floor_us),
        .lease_us = lease_length_us(promise_us),
    };
    cluster->lease.wanted_promise_us = promise_us;
    raft_set_election_timeout(&cluster->raft, driver_contact_us(cluster) / US_PER_MS);
    raft_set_install_snapshot_timeout(
        &cluster->raft, (SNAPSHOT_RETRY_US + 4 * timers->in_force.commit_us) / US_PER_MS);
}

static void note(struct cluster *cluster, struct slowness seen, uint64_t now_us)
{
    struct slowness before = cluster->timers.recent;
    raise_to(&cluster->timers.recent, &seen);
    if (memcmp(&before, &cluster->timers.recent, sizeof before) != 0) {
        derive(cluster, now_us);
    }
}

static void note_pause(struct cluster *cluster, uint64_t pause_us, uint64_t now_us)
{
    struct timers *timers = &cluster->timers;
    uint64_t before_us = timers->long_pause_us;
    if (pause_us >= LONG_PAUSE_US) {
        timers->long_pause_us = now_us;
        /* One stall of the network is seen once for each member. */
        if (before_us == 0 || now_us > before_us + MEMORY_US || now_us < before_us + pause_us) {
            return;
        }
    }
    note(cluster, (struct slowness){.pause_us = pause_us}, now_us);
}

static void resume(struct timers *timers, uint64_t now_us)
{
    timers->woke_us = now_us;
    if (now_us - MIN(now_us, timers->due_us) >= BASE_TIMEOUT_US) {
        timers->stale_until_us = now_us + BACKLOG_US;
    }
    timers->write_is_untimed = true;
    timers->due_us = now_us;
}

uint64_t timers_wake(struct cluster *cluster)
{
    struct timers *timers = &cluster->timers;
    uint64_t now_us = driver_now_us(cluster);
    if (now_us > timers->due_us && now_us - timers->due_us >= PAUSE_US) {
        timers->n_pauses[0] += now_us - timers->due_us >= BASE_TIMEOUT_US;
        note_pause(cluster, now_us - timers->due_us, now_us);
        resume(timers, now_us);
    }
    return now_us;
}

void cluster_excuse_pause(struct cluster *cluster)
{
    resume(&cluster->timers, driver_now_us(cluster));
}

uint64_t timers_sleep(struct cluster *cluster, uint64_t due_us)
{
    uint64_t now_us = timers_wake(cluster);
    if (cluster->raft.configuration.n > 1) {
        due_us = MIN(due_us, now_us + MAX_SLEEP_US);
    }
    cluster->timers.due_us = MAX(due_us, now_us);
    return due_us;
}

static bool is_fellow_follower(const struct cluster *cluster, int member)
{
    int leader = driver_leader(cluster);
    return leader != CLUSTER_NOBODY && leader != cluster->peers->self && leader != member &&
           member != cluster->peers->self;
}

static void end_sampling(struct cluster *cluster, struct contact *contact, uint64_t now_us)
{
    contact->round_trip_us = MAX(contact->least_us, 1);
    contact->sampling_until_us = 0;
    /* Probes are too few to tell a long link from a hiccup. */
    if (!is_fellow_follower(cluster, (int)(contact - cluster->timers.contacts))) {
        note(cluster, (struct slowness){.round_trip_us = contact->round_trip_us}, now_us);
    }
}

static void probe(struct cluster *cluster, uint64_t now_us)
{
    cluster->timers.probe_us = now_us + PROBE_US;
    for (int i = 0; i < cluster->peers->count && cluster->join.phase == JOIN_DONE; i++) {
        if (driver_votes(cluster, i) && is_fellow_follower(cluster, i)) {
            join_tell(cluster, i);
        }
    }
}

void timers_tick(struct cluster *cluster)
{
    struct timers *timers = &cluster->timers;
    uint64_t now_us = timers_wake(cluster);
    if (now_us >= timers->period_end_us) {
        const struct slowness *old = &timers->earlier;
        raise_to(&timers->recent,
                 &(struct slowness){old->round_trip_us * 3 / 4, old->flush_us * 3 / 4,
                                    old->pause_us * 3 / 4, 0});
        timers->earlier = timers->recent;
        timers->recent = (struct slowness){0};
        timers->n_pauses[1] = timers->n_pauses[0];
        timers->n_pauses[0] = 0;
        timers->period_end_us = now_us + PERIOD_US;
    }
    if (now_us >= timers->probe_us) {
        probe(cluster, now_us);
    }
    for (int i = 0; i < cluster->peers->count; i++) {
        struct contact *contact = &timers->contacts[i];
        if (contact->sampling_until_us != 0 && now_us >= contact->sampling_until_us) {
            end_sampling(cluster, contact, now_us);
        }
    }
    timers->write_is_untimed |= cluster->io->capacity == CLUSTER_NO_ROOM;
    derive(cluster, now_us);
}

/* The middle one of the last three. */
static uint64_t usual_flush_us(const struct timers *timers)
{
    const uint64_t *us = timers->flushes_us;
    return MAX(MIN(us[0], us[1]), MIN(MAX(us[0], us[1]), us[2]));
}

static uint64_t quorum_trip_us(const struct cluster *cluster, uint64_t now_us)
{
    /* Turned round, so that the shortest is the latest. */
    uint64_t spare_us[PEERS_MAX] = {0};
    for (int i = 0; i < cluster->peers->count; i++) {
        const struct contact *contact = &cluster->timers.contacts[i];
        if (contact->round_trip_us != 0 && now_us < contact->heard_us + 3 * PROBE_US) {
            spare_us[i] = MAX_ROUND_TRIP_US - MIN(contact->round_trip_us, MAX_ROUND_TRIP_US);
        }
    }
    return MAX_ROUND_TRIP_US - driver_quorum_us(cluster, spare_us);
}

static struct cluster_pace own_pace(const struct cluster *cluster, uint64_t now_us)
{
    const struct timers *timers = &cluster->timers;
    return (struct cluster_pace){
        .is_known = true,
        .flush_us = usual_flush_us(timers),
        .writing_us = timers->n_writes > 0 ? now_us - timers->write_began_us : 0,
        .pause_us = MAX(timers->recent.pause_us, timers->earlier.pause_us),
        .n_pauses = timers->n_pauses[0] + timers->n_pauses[1],
        .quorum_trip_us = quorum_trip_us(cluster, now_us),
    };
}

void timers_stamp(struct cluster *cluster, int member, struct timing *timing)
{
    struct timers *timers = &cluster->timers;
    struct contact *contact = &timers->contacts[member];
    uint64_t now_us = contact->sent_us = driver_now_us(cluster);
    bool echoes = contact->is_fresh && now_us < contact->heard_us + PERIOD_US;
    struct cluster_pace own = own_pace(cluster, now_us);
    *timing = (struct timing){
        .sent_us = now_us,
        .echo_us = echoes ? contact->last.sent_us : 0,
        .echo_delay_us = echoes ? now_us - contact->heard_us : 0,
        .worst = timers->told,
        .flush_us = own.flush_us,
        .writing_us = own.writing_us,
        .pause_us = own.pause_us,
        .n_pauses = own.n_pauses,
        .quorum_trip_us = own.quorum_trip_us,
        .is_full = cluster->io->capacity == CLUSTER_NO_ROOM,
        .has_committed = cluster_can_commit(cluster),
    };
}

static void sample_round_trip(struct cluster *cluster, struct contact *contact, uint64_t now_us)
{
    const struct timing *timing = &contact->last;
    /* An echo of an earlier process may be on another clock. */
    if (timing->echo_us < cluster->timers.woke_us || timing->echo_us > now_us ||
        timing->echo_delay_us > now_us - timing->echo_us) {
        return;
    }
    uint64_t sample_us = now_us - timing->echo_us - timing->echo_delay_us;
    if (contact->sampling_until_us == 0) {
        contact->sampling_until_us = now_us + SAMPLING_US;
        contact->least_us = sample_us;
    }
    contact->least_us = MIN(contact->least_us, sample_us);
    if (contact->round_trip_us == 0) {
        end_sampling(cluster, contact, now_us);
    }
}

void timers_hear(struct cluster *cluster, int member, const struct timing *timing)
{
    struct contact *contact = &cluster->timers.contacts[member];
    uint64_t now_us = timers_wake(cluster);
    uint64_t sent_apart_us = timing->sent_us - contact->last.sent_us;
    uint64_t heard_apart_us = now_us - contact->heard_us;
    /* Messages that left together and came apart were held up on the way. */
    if (timing->sent_us != 0 && contact->last.sent_us != 0 &&
        contact->heard_us >= cluster->timers.woke_us && sent_apart_us < MAX_SLEEP_US &&
        heard_apart_us >= sent_apart_us + PAUSE_US) {
        note_pause(cluster, heard_apart_us - sent_apart_us, now_us);
    }
    bool is_news = memcmp(&contact->last.worst, &timing->worst, sizeof timing->worst) != 0;
    contact->last = *timing;
    contact->heard_us = now_us;
    contact->is_fresh = now_us >= cluster->timers.stale_until_us;
    sample_round_trip(cluster, contact, now_us);
    if (is_news) {
        derive(cluster, now_us);
    }
}

void timers_write_begins(struct cluster *cluster)
{
    struct timers *timers = &cluster->timers;
    if (timers->n_writes++ == 0) {
        timers->write_began_us = driver_now_us(cluster);
        timers->write_is_queued = timers->write_is_untimed = false;
    }
}

void timers_write_ends(struct cluster *cluster)
{
    struct timers *timers = &cluster->timers;
    uint64_t now_us = timers_wake(cluster);
    uint64_t flush_us = now_us - timers->write_began_us;
    bool shared_a_flush = timers->write_is_queued && flush_us < US_PER_MS;
    if (!timers->write_is_untimed && !shared_a_flush) {
        memmove(&timers->flushes_us[1], timers->flushes_us, 2 * sizeof flush_us);
        timers->flushes_us[0] = flush_us;
        note(cluster, (struct slowness){.flush_us = flush_us}, now_us);
    }
    timers->n_writes--;
    timers->write_began_us = now_us;
    timers->write_is_queued = true;
    timers->write_is_untimed = false;
}

struct cluster_timers cluster_timers(const struct cluster *cluster)
{
    return cluster->timers.in_force;
}

struct cluster_pace cluster_pace(const struct cluster *cluster, int member)
{
    const struct timers *timers = &cluster->timers;
    const struct contact *contact = &timers->contacts[member];
    uint64_t now_us = driver_now_us(cluster);
    if (member == cluster->peers->self) {
        return own_pace(cluster, now_us);
    }
    return (struct cluster_pace){
        .is_known = contact->last.sent_us != 0,
        .silent_us = contact->heard_us != 0 ? now_us - contact->heard_us : NEVER,
        .round_trip_us = contact->round_trip_us,
        .flush_us = contact->last.flush_us,
        .writing_us = contact->last.writing_us,
        .pause_us = contact->last.pause_us,
        .n_pauses = contact->last.n_pauses,
        .quorum_trip_us = contact->last.quorum_trip_us,
    };
}
