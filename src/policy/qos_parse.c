/* Reads qos-policy.conf: sections that hold items, which hold lines of "field: value". */
#include "policy/partitions.h"
#include "policy/qos_draft.h"

enum { MAX_SL = 15, MAX_LIFETIME = 63, MAX_CLASS = 0xFFF, MAX_REFERENCES = 100000 };

/* Service IDs of the protocols that qos-ulps knows: these plus a TCP port. */
enum { SDP_SERVICES = 0x10000, IP_SERVICES = 0x1060000, RDS_PORT = 0x48CA, ISER_PORT = 0x0CBC };

static const struct section {
    const char *name, *item;
} sections[] = {
    [QOS_GROUP] = {"port-groups", "port-group"},
    [QOS_LEVEL] = {"qos-levels", "qos-level"},
    [QOS_RULE] = {"qos-match-rules", "qos-match-rule"},
    [QOS_ULP] = {"qos-ulps", NULL},
    [QOS_KINDS] = {"qos-setup", NULL}, /* OpenSM reads it and ignores it. */
};

struct parser {
    struct qos_draft *draft;
    struct source *source;
    const struct section *section; /* The one that is open, or NULL. */
    const char *section_at;
    struct qos_item *item; /* Likewise. */
};

void qos_add_range(struct qos_item *item, enum qos_list list, uint64_t first, uint64_t last)
{
    struct qos_ranges *ranges = &item->lists[list];
    ARRAY_APPEND(ranges->pairs, ranges->count, ranges->capacity,
                 (struct blob_pair){MIN(first, last), MAX(first, last)});
}

static int add_item(struct parser *parser, enum qos_kind kind, const char *at,
                    struct qos_item **item)
{
    struct qos_items *all = &parser->draft->of[kind];
    if (all->count == QOS_MAX_ITEMS) {
        return source_fail(parser->source, at, "%s has room for %d entries", sections[kind].name,
                           QOS_MAX_ITEMS);
    }
    all->items = xgrow(all->items, all->count, &all->capacity, sizeof(*all->items));
    *item = &all->items[all->count++];
    **item = (struct qos_item){.at = at};
    return 0;
}

static struct span unquote(struct span text)
{
    bool is_quoted = text.size >= 2 && text.at[0] == '"' && text.at[text.size - 1] == '"';
    return is_quoted ? (struct span){text.at + 1, text.size - 2} : text;
}

/* Reads "1, 5-9", and adds 'base' to each value. */
static int read_ranges(struct parser *parser, struct span text, uint64_t max, uint64_t base,
                       struct qos_item *item, enum qos_list list)
{
    bool are_keys = list == QOS_PKEYS || list == QOS_LEVEL_PKEYS || list == QOS_MEMBER_PKEYS;
    uint64_t mask = are_keys ? MAD_PKEY_DEFAULT : UINT64_MAX;
    while (text.at != NULL) {
        struct span end = span_take(&text, ',');
        struct span start = span_take(&end, '-');
        uint64_t first, last;
        if (source_number(parser->source, start, "each value", 0, max, &first) < 0 ||
            source_number(parser->source, end.at != NULL ? span_trim(end) : start, "each value", 0,
                          max, &last) < 0) {
            return -EINVAL;
        }
        if ((first & ~mask) != (last & ~mask)) {
            /* It spans the membership bit, so its two parts wrap around. */
            qos_add_range(item, list, MIN(first, last), mask);
            last = MAX(first, last);
            first = 0;
        }
        qos_add_range(item, list, base + (first & mask), base + (last & mask));
    }
    return 0;
}

static bool has_partition_named(const struct fabric *fabric, struct span name)
{
    TABLE_FOREACH (struct fabric_partition, partition, fabric->partitions) {
        if (span_is(name, partition->name)) {
            return true;
        }
    }
    return false;
}

static int read_node_type(struct parser *parser, struct span word)
{
    static const char *const types[] = {"ALL", "CA", "SWITCH", "ROUTER", "SELF"};
    for (enum subject subject = SUBJECT_ALL; subject < SUBJECT_GUID; subject++) {
        if (span_is_in_any_case(word, types[subject])) {
            qos_add_range(parser->item, QOS_SUBJECTS, subject, subject);
            return 0;
        }
    }
    return source_fail(parser->source, word.at,
                       "unknown node type %s: write CA, SWITCH, ROUTER, ALL or SELF",
                       span_quote(word).text);
}

static int read_name(struct parser *parser, struct span name, enum qos_list list)
{
    struct qos_draft *draft = parser->draft;
    if (name.size == 0 || draft->n_references == MAX_REFERENCES) {
        return source_fail(parser->source, name.at,
                           name.size == 0 ? "a name is missing" : "the rules name too many groups");
    }
    if (list == QOS_SUBJECTS) {
        return read_node_type(parser, name);
    }
    if (list == QOS_SOURCES || list == QOS_DESTINATIONS) {
        ARRAY_APPEND(draft->references, draft->n_references, draft->references_capacity,
                     (struct qos_reference){name, draft->of[QOS_RULE].count - 1, list});
        return 0;
    }
    if (list == QOS_PORT_NAMES && memmem(name.at, name.size, "/P", 2) == NULL) {
        return source_fail(parser->source, name.at, "%s does not end in a port, such as /P1",
                           span_quote(name).text);
    }
    if (list == QOS_PARTITION_NAMES && parser->item->lists[list].count < SOURCE_MAX_WARNINGS &&
        !has_partition_named(draft->fabric, name)) {
        source_warn(parser->source, name.at, "there is no partition %s", span_quote(name).text);
    }
    qos_add_range(parser->item, list, span_hash(name), span_hash(name));
    return 0;
}

static int read_term(struct parser *parser, struct span field, struct span value)
{
    struct fabric_qos_rule *terms = &parser->item->terms;
    uint64_t number = 0;
    int rc = 0;
    if (span_is(field, "sl")) {
        rc = source_number(parser->source, value, "sl", 0, MAX_SL, &number);
        terms->has_sl = true;
        terms->sl = (uint8_t)number;
    } else if (span_is(field, "packet-life")) {
        rc = source_number(parser->source, value, "packet-life", 0, MAX_LIFETIME, &number);
        terms->has_lifetime = true;
        terms->lifetime = (uint8_t)number;
    } else if (span_is(field, "mtu-limit")) {
        rc = source_mtu(parser->source, value, &terms->mtu);
    } else if (span_is(field, "rate-limit")) {
        rc = source_rate(parser->source, value, &terms->rate);
    } else if (span_is(field, "path-bits")) {
        source_warn(parser->source, field.at, "path-bits has no effect, as in OpenSM");
    } else {
        rc = -ENOENT;
    }
    return rc;
}

static int read_field(struct parser *parser, struct span line)
{
    static const struct {
        enum qos_kind kind;
        enum qos_list list;
        const char *name;
        uint64_t max; /* Zero for a list of names. */
    } fields[] = {
        {QOS_GROUP, QOS_GUIDS, "port-guid", UINT64_MAX},
        {QOS_GROUP, QOS_MEMBER_PKEYS, "pkey", UINT16_MAX},
        {QOS_GROUP, QOS_PORT_NAMES, "port-name", 0},
        {QOS_GROUP, QOS_PARTITION_NAMES, "partition", 0},
        {QOS_GROUP, QOS_SUBJECTS, "node-type", 0},
        {QOS_LEVEL, QOS_LEVEL_PKEYS, "pkey", UINT16_MAX},
        {QOS_RULE, QOS_SOURCES, "source", 0},
        {QOS_RULE, QOS_DESTINATIONS, "destination", 0},
        {QOS_RULE, QOS_CLASSES, "qos-class", MAX_CLASS},
        {QOS_RULE, QOS_SERVICES, "service-id", UINT64_MAX},
        {QOS_RULE, QOS_PKEYS, "pkey", UINT16_MAX},
    };
    enum qos_kind kind = parser->section - sections;
    struct span field = span_take(&line, ':');
    if (line.at == NULL) {
        return source_fail(parser->source, field.at, "expected \"field: value\" or end-%s, not %s",
                           parser->section->item, span_quote(field).text);
    }
    struct span value = span_trim(line);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        if (fields[i].kind != kind || !span_is(field, fields[i].name)) {
            continue;
        }
        if (fields[i].max != 0) {
            return read_ranges(parser, value, fields[i].max, 0, parser->item, fields[i].list);
        }
        int rc = 0;
        while (rc == 0 && value.at != NULL) {
            rc = read_name(parser, unquote(span_take(&value, ',')), fields[i].list);
        }
        return rc;
    }
    if (span_is(field, kind == QOS_RULE ? "qos-level-name" : "name")) {
        parser->item->name = unquote(value);
        return 0;
    }
    int rc = span_is(field, "use") ? 0
             : kind == QOS_LEVEL   ? read_term(parser, field, value)
                                   : -ENOENT;
    return rc != -ENOENT ? rc
                         : source_fail(parser->source, field.at, "a %s has no field %s",
                                       parser->section->item, span_quote(field).text);
}

/* What follows the comma in a line of qos-ulps. GUIDs make a port group without a name. */
static int read_ulp_criterion(struct parser *parser, struct span ulp, struct span text,
                              struct qos_item *rule)
{
    static const struct {
        const char *ulp, *name;
        enum qos_list list;
        uint64_t max, base;
    } forms[] = {
        {"sdp", "port-num", QOS_SERVICES, UINT16_MAX, SDP_SERVICES},
        {"rds", "port-num", QOS_SERVICES, UINT16_MAX, IP_SERVICES},
        {"iser", "port-num", QOS_SERVICES, UINT16_MAX, IP_SERVICES},
        {"ipoib", "pkey", QOS_PKEYS, UINT16_MAX, 0},
        {"srp", "target-port-guid", QOS_DESTINATIONS, UINT64_MAX, 0},
        {"any", "service-id", QOS_SERVICES, UINT64_MAX, 0},
        {"any", "pkey", QOS_PKEYS, UINT16_MAX, 0},
        {"any", "target-port-guid", QOS_DESTINATIONS, UINT64_MAX, 0},
        {"any", "source-port-guid", QOS_SOURCES, UINT64_MAX, 0},
        {"any", "source-target-port-guid", QOS_EITHER_END, UINT64_MAX, 0},
    };
    struct span name = span_take_word(&text);
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        if (!span_is_in_any_case(ulp, forms[i].ulp) || !span_is(name, forms[i].name)) {
            continue;
        }
        if (forms[i].list > QOS_EITHER_END) {
            return read_ranges(parser, text, forms[i].max, forms[i].base, rule, forms[i].list);
        }
        struct qos_item *group;
        size_t number = parser->draft->of[QOS_GROUP].count;
        qos_add_range(rule, forms[i].list, number, number);
        int rc = add_item(parser, QOS_GROUP, name.at, &group);
        return rc < 0 ? rc : read_ranges(parser, text, forms[i].max, 0, group, QOS_GUIDS);
    }
    return source_fail(parser->source, ulp.at, "%s cannot be matched by %s", span_quote(ulp).text,
                       span_quote(name).text);
}

static int read_ulp(struct parser *parser, struct span line)
{
    static const struct {
        const char *ulp;
        enum qos_list list;
        uint64_t first, last;
    } plain[] = {
        {"sdp", QOS_SERVICES, SDP_SERVICES, SDP_SERVICES + UINT16_MAX},
        {"rds", QOS_SERVICES, IP_SERVICES + RDS_PORT, IP_SERVICES + RDS_PORT},
        {"iser", QOS_SERVICES, IP_SERVICES + ISER_PORT, IP_SERVICES + ISER_PORT},
        {"ipoib", QOS_PKEYS, MAD_PKEY_DEFAULT, MAD_PKEY_DEFAULT},
    };
    struct span criterion = span_take(&line, ':');
    struct span ulp = span_take(&criterion, ',');
    struct qos_item *rule = &parser->draft->fallback;
    uint64_t sl;
    if (line.at == NULL) {
        return source_fail(parser->source, ulp.at, "expected \"protocol : SL\" or end-qos-ulps");
    }
    bool is_default = criterion.at == NULL && span_is_in_any_case(ulp, "default");
    if (source_number(parser->source, span_trim(line), "the SL", 0, MAX_SL, &sl) < 0 ||
        (!is_default && add_item(parser, QOS_ULP, ulp.at, &rule) < 0)) {
        return -EINVAL;
    }
    rule->at = ulp.at;
    rule->terms.has_sl = true;
    rule->terms.sl = (uint8_t)sl;
    if (criterion.at != NULL) {
        return read_ulp_criterion(parser, ulp, span_trim(criterion), rule);
    }
    for (size_t i = 0; i < ARRAY_SIZE(plain); i++) {
        if (span_is_in_any_case(ulp, plain[i].ulp)) {
            qos_add_range(rule, plain[i].list, plain[i].first, plain[i].last);
            return 0;
        }
    }
    return is_default
               ? 0
               : source_fail(parser->source, ulp.at,
                             "%s is not default, sdp, rds, iser or ipoib, and has no criterion",
                             span_quote(ulp).text);
}

static bool is_end_of(struct span line, const char *name)
{
    return span_is(span_take(&line, '-'), "end") && span_is(line, name);
}

static int open_section(struct parser *parser, struct span line)
{
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        if (span_is(line, sections[i].name)) {
            parser->section = &sections[i];
            parser->section_at = line.at;
            return 0;
        }
    }
    return source_fail(parser->source, line.at,
                       "expected port-groups, qos-levels, qos-match-rules or qos-ulps, not %s",
                       span_quote(line).text);
}

static int read_line(struct parser *parser, struct span line)
{
    const struct section *section = parser->section;
    if (section == NULL) {
        return open_section(parser, line);
    }
    if (parser->item != NULL && is_end_of(line, section->item)) {
        parser->item = NULL;
    } else if (parser->item != NULL) {
        return read_field(parser, line);
    } else if (is_end_of(line, section->name)) {
        parser->section = NULL;
    } else if (section == &sections[QOS_ULP]) {
        return read_ulp(parser, line);
    } else if (section->item == NULL) {
        source_warn(parser->source, line.at, "qos-setup has no effect, as in OpenSM");
    } else if (span_is(line, section->item)) {
        return add_item(parser, section - sections, line.at, &parser->item);
    } else {
        return source_fail(parser->source, line.at, "expected %s or end-%s, not %s", section->item,
                           section->name, span_quote(line).text);
    }
    return 0;
}

static int depth(const struct parser *parser)
{
    return (parser->section != NULL) + (parser->item != NULL);
}

int qos_parse(struct qos_draft *draft, struct buffer *tidy)
{
    struct parser parser = {.draft = draft, .source = draft->source};
    struct span rest = draft->source->text;
    for (struct span line; span_take_line(&rest, &line);) {
        int before = depth(&parser);
        if (read_line(&parser, line) < 0) {
            return -EINVAL;
        }
        buffer_put(tidy, "\t\t", MIN(before, depth(&parser)));
        buffer_put(tidy, line.at, line.size);
        buffer_put(tidy, "\n", 1);
    }
    return parser.section == NULL
               ? 0
               : source_fail(draft->source,
                             parser.item != NULL ? parser.item->at : parser.section_at,
                             "the file ends before end-%s",
                             parser.item != NULL ? parser.section->item : parser.section->name);
}
