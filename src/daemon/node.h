/*
 * One whole member of the cluster: its Raft, its replica, its manager and its administrator, wired
 * together. It does no I/O but SQLite's, so that several can run in one simulated process.
 * Everything is called on the loop.
 */
#ifndef QSM_DAEMON_NODE_H
#define QSM_DAEMON_NODE_H

#include <jansson.h>

#include "fabric/fabric.h"
#include "raft/cluster.h"
#include "sm/sm.h"

struct node;

struct node_config {
    struct cluster_config cluster;
    const char *database;
    uint64_t port_guid;
    int priority, lmc; /* See struct sm_config. */
    uint64_t sa_key;   /* With 'link_lifetime', see struct sa_io. */
    uint8_t link_lifetime;
    uint64_t m_key; /* One more M_Key to try on ports that do not answer, or zero. */
    /* Becomes the state, if the cluster has never had one. May be NULL. Borrowed for the node's
     * life. */
    const struct fabric *restore;
};

/* Copied by node_new(); what it points to is borrowed for the node's life. */
struct node_io {
    const struct runtime *runtime;
    struct raft_io *raft;
    void *ctx;
    /* 'guid' is the node that the packet concerns, or zero. */
    void (*send)(void *ctx, const struct mad_packet *packet, uint64_t guid);
    /* Sends a small message to another member, which may never get it. */
    void (*tell)(void *ctx, int member, const void *bytes, size_t size);
};

/* What must be set aside before the node can run again. */
enum node_damage {
    NODE_INTACT,
    NODE_DAMAGED_DATABASE = 1,
    NODE_DAMAGED_LOG = 2,
    /* Snapshots are made from the replica, so the log cannot be trusted either. */
    NODE_ODD_REPLICA = NODE_DAMAGED_DATABASE | NODE_DAMAGED_LOG,
};

/* After a failure, work may still have to come back from the runtime. */
int node_new(const struct node_config *config, const struct node_io *io, struct node **result,
             struct error *error);

/* The damage behind a result of node_new(). */
enum node_damage node_damage_at_start(int rc);

/* Stops sending at once, frees the node once its work has come back, and then calls 'closed'. */
void node_close(struct node *node, runtime_fn *closed, void *arg);

/* Call after every turn of the loop. Returns when to call at the latest, or NEVER. */
uint64_t node_step(struct node *node);

/* Why the node cannot go on, or NULL. */
const char *node_failure(const struct node *node);
/* The damage behind that. */
enum node_damage node_damage(const struct node *node);

/* 'note' raises an alarm about files that were set aside, unless it is empty, and is borrowed until
 * the next call. Without 'may_rebuild', a replica that differs is only an alarm. */
void node_set_recovery(struct node *node, const char *note, bool may_rebuild);

/* Whether the node is no longer a member, and should be closed. */
bool node_is_removed(const struct node *node);

void node_receive(struct node *node, const struct mad_packet *packet);
/* Takes what another member's 'tell' sent. */
void node_hear(struct node *node, int member, const uint8_t *bytes, size_t size);

/* The committed state, or a degraded master's provisional one. The pointer stays the same for the
 * node's life. */
const struct fabric *node_state(const struct node *node);
struct sm_status node_sm_status(const struct node *node);
struct cluster_state node_cluster_state(const struct node *node);

/* What "qsmctl status" shows. */
json_t *node_status(const struct node *node);

/* Takes the reference to 'result', which is NULL if there is an 'error'. */
typedef void node_call_fn(void *arg, json_t *result, const char *error);

/* Runs the command (daemon/command.h) that 'request' names. 'done' is called once, perhaps before
 * this returns. Nobody may change the request meanwhile. */
void node_call(struct node *node, json_t *request, node_call_fn *done, void *arg);

/* 'error' is NULL once the heir is master and has finished its takeover. */
typedef void node_handover_fn(void *arg, const char *error);

/* Moves mastership to the member called 'heir', or with NULL from us to any fit member. Works
 * through any member. 'done' is called once, perhaps before this returns. */
void node_hand_over(struct node *node, const char *heir, node_handover_fn *done, void *arg);

enum node_member_change { NODE_ADD_MEMBER, NODE_MOVE_MEMBER, NODE_REMOVE_MEMBER };

/* 'text' is NAME=HOST:PORT, or for a removal the name. Works through any member. 'done' is called
 * once, perhaps before this returns, and without an error if the change has committed. */
void node_change_members(struct node *node, enum node_member_change change, const char *text,
                         node_handover_fn *done, void *arg);

#endif
