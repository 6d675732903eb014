/* Whether a fabric can do without a cable between two switches. Drained cables count as absent. */
#ifndef QSM_COUNTERS_LEEWAY_H
#define QSM_COUNTERS_LEEWAY_H

#include "counters/readings.h"

bool leeway_has_other_way(const struct fabric *fabric, const struct fabric_port *port);

/* Whether, at both ends, the cables that would take over are at least half of what is cabled
 * there, and could carry the traffic that was last measured. */
bool leeway_has_room(const struct fabric *fabric, const struct readings *readings,
                     const struct fabric_port *port);

/* The words of data that a port's link can carry each way in a second. */
double leeway_capacity(const struct fabric_port *port);

#endif
