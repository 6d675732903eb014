/* Which hosts are kept apart, against a count of every pair. */
#include "base/rng.h"
#include "check.h"
#include "fabric/isolation.h"
#include "fabric/path.h"

static void put_keys(struct table **tables, uint64_t guid, struct rng *rng, unsigned n_partitions)
{
    struct fabric_pkeys *row =
        row_new(offsetof(struct fabric_pkeys, keys) + n_partitions * sizeof(uint16_t));
    for (unsigned i = 0; i < n_partitions; i++) {
        const uint16_t choices[] = {0, MAD_PKEY_DEFAULT - i, UINT16_MAX - i, UINT16_MAX - i};
        row->keys[i] = choices[rng_below(rng, 4)];
    }
    table_put(tables, guid, row);
}

static bool can_talk(const struct table *tables, uint64_t a, uint64_t b)
{
    return fabric_next_shared_key(fabric_keys(table_get(tables, a)),
                                  fabric_keys(table_get(tables, b)), 0) != 0;
}

static void groups_of_hosts_count_as_their_pairs_do(void **state)
{
    unsigned n_open = 0, n_large = 0, n_small = 0;
    (void)state;
    for (uint64_t seed = 1; seed <= 500; seed++) {
        struct rng rng = {seed};
        struct fabric fabric = {0};
        struct table *new = NULL;
        uint64_t n_hosts = 1 + rng_below(&rng, 12), closed = 0, opened = 0;
        unsigned n_partitions = 1 + rng_below(&rng, 5);
        for (uint64_t guid = 1; guid <= n_hosts + 1; guid++) {
            /* The last is a switch's own port, which is no host. */
            fabric_put_address(&fabric, &(struct fabric_address){.guid = guid,
                                                                 .node_guid = guid,
                                                                 .lid = (uint16_t)guid,
                                                                 .port = guid <= n_hosts});
            put_keys(&fabric.pkeys, guid, &rng, n_partitions);
            table_put(&new, guid, row_share(table_get(fabric.pkeys, guid)));
            if (rng_below(&rng, 2) == 0) {
                put_keys(&new, guid, &rng, n_partitions);
            }
        }
        for (uint64_t a = 1; a <= n_hosts; a++) {
            for (uint64_t b = 1; b < a; b++) {
                closed += !can_talk(fabric.pkeys, a, b);
                opened += !can_talk(fabric.pkeys, a, b) && can_talk(new, a, b);
            }
        }
        struct isolation_change change = isolation_compare(&fabric, fabric.pkeys, new);
        assert_int_equal(isolation_exists(&fabric), closed > 0);
        assert_int_equal(change.n_opened, opened);
        assert_true(opened == 0 ? !change.is_large : change.is_large || opened < closed);
        n_open += closed == 0;
        n_large += change.is_large;
        n_small += opened > 0 && !change.is_large;
        table_free(new);
        fabric_close(&fabric);
    }
    assert_true(n_open > 0 && n_large > 0 && n_small > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(groups_of_hosts_count_as_their_pairs_do)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
