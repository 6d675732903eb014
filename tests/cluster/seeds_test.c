/* Without arguments, the batch of seeds that CI runs. With FIRST and COUNT, any others. */
#include "check.h"
#include "cluster/batch.h"
#include "cluster/storm.h"

enum { BATCH = 120 };

static struct error run(uint64_t seed)
{
    return storm_run(seed).failure;
}

static void a_batch_of_seeds_passes(void **state)
{
    (void)state;
    assert_int_equal(batch_run(run, 1, BATCH), 0);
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
    return argc == 1 ? cmocka_run_group_tests(tests, NULL, NULL) : batch_main(run, argc, argv);
}
