/*
 * Forwarding tables as text: what OpenSM writes to opensm-lfts.dump and reads with its "file"
 * engine, and what dump_fts and ibroute print. In memory they are the JSON of routing/exchange.h.
 */
#ifndef QSM_CTL_TABLE_FILE_H
#define QSM_CTL_TABLE_FILE_H

#include <jansson.h>
#include <stdio.h>

#include "base/error.h"

/* Returns NULL after a failure, which names the line. */
json_t *table_file_read(FILE *file, struct error *error);
void table_file_write(const json_t *tables, FILE *file);

#endif
