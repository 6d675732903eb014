/* A node-name map, as the diagnostic tools read it: lines of GUID "NAME". */
#ifndef QSM_EXCHANGE_NODE_NAMES_H
#define QSM_EXCHANGE_NODE_NAMES_H

#include "base/lines.h"
#include "fabric/fabric.h"

/* Adds to 'names' a row of text for each GUID. The caller frees the table, also after a failure. */
int node_names_read(const char *path, struct table **names, struct error *error);
/* The same for one line, as a lines_fn whose context is the table's address. */
int node_names_take_line(void *names, struct lines *lines, char *text);

/* Puts the names in place of the descriptions, in a copy of the state that is only to be shown. */
void node_names_apply(const struct table *names, struct fabric *fabric);

#endif
