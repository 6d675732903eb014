/*
 * The one engine for a state as rows: fields, filters and limits. All text in the rows is plain.
 * Nothing here is tied to a thread.
 */
#ifndef QSM_VIEW_LISTING_H
#define QSM_VIEW_LISTING_H

#include "base/json.h"
#include "fabric/find.h"

/* A list of these ends with a NULL key. The heading is the key in capitals, unless it is given. */
struct field {
    const char *key, *heading;
};

#define FIELDS(...) ((const struct field[]){__VA_ARGS__, {0}})

struct listing_run;

struct listing {
    const char *key; /* Where the rows are in a result. NULL stands for "rows". */
    const struct field *fields;
    void (*add_rows)(struct listing_run *run); /* NULL if a command makes the rows itself. */
    size_t max_rows;                           /* Zero for any number. */
};

/* The caller fills in the first part. */
struct listing_run {
    const struct listing *listing;
    const struct fabric *fabric;
    const json_t *status; /* The member's, or NULL for a backup. */
    const void *subject;  /* Whatever else the listing wants. */
    /* A row must pass each of these strings. FIELD=VALUE asks for that value. A name finds the rows
     * of that device, and any text also finds names and texts that contain it. A number is such a
     * text only where the rows have no GUID or LID. After "find=", a text may have = in it. */
    const json_t *filters;
    struct finder *finder; /* Needed with filters. */
    size_t last;           /* Keeps only so many rows, from the end. Zero keeps all. */

    struct table **named; /* For each filter, the GUIDs of the devices that it names. */
    uint64_t concerned;   /* A bit for each filter that the next row passes in any case. */
    struct buffer text;
    size_t *starts, count, capacity, n_skipped;
};

/* Fails if a filter names no field. */
int listing_check(const struct listing *listing, const json_t *filters, struct error *error);

/* Appends the JSON {"total": rows that passed, "rows": [...]}, one row at a time. */
void listing_write(struct listing_run run, struct buffer *out);
/* The same as a value, for a caller that puts it into a larger one. */
json_t *listing_make(struct listing_run run);

/* For add_rows(). Takes one new json_t, or NULL, for each field. */
void listing_add(struct listing_run *run, json_t *const *values);
#define LISTING_ADD(run, ...) listing_add(run, (json_t *[]){__VA_ARGS__})
/* Returns how many of the first of 'total' rows need not be added, since they would not be kept. */
size_t listing_skip(struct listing_run *run, size_t total);
/* Spare a long listing without GUIDs or LIDs the cost of making rows that are not shown. The first
 * says whether a row's 'texts', with tabs between them, pass every filter but FIELD=VALUE. The
 * second is listing_skip() for the 'total' rows that did. */
bool listing_sift(const struct listing_run *run, const char *texts);
size_t listing_skip_sifted(struct listing_run *run, size_t total);
/* Lets a filter that names this node or port find the next row. */
void listing_concerns(struct listing_run *run, uint64_t guid);

/* In topology.c. */
extern const struct listing listing_nodes, listing_ports, listing_links, listing_lids,
    listing_events, listing_alarms;
const char *listing_type_name(const struct fabric_node *node);

/* In registry.c. The subject of the members is a struct fabric_group. */
extern const struct listing listing_groups, listing_group_members, listing_services,
    listing_subscriptions;

#endif
