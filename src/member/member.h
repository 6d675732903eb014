/*
 * One whole member of the cluster: its Raft, its replica, its manager and its administrator, wired
 * together. It does no I/O but SQLite's, so that several can run in one simulated process.
 * Everything is called on the loop.
 */
#ifndef QSM_MEMBER_MEMBER_H
#define QSM_MEMBER_MEMBER_H

#include "command/command.h"
#include "raft/cluster.h"
#include "sm/sm.h"

struct member;

struct member_config {
    struct cluster_config cluster;
    const char *database;
    uint64_t port_guid;
    int priority, lmc, max_smps; /* See struct sm_config. */
    uint64_t sa_key;             /* With 'link_lifetime', see struct sa_io. */
    uint8_t link_lifetime;
    uint64_t m_key; /* One more M_Key to try on ports that do not answer, or zero. */
    /* Becomes the state, if the cluster has never had one. May be NULL. Borrowed for the member's
     * life. */
    const struct fabric *restore;
    const char *history;    /* The file for the counters' past, or NULL. Borrowed likewise. */
    const char *http, *api; /* Those settings, for the other members to show. Likewise. */
};

/* Copied by member_new(); what it points to is borrowed for the member's life. */
struct member_io {
    const struct runtime *runtime;
    struct raft_io *raft;
    void *ctx;
    /* 'guid' is the node that the packet concerns, or zero. */
    void (*send)(void *ctx, const struct mad_packet *packet, uint64_t guid);
    /* Sends a small message to another member, which may never get it. Those with a body, whose
     * bytes it may take, have a connection of their own, so that no other waits behind them. */
    void (*tell)(void *ctx, int member, const void *bytes, size_t size, struct buffer *body);
    /* Adds to the status what only the process knows. May be NULL. */
    void (*add_status)(void *ctx, json_t *status);
};

/* What must be set aside before the member can run again. */
enum member_damage {
    MEMBER_INTACT,
    MEMBER_DAMAGED_DATABASE = 1,
    MEMBER_DAMAGED_LOG = 2,
    /* Snapshots are made from the replica, so the log cannot be trusted either. */
    MEMBER_ODD_REPLICA = MEMBER_DAMAGED_DATABASE | MEMBER_DAMAGED_LOG,
};

/* After a failure, work may still have to come back from the runtime. */
int member_new(const struct member_config *config, const struct member_io *io,
               struct member **result, struct error *error);

/* The damage behind a result of member_new(). */
enum member_damage member_damage_at_start(int rc);

/* Stops sending at once, frees the member once its work has come back, and then calls 'closed'. */
void member_close(struct member *self, runtime_fn *closed, void *arg);

/* Call after every turn of the loop. Returns when to call at the latest, or NEVER. */
uint64_t member_step(struct member *self);

/* Why the member cannot go on, or NULL. */
const char *member_failure(const struct member *self);
/* The damage behind that. */
enum member_damage member_damage(const struct member *self);

/* 'note' raises an alarm about files that were set aside, unless it is empty, and is borrowed until
 * the next call. Without 'may_rebuild', a replica that differs is only an alarm. */
void member_set_recovery(struct member *self, const char *note, bool may_rebuild);

/* Whether the member is no longer a member, and should be closed. */
bool member_is_removed(const struct member *self);

void member_receive(struct member *self, const struct mad_packet *packet);
/* Takes what another member's 'tell' sent. */
void member_hear(struct member *self, int member, const uint8_t *bytes, size_t size,
                 struct buffer *body);

/* The committed state, or a degraded master's provisional one. The pointer stays the same for the
 * member's life. */
const struct fabric *member_state(const struct member *self);
/* Whether any member is master, and has a link. */
bool member_has_master(const struct member *self);
struct sm_status member_sm_status(const struct member *self);
struct cluster_state member_cluster_state(const struct member *self);
struct cluster_timers member_timers(const struct member *self);
/* See cluster_excuse_pause() and cluster_part(). */
void member_excuse_pause(struct member *self);
uint64_t member_part(struct member *self);

/* The status, less what follows from the state (view/reports.h). It walks nothing large. */
json_t *member_status(const struct member *self);
/* What keeps this member from being ready to be master, or NULL. */
const char *member_lack(const struct member *self);
/* The name of the best member to hand over to, or NULL. */
const char *member_fittest_heir(const struct member *self);

/* It may take the answer's buffers. */
typedef void member_call_fn(void *arg, struct command_answer *answer);

/* Runs the command that 'request' names. 'done' is called once, perhaps before this returns. Nobody
 * may change the request meanwhile. */
void member_call(struct member *self, json_t *request, const struct caller *caller,
                 member_call_fn *done, void *arg);

/* Gives the order called 'name' its handler, which gets no state but the member's own. */
typedef int member_order_fn(void *ctx, struct command_run *run);
void member_take_order(struct member *self, const char *name, member_order_fn *run, void *ctx);

#endif
