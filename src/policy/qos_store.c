/* Ties the names of a QoS policy together, and puts its rules into the replicated state. */
#include <stdlib.h>

#include "policy/qos_draft.h"

static void close_draft(struct qos_draft *draft)
{
    for (enum qos_kind kind = 0; kind < QOS_KINDS; kind++) {
        for (size_t i = 0; i < draft->of[kind].count; i++) {
            for (enum qos_list list = 0; list < QOS_LISTS; list++) {
                free(draft->of[kind].items[i].lists[list].pairs);
            }
        }
        free(draft->of[kind].items);
    }
    free(draft->references);
}

/* The first group or level with that name, or NULL. */
static const struct qos_item *find(const struct qos_items *all, struct span name)
{
    for (size_t i = 0; name.size > 0 && i < all->count; i++) {
        if (all->items[i].name.size == name.size &&
            bytes_equal(all->items[i].name.at, name.at, name.size)) {
            return &all->items[i];
        }
    }
    return NULL;
}

/* Returns a bit for each list that is not empty. */
static unsigned store_lists(struct qos_item *item, uint64_t number, struct fabric *fabric)
{
    unsigned stored = 0;
    for (enum qos_list list = 0; list < QOS_LISTS; list++) {
        struct blob_pair *pairs = item->lists[list].pairs;
        size_t count = 0;
        if (pairs == NULL) {
            continue;
        }
        qsort(pairs, item->lists[list].count, sizeof(*pairs), blob_compare_pairs);
        for (size_t i = 0; i < item->lists[list].count; i++) {
            struct blob_pair range = {.key = pairs[i].value, .value = pairs[i].key};
            if (count > 0 && range.value <= pairs[count - 1].key) {
                pairs[count - 1].key = MAX(pairs[count - 1].key, range.key);
            } else {
                pairs[count++] = range;
            }
        }
        blob_put_pairs(&fabric->qos_lists, qos_blob(list, number), pairs, count);
        stored |= 1U << list;
    }
    return stored;
}

static int store_named(struct qos_draft *draft, enum qos_kind kind, struct fabric *fabric)
{
    const struct qos_items *all = &draft->of[kind];
    for (size_t i = 0; i < all->count; i++) {
        struct qos_item *item = &all->items[i];
        if (item->name.size > 0 && find(all, item->name) != item) {
            return source_fail(draft->source, item->name.at, "%s is defined twice",
                               span_quote(item->name).text);
        }
        if (kind == QOS_LEVEL && item->name.size == 0) {
            return source_fail(draft->source, item->at, "this qos-level has no name");
        }
        item->terms.level = i;
        item->terms.criteria = (uint8_t)store_lists(item, i, fabric);
    }
    return 0;
}

/* 'rule' is NULL for the last, which matches everything. */
static void store_rule(struct qos_item *rule, const struct qos_item *level, struct fabric *fabric)
{
    struct fabric_qos_rule *row = row_new(sizeof(*row));
    row->number = table_count(fabric->qos_rules);
    row->level = level->terms.level;
    row->criteria =
        level->terms.criteria | (rule != NULL ? store_lists(rule, row->number, fabric) : 0);
    row->has_sl = level->terms.has_sl;
    row->sl = level->terms.sl;
    row->has_lifetime = level->terms.has_lifetime;
    row->lifetime = level->terms.lifetime;
    row->mtu = level->terms.mtu;
    row->rate = level->terms.rate;
    table_put(&fabric->qos_rules, row->number, row);
}

static int resolve_groups(struct qos_draft *draft)
{
    for (size_t i = 0; i < draft->n_references; i++) {
        const struct qos_reference *reference = &draft->references[i];
        const struct qos_item *group = find(&draft->of[QOS_GROUP], reference->name);
        if (group == NULL) {
            return source_fail(draft->source, reference->name.at, "there is no port group %s",
                               span_quote(reference->name).text);
        }
        size_t number = group - draft->of[QOS_GROUP].items;
        qos_add_range(&draft->of[QOS_RULE].items[reference->rule], reference->list, number, number);
    }
    return 0;
}

static int store_rules(struct qos_draft *draft, struct fabric *fabric)
{
    for (size_t i = 0; i < draft->of[QOS_RULE].count; i++) {
        struct qos_item *rule = &draft->of[QOS_RULE].items[i];
        const struct qos_item *level = find(&draft->of[QOS_LEVEL], rule->name);
        if (rule->name.size == 0) {
            return source_fail(draft->source, rule->at, "this rule has no qos-level-name");
        }
        if (level == NULL) {
            return source_fail(draft->source, rule->name.at, "there is no qos-level %s",
                               span_quote(rule->name).text);
        }
        store_rule(rule, level, fabric);
    }
    for (size_t i = 0; i < draft->of[QOS_ULP].count; i++) {
        store_rule(&draft->of[QOS_ULP].items[i], &draft->of[QOS_ULP].items[i], fabric);
    }
    const struct qos_item *fallback = find(&draft->of[QOS_LEVEL], span_of("DEFAULT"));
    if (fallback == NULL && draft->fallback.at == NULL) {
        return source_fail(draft->source, draft->source->text.at,
                           "there is neither a qos-level named DEFAULT nor a default in qos-ulps");
    }
    store_rule(NULL, fallback != NULL ? fallback : &draft->fallback, fabric);
    return 0;
}

int qos_store(struct source *source, struct fabric *fabric, struct buffer *tidy)
{
    struct qos_draft draft = {.source = source, .fabric = fabric};
    size_t size = tidy->size;
    table_free(fabric->qos_rules);
    table_free(fabric->qos_lists);
    fabric->qos_rules = fabric->qos_lists = NULL;
    int rc = qos_parse(&draft, tidy);
    if (rc == 0 && tidy->size > size) {
        rc = store_named(&draft, QOS_GROUP, fabric);
        rc = rc < 0 ? rc : store_named(&draft, QOS_LEVEL, fabric);
        rc = rc < 0 ? rc : resolve_groups(&draft);
        rc = rc < 0 ? rc : store_rules(&draft, fabric);
        if (fabric_settings(fabric)->qos == FABRIC_QOS_OFF) {
            source_warn(source, source->text.at,
                        "the rules have no effect while the setting qos is FALSE");
        }
    }
    close_draft(&draft);
    return rc;
}
