/* What the web page draws. Pure. */
#ifndef QSM_VIEW_MAP_H
#define QSM_VIEW_MAP_H

#include <jansson.h>

#include "fabric/fabric.h"

/* {"nodes": [[GUID, NAME, TYPE, [[LID, PORT GUID]...]]...],
 *  "links": [[NODE, PORT, NODE, PORT, STATE, GB/S]...]}, where NODE is an index. The far end of a
 * failed link may have the TYPE "absent". */
json_t *map_topology(const struct fabric *fabric);

/* [{"pkey", "full", "limited"}...]: how many present ports have each key. */
json_t *map_partitions(const struct fabric *fabric);

#endif
