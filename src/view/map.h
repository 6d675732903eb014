/* What the web page draws and searches. All of these are pure. */
#ifndef QSM_VIEW_MAP_H
#define QSM_VIEW_MAP_H

#include "view/listing.h"

/* Appends {"nodes": [[GUID, NAME, TYPE, PORT GUID...]...], "states": [STATE...],
 * "links": [NODE, PORT, NODE, PORT, STATE, ...]}, where a link's NODE and STATE are indexes. The
 * far end of a failed link may have the TYPE "absent". */
void map_write(const struct fabric *fabric, struct buffer *out);

/* Changes whenever that does. */
uint64_t map_version(const struct fabric *fabric);

/* {TENANT: [PORT GUID...]...} */
json_t *map_tenants(const struct fabric *fabric);

/* How many present ports have each key that is no tenant's. */
extern const struct listing map_partitions;

/* In device.c. */

/* The host or switch that 'name' means, with its addresses and its cables. NULL if there is none,
 * or more than one. */
json_t *device_describe(struct finder *finder, const char *name, struct error *error);

/* The nodes that 'text' names, or else those that have each of its words in a name or a GUID. */
json_t *device_search(struct finder *finder, const char *text);

#endif
