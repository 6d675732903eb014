/* What is wrong with a cluster and its fabric, and what to do about it. Pure. */
#ifndef QSM_VIEW_DOCTOR_H
#define QSM_VIEW_DOCTOR_H

#include <jansson.h>

#include "base/error.h"
#include "fabric/fabric.h"

/* Returns an array of {"kind", "text", "advice"}, the gravest first. One of the kind "alarm" also
 * has the alarm's fields, with its kind as "alarm". 'status' is a member's whole one. */
json_t *doctor_examine(const struct fabric *fabric, const json_t *status, uint64_t now_s);

/* The same for what is not wrong, and could be better. */
json_t *doctor_suggest(const struct fabric *fabric);

/* Whether the master is idle and every member could take over. If not, 'why' says what lacks. */
bool doctor_is_at_rest(const json_t *status, struct error *why);

/* For the parts of an examination. */

enum { DOCTOR_MAX_PER_KIND = 10 }; /* Links or switches that are named one by one. */

/* Returns the finding, which belongs to 'findings'. */
json_t *doctor_find(json_t *findings, const char *kind, const char *advice, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Gives a finding the "guid", "name" and "port" of a cable's end, and likewise "peer_guid" and so
 * on of the other. */
void doctor_add_ends(json_t *finding, const struct fabric *fabric, const uint64_t guids[2],
                     const uint8_t ports[2]);

/* Appends findings about the isolation of hosts. An open fabric has none. */
void isolation_examine(json_t *findings, const struct fabric *fabric);

/* How many ports lack the M_Key that they should have. 'example' may be NULL. */
size_t isolation_ports_behind(const struct fabric *fabric, const struct fabric_port **example);

#endif
