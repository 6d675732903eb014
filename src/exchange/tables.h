/*
 * Whole sets of forwarding tables as JSON, between qsmctl and qsmd:
 *
 *   {"switches": [{"guid", "lid", "description", "ports": two hex digits for each LID from 0}],
 *    "ports": [{"lid", "guid", "type", "description"}]}
 *
 * "ports" says whose each LID is. Only "guid", "lid" and a switch's "ports" are ever read back.
 */
#ifndef QSM_EXCHANGE_TABLES_H
#define QSM_EXCHANGE_TABLES_H

#include <jansson.h>

#include "base/error.h"
#include "fabric/fabric.h"

/* The wanted tables. The caller owns the result. */
json_t *tables_export(const struct fabric *fabric);

/*
 * Replaces the fabric's loaded tables, unchecked. A LID whose port is named becomes the one which
 * that port has here, or is dropped if the port is unknown.
 */
int tables_import(struct fabric *fabric, const json_t *tables, struct error *error);

/* A table's "ports". */
/* The entry for 'lid', or -1 past the end of 'hex', and for what is no number. */
int tables_port_at(const json_t *hex, size_t lid);

#endif
