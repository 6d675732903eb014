#include "cluster/batch.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

unsigned batch_run(batch_fn *run, uint64_t first, uint64_t count)
{
    unsigned failures = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        struct error failure = run(seed);
        if (failure.text[0] != '\0') {
            printf("seed %" PRIu64 " fails %s\n", seed, failure.text);
            fflush(stdout);
            failures++;
        }
    }
    return failures;
}

int batch_main(batch_fn *run, int argc, char **argv)
{
    uint64_t first;
    uint64_t count;
    if (argc != 3 || text_to_number(argv[1], INT64_MAX, &first) < 0 ||
        text_to_number(argv[2], INT64_MAX, &count) < 0) {
        fprintf(stderr, "Usage: %s [FIRST COUNT]\n", argv[0]);
        return 2;
    }
    unsigned failures = batch_run(run, first, count);
    printf("%" PRIu64 " passed, %u failed\n", count - failures, failures);
    return failures > 0;
}
