/* The printer's lower half: fields, tables and dumps. The bytes have had their keys masked. */
#ifndef QSM_MAD_PRINT_FIELDS_H
#define QSM_MAD_PRINT_FIELDS_H

#include "base/buffer.h"
#include "base/util.h"
#include "mad/layout.h"

void mad_put(struct buffer *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* Begins a field's line, up to where its value goes. */
void mad_put_label(struct buffer *out, const char *name);

/* The value alone. The field must lie within 'bytes', and not be a long run of hex. */
void mad_put_value(struct buffer *out, const struct mad_field *field, const uint8_t *bytes);

/* The line or lines of one field. If it is a table, it is block number 'block' of it. */
void mad_put_field(struct buffer *out, const struct mad_field *field, const uint8_t *bytes,
                   uint32_t block);

/* Bytes 'start' to 'end' under a heading, but for the zeros at their end. Nothing if all are. */
void mad_put_dump(struct buffer *out, const char *heading, const uint8_t *bytes, size_t start,
                  size_t end);

#endif
