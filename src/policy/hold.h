/*
 * What ports may have while the policy may be stale: after a restore, or after another manager.
 *
 * For as long as the state has a struct fabric_hold, a port's P_Key table stands in for the policy.
 * Beside the tables, a list of notes says what operators have decided since, which the policy
 * then rules again, and which ports have not been read since the hold began.
 *
 * A foreign master's changes come to light only at the takeover. So decisions are also noted while
 * no member is master, and count in the hold that may follow.
 */
#ifndef QSM_POLICY_HOLD_H
#define QSM_POLICY_HOLD_H

#include "fabric/blob.h"
#include "policy/grants.h"

#define HOLD_AFTER_RIVAL "another manager has been master"

/* Starts zeroed. Collects notes, so that the list is rewritten once. */
struct hold_notes {
    struct blob_pair *pairs;
    size_t count, capacity;
};

/* An operator has said what that port has in that partition. */
void hold_note_decision(struct hold_notes *notes, uint64_t guid, uint16_t pkey);
/* An operator has said which tenant the port has, if any. It keeps no key that the policy lacks. */
void hold_note_tenant(struct hold_notes *notes, uint64_t guid);
/* The port's row in 'pkeys' is from before the hold. */
void hold_note_unread(struct hold_notes *notes, uint64_t guid);
/* Adds the notes to the state, and empties 'notes'. */
void hold_add_notes(struct fabric *fabric, struct hold_notes *notes);

/* An operator has vouched for the whole policy. This ends a hold, and forestalls the next one. */
void hold_decide_all(struct fabric *fabric);
bool hold_is_all_decided(const struct fabric *fabric);
/* Has the next master begin a hold, unless an operator has vouched for the policy. */
void hold_expect(struct fabric *fabric, const char *reason);
/* Whether a master has compared the fabric with the policy, and found that they differ. */
bool hold_has_begun(const struct fabric *fabric);
void hold_end(struct fabric *fabric);

/* Whether the port's row in 'pkeys' says nothing of what it may have during the hold. */
bool hold_is_unread(const struct fabric *fabric, uint64_t guid);
/* Whether there is any note, and whether any is a decision that no master has acted on. */
bool hold_has_notes(const struct fabric *fabric);
bool hold_has_new_decisions(const struct fabric *fabric);

/* What can happen to the notes as a whole. */
enum hold_event {
    HOLD_WATCHED,   /* Shadow mode has read the fabric. */
    HOLD_OVERRULED, /* It has, and the foreign master had changed a table since the last time. */
    HOLD_BEGUN,     /* Tables that may be newer than the policy have come to light. */
    HOLD_PLANNED,   /* The tables have followed the decisions. */
};

void hold_age_notes(struct fabric *fabric, enum hold_event event);
/* 'read' is keyed by the GUIDs of ports whose rows are now true. */
void hold_strike_unread(struct fabric *fabric, const struct table *read);

/* Fills 'held' with 'table', and with 'policy' for what has been decided. */
void hold_grants(struct grants *held, const struct grants *policy, const struct fabric *fabric,
                 uint64_t guid, struct fabric_keys table);
/* The table that a port keeps during a hold, as far as the state tells. */
struct fabric_keys hold_table(const struct fabric *fabric, uint64_t guid);

/* Every port that has been seen, or that the policy names, as keys. The caller frees the table. */
struct table *hold_list_ports(const struct fabric *fabric);

/* In a degraded master's 'after_rival': all that it found was switches without their M_Keys. Its
 * state may be too old to know that the cluster took them off itself. */
enum { HOLD_FOUND_UNLOCKED = 2 };

#endif
