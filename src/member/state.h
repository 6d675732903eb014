/* What the parts of a member share. */
#ifndef QSM_MEMBER_STATE_H
#define QSM_MEMBER_STATE_H

#include "member/member.h"
#include "member/polling.h"
#include "member/proposer.h"
#include "member/rpc.h"
#include "member/stalls.h"
#include "member/standby.h"
#include "sa/sa.h"
#include "store/store.h"

enum { REPORT_MS = 500 }; /* The longest time between two of a member's reports. */
enum { TRAP_KINDS = 11 };

/* What a member last said of itself. */
struct report {
    uint64_t heard_us; /* Zero if it never has. */
    struct mad_sm_info info;
    bool link_up;
    bool degraded, was_degraded; /* It is a degraded master; it is one, or was until lately. */
    bool met_rival;              /* As such, it found that a foreign master had been at work, */
    bool found_unlocked;         /* or only that switches had lost their M_Keys. */
    bool has_backup;             /* It was given one to begin from. */
    uint64_t n_nodes;            /* In the fabric, as it sees it. */
    int format;                  /* The newest stored format that it reads. */
    char version[24];
    char http[64], api[64];                 /* Its settings of those names, or empty. */
    uint64_t lacked_quorum_ms, stood_in_ms; /* See struct quorum. */
    uint64_t applied_index;
    bool joining, rejoining; /* See struct cluster_state. */
    bool disk_full;
    bool has_stale_peers;
    char damage_note[sizeof(struct error)];
    struct error stall; /* What its work waits for, or empty. */
    struct store_digest digests[STORE_DIGESTS];
};

/* A handover as the leader carries it out. */
struct handover {
    enum { HANDOVER_IDLE, HANDOVER_OFFERING, HANDOVER_TRANSFERRING } stage;
    int heir;
    uint64_t serial, deadline_us; /* See struct command_run. */
    const char *failure;          /* Why the last one has failed, or NULL. */
};

/* Registrations of a degraded master. */
struct merge {
    struct buffer outgoing; /* Ours, until there is a leader to send them to. */
    struct fabric ended;    /* While we act alone: the rows that hosts have had us remove. */
    struct rpc_asking *asking;
    struct rpc_request *incoming; /* Another's or ours, while we lead. */
    uint64_t cutoff_us;           /* When its sender was last master. */
    uint64_t ticket;
};

/* The first step of an edit that closes an open fabric. */
struct closing {
    uint64_t ticket, index, deadline_us;
    bool has_failed;
};

/* See alarms.c. */
struct watch {
    json_t *alarms;   /* Those that are not replicated, as of the last look. */
    json_t *refusals; /* The master's last message about refused joins. */
    uint64_t look_us, tell_us, refusals_until_us;
    bool has_refusals; /* Our own last message had some. */
};

/* See quorum.c. */
struct quorum {
    uint64_t first_us, seen_us;      /* When we first and last saw one. Zero if we never have. */
    uint64_t lost_s;                 /* By the wall clock. Zero while there is one. */
    uint64_t regained_us, lacked_us; /* The end and the length of the last time without. */
    uint64_t stood_in_ms;            /* What our takeover as degraded master then took, or zero. */
};

struct order {
    member_order_fn *run;
    void *ctx;
};

struct member {
    struct member_config config;
    struct member_io io;
    struct store *store;
    struct cluster *cluster;
    struct proposer proposer;
    struct replica replica;
    struct sm *sm;
    struct sa *sa;
    struct polling *polling;

    uint64_t term, restore_term;
    enum { ROLE_FOLLOWER, ROLE_LEADER, ROLE_ALONE } role;
    struct fabric view; /* What the manager, the administrator and queries take for committed. */
    uint64_t view_change;
    struct fabric fork, provisional; /* While we act alone: the state then, and now. */
    uint64_t provisional_changes;
    /* When there last was a leader, a leader that served our port, and a look at that. */
    uint64_t led_us, served_us, looked_us;
    uint64_t backlog_until_us;      /* Until then we take it that queries wait in the device. */
    bool met_rival, found_unlocked; /* As a degraded master. */
    uint64_t degraded_us;           /* When we last were a degraded master, or zero. */
    struct quorum quorum;
    struct merge merge;
    struct standby standby;
    struct table *read_backs; /* Nodes that a master may have written to after its lease. */
    uint64_t malformed, port_drops, traps[TRAP_KINDS];

    struct report reports[PEERS_MAX]; /* Our own is the one that we sent last. */
    struct handover handover;
    uint64_t abdicate_after_us;
    uint64_t give_way_until_us; /* We are to be removed, and must not lead. */
    uint64_t farewell_us;       /* A member that was removed counts as one of us until then. */
    bool removed;

    unsigned differing;  /* A bit for each member whose replica differs from ours. */
    uint64_t odd_index;  /* Where ours differs from the majority's, or zero. */
    struct error oddity; /* Says so, once we no longer lead. */
    uint64_t stuck_us;   /* Since when our replica has refused an entry, or zero. */
    struct stalls stalls;
    struct watch watch;
    const char *damage_note;
    bool may_rebuild;

    struct rpc rpc;
    struct call *calls;
    size_t n_calls, n_queries[2]; /* Those that run, long and brief. */
    struct table *orders;         /* struct order, by the address of its command. */
    uint64_t n_orders;

    runtime_fn *closed;
    void *closed_arg;
};

static inline uint64_t member_now_us(const struct member *self)
{
    return runtime_now_us(self->io.runtime);
}

/* A deadline of 'ms' on healthy machines, for something that takes up to that many commits. */
static inline uint64_t member_patience_us(const struct member *self, uint64_t ms, unsigned commits)
{
    return ms * US_PER_MS + commits * cluster_timers(self->cluster).commit_us;
}

static inline const struct peers *member_peers(const struct member *self)
{
    return self->config.cluster.peers;
}

static inline int member_self(const struct member *self)
{
    return member_peers(self)->self;
}

static inline const char *member_name(const struct member *self, int member)
{
    return member_peers(self)->all[member].name;
}

/* While we catch up on an old list of members, it may lack both us and the leader. */
static inline bool member_is_listed(const struct member *self, int member)
{
    return member_peers(self)->all[member].role != PEER_OUTSIDER || member == member_self(self) ||
           member == cluster_state(self->cluster).leader;
}

/* The listed member of that name, or CLUSTER_NOBODY. */
static inline int member_find(const struct member *self, const char *name)
{
    int member = peers_find(member_peers(self), name);
    return member != CLUSTER_NOBODY && member_is_listed(self, member) ? member : CLUSTER_NOBODY;
}

/* gossip.c: what members tell each other outside the log. Messages are JSON objects. */

void gossip_ask_read_back(struct member *self, uint64_t guid);
uint64_t gossip_step(struct member *self);

/* reports.c */

/* To another member. Takes the reference to 'message'. */
void gossip_tell(struct member *self, int member, json_t *message);
/* Our own state now, or the member's report if it is recent, or else one that was never heard. */
struct report gossip_report(const struct member *self, int member);
/* Whether the member runs, votes, and has room for entries. */
bool gossip_is_fit(const struct member *self, int member);
/* The newest stored format that every member reads, or 0 if one is unreachable. */
unsigned gossip_common_format(const struct member *self);
/* The member that says it is master, the leader first, or CLUSTER_NOBODY. */
int gossip_master(const struct member *self);

/* status.c */

void member_count_trap(struct member *self, const struct mad_notice *notice);

/* alarms.c */

json_t *alarms_list(const struct member *self);
void alarms_hear_refusals(struct member *self, int member, json_t *message);
void alarms_step(struct member *self);
void alarms_close(struct member *self);

/* digests.c */

void digests_compare(struct member *self);
/* Until when a replica that refuses an entry waits to learn whether the others take it. */
uint64_t digests_patience_us(const struct member *self);
/* The index at which the member's replica differs from ours, or zero. */
uint64_t digests_differ_at(const struct member *self, int member);

/* membership.c */

int membership_order(void *ctx, struct command_run *run);
void membership_step(struct member *self);

/* role.c */

void role_init(struct member *self);
void role_close(struct member *self);
uint64_t role_step(struct member *self);

/* quorum.c */

void quorum_step(struct member *self);
/* Until when a leader that has only just started waits for a member that may have run all along. */
uint64_t quorum_informed_us(const struct member *self);
/* What the whole cluster has lacked, by its members' reports. */
struct sm_interregnum quorum_interregnum(const struct member *self);

/* closing.c */

bool closing_is_needed(const struct fabric *state, const struct fabric *next);
void closing_begin(struct member *self, struct closing *closing);
/* Returns 0 once the edit may be committed, -EAGAIN until then, or another errno and the cause. */
int closing_step(struct member *self, struct closing *closing, uint64_t *due_us,
                 struct error *error);

/* merge.c */

/* While we act alone: takes note of a change before it is made. */
void merge_note(struct member *self, const struct fabric *base, const struct fabric *next);
/* As we stop acting alone: sets aside what hosts have registered meanwhile. */
void merge_keep(struct member *self);
void merge_serve(struct member *self, struct rpc_request *request);
/* Whether the administrator must not write just now. */
bool merge_is_busy(const struct member *self);
void merge_step(struct member *self);
void merge_close(struct member *self);

/* calls.c */

void calls_serve_edit(struct member *self, struct rpc_request *request);
void calls_serve_order(struct member *self, struct rpc_request *request);
uint64_t calls_step(struct member *self);
void calls_close(struct member *self);

/* handover.c */

int handover_order(void *ctx, struct command_run *run);
uint64_t handover_step(struct member *self);

#endif
