#include "ctl/columns.h"

#include <stdlib.h>

#include "base/text.h"

enum { GAP = 2, CELL_SIZE = 512 };

void columns_add(struct columns *columns, const char *format, ...)
{
    char cell[CELL_SIZE];
    TEXT_FORMAT(cell, format);
    text_make_plain(cell);
    ARRAY_APPEND(columns->cells, columns->n_cells, columns->capacity, xstrdup(cell));
}

void columns_flush(struct columns *columns, FILE *out)
{
    size_t *widths = xcalloc(columns->count, sizeof(*widths));
    for (size_t i = 0; i < columns->n_cells; i++) {
        widths[i % columns->count] = MAX(widths[i % columns->count], text_width(columns->cells[i]));
    }
    size_t padding = 0; /* Held back until more text follows, so that no line ends in spaces. */
    for (size_t i = 0; i < columns->n_cells; i++) {
        const char *cell = columns->cells[i];
        if (cell[0] != '\0') {
            fprintf(out, "%*s%s", (int)padding, "", cell);
            padding = 0;
        }
        padding += widths[i % columns->count] - text_width(cell) + GAP;
        if ((i + 1) % columns->count == 0 || i + 1 == columns->n_cells) {
            fputc('\n', out);
            padding = 0;
        }
        free(columns->cells[i]);
    }
    free(widths);
    free(columns->cells);
}
