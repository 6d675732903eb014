/* What the parts of struct sm share. Nothing outside src/sm includes this. */
#ifndef QSM_SM_STATE_H
#define QSM_SM_STATE_H

#include "sm/master.h"
#include "sm/rivals.h"

/* OpenSM's default, which it demands of every other manager. */
#define SM_KEY UINT64_C(1)

struct sm {
    struct sm_config config;
    struct sm_io io;
    struct queue *queue;
    struct table *members; /* struct fabric_member, as the members report themselves. */
    struct rivals rivals;

    enum sm_stage stage;
    bool has_leader;
    struct sm_term term;
    uint64_t led_since_us;
    uint64_t resigned_us; /* When we last stopped being a master whose replica was sound. */
    struct master *master;
    bool paused;

    /* Our own port, and who seems to manage it. */
    struct lane local;
    struct mad_node_info own;
    struct mad_port_info own_port;
    uint64_t look_due_us; /* NEVER while a look is under way. */
    bool scouted;         /* No foreign master was found, or it has gone. */

    struct lane far; /* To the one manager that we watch, or hand over to. */
    unsigned silent_polls;

    enum sm_handover handover;
    uint64_t heir_guid;
    uint64_t offered_by_guid, offered_us; /* The latest HANDOVER that we accepted. */

    uint64_t paced_us;
    uint64_t traps, malformed;
    struct log_limit log_limit;
};

/* candidacy.c: from leading the cluster to being master. */

/* Reads our own port when that is due, and moves between the stages before SM_MASTER. */
uint64_t candidacy_step(struct sm *sm);
/* Drops the master, and every request of the stage. */
void candidacy_enter(struct sm *sm, enum sm_stage stage, uint64_t look_after_ms);

/* sminfo.c: what managers say to each other. */

struct mad_sm_info sminfo_own(const struct sm *sm);
/* Turns a Get or Set of SMInfo into its answer. */
void sminfo_answer(struct sm *sm, struct mad_smp *smp);
/* Sends HANDOVER and ACKNOWLEDGE when their time has come. */
void sminfo_step(struct sm *sm);

#endif
