#include "fabric/policy.h"

#include <stdio.h>

#include "base/text.h"
#include "fabric/alarms.h"
#include "fabric/blob.h"
#include "fabric/sections.h"

/* The history, besides the text in force of each document. */
enum { MAX_OLD_REVISIONS = 200, MAX_OLD_BYTES = 100 << 20 };

enum { VL_DROP = 15, ARBITRATION_BLOCK_ENTRIES = 32 };

void fabric_put_hold(struct fabric *fabric, const char *reason)
{
    struct fabric_hold *hold = table_put(&fabric->hold, 0, row_new(sizeof(*hold)));
    snprintf(hold->reason, sizeof(hold->reason), "%s", reason);
}

void fabric_hold_keys(struct fabric *fabric, const char *reason)
{
    fabric_put_hold(fabric, reason);
    fabric_clear_alarm(fabric, ALARM_KEYS_HELD, 0);
    blob_remove(&fabric->texts, FABRIC_HOLD_NOTES);
}

const struct fabric_settings *fabric_settings(const struct fabric *fabric)
{
    /* OpenSM's. */
    static const struct fabric_settings defaults = {
        .enforcement = FABRIC_ENFORCE_IN | FABRIC_ENFORCE_OUT,
        .qos = FABRIC_QOS_AS_FOUND,
        .ports = {.subnet_timeout = 18,
                  .hoq_life = 18,
                  .leaf_hoq_life = 16,
                  .vl_stall_count = 7,
                  .leaf_vl_stall_count = 7,
                  .local_phy_errors = 8,
                  .overrun_errors = 8,
                  .switch_life = 18},
        .max_op_vls = 5,
    };
    const struct fabric_settings *row = fabric != NULL ? table_get(fabric->settings, 0) : NULL;
    return row != NULL ? row : &defaults;
}

struct fabric_subnet *fabric_edit_subnet(struct fabric *fabric)
{
    struct fabric_subnet *settings = table_edit(&fabric->subnet, 0);
    if (settings == NULL) {
        settings = table_put(&fabric->subnet, 0, row_new(sizeof(*settings)));
        settings->prefix = settings->found_prefix = MAD_DEFAULT_PREFIX;
    }
    return settings;
}

bool fabric_becomes_partitioned(const struct fabric *old, const struct fabric *new)
{
    const struct fabric_subnet *was = fabric_subnet(old), *is = fabric_subnet(new);
    return was != NULL && is != NULL && !was->partitioned && is->partitioned;
}

const struct fabric_partition *fabric_partition(const struct fabric *fabric, uint16_t pkey)
{
    return table_get(fabric->partitions, pkey & MAD_PKEY_DEFAULT);
}

enum fabric_port_kind fabric_port_kind(const struct fabric_port *port)
{
    switch (fabric_node_of(port)->type) {
    case MAD_NODE_SWITCH:
        return port->number == 0 ? FABRIC_KIND_SWITCH_OWN : FABRIC_KIND_SWITCH_EXTERNAL;
    case MAD_NODE_ROUTER:
        return FABRIC_KIND_ROUTER;
    default:
        return FABRIC_KIND_ADAPTER;
    }
}

static void fit_arbitration(uint8_t entries[][2], unsigned cap, unsigned mask)
{
    for (unsigned i = 0; i < FABRIC_ARBITRATION_ENTRIES; i++) {
        entries[i][0] = i < cap ? entries[i][0] & mask : 0;
        entries[i][1] = i < cap ? entries[i][1] : 0;
    }
}

bool fabric_port_lanes(const struct fabric *fabric, const struct fabric_port *port,
                       struct fabric_lanes *lanes)
{
    const struct fabric_lanes *row = table_get(fabric->lanes, fabric_port_kind(port));
    bool has_lanes = port->number != 0 ? port->info.state > MAD_PORT_DOWN
                                       : fabric_node_of(port)->switch_info.enhanced_port0;
    if (row == NULL || row->sample_guid != 0 || !has_lanes) {
        return false;
    }
    /* A link has 1, 2, 4, 8 or 15 lanes. As with OpenSM, higher ones fold onto those. */
    unsigned mask = (1U << (MAX(port->info.operational_vls, 1) - 1)) - 1;
    *lanes = *row;
    for (unsigned sl = 0; sl < FABRIC_SLS; sl++) {
        lanes->vls[sl] &= lanes->vls[sl] != VL_DROP ? mask : VL_DROP;
    }
    fit_arbitration(lanes->low, port->info.vl_arbitration_low_cap, mask);
    fit_arbitration(lanes->high, port->info.vl_arbitration_high_cap, mask);
    return true;
}

void fabric_encode_vls(const struct fabric_lanes *lanes, uint8_t *wire)
{
    for (size_t sl = 0; sl < FABRIC_SLS; sl++) {
        mad_set_bits(wire, sl * 4, 4, lanes->vls[sl]);
    }
}

void fabric_encode_arbitration(const struct fabric_lanes *lanes, unsigned block, uint8_t *wire)
{
    size_t first = block % 2 == 1 ? 0 : ARBITRATION_BLOCK_ENTRIES;
    memcpy(wire, (block <= 2 ? lanes->low : lanes->high) + first, MAD_SMP_DATA_SIZE);
}

uint64_t fabric_policy_revision(const struct fabric *fabric)
{
    uint64_t latest = 0;
    TABLE_FOREACH (struct fabric_revision, revision, fabric->revisions) {
        latest = MAX(latest, revision->number);
    }
    return latest;
}

const struct fabric_revision *fabric_revision(const struct fabric *fabric,
                                              enum fabric_document document, uint64_t limit)
{
    const struct fabric_revision *latest = NULL;
    TABLE_FOREACH (struct fabric_revision, revision, fabric->revisions) {
        if (revision->document == document && revision->number <= limit &&
            (latest == NULL || revision->number > latest->number)) {
            latest = revision;
        }
    }
    return latest;
}

/* The oldest revision that is not in force, if there are too many such. Otherwise zero. */
static uint64_t surplus_revision(const struct fabric *fabric)
{
    uint64_t count = 0, bytes = 0, oldest = UINT64_MAX;
    const struct fabric_revision *in_force[FABRIC_DOCUMENTS];
    for (unsigned document = 0; document < FABRIC_DOCUMENTS; document++) {
        in_force[document] = fabric_revision(fabric, document, UINT64_MAX);
    }
    TABLE_FOREACH (struct fabric_revision, revision, fabric->revisions) {
        if (revision != in_force[revision->document % FABRIC_DOCUMENTS]) {
            count++;
            bytes += revision->size - revision->same_head - revision->same_tail;
            oldest = MIN(oldest, revision->number);
        }
    }
    return count > MAX_OLD_REVISIONS || bytes > MAX_OLD_BYTES ? oldest : 0;
}

void fabric_revision_text(const struct fabric *fabric, const struct fabric_revision *revision,
                          struct buffer *text)
{
    struct buffer later = {0};
    for (uint64_t limit = UINT64_MAX; limit >= revision->number;) {
        const struct fabric_revision *at = fabric_revision(fabric, revision->document, limit);
        struct buffer whole = {0};
        size_t tail = MIN(at->same_tail, later.size);
        buffer_put(&whole, later.bytes, MIN(at->same_head, later.size));
        blob_get(fabric->texts, at->number, &whole);
        if (limit == UINT64_MAX && at->document == FABRIC_PARTITIONS) {
            sections_join(fabric, &whole);
        }
        buffer_put(&whole, tail > 0 ? later.bytes + later.size - tail : NULL, tail);
        buffer_close(&later);
        later = whole;
        limit = at->number - 1;
    }
    buffer_put(text, later.bytes, later.size);
    buffer_close(&later);
}

/* Keeps of the revision in force only what differs from the next. That has 'new' in place of 'old',
 * which begins at 'offset'. */
static void keep_difference(struct fabric *fabric, uint64_t number, size_t offset,
                            const struct buffer *old, const struct buffer *new)
{
    size_t head = 0, tail = 0, common = MIN(old->size, new->size);
    while (head < common && old->bytes[head] == new->bytes[head]) {
        head++;
    }
    while (head + tail < common &&
           old->bytes[old->size - 1 - tail] == new->bytes[new->size - 1 - tail]) {
        tail++;
    }
    struct fabric_revision *row = table_edit(&fabric->revisions, number);
    row->same_head = offset + head;
    row->same_tail = row->size - offset - old->size + tail;
    blob_remove(&fabric->texts, number);
    blob_put(&fabric->texts, number, old->size > 0 ? old->bytes + head : NULL,
             old->size - head - tail);
}

/* Returns its number. */
static uint64_t put_revision(struct fabric *fabric, const struct fabric_revision *revision,
                             size_t size)
{
    struct fabric_revision *row = row_new(sizeof(*row));
    row->number = fabric_policy_revision(fabric) + 1;
    row->time_s = revision->time_s;
    row->size = size;
    row->document = revision->document;
    snprintf(row->who, sizeof(row->who), "%s", revision->who);
    snprintf(row->what, sizeof(row->what), "%s", revision->what);
    text_make_plain(row->who);
    text_make_plain(row->what);
    table_put(&fabric->revisions, row->number, row);
    for (uint64_t number; (number = surplus_revision(fabric)) != 0;) {
        table_remove(&fabric->revisions, number);
        blob_remove(&fabric->texts, number);
    }
    return fabric_policy_revision(fabric);
}

void fabric_add_revision(struct fabric *fabric, const struct fabric_revision *revision,
                         const struct buffer *text)
{
    const struct fabric_revision *last = fabric_revision(fabric, revision->document, UINT64_MAX);
    if (last != NULL && fabric_format(fabric) >= SECTIONS_FORMAT) {
        struct buffer old = {0};
        fabric_revision_text(fabric, last, &old);
        keep_difference(fabric, last->number, 0, &old, text);
        buffer_close(&old);
    }
    if (revision->document == FABRIC_PARTITIONS) {
        sections_clear(fabric);
    }
    blob_put(&fabric->texts, put_revision(fabric, revision, text->size), text->bytes, text->size);
}

void sections_revise(struct fabric *fabric, const struct fabric_revision *revision,
                     const struct section *section, const struct buffer *text)
{
    const struct fabric_revision *last = fabric_revision(fabric, FABRIC_PARTITIONS, UINT64_MAX);
    size_t size = last->size - section->size + text->size;
    struct buffer old = {0};
    blob_get(fabric->texts, section->blob, &old);
    keep_difference(fabric, last->number, section->offset, &old, text);
    blob_remove(&fabric->texts, section->blob);
    blob_put(&fabric->texts, section->blob, text->bytes, text->size);
    put_revision(fabric, revision, size);
    buffer_close(&old);
}
