/*
 * In what capacity a member's manager and administrator act, and so where their changes go.
 *
 * A leader's go to the log. A member that has been without a leader for a while, or whose port the
 * leader cannot reach, acts alone: its changes go to a provisional copy of the state, in memory
 * only. Whether it then becomes a degraded master is for the wire to decide.
 */
#include "base/log.h"
#include "base/states.h"
#include "fabric/guard.h"
#include "member/state.h"
#include "policy/hold.h"
#include "store/records.h"

/* Losing the leader for less than this, as in any election, does not lower our priority. */
enum { ELECTION_MS = 1000 };
/* However slow the site, an election delays a degraded master by no more than this. */
enum { MAX_ELECTION_GRACE_MS = 7000 };

/* Whatever one role has proposed is dropped before the next begins. */
static const struct states roles = {
    "member",
    "our role",
    TO(ROLE_FOLLOWER),
    {
        [ROLE_FOLLOWER] = {"follower", TO(ROLE_LEADER) | TO(ROLE_ALONE)},
        [ROLE_LEADER] = {"leader", 0},
        [ROLE_ALONE] = {"alone", 0},
    },
};

static uint64_t propose(void *ctx, const struct fabric *base, const struct fabric *next)
{
    struct member *self = ctx;
    uint64_t applied = store_version(self->store)->change;
    uint64_t ticket;
    struct fabric goal = {0};
    fabric_assign(&goal, next);
    bool is_void = records_trim(&goal, base) && fabric_equal(base, &goal);
    if (self->role == ROLE_ALONE) {
        merge_note(self, base, &goal);
        fabric_apply(&self->provisional, base, &goal);
        ticket = self->provisional_changes += !is_void;
    } else if (is_void) { /* A writer that keeps trying must not fill the log. */
        ticket = MAX(self->proposer.awaited_id, applied);
    } else {
        ticket = proposer_add(&self->proposer, base, &goal, applied);
    }
    fabric_close(&goal);
    return ticket;
}

static bool is_committed(void *ctx, uint64_t ticket)
{
    return ((struct member *)ctx)->view_change >= ticket;
}

void role_init(struct member *self)
{
    self->replica = (struct replica){self, &self->view, propose, is_committed};
    self->served_us = member_now_us(self);
    self->led_us = 0;
    fabric_assign(&self->view, &store_version(self->store)->fabric);
}

void role_close(struct member *self)
{
    fabric_close(&self->view);
    fabric_close(&self->provisional);
    fabric_close(&self->fork);
}

const struct fabric *member_state(const struct member *self)
{
    return &self->view;
}

static void refresh_view(struct member *self)
{
    const struct version *version = store_version(self->store);
    bool alone = self->role == ROLE_ALONE;
    if (memcmp(&self->view, alone ? &self->provisional : &version->fabric, sizeof(self->view)) !=
        0) {
        fabric_assign(&self->view, alone ? &self->provisional : &version->fabric);
    }
    self->view_change = alone ? self->provisional_changes : version->change;
}

static void resign(struct member *self)
{
    if (self->role == ROLE_ALONE) {
        merge_keep(self);
        fabric_close(&self->provisional);
        fabric_close(&self->fork);
    }
    self->role = states_move(&roles, self->role, ROLE_FOLLOWER);
    proposer_drop(&self->proposer);
    sa_set_role(self->sa, SA_READ_ONLY);
    sm_follow(self->sm);
}

/* A first state would shut out a backup, so every member must have said that it has none. One that
 * has is given the lead. */
static bool nobody_has_a_backup(struct member *self)
{
    bool heard_all = true;
    for (int i = 0; i < member_peers(self)->count; i++) {
        struct report report = gossip_report(self, i);
        if (report.has_backup) {
            log_info("member", "passing leadership to %s, which has a backup",
                     member_name(self, i));
            cluster_transfer(self->cluster, i);
            return false;
        }
        heard_all &= report.heard_us != 0 || member_peers(self)->all[i].role != PEER_VOTER ||
                     (self->reports[i].heard_us != 0 && !self->reports[i].has_backup);
    }
    return heard_all;
}

/* The newest format that all who have ever reported can read. */
static unsigned first_format(const struct member *self)
{
    int format = STORE_FORMAT;
    for (int i = 0; i < member_peers(self)->count; i++) {
        format = self->reports[i].heard_us != 0 ? MIN(format, self->reports[i].format) : format;
    }
    return MAX(format, 1);
}

/* Gives a cluster that has no state its first: the backup that we were given, or else a format. */
static bool has_begun(struct member *self)
{
    const struct fabric *backup = self->config.restore;
    if (!fabric_is_blank(&self->view)) {
        return true;
    }
    if (backup == NULL && !nobody_has_a_backup(self)) {
        return false;
    }
    if (backup == NULL && fabric_format(&self->view) >= first_format(self)) {
        return true;
    }
    if (self->restore_term != self->term) {
        struct fabric first = {0};
        self->restore_term = self->term;
        if (backup != NULL) {
            log_info("member", "restoring the backup");
            fabric_assign(&first, backup);
        } else {
            fabric_edit_upkeep(&first)->format = first_format(self);
        }
        proposer_drop(&self->proposer);
        propose(self, &self->view, &first);
        fabric_close(&first);
    }
    return false;
}

static bool anyone_was_degraded(const struct member *self)
{
    bool found = false;
    for (int i = 0; i < member_peers(self)->count; i++) {
        found |= gossip_report(self, i).was_degraded;
    }
    return found;
}

/* A degraded master leaves its own LID on the ports, and so hides that of a foreign one. */
static bool anyone_met_rival(const struct member *self)
{
    bool was_locked = fabric_guard(&self->view)->gives_keys;
    bool found = false;
    for (int i = 0; i < member_peers(self)->count; i++) {
        struct report report = gossip_report(self, i);
        found |= report.was_degraded && (report.met_rival || (report.found_unlocked && was_locked));
    }
    return found;
}

/* Whether the leader's master has lost sight of our port, though it has a link. */
static bool is_out_of_reach(const struct member *self, int leader)
{
    const struct fabric *state = &store_version(self->store)->fabric;
    return leader != member_self(self) && gossip_report(self, leader).info.state == MAD_SM_MASTER &&
           fabric_port_of(state, self->config.port_guid) == NULL && fabric_master(state) != NULL &&
           fabric_master(state)->finished && sm_status(self->sm).link_up;
}

/* Returns when we may act alone, or NEVER while there is no call for it. */
static uint64_t alone_from_us(struct member *self, const struct cluster_state *cluster)
{
    const struct fabric *state = &store_version(self->store)->fabric;
    uint64_t now_us = member_now_us(self);
    /* A process that was paused has heard nothing only because it was not listening. */
    bool was_paused = now_us > self->looked_us + ELECTION_MS * US_PER_MS;
    self->looked_us = now_us;
    /* An election takes three commits' time. A leader that commits nothing counts for nothing. */
    uint64_t grace_us =
        MIN(3 * cluster_timers(self->cluster).commit_us, MAX_ELECTION_GRACE_MS * US_PER_MS);
    self->led_us = cluster->established ? now_us : self->led_us;
    sm_set_quorum(self->sm,
                  self->led_us != 0 && now_us < self->led_us + ELECTION_MS * US_PER_MS + grace_us);
    if (was_paused || (cluster->established && !is_out_of_reach(self, cluster->leader)) ||
        fabric_subnet(state) == NULL || fabric_orders(state)->mode != FABRIC_COMPETING) {
        self->served_us = now_us;
        return NEVER;
    }
    return self->served_us + SM_DEGRADE_MS * US_PER_MS + grace_us;
}

static void act_alone(struct member *self)
{
    struct cluster_state state = cluster_state(self->cluster);
    log_warn("member", "%s: acting alone, unless the fabric has a master",
             state.leader == CLUSTER_NOBODY ? "there is no quorum"
             : !state.established           ? "nothing can be written to the log"
                                            : "the leader cannot reach our port");
    bool was_degraded = gossip_report(self, member_self(self)).was_degraded;
    self->met_rival &= was_degraded;
    self->found_unlocked &= was_degraded;
    fabric_assign(&self->fork, &self->view);
    fabric_assign(&self->provisional, &self->view);
    self->provisional_changes = self->view_change;
    self->role = states_move(&roles, self->role, ROLE_ALONE);
    sm_lead(self->sm, &(struct sm_term){.term = self->term,
                                        .heard_us = state.established ? 0 : state.heard_us,
                                        .degraded = true});
}

uint64_t role_step(struct member *self)
{
    struct cluster_state state = cluster_state(self->cluster);
    bool is_leader = state.leader == member_self(self);
    if (state.stalled) { /* A leader that can commit nothing is as good as none. */
        state.leader = CLUSTER_NOBODY;
        state.leading = false;
    }
    quorum_step(self);
    uint64_t alone_us = alone_from_us(self, &state);
    if (self->role == ROLE_LEADER ? !state.leading || state.term != self->term
                                  : self->role == ROLE_ALONE && alone_us == NEVER) {
        resign(self);
    }
    if (state.term != self->term || !is_leader) {
        self->term = state.term;
        self->proposer.in_flight = 0;
    }
    refresh_view(self);
    if (self->role == ROLE_ALONE) {
        if (sm_status(self->sm).stage == SM_MASTER) {
            unsigned finding = fabric_master(&self->provisional)->after_rival;
            self->found_unlocked |= finding == HOLD_FOUND_UNLOCKED;
            self->met_rival |= finding != 0 && finding != HOLD_FOUND_UNLOCKED;
        }
        self->degraded_us =
            sm_status(self->sm).stage == SM_MASTER ? member_now_us(self) : self->degraded_us;
        return NEVER;
    }
    if (self->role == ROLE_LEADER && !sm_status(self->sm).settled && anyone_was_degraded(self)) {
        sm_note_degraded_master(self->sm, anyone_met_rival(self));
    }
    if (self->role == ROLE_FOLLOWER && state.leading &&
        member_now_us(self) < quorum_informed_us(self)) {
        return quorum_informed_us(self);
    }
    /* The manager leads once the replica holds all that any leader has committed. */
    if (self->role == ROLE_FOLLOWER && state.leading && self->proposer.in_flight == 0 &&
        store_caught_up(self->store) && has_begun(self)) {
        self->role = states_move(&roles, self->role, ROLE_LEADER);
        sm_lead(self->sm, &(struct sm_term){state.term, state.heard_term, state.heard_us, false,
                                            anyone_was_degraded(self), anyone_met_rival(self),
                                            4 * cluster_timers(self->cluster).commit_us +
                                                cluster_timers(self->cluster).election_us,
                                            quorum_interregnum(self)});
    } else if (self->role == ROLE_FOLLOWER && member_now_us(self) >= alone_us) {
        act_alone(self);
        return NEVER;
    }
    return alone_us;
}
