/*
 * Ends the joins that a host has forgotten. On ClientReregister Linux forgets all of its joins, and
 * sends no leave. It then makes again those that it still wants.
 *
 * A host that repeats none of its joins may not have heard the event, and keeps them all. Soon
 * after it has repeated one, the others are marked in the replica, so that a successor can end
 * them.
 */
#ifndef QSM_SA_RENEWALS_H
#define QSM_SA_RENEWALS_H

#include "fabric/registry.h"
#include "sa/scan.h"

struct sa_ledger;

/* Starts zeroed, and is so again after sa_renewals_close(). */
struct sa_renewals {
    struct table *deadlines; /* By the GUID of a port that was told to register again. */
    struct table *joins;     /* By membership: the join states that were asked for since. */
    struct table *heard;     /* By the GUID of a host that has repeated a join since. */
    uint64_t inherited_us;   /* The deadline for what predecessors have marked, or zero. */
    uint64_t due_us;         /* While there are deadlines. */
    uint64_t ending_us;      /* What was overdue by then is being ended; or zero. */
    unsigned stage;
    struct sa_scan scan;
};

void sa_renewals_close(struct sa_renewals *renewals);

void sa_renewals_take_over(struct sa_renewals *renewals, uint64_t now_us);

/* The port is being sent ClientReregister. */
void sa_renewals_expect(struct sa_renewals *renewals, uint64_t port_guid, uint64_t now_us);

/* A join for 'join_state' has made 'member' of 'old', which may be NULL. */
void sa_renewals_note(struct sa_renewals *renewals, const struct fabric_membership *old,
                      const struct fabric_membership *member, uint8_t join_state, uint64_t now_us);

/* Ends what is overdue. Returns when to call again, or NEVER; zero if it has run out of budget. */
uint64_t sa_renewals_step(struct sa_ledger *ledger, uint64_t now_us, size_t *budget);

#endif
