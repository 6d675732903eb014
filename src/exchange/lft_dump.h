/*
 * Forwarding tables as text: what OpenSM writes to opensm-lfts.dump and reads with its "file"
 * engine, and what dump_fts and ibroute print. In memory they are the JSON of exchange/tables.h.
 */
#ifndef QSM_EXCHANGE_LFT_DUMP_H
#define QSM_EXCHANGE_LFT_DUMP_H

#include <jansson.h>
#include <stdio.h>

#include "base/error.h"

/* Returns NULL after a failure, which names the line. */
json_t *lft_dump_read(FILE *file, struct error *error);
void lft_dump_write(const json_t *tables, FILE *file);

#endif
