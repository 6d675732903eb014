/*
 * Reads partitions.conf. It takes what OpenSM takes, with the same meaning, but refuses where
 * OpenSM would guess. A rule's head lies on one line. Its members follow, up to a semicolon.
 */
#include <arpa/inet.h>
#include <ctype.h>

#include "policy/partitions.h"

enum { MAX_SCOPE = 15, MAX_SL = 15, MAX_FLOW_LABEL = 0xFFFFF };

/* 2,048 bytes and 10 Gb/s. */
const struct group_flags partitions_default_flags = {.mtu = 4, .rate = 3};

struct parser {
    struct partitions *out;
    const struct source *source;
    bool in_rule;
    const char *last_line; /* The one before this that was not empty. */
};

const char *partitions_subject_name(enum subject subject)
{
    static const char *const names[] = {"ALL", "ALL_CAS", "ALL_SWITCHES", "ALL_ROUTERS", "SELF"};
    return names[subject];
}

const char *partitions_membership_name(enum membership membership)
{
    static const char *const names[] = {"none", "limited", "full", "both"};
    return names[membership];
}

bool partitions_read_subject(struct span word, struct partition_member *member)
{
    member->guid = 0;
    for (member->subject = SUBJECT_ALL; member->subject < SUBJECT_GUID; member->subject++) {
        if (span_abbreviates(word, partitions_subject_name(member->subject))) {
            return true;
        }
    }
    return span_number(word, &member->guid) && member->guid != 0;
}

enum membership partitions_read_membership(struct span word)
{
    enum membership membership = MEMBERSHIP_BOTH;
    while (membership != MEMBERSHIP_NONE &&
           !span_abbreviates(word, partitions_membership_name(membership))) {
        membership--;
    }
    return membership;
}

static int read_membership(const struct source *source, struct span word, uint8_t *membership)
{
    *membership = partitions_read_membership(word);
    return *membership != MEMBERSHIP_NONE
               ? 0
               : source_fail(source, word.at, "unknown membership %s: write full, limited or both",
                             span_quote(word).text);
}

/* Splits NAME=VALUE. Without an equals sign, the value is empty and lies at the end. */
static struct span take_name(struct span item, struct span *value)
{
    *value = item;
    struct span name = span_take(value, '=');
    *value = value->at != NULL ? span_trim(*value) : (struct span){item.at + item.size, 0};
    return name;
}

static int read_group_flag(const struct source *source, struct span item, struct group_flags *flags)
{
    struct span value;
    struct span name = take_name(item, &value);
    uint64_t number = 0;
    int rc = 0;
    if (span_abbreviates(name, "mtu")) {
        rc = source_mtu(source, value, &flags->mtu);
    } else if (span_abbreviates(name, "rate")) {
        rc = source_rate(source, value, &flags->rate);
    } else if (span_abbreviates(name, "scope")) {
        rc = source_number(source, value, "scope", 1, MAX_SCOPE, &number);
        flags->scopes |= 1U << (number & MAX_SCOPE);
    } else if (span_abbreviates(name, "Q_Key")) {
        rc = source_number(source, value, "Q_Key", 0, UINT32_MAX, &number);
        flags->qkey = (uint32_t)number;
    } else if (span_abbreviates(name, "TClass")) {
        rc = source_number(source, value, "TClass", 0, UINT8_MAX, &number);
        flags->traffic_class = (uint8_t)number;
    } else if (span_abbreviates(name, "sl")) {
        rc = source_number(source, value, "sl", 0, MAX_SL, &number);
        flags->sl = (uint8_t)number;
    } else if (span_abbreviates(name, "FlowLabel")) {
        rc = source_number(source, value, "FlowLabel", 0, MAX_FLOW_LABEL, &number);
        flags->flow_label = (uint32_t)number;
    } else if (item.size > 0) {
        rc = source_fail(source, item.at,
                         "unknown flag %s: there are ipoib, indx0, defmember=, mtu=, rate=, sl=, "
                         "scope=, Q_Key=, TClass= and FlowLabel=",
                         span_quote(item).text);
    }
    return rc;
}

static int read_rule_flag(const struct source *source, struct span item,
                          struct partition_rule *rule)
{
    struct span value;
    struct span name = take_name(item, &value);
    /* OpenSM ignores the value of these two, so that one which says no is ambiguous. */
    bool says_yes = !span_has(item, '=') || span_is(value, "1") ||
                    span_is_in_any_case(value, "true") || span_is_in_any_case(value, "yes");
    if (says_yes && span_abbreviates(name, "ipoib")) {
        rule->ipoib = true;
    } else if (says_yes && span_is(name, "indx0")) {
        rule->indx0 = true;
    } else if (span_abbreviates(name, "defmember")) {
        return read_membership(source, value, &rule->membership);
    } else {
        return read_group_flag(source, item, &rule->flags);
    }
    return 0;
}

static int read_key(const struct source *source, struct span word, uint16_t *pkey)
{
    uint64_t number;
    if (!span_number(word, &number)) {
        return source_fail(source, word.at, "the key %s is not a number", span_quote(word).text);
    }
    if (number > UINT16_MAX) {
        return source_fail(source, word.at, "the key %s exceeds 16 bits", span_quote(word).text);
    }
    *pkey = number & MAD_PKEY_DEFAULT;
    return *pkey != 0 ? 0
                      : source_fail(source, word.at,
                                    "%s is key 0, which is invalid: only the low 15 bits count",
                                    span_quote(word).text);
}

static int choose_key(struct parser *parser, struct span name, uint16_t *pkey)
{
    struct partitions *out = parser->out;
    const uint16_t *known = table_get(out->by_name, span_hash(name));
    if (known != NULL || span_is(name, "Default")) {
        *pkey = known != NULL ? *known : MAD_PKEY_DEFAULT;
        return 0;
    }
    while (++out->last_free_key < MAD_PKEY_DEFAULT) {
        if (table_get(out->by_key, out->last_free_key) == NULL) {
            *pkey = out->last_free_key;
            return 0;
        }
    }
    return source_fail(parser->source, name.at, "no key is left for %s", span_quote(name).text);
}

static int check_name(const struct source *source, struct span name)
{
    const size_t limit = sizeof((struct fabric_partition){0}.name) - 1;
    for (size_t i = 0; i < name.size; i++) {
        if (iscntrl((unsigned char)name.at[i]) && name.at[i] != '\t') {
            return source_fail(source, name.at + i, "a name holds a control character");
        }
    }
    return name.size <= limit
               ? 0
               : source_fail(source, name.at, "a name has more than %zu bytes", limit);
}

/* A partition has the name of its first rule, the SL of its last, and the first IPoIB group. */
static void note_partition(struct partitions *out, const struct partition_rule *rule,
                           struct span name)
{
    struct fabric_partition *partition = table_edit(&out->by_key, rule->pkey);
    if (partition == NULL) {
        partition = table_put(&out->by_key, rule->pkey, row_new(sizeof(*partition)));
        partition->pkey = rule->pkey;
        memcpy(partition->name, name.at, name.size);
        const uint16_t *other = table_get(out->by_name, span_hash(name));
        /* OpenSM calls the default partition "Default", whatever the file says. */
        if (name.size > 0 && rule->pkey != MAD_PKEY_DEFAULT &&
            (other == NULL || *other > rule->pkey)) {
            uint16_t *key = table_put(&out->by_name, span_hash(name), row_new(sizeof(*key)));
            *key = rule->pkey;
        }
    }
    partition->sl = rule->flags.sl;
    if (rule->ipoib && !partition->ipoib) {
        partition->ipoib = true;
        partition->mtu = rule->flags.mtu;
        partition->rate = rule->flags.rate;
    }
}

static int read_head(struct parser *parser, struct span head)
{
    const struct source *source = parser->source;
    struct partitions *out = parser->out;
    struct partition_rule rule = {
        .at = head.at, .flags = partitions_default_flags, .membership = MEMBERSHIP_LIMITED};
    struct span first = span_take(&head, ',');
    struct span key;
    struct span name = take_name(first, &key);
    int rc = check_name(source, name);
    if (rc == 0 && span_has(first, '=')) {
        rc = read_key(source, key, &rule.pkey);
    } else if (rc == 0 && name.size > 0 && isdigit((unsigned char)name.at[0])) {
        rc = read_key(source, name, &rule.pkey);
        name.size = 0;
    } else if (rc == 0) {
        rule.is_keyless = true;
        rc = choose_key(parser, name, &rule.pkey);
    }
    while (rc == 0 && head.at != NULL) {
        rc = read_rule_flag(source, span_take(&head, ','), &rule);
    }
    if (rc == 0 && out->n_rules == PARTITIONS_MAX_RULES) {
        rc = source_fail(source, rule.at, "there are more than %d rules", PARTITIONS_MAX_RULES);
    }
    if (rc == 0) {
        ARRAY_APPEND(out->rules, out->n_rules, out->rules_capacity, rule);
        note_partition(out, &rule, name);
    }
    return rc;
}

/* The entry's flags take up the rest of the line. */
static int read_mgid(struct parser *parser, struct span gid, struct span *flags)
{
    struct partitions *out = parser->out;
    struct partition_mgid entry = {
        .at = gid.at, .flags = out->rules[out->n_rules - 1].flags, .rule = out->n_rules - 1};
    char text[INET6_ADDRSTRLEN] = "";
    memcpy(text, gid.at, gid.size < sizeof(text) ? gid.size : 0);
    if (span_has(gid, '\0') || inet_pton(AF_INET6, text, entry.mgid) != 1 ||
        entry.mgid[0] != 0xFF) {
        return source_fail(parser->source, gid.at, "%s is not a multicast GID",
                           span_quote(gid).text);
    }
    entry.flags.traffic_class = 0; /* The one flag that OpenSM does not hand down. */
    int rc = 0;
    while (rc == 0 && flags->at != NULL) {
        rc = read_group_flag(parser->source, span_take(flags, ','), &entry.flags);
    }
    ARRAY_APPEND(out->mgids, out->n_mgids, out->mgids_capacity, entry);
    return rc;
}

static int refuse_member(const struct source *source, struct span name)
{
    struct span rest = name;
    uint64_t number;
    const char *cause =
        "is not a port GUID or a keyword such as ALL: a file cannot hold host names";
    if (span_number(span_take_word(&rest), &number)) {
        cause = rest.size > 0 ? "lacks a comma between two members" : "is not a valid port GUID";
    } else if (name.size > 2 && span_is_in_any_case((struct span){name.at, 2}, "0x")) {
        cause = span_has(name, 'O') || span_has(name, 'o')
                    ? "is not a port GUID: it holds the letter O"
                    : "is not a port GUID: that is 0x and up to 16 hexadecimal digits";
    }
    return source_fail(source, name.at, "%s %s", span_quote(name).text, cause);
}

static int read_member(struct parser *parser, struct span item)
{
    struct partitions *out = parser->out;
    struct partition_member member = {.at = item.at,
                                      .rule = out->n_rules - 1,
                                      .membership = out->rules[out->n_rules - 1].membership};
    struct span value;
    struct span name = take_name(item, &value);
    if (item.size == 0 || span_abbreviates(name, "NONE")) {
        return 0;
    }
    if (!partitions_read_subject(name, &member)) {
        return refuse_member(parser->source, name);
    }
    if (span_has(item, '=') && read_membership(parser->source, value, &member.membership) < 0) {
        return -EINVAL;
    }
    if (out->n_members == PARTITIONS_MAX_MEMBERS) {
        return source_fail(parser->source, item.at, "there are more than %d members",
                           PARTITIONS_MAX_MEMBERS);
    }
    ARRAY_APPEND(out->members, out->n_members, out->members_capacity, member);
    return 0;
}

/* 'continues' says that the rule began on an earlier line. */
static int read_members(struct parser *parser, struct span rest, bool continues)
{
    const char *start = rest.at;
    while (rest.at != NULL) {
        struct span item = span_take(&rest, ',');
        struct span value;
        if (span_is(take_name(item, &value), "mgid")) {
            return read_mgid(parser, value, &rest);
        }
        if (read_member(parser, item) == 0) {
            continue;
        }
        if (span_has(item, ':') || span_has(rest, ':')) {
            return source_fail(
                parser->source, continues ? start : item.at,
                "a new rule seems to begin, but line %u lacks the semicolon (;) that ends the last",
                source_line(parser->source, continues ? parser->last_line : item.at));
        }
        return -EINVAL;
    }
    return 0;
}

/* Reads what lies between two semicolons or ends of lines. */
static int read_part(struct parser *parser, struct span part)
{
    bool continues = parser->in_rule;
    if (!continues) {
        if (!span_has(part, ':')) {
            return source_fail(parser->source, part.at,
                               "no colon (:) stands before the members in %s",
                               span_quote(part).text);
        }
        if (read_head(parser, span_take(&part, ':')) < 0) {
            return -EINVAL;
        }
        parser->in_rule = true;
    }
    return read_members(parser, part, continues);
}

static int read_line(struct parser *parser, struct span line)
{
    const char *start = line.at;
    while (line.at != NULL) {
        struct span part = span_take(&line, ';');
        if (part.size > 0 && read_part(parser, part) < 0) {
            return -EINVAL;
        }
        parser->in_rule &= line.at == NULL;
    }
    parser->last_line = start;
    return 0;
}

/* The line has added the rules and members from those on. Without any, its comments wait for the
 * next that does. */
static void keep_comments(struct partitions *out, size_t rule, size_t member, struct span above,
                          struct span beside, struct buffer *lines)
{
    const char *first = member < out->n_members ? out->members[member].at : NULL;
    const char *last = member < out->n_members ? out->members[out->n_members - 1].at : NULL;
    if (rule < out->n_rules) {
        last = out->rules[out->n_rules - 1].at; /* A comment after a rule is about all of it. */
        first = first != NULL ? MIN(first, out->rules[rule].at) : out->rules[rule].at;
    }
    comments_collect(above, lines);
    if (first != NULL) {
        comments_attach(&out->comments.above, first, lines);
    }
    comments_collect(beside, lines);
    if (last != NULL) {
        comments_attach(&out->comments.beside, last, lines);
    }
}

int partitions_parse(struct partitions *partitions, const struct source *source)
{
    struct parser parser = {.out = partitions, .source = source};
    struct span rest = source->text;
    struct buffer lines = {0};
    bool has_comments = span_has(rest, '#');
    const char *read = rest.at;
    int rc = 0;
    for (struct span line; rc == 0 && span_take_line(&rest, &line); read = rest.at) {
        size_t rule = partitions->n_rules, member = partitions->n_members;
        const char *end = line.at + line.size;
        rc = read_line(&parser, line);
        if (rc == 0 && has_comments) {
            keep_comments(partitions, rule, member, (struct span){read, line.at - read},
                          (struct span){end, rest.at - end}, &lines);
        }
    }
    if (rc == 0 && has_comments) {
        comments_collect((struct span){read, source->text.at + source->text.size - read}, &lines);
        comments_attach(&partitions->comments.above, NULL, &lines);
    }
    buffer_close(&lines);
    return rc < 0 || partitions->n_rules > 0
               ? rc
               : source_fail(source, source->text.at, "the file is empty: it holds no rule");
}

int partitions_set_flag(struct partitions *partitions, uint16_t pkey, const struct source *source)
{
    struct span flag = span_trim(source->text);
    for (size_t i = 0, mgid = 0; i < partitions->n_rules; i++) {
        struct partition_rule *rule = &partitions->rules[i];
        struct group_flags old = rule->flags;
        if (rule->pkey == pkey && span_is(flag, "no-ipoib")) {
            rule->ipoib = false;
        } else if (rule->pkey == pkey && span_is(flag, "no-indx0")) {
            rule->indx0 = false;
        } else if (rule->pkey == pkey && read_rule_flag(source, flag, rule) < 0) {
            return -EINVAL;
        }
        /* Its groups follow wherever they had the rule's value. */
        for (; mgid < partitions->n_mgids && partitions->mgids[mgid].rule == i; mgid++) {
            struct group_flags *own = &partitions->mgids[mgid].flags;
            own->mtu = own->mtu == old.mtu ? rule->flags.mtu : own->mtu;
            own->rate = own->rate == old.rate ? rule->flags.rate : own->rate;
            own->sl = own->sl == old.sl ? rule->flags.sl : own->sl;
            own->qkey = own->qkey == old.qkey ? rule->flags.qkey : own->qkey;
            own->flow_label =
                own->flow_label == old.flow_label ? rule->flags.flow_label : own->flow_label;
        }
    }
    return 0;
}
