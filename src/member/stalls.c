#include "member/stalls.h"

#include "base/log.h"
#include "base/text.h"
#include "fabric/links.h"
#include "member/state.h"

enum {
    STALL_MS = 3000,
    PLAN_STALL_MS = 30000, /* Routing the largest fabric takes seconds on a healthy machine. */
    /* A stall that comes and goes is one alarm. */
    LINGER_MS = 3000,
    LOOK_MS = 250,
    /* Whatever takes this long has a share in a stall. */
    CULPRIT_MS = 500,

    /* A leader gives way if it is this slow, by this factor, for this long. */
    SLOW_FLUSH_MS = 200,
    SLOW_LINK_MS = 100,
    SLOW_PAUSES = 4,
    SLOWER = 4,
    SLOWER_MS = 10000,
};

static bool exceeds(uint64_t us, uint64_t ms)
{
    return us >= ms * US_PER_MS;
}

static double seconds(uint64_t us)
{
    return (double)us / US_PER_S;
}

void stalls_note_lease(struct member *self)
{
    struct stalls *stalls = &self->stalls;
    stalls->asked_us = member_now_us(self);
    if (cluster_lease_end_us(self->cluster) > stalls->asked_us) {
        stalls->refused_since_us = 0;
    } else if (stalls->refused_since_us == 0) {
        stalls->refused_since_us = stalls->asked_us;
    }
}

/* Returns false if nothing is known against the member. */
static bool blame(const struct member *self, int member, struct error *cause)
{
    struct cluster_pace pace = cluster_pace(self->cluster, member);
    const char *name = member_name(self, member);
    if (exceeds(pace.silent_us, 2 * CULPRIT_MS)) {
        error_format(cause, "%s is down, or the link to it", name);
    } else if (gossip_report(self, member).disk_full) {
        error_format(cause, "the disk of %s is full", name);
    } else if (exceeds(MAX(pace.writing_us, pace.flush_us), CULPRIT_MS)) {
        error_format(cause, "the disk of %s is slow", name);
    } else if (exceeds(pace.round_trip_us, CULPRIT_MS)) {
        error_format(cause, "the link to %s takes %.1f s there and back", name,
                     seconds(pace.round_trip_us));
    } else if (!pace.is_known) {
        error_format(cause, "%s runs a release that needs quick disks and links", name);
    } else {
        return false;
    }
    return true;
}

static void blame_voters(const struct member *self, const char *what, struct error *text)
{
    const char *separator = ": ";
    error_format(text, "%s", what);
    for (int i = 0; i < member_peers(self)->count; i++) {
        struct error cause, before = *text;
        if (member_peers(self)->all[i].role == PEER_VOTER && blame(self, i, &cause)) {
            error_format(text, "%.350s%s%.150s", before.text, separator, cause.text);
            separator = "; ";
        }
    }
}

static bool find_in_cluster(struct member *self, uint64_t now_us, struct error *text)
{
    struct stalls *stalls = &self->stalls;
    if (exceeds(now_us - stalls->asked_us, 2 * LOOK_MS)) {
        stalls->refused_since_us = 0;
    }
    if (exceeds(cluster_commit_wait_us(self->cluster), STALL_MS)) {
        blame_voters(self, "changes wait for a majority to store them", text);
    } else if (stalls->refused_since_us != 0 &&
               exceeds(now_us - stalls->refused_since_us, STALL_MS)) {
        blame_voters(self, "Sets wait for the lease", text);
    } else if (exceeds(cluster_pace(self->cluster, member_self(self)).writing_us, STALL_MS)) {
        error_format(text, "a write waits for the disk of %s",
                     member_name(self, member_self(self)));
    } else {
        return false;
    }
    return true;
}

static bool find_in_round(struct member *self, uint64_t now_us, struct error *text)
{
    struct stalls *stalls = &self->stalls;
    struct holdup holdup = sm_holdup(self->sm);
    /* We saw nothing while we stood still. */
    if (holdup.kind != stalls->holdup.kind || holdup.guid != stalls->holdup.guid ||
        exceeds(now_us - stalls->look_us, 2 * LOOK_MS)) {
        stalls->holdup_since_us = now_us;
    }
    stalls->holdup = holdup;
    if (holdup.kind == HOLDUP_NONE ||
        !exceeds(now_us - stalls->holdup_since_us,
                 holdup.kind == HOLDUP_PLAN ? PLAN_STALL_MS : STALL_MS)) {
        return false;
    }
    if (holdup.kind == HOLDUP_DEVICE) {
        error_format(text, "the round waits for " GUID_FMT " (%s), %.100s", holdup.guid,
                     links_node_name(&self->view, holdup.guid).text, holdup.reason);
    } else if (holdup.kind == HOLDUP_PLAN) {
        error_format(text,
                     "the round waits for its routes: the machine is short of processor time");
    } else {
        error_format(text, "rounds keep being given up: %.400s", holdup.reason);
    }
    return true;
}

uint64_t stalls_step(struct member *self)
{
    struct stalls *stalls = &self->stalls;
    uint64_t now_us = member_now_us(self);
    struct error text;
    if (now_us >= stalls->look_us) {
        bool in_round = find_in_round(self, now_us, &text);
        if (find_in_cluster(self, now_us, &text) || in_round) {
            text_make_plain(text.text);
            if (stalls->text.text[0] == '\0') {
                log_warn("member", "stalled: %s", text.text);
            }
            stalls->text = text;
            stalls->seen_us = now_us;
        } else if (stalls->text.text[0] != '\0' && exceeds(now_us - stalls->seen_us, LINGER_MS)) {
            log_info("member", "no longer stalled");
            stalls->text.text[0] = '\0';
        }
        stalls->look_us = now_us + LOOK_MS * US_PER_MS;
    }
    return stalls->look_us;
}

static bool is_slower(uint64_t own_us, uint64_t other_us, uint64_t least_ms)
{
    return exceeds(own_us, least_ms) && own_us >= SLOWER * other_us;
}

/* In one way at least, and the other is not slow in any. */
static bool is_much_slower(const struct cluster_pace *own, const struct cluster_pace *other)
{
    uint64_t flush_us = MAX(own->flush_us, own->writing_us);
    uint64_t other_flush_us = MAX(other->flush_us, other->writing_us);
    return (is_slower(flush_us, other_flush_us, SLOW_FLUSH_MS) ||
            is_slower(own->quorum_trip_us, other->quorum_trip_us, SLOW_LINK_MS) ||
            (own->n_pauses >= SLOW_PAUSES && is_slower(own->pause_us, other->pause_us, 0))) &&
           other_flush_us <= MAX(2 * flush_us, SLOW_FLUSH_MS * US_PER_MS / SLOWER) &&
           other->quorum_trip_us <=
               MAX(2 * own->quorum_trip_us, SLOW_LINK_MS * US_PER_MS / SLOWER) &&
           (other->n_pauses == 0 || other->n_pauses < own->n_pauses);
}

int stalls_quicker_member(struct member *self)
{
    struct cluster_pace own = cluster_pace(self->cluster, member_self(self));
    int quicker = CLUSTER_NOBODY;
    for (int i = 0; i < member_peers(self)->count; i++) {
        struct cluster_pace other = cluster_pace(self->cluster, i);
        if (i != member_self(self) && other.is_known && is_much_slower(&own, &other) &&
            gossip_is_fit(self, i) && gossip_report(self, i).link_up &&
            gossip_report(self, i).info.state == MAD_SM_STANDBY) {
            quicker = i;
        }
    }
    uint64_t now_us = member_now_us(self), *since_us = &self->stalls.slower_since_us;
    *since_us = quicker == CLUSTER_NOBODY ? 0 : *since_us != 0 ? *since_us : now_us;
    if (quicker == CLUSTER_NOBODY || !exceeds(now_us - *since_us, SLOWER_MS)) {
        return CLUSTER_NOBODY;
    }
    *since_us = 0;
    log_warn("member", "our disk, links or machine are much slower than those of %s",
             member_name(self, quicker));
    return quicker;
}
