/*
 * Moves mastership on request. The member that was asked passes the request to the leader, and
 * learns of success from its own replica. The leader lets its master finish, has it send HANDOVER,
 * and once the heir has accepted that on the wire, moves Raft's leadership.
 */
#include <stdio.h>

#include "base/log.h"
#include "member/state.h"

enum {
    /* For a round to end, which on the largest fabrics can be a whole bring-up. */
    DRAIN_MS = 20000,
    REQUEST_MS = 25000,
    /* The request may be lost, or its leader may go. */
    REPEAT_MS = 250,
    /* A leader that cannot be master tries to pass that on this often. */
    ABDICATE_MS = 1000,
};

static void finish_request(struct member *self, const char *error)
{
    struct handover_request request = self->request;
    self->request.done = NULL;
    if (request.done != NULL) {
        request.done(request.arg, error);
    }
}

void handover_close(struct member *self)
{
    finish_request(self, "this member is shutting down");
}

static int find_member(const struct member *self, const char *name)
{
    int member = name != NULL ? peers_find(member_peers(self), name) : CLUSTER_NOBODY;
    return member != CLUSTER_NOBODY && member_is_listed(self, member) ? member : CLUSTER_NOBODY;
}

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

static void send_request(struct member *self, int leader)
{
    struct handover_request *request = &self->request;
    request->due_us = member_now_us(self) + REPEAT_MS * US_PER_MS;
    gossip_tell(self, leader,
                json_pack("{s:s, s:s, s:I}", "type", "handover", "heir",
                          member_name(self, request->heir), "id", (json_int_t)request->id));
}

void member_hand_over(struct member *self, const char *heir, member_handover_fn *done, void *arg)
{
    int member = heir != NULL ? find_member(self, heir) : fittest_member(self);
    int leader = cluster_state(self->cluster).leader;
    struct error error = {""};
    if (member == CLUSTER_NOBODY && heir != NULL) {
        error_format(&error, "no member is called \"%.64s\"", heir);
    } else if (member == CLUSTER_NOBODY) {
        error_format(&error, "no other member is fit to be master");
    } else if (self->request.done != NULL) {
        error_format(&error, "another handover is under way");
    } else if (leader == CLUSTER_NOBODY) {
        error_format(&error, "the cluster has no leader: is a majority of its members running?");
    }
    if (error.text[0] != '\0') {
        done(arg, error.text);
        return;
    }
    uint64_t now_us = member_now_us(self);
    self->request =
        (struct handover_request){done, arg, member, now_us, 0, now_us + REQUEST_MS * US_PER_MS};
    send_request(self, leader);
}

void handover_hear_refusal(struct member *self, int leader, json_t *message)
{
    const char *reason = json_string_value(json_object_get(message, "reason"));
    (void)leader;
    if (reason != NULL &&
        (uint64_t)json_integer_value(json_object_get(message, "id")) == self->request.id) {
        finish_request(self, reason);
    }
}

static void refuse(struct member *self, const struct handover *handover, const char *reason)
{
    struct error error;
    error_format(&error, "cannot hand over to %s: %s", member_name(self, handover->heir), reason);
    log_warn("member", "%s", error.text);
    gossip_tell(self, handover->asker,
                json_pack("{s:s, s:I, s:s}", "type", "handover_refused", "id",
                          (json_int_t)handover->id, "reason", error.text));
}

void handover_hear_request(struct member *self, int asker, json_t *message)
{
    struct handover handover = {
        .stage = HANDOVER_OFFERING,
        .heir = find_member(self, json_string_value(json_object_get(message, "heir"))),
        .asker = asker,
        .id = json_integer_value(json_object_get(message, "id")),
        .deadline_us = member_now_us(self) + DRAIN_MS * US_PER_MS,
    };
    if (handover.heir == CLUSTER_NOBODY ||
        (handover.asker == self->handover.asker && handover.id == self->handover.id)) {
        return;
    }
    struct report heir = gossip_report(self, handover.heir);
    if (self->handover.stage != HANDOVER_IDLE) {
        refuse(self, &handover, "another handover is under way");
    } else if (sm_status(self->sm).stage != SM_MASTER || self->role != ROLE_LEADER) {
        refuse(self, &handover, "no member is master just now");
    } else if (heir.heard_us == 0) {
        refuse(self, &handover, "it is not running, or the master cannot reach it");
    } else if (handover.heir != member_self(self) && !gossip_is_fit(self, handover.heir)) {
        refuse(self, &handover, heir.disk_full ? "its disk is full" : "it is still catching up");
    } else if (handover.heir != member_self(self)) {
        log_info("member", "handing over to %s, as asked through %s",
                 member_name(self, handover.heir), member_name(self, asker));
        self->handover = handover;
        sm_hand_over(self->sm, heir.info.guid);
    }
}

static void fail_handover(struct member *self, const char *reason)
{
    self->handover.stage = HANDOVER_IDLE;
    sm_cancel_handover(self->sm);
    refuse(self, &self->handover, reason);
    self->handover.id = 0; /* If the refusal is lost, the request is taken up again. */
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
    if (heir != CLUSTER_NOBODY && now_us >= self->abdicate_after_us) {
        log_info("member", "passing leadership to %s", member_name(self, heir));
        self->abdicate_after_us = now_us + ABDICATE_MS * US_PER_MS;
        cluster_transfer(self->cluster, heir);
    }
    return self->abdicate_after_us > now_us ? self->abdicate_after_us : NEVER;
}

static uint64_t step_request(struct member *self)
{
    const struct fabric_master *master = fabric_master(member_state(self));
    struct cluster_state state = cluster_state(self->cluster);
    int heir = self->request.heir;
    if (self->request.done == NULL) {
        return NEVER;
    }
    if (master != NULL && master->finished && master->term == state.term && state.leader == heir) {
        finish_request(self, NULL);
    } else if (member_now_us(self) >= self->request.deadline_us) {
        finish_request(self, "the handover has not finished in time: see the status");
    } else if (state.leader == CLUSTER_NOBODY || state.leader == heir) {
        return self->request.deadline_us;
    } else if (member_now_us(self) >= self->request.due_us) {
        send_request(self, state.leader);
    }
    return self->request.done != NULL ? self->request.due_us : NEVER;
}

uint64_t handover_step(struct member *self)
{
    if (self->handover.stage == HANDOVER_OFFERING) {
        step_offer(self);
    } else if (self->handover.stage == HANDOVER_TRANSFERRING) {
        step_transfer(self);
    }
    uint64_t due_us =
        self->handover.stage == HANDOVER_OFFERING ? self->handover.deadline_us : abdicate(self);
    uint64_t request_us = step_request(self);
    return MIN(due_us, request_us);
}
