#include "policy/amend.h"

#include "fabric/blob.h"
#include "fabric/sections.h"
#include "fabric/tenants.h"

/* The key in the head of a tidy rule, or zero for any other line. */
static uint16_t key_in(struct span line)
{
    if (line.size == 0 || *line.at == '\t' || *line.at == '#') {
        return 0;
    }
    struct span head = span_take(&line, ':'), first = span_take(&head, ',');
    struct span name = span_take(&first, '=');
    uint64_t pkey = 0;
    span_number(first.at != NULL ? first : name, &pkey);
    return pkey & MAD_PKEY_DEFAULT;
}

void amend_cut_text(struct fabric *fabric, struct span text)
{
    if (fabric_format(fabric) < SECTIONS_FORMAT) {
        return;
    }
    const char *start = text.at, *end = text.at + text.size;
    const char *rule_end = start; /* Comments after it go with the next rule. */
    uint16_t open = 0;
    size_t order = 0;
    for (const char *at = start, *next; at < end && order < SECTIONS_MAX; at = next) {
        next = memchr(at, '\n', end - at);
        next = next != NULL ? next + 1 : end;
        uint16_t pkey = key_in((struct span){at, next - at});
        if (pkey != 0 && open != 0 && pkey != open) {
            sections_put(fabric, order++, open, start, rule_end - start);
            start = rule_end;
        }
        open = pkey != 0 ? pkey : open;
        rule_end = *at != '#' ? next : rule_end;
    }
    if (open == 0 || order == SECTIONS_MAX) {
        sections_clear(fabric);
        return;
    }
    sections_put(fabric, order, open, start, rule_end - start);
    sections_put(fabric, 0, 0, rule_end, end - rule_end);
    blob_remove(&fabric->texts, fabric_revision(fabric, FABRIC_PARTITIONS, UINT64_MAX)->number);
}

/* What a port's last mention says, and how many keywords come before it. */
struct mention {
    uint32_t n_keywords;
    uint8_t membership, indx0;
};

struct summary {
    struct table *mentions; /* By GUID. */
    struct buffer keywords; /* For each: its subject, its membership and its rule's indx0. */
};

enum { KEYWORD_SIZE = 3 };

static struct summary summarise(const struct partitions *rules)
{
    struct summary summary = {0};
    for (size_t i = 0; i < rules->n_members; i++) {
        const struct partition_member *member = &rules->members[i];
        bool indx0 = rules->rules[member->rule].indx0;
        if (member->subject != SUBJECT_GUID) {
            buffer_put(&summary.keywords, (uint8_t[]){member->subject, member->membership, indx0},
                       KEYWORD_SIZE);
            continue;
        }
        struct mention *mention = table_obtain(&summary.mentions, member->guid, sizeof(*mention));
        mention->n_keywords = summary.keywords.size / KEYWORD_SIZE;
        mention->membership = member->membership;
        mention->indx0 = indx0;
    }
    return summary;
}

struct amendment {
    struct fabric *fabric;
    uint16_t pkey;
    size_t n_keywords;
    struct grants grants;
    struct table **gaining;
    bool is_possible;
};

/* The stored grant outranks every other mention. That is right only if the text has it after the
 * partition's keywords, and if no other partition asks for the port's index 0. */
static void amend_port(void *ctx, uint64_t guid, const void *old, const void *new)
{
    struct amendment *amendment = ctx;
    struct fabric *fabric = amendment->fabric;
    const struct mention *mention = new != NULL ? new : &(struct mention){0};
    (void)old;
    if (!amendment->is_possible) {
        return;
    }
    if (mention->indx0) {
        grants_for_port(&amendment->grants, fabric, guid,
                        grants_node_type(fabric, fabric_address(fabric, guid)));
        uint16_t first = grants_first(&amendment->grants);
        amendment->is_possible = first == 0 || first == amendment->pkey;
    }
    if (new != NULL) {
        amendment->is_possible &= mention->n_keywords == amendment->n_keywords;
        table_mark(amendment->gaining, guid);
    }
    grants_name_port(fabric, guid, amendment->pkey, mention->membership, mention->indx0);
}

bool amend_partition(struct fabric *fabric, uint16_t pkey, const struct partitions *old,
                     const struct partitions *new, struct table **gaining)
{
    struct summary before = summarise(old), after = summarise(new);
    struct amendment amendment = {fabric, pkey, after.keywords.size / KEYWORD_SIZE,
                                  .gaining = gaining};
    amendment.is_possible =
        table_get(fabric->tenants, pkey) == NULL && before.keywords.size == after.keywords.size &&
        (after.keywords.size == 0 ||
         bytes_equal(before.keywords.bytes, after.keywords.bytes, after.keywords.size)) &&
        grants_swap_groups(fabric, old, new);
    table_diff(before.mentions, after.mentions, amend_port, &amendment);
    const struct fabric_partition *row = table_get(new->by_key, pkey);
    if (row == NULL) {
        table_remove(&fabric->partitions, pkey);
    } else if (!row_equal(row, fabric_partition(fabric, pkey))) {
        table_put(&fabric->partitions, pkey, row_share(row));
    }
    grants_close(&amendment.grants);
    table_free(before.mentions);
    table_free(after.mentions);
    buffer_close(&before.keywords);
    buffer_close(&after.keywords);
    return amendment.is_possible;
}
