/* Searching pairs that span many chunks. */
#include "fabric/blob.h"

#include <stdlib.h>

#include "base/util.h"
#include "check.h"

enum { PAIRS_PER_CHUNK = 8192, RUN = 3 };

/* Each even key has three pairs, so that some keys straddle two chunks. */
static void a_seek_finds_the_first_pair_that_is_not_below_the_key(void **state)
{
    static const size_t counts[] = {0, 1, PAIRS_PER_CHUNK, (size_t)7 * PAIRS_PER_CHUNK,
                                    (size_t)12 * PAIRS_PER_CHUNK + 5};
    (void)state;
    for (size_t n = 0; n < ARRAY_SIZE(counts); n++) {
        struct blob_pair *pairs = xcalloc(counts[n] + 1, sizeof(*pairs));
        struct table *table = NULL;
        for (size_t i = 0; i < counts[n]; i++) {
            pairs[i] = (struct blob_pair){i / RUN * 2, i};
        }
        blob_put_pairs(&table, 1, pairs, counts[n]);
        blob_put_pairs(&table, 2, pairs, counts[n]);
        for (uint64_t key = 0; key <= counts[n] + 2; key++) {
            struct blob_cursor cursor = blob_seek(table, 1, key);
            struct blob_pair pair;
            size_t first = (key + 1) / 2 * RUN;
            assert_int_equal(blob_next(&cursor, &pair) ? pair.value : counts[n],
                             MIN(first, counts[n]));
        }
        table_free(table);
        free(pairs);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_seek_finds_the_first_pair_that_is_not_below_the_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
