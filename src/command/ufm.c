#include "command/ufm.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "command/decisions.h"
#include "command/enforcement.h"
#include "fabric/cloud.h"
#include "mad/rate.h"

#define USUAL_NAME "api_pkey_"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { MTU_2K = 4, MTU_4K = 5 };

int ufm_read_key(struct command_run *run, uint16_t *pkey)
{
    const char *text = command_text(run, "pkey");
    uint64_t number = 0;
    bool is_valid =
        text == NULL || (text_to_number(text, MAD_PKEY_DEFAULT, &number) == 0 && number != 0);
    *pkey = (uint16_t)number;
    return is_valid ? 0 : command_refuse(run, "pkey must be from 0x1 to 0x7fff");
}

/* Enacts what was done to another partition, and returns the rules of this one. */
static struct partitions *turn_to(struct command_run *run, struct ufm_draft *draft, uint16_t pkey)
{
    struct policy_draft *policy = &draft->policy;
    if (policy->pkey == pkey) {
        return &policy->partitions;
    }
    if (draft->rc == 0 && policy->pkey != 0) {
        draft->rc = revision_enact_draft(run, policy);
    }
    revision_close_draft(policy);
    int rc = pkey != 0 ? revision_open_draft(run, pkey, policy) : 0;
    draft->rc = draft->rc < 0 ? draft->rc : rc;
    return &policy->partitions;
}

int ufm_close(struct command_run *run, struct ufm_draft *draft, int rc)
{
    draft->rc = draft->rc < 0 ? draft->rc : rc;
    turn_to(run, draft, 0);
    /* Events are public, and a scheduler would crowd out the fabric's. The audit trail has this. */
    if (run->next.events != run->state.events) {
        table_free(run->next.events);
        run->next.events = table_share(run->state.events);
        fabric_edit_orders(&run->next)->n_events = fabric_orders(&run->state)->n_events;
    }
    TABLE_FOREACH (char, port, table_get(draft->touched, 0) == NULL ? draft->touched : NULL) {
        enforcement_await_port(run, port_at.key);
    }
    table_free(draft->touched);
    return draft->rc < 0 ? draft->rc
                         : fabric_require_format(&run->state, 2, "a request of UFM's", &run->error);
}

static bool exists(struct command_run *run, struct ufm_draft *draft, uint16_t pkey)
{
    return table_get(turn_to(run, draft, pkey)->by_key, pkey) != NULL;
}

static int check_owner(struct command_run *run, uint16_t pkey)
{
    if (pkey == MAD_PKEY_DEFAULT) {
        return error_set(&run->error, -EACCES,
                         "the default partition keeps tenants apart, so UFM's requests cannot "
                         "change it: use qsmctl partition");
    }
    return table_get(run->state.tenants, pkey) == NULL
               ? 0
               : error_set(&run->error, -EPERM, "0x%x is a tenant: change it with qsmctl tenant",
                           pkey);
}

static void touch(struct command_run *run, struct ufm_draft *draft, uint16_t pkey,
                  const struct partition_member *members, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        table_put(&draft->touched, members[i].subject == SUBJECT_GUID ? members[i].guid : 0,
                  row_new(1));
    }
    decisions_note_members(run, pkey, members, count);
}

static int set_qos(struct command_run *run, struct partitions *partitions, uint16_t pkey)
{
    uint64_t kilobytes = command_number(run, "mtu_limit"), mbps = command_number(run, "mbps");
    if (kilobytes == 3) {
        return command_refuse(run, "mtu_limit must be 2 or 4");
    }
    if (mbps != 0 && mad_rate_mbps(mad_rate_code(mbps)) != mbps) {
        return command_refuse(run, "InfiniBand has no rate of %g Gb/s", (double)mbps / 1000);
    }
    for (size_t i = 0; i < partitions->n_rules; i++) {
        struct group_flags *flags = &partitions->rules[i].flags;
        if (partitions->rules[i].pkey != pkey) {
            continue;
        }
        flags->mtu = kilobytes == 0 ? flags->mtu : kilobytes == 2 ? MTU_2K : MTU_4K;
        flags->rate = mbps != 0 ? mad_rate_code(mbps) : flags->rate;
        if (command_value(run, "service_level") != NULL) {
            flags->sl = command_number(run, "service_level");
        }
    }
    return 0;
}

int ufm_provide(struct command_run *run, struct ufm_draft *draft, uint16_t pkey)
{
    const char *given = command_text(run, "name");
    struct error name, rule;
    int rc = check_owner(run, pkey);
    if (rc < 0) {
        return rc;
    }
    if (exists(run, draft, pkey)) {
        /* OpenStack's requests never mention IPoIB, and always need it. */
        bool wants_ipoib =
            command_flag(run, "ip_over_ib") || !command_takes(run->command, "ip_over_ib");
        struct partitions *partitions = turn_to(run, draft, pkey);
        const struct fabric_partition *partition = table_get(partitions->by_key, pkey);
        return wants_ipoib && !partition->ipoib
                   ? partitions_set_flag(
                         partitions, pkey,
                         &(struct source){NULL, span_of("ipoib"), .error = &run->error})
                   : 0;
    }
    if (given != NULL && (!isalpha((unsigned char)*given) || strlen(given) >= FABRIC_NAME_SIZE ||
                          given[strspn(given, NAME_CHARACTERS)] != '\0')) {
        return command_refuse(run, "a partition's name is a letter, and then up to 62 letters, "
                                   "digits, dots, - or _");
    }
    error_format(&name, USUAL_NAME "0x%x", pkey);
    given = given != NULL ? given : name.text;
    if (revision_has_name(run, &draft->policy, span_of(given))) {
        return error_set(&run->error, -EEXIST, "another partition is called %s", given);
    }
    error_format(&rule, "%s=0x%x%s:;", given, pkey,
                 json_is_false(command_value(run, "ip_over_ib")) ? "" : ",ipoib");
    rc = partitions_parse(turn_to(run, draft, pkey),
                          &(struct source){NULL, span_of(rule.text), .error = &run->error});
    return rc < 0 ? rc : set_qos(run, turn_to(run, draft, pkey), pkey);
}

static void delete_partition(struct command_run *run, struct ufm_draft *draft, uint16_t pkey)
{
    const struct partitions *partitions = turn_to(run, draft, pkey);
    for (size_t i = 0; i < partitions->n_members; i++) {
        if (partitions->rules[partitions->members[i].rule].pkey == pkey) {
            touch(run, draft, pkey, &partitions->members[i], 1);
        }
    }
    partitions_delete(turn_to(run, draft, pkey), pkey);
    table_remove(&run->next.passing_partitions, pkey);
    decisions_note_members(run, pkey, &(struct partition_member){.subject = SUBJECT_ALL}, 1);
}

void ufm_abandon(struct command_run *run, struct ufm_draft *draft, uint16_t pkey)
{
    const struct partitions *partitions = turn_to(run, draft, pkey);
    const struct fabric_partition *partition = table_get(partitions->by_key, pkey);
    bool stays = partition == NULL || strncmp(partition->name, USUAL_NAME, strlen(USUAL_NAME)) != 0;
    for (size_t i = 0; i < partitions->n_members; i++) {
        stays |= partitions->rules[partitions->members[i].rule].pkey == pkey;
    }
    if (!stays) {
        delete_partition(run, draft, pkey);
    }
}

/* Index 0 belongs to a rule, and new members go into the partition's last. */
static void provide_rule(struct partitions *partitions, uint16_t pkey, bool index0)
{
    size_t last = partitions->n_rules - 1;
    while (partitions->rules[last].pkey != pkey) {
        last--;
    }
    bool is_used = false;
    for (size_t i = 0; i < partitions->n_members; i++) {
        is_used |= partitions->members[i].rule == last;
    }
    if (is_used && partitions->rules[last].indx0 != index0) {
        partitions->rules = xgrow(partitions->rules, partitions->n_rules,
                                  &partitions->rules_capacity, sizeof(*partitions->rules));
        partitions->rules[partitions->n_rules] = partitions->rules[last];
        last = partitions->n_rules++;
    }
    partitions->rules[last].indx0 = index0;
}

/* Those that are there already keep their places, so that a repeat changes nothing. */
void ufm_add(struct command_run *run, struct ufm_draft *draft, uint16_t pkey,
             const struct partition_member *members, size_t count, bool index0)
{
    struct partitions *partitions = turn_to(run, draft, pkey);
    struct partition_member *missing = xcalloc(count + 1, sizeof(*missing));
    struct table *present = NULL;
    size_t n_missing = 0;
    for (size_t i = 0; i < partitions->n_members; i++) {
        const struct partition_member *member = &partitions->members[i];
        const struct partition_rule *rule = &partitions->rules[member->rule];
        if (rule->pkey == pkey && member->subject != SUBJECT_GUID) { /* It may outrank them. */
            table_free(present);
            present = NULL;
        } else if (rule->pkey == pkey) {
            *(uint8_t *)table_put(&present, member->guid, row_new(1)) =
                rule->indx0 == index0 ? member->membership : MEMBERSHIP_NONE;
        }
    }
    for (size_t i = 0; i < count; i++) {
        const uint8_t *membership = table_get(present, members[i].guid);
        if (membership == NULL || *membership != members[i].membership) {
            missing[n_missing++] = members[i];
            *(uint8_t *)table_put(&present, members[i].guid, row_new(1)) = members[i].membership;
        }
    }
    if (n_missing > 0) {
        provide_rule(partitions, pkey, index0);
        partitions_add(partitions, pkey, missing, n_missing);
    }
    touch(run, draft, pkey, members, count);
    table_free(present);
    free(missing);
}

void ufm_remove(struct command_run *run, struct ufm_draft *draft, uint16_t pkey,
                const struct partition_member *members, size_t count)
{
    partitions_remove(turn_to(run, draft, pkey), pkey, members, count);
    touch(run, draft, pkey, members, count);
}

struct members {
    struct partition_member *all;
    size_t count, capacity;
};

static int read_members(struct command_run *run, struct members *members)
{
    const json_t *each = command_value(run, "memberships");
    const char *name, *usual = command_text(run, "membership");
    if (each != NULL && json_array_size(each) != json_array_size(command_value(run, "members"))) {
        return command_refuse(run, "memberships must be as long as guids");
    }
    for (size_t i = 0; (name = command_word(run, "members", i)) != NULL; i++) {
        const char *word = each != NULL ? command_word(run, "memberships", i) : usual;
        struct found_ports ports = {0};
        int rc = finder_ports(&run->finder, name, &ports, &run->error);
        for (size_t j = 0; rc == 0 && j < ports.count; j++) {
            members->all =
                xgrow(members->all, members->count, &members->capacity, sizeof(*members->all));
            members->all[members->count++] = (struct partition_member){
                .guid = ports.list[j].guid,
                .subject = SUBJECT_GUID,
                .membership =
                    word != NULL ? partitions_read_membership(span_of(word)) : MEMBERSHIP_FULL};
        }
        free(ports.list);
        if (rc < 0) {
            return rc;
        }
    }
    return 0;
}

/* Whether each port now has what was asked for it, and nobody else's index 0 was taken. */
static int check_outcome(struct command_run *run, uint16_t pkey, const struct members *members,
                         bool are_added)
{
    struct grants grants = {0};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < members->count; i++) {
        uint64_t guid = members->all[i].guid;
        const struct fabric *fabric = are_added ? &run->state : &run->next;
        const struct fabric_address *address = fabric_address(fabric, guid);
        grants_for_port(&grants, fabric, guid,
                        address != NULL ? grants_node_type(fabric, address) : MAD_NODE_ADAPTER);
        uint16_t first = grants_first(&grants);
        if (are_added && command_flag(run, "index0") && first != 0 && first != pkey &&
            first != MAD_PKEY_DEFAULT) {
            rc = error_set(&run->error, -EEXIST,
                           GUID_FMT " has 0x%x at index 0: remove it from that partition first",
                           guid, first);
        } else if (!are_added && grants_membership(&grants, pkey) != MEMBERSHIP_NONE) {
            rc = error_set(&run->error, -EPERM,
                           GUID_FMT " would stay a member through a keyword such as ALL", guid);
        }
    }
    grants_close(&grants);
    return rc;
}

/* Returns the partition's members that are not among these. */
static struct members find_others(const struct partitions *partitions, uint16_t pkey,
                                  const struct members *members)
{
    struct members others = {0};
    struct table *named = NULL;
    for (size_t i = 0; i < members->count; i++) {
        table_put(&named, members->all[i].guid, row_new(0));
    }
    for (size_t i = 0; i < partitions->n_members; i++) {
        const struct partition_member *member = &partitions->members[i];
        if (partitions->rules[member->rule].pkey == pkey &&
            (member->subject != SUBJECT_GUID || table_get(named, member->guid) == NULL)) {
            others.all = xgrow(others.all, others.count, &others.capacity, sizeof(*others.all));
            others.all[others.count++] = *member;
        }
    }
    table_free(named);
    return others;
}

enum verb { CREATE, ADD, REPLACE, REMOVE, DELETE, QOS };

static int add_members(struct command_run *run, struct ufm_draft *draft, uint16_t pkey,
                       const struct members *members)
{
    if (!exists(run, draft, pkey)) {
        struct fabric_passing_partition *row = row_new(sizeof(*row));
        row->pkey = pkey;
        table_put(&run->next.passing_partitions, pkey, row);
    }
    int rc = check_outcome(run, pkey, members, true);
    rc = rc < 0 ? rc : ufm_provide(run, draft, pkey);
    if (rc == 0 && run->command->variant == REPLACE) {
        struct members others = find_others(turn_to(run, draft, pkey), pkey, members);
        ufm_remove(run, draft, pkey, others.all, others.count);
        /* A repeat no longer knows whom it has left out. */
        if (others.count == 0 && enforcement_is_unplanned(&run->state)) {
            table_mark(&draft->touched, 0);
        }
        free(others.all);
    }
    if (rc == 0) {
        ufm_add(run, draft, pkey, members->all, members->count, command_flag(run, "index0"));
    }
    return rc;
}

static int apply(struct command_run *run, struct ufm_draft *draft, uint16_t pkey,
                 const struct members *members)
{
    enum verb verb = run->command->variant;
    if ((verb == DELETE || verb == QOS) && !exists(run, draft, pkey)) {
        return error_set(&run->error, -ENOENT, "there is no partition 0x%x", pkey);
    }
    switch (verb) {
    case CREATE:
        table_remove(&run->next.passing_partitions, pkey);
        return ufm_provide(run, draft, pkey);
    case REMOVE:
        ufm_remove(run, draft, pkey, members->all, members->count);
        if (table_get(run->state.passing_partitions, pkey) != NULL) {
            ufm_abandon(run, draft, pkey);
        }
        return 0;
    case DELETE:
        delete_partition(run, draft, pkey);
        return 0;
    case QOS:
        return set_qos(run, turn_to(run, draft, pkey), pkey);
    default:
        return add_members(run, draft, pkey, members);
    }
}

static int change(struct command_run *run)
{
    uint16_t pkey;
    struct ufm_draft draft = {0};
    struct members members = {0};
    int rc = ufm_read_key(run, &pkey);
    rc = rc < 0 ? rc : check_owner(run, pkey);
    rc = rc < 0 ? rc : read_members(run, &members);
    rc = ufm_close(run, &draft, rc < 0 ? rc : apply(run, &draft, pkey, &members));
    if (rc == 0 && run->command->variant == REMOVE) {
        rc = check_outcome(run, pkey, &members, false);
    }
    free(members.all);
    return rc;
}

/* clang-format off */
#define KEY {"pkey", ARG_TEXT, ARG_WORD, "pkey"}
#define MEMBERS {"members", ARG_PORT, ARG_OPTIONAL_WORDS, "PORT"}
#define LIMITS {"mtu_limit", ARG_NUMBER, .min = 2, .max = 4}, \
    {"service_level", ARG_NUMBER, .max = 15}, {"mbps", ARG_NUMBER, .max = UINT32_MAX}
#define TERMS {"membership", ARG_CHOICE, ARG_OPTION, "full|limited"}, {"index0", ARG_FLAG}, \
    {"ip_over_ib", ARG_FLAG}, {"name", ARG_TEXT}, LIMITS
#define EACH {"memberships", ARG_CHOICE, ARG_OPTIONAL_WORDS, "full|limited"}
#define EDIT(verb) COMMAND_EDIT, RIGHT_TENANTS, change, UFM_EDIT, .variant = (verb)
/* clang-format on */

const struct command ufm_commands[] = {
    {"ufm create", "Make a partition that stays while empty", ARGUMENTS(KEY, TERMS), EDIT(CREATE)},
    {"ufm add", "Add members, making the partition", ARGUMENTS(KEY, MEMBERS, EACH, TERMS),
     EDIT(ADD)},
    {"ufm replace", "Replace all members", ARGUMENTS(KEY, MEMBERS, EACH, TERMS), EDIT(REPLACE)},
    {"ufm remove", "Remove members", ARGUMENTS(KEY, MEMBERS), EDIT(REMOVE)},
    {"ufm delete", "Delete a partition", ARGUMENTS(KEY), EDIT(DELETE)},
    {"ufm qos", "Set a partition's MTU, SL and rate", ARGUMENTS(KEY, LIMITS), EDIT(QOS)},
    {0},
};
