/* A table for people, in aligned columns. Its cells are made plain text. */
#ifndef QSM_CTL_COLUMNS_H
#define QSM_CTL_COLUMNS_H

#include <stdio.h>

#include "base/util.h"

/* Starts zeroed but for 'count', and owns its cells. */
struct columns {
    size_t count;
    char **cells;
    size_t n_cells, capacity;
};

/* Adds the next cell, from left to right and then downward. */
void columns_add(struct columns *columns, const char *format, ...) PRINTF_LIKE(2, 3);

#define columns_row(columns, label, ...) \
    (columns_add(columns, "%s", label), columns_add(columns, __VA_ARGS__))
/* Prints the table, and frees its cells. */
void columns_flush(struct columns *columns, FILE *out);

#endif
