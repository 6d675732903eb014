/* One spell as master: decides when a round is due and what it doubts, and drives it to its end. */
#ifndef QSM_SM_MASTER_H
#define QSM_SM_MASTER_H

#include "sm/round.h"

/* How a master begins. */
struct takeover {
    struct mad_node_info own;
    struct mad_sm_info standing;
    uint64_t term;
    enum fabric_succession succession;
    bool trusted; /* Nobody but the recorded master has written to the fabric since the record. */
    bool follows_on; /* The same, though the record may not tell the whole truth. */
    bool scouting, degraded, after_degraded, after_rival, after_intruder; /* See struct master. */
    uint64_t began_us, election_us;
    const struct sm_interregnum *interregnum; /* NULL unless one has just ended. */
};

/* Everything but 'takeover' is borrowed for the master's life. */
struct master *master_new(const struct sm_config *config, const struct sm_io *io,
                          struct queue *queue, struct rivals *rivals, struct table *const *members,
                          const struct takeover *takeover);
void master_free(struct master *master);

/* Returns when to call again at the latest. Once there is a verdict, free the master. */
uint64_t master_step(struct master *master);

/* Whether no round is under way, and all that it proposed has committed. */
bool master_is_between_rounds(const struct master *master);

/* Whether none is due either. */
bool master_is_settled(const struct master *master);

#endif
