/* Single partitions: looking at them, making and deleting them, and changing their members. */
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "command/decisions.h"
#include "command/edit.h"
#include "command/revision.h"
#include "mad/rate.h"
#include "policy/tenants.h"

enum { MAX_NAMED = 100000 };

/* Returns how many partitions have that key, or are shown with that name. */
static size_t match(const struct table *partitions, const char *name, uint16_t *pkey)
{
    uint64_t number = 0;
    bool is_key = span_number(span_of(name), &number) && number <= UINT16_MAX;
    size_t count = 0;
    bool may_be_shown = strchr(name, '?') != NULL;
    TABLE_FOREACH (struct fabric_partition, partition, partitions) {
        char shown[sizeof(partition->name)];
        shown[0] = '\0';
        if (may_be_shown) {
            text_make_plain(memcpy(shown, partition->name, sizeof(shown)));
        }
        if ((is_key && partition->pkey == (number & MAD_PKEY_DEFAULT)) ||
            (*name != '\0' && (strcmp(partition->name, name) == 0 || strcmp(shown, name) == 0))) {
            *pkey = partition->pkey;
            count++;
        }
    }
    return count;
}

static int find_partition(struct command_run *run, const struct table *partitions, uint16_t *pkey)
{
    const char *name = command_text(run, "partition");
    size_t count = match(partitions, name, pkey);
    if (count == 1) {
        return 0;
    }
    return error_set(
        &run->error, -ENOENT,
        count == 0 ? "there is no partition %s"
                   : "%s is ambiguous: it fits several partitions, so give a key, as in 0x0010",
        span_quote(span_of(name)).text);
}

/* Gives a rule to each partition that ports have, and that the policy does not know. */
static int add_found_partitions(struct command_run *run, struct partitions *partitions)
{
    uint8_t seen[BITS_SIZE(MAD_PKEY_DEFAULT + 1)] = {0};
    struct buffer text = {0};
    TABLE_FOREACH (struct fabric_pkeys, row, run->state.pkeys) {
        struct fabric_keys keys = fabric_keys(row);
        for (size_t i = 0; i < keys.count; i++) {
            uint16_t pkey = keys.keys[i] & MAD_PKEY_DEFAULT;
            if (pkey != 0 && pkey != MAD_PKEY_DEFAULT && !bits_get(seen, pkey) &&
                table_get(partitions->by_key, pkey) == NULL &&
                table_get(run->state.tenants, pkey) == NULL) {
                bits_set(seen, pkey);
                partitions_print_found_head(&run->state, pkey, false, &text);
                policy_print(&text, ";\n");
            }
        }
    }
    int rc = text.size == 0
                 ? 0
                 : partitions_parse(partitions, &(struct source){NULL,
                                                                 {(char *)text.bytes, text.size},
                                                                 .error = &run->error});
    buffer_close(&text);
    return rc;
}

/* What a listing shows of a port: its table, wherever that may differ from the policy. */
static void find_shown(struct grants *grants, const struct fabric *fabric, uint64_t guid)
{
    const struct fabric_address *address = fabric_address(fabric, guid);
    if (decisions_are_open(fabric) && fabric_port_at(fabric, address) != NULL) {
        grants_of_table(grants, fabric_keys(table_get(fabric->pkeys, guid)));
    } else {
        grants_for_port(grants, fabric, guid, grants_node_type(fabric, address));
    }
}

/* Before any policy was given, one that stands for the ports' tables goes into run->next. */
static int assume_policy(struct command_run *run)
{
    struct policy_draft draft = {0};
    int rc = 0;
    if ((!grants_exist(&run->next) || decisions_are_open(&run->next)) &&
        (rc = revision_read_partitions(run, &draft.text, &draft.partitions)) == 0 &&
        (rc = add_found_partitions(run, &draft.partitions)) == 0) {
        struct source source = {
            "the policy", {(char *)draft.text.bytes, draft.text.size}, .error = &run->error};
        rc = grants_store(&draft.partitions, &source, &run->next);
    }
    revision_close_draft(&draft);
    return rc;
}

static json_t *pack_partition(const struct fabric_partition *partition)
{
    json_t *result = json_pack(
        "{s:o, s:o, s:i, s:b}", "pkey", json_sprintf("0x%04x", (unsigned)partition->pkey), "name",
        json_of_plain(partition->name), "sl", partition->sl, "ipoib", partition->ipoib);
    if (partition->ipoib) {
        json_object_set_new(result, "mtu_bytes", json_integer(mad_mtu_bytes(partition->mtu)));
        json_object_set_new(result, "rate_gbps",
                            json_real(mad_rate_mbps(partition->rate) / 1000.0));
    }
    return result;
}

static int partition_list(struct command_run *run)
{
    const struct fabric *fabric = &run->next;
    if (assume_policy(run) < 0) {
        return -EINVAL;
    }
    struct grants grants = {0};
    int(*counts)[2] = xcalloc(MAD_PKEY_DEFAULT + 1, sizeof(*counts));
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        find_shown(&grants, fabric, address->guid);
        for (size_t i = 0; address->absent_since_s == 0 && i < grants.count; i++) {
            counts[grants.list[i].pkey][grants.list[i].membership != MEMBERSHIP_LIMITED]++;
        }
    }
    json_t *list = json_array();
    for (unsigned pkey = 1; pkey <= MAD_PKEY_DEFAULT; pkey++) {
        if (fabric_partition(fabric, pkey) != NULL) {
            json_t *item = pack_partition(fabric_partition(fabric, pkey));
            json_object_set_new(item, "n_limited", json_integer(counts[pkey][0]));
            json_object_set_new(item, "n_full", json_integer(counts[pkey][1]));
            json_array_append_new(list, item);
        }
    }
    const struct fabric_hold *hold = table_get(fabric->hold, 0);
    run->result =
        json_pack("{s:I, s:b, s:s*, s:o}", "revision", (json_int_t)fabric_policy_revision(fabric),
                  "has_policy", grants_exist(&run->state), "held_because",
                  hold_has_begun(fabric) ? hold->reason : NULL, "partitions", list);
    grants_close(&grants);
    free(counts);
    return 0;
}

static void show_member(const struct fabric *fabric, uint64_t guid, uint16_t pkey,
                        struct grants *grants, json_t *list)
{
    const struct fabric_address *address = fabric_address(fabric, guid);
    find_shown(grants, fabric, guid);
    enum membership membership = grants_membership(grants, pkey);
    if (membership == MEMBERSHIP_NONE || json_array_size(list) == MAX_NAMED) {
        return;
    }
    bool is_present = fabric_port_at(fabric, address) != NULL;
    struct fabric_keys keys = fabric_keys(table_get(fabric->pkeys, guid));
    json_t *member = preview_port(fabric, guid);
    json_object_set_new(member, "membership", json_string(partitions_membership_name(membership)));
    json_object_set_new(member, "present", json_boolean(is_present));
    for (size_t i = keys.count; is_present && i-- > 0;) {
        if ((keys.keys[i] & MAD_PKEY_DEFAULT) == pkey) {
            json_object_set_new(member, "index", json_integer((json_int_t)i));
        }
    }
    json_array_append_new(list, member);
}

static int partition_show(struct command_run *run)
{
    const struct fabric *fabric = &run->next;
    uint16_t pkey;
    if (assume_policy(run) < 0 || find_partition(run, fabric->partitions, &pkey) < 0) {
        return -ENOENT;
    }
    struct grants grants = {0};
    json_t *members = json_array();
    for (unsigned lid = 1; lid <= MAD_LID_UNICAST_MAX; lid++) {
        const struct fabric_address *address = fabric_address_of_lid(fabric, lid);
        if (address != NULL && address->lid == lid) {
            show_member(fabric, address->guid, pkey, &grants, members);
        }
    }
    size_t count;
    struct blob_pair *named = grants_list_named(fabric, pkey, &count);
    for (size_t i = 0; i < count; i++) {
        if (fabric_address(fabric, named[i].key) == NULL) {
            show_member(fabric, named[i].key, pkey, &grants, members);
        }
    }
    free(named);
    run->result = pack_partition(fabric_partition(fabric, pkey));
    json_object_set_new(run->result, "members", members);
    grants_close(&grants);
    return 0;
}

/* Makes the head of a rule from the request's name, key and flags. */
static int print_new_rule(struct command_run *run, const char *name, struct buffer *rule)
{
    const char *word;
    policy_print(rule, "%s", name);
    for (size_t i = 0; (word = command_word(run, "flags", i)) != NULL; i++) {
        policy_print(rule, "%c%s", i == 0 && isdigit((unsigned char)*word) ? '=' : ',', word);
    }
    buffer_put(rule, "", 1);
    if (strpbrk((char *)rule->bytes, ":;#\r\n") != NULL) {
        return error_set(&run->error, -EINVAL, "a name or a flag cannot hold :, ; or #");
    }
    rule->bytes[rule->size - 1] = ':';
    return 0;
}

static void warn_if_open(struct command_run *run, uint16_t pkey)
{
    if (pkey != MAD_PKEY_DEFAULT && grants_are_open(&run->next)) {
        command_say(run->warnings,
                    "this partition keeps no hosts apart, since all are full members of the "
                    "default one: see qsmctl tenant, or run qsmctl partition add Default "
                    "ALL_CAS=limited");
    }
}

/* The key that the rule gives, or else the lowest that is free. One that the policy lacks may still
 * be in a port that is out of reach. */
static int choose_key(struct command_run *run, const struct source *rule, uint16_t *pkey)
{
    struct partitions trial = {0};
    int rc = partitions_parse(&trial, rule);
    *pkey = rc == 0 ? trial.rules[0].pkey : 0;
    bool is_ours = rc == 0 && trial.rules[0].is_keyless && *pkey != MAD_PKEY_DEFAULT;
    while (is_ours && *pkey < MAD_PKEY_DEFAULT &&
           (fabric_partition(&run->state, *pkey) != NULL ||
            decisions_key_is_in_use(&run->state, *pkey))) {
        ++*pkey;
    }
    partitions_close(&trial);
    return is_ours && *pkey == MAD_PKEY_DEFAULT ? error_set(&run->error, -ENOSPC, "no key is left")
                                                : rc;
}

static int create(struct command_run *run)
{
    const char *given = command_text(run, "partition");
    struct span rest = span_of(given);
    struct span head = span_take(&rest, ',');
    struct span name = span_take(&head, '=');
    if (name.size == 0) {
        return error_set(&run->error, -EINVAL, "a partition needs a name");
    }
    struct policy_draft draft = {0};
    struct buffer rule = {0};
    int rc = print_new_rule(run, given, &rule);
    struct source source = revision_source(run, NULL, &rule);
    uint16_t pkey = 0;
    rc = rc < 0 ? rc : choose_key(run, &source, &pkey);
    rc = rc < 0 ? rc : revision_open_draft(run, pkey, &draft);
    size_t count = table_count(draft.partitions.by_key);
    bool is_taken = revision_has_name(run, &draft, name);
    if (rc == 0) {
        draft.partitions.last_free_key = pkey - 1;
        rc = partitions_parse(&draft.partitions, &source);
    }
    if (rc == 0 && (is_taken || table_count(draft.partitions.by_key) == count)) {
        rc = error_set(&run->error, -EEXIST, "a partition has that %s already",
                       is_taken ? "name" : "key");
    }
    if (rc == 0) {
        command_say(run->notes, "Partition %s has the key 0x%04x", span_quote(name).text,
                    draft.partitions.rules[draft.partitions.n_rules - 1].pkey);
        rc = revision_enact_draft(run, &draft);
        warn_if_open(run, 0);
    }
    buffer_close(&rule);
    revision_close_draft(&draft);
    return rc;
}

/* The default partition is there without a rule, so it is given one if it may be meant. */
static int open_draft(struct command_run *run, struct policy_draft *draft)
{
    bool is_known = match(run->state.partitions, command_text(run, "partition"), &draft->pkey) == 1;
    if (is_known && table_get(run->state.tenants, draft->pkey) != NULL) {
        return command_refuse(run, "that partition is a tenant: change it with qsmctl tenant");
    }
    if (is_known && draft->pkey != MAD_PKEY_DEFAULT) {
        return revision_open_draft(run, draft->pkey, draft);
    }
    int rc = revision_read_partitions(run, &draft->text, &draft->partitions);
    if (rc == 0 && run->state.hold != NULL &&
        match(draft->partitions.by_key, command_text(run, "partition"), &draft->pkey) == 0) {
        rc = add_found_partitions(run, &draft->partitions);
    }
    if (rc == 0 && table_get(draft->partitions.by_key, MAD_PKEY_DEFAULT) == NULL &&
        find_partition(run, draft->partitions.by_key, &draft->pkey) < 0) {
        rc = partitions_parse(&draft->partitions, &(struct source){"", span_of("Default=0x7fff:"),
                                                                   .error = &run->error});
    }
    return rc < 0 ? rc : find_partition(run, draft->partitions.by_key, &draft->pkey);
}

static int delete_partition(struct command_run *run)
{
    struct policy_draft draft = {0};
    int rc = open_draft(run, &draft);
    if (rc == 0 && draft.pkey == MAD_PKEY_DEFAULT) {
        rc = error_set(&run->error, -EINVAL, "the default partition cannot be deleted");
    }
    if (rc == 0) {
        partitions_delete(&draft.partitions, draft.pkey);
        decisions_note_members(run, draft.pkey, &(struct partition_member){.subject = SUBJECT_ALL},
                               1);
        rc = revision_enact_draft(run, &draft);
    }
    revision_close_draft(&draft);
    return rc;
}

static int set_flags(struct command_run *run)
{
    struct policy_draft draft = {0};
    const char *word;
    int rc = open_draft(run, &draft);
    for (size_t i = 0; rc == 0 && (word = command_word(run, "flags", i)) != NULL; i++) {
        rc = partitions_set_flag(&draft.partitions, draft.pkey,
                                 &(struct source){NULL, span_of(word), .error = &run->error});
    }
    rc = rc < 0 ? rc : revision_enact_draft(run, &draft);
    revision_close_draft(&draft);
    return rc;
}

struct members {
    struct partition_member *list;
    size_t count, capacity;
};

static void add_member(struct members *members, struct partition_member member)
{
    ARRAY_APPEND(members->list, members->count, members->capacity, member);
}

/* Reads a keyword, a port or hosts, perhaps with "=full" or the like after it. */
static int read_members(struct finder *finder, const char *word, struct members *members,
                        struct error *error)
{
    char *name = xstrdup(word);
    char *equals = strrchr(name, '=');
    struct partition_member member = {0};
    struct found_ports found = {0};
    int rc = 0;
    if (equals != NULL) {
        *equals = '\0';
        member.membership = partitions_read_membership(span_of(equals + 1));
    }
    if (equals != NULL && member.membership == MEMBERSHIP_NONE) {
        rc = error_set(error, -EINVAL, "unknown membership %s: write full, limited or both",
                       span_quote(span_of(equals + 1)).text);
    } else if (!partitions_read_subject(span_of(name), &member) || member.subject == SUBJECT_GUID ||
               strcmp(name, partitions_subject_name(member.subject)) != 0) {
        member.subject = SUBJECT_GUID;
        rc = finder_ports(finder, name, &found, error);
    } else {
        add_member(members, member);
    }
    for (size_t i = 0; i < found.count; i++) {
        member.guid = found.list[i].guid;
        add_member(members, member);
    }
    free(found.list);
    free(name);
    return rc;
}

/* A port that has lost its own mention may still come in under a keyword. */
static int check_removed(struct command_run *run, uint16_t pkey,
                         const struct partition_member *members, size_t count)
{
    struct grants grants = {0};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        const struct fabric_address *address = fabric_address(&run->next, members[i].guid);
        if (members[i].subject != SUBJECT_GUID) {
            continue;
        }
        grants_for_port(&grants, &run->next, members[i].guid,
                        address != NULL ? grants_node_type(&run->next, address) : MAD_NODE_ADAPTER);
        const struct grant *grant =
            grants.places[pkey] != 0 ? &grants.list[grants.places[pkey] - 1] : NULL;
        if (grant != NULL && grant->mention != 0 &&
            (pkey != MAD_PKEY_DEFAULT || grant->membership != MEMBERSHIP_LIMITED)) {
            rc = error_set(&run->error, -EINVAL,
                           GUID_FMT " would stay a member through %s: remove that, or add the port "
                                    "as limited",
                           members[i].guid, partitions_subject_name(grant->subject));
        }
    }
    grants_close(&grants);
    return rc;
}

static int change_members(struct command_run *run)
{
    bool adding = run->command->variant;
    struct members named = {0};
    const char *word;
    struct policy_draft draft = {0};
    int rc = open_draft(run, &draft);
    for (size_t i = 0; rc == 0 && (word = command_word(run, "members", i)) != NULL; i++) {
        rc = read_members(&run->finder, word, &named, &run->error);
    }
    struct partition_member *members = named.list;
    size_t count = named.count;
    if (rc == 0) {
        (adding ? partitions_add : partitions_remove)(&draft.partitions, draft.pkey, members,
                                                      count);
        rc = revision_enact_draft(run, &draft);
    }
    if (rc == 0) {
        decisions_note_members(run, draft.pkey, members, count);
    }
    if (rc == 0 && adding) {
        warn_if_open(run, draft.pkey);
    } else if (rc == 0) {
        rc = check_removed(run, draft.pkey, members, count);
    }
    revision_close_draft(&draft);
    free(members);
    return rc;
}

static const struct listing partition_rows = {
    "partitions", FIELDS({"pkey", "KEY"}, {"name"}, {"n_full", "FULL"}, {"n_limited", "LIMITED"},
                         {"sl"}, {"ipoib"}, {"mtu_bytes", "MTU"}, {"rate_gbps", "GB/S"})};
static const struct listing member_rows = {
    "members", FIELDS({"guid", "PORT"}, {"membership"}, {"present"}, {"index"}, {"description"})};

#define PART                                         \
    {                                                \
        "partition", ARG_PARTITION, ARG_WORD, "PART" \
    }

const struct command partitions_commands[] = {
    {"partition list", "List the partitions, which say who may talk to whom", NULL, COMMAND_QUERY,
     RIGHT_READ, partition_list, COMMAND_ON_BACKUP, &partition_rows},
    {"partition show", "List a partition's members", ARGUMENTS(PART), COMMAND_QUERY, RIGHT_READ,
     partition_show, COMMAND_ON_BACKUP, &member_rows, "PART is a name or a key.\n"},
    {"partition create", "Make a partition, with a key or flags such as ipoib or mtu=5",
     ARGUMENTS({"partition", ARG_TEXT, ARG_WORD, "NAME"},
               {"flags", ARG_TEXT, ARG_OPTIONAL_WORDS, "KEY|FLAG"}),
     COMMAND_EDIT, RIGHT_OPERATE, create, COMMAND_POLICY},
    {"partition set", "Change a partition's flags, as in mtu=5, ipoib or no-ipoib",
     ARGUMENTS(PART, {"flags", ARG_TEXT, ARG_WORDS, "FLAG"}), COMMAND_EDIT, RIGHT_OPERATE,
     set_flags, COMMAND_POLICY},
    {"partition delete", "Delete a partition", ARGUMENTS(PART), COMMAND_EDIT, RIGHT_OPERATE,
     delete_partition, COMMAND_POLICY},
    {"partition add", "Add ports to a partition",
     ARGUMENTS(PART, {"members", ARG_PORT, ARG_WORDS, "PORT"}), COMMAND_EDIT, RIGHT_OPERATE,
     change_members, COMMAND_POLICY,
     .details = "A PORT may be a host, a list such as gpu[01-16], or a keyword such as ALL_CAS.\n"
                "It may end in =full or =limited.\n",
     .variant = true},
    {"partition remove", "Take ports out of a partition",
     ARGUMENTS(PART, {"members", ARG_PORT, ARG_WORDS, "PORT"}), COMMAND_EDIT, RIGHT_OPERATE,
     change_members, COMMAND_POLICY},
    {0},
};
