/*
 * Where the parts of a MAD lie, and what they are called. The printer, the masking of keys and the
 * filter all start from this, so they cannot disagree about a packet.
 */
#ifndef QSM_MAD_PRINT_PARTS_H
#define QSM_MAD_PRINT_PARTS_H

#include "mad/records.h"

enum {
    MAD_OPA_BASE_VERSION = 0x80,
    MAD_SMP_DATA_OFFSET = 64,
    MAD_CLASS_KEY_OFFSET = 24, /* Of the M_Key, and of its like in other classes. */
    MAD_NOTICE_DETAILS_OFFSET = 10,
    MAD_RMPP_PAYLOAD_OFFSET = 36,
};

enum mad_rmpp_type { MAD_RMPP_DATA = 1, MAD_RMPP_ACK, MAD_RMPP_STOP, MAD_RMPP_ABORT };
enum { MAD_RMPP_FIRST = 2, MAD_RMPP_LAST = 4 };

struct mad_parts {
    /* Read as if zeros followed a short packet. Past the common header, only the SA's counts. */
    struct mad_sa_header header;
    bool is_opa, is_smp, is_directed, is_sa, is_table;
    uint16_t status;       /* Without the direction bit. */
    const char *class_key; /* The name of the key after the common header, or NULL. */

    /* The payload, within the packet. Its records are 'stride' apart, unless it is no table. */
    size_t start, end, stride;
    const struct mad_layout *layout; /* NULL if the payload cannot be read by fields. */
    size_t n_records;                /* The last may be cut short. */
};

void mad_find_parts(const uint8_t *bytes, size_t size, struct mad_parts *parts);

/* The bytes of record 'index' that are there. */
size_t mad_record_size(const struct mad_parts *parts, size_t index);

/* Why the packet cannot be a valid InfiniBand MAD, or NULL. */
const char *mad_find_flaw(const struct mad_packet *packet, const struct mad_parts *parts);

/* Each returns NULL for what it does not know. */
const struct mad_layout *mad_attribute_layout(uint8_t mgmt_class, uint16_t attribute);
const char *mad_attribute_name(uint8_t mgmt_class, uint16_t attribute);
const char *mad_trap_name(uint64_t number);

/* The layout of the DataDetails of 'record', if that is a generic Notice of a known trap. */
const struct mad_layout *mad_trap_layout(const struct mad_layout *layout, const uint8_t *record,
                                         size_t size);

static inline bool mad_field_fits(const struct mad_field *field, size_t size)
{
    return (size_t)field->first_bit + field->bits <= size * 8;
}

#endif
