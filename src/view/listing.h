/*
 * A state as rows of JSON: nodes, ports, links, lids, events and alarms. qsmctl and the HTTP API
 * show the same rows. All text in them is plain. Nothing here is tied to a thread.
 */
#ifndef QSM_VIEW_LISTING_H
#define QSM_VIEW_LISTING_H

#include <jansson.h>

#include "base/error.h"
#include "fabric/fabric.h"

struct listing_run;

struct listing {
    const char *name;
    const char *const *fields; /* Of each row, and then NULL. */
    void (*add_rows)(struct listing_run *run);
};

struct listing_query {
    const struct fabric *fabric;
    const json_t *status; /* The node's, or NULL for a backup. */
    /* A row must pass each of these strings. FIELD=VALUE asks for that value. A number finds LIDs
     * and GUIDs, and any other text finds names and texts that contain it. */
    const json_t *filters;
    size_t last; /* Keeps only so many rows, from the end. Zero keeps all. */
};

/* Returns NULL if there is no such listing. */
const struct listing *listing_find(const char *name);

/* Returns {"total": rows that passed, "rows": [...]}, or NULL if a filter names no field. */
json_t *listing_make(const struct listing *listing, const struct listing_query *query,
                     struct error *error);

/* Returns the table's keys in rising order, for the caller to free. */
uint64_t *listing_sorted_keys(const struct table *table);

const char *listing_type_name(const struct fabric_node *node);

#endif
