/*
 * A look at every row of a table, spread over as many turns of the loop as its size needs.
 *
 * The administrator serves no write and proposes nothing until such a job has ended, so to hosts
 * and to the log it is still one step.
 */
#ifndef QSM_SA_SCAN_H
#define QSM_SA_SCAN_H

#include "fabric/table.h"

/* Starts zeroed, and is so again once it has ended. */
struct sa_scan {
    struct table *rows;
    struct table_cursor at;
};

static inline void sa_scan_close(struct sa_scan *scan)
{
    table_free(scan->rows);
    *scan = (struct sa_scan){0};
}

/* Returns the next row of 'table' as that was when the scan began. Returns NULL at the end, and
 * also when the budget of rows is used up; then sa_scan_has_ended() is false. */
static inline const void *sa_scan_next(struct sa_scan *scan, const struct table *table,
                                       size_t *budget)
{
    if (scan->rows == NULL) {
        scan->rows = table_share(table);
    }
    if (*budget == 0) {
        return NULL;
    }
    --*budget;
    const void *row = table_next(scan->rows, &scan->at);
    if (row == NULL) {
        sa_scan_close(scan);
    }
    return row;
}

static inline bool sa_scan_has_ended(const struct sa_scan *scan)
{
    return scan->rows == NULL;
}

#endif
