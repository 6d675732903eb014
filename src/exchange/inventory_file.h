/*
 * An operator's list of what is called what: a node-name map, or CSV as a spreadsheet saves it.
 *
 * A row of CSV has a name and one or more GUIDs. With a heading, the name is in the column called
 * host, hostname, name or node, and the GUIDs are in those whose headings hold "guid". Without one,
 * the name is the first field that is no GUID.
 */
#ifndef QSM_EXCHANGE_INVENTORY_FILE_H
#define QSM_EXCHANGE_INVENTORY_FILE_H

#include "base/buffer.h"
#include "base/lines.h"

/* Returns 0, or what lines_fail() does. */
typedef int inventory_entry_fn(void *ctx, struct lines *lines, uint64_t guid, const char *name);

/* Gives each GUID to 'take', until that fails. 'file' is the text's name, for messages. */
int inventory_file_read(const char *file, const struct buffer *text, inventory_entry_fn *take,
                        void *ctx, struct error *error);

#endif
