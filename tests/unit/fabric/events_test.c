/* The history stays within its bounds, and other events never push a takeover out of it. */
#include "fabric/events.h"

#include "check.h"

static void add(struct fabric *fabric, const char *kind, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fabric_add_event(fabric, 1, kind, 0, "something");
    }
}

static void only_newer_takeovers_push_one_out(void **state)
{
    (void)state;
    struct fabric fabric = {0};
    add(&fabric, FABRIC_EVENT_MASTER, FABRIC_OLD_MASTER_EVENTS);
    add(&fabric, "link", FABRIC_MAX_EVENTS + 1);
    assert_non_null(table_get(fabric.events, 1));
    assert_null(table_get(fabric.events, FABRIC_OLD_MASTER_EVENTS + 1));

    add(&fabric, FABRIC_EVENT_MASTER, 1);
    uint64_t newest = fabric_orders(&fabric)->n_events;
    add(&fabric, "link", FABRIC_MAX_EVENTS);
    assert_null(table_get(fabric.events, 1));
    assert_non_null(table_get(fabric.events, 2));
    assert_non_null(table_get(fabric.events, newest));
    assert_int_equal(table_count(fabric.events), FABRIC_MAX_EVENTS + FABRIC_OLD_MASTER_EVENTS);
    fabric_close(&fabric);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_newer_takeovers_push_one_out)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
