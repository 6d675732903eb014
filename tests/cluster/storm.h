/* One seeded run: a fabric and a cluster, a storm of faults, and then calm. */
#ifndef QSM_TESTS_STORM_H
#define QSM_TESTS_STORM_H

#include "base/error.h"

struct storm_result {
    struct error failure;     /* Empty if every promise held, and the fabric came right. */
    uint64_t packets, end_us; /* A run with the same seed gives the same. */
};

struct storm_result storm_run(uint64_t seed);

#endif
