/*
 * Every write to a field of libraft's struct raft. Its interface has no call for these, so each
 * must be checked against its source before another release of libraft is allowed
 * (cmake/dependencies.cmake).
 */
#ifndef QSM_RAFT_INTERNALS_H
#define QSM_RAFT_INTERNALS_H

#include <raft.h>

/* A member with the ID zero is in no list, and so is never elected. */
void internals_set_id(struct raft *raft, raft_id id);

/* The caller stores them. */
void internals_set_vote(struct raft *raft, raft_term term, raft_id candidate);

/* Takes 'list', and tells libraft that no change of members is pending. */
void internals_set_members(struct raft *raft, const struct raft_configuration *list);

/* Returns the role that we had. */
int internals_set_own_role(struct raft *raft, int role);

/* libraft refuses every vote while it knows of a leader, and forgets one only by campaigning. */
void internals_forget_leader(struct raft *raft);

/* Makes the next RAFT_TIMEOUT begin a pre-vote. A candidate would otherwise skip it from its second
 * try on, and depose a healthy leader on its return. */
void internals_expire_election(struct raft *raft);

/* A leader takes a member for lost unless it has replied since this time. That would be the last
 * heartbeat: one slow write, and all that is in flight would be sent again. */
void internals_expect_replies_since(struct raft *raft, raft_time since_ms);

#endif
