/*
 * Moves mastership on request. The leader lets its master finish, has it send HANDOVER, and once
 * the heir has accepted that on the wire, moves Raft's leadership. The order then follows it to the
 * heir, which answers when its takeover has finished.
 */
#include "base/log.h"
#include "member/state.h"

#define NO_MASTER "no member is master just now"

enum {
    /* For a round to end, which on the largest fabrics can be a whole bring-up. */
    DRAIN_MS = 20000,
    /* A leader that cannot be master tries to pass that on this often. */
    ABDICATE_MS = 1000,
};

/* The member with a link that is furthest into the log, other than us. */
static int fittest_member(const struct member *self)
{
    int best = CLUSTER_NOBODY;
    for (int i = 0; i < member_peers(self)->count; i++) {
        struct report report = gossip_report(self, i);
        if (i != member_self(self) && report.link_up && gossip_is_fit(self, i) &&
            (report.info.state != MAD_SM_NOT_ACTIVE ||
             fabric_orders(&self->view)->mode != FABRIC_COMPETING) &&
            (best == CLUSTER_NOBODY || report.applied_index > self->reports[best].applied_index)) {
            best = i;
        }
    }
    return best;
}

const char *member_fittest_heir(const struct member *self)
{
    int heir = fittest_member(self);
    return heir != CLUSTER_NOBODY ? member_name(self, heir) : NULL;
}

/* Why mastership cannot go to the member just now, or NULL. */
static const char *obstacle(const struct member *self, int heir)
{
    struct report report = gossip_report(self, heir);
    if (self->handover.stage != HANDOVER_IDLE) {
        return "another handover is under way";
    }
    if (sm_status(self->sm).stage != SM_MASTER || self->role != ROLE_LEADER) {
        return NO_MASTER;
    }
    if (report.heard_us == 0) {
        return "it is not running, or the master cannot reach it";
    }
    return heir == member_self(self) || gossip_is_fit(self, heir) ? NULL
           : report.disk_full                                     ? "its disk is full"
                                                                  : "it is still catching up";
}

int handover_order(void *ctx, struct command_run *run)
{
    struct member *self = ctx;
    struct handover *handover = &self->handover;
    const struct fabric_master *master = fabric_master(&self->view);
    const char *name = command_text(run, "member");
    int heir = member_find(self, name);
    if (heir == CLUSTER_NOBODY) {
        return error_set(&run->error, -ENOENT, "no member is called \"%.64s\"", name);
    }
    bool has_begun = handover->serial == run->serial;
    /* A request that a broken link has lost comes again while it is being carried out. */
    if (run->is_repeat && handover->stage != HANDOVER_IDLE && handover->heir == heir) {
        handover->serial = run->serial;
        return -EAGAIN;
    }
    const char *refusal = has_begun ? handover->failure : obstacle(self, heir);
    if (refusal != NULL && (!run->is_repeat || strcmp(refusal, NO_MASTER) != 0)) {
        error_format(&run->error, "cannot hand over to %s: %s", name, refusal);
        log_warn("member", "%s", run->error.text);
        return -EBUSY;
    }
    bool has_taken_over =
        master != NULL && master->finished && master->term == cluster_state(self->cluster).term;
    /* The order that made us master ends first, or two would pass mastership back and forth. */
    if (refusal == NULL && heir != member_self(self) && !has_begun &&
        (has_taken_over || !run->is_repeat)) {
        log_info("member", "handing over to %s, as %s asks", name, run->caller.name);
        *handover =
            (struct handover){HANDOVER_OFFERING, heir, run->serial,
                              member_now_us(self) + member_patience_us(self, DRAIN_MS, 6), NULL};
        sm_hand_over(self->sm, gossip_report(self, heir).info.guid);
    }
    return refusal == NULL && heir == member_self(self) && has_taken_over ? 0 : -EAGAIN;
}

static void fail_handover(struct member *self, const char *reason)
{
    self->handover.stage = HANDOVER_IDLE;
    self->handover.failure = reason;
    sm_cancel_handover(self->sm);
}

static void step_offer(struct member *self)
{
    enum sm_handover offer = sm_status(self->sm).handover;
    if (offer == SM_HANDOVER_NONE) {
        fail_handover(self, "the master lost the lead meanwhile");
    } else if (offer == SM_HANDOVER_FAILED) {
        fail_handover(self, "it does not accept HANDOVER on the fabric: is its port linked?");
    } else if (member_now_us(self) >= self->handover.deadline_us) {
        fail_handover(self, "the master is too busy");
    } else if (offer == SM_HANDOVER_ACCEPTED) {
        self->handover.stage = HANDOVER_TRANSFERRING;
        if (cluster_transfer(self->cluster, self->handover.heir) < 0) {
            fail_handover(self, "the master lost the lead meanwhile");
        }
    }
}

static void step_transfer(struct member *self)
{
    struct cluster_state state = cluster_state(self->cluster);
    if (state.leader == self->handover.heir) {
        self->handover.stage = HANDOVER_IDLE;
    } else if (!state.transferring && state.leader != CLUSTER_NOBODY) {
        fail_handover(self, "it did not win the election");
    }
}

/* A degraded master that sees far more of a split fabric than we do, or CLUSTER_NOBODY. */
static int better_placed_member(const struct member *self)
{
    for (int i = 0; i < member_peers(self)->count; i++) {
        struct report report = gossip_report(self, i);
        if (report.degraded && report.n_nodes > 2 * table_count(self->view.nodes)) {
            return i;
        }
    }
    return CLUSTER_NOBODY;
}

static uint64_t abdicate(struct member *self)
{
    uint64_t now_us = member_now_us(self);
    if (self->role != ROLE_LEADER) {
        return NEVER;
    }
    struct sm_status status = sm_status(self->sm);
    bool is_unfit = status.stage == SM_UNFIT || gossip_report(self, member_self(self)).disk_full ||
                    self->odd_index != 0 || now_us < self->give_way_until_us;
    int heir = is_unfit         ? fittest_member(self)
               : status.settled ? better_placed_member(self)
                                : CLUSTER_NOBODY;
    heir = heir != CLUSTER_NOBODY ? heir : stalls_quicker_member(self);
    if (heir != CLUSTER_NOBODY && now_us >= self->abdicate_after_us) {
        log_info("member", "passing leadership to %s", member_name(self, heir));
        self->abdicate_after_us = now_us + ABDICATE_MS * US_PER_MS;
        cluster_transfer(self->cluster, heir);
    }
    return self->abdicate_after_us > now_us ? self->abdicate_after_us : NEVER;
}

uint64_t handover_step(struct member *self)
{
    if (self->handover.stage == HANDOVER_OFFERING) {
        step_offer(self);
    } else if (self->handover.stage == HANDOVER_TRANSFERRING) {
        step_transfer(self);
    }
    return self->handover.stage == HANDOVER_OFFERING ? self->handover.deadline_us : abdicate(self);
}
