/*
 * Moves mastership on request. The member that was asked passes the request to the leader, and
 * learns of success from its own replica. The leader lets its master finish, has it send HANDOVER,
 * and once the heir has accepted that on the wire, moves Raft's leadership.
 */
#include <stdio.h>

#include "base/log.h"
#include "daemon/node_state.h"

enum {
    /* For a round to end, which on the largest fabrics can be a whole bring-up. */
    DRAIN_MS = 20000,
    REQUEST_MS = 25000,
    /* The request may be lost, or its leader may go. */
    REPEAT_MS = 250,
    /* A leader that cannot be master tries to pass that on this often. */
    ABDICATE_MS = 1000,
};

static void finish_request(struct node *node, const char *error)
{
    struct handover_request request = node->request;
    node->request.done = NULL;
    if (request.done != NULL) {
        request.done(request.arg, error);
    }
}

void handover_close(struct node *node)
{
    finish_request(node, "this node is shutting down");
}

static int find_member(const struct node *node, const char *name)
{
    int member = name != NULL ? peers_find(node_peers(node), name) : CLUSTER_NOBODY;
    return member != CLUSTER_NOBODY && node_is_member(node, member) ? member : CLUSTER_NOBODY;
}

/* The member with a link that is furthest into the log, other than us. */
static int fittest_member(const struct node *node)
{
    int best = CLUSTER_NOBODY;
    for (int i = 0; i < node_peers(node)->count; i++) {
        struct report report = gossip_report(node, i);
        if (i != node_self(node) && report.link_up && gossip_is_fit(node, i) &&
            (report.info.state != MAD_SM_NOT_ACTIVE ||
             fabric_orders(&node->view)->stance != FABRIC_COMPETING) &&
            (best == CLUSTER_NOBODY || report.applied_index > node->reports[best].applied_index)) {
            best = i;
        }
    }
    return best;
}

static void send_request(struct node *node, int leader)
{
    struct handover_request *request = &node->request;
    request->due_us = node_now_us(node) + REPEAT_MS * US_PER_MS;
    gossip_tell(node, leader,
                json_pack("{s:s, s:s, s:I}", "type", "handover", "heir",
                          node_name(node, request->heir), "id", (json_int_t)request->id));
}

void node_hand_over(struct node *node, const char *heir, node_handover_fn *done, void *arg)
{
    int member = heir != NULL ? find_member(node, heir) : fittest_member(node);
    int leader = cluster_state(node->cluster).leader;
    struct error error = {""};
    if (member == CLUSTER_NOBODY && heir != NULL) {
        error_format(&error, "no member is called \"%.64s\"", heir);
    } else if (member == CLUSTER_NOBODY) {
        error_format(&error, "no other member is fit to be master");
    } else if (node->request.done != NULL) {
        error_format(&error, "another handover is under way");
    } else if (leader == CLUSTER_NOBODY) {
        error_format(&error, "the cluster has no leader: is a majority of its members running?");
    }
    if (error.text[0] != '\0') {
        done(arg, error.text);
        return;
    }
    uint64_t now_us = node_now_us(node);
    node->request =
        (struct handover_request){done, arg, member, now_us, 0, now_us + REQUEST_MS * US_PER_MS};
    send_request(node, leader);
}

void handover_hear_refusal(struct node *node, int leader, json_t *message)
{
    const char *reason = json_string_value(json_object_get(message, "reason"));
    (void)leader;
    if (reason != NULL &&
        (uint64_t)json_integer_value(json_object_get(message, "id")) == node->request.id) {
        finish_request(node, reason);
    }
}

static void refuse(struct node *node, const struct handover_duty *duty, const char *reason)
{
    struct error error;
    error_format(&error, "cannot hand over to %s: %s", node_name(node, duty->heir), reason);
    log_warn("node", "%s", error.text);
    gossip_tell(node, duty->asker,
                json_pack("{s:s, s:I, s:s}", "type", "handover_refused", "id", (json_int_t)duty->id,
                          "reason", error.text));
}

void handover_hear_request(struct node *node, int asker, json_t *message)
{
    struct handover_duty duty = {
        .stage = DUTY_OFFERING,
        .heir = find_member(node, json_string_value(json_object_get(message, "heir"))),
        .asker = asker,
        .id = json_integer_value(json_object_get(message, "id")),
        .deadline_us = node_now_us(node) + DRAIN_MS * US_PER_MS,
    };
    if (duty.heir == CLUSTER_NOBODY ||
        (duty.asker == node->duty.asker && duty.id == node->duty.id)) {
        return;
    }
    struct report heir = gossip_report(node, duty.heir);
    if (node->duty.stage != DUTY_NONE) {
        refuse(node, &duty, "another handover is under way");
    } else if (sm_status(node->sm).stage != SM_MASTER || node->office != OFFICE_LEADER) {
        refuse(node, &duty, "no member is master just now");
    } else if (heir.heard_us == 0) {
        refuse(node, &duty, "it is not running, or the master cannot reach it");
    } else if (duty.heir != node_self(node) && !gossip_is_fit(node, duty.heir)) {
        refuse(node, &duty, heir.disk_full ? "its disk is full" : "it is still catching up");
    } else if (duty.heir != node_self(node)) {
        log_info("node", "handing over to %s, as asked through %s", node_name(node, duty.heir),
                 node_name(node, asker));
        node->duty = duty;
        sm_hand_over(node->sm, heir.info.guid);
    }
}

static void fail_duty(struct node *node, const char *reason)
{
    node->duty.stage = DUTY_NONE;
    sm_cancel_handover(node->sm);
    refuse(node, &node->duty, reason);
    node->duty.id = 0; /* If the refusal is lost, the request is taken up again. */
}

static void step_offer(struct node *node)
{
    enum sm_handover offer = sm_status(node->sm).handover;
    if (offer == SM_HANDOVER_NONE) {
        fail_duty(node, "the master lost its office meanwhile");
    } else if (offer == SM_HANDOVER_FAILED) {
        fail_duty(node, "it does not accept HANDOVER on the fabric: is its port linked?");
    } else if (node_now_us(node) >= node->duty.deadline_us) {
        fail_duty(node, "the master is too busy");
    } else if (offer == SM_HANDOVER_ACCEPTED) {
        node->duty.stage = DUTY_TRANSFERRING;
        if (cluster_transfer(node->cluster, node->duty.heir) < 0) {
            fail_duty(node, "the master lost its office meanwhile");
        }
    }
}

static void step_transfer(struct node *node)
{
    struct cluster_state state = cluster_state(node->cluster);
    if (state.leader == node->duty.heir) {
        node->duty.stage = DUTY_NONE;
    } else if (!state.transferring && state.leader != CLUSTER_NOBODY) {
        fail_duty(node, "it did not win the election");
    }
}

/* A degraded master that sees far more of a split fabric than we do, or CLUSTER_NOBODY. */
static int better_placed_member(const struct node *node)
{
    for (int i = 0; i < node_peers(node)->count; i++) {
        struct report report = gossip_report(node, i);
        if (report.degraded && report.n_nodes > 2 * table_count(node->view.nodes)) {
            return i;
        }
    }
    return CLUSTER_NOBODY;
}

static uint64_t abdicate(struct node *node)
{
    uint64_t now_us = node_now_us(node);
    if (node->office != OFFICE_LEADER) {
        return NEVER;
    }
    struct sm_status status = sm_status(node->sm);
    bool is_unfit = status.stage == SM_UNFIT || gossip_report(node, node_self(node)).disk_full ||
                    node->odd_index != 0 || now_us < node->give_way_until_us;
    int heir = is_unfit         ? fittest_member(node)
               : status.settled ? better_placed_member(node)
                                : CLUSTER_NOBODY;
    if (heir != CLUSTER_NOBODY && now_us >= node->abdicate_after_us) {
        log_info("node", "passing leadership to %s", node_name(node, heir));
        node->abdicate_after_us = now_us + ABDICATE_MS * US_PER_MS;
        cluster_transfer(node->cluster, heir);
    }
    return node->abdicate_after_us > now_us ? node->abdicate_after_us : NEVER;
}

static uint64_t step_request(struct node *node)
{
    const struct fabric_master *master = fabric_master(node_state(node));
    struct cluster_state state = cluster_state(node->cluster);
    int heir = node->request.heir;
    if (node->request.done == NULL) {
        return NEVER;
    }
    if (master != NULL && master->finished && master->term == state.term && state.leader == heir) {
        finish_request(node, NULL);
    } else if (node_now_us(node) >= node->request.deadline_us) {
        finish_request(node, "the handover has not finished in time: see the status");
    } else if (state.leader == CLUSTER_NOBODY || state.leader == heir) {
        return node->request.deadline_us;
    } else if (node_now_us(node) >= node->request.due_us) {
        send_request(node, state.leader);
    }
    return node->request.done != NULL ? node->request.due_us : NEVER;
}

uint64_t handover_step(struct node *node)
{
    if (node->duty.stage == DUTY_OFFERING) {
        step_offer(node);
    } else if (node->duty.stage == DUTY_TRANSFERRING) {
        step_transfer(node);
    }
    uint64_t duty_us = node->duty.stage == DUTY_OFFERING ? node->duty.deadline_us : abdicate(node);
    uint64_t request_us = step_request(node);
    return MIN(duty_us, request_us);
}
