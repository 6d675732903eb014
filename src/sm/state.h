/* What the parts of struct sm share. Nothing outside src/sm includes this. */
#ifndef QSM_SM_STATE_H
#define QSM_SM_STATE_H

#include "sm/master.h"
#include "sm/rivals.h"

/* There is only one, so its fields are grouped by job and not by size. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding) */
struct sm {
    struct sm_config config;
    struct sm_io io;
    struct queue *queue;
    struct table *members; /* struct fabric_member, as the members report themselves. */
    struct rivals rivals;

    enum sm_stage stage;
    bool has_quorum;
    struct sm_term term;
    uint64_t led_since_us;
    uint64_t resigned_us; /* When we last stopped being a master whose replica was sound. */
    struct master *master;
    bool paused;
    uint64_t ticket; /* Of our latest change that is not a master's. */

    /* Our own port, and who seems to manage it. */
    struct smp_path local;
    struct mad_node_info own;
    struct mad_port_info own_port;
    bool is_locked_out;   /* Our own port does not answer. */
    uint64_t look_due_us; /* NEVER while a look is under way. */
    bool scouted;         /* No other master was found, or it has gone. */
    bool usurped;         /* Somebody else has written to the fabric, or may have. */
    bool deposed;         /* We were master until we noticed that. */
    bool met_rival;       /* That was a foreign manager. */
    bool met_intruder;    /* Or one that was not allowed to. */

    struct rival watched;
    unsigned silent_polls;
    uint64_t watched_us;    /* When it last answered as master. */
    uint64_t open_revision; /* Of a policy that was found to keep no hosts apart. */
    uint64_t patience_us;   /* Until then we wait for it to become master. */

    /* What a foreign master has commanded. */
    bool disabled;
    uint64_t discovering_until_us;

    struct smp_path far; /* To the manager that we watch, or send a Set to. */
    enum sm_handover handover;
    uint64_t heir_guid;
    uint64_t offered_by_guid, offered_us; /* The latest HANDOVER that we accepted. */
    uint64_t release_due_us;              /* Zero unless a release waits for the other members. */
    uint64_t yield_after_us;              /* A foreign manager has refused our HANDOVER. */

    /* The question to a foreign master's administrator. */
    bool has_inquired, owes_notice;

    uint64_t paced_us;
    uint64_t traps, malformed;
    struct log_limit log_limit;
};

static inline uint64_t sm_now_us(const struct sm *sm)
{
    return runtime_now_us(sm->io.runtime);
}

static inline const struct fabric *sm_state(const struct sm *sm)
{
    return sm->io.replica->state;
}

/* candidacy.c: from leading the cluster to being master. */

/* Reads our own port when that is due, drives the master, and moves between the stages. */
uint64_t candidacy_step(struct sm *sm);
/* Drops the master, and every request of the stage. */
void candidacy_enter(struct sm *sm, enum sm_stage stage, uint64_t look_after_ms);
/* Whether all that we have proposed is in the state, and no operator's edit is on its way. */
bool candidacy_may_write(const struct sm *sm);
/* Notes that the foreign manager on that port, or with zero an unknown one, has been master. */
void candidacy_note_writer(struct sm *sm, uint64_t port_guid);

/* watch.c: SM_WATCHING. */

/* Waits while that manager is master, or for a while until it becomes one. */
void watch_begin(struct sm *sm, const struct rival *rival);
void watch_poll(struct sm *sm);
/* See struct sm_status. */
uint64_t watch_master(const struct sm *sm);

/* inherit.c: takes a foreign master's multicast groups before competing with it. */

void inherit_step(struct sm *sm);

/* sminfo.c: what we say of ourselves, and what others may command. */

struct mad_sm_info sminfo_own(const struct sm *sm);
/* Turns a Get or Set of SMInfo into its answer. Returns false if there must be none. */
bool sminfo_answer(struct sm *sm, struct mad_smp *smp);

/* offer.c: sends HANDOVER and ACKNOWLEDGE when their time has come. */

void offer_step(struct sm *sm);
/* Whether an operator has released the fabric, and no round is due that takes our keys off. */
bool offer_is_released(const struct sm *sm);
/* Of two masters that have met, the better one configures nothing until it has the other's
 * HANDOVER, and only then rewrites what the other wrote. Sends it to the one that we watch. */
void offer_concede(struct sm *sm);

#endif
