/*
 * Closes an open fabric in two steps.
 *
 * A member that is alone after a power cut has only its own database to go by, and must bring up an
 * open fabric. So before a policy keeps hosts apart, every member has to store that one is coming.
 * From then on, a member that is alone gives a port nothing that it has not seen the port run with.
 */
#include "member/state.h"
#include "policy/grants.h"

enum { PATIENCE_MS = 3000, POLL_MS = 10 };

/* A member that has never seen the fabric managed does not act alone. */
bool closing_is_needed(const struct fabric *state, const struct fabric *next)
{
    return state->revisions != next->revisions && fabric_subnet(state) != NULL &&
           fabric_subnet(state)->planned && grants_are_open(state) && !grants_are_open(next);
}

static uint64_t propose_flag(struct member *self, bool partitioned)
{
    struct fabric next = {0};
    fabric_assign(&next, &self->view);
    fabric_edit_subnet(&next)->partitioned = partitioned;
    uint64_t ticket = self->replica.propose(self, &self->view, &next);
    fabric_close(&next);
    return ticket;
}

void closing_begin(struct member *self, struct closing *closing)
{
    *closing = (struct closing){.ticket = propose_flag(self, true),
                                .deadline_us = member_now_us(self) + PATIENCE_MS * US_PER_MS +
                                               8 * cluster_timers(self->cluster).commit_us};
}

static int find_straggler(const struct member *self, uint64_t index)
{
    for (int i = 0; i < member_peers(self)->count; i++) {
        if (member_is_listed(self, i) && gossip_report(self, i).digests[0].index < index) {
            return i;
        }
    }
    return CLUSTER_NOBODY;
}

int closing_step(struct member *self, struct closing *closing, uint64_t *due_us,
                 struct error *error)
{
    *due_us = member_now_us(self) + POLL_MS * US_PER_MS;
    if (!self->replica.committed(self, closing->ticket)) {
        return -EAGAIN;
    }
    if (closing->has_failed) {
        return -EHOSTUNREACH;
    }
    closing->index = closing->index != 0 ? closing->index : store_version(self->store)->index;
    int straggler = find_straggler(self, closing->index);
    if (straggler == CLUSTER_NOBODY) {
        return 0;
    }
    if (member_now_us(self) >= closing->deadline_us) {
        error_format(
            error,
            "member %s has not stored that the fabric is to be closed, and would open it "
            "again if it were alone after a power cut: bring it back, or remove it from the "
            "cluster. Nothing was changed",
            member_name(self, straggler));
        closing->has_failed = true;
        closing->ticket = propose_flag(self, false);
    }
    return -EAGAIN;
}
