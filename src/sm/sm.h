/*
 * The subnet manager of one member: answers SMInfo, and while its member leads the cluster, keeps
 * the fabric as the replicated state wants it. It does no I/O, and runs on the loop.
 */
#ifndef QSM_SM_SM_H
#define QSM_SM_SM_H

#include "base/runtime.h"
#include "fabric/replica.h"
#include "sm/queue.h"

enum {
    SM_DEFAULT_PRIORITY = 14,
    SM_MAX_LMC = 7,
    SM_DEGRADE_MS = 3000, /* Without a master for this long, a member may become a degraded one. */
};

struct sm;

struct sm_config {
    const char *name; /* Of our member. Borrowed. */
    uint64_t port_guid;
    int priority;   /* Negative if none was given. */
    int lmc;        /* For a fabric that the cluster has never managed. Negative to keep its own. */
    uint64_t m_key; /* One more to try, or zero. */
    unsigned max_smps; /* The largest window, or zero for the queue's own. */
};

/* Copied by sm_new(); what it points to is borrowed for the manager's life. */
struct sm_io {
    const struct runtime *runtime;
    const struct replica *replica;
    void *ctx;
    /* 'guid' is the node that the packet concerns, or zero. */
    void (*send)(void *ctx, const struct mad_packet *packet, uint64_t guid);
    /* Until when no other member can be master. With 'renew', there is more to send. */
    uint64_t (*lease_end_us)(void *ctx, bool renew);
    /* A Set for that node may have left after the lease. The next master should read it back. */
    void (*overran)(void *ctx, uint64_t guid);
    /* Whether the administrator has so much to do that no more hosts should be woken just now. */
    bool (*congested)(void *ctx);
    /* That port is being sent ClientReregister. */
    void (*reregisters)(void *ctx, uint64_t port_guid);
    /* Whether another member that is running last said that it stands by. */
    bool (*has_standby)(void *ctx);
    void (*trap)(void *ctx, const struct mad_notice *notice);
    /* A switch's port has lost its link. */
    void (*dropped)(void *ctx);
};

/* A time without a quorum that has just ended, as the members that ran through it saw it. */
struct sm_interregnum {
    uint64_t length_ms;                     /* Zero if there was none. */
    char degraded_master[FABRIC_NAME_SIZE]; /* The first, or empty. */
    uint64_t takeover_ms;                   /* Its own. */
};

/* What the cluster knows as our member begins to lead it. */
struct sm_term {
    uint64_t term;
    uint64_t heard_term, heard_us; /* The last sign of life from a leader before us. */
    /* We do not lead, but no leader manages our part of the fabric. The replica is provisional. */
    bool degraded;
    bool after_degraded;  /* Some member has been a degraded master since the last takeover. */
    bool after_rival;     /* And it followed a foreign one. */
    uint64_t slowness_us; /* How much longer than usual an election takes here. */
    struct sm_interregnum interregnum;
};

enum sm_stage {
    SM_FOLLOWING, /* Another member leads, or none. */
    SM_LOOKING,   /* We lead, and are reading our own port. */
    SM_UNFIT, /* We lead, but our port is down or we are disabled. Another member would do better.
               */
    SM_SCOUTING, /* Somebody else has managed this fabric, and may still. We only read. */
    SM_WATCHING, /* Another manager is master. We wait for it to go or to hand over. */
    SM_SHADOW,   /* Between the readings of shadow mode. */
    SM_MASTER,
};

enum sm_handover { SM_HANDOVER_NONE, SM_HANDOVER_BUSY, SM_HANDOVER_ACCEPTED, SM_HANDOVER_FAILED };

struct sm_status {
    enum sm_stage stage;
    struct mad_sm_info info; /* What we say on the wire. */
    bool link_up;
    bool settled;  /* We are master, and have nothing in hand. */
    bool degraded; /* We are master, or on the way to it, without the cluster. */
    enum sm_handover handover;
    struct queue_counters smps;
    unsigned window;
    uint64_t traps, malformed;
    uint64_t watched_master; /* The port that we leave the fabric to, while it answers. */
    bool is_locked_out;      /* Our own port does not answer. */
};

struct sm *sm_new(const struct sm_config *config, const struct sm_io *io);
/* Work that is still off the loop frees itself when it returns. */
void sm_free(struct sm *sm);

/* Takes any packet of the two subnet management classes, and an administrator's GetTableResp. */
void sm_receive(struct sm *sm, const struct mad_packet *packet);

/* Call after every turn of the loop. Returns when to call at the latest, or NEVER. */
uint64_t sm_step(struct sm *sm);

struct sm_status sm_status(const struct sm *sm);
/* A share of the master's ledger (routing/routing.h), or NULL. */
struct routing_ledger *sm_share_ledger(const struct sm *sm);

/* Our member leads, and its replica holds all that was ever committed. */
void sm_lead(struct sm *sm, const struct sm_term *term);
/* It does not. Whatever a master was doing is dropped at once. */
void sm_follow(struct sm *sm);
/* What sm_lead() was told may have come too late. It counts while a takeover reads the fabric. */
void sm_note_degraded_master(struct sm *sm, bool met_rival);
/* Without a quorum we show a lower priority. */
void sm_set_quorum(struct sm *sm, bool has_quorum);

/* Names the port of a member, which must be a full member of the default partition. A GUID of zero
 * says that the member has left the cluster; only the last such name is remembered. */
void sm_set_member(struct sm *sm, const char *name, uint64_t port_guid);

/* Has the master find out which hosts can be told of a successor gently (sm/probe.h). The standby
 * on that port must pass on what it is asked. It has ended once sm_is_probing() is false. */
void sm_probe_hosts(struct sm *sm, uint64_t witness_guid);
bool sm_is_probing(const struct sm *sm);
/* The host on that port has sent a request to a standby. */
void sm_take_stray(struct sm *sm, uint64_t port_guid, bool asked_class_port_info);

/* Has the master read back everything about a node. */
void sm_read_back(struct sm *sm, uint64_t node_guid);

/* Keeps new rounds from beginning, or lets them again. Returns whether none is under way, so that
 * the caller is for now the only writer of the manager's tables. */
bool sm_pause(struct sm *sm, bool paused);

/* Lets the master finish what it is doing, and then offers mastership to that port. Once the offer
 * is accepted, the caller moves the leadership. If it has failed, the caller cancels it. */
void sm_hand_over(struct sm *sm, uint64_t heir_guid);
void sm_cancel_handover(struct sm *sm);

#endif
