/* Which LIDs may be given out. */
#ifndef QSM_FABRIC_LIDS_H
#define QSM_FABRIC_LIDS_H

#include "fabric/fabric.h"

/* The first LID that some switch could not forward. */
unsigned fabric_lid_limit(const struct fabric *fabric);

/* Whether nobody has any of the 'count' LIDs from 'first' on, and no virtual port may. */
bool fabric_lids_are_free(const struct fabric *fabric, unsigned first, unsigned count);

#endif
