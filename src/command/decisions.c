#include "command/decisions.h"

#include <stdlib.h>

#include "fabric/path.h"
#include "fabric/removals.h"
#include "fabric/tenants.h"

/* Without a master that has read the fabric, nobody knows yet whether a hold will begin. */
static bool may_be_held(const struct command_run *run)
{
    const struct fabric_master *master = fabric_master(&run->state);
    return run->state.hold != NULL || !run->has_master || master == NULL || !master->finished ||
           fabric_orders(&run->state)->mode != FABRIC_COMPETING;
}

/* A decision is dropped once the foreign master changes something, counted from the next reading.
 */
static void read_again(struct command_run *run)
{
    if (fabric_orders(&run->state)->mode == FABRIC_SHADOW) {
        fabric_edit_orders(&run->next)->needs_scouting = true;
    }
}

void decisions_note_all(struct command_run *run)
{
    if (may_be_held(run) && grants_exist(&run->next)) {
        hold_decide_all(&run->next);
        read_again(run);
    }
}

static void add_notes(struct command_run *run, struct hold_notes *notes)
{
    if (hold_is_all_decided(&run->next)) {
        free(notes->pairs);
    } else if (notes->count > 0) {
        hold_add_notes(&run->next, notes);
        read_again(run);
    }
}

static bool is_named(const struct fabric *fabric, enum subject keyword, uint64_t guid)
{
    return keyword == SUBJECT_SELF
               ? table_get(fabric->members, guid) != NULL
               : keyword == SUBJECT_ALL ||
                     keyword == grants_node_type(fabric, fabric_address(fabric, guid));
}

void decisions_note_members(struct command_run *run, uint16_t pkey,
                            const struct partition_member *members, size_t count)
{
    struct hold_notes notes = {0};
    struct table *ports = may_be_held(run) ? hold_list_ports(&run->state) : NULL;
    unsigned keywords = 0;
    for (size_t i = 0; may_be_held(run) && i < count; i++) {
        if (members[i].subject == SUBJECT_GUID) {
            hold_note_decision(&notes, members[i].guid, pkey);
        }
        keywords |= 1U << members[i].subject;
    }
    for (struct table_cursor at = {0}; table_next(ports, &at) != NULL;) {
        for (enum subject keyword = SUBJECT_ALL; keyword < SUBJECT_GUID; keyword++) {
            if (keywords >> keyword & 1 && is_named(&run->state, keyword, at.key)) {
                hold_note_decision(&notes, at.key, pkey);
            }
        }
    }
    table_free(ports);
    add_notes(run, &notes);
}

void decisions_note_ports(struct command_run *run, const struct found_ports *ports)
{
    struct hold_notes notes = {0};
    for (size_t i = 0; may_be_held(run) && i < ports->count; i++) {
        hold_note_tenant(&notes, ports->list[i].guid);
        if (tenants_is_service(&run->next, ports->list[i].guid)) {
            hold_note_decision(&notes, ports->list[i].guid, MAD_PKEY_DEFAULT);
        }
    }
    add_notes(run, &notes);
}

static void policy_grants(struct grants *grants, const struct fabric *fabric, uint64_t guid)
{
    if (grants_exist(fabric)) {
        grants_for_port(grants, fabric, guid,
                        grants_node_type(fabric, fabric_address(fabric, guid)));
        return;
    }
    grants_of_table(grants, fabric_keys(table_get(fabric->pkeys, guid)));
    if (table_get(fabric->members, guid) != NULL) {
        grants_put(grants, MAD_PKEY_DEFAULT, MEMBERSHIP_FULL, false);
    }
}

/* The default key also marks the shared services, and an unknown key may be a newer tenant's. */
static bool is_in_file(const struct command_run *run, uint16_t pkey)
{
    return pkey != MAD_PKEY_DEFAULT && table_get(run->next.tenants, pkey) == NULL &&
           (fabric_partition(&run->state, pkey) != NULL ||
            fabric_partition(&run->next, pkey) != NULL);
}

void decisions_note_file(struct command_run *run)
{
    if (run->next.tenants == NULL && run->next.shared_ports == NULL) {
        decisions_note_all(run);
        return;
    }
    struct hold_notes notes = {0};
    struct grants grants = {0};
    struct table *ports = may_be_held(run) ? hold_list_ports(&run->next) : NULL;
    for (struct table_cursor at = {0}; table_next(ports, &at) != NULL;) {
        policy_grants(&grants, &run->next, at.key);
        grants_add_table(&grants, fabric_keys(table_get(run->state.pkeys, at.key)));
        for (const struct grant *one = grants.list; one < grants.list + grants.count; one++) {
            if (is_in_file(run, one->pkey)) {
                hold_note_decision(&notes, at.key, one->pkey);
            }
        }
    }
    table_free(ports);
    grants_close(&grants);
    add_notes(run, &notes);
    if (run->next.hold != NULL) {
        command_say(run->warnings, "a file does not decide on the tenants' held keys: see qsmctl "
                                   "partition diff");
    }
}

static void note_differences(struct hold_notes *notes, uint64_t guid, const struct grants *a,
                             const struct grants *b)
{
    for (const struct grant *grant = a->list; grant < a->list + a->count; grant++) {
        if (grant->membership != grants_membership(b, grant->pkey) ||
            (grant->indx0 && grant->pkey != grants_first(b))) {
            hold_note_decision(notes, guid, grant->pkey);
        }
    }
}

void decisions_note_changes(struct command_run *run)
{
    bool is_same = run->next.revisions == run->state.revisions &&
                   run->next.tenant_ports == run->state.tenant_ports &&
                   run->next.shared_ports == run->state.shared_ports;
    if (!may_be_held(run) || is_same || hold_is_all_decided(&run->next)) {
        return;
    }
    struct hold_notes notes = {0};
    struct grants old = {0}, new = {0};
    struct table *lists[] = {hold_list_ports(&run->state), hold_list_ports(&run->next)};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        for (struct table_cursor at = {0}; table_next(lists[i], &at) != NULL;) {
            if (i == 0 || table_get(lists[0], at.key) == NULL) {
                policy_grants(&old, &run->state, at.key);
                policy_grants(&new, &run->next, at.key);
                note_differences(&notes, at.key, &old, &new);
                note_differences(&notes, at.key, &new, &old);
                uint16_t tenant = tenants_key_of(&run->next, at.key);
                if (tenant != 0 && tenant != tenants_key_of(&run->state, at.key)) {
                    hold_note_tenant(&notes, at.key);
                }
            }
        }
    }
    table_free(lists[0]);
    table_free(lists[1]);
    grants_close(&old);
    grants_close(&new);
    add_notes(run, &notes);
}

bool decisions_are_open(const struct fabric *fabric)
{
    return hold_has_begun(fabric) ||
           (fabric_orders(fabric)->mode == FABRIC_SHADOW && fabric->preview != NULL);
}

bool decisions_key_is_in_use(const struct fabric *fabric, uint16_t pkey)
{
    TABLE_FOREACH (struct fabric_pkeys, row, fabric->pkeys) {
        if (fabric_key_in(fabric_keys(row), pkey) != 0) {
            return true;
        }
    }
    TABLE_FOREACH (struct fabric_removal, row, fabric->removals) {
        if (fabric_key_in(removals_keys(row), pkey) != 0) {
            return true;
        }
    }
    return false;
}

void decisions_grants(struct grants *grants, struct grants *scratch, const struct fabric *fabric,
                      uint64_t guid)
{
    if (fabric->hold == NULL || !grants_exist(fabric)) {
        policy_grants(grants, fabric, guid);
    } else {
        policy_grants(scratch, fabric, guid);
        hold_grants(grants, scratch, fabric, guid, hold_table(fabric, guid));
    }
}
