/* Rows of CSV, as spreadsheets save them. */
#ifndef QSM_EXCHANGE_CSV_H
#define QSM_EXCHANGE_CSV_H

#include "base/buffer.h"

enum { CSV_MAX_FIELDS = 256 };

/* Cuts the line up in place. Returns the number of fields, or zero if a quote stays open. */
size_t csv_split(char *text, char separator, char *fields[CSV_MAX_FIELDS]);

/* Appends one field, in such a way that no spreadsheet takes it for a formula. */
void csv_put(struct buffer *out, const char *text);
/* The field without the apostrophe that csv_put() has given it for that. */
const char *csv_text(const char *field);

#endif
