#include "fabric/ring_list.h"

#include <stdio.h>

#include "check.h"

static void add_host(struct fabric *fabric, struct ring_list *list, uint64_t guid,
                     const char *const adapters[2])
{
    for (size_t i = 0, first = list->count; i < 2; i++) {
        struct fabric_node *node = fabric_put_node(fabric, guid + i, 1);
        node->ports[1].guid = guid + i;
        snprintf((char *)node->description, sizeof(node->description), "host %s", adapters[i]);
        ring_list_add(list, &node->ports[1], first);
    }
}

static void note_ring(void *ctx, const uint64_t *ports, size_t count)
{
    uint64_t *digits = ctx;
    for (size_t i = 0; i < count; i++) {
        *digits = *digits * 100 + ports[i];
    }
    *digits *= 100;
}

static void hosts_that_name_their_adapters_otherwise_join_the_rails_by_rank(void **state)
{
    (void)state;
    struct fabric fabric = {0};
    struct ring_list list = {0};
    uint64_t digits = 0;
    add_host(&fabric, &list, 10, (const char *[]){"mlx5_10", "mlx5_4"});
    add_host(&fabric, &list, 20, (const char *[]){"HCA-1", "HCA-2"});
    add_host(&fabric, &list, 30, (const char *[]){"mlx5_4", "mlx5_10"});
    ring_list_each(&list, note_ring, &digits);
    assert_int_equal(digits, 1120300010213100);
    ring_list_close(&list);
    fabric_close(&fabric);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_that_name_their_adapters_otherwise_join_the_rails_by_rank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
