/*
 * The administrator's tables as they will be once all that it has accepted is committed.
 *
 * Requests edit the draft one after another. One proposal is out at a time, and the edits that
 * gather meanwhile form the next, so many share a commit. While nothing is uncommitted, which on a
 * standby is always, the draft follows the committed state; a takeover then has nothing to load.
 */
#ifndef QSM_SA_LEDGER_H
#define QSM_SA_LEDGER_H

#include "fabric/registry.h"
#include "fabric/replica.h"
#include "sa/renewals.h"

enum sa_table { SA_GROUPS, SA_MEMBERSHIPS, SA_SERVICES, SA_SUBSCRIPTIONS, SA_ALIASES, SA_TABLES };

/* Counts over the draft, each by a key. */
enum sa_tally {
    SA_MLIDS_BY_REGISTRAR,
    SA_JOINS_BY_REGISTRAR,
    SA_SERVICES_BY_REGISTRAR,
    SA_SUBSCRIPTIONS_BY_PORT,
    SA_JOINS_BY_GUID,
    SA_MEMBERS_BY_GROUP,
    SA_KEEPERS_BY_GROUP, /* Members without whom it would be deleted. */
    SA_GROUPS_BY_MLID,
    SA_TALLIES,
};

/* Starts zeroed but for 'replica'. */
struct sa_ledger {
    const struct replica *replica;
    struct fabric draft; /* Its other tables are the committed ones. */
    struct fabric base;  /* Only our tables, as they were last proposed. */
    struct table *tallies[SA_TALLIES];
    /* Rows of the draft again, so that no request has to look through a whole table. */
    struct table *guests; /* The memberships that do not keep their group. */
    struct table *slots;  /* The aliases, by fabric_port_key() of their port and index. */
    uint64_t edits;       /* Ever made. */
    uint64_t proposed_edits, committed_edits;
    uint64_t ticket;
    uint64_t now_us;      /* The caller keeps it. */
    struct table *put_us; /* By the key of a row: when this master was last asked for it. */
    struct sa_renewals renewals;
    unsigned n_mlids; /* Zero until someone asks. */
    unsigned n_taken; /* So many of the first MLIDs are known to be in use. */
};

void sa_ledger_close(struct sa_ledger *ledger);

/* Takes in what has been committed. Returns false if the budget of rows did not suffice, and then
 * the draft must not be used before a later call has returned true. */
bool sa_ledger_follow(struct sa_ledger *ledger, size_t *budget);
/* Proposes the edits so far, unless a proposal is still out. */
void sa_ledger_propose(struct sa_ledger *ledger);
/* Gives up on every uncommitted edit, and on the renewals that it waits for. */
void sa_ledger_forget(struct sa_ledger *ledger);

/* Takes 'row', whose first member is its key. An equal row is no edit. */
void sa_ledger_put(struct sa_ledger *ledger, enum sa_table table, void *row);
void sa_ledger_remove(struct sa_ledger *ledger, enum sa_table table, uint64_t key);

/* Removes each row for which 'is_stale' says so. Returns whether the scan has ended. */
typedef bool sa_stale_fn(const struct sa_ledger *ledger, const void *row, const void *ctx);
bool sa_ledger_prune(struct sa_ledger *ledger, enum sa_table table, sa_stale_fn *is_stale,
                     const void *ctx, struct sa_scan *scan, size_t *budget);

size_t sa_ledger_count(const struct sa_ledger *ledger, enum sa_tally tally, uint64_t key);

/* Removes a group that has no member to keep it, and the others' memberships. */
void sa_ledger_end_group(struct sa_ledger *ledger, uint64_t id);

/* The alias in that slot of a port's GUIDInfo, or zero. */
uint64_t sa_ledger_alias(const struct sa_ledger *ledger, uint64_t port_guid, unsigned index);

/* How many MLIDs every switch has room for, and the lowest that no group has, or zero. */
unsigned sa_ledger_mlids(struct sa_ledger *ledger);
uint16_t sa_ledger_free_mlid(struct sa_ledger *ledger);

/* Whether it is an IPv6 solicited-node group. Those share their MLIDs. */
bool sa_is_solicited_node(const uint8_t mgid[MAD_GID_SIZE]);

#endif
