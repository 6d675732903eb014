/* Without arguments, the batch of seeds that CI runs. With FIRST and COUNT, any others. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "check.h"
#include "cluster/storm.h"

enum { BATCH = 120 };

static unsigned run(uint64_t first, uint64_t count)
{
    unsigned failures = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        struct storm_result result = storm_run(seed);
        if (result.failure.text[0] != '\0') {
            printf("seed %" PRIu64 " fails %s\n", seed, result.failure.text);
            fflush(stdout);
            failures++;
        }
    }
    return failures;
}

static void a_batch_of_seeds_passes(void **state)
{
    (void)state;
    assert_int_equal(run(1, BATCH), 0);
}

static void a_seed_replays_exactly(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 5; seed++) {
        struct storm_result first = storm_run(seed);
        struct storm_result second = storm_run(seed);
        assert_int_equal(first.packets, second.packets);
        assert_int_equal(first.end_us, second.end_us);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_of_seeds_passes),
        cmocka_unit_test(a_seed_replays_exactly),
    };
    uint64_t first;
    uint64_t count;
    if (argc == 1) {
        return cmocka_run_group_tests(tests, NULL, NULL);
    }
    if (argc != 3 || text_to_number(argv[1], INT64_MAX, &first) < 0 ||
        text_to_number(argv[2], INT64_MAX, &count) < 0) {
        fputs("Usage: cluster_seeds [FIRST COUNT]\n", stderr);
        return 2;
    }
    unsigned failures = run(first, count);
    printf("%" PRIu64 " passed, %u failed\n", count - failures, failures);
    return failures > 0;
}
