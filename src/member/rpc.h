/*
 * One request to another member, and its reply. It is the only way in which members ask each other.
 *
 * Frames arrive in order or not at all. While a reply is due, the asker inquires now and then, and
 * so learns if a broken link has lost either. A request that may be repeated is then sent again,
 * and follows the leader. Any other ends with an error that says that its outcome is unknown.
 */
#ifndef QSM_MEMBER_RPC_H
#define QSM_MEMBER_RPC_H

#include "base/error.h"
#include "base/json.h"

enum { RPC_LEADER = -2 };
enum rpc_service { RPC_EDIT, RPC_ORDER, RPC_MERGE, RPC_SERVICES };

struct member;

/* 'error' is borrowed, and says why if 'rc' is negative. The callee may take the bytes of 'body'.
 */
typedef void rpc_done_fn(void *arg, int rc, const char *error, struct buffer *body);

struct rpc_call {
    enum rpc_service service;
    int to; /* A member, which may be ourselves, or RPC_LEADER. */
    bool may_repeat;
    uint64_t deadline_us;
    struct buffer body; /* Taken. */
    rpc_done_fn *done;  /* Called once, and never from rpc_ask(). */
    void *arg;
};

/* Another member's request, until it is given to rpc_reply(). */
struct rpc_request {
    struct rpc_request *prev, *next;
    int from;
    uint64_t id;
    bool is_repeat;
    struct buffer body;
};

typedef void rpc_serve_fn(struct member *self, struct rpc_request *request);

/* Starts zeroed but for 'serve'. */
struct rpc {
    rpc_serve_fn *serve[RPC_SERVICES];
    struct rpc_asking *asking;
    struct rpc_request *serving;
    struct rpc_frame *to_self;
    uint64_t last_id;
};

struct rpc_asking *rpc_ask(struct member *self, const struct rpc_call *call);
/* Forgets the request, without calling its 'done'. */
void rpc_cancel(struct member *self, struct rpc_asking *asking);

/* Frees the request, and takes the bytes of 'body', which may be NULL. With -EAGAIN, a request that
 * may be repeated comes again soon, to whoever leads by then. */
void rpc_reply(struct member *self, struct rpc_request *request, int rc, const char *error,
               struct buffer *body);

/* Takes a frame from another member, and perhaps the bytes of 'body'. */
void rpc_hear(struct member *self, int from, const json_t *head, struct buffer *body);

void rpc_step(struct member *self);
/* When to call that again at the latest. */
uint64_t rpc_due_us(const struct member *self);
/* Call once every request has been cancelled or answered. */
void rpc_close(struct member *self);

#endif
