/* Changes a list of partition rules, and writes it out. */
#include "policy/partitions.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "base/log.h"
#include "fabric/blob.h"
#include "fabric/links.h"
#include "mad/rate.h"
#include "policy/grants.h"

void partitions_close(struct partitions *partitions)
{
    table_free(partitions->by_key);
    table_free(partitions->by_name);
    comments_close(&partitions->comments);
    free(partitions->rules);
    free(partitions->members);
    free(partitions->mgids);
    *partitions = (struct partitions){0};
}

static void print_flags(const struct group_flags *flags, const struct group_flags *inherited,
                        struct buffer *out)
{
    const struct {
        const char *name;
        unsigned value, inherited;
    } numbers[] = {
        {"mtu", flags->mtu, inherited->mtu},
        {"rate", flags->rate, inherited->rate},
        {"sl", flags->sl, inherited->sl},
        {"TClass", flags->traffic_class, 0},
        {"FlowLabel", flags->flow_label, inherited->flow_label},
    };
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        if (numbers[i].value != numbers[i].inherited) {
            policy_print(out, ", %s=%u", numbers[i].name, numbers[i].value);
        }
    }
    if (flags->qkey != inherited->qkey) {
        policy_print(out, ", Q_Key=%#x", flags->qkey);
    }
    for (unsigned scope = 0, own = flags->scopes & ~inherited->scopes; own >> scope != 0; scope++) {
        if (own >> scope & 1) {
            policy_print(out, ", scope=%u", scope);
        }
    }
}

static void print_head(const struct partitions *partitions, const struct partition_rule *rule,
                       struct buffer *out)
{
    const struct fabric_partition *partition = table_get(partitions->by_key, rule->pkey);
    policy_print(out, "%s%s0x%04x%s%s", partition->name, partition->name[0] != '\0' ? "=" : "",
                 rule->pkey, rule->ipoib ? ", ipoib" : "", rule->indx0 ? ", indx0" : "");
    print_flags(&rule->flags, &partitions_default_flags, out);
    if (rule->membership != MEMBERSHIP_LIMITED) {
        policy_print(out, ", defmember=%s", partitions_membership_name(rule->membership));
    }
    policy_print(out, ":");
}

static void print_member(const struct partition_member *member, unsigned usual, struct buffer *out)
{
    if (member->subject == SUBJECT_GUID) {
        policy_print(out, "\t" GUID_FMT, member->guid);
    } else {
        policy_print(out, "\t%s", partitions_subject_name(member->subject));
    }
    if (member->membership != usual) {
        policy_print(out, "=%s", partitions_membership_name(member->membership));
    }
}

void partitions_print(const struct partitions *partitions, struct buffer *out)
{
    const struct comments *comments = &partitions->comments;
    size_t member = 0, mgid = 0;
    for (size_t i = 0; i < partitions->n_rules; i++) {
        const struct partition_rule *rule = &partitions->rules[i];
        size_t first_member = member, first_mgid = mgid;
        const char *last = rule->at;
        comments_print_above(comments, rule->at, "", out);
        print_head(partitions, rule, out);
        for (; mgid < partitions->n_mgids && partitions->mgids[mgid].rule == i; mgid++) {
            char text[INET6_ADDRSTRLEN];
            comments_end_line(comments, last, out);
            last = NULL;
            policy_print(out, "\tmgid=%s",
                         inet_ntop(AF_INET6, partitions->mgids[mgid].mgid, text, sizeof(text)));
            print_flags(&partitions->mgids[mgid].flags, &rule->flags, out);
        }
        for (; member < partitions->n_members && partitions->members[member].rule == i; member++) {
            buffer_put(out, ",", member > first_member);
            comments_end_line(comments, last, out);
            last = partitions->members[member].at;
            if (last != NULL) {
                comments_print_above(comments, last, "\t", out);
            }
            print_member(&partitions->members[member], rule->membership, out);
        }
        /* OpenSM takes no semicolon after an MGID, nor an indented one alone. */
        policy_print(out, member == first_member && mgid > first_mgid ? "\n\tNONE;" : ";");
        comments_end_line(comments, last, out);
    }
    if (partitions->n_rules > 0) {
        comments_print_above(comments, NULL, "", out);
    }
}

void partitions_drop_descriptions(struct partitions *partitions, const struct fabric *fabric)
{
    for (size_t i = 0; partitions->comments.beside != NULL && i < partitions->n_members; i++) {
        const struct partition_member *member = &partitions->members[i];
        const struct fabric_address *address = fabric_address(fabric, member->guid);
        if (address != NULL) {
            comments_drop(&partitions->comments, member->at,
                          links_node_name(fabric, address->node_guid).text);
        }
    }
}

enum { MEMBERSHIP_BITS = 3, AT_INDEX_0 = 4, KEY_SHIFT = 3 };

/* Pairs of a P_Key without its membership bit, shifted left and with a membership and AT_INDEX_0
 * added, and a GUID. Limited membership of the default partition goes without saying. */
static size_t list_tables(const struct fabric *fabric, struct blob_pair **pairs)
{
    size_t count = 0, capacity = 0;
    TABLE_FOREACH (struct fabric_address, address, fabric->addresses) {
        struct fabric_keys keys = fabric_keys(table_get(fabric->pkeys, address->guid));
        for (size_t i = 0; address->node_guid != 0 && i < keys.count; i++) {
            unsigned pkey = keys.keys[i] & MAD_PKEY_DEFAULT;
            bool is_full = keys.keys[i] & MAD_PKEY_FULL;
            bool is_first = pkey != MAD_PKEY_DEFAULT && pkey == (keys.keys[0] & MAD_PKEY_DEFAULT);
            if (pkey != 0 && keys.keys[i] != MAD_PKEY_DEFAULT) {
                *pairs = xgrow(*pairs, count, &capacity, sizeof(**pairs));
                (*pairs)[count++] =
                    (struct blob_pair){pkey << KEY_SHIFT | (is_first ? AT_INDEX_0 : 0) |
                                           (is_full ? MEMBERSHIP_FULL : MEMBERSHIP_LIMITED),
                                       address->guid};
            }
        }
    }
    return count;
}

void partitions_print_found_head(const struct fabric *fabric, uint16_t pkey, bool indx0,
                                 struct buffer *out)
{
    const struct fabric_group *group = grants_find_broadcast(fabric->inherited_groups, pkey);
    group =
        group != NULL || fabric->hold == NULL ? group : grants_find_broadcast(fabric->groups, pkey);
    if (pkey == MAD_PKEY_DEFAULT) {
        policy_print(out, "Default=0x7fff, ipoib");
    } else {
        policy_print(out, "pkey_%04x=0x%04x, ipoib", pkey, pkey);
    }
    if (group != NULL && mad_mtu_bytes(group->mtu) != 0 && mad_rate_mbps(group->rate) != 0) {
        struct group_flags flags = {.qkey = group->qkey != GRANTS_IPOIB_QKEY ? group->qkey : 0,
                                    .flow_label = group->flow_label,
                                    .mtu = group->mtu,
                                    .rate = group->rate,
                                    .sl = group->sl,
                                    .traffic_class = group->traffic_class};
        print_flags(&flags, &partitions_default_flags, out);
    }
    policy_print(out, "%s:", indx0 ? ", indx0" : "");
}

void partitions_print_tables(const struct fabric *fabric, struct buffer *out)
{
    const struct fabric_subnet *settings = fabric_subnet(fabric);
    partitions_print_found_head(fabric, MAD_PKEY_DEFAULT, false, out);
    if (settings == NULL || !settings->partitioned) {
        policy_print(out, "\n\tALL=full;\n");
        return;
    }
    struct blob_pair *pairs = NULL;
    size_t count = list_tables(fabric, &pairs);
    if (count > 0) {
        qsort(pairs, count, sizeof(*pairs), blob_compare_pairs);
    }
    policy_print(out, "\n\tALL,\n\tSELF=full");
    unsigned open = MAD_PKEY_DEFAULT << KEY_SHIFT;
    for (size_t n = 0, i = count; n < count; n++, i++) {
        /* The default partition sorts last, and is written first. */
        while (n == 0 && i > 0 && pairs[i - 1].key >> KEY_SHIFT == MAD_PKEY_DEFAULT) {
            i--;
        }
        const struct blob_pair *pair = &pairs[i % count];
        unsigned rule = pair->key & ~MEMBERSHIP_BITS;
        if (rule != open) {
            policy_print(out, ";\n");
            partitions_print_found_head(fabric, rule >> KEY_SHIFT, rule & AT_INDEX_0, out);
        }
        policy_print(out, rule == open ? ",\n" : "\n");
        open = rule;
        print_member(&(struct partition_member){.guid = pair->value,
                                                .subject = SUBJECT_GUID,
                                                .membership = pair->key & MEMBERSHIP_BITS},
                     MEMBERSHIP_LIMITED, out);
    }
    policy_print(out, ";\n");
    free(pairs);
}

void partitions_delete(struct partitions *partitions, uint16_t pkey)
{
    size_t n_rules = 0, n_members = 0, n_mgids = 0;
    for (size_t i = 0, member = 0, mgid = 0; i < partitions->n_rules; i++) {
        bool stays = partitions->rules[i].pkey != pkey;
        for (; member < partitions->n_members && partitions->members[member].rule == i; member++) {
            partitions->members[n_members] = partitions->members[member];
            partitions->members[n_members].rule = n_rules;
            n_members += stays;
        }
        for (; mgid < partitions->n_mgids && partitions->mgids[mgid].rule == i; mgid++) {
            partitions->mgids[n_mgids] = partitions->mgids[mgid];
            partitions->mgids[n_mgids].rule = n_rules;
            n_mgids += stays;
        }
        partitions->rules[n_rules] = partitions->rules[i];
        n_rules += stays;
    }
    partitions->n_rules = n_rules;
    partitions->n_members = n_members;
    partitions->n_mgids = n_mgids;
}

void partitions_remove(struct partitions *partitions, uint16_t pkey,
                       const struct partition_member *members, size_t count)
{
    struct table *named[SUBJECT_GUID + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        table_put(&named[members[i].subject], members[i].guid, row_new(0));
    }
    size_t kept = 0;
    for (size_t i = 0; i < partitions->n_members; i++) {
        const struct partition_member *member = &partitions->members[i];
        if ((pkey != 0 && partitions->rules[member->rule].pkey != pkey) ||
            table_get(named[member->subject], member->guid) == NULL) {
            partitions->members[kept++] = *member;
        }
    }
    partitions->n_members = kept;
    for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
        table_free(named[i]);
    }
}

void partitions_add(struct partitions *partitions, uint16_t pkey,
                    const struct partition_member *members, size_t count)
{
    partitions_remove(partitions, pkey, members, count);
    size_t rule = partitions->n_rules - 1;
    while (partitions->rules[rule].pkey != pkey) {
        rule--;
    }
    size_t place = partitions->n_members;
    while (place > 0 && partitions->members[place - 1].rule > rule) {
        place--;
    }
    partitions->members_capacity = partitions->n_members + count;
    partitions->members =
        xrealloc(partitions->members, partitions->members_capacity, sizeof(*members));
    struct partition_member *added = &partitions->members[place];
    memmove(added + count, added, (partitions->n_members - place) * sizeof(*members));
    partitions->n_members += count;
    for (size_t i = 0; i < count; i++) {
        added[i] = members[i];
        added[i].rule = rule;
        if (added[i].membership == MEMBERSHIP_NONE) {
            added[i].membership = partitions->rules[rule].membership;
        }
    }
}
