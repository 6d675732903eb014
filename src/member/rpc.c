#include "member/rpc.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "member/state.h"

enum {
    INQUIRY_MS = 250,
    REPEAT_MS = 50,
    /* So that two requests which move the leader cannot chase each other for ever. */
    MAX_TERMS = 4,
};

struct rpc_asking {
    struct rpc_asking *prev, *next;
    struct rpc_call call;
    int asked; /* Who has it, or CLUSTER_NOBODY. */
    unsigned n_sent, n_terms;
    uint64_t id, term, due_us;
};

/* What we send ourselves waits for the next step, so that no caller is entered twice. */
struct rpc_frame {
    struct rpc_frame *prev, *next;
    json_t *head;
    struct buffer body;
};

/* Takes the reference to 'head', and the bytes of 'body', which may be NULL. */
static void send_frame(struct member *self, int to, json_t *head, struct buffer *body)
{
    struct rpc_frame frame = {.head = head};
    if (body != NULL) {
        frame.body = *body;
        *body = (struct buffer){0};
    }
    if (to == member_self(self)) {
        struct rpc_frame *copy = xmemdup(&frame, sizeof(frame));
        DL_APPEND(self->rpc.to_self, copy);
        return;
    }
    struct buffer text = {0};
    json_put(&text, head);
    self->io.tell(self->io.ctx, to, text.bytes, text.size, &frame.body);
    buffer_close(&frame.body);
    buffer_close(&text);
    json_decref(head);
}

static json_t *head_of(const char *kind, uint64_t id)
{
    return json_pack("{s:s, s:I}", "rpc", kind, "id", (json_int_t)id);
}

void rpc_cancel(struct member *self, struct rpc_asking *asking)
{
    DL_DELETE(self->rpc.asking, asking);
    buffer_close(&asking->call.body);
    free(asking);
}

static void finish(struct member *self, struct rpc_asking *asking, int rc, const char *error,
                   struct buffer *body)
{
    struct rpc_call call = asking->call;
    rpc_cancel(self, asking);
    call.done(call.arg, rc, error, body);
}

static void fail(struct member *self, struct rpc_asking *asking, const char *why)
{
    struct error error;
    error_format(&error, "%s%s", why,
                 asking->n_sent > 0 ? COMMAND_OUTCOME_UNKNOWN : ", and nothing was done");
    finish(self, asking, -EIO, error.text, &(struct buffer){0});
}

static void send_request(struct member *self, struct rpc_asking *asking, int to)
{
    const char *release = self->reports[to].version;
    if (*release != '\0' && strcmp(release, QSM_VERSION) != 0) {
        struct error error;
        error_format(&error,
                     "member %s runs release %s, and this one " QSM_VERSION
                     ": give the command there, or finish the upgrade",
                     member_name(self, to), release);
        finish(self, asking, -EPROTONOSUPPORT, error.text, &(struct buffer){0});
        return;
    }
    struct buffer copy = {0};
    json_t *head = head_of("request", asking->id);
    json_object_update_new(head, json_pack("{s:i, s:b}", "service", asking->call.service, "repeat",
                                           asking->n_sent++ > 0));
    if (asking->call.may_repeat) {
        buffer_put(&copy, asking->call.body.bytes, asking->call.body.size);
    }
    asking->asked = to;
    asking->n_terms += asking->term != cluster_state(self->cluster).term;
    asking->term = cluster_state(self->cluster).term;
    asking->due_us = member_now_us(self) + INQUIRY_MS * US_PER_MS;
    send_frame(self, to, head, asking->call.may_repeat ? &copy : &asking->call.body);
}

struct rpc_asking *rpc_ask(struct member *self, const struct rpc_call *call)
{
    struct rpc_asking *asking = xcalloc(1, sizeof(*asking));
    /* From the clock, so that it differs from those of an earlier process. */
    self->rpc.last_id = MAX(self->rpc.last_id + 1, member_now_us(self));
    *asking = (struct rpc_asking){.call = *call, .asked = CLUSTER_NOBODY, .id = self->rpc.last_id};
    DL_APPEND(self->rpc.asking, asking);
    return asking;
}

void rpc_reply(struct member *self, struct rpc_request *request, int rc, const char *error,
               struct buffer *body)
{
    json_t *head = head_of("reply", request->id);
    json_object_update_new(
        head, json_pack("{s:i, s:o}", "rc", rc, "error", json_of_plain(rc < 0 ? error : "")));
    send_frame(self, request->from, head, body);
    DL_DELETE(self->rpc.serving, request);
    buffer_close(&request->body);
    free(request);
}

static bool is_serving(const struct member *self, int from, uint64_t id)
{
    const struct rpc_request *request;
    DL_FOREACH (self->rpc.serving, request) {
        if (request->from == from && request->id == id) {
            break;
        }
    }
    return request != NULL;
}

static void hear_request(struct member *self, int from, const json_t *head, struct buffer *body)
{
    uint64_t service = json_integer_at(head, "service");
    struct rpc_request *request = xcalloc(1, sizeof(*request));
    *request = (struct rpc_request){.from = from,
                                    .id = json_integer_at(head, "id"),
                                    .is_repeat = json_true_at(head, "repeat"),
                                    .body = *body};
    *body = (struct buffer){0};
    DL_APPEND(self->rpc.serving, request);
    if (service < RPC_SERVICES) {
        self->rpc.serve[service](self, request);
    } else {
        rpc_reply(self, request, -ENOSYS, "the other member has no such service", NULL);
    }
}

static void hear_outcome(struct member *self, struct rpc_asking *asking, const json_t *head,
                         struct buffer *body)
{
    bool is_lost = strcmp(json_text_at(head, "rpc"), "lost") == 0;
    int rc = (int)json_integer_at(head, "rc");
    if (asking->call.may_repeat && (is_lost || rc == -EAGAIN)) {
        asking->asked = CLUSTER_NOBODY;
        asking->due_us = member_now_us(self) + REPEAT_MS * US_PER_MS;
    } else if (is_lost) {
        fail(self, asking, "the link to the leader broke");
    } else {
        finish(self, asking, MIN(rc, 0), json_text_at(head, "error"), body);
    }
}

void rpc_hear(struct member *self, int from, const json_t *head, struct buffer *body)
{
    const char *kind = json_text_at(head, "rpc");
    uint64_t id = json_integer_at(head, "id");
    struct rpc_asking *asking;
    DL_SEARCH_SCALAR(self->rpc.asking, asking, id, id);
    if (strcmp(kind, "request") == 0 || strcmp(kind, "inquiry") == 0) {
        if (is_serving(self, from, id)) {
            return;
        }
        if (strcmp(kind, "request") == 0) {
            hear_request(self, from, head, body);
        } else {
            send_frame(self, from, head_of("lost", id), NULL);
        }
    } else if (asking != NULL && asking->asked == from) {
        hear_outcome(self, asking, head, body);
    }
}

/* Returns whether the request may have ended, and others with it. */
static bool step_asking(struct member *self, struct rpc_asking *asking)
{
    struct cluster_state cluster = cluster_state(self->cluster);
    bool follows = asking->call.to == RPC_LEADER;
    int to = follows ? cluster.leader : asking->call.to;
    bool has_moved =
        follows && asking->asked != CLUSTER_NOBODY &&
        (to != asking->asked || (cluster.term != asking->term && !asking->call.may_repeat));
    bool is_new_term = cluster.term != asking->term;
    uint64_t now_us = member_now_us(self);
    if (now_us >= asking->call.deadline_us) {
        fail(self, asking, follows ? "the leader has not answered" : "the member has not answered");
    } else if (has_moved && !asking->call.may_repeat) {
        fail(self, asking, "the leader has changed");
    } else if (follows && is_new_term && asking->n_terms == MAX_TERMS) {
        fail(self, asking, "the leader keeps changing");
    } else if (to != CLUSTER_NOBODY && (has_moved || (asking->asked == CLUSTER_NOBODY &&
                                                      (is_new_term || now_us >= asking->due_us)))) {
        send_request(self, asking, to);
    } else {
        if (now_us >= asking->due_us) {
            asking->due_us = now_us + (to != CLUSTER_NOBODY ? INQUIRY_MS : REPEAT_MS) * US_PER_MS;
            if (asking->asked != CLUSTER_NOBODY) {
                send_frame(self, asking->asked, head_of("inquiry", asking->id), NULL);
            }
        }
        return false;
    }
    return true;
}

static void free_frame(struct rpc_frame *frame)
{
    json_decref(frame->head);
    buffer_close(&frame->body);
    free(frame);
}

void rpc_step(struct member *self)
{
    for (struct rpc_asking *asking = self->rpc.asking; asking != NULL;) {
        asking = step_asking(self, asking) ? self->rpc.asking : asking->next;
    }
    for (struct rpc_frame *frame; (frame = self->rpc.to_self) != NULL; free_frame(frame)) {
        DL_DELETE(self->rpc.to_self, frame);
        rpc_hear(self, member_self(self), frame->head, &frame->body);
    }
}

uint64_t rpc_due_us(const struct member *self)
{
    uint64_t due_us = self->rpc.to_self != NULL ? 0 : NEVER;
    const struct rpc_asking *asking;
    DL_FOREACH (self->rpc.asking, asking) {
        due_us = MIN(due_us, MIN(asking->due_us, asking->call.deadline_us));
    }
    return due_us;
}

void rpc_close(struct member *self)
{
    for (struct rpc_frame *frame; (frame = self->rpc.to_self) != NULL; free_frame(frame)) {
        DL_DELETE(self->rpc.to_self, frame);
    }
}
