/*
 * Changes the members on request. The member that was asked repeats the request to whoever leads,
 * until it is answered. Asking twice does no harm, so a change of leader in between does none.
 */
#include <errno.h>
#include <stdio.h>

#include "base/log.h"
#include "member/state.h"

enum { REPEAT_MS = 50, REQUEST_MS = 15000, GIVE_WAY_MS = 500 };

static void finish_request(struct member *self, const char *error)
{
    struct member_request request = self->member_request;
    self->member_request = (struct member_request){0};
    json_decref(request.message);
    if (request.done != NULL) {
        request.done(request.arg, error);
    }
}

void membership_close(struct member *self)
{
    finish_request(self, "this member is shutting down: see the status for the outcome");
}

static int check_request(const struct member *self, enum member_change change, const char *text,
                         struct error *error)
{
    struct peer peer;
    int member = peers_find(member_peers(self), text);
    if (change != MEMBER_REMOVE && peers_parse_one(text, &peer, error) < 0) {
        return -EINVAL;
    }
    if (change == MEMBER_REMOVE && (member == CLUSTER_NOBODY || !member_is_listed(self, member))) {
        return error_set(error, -ENOENT, "no member is called \"%.64s\"", text);
    }
    if (self->member_request.done != NULL) {
        return error_set(error, -EBUSY, "another change of members is under way");
    }
    if (cluster_state(self->cluster).leader == CLUSTER_NOBODY) {
        return error_set(error, -EPERM, "the cluster has no quorum, so nothing can be changed");
    }
    return 0;
}

void member_change_members(struct member *self, enum member_change change, const char *text,
                           member_handover_fn *done, void *arg)
{
    struct error error;
    if (check_request(self, change, text, &error) < 0) {
        done(arg, error.text);
        return;
    }
    uint64_t now_us = member_now_us(self);
    self->member_request = (struct member_request){
        .done = done,
        .arg = arg,
        .message = json_pack("{s:s, s:I, s:i, s:s}", "type", "member", "id", (json_int_t)now_us,
                             "change", change, "member", text),
        .id = now_us,
        .removes_us =
            change == MEMBER_REMOVE && peers_find(member_peers(self), text) == member_self(self),
        .deadline_us = now_us + REQUEST_MS * US_PER_MS,
    };
}

static int try_change(struct member *self, int change, const char *text, struct error *error)
{
    struct peer peer;
    if (change == MEMBER_REMOVE) {
        return cluster_remove(self->cluster, text, error);
    }
    if (peers_parse_one(text, &peer, error) < 0) {
        return -EINVAL;
    }
    return (change == MEMBER_ADD ? cluster_add : cluster_move)(self->cluster, &peer, error);
}

void membership_hear_request(struct member *self, int asker, json_t *message)
{
    json_int_t id;
    int change;
    const char *text;
    struct error error;
    if (json_unpack(message, "{s:I, s:i, s:s}", "id", &id, "change", &change, "member", &text) <
        0) {
        return;
    }
    int rc = try_change(self, change, text, &error);
    if (rc == -EINPROGRESS) {
        self->give_way_until_us = member_now_us(self) + GIVE_WAY_MS * US_PER_MS;
    } else if (rc != -EAGAIN) {
        gossip_tell(self, asker,
                    json_pack("{s:s, s:I, s:s*}", "type", "member_outcome", "id", id, "error",
                              rc < 0 ? error.text : NULL));
    }
}

void membership_hear_outcome(struct member *self, int leader, json_t *message)
{
    (void)leader;
    if ((uint64_t)json_integer_value(json_object_get(message, "id")) == self->member_request.id) {
        finish_request(self, json_string_value(json_object_get(message, "error")));
    }
}

/* The log does not reach a member that it has removed, so the leader tells it. */
void membership_dismiss(struct member *self, int outsider)
{
    struct cluster_state state = cluster_state(self->cluster);
    if (state.leading && state.members_settled) {
        gossip_tell(self, outsider,
                    json_pack("{s:s, s:I}", "type", "removed", "term", (json_int_t)state.term));
    }
}

void membership_hear_removal(struct member *self, int leader, json_t *message)
{
    uint64_t term = json_integer_value(json_object_get(message, "term"));
    if (!self->removed && term >= cluster_state(self->cluster).term) {
        log_warn("member", "%s says that we have been removed from the cluster",
                 member_name(self, leader));
        self->removed = true;
        if (self->member_request.removes_us) {
            finish_request(self, NULL);
        }
    }
}

/* The manager keeps each member's port a full member of the default partition, and takes it for no
 * rival. One name is taken from it at a time. */
static void forget_ports(struct member *self)
{
    struct cluster_state state = cluster_state(self->cluster);
    if (state.joining || state.leader == CLUSTER_NOBODY || !state.members_settled) {
        return;
    }
    TABLE_FOREACH (struct fabric_member, port, self->view.members) {
        int member = peers_find(member_peers(self), port->name);
        if (member == CLUSTER_NOBODY || !member_is_listed(self, member)) {
            sm_set_member(self->sm, port->name, 0);
            return;
        }
    }
}

uint64_t membership_step(struct member *self)
{
    struct member_request *request = &self->member_request;
    int leader = cluster_state(self->cluster).leader;
    uint64_t now_us = member_now_us(self);
    forget_ports(self);
    if (request->done != NULL && now_us >= request->deadline_us) {
        finish_request(self, "the change has not committed in time: see the status");
    } else if (request->done != NULL && now_us >= request->due_us) {
        request->due_us = now_us + REPEAT_MS * US_PER_MS;
        if (leader != CLUSTER_NOBODY) {
            gossip_tell(self, leader, json_incref(request->message));
        }
    }
    return request->done != NULL ? request->due_us : NEVER;
}
