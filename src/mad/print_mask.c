/* Hides keys. Where it cannot tell which bytes of a payload are keys, it hides them all. */
#include "mad/print.h"

#include "base/bits.h"
#include "base/util.h"
#include "mad/print_parts.h"

enum { SA_KEY_OFFSET = 36, KEY_SIZE = 8 };
enum { BM_KEY_INFO = 0x10, CONGESTION_KEY_INFO = 0x12, OPA_AGGREGATE = 0x80 };

/* A zero key is no secret, and worth seeing. The start of a key could be zero, and is not shown. */
static void hide(uint8_t *bytes, size_t size, size_t offset, size_t length)
{
    if (offset >= size) {
        return;
    }
    if (length > size - offset || bits_used(bytes + offset, length) > 0) {
        memset(bytes + offset, '*', MIN(length, size - offset));
    }
}

static void hide_fields(const struct mad_layout *layout, uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < layout->n_fields; i++) {
        if (layout->fields[i].style == MAD_KEY) {
            hide(bytes, size, layout->fields[i].first_bit / 8, layout->fields[i].bits / 8);
        }
    }
}

static void hide_record(const struct mad_layout *layout, uint8_t *record, size_t size)
{
    hide_fields(layout, record, size);
    const struct mad_layout *details = mad_trap_layout(layout, record, size);
    if (details != NULL) {
        hide_fields(details, record + MAD_NOTICE_DETAILS_OFFSET, size - MAD_NOTICE_DETAILS_OFFSET);
    }
}

static bool may_hold_key(const struct mad_parts *parts)
{
    uint8_t mgmt_class = parts->header.mgmt_class;
    uint16_t attribute = parts->header.attribute;
    if (attribute == UMAD_ATTR_NOTICE ||
        (parts->is_opa && parts->is_smp && attribute == OPA_AGGREGATE) ||
        (mgmt_class == UMAD_CLASS_BM && attribute == BM_KEY_INFO) ||
        (mgmt_class == UMAD_CLASS_CONG_MGMT && attribute == CONGESTION_KEY_INFO)) {
        return true;
    }
    const struct mad_layout *layout = mad_attribute_layout(mgmt_class, attribute);
    for (size_t i = 0; layout != NULL && i < layout->n_fields; i++) {
        if (layout->fields[i].style == MAD_KEY) {
            return true;
        }
    }
    return false;
}

/* Returns the offset up to which the payload's keys have been found and hidden. */
static size_t hide_records(const struct mad_parts *parts, uint8_t *bytes, size_t size)
{
    if (parts->layout == NULL) {
        return parts->start;
    }
    /* With a stride that is not the record's own, only the first record is sure to be in place. */
    bool regular = parts->is_table && parts->stride == roundup(parts->layout->wire_size, 8);
    size_t offset = parts->start;
    do {
        hide_record(parts->layout, bytes + offset, size - offset);
        offset += regular ? parts->stride : parts->layout->wire_size;
    } while (regular && offset < size);
    return offset;
}

void mad_mask_keys(uint8_t *bytes, size_t size)
{
    struct mad_parts parts;
    mad_find_parts(bytes, size, &parts);
    if (parts.class_key != NULL) {
        hide(bytes, size, MAD_CLASS_KEY_OFFSET, KEY_SIZE);
    } else if (parts.is_sa) {
        hide(bytes, size, SA_KEY_OFFSET, KEY_SIZE);
    }
    if (may_hold_key(&parts)) {
        size_t done = hide_records(&parts, bytes, size);
        /* An SMP holds one attribute, and the rest of it is routes or unused. */
        if (done < size && (parts.layout == NULL || parts.is_sa)) {
            bool may_be_cut = size != MAD_SIZE && size - done >= KEY_SIZE;
            hide(bytes, size, done, may_be_cut ? SIZE_MAX : size - done);
        }
    }
}
