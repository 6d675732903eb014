#include "raft/internals.h"

#include <stdlib.h>

void internals_set_id(struct raft *raft, raft_id id)
{
    raft->id = id;
}

void internals_set_vote(struct raft *raft, raft_term term, raft_id candidate)
{
    raft->current_term = term;
    raft->voted_for = candidate;
}

void internals_set_members(struct raft *raft, const struct raft_configuration *list)
{
    raft_configuration_close(&raft->configuration);
    raft->configuration = *list;
    raft->configuration_uncommitted_index = 0;
}

int internals_set_own_role(struct raft *raft, int role)
{
    for (unsigned i = 0; i < raft->configuration.n; i++) {
        struct raft_server *server = &raft->configuration.servers[i];
        if (server->id == raft->id) {
            int old = server->role;
            server->role = role;
            return old;
        }
    }
    return role;
}

void internals_forget_leader(struct raft *raft)
{
    if (raft->state == RAFT_FOLLOWER) {
        free(raft->follower_state.current_leader.address);
        raft->follower_state.current_leader.address = NULL;
        raft->follower_state.current_leader.id = 0;
    }
}

void internals_expire_election(struct raft *raft)
{
    if (raft->state == RAFT_CANDIDATE) {
        raft->candidate_state.in_pre_vote = true;
        raft->candidate_state.disrupt_leader = false;
        raft->candidate_state.randomized_election_timeout = 0;
    } else {
        raft->follower_state.randomized_election_timeout = 0;
    }
}

void internals_expect_replies_since(struct raft *raft, raft_time since_ms)
{
    raft->election_timer_start = since_ms;
}
