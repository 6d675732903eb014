/*
 * A digest of a state: the sum of a hash of each of its records. So it is the same however the
 * state came about, and is brought up to date in proportion to what changed. The empty state's is
 * zero. It finds accidents, not forgeries.
 */
#ifndef QSM_STORE_DIGEST_H
#define QSM_STORE_DIGEST_H

#include "fabric/fabric.h"

/* Given that of 'old', returns that of 'new'. */
uint64_t digest_update(uint64_t digest, const struct fabric *old, const struct fabric *new);

#endif
