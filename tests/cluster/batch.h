/* Runs a seeded test for a range of seeds. */
#ifndef QSM_TESTS_BATCH_H
#define QSM_TESTS_BATCH_H

#include "base/error.h"

/* Returns what went wrong, or an empty text. */
typedef struct error batch_fn(uint64_t seed);

/* Prints each failure, and returns their number. */
unsigned batch_run(batch_fn *run, uint64_t first, uint64_t count);

/* The same for the arguments FIRST and COUNT. Returns the exit status. */
int batch_main(batch_fn *run, int argc, char **argv);

#endif
