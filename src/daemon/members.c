/*
 * Changes the members on request. The member that was asked repeats the request to whoever leads,
 * until it is answered. Asking twice does no harm, so a change of leader in between does none.
 */
#include <errno.h>
#include <stdio.h>

#include "base/log.h"
#include "daemon/node_state.h"

enum { REPEAT_MS = 50, REQUEST_MS = 15000, GIVE_WAY_MS = 500 };

static void finish_request(struct node *node, const char *error)
{
    struct member_request request = node->member_request;
    node->member_request = (struct member_request){0};
    json_decref(request.message);
    if (request.done != NULL) {
        request.done(request.arg, error);
    }
}

void members_close(struct node *node)
{
    finish_request(node, "this node is shutting down: see the status for the outcome");
}

static int check_request(const struct node *node, enum node_member_change change, const char *text,
                         struct error *error)
{
    struct peer peer;
    int member = peers_find(node_peers(node), text);
    if (change != NODE_REMOVE_MEMBER && peers_parse_one(text, &peer, error) < 0) {
        return -EINVAL;
    }
    if (change == NODE_REMOVE_MEMBER &&
        (member == CLUSTER_NOBODY || !node_is_member(node, member))) {
        return error_set(error, -ENOENT, "no member is called \"%.64s\"", text);
    }
    if (node->member_request.done != NULL) {
        return error_set(error, -EBUSY, "another change of members is under way");
    }
    if (cluster_state(node->cluster).leader == CLUSTER_NOBODY) {
        return error_set(error, -EPERM, "the cluster has no quorum, so nothing can be changed");
    }
    return 0;
}

void node_change_members(struct node *node, enum node_member_change change, const char *text,
                         node_handover_fn *done, void *arg)
{
    struct error error;
    if (check_request(node, change, text, &error) < 0) {
        done(arg, error.text);
        return;
    }
    uint64_t now_us = node_now_us(node);
    node->member_request = (struct member_request){
        .done = done,
        .arg = arg,
        .message = json_pack("{s:s, s:I, s:i, s:s}", "type", "member", "id", (json_int_t)now_us,
                             "change", change, "member", text),
        .id = now_us,
        .removes_us =
            change == NODE_REMOVE_MEMBER && peers_find(node_peers(node), text) == node_self(node),
        .deadline_us = now_us + REQUEST_MS * US_PER_MS,
    };
}

static int try_change(struct node *node, int change, const char *text, struct error *error)
{
    struct peer peer;
    if (change == NODE_REMOVE_MEMBER) {
        return cluster_remove(node->cluster, text, error);
    }
    if (peers_parse_one(text, &peer, error) < 0) {
        return -EINVAL;
    }
    return (change == NODE_ADD_MEMBER ? cluster_add : cluster_move)(node->cluster, &peer, error);
}

void members_hear_request(struct node *node, int asker, json_t *message)
{
    json_int_t id;
    int change;
    const char *text;
    struct error error;
    if (json_unpack(message, "{s:I, s:i, s:s}", "id", &id, "change", &change, "member", &text) <
        0) {
        return;
    }
    int rc = try_change(node, change, text, &error);
    if (rc == -EINPROGRESS) {
        node->give_way_until_us = node_now_us(node) + GIVE_WAY_MS * US_PER_MS;
    } else if (rc != -EAGAIN) {
        gossip_tell(node, asker,
                    json_pack("{s:s, s:I, s:s*}", "type", "member_outcome", "id", id, "error",
                              rc < 0 ? error.text : NULL));
    }
}

void members_hear_outcome(struct node *node, int leader, json_t *message)
{
    (void)leader;
    if ((uint64_t)json_integer_value(json_object_get(message, "id")) == node->member_request.id) {
        finish_request(node, json_string_value(json_object_get(message, "error")));
    }
}

/* The log does not reach a member that it has removed, so the leader tells it. */
void members_dismiss(struct node *node, int outsider)
{
    struct cluster_state state = cluster_state(node->cluster);
    if (state.leading && state.members_settled) {
        gossip_tell(node, outsider,
                    json_pack("{s:s, s:I}", "type", "removed", "term", (json_int_t)state.term));
    }
}

void members_hear_removal(struct node *node, int leader, json_t *message)
{
    uint64_t term = json_integer_value(json_object_get(message, "term"));
    if (!node->removed && term >= cluster_state(node->cluster).term) {
        log_warn("node", "%s says that we have been removed from the cluster",
                 node_name(node, leader));
        node->removed = true;
        if (node->member_request.removes_us) {
            finish_request(node, NULL);
        }
    }
}

/* The manager keeps each member's port a full member of the default partition, and takes it for no
 * rival. One name is taken from it at a time. */
static void forget_ports(struct node *node)
{
    struct cluster_state state = cluster_state(node->cluster);
    if (state.joining || state.leader == CLUSTER_NOBODY || !state.members_settled) {
        return;
    }
    TABLE_FOREACH (struct fabric_member, port, node->view.members) {
        int member = peers_find(node_peers(node), port->name);
        if (member == CLUSTER_NOBODY || !node_is_member(node, member)) {
            sm_set_member(node->sm, port->name, 0);
            return;
        }
    }
}

uint64_t members_step(struct node *node)
{
    struct member_request *request = &node->member_request;
    int leader = cluster_state(node->cluster).leader;
    uint64_t now_us = node_now_us(node);
    forget_ports(node);
    if (request->done != NULL && now_us >= request->deadline_us) {
        finish_request(node, "the change has not committed in time: see the status");
    } else if (request->done != NULL && now_us >= request->due_us) {
        request->due_us = now_us + REPEAT_MS * US_PER_MS;
        if (leader != CLUSTER_NOBODY) {
            gossip_tell(node, leader, json_incref(request->message));
        }
    }
    return request->done != NULL ? request->due_us : NEVER;
}
