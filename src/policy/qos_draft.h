/* A QoS policy while it is being read. Private to src/policy. */
#ifndef QSM_POLICY_QOS_DRAFT_H
#define QSM_POLICY_QOS_DRAFT_H

#include "fabric/blob.h"
#include "policy/qos.h"

enum qos_kind { QOS_GROUP, QOS_LEVEL, QOS_RULE, QOS_ULP, QOS_KINDS };

/* A port group, a level, a rule, or a line of qos-ulps, which is a rule with a level of its own. */
struct qos_item {
    const char *at;
    struct span name; /* A rule has that of its level. */
    struct fabric_qos_rule terms;
    struct qos_ranges {
        struct blob_pair *pairs; /* Of the first value and the last, in any order. */
        size_t count, capacity;
    } lists[QOS_LISTS];
};

struct qos_draft {
    struct source *source;
    const struct fabric *fabric;
    struct qos_items {
        struct qos_item *items;
        size_t count, capacity;
    } of[QOS_KINDS];
    /* The groups that rules name, which may be defined further down. */
    struct qos_reference {
        struct span name;
        size_t rule;
        enum qos_list list;
    } * references;
    size_t n_references, references_capacity;
    struct qos_item fallback; /* The line "default" of qos-ulps, if 'at' is not NULL. */
};

/* Fills the draft from its source, and appends the tidy text. */
int qos_parse(struct qos_draft *draft, struct buffer *tidy);

void qos_add_range(struct qos_item *item, enum qos_list list, uint64_t first, uint64_t last);

#endif
