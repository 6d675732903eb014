#include "sa/renewals.h"

#include "sa/ledger.h"
#include "sa/limits.h"

/* Ending joins looks at every membership, so ports whose deadlines are near share one look. */
#define PAUSE_US (5 * US_PER_S)
/* Long enough for a host to repeat its other joins, and shorter than a drill's probe. */
#define MARK_US (300 * US_PER_MS)

/* A row of 'joins' or of 'heard'. */
struct renewal {
    uint64_t registrar;
    uint8_t join_state;
};

void sa_renewals_close(struct sa_renewals *renewals)
{
    table_free(renewals->deadlines);
    table_free(renewals->joins);
    table_free(renewals->heard);
    sa_scan_close(&renewals->scan);
    *renewals = (struct sa_renewals){0};
}

static uint64_t due_us(const struct sa_renewals *renewals)
{
    return MIN(renewals->deadlines != NULL ? renewals->due_us : NEVER,
               renewals->inherited_us != 0 ? renewals->inherited_us : NEVER);
}

void sa_renewals_take_over(struct sa_renewals *renewals, uint64_t now_us)
{
    renewals->inherited_us = now_us + SA_RENEWAL_S * US_PER_S;
}

/* What was renewed before a second Set still counts, since that one may be a copy that is lost. */
void sa_renewals_expect(struct sa_renewals *renewals, uint64_t port_guid, uint64_t now_us)
{
    uint64_t deadline_us = now_us + SA_RENEWAL_S * US_PER_S;
    renewals->due_us =
        MIN(renewals->deadlines != NULL ? renewals->due_us : NEVER, deadline_us + PAUSE_US);
    *(uint64_t *)table_put(&renewals->deadlines, port_guid, row_new(sizeof(deadline_us))) =
        deadline_us;
}

/* A virtual function is a host of its own, and joins with its alias. */
static uint64_t host_of(const struct fabric_membership *member)
{
    return member->registrar == member->port_guid ? member->guid : member->registrar;
}

static struct renewal *obtain(struct table **table, uint64_t key, uint64_t registrar)
{
    struct renewal *row = table_obtain(table, key, sizeof(*row));
    row->registrar = registrar;
    return row;
}

void sa_renewals_note(struct sa_renewals *renewals, const struct fabric_membership *old,
                      const struct fabric_membership *member, uint8_t join_state, uint64_t now_us)
{
    if (table_get(renewals->deadlines, member->registrar) == NULL) {
        return;
    }
    struct renewal *join = obtain(&renewals->joins, member->id, member->registrar);
    if (old != NULL && old->join_state & join_state & ~join->join_state) {
        renewals->due_us = MIN(renewals->due_us, now_us + MARK_US);
        obtain(&renewals->heard, host_of(member), member->registrar);
    }
    join->join_state |= join_state;
}

static bool is_overdue(const struct sa_renewals *renewals, uint64_t port_guid, uint64_t now_us)
{
    const uint64_t *deadline_us = table_get(renewals->deadlines, port_guid);
    return deadline_us != NULL && *deadline_us <= now_us;
}

static bool is_inheritance_overdue(const struct sa_renewals *renewals)
{
    return renewals->inherited_us != 0 && renewals->inherited_us <= renewals->ending_us;
}

/* Marks what the host has forgotten, or ends it if its time is up. */
static void review_join(struct sa_ledger *ledger, const struct fabric_membership *member)
{
    const struct sa_renewals *renewals = &ledger->renewals;
    bool is_awaited = table_get(renewals->deadlines, member->registrar) != NULL;
    uint8_t forgotten = member->forgotten, kept = member->join_state;
    if (is_awaited && table_get(renewals->heard, host_of(member)) != NULL) {
        const struct renewal *join = table_get(renewals->joins, member->id);
        forgotten = member->join_state & ~(join != NULL ? join->join_state : 0);
    }
    if (is_awaited ? is_overdue(renewals, member->registrar, renewals->ending_us)
                   : is_inheritance_overdue(renewals)) {
        kept &= ~forgotten;
        forgotten = 0;
    }
    if (kept == member->join_state && forgotten == member->forgotten) {
        return;
    }
    if (kept == 0) {
        sa_ledger_remove(ledger, SA_MEMBERSHIPS, member->id);
    } else {
        struct fabric_membership *row = row_copy(member);
        row->join_state = kept;
        row->forgotten = forgotten;
        sa_ledger_put(ledger, SA_MEMBERSHIPS, row);
    }
}

enum { END_JOINS, DROP_JOINS, DROP_HEARD, DROP_DEADLINES, N_STAGES };

static void take_row(struct sa_ledger *ledger, struct table **table, const void *row)
{
    struct sa_renewals *renewals = &ledger->renewals;
    uint64_t key = renewals->scan.at.key;
    if (renewals->stage == END_JOINS) {
        review_join(ledger, row);
    } else if (is_overdue(renewals,
                          renewals->stage == DROP_DEADLINES
                              ? key
                              : ((const struct renewal *)row)->registrar,
                          renewals->ending_us)) {
        table_remove(table, key);
    } else if (renewals->stage == DROP_DEADLINES) {
        renewals->due_us = MIN(renewals->due_us, *(const uint64_t *)row + PAUSE_US);
    }
}

uint64_t sa_renewals_step(struct sa_ledger *ledger, uint64_t now_us, size_t *budget)
{
    struct sa_renewals *renewals = &ledger->renewals;
    if (renewals->ending_us == 0 && now_us >= due_us(renewals)) {
        renewals->ending_us = now_us;
        renewals->due_us = NEVER;
        renewals->stage = END_JOINS;
    }
    struct table **tables[N_STAGES] = {&ledger->draft.memberships, &renewals->joins,
                                       &renewals->heard, &renewals->deadlines};
    for (; renewals->ending_us != 0 && renewals->stage < N_STAGES; renewals->stage++) {
        struct table **table = tables[renewals->stage];
        for (const void *row; (row = sa_scan_next(&renewals->scan, *table, budget)) != NULL;) {
            take_row(ledger, table, row);
        }
        if (!sa_scan_has_ended(&renewals->scan)) {
            return 0;
        }
    }
    renewals->inherited_us = is_inheritance_overdue(renewals) ? 0 : renewals->inherited_us;
    renewals->ending_us = 0;
    return due_us(renewals);
}
