/* What a fuzz target defines. It aborts on a finding, and otherwise returns zero. */
#ifndef QSM_TESTS_FUZZ_H
#define QSM_TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The size of the fixed batch. A costly target defines a smaller one. */
extern int fuzz_runs;

#endif
