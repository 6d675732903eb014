#include "member/proposer.h"

#include <stdlib.h>
#include <utlist.h>

enum { RETRY_MS = 100 };

/* A few entries at a time keep the loop's turns short. Where a commit is slow, more share one. */
static unsigned max_in_flight(const struct cluster *cluster)
{
    return (unsigned)MIN(4 + cluster_timers(cluster).commit_us / (5 * US_PER_MS), 64);
}

struct proposal {
    struct proposal *prev, *next;
    enum { ENCODING, ENCODED, DROPPED } state;
    uint64_t id;
    struct fabric base, goal;
    struct buffer entries;
    struct reader rest;
};

static void free_proposal(struct proposal *proposal)
{
    buffer_close(&proposal->entries);
    free(proposal);
}

static void encode(void *arg)
{
    struct proposal *proposal = arg;
    change_encode(&proposal->base, &proposal->goal, proposal->id, &proposal->entries);
    proposal->rest = (struct reader){proposal->entries.bytes, proposal->entries.size, false};
    fabric_close(&proposal->base);
    fabric_close(&proposal->goal);
}

static void encoded(void *arg)
{
    struct proposal *proposal = arg;
    if (proposal->state == DROPPED) {
        free_proposal(proposal);
    } else {
        proposal->state = ENCODED;
    }
}

uint64_t proposer_add(struct proposer *proposer, const struct fabric *base,
                      const struct fabric *next, uint64_t applied_id)
{
    struct proposal *proposal = xcalloc(1, sizeof(*proposal));
    proposal->id = proposer->awaited_id = proposer->last_id =
        MAX(proposer->last_id, applied_id) + 1;
    fabric_assign(&proposal->base, base);
    fabric_assign(&proposal->goal, next);
    DL_APPEND(proposer->queue, proposal);
    runtime_offload(proposer->runtime, encode, encoded, proposal);
    return proposer->last_id;
}

void proposer_drop(struct proposer *proposer)
{
    for (struct proposal *proposal = proposer->queue, *next; proposal != NULL; proposal = next) {
        next = proposal->next;
        if (proposal->state == ENCODING) {
            proposal->state = DROPPED;
        } else {
            free_proposal(proposal);
        }
    }
    proposer->queue = NULL;
    proposer->awaited_id = 0;
}

uint64_t proposer_step(struct proposer *proposer, struct cluster *cluster)
{
    struct proposal *proposal;
    while ((proposal = proposer->queue) != NULL && proposal->state == ENCODED &&
           proposer->in_flight < max_in_flight(cluster)) {
        struct reader rest = proposal->rest;
        size_t size;
        const uint8_t *entry = change_next_entry(&rest, &size);
        proposer->in_flight++;
        if (cluster_submit(cluster, entry, size) < 0) {
            proposer->in_flight--;
            return runtime_now_us(proposer->runtime) + RETRY_MS * US_PER_MS; /* A full disk. */
        }
        proposal->rest = rest;
        if (rest.left == 0) {
            DL_DELETE(proposer->queue, proposal);
            free_proposal(proposal);
        }
    }
    return NEVER;
}
