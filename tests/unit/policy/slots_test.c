/* Which index each key gets. */
#include "check.h"
#include "policy/slots.h"

#define KEYS(...) \
    ((struct fabric_keys){(uint16_t[]){__VA_ARGS__}, ARRAY_SIZE(((uint16_t[]){__VA_ARGS__}))})

static struct slots slots;

/* 'wanted' lists the keys, and 'front' is the one for index 0. */
static void choose(struct slots_request request, struct fabric_keys wanted, uint16_t front)
{
    struct grants grants = {0};
    grants_of_table(&grants, wanted);
    for (size_t i = 0; i < grants.count; i++) {
        grants.list[i].indx0 = grants.list[i].pkey == front;
    }
    request.grants = &grants;
    request.size = request.room = request.size != 0 ? request.size : 8;
    request.earlier = request.earlier.keys != NULL ? request.earlier : request.present;
    request.in_use = true;
    slots_choose(&request, &slots);
    grants_close(&grants);
}

static void expect(struct fabric_keys keys)
{
    assert_int_equal(slots.count, keys.count);
    assert_memory_equal(slots.keys, keys.keys, keys.count * sizeof(keys.keys[0]));
}

static void keys_stay_and_a_freed_slot_is_not_used_at_once(void **state)
{
    (void)state;
    choose((struct slots_request){.present = KEYS(0xFFFF, 5, 0, 1, 1)}, KEYS(0x7FFF, 0x8001, 2, 3),
           0);
    expect(KEYS(0x7FFF, 0, 2, 0x8001, 0, 3));
}

static void a_full_table_is_emptied_first_and_filled_by_the_next_change(void **state)
{
    (void)state;
    choose((struct slots_request){.present = KEYS(0x7FFF, 1), .size = 2}, KEYS(0x7FFF, 2), 0);
    expect(KEYS(0x7FFF));
    assert_int_equal(slots.n_deferred, 1);
    choose((struct slots_request){.present = KEYS(0x7FFF), .size = 2}, KEYS(0x7FFF, 2), 0);
    expect(KEYS(0x7FFF, 2));
}

static void a_key_that_was_lost_returns_to_its_index(void **state)
{
    (void)state;
    choose((struct slots_request){.present = KEYS(0xFFFF), .earlier = KEYS(0x7FFF, 0, 0, 1)},
           KEYS(0x7FFF, 2, 1), 0);
    expect(KEYS(0x7FFF, 2, 0, 1));
}

static void only_indx0_moves_keys_and_it_never_drops_one(void **state)
{
    (void)state;
    choose((struct slots_request){.present = KEYS(0x7FFF, 1, 2)}, KEYS(0x7FFF, 1, 2), 1);
    expect(KEYS(1, 0, 2, 0x7FFF));
    choose((struct slots_request){.present = KEYS(0x7FFF, 1), .size = 2}, KEYS(0x7FFF, 1), 1);
    expect(KEYS(1, 0x7FFF));
}

static void the_default_key_returns_to_index_0_when_that_is_left_empty(void **state)
{
    (void)state;
    choose((struct slots_request){.present = KEYS(1, 0x7FFF, 2)}, KEYS(0x7FFF, 2, 3), 0);
    expect(KEYS(0x7FFF, 0, 2, 3));
    choose((struct slots_request){.present = KEYS(0, 0x7FFF, 2)}, KEYS(0x7FFF, 2), 0);
    expect(KEYS(0x7FFF, 0, 2));
}

static void a_small_table_keeps_the_default_key_and_those_in_use(void **state)
{
    (void)state;
    choose((struct slots_request){.present = KEYS(0, 3), .size = 2}, KEYS(1, 2, 3, 0x7FFF), 0);
    expect(KEYS(0x7FFF, 3));
    assert_int_equal(slots.n_surplus, 2);
}

static void holding_back_neither_adds_nor_upgrades(void **state)
{
    (void)state;
    struct fabric_keys present = KEYS(0x7FFF, 1, 0x8002, 4);
    choose((struct slots_request){.present = present, .ceiling = &present},
           KEYS(0xFFFF, 0x8001, 2, 3), 0);
    expect(KEYS(0x7FFF, 1, 2));
    assert_int_equal(slots.n_withheld, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_stay_and_a_freed_slot_is_not_used_at_once),
        cmocka_unit_test(a_full_table_is_emptied_first_and_filled_by_the_next_change),
        cmocka_unit_test(a_key_that_was_lost_returns_to_its_index),
        cmocka_unit_test(only_indx0_moves_keys_and_it_never_drops_one),
        cmocka_unit_test(the_default_key_returns_to_index_0_when_that_is_left_empty),
        cmocka_unit_test(a_small_table_keeps_the_default_key_and_those_in_use),
        cmocka_unit_test(holding_back_neither_adds_nor_upgrades),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
