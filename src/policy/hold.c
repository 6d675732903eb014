/*
 * A note is a pair of a port's GUID and of a partition with an age. Partition 0 stands for an
 * unread port, and with GUID 0 for the whole policy.
 */
#include "policy/hold.h"

#include <stdlib.h>

#include "fabric/alarms.h"
#include "fabric/tenants.h"

enum age { NEW, WATCHED, ACTED_ON, DROPPED };

enum { TENANT = MAD_PKEY_FULL }; /* In place of a partition. */

static uint16_t pkey_of(struct blob_pair note)
{
    return note.value >> 8;
}

static enum age age_of(struct blob_pair note)
{
    return note.value & UINT8_MAX;
}

static bool is_decision(struct blob_pair note)
{
    return note.key == 0 || pkey_of(note) != 0;
}

static struct blob_cursor seek(const struct fabric *fabric, uint64_t guid)
{
    return blob_seek(fabric->texts, FABRIC_HOLD_NOTES, guid);
}

static void append(struct hold_notes *notes, uint64_t guid, uint16_t pkey, enum age age)
{
    ARRAY_APPEND(notes->pairs, notes->count, notes->capacity,
                 (struct blob_pair){guid, (uint64_t)pkey << 8 | age});
}

/* Of two notes on one subject, the newer stays. */
static void store(struct fabric *fabric, struct hold_notes *notes)
{
    size_t kept = 0;
    sort_array(notes->pairs, notes->count, sizeof(*notes->pairs), blob_compare_pairs);
    for (size_t i = 0; i < notes->count; i++) {
        struct blob_pair note = notes->pairs[i];
        if (age_of(note) != DROPPED && (kept == 0 || notes->pairs[kept - 1].key != note.key ||
                                        pkey_of(notes->pairs[kept - 1]) != pkey_of(note))) {
            notes->pairs[kept++] = note;
        }
    }
    blob_remove(&fabric->texts, FABRIC_HOLD_NOTES);
    blob_put_pairs(&fabric->texts, FABRIC_HOLD_NOTES, notes->pairs, kept);
    free(notes->pairs);
    *notes = (struct hold_notes){0};
}

void hold_note_decision(struct hold_notes *notes, uint64_t guid, uint16_t pkey)
{
    append(notes, guid, pkey, NEW);
}

void hold_note_tenant(struct hold_notes *notes, uint64_t guid)
{
    append(notes, guid, TENANT, NEW);
}

void hold_note_unread(struct hold_notes *notes, uint64_t guid)
{
    append(notes, guid, 0, NEW);
}

void hold_add_notes(struct fabric *fabric, struct hold_notes *notes)
{
    struct blob_cursor cursor = seek(fabric, 0);
    for (struct blob_pair note; blob_next(&cursor, &note);) {
        append(notes, note.key, pkey_of(note), age_of(note));
    }
    store(fabric, notes);
}

bool hold_has_begun(const struct fabric *fabric)
{
    return fabric->hold != NULL && fabric_has_alarm(fabric, ALARM_KEYS_HELD, 0);
}

void hold_expect(struct fabric *fabric, const char *reason)
{
    if (!hold_is_all_decided(fabric)) {
        fabric_put_hold(fabric, reason);
        fabric_clear_alarm(fabric, ALARM_KEYS_HELD, 0);
    }
}

void hold_end(struct fabric *fabric)
{
    table_remove(&fabric->hold, 0);
    fabric_clear_alarm(fabric, ALARM_KEYS_HELD, 0);
}

void hold_decide_all(struct fabric *fabric)
{
    struct hold_notes notes = {0};
    hold_end(fabric);
    append(&notes, 0, 0, NEW);
    store(fabric, &notes);
}

static bool has_note(const struct fabric *fabric, uint64_t guid)
{
    struct blob_cursor cursor = seek(fabric, guid);
    struct blob_pair note;
    return blob_next(&cursor, &note) && note.key == guid && pkey_of(note) == 0;
}

bool hold_is_all_decided(const struct fabric *fabric)
{
    return has_note(fabric, 0);
}

bool hold_is_unread(const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_address *address = fabric_address(fabric, guid);
    return has_note(fabric, guid) ||
           (table_get(fabric->pkeys, guid) == NULL && (address == NULL || address->node_guid == 0));
}

bool hold_has_notes(const struct fabric *fabric)
{
    struct blob_cursor cursor = seek(fabric, 0);
    return blob_next(&cursor, &(struct blob_pair){0});
}

bool hold_has_new_decisions(const struct fabric *fabric)
{
    struct blob_cursor cursor = seek(fabric, 0);
    for (struct blob_pair note; blob_next(&cursor, &note);) {
        if (is_decision(note) && age_of(note) != ACTED_ON) {
            return true;
        }
    }
    return false;
}

void hold_age_notes(struct fabric *fabric, enum hold_event event)
{
    /* A change that shadow mode finds may be older than a decision made since its last reading. */
    static const enum age next[][DROPPED] = {
        [HOLD_WATCHED] = {WATCHED, WATCHED, ACTED_ON},
        [HOLD_OVERRULED] = {WATCHED, DROPPED, DROPPED},
        [HOLD_BEGUN] = {NEW, WATCHED, DROPPED},
        [HOLD_PLANNED] = {ACTED_ON, ACTED_ON, ACTED_ON},
    };
    struct hold_notes notes = {0};
    struct blob_cursor cursor = seek(fabric, 0);
    bool is_over = event == HOLD_PLANNED && fabric->hold == NULL;
    for (struct blob_pair note; !is_over && blob_next(&cursor, &note);) {
        append(&notes, note.key, pkey_of(note),
               is_decision(note)     ? next[event][MIN(age_of(note), ACTED_ON)]
               : event == HOLD_BEGUN ? DROPPED
                                     : NEW);
    }
    store(fabric, &notes);
}

void hold_strike_unread(struct fabric *fabric, const struct table *read)
{
    struct hold_notes notes = {0};
    struct blob_cursor cursor = seek(fabric, 0);
    for (struct blob_pair note; blob_next(&cursor, &note);) {
        if (is_decision(note) || table_get(read, note.key) == NULL) {
            append(&notes, note.key, pkey_of(note), age_of(note));
        }
    }
    store(fabric, &notes);
}

static void follow_tenant(struct grants *held, const struct grants *policy, uint16_t tenant)
{
    for (struct grant *one = held->list; one < held->list + held->count; one++) {
        one->membership = MIN(one->membership, grants_membership(policy, one->pkey));
        one->indx0 &= one->membership != MEMBERSHIP_NONE;
    }
    if (tenant != 0) {
        grants_put(held, tenant, MEMBERSHIP_FULL, true);
    }
}

void hold_grants(struct grants *held, const struct grants *policy, const struct fabric *fabric,
                 uint64_t guid, struct fabric_keys table)
{
    uint16_t first = table.count > 0 ? table.keys[0] & MAD_PKEY_DEFAULT : 0;
    grants_of_table(held, table);
    if (first != 0 && first != MAD_PKEY_DEFAULT) {
        grants_put(held, first, grants_membership(held, first), true);
    }
    struct blob_cursor cursor = seek(fabric, guid);
    for (struct blob_pair note; blob_next(&cursor, &note) && note.key == guid;) {
        uint16_t pkey = pkey_of(note) & MAD_PKEY_DEFAULT;
        if (pkey != 0) {
            grants_put(held, pkey, grants_membership(policy, pkey), grants_first(policy) == pkey);
        } else if (pkey_of(note) == TENANT) {
            follow_tenant(held, policy, tenants_key_of(fabric, guid));
        }
    }
    enum membership least =
        table_get(fabric->members, guid) != NULL ? MEMBERSHIP_FULL : MEMBERSHIP_LIMITED;
    if (grants_membership(held, MAD_PKEY_DEFAULT) < least) {
        grants_put(held, MAD_PKEY_DEFAULT, least, false);
    }
}

struct fabric_keys hold_table(const struct fabric *fabric, uint64_t guid)
{
    /* Until a master has begun the hold, there are no notes on ports that are away. */
    bool is_unknown = hold_is_unread(fabric, guid) ||
                      (!hold_has_begun(fabric) && fabric_port_of(fabric, guid) == NULL);
    return is_unknown ? (struct fabric_keys){0} : fabric_keys(table_get(fabric->pkeys, guid));
}

struct table *hold_list_ports(const struct fabric *fabric)
{
    struct table *ports = NULL;
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        if (address->node_guid != 0) {
            table_mark(&ports, address->guid);
        }
    }
    TABLE_FOREACH (struct fabric_tenant_port, port, fabric->tenant_ports) {
        table_mark(&ports, port->guid);
    }
    struct grants_cursor cursor = {0};
    for (struct blob_pair pair; grants_next_named(fabric, &cursor, &pair);) {
        if (table_get(ports, pair.key) == NULL) {
            table_mark(&ports, pair.key);
        }
    }
    return ports;
}
