/* Whatever weakens the isolation of hosts that partitions keep apart. */
#ifndef QSM_VIEW_ISOLATION_H
#define QSM_VIEW_ISOLATION_H

#include <jansson.h>

#include "fabric/fabric.h"

/* Appends findings as doctor_examine() makes them. An open fabric has none. */
void isolation_examine(json_t *findings, const struct fabric *fabric);

/* How many ports lack the M_Key that they should have. 'example' may be NULL. */
size_t isolation_ports_behind(const struct fabric *fabric, const struct fabric_port **example);

#endif
