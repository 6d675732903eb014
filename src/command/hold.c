/* Commands that show how the ports differ from a policy that may be stale, and end the doubt. */
#include <stdlib.h>

#include "command/decisions.h"
#include "command/edit.h"
#include "command/revision.h"
#include "policy/tenants.h"

/* A port's keys in one partition, where they are not the policy's. */
struct difference {
    uint64_t guid;
    uint16_t pkey;
    uint8_t has, is_given; /* enum membership */
    bool is_first;         /* The port has the key at index 0. */
};

struct differences {
    struct difference *list; /* By port. */
    size_t count, capacity;
};

/* What a port has, or will get if it is off. */
static void find_actual(struct grants *actual, struct grants *scratch, const struct fabric *state,
                        uint64_t guid)
{
    if (fabric_orders(state)->mode == FABRIC_SHADOW && hold_is_all_decided(state)) {
        hold_grants(actual, scratch, state, guid, hold_table(state, guid));
    } else {
        decisions_grants(actual, scratch, state, guid);
    }
}

static void compare(struct differences *found, uint64_t guid, const struct grants *actual,
                    const struct grants *policy, uint16_t pkey, bool with_index)
{
    struct difference difference = {guid, pkey, grants_membership(actual, pkey),
                                    grants_membership(policy, pkey), grants_first(actual) == pkey};
    if (difference.has != difference.is_given ||
        (with_index && difference.has != MEMBERSHIP_NONE && pkey != MAD_PKEY_DEFAULT &&
         difference.is_first != (grants_first(policy) == pkey))) {
        found->list = xgrow(found->list, found->count, &found->capacity, sizeof(difference));
        found->list[found->count++] = difference;
    }
}

/* Between what the ports have in 'state' and the policy in 'next'. */
static struct differences find_differences(const struct command_run *run, bool with_index)
{
    struct differences found = {0};
    struct grants actual = {0}, policy = {0};
    struct table *ports = hold_list_ports(&run->state);
    for (struct table_cursor at = {0}; table_next(ports, &at) != NULL;) {
        find_actual(&actual, &policy, &run->state, at.key);
        grants_for_port(&policy, &run->next, at.key,
                        grants_node_type(&run->state, fabric_address(&run->state, at.key)));
        for (size_t i = 0; i < policy.count; i++) {
            compare(&found, at.key, &actual, &policy, policy.list[i].pkey, with_index);
        }
        for (size_t i = 0; i < actual.count; i++) {
            if (grants_membership(&policy, actual.list[i].pkey) == MEMBERSHIP_NONE) {
                compare(&found, at.key, &actual, &policy, actual.list[i].pkey, with_index);
            }
        }
    }
    table_free(ports);
    grants_close(&actual);
    grants_close(&policy);
    return found;
}

static int by_port(const void *a, const void *b)
{
    const struct difference *x = a, *y = b;
    return x->guid != y->guid ? (x->guid > y->guid ? 1 : -1) : x->pkey - y->pkey;
}

static int by_partition(const void *a, const void *b)
{
    const struct difference *x = a, *y = b;
    return x->pkey != y->pkey ? x->pkey - y->pkey : by_port(a, b);
}

static void sort(struct differences *found, int (*order)(const void *, const void *))
{
    if (found->count > 0) {
        qsort(found->list, found->count, sizeof(*found->list), order);
    }
}

/* Makes the state's policy that of the request's revision, for the rest of the query. */
static int recall_revision(struct command_run *run)
{
    uint64_t number = command_number(run, "revision");
    const struct fabric_revision *revision =
        fabric_revision(&run->state, FABRIC_PARTITIONS, number);
    if (revision == NULL || number > fabric_policy_revision(&run->state)) {
        return error_set(&run->error, -ENOENT,
                         "revision %" PRIu64 " is not in the partition history", number);
    }
    struct buffer text = {0};
    struct partitions partitions = {0};
    fabric_revision_text(&run->state, revision, &text);
    struct source source = {"the revision", {(char *)text.bytes, text.size}, .error = &run->error};
    int rc = partitions_parse(&partitions, &source);
    rc = rc < 0 ? rc : grants_store(&partitions, &source, &run->state);
    hold_end(&run->state);
    fabric_edit_orders(&run->state)->mode = FABRIC_COMPETING;
    partitions_close(&partitions);
    buffer_close(&text);
    return rc;
}

static int diff(struct command_run *run)
{
    enum { MAX_ROWS = 100000 };
    const struct fabric *state = &run->state;
    struct differences found = {0};
    bool is_past = command_value(run, "revision") != NULL;
    int rc = is_past ? recall_revision(run) : 0;
    if (rc < 0) {
        return rc;
    }
    json_t *rows = json_array();
    if (is_past || (decisions_are_open(state) && grants_exist(state))) {
        found = find_differences(run, false);
    }
    sort(&found, by_port);
    for (size_t i = 0; i < MIN(found.count, MAX_ROWS); i++) {
        const struct difference *one = &found.list[i];
        const struct fabric_partition *partition = fabric_partition(&run->next, one->pkey);
        partition = partition != NULL ? partition : fabric_partition(state, one->pkey);
        json_t *row = preview_port(state, one->guid);
        json_object_update_new(
            row, json_pack("{s:b, s:o, s:o, s:s, s:s}", "present",
                           fabric_port_at(state, fabric_address(state, one->guid)) != NULL, "pkey",
                           json_sprintf("0x%04x", one->pkey), "name",
                           json_of_plain(partition != NULL ? partition->name : ""),
                           is_past ? "had" : "has", partitions_membership_name(one->has), "policy",
                           partitions_membership_name(one->is_given)));
        json_array_append_new(rows, row);
    }
    const struct fabric_hold *hold = table_get(state->hold, 0);
    run->result = json_pack("{s:I, s:o, s:s*}", "total", (json_int_t)found.count, "rows", rows,
                            "held_because", hold_has_begun(state) ? hold->reason : NULL);
    json_object_set(run->result, "revision", (json_t *)command_value(run, "revision"));
    free(found.list);
    return 0;
}

static int confirm(struct command_run *run)
{
    decisions_note_all(run);
    return revision_check_expectation(run, FABRIC_PARTITIONS);
}

/* The partition's last rule gives its SL, so one that is added must repeat that. */
static int append_rule(struct command_run *run, struct partitions *partitions, uint16_t pkey,
                       bool indx0)
{
    const struct fabric_partition *known = table_get(partitions->by_key, pkey);
    const struct partition_rule *last = NULL;
    for (size_t i = 0; i < partitions->n_rules; i++) {
        last = partitions->rules[i].pkey == pkey ? &partitions->rules[i] : last;
    }
    struct buffer text = {0};
    int rc = 0;
    if (known == NULL && pkey != MAD_PKEY_DEFAULT) {
        partitions_print_found_head(&run->state, pkey, false, &text);
        policy_print(&text, ";");
    }
    if (last != NULL ? last->indx0 != indx0 : indx0 || text.size == 0) {
        const struct fabric_group *group = grants_find_broadcast(run->state.groups, pkey);
        policy_print(&text, "%s%#x, sl=%u%s:;", pkey == MAD_PKEY_DEFAULT ? "Default=" : "", pkey,
                     known != NULL   ? known->sl
                     : group != NULL ? group->sl
                                     : 0,
                     indx0 ? ", indx0" : "");
    }
    if (text.size > 0) {
        rc = partitions_parse(
            partitions,
            &(struct source){NULL, {(char *)text.bytes, text.size}, .error = &run->error});
    }
    buffer_close(&text);
    return rc;
}

/* 'list' holds the differences of one partition. */
static int adopt_partition(struct command_run *run, struct partitions *partitions,
                           const struct difference *list, size_t count)
{
    struct partition_member *members = xcalloc(count, sizeof(*members));
    int rc = 0;
    bool is_tenant = table_get(run->state.tenants, list->pkey) != NULL;
    enum { LEAVE, JOIN, JOIN_AT_0, WAYS };
    for (int way = LEAVE; rc == 0 && !is_tenant && way < WAYS; way++) {
        size_t n = 0;
        for (const struct difference *one = list; one < list + count; one++) {
            if (way == (one->has == MEMBERSHIP_NONE ? LEAVE : one->is_first ? JOIN_AT_0 : JOIN)) {
                members[n++] = (struct partition_member){
                    .guid = one->guid, .subject = SUBJECT_GUID, .membership = one->has};
            }
        }
        if (n > 0 && way == LEAVE) {
            partitions_remove(partitions, list->pkey, members, n);
        } else if (n > 0 &&
                   (rc = append_rule(run, partitions, list->pkey, way == JOIN_AT_0)) == 0) {
            partitions_add(partitions, list->pkey, members, n);
        }
    }
    free(members);
    return rc;
}

/* A port that a keyword lets in can only be kept out if the others are named one by one. */
static void drop_keywords(struct command_run *run, struct partitions *partitions,
                          const struct differences *found)
{
    struct partition_member keywords[SUBJECT_GUID] = {0};
    for (enum subject subject = SUBJECT_ALL; subject < SUBJECT_GUID; subject++) {
        keywords[subject].subject = subject;
    }
    for (size_t i = 0, last = 0; i < found->count; i++) {
        const struct difference *one = &found->list[i];
        if (one->has == MEMBERSHIP_NONE && one->pkey != last) {
            last = one->pkey;
            partitions_remove(partitions, one->pkey, keywords, ARRAY_SIZE(keywords));
            command_say(run->warnings,
                        "partition 0x%04x now names its members one by one, in place of a keyword",
                        one->pkey);
        }
    }
}

/* A host that runs with the full default key is one that every tenant reaches. */
static void adopt_service(struct command_run *run, uint64_t guid)
{
    if (run->next.tenant_ports != NULL && !tenants_may_reach(&run->next, guid)) {
        tenants_share(&run->next, guid, true);
        command_say(run->warnings,
                    "%s (" GUID_FMT ") reaches every tenant, and becomes a shared service",
                    inventory_label(&run->state, guid).text, guid);
    }
}

/* A port stays in, or joins, the tenant whose key it runs with, and leaves any other. */
static int adopt_tenants(struct command_run *run)
{
    struct grants actual = {0}, scratch = {0};
    struct table *ports = run->state.tenants != NULL ? hold_list_ports(&run->state) : NULL;
    uint64_t *open = NULL;
    size_t n_open = 0, capacity = 0;
    int rc = 0;
    for (struct table_cursor at = {0}; rc == 0 && table_next(ports, &at) != NULL;) {
        uint16_t pkey = 0;
        grants_for_port(&scratch, &run->state, at.key, MAD_NODE_ADAPTER);
        find_actual(&actual, &scratch, &run->state, at.key);
        for (const struct grant *one = actual.list; one < actual.list + actual.count; one++) {
            if (one->membership != MEMBERSHIP_NONE &&
                table_get(run->state.tenants, one->pkey) != NULL) {
                rc = pkey == 0 ? rc
                               : command_refuse(run,
                                                GUID_FMT " has the keys of two tenants: give it "
                                                         "one with qsmctl tenant move",
                                                at.key);
                pkey = one->pkey;
            }
        }
        tenants_assign(&run->next, at.key, pkey);
        if (pkey != 0 || grants_membership(&actual, MAD_PKEY_DEFAULT) < MEMBERSHIP_FULL) {
            tenants_share(&run->next, at.key, false);
        } else {
            ARRAY_APPEND(open, n_open, capacity, at.key);
        }
    }
    /* Only now is it known whether any tenant has a port. */
    for (size_t i = 0; i < n_open; i++) {
        adopt_service(run, open[i]);
    }
    free(open);
    table_free(ports);
    grants_close(&actual);
    grants_close(&scratch);
    return rc;
}

/* Changes no more of the policy than it must, so that names, flags and keywords stay. */
static int adopt(struct command_run *run)
{
    if (!decisions_are_open(&run->state)) {
        return run->state.hold == NULL
                   ? revision_check_expectation(run, FABRIC_PARTITIONS)
                   : command_refuse(run,
                                    "no master has read the fabric yet, so nobody knows what is "
                                    "running");
    }
    struct partitions partitions = {0};
    struct buffer text = {0};
    struct source source = {.text = span_of(""), .error = &run->error};
    int rc = revision_read_partitions(run, &text, &partitions);
    rc = rc < 0 ? rc : adopt_tenants(run);
    enum { BY_NAME, BY_KEYWORD, AFTER_KEYWORDS, PASSES };
    for (int pass = BY_NAME; rc == 0 && pass < PASSES && grants_exist(&run->state); pass++) {
        struct differences found = find_differences(run, true);
        sort(&found, by_partition);
        if (pass == BY_KEYWORD) {
            drop_keywords(run, &partitions, &found);
        }
        for (size_t i = 0, end = 0; rc == 0 && pass != BY_KEYWORD && i < found.count; i = end) {
            while (end < found.count && found.list[end].pkey == found.list[i].pkey) {
                end++;
            }
            rc = adopt_partition(run, &partitions, &found.list[i], end - i);
        }
        rc = rc < 0 ? rc : grants_store(&partitions, &source, &run->next);
        free(found.list);
    }
    rc = rc < 0 ? rc : revision_write_partitions(run, &partitions, "partition adopt");
    decisions_note_all(run);
    partitions_close(&partitions);
    buffer_close(&text);
    return rc;
}

static const struct listing difference_rows = {
    "rows", FIELDS({"guid", "PORT"}, {"description"}, {"present"}, {"pkey", "KEY"},
                   {"name", "PARTITION"}, {"has"}, {"policy"})};

const struct command hold_commands[] = {
    {"partition diff", "List where the policy differs from revision REV, or else from held keys",
     ARGUMENTS({"revision", ARG_NUMBER, ARG_OPTIONAL_WORD, "REV"}), COMMAND_QUERY, RIGHT_READ, diff,
     COMMAND_ON_BACKUP, &difference_rows},
    {"partition confirm", "Give the ports what the stored policy says", NULL, COMMAND_EDIT,
     RIGHT_OPERATE, confirm, COMMAND_POLICY},
    {"partition adopt", "Make the policy say what the ports are running with", NULL, COMMAND_EDIT,
     RIGHT_OPERATE, adopt, COMMAND_POLICY,
     .details =
         "A port that is off is left in the default partition alone, as a limited member.\n"},
    {0},
};
